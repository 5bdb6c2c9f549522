//! Threads in use and requests waiting over time, each against its limit.

use super::{
    MAX_LINES, plot,
    timeline::{middle, over_time},
};
use crate::{
    measure::LimitSeries,
    model::layout::LimitSize,
    report::{
        alike,
        chart::{Axis, Rule, Scale, Series},
        figures::count,
        page::Plot,
        pick::leading,
    },
    study::Run,
};
use indexmap::IndexMap;

/// With limits this many times the highest value, a linear axis would flatten every line.
const FAR_ABOVE: f64 = 20.0;

/// One or more identical instances of a limit.
struct Line<'a> {
    label: String,
    size: &'a LimitSize,
    /// Their sum is that of `instances`.
    series: Vec<&'a LimitSeries>,
    instances: usize,
}

fn lines(run: &Run) -> Vec<Line<'_>> {
    let by_name: IndexMap<&String, &LimitSeries> = run.series.limits.iter().map(|it| (&it.name, it)).collect();
    if run.layout.sizes.keys().all(|name| by_name.contains_key(name)) {
        let line = |set: alike::Alike| {
            let series: Vec<_> = set.names.iter().map(|name| by_name[*name]).collect();
            Line { label: set.label(), size: &run.layout.sizes[set.names[0]], instances: series.len(), series }
        };
        return alike::limits(&run.layout, &run.summary).into_iter().map(line).collect();
    }
    // With very many limits, a series is the sum over a server's instances.
    let mut groups: IndexMap<&String, (&LimitSize, usize)> = IndexMap::new();
    run.layout.sizes.values().for_each(|size| groups.entry(&size.group).or_insert((size, 0)).1 += 1);
    let line = |(name, (size, instances)): (&String, _)| {
        let is_fixed = alike::autoscaled(&run.layout, size).is_none();
        let label = if instances > 1 && is_fixed { format!("{name}, the mean of {instances}") } else { name.clone() };
        Some(Line { label, size, series: vec![by_name.get(name)?], instances })
    };
    groups.into_iter().filter_map(line).collect()
}

pub(super) fn plots(run: &Run) -> [Plot; 2] {
    let lines = lines(run);
    let draw = |values: fn(&LimitSeries) -> &Vec<f64>,
                limit: fn(&LimitSize) -> Option<f64>,
                label: &str,
                by_share: bool| {
        let drawn = lines.iter().map(|line| {
            let in_service = alike::autoscaled(&run.layout, line.size).map(|server| &run.series.instances[server].1);
            let instances = |step: usize| in_service.map_or(line.instances as f64, |counts| counts[step].max(1.0));
            let mean = |step: usize| line.series.iter().map(|it| values(it)[step]).sum::<f64>() / instances(step);
            (line, (0..run.series.steps.len()).map(mean).collect::<Vec<f64>>())
        });
        let drawn: Vec<_> = drawn.filter(|(_, means)| means.iter().any(|&mean| mean > 0.0)).collect();
        let (all, peak) = (drawn.len(), |means: &[f64]| means.iter().copied().fold(0.0, f64::max));
        let score = |(line, means): &(&Line, Vec<f64>)| peak(means) / if by_share { line.size.max } else { 1.0 };
        let mut drawn = leading(drawn, MAX_LINES, score);
        let times = || run.series.steps.iter().map(middle);
        let some =
            if all > MAX_LINES { format!(", at the {MAX_LINES} fullest of {all} limits") } else { String::new() };
        // Among many lines and limits of different heights, one line would seem to touch another's limit.
        let as_shares =
            by_share && drawn.len() > 2 && drawn.iter().any(|(line, _)| line.size.max != drawn[0].0.size.max);
        if as_shares {
            drawn.iter_mut().for_each(|(line, means)| means.iter_mut().for_each(|mean| *mean *= 100.0 / line.size.max));
            let series = drawn.iter().map(|(line, means)| {
                Series::plain(format!("{}, of {}", line.label, line.size.max), times().zip(means.iter().copied()))
            });
            let axis = Axis::new("Threads, slots or cores in use (% of the limit)", Scale::Linear);
            return (some, over_time(&run.series, axis, series.collect(), vec![Rule::new("limit", 100.0)]));
        }
        let rules = drawn.iter().enumerate().filter_map(|(index, (line, _))| {
            let limit = limit(line.size)?;
            let name =
                if drawn.len() > 1 { format!("limit of {}", line.label.split(' ').next()?) } else { "limit".into() };
            Some(Rule {
                series: Some(index),
                ..Rule::new(
                    format!("{name}: {}", if limit.fract() == 0.0 { count(limit as u64) } else { limit.to_string() }),
                    limit,
                )
            })
        });
        let rules: Vec<Rule> = rules.collect();
        let highest = drawn.iter().map(|(_, means)| peak(means)).fold(0.0, f64::max);
        let scale = if rules.iter().any(|rule| rule.at > FAR_ABOVE * highest) { Scale::Auto } else { Scale::Linear };
        let series = drawn.iter().map(|(line, means)| Series::plain(&line.label, times().zip(means.iter().copied())));
        (some, over_time(&run.series, Axis::new(label, scale), series.collect(), rules))
    };
    let (some_busy, busy) =
        draw(|it| &it.busy, |size| Some(size.max), "Threads, slots or cores in use on an instance", true);
    let (some_queues, queues) =
        draw(|it| &it.queue, |size| size.queue.map(f64::from), "Requests waiting on an instance", false);
    [
        plot("busy", format!("Busy threads over time{some_busy}"), busy),
        plot("queues", format!("Queue depth over time{some_queues}"), queues),
    ]
}
