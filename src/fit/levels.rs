//! The levels of load in the logs, and what was logged at each.

use super::{
    arrivals::{Counts, Step},
    plateaus,
    service::Durations,
    survey::Survey,
    types::Census,
};
use crate::{
    error::Result,
    logs::{Fate, Population, SECOND},
    model::STEADY_S,
    sort::Sort,
};
use std::ops::Range;

/// Steps whose rates are within this factor are one level.
const SAME_RATE: f64 = 1.1;
const MAX_LEVELS: usize = 12;
/// A level with fewer requests is mostly the edge between two others. The highest level is kept whatever it has.
const MIN_REQUESTS: u64 = 200;
/// A type with fewer requests at the quiet levels takes its service times from busier ones too.
const MIN_SAMPLES_OF_A_TYPE: u64 = 30;
/// Levels whose requests take as long as at the quietest, within this share, count as quiet too.
const SAME_DURATION: f64 = 0.03;
/// The fewest requests that say something about the slowest 1%.
pub(super) const ENOUGH_SAMPLES: u64 = 1000;

pub(super) struct Level {
    pub seconds: f64,
    /// A short burst is over before the queues have settled, so its latencies say nothing about its rate.
    pub is_steady: bool,
    /// Requests that were rejected or cut short.
    pub failed: u64,
    /// The mean number of closed users, where the load is theirs.
    pub users: Option<f64>,
    /// The microseconds that all requests took, the rejected ones too.
    pub waited: f64,
    /// By request type: its requests, and their durations.
    pub types: Vec<(u64, Durations)>,
}

/// Steps of about one load, as times of the logs' clock.
#[derive(Clone)]
pub(super) struct Cluster {
    /// Of files that follow each other without a gap.
    run: usize,
    /// Each with its length in seconds.
    spans: Vec<(Range<i64>, f64)>,
    count: u64,
    seconds: f64,
    /// The seconds of all closed users together, where the load is theirs.
    user_seconds: Option<f64>,
}

impl Cluster {
    /// Users, or requests a second.
    fn load(&self) -> f64 {
        self.user_seconds.unwrap_or(self.count as f64) / self.seconds
    }

    fn lasts(&self) -> bool {
        self.spans.iter().any(|(_, seconds)| *seconds >= STEADY_S)
    }
}

impl Level {
    /// All of a log that has one steady rate.
    pub fn whole(seconds: f64, failed: u64, types: Vec<(u64, Durations)>) -> Self {
        Self { seconds, is_steady: true, failed, users: None, waited: 0.0, types }
    }

    pub fn add(&mut self, kind: usize, service: Option<i64>) {
        let (count, durations) = &mut self.types[kind];
        *count += 1;
        service.into_iter().for_each(|micros| durations.add(micros));
    }

    pub fn count(&self) -> u64 {
        self.types.iter().map(|(count, _)| count).sum()
    }

    pub fn per_second(&self) -> f64 {
        self.count() as f64 / self.seconds
    }

    pub fn durations(&self) -> Durations {
        let mut all = Durations::default();
        self.types.iter().for_each(|(_, durations)| all.merge(durations));
        all
    }
}

/// The levels in the arrivals of each run, whose `lengths` are in seconds. `None` where all of the logs are one level.
pub(super) fn find(runs: &[Counts], lengths: &[f64]) -> Option<Vec<Cluster>> {
    let fitted: Vec<Vec<Step>> = runs.iter().map(|counts| counts.fit().steps).collect();
    let mut steps = Vec::new();
    for (run, (counts, own)) in runs.iter().zip(&fitted).enumerate() {
        steps.extend(own.iter().filter(|step| step.count > 0).map(|step| {
            // The window at each end of a step holds some of the next one's requests.
            let edge =
                if own.len() > 1 && step.span.end - step.span.start >= 10 * counts.window { counts.window } else { 0 };
            let span = counts.period.start + step.span.start + edge..counts.period.start + step.span.end - edge;
            let seconds = if own.len() == 1 { lengths[run] } else { (span.end - span.start) as f64 / SECOND as f64 };
            Cluster {
                run,
                spans: vec![(span, seconds)],
                count: step.count,
                seconds: step.seconds(),
                user_seconds: None,
            }
        }));
    }
    if fitted.iter().map(Vec::len).sum::<usize>() == 1 {
        return None;
    }
    Some(clusters_of(steps))
}

/// The levels in the number of users of each run. Past saturation, more users bring no higher rate.
pub(super) fn of_users(runs: &[Counts], populations: &[Population]) -> Vec<Cluster> {
    let mut steps = Vec::new();
    for (run, (counts, population)) in runs.iter().zip(populations).enumerate() {
        steps.extend(plateaus::find(population, &counts.period).into_iter().map(|(span, users)| {
            let (count, seconds) = (counts.within(&span), (span.end - span.start) as f64 / SECOND as f64);
            Cluster { run, spans: vec![(span, seconds)], count, seconds, user_seconds: Some(users * seconds) }
        }));
    }
    // The short steps of a ramp are no levels.
    if steps.iter().any(Cluster::lasts) {
        let top = steps.iter().filter(|step| step.lasts()).map(Cluster::load).fold(0.0, f64::max);
        steps.retain(|step| step.lasts() || step.load() > SAME_RATE * top);
    }
    clusters_of(steps)
}

fn clusters_of(mut steps: Vec<Cluster>) -> Vec<Cluster> {
    steps.order_by(|a, b| b.load().total_cmp(&a.load()));
    // Separate runs of a load test stay apart while there is room, since a few percent matter near saturation.
    let (mut clusters, mut tolerance) = (cluster(&steps, SAME_RATE, false), SAME_RATE);
    while clusters.len() > MAX_LEVELS {
        (clusters, tolerance) = (cluster(&steps, tolerance, true), tolerance * 1.05);
    }
    clusters
}

/// `steps` have the highest load first. The top level stays narrow, so that it stands for the peak.
fn cluster(steps: &[Cluster], tolerance: f64, across_runs: bool) -> Vec<Cluster> {
    let mut clusters: Vec<(f64, Cluster)> = Vec::new();
    for step in steps {
        let home = clusters.iter_mut().enumerate().find(|(index, (top, cluster))| {
            let reach = if *index == 0 { SAME_RATE } else { tolerance };
            (across_runs || cluster.run == step.run) && step.load() * reach >= *top
        });
        match home {
            Some((_, (_, cluster))) => {
                cluster.spans.extend_from_slice(&step.spans);
                (cluster.count, cluster.seconds) = (cluster.count + step.count, cluster.seconds + step.seconds);
                cluster.user_seconds = cluster.user_seconds.zip(step.user_seconds).map(|(a, b)| a + b);
            }
            None => clusters.push((step.load(), step.clone())),
        }
    }
    let kept = clusters.into_iter().enumerate().filter(|(index, (_, it))| *index == 0 || it.count >= MIN_REQUESTS);
    kept.map(|(_, (_, cluster))| cluster).collect()
}

/// Where a request of the logs belongs.
pub(super) struct Sorter<'a> {
    pub runs: &'a [Counts],
    pub census: &'a Census,
    pub type_of_tally: &'a [u32],
    pub types: usize,
}

/// Levels that are being filled with requests.
pub(super) struct Timeline<'a> {
    levels: Vec<Level>,
    spans: Vec<(&'a Range<i64>, usize)>,
}

impl<'a> Timeline<'a> {
    pub fn new(clusters: &'a [Cluster], types: usize) -> Self {
        let level = |cluster: &Cluster| Level {
            seconds: cluster.spans.iter().map(|(_, seconds)| seconds).sum(),
            is_steady: cluster.lasts() || !clusters.iter().any(Cluster::lasts),
            failed: 0,
            users: cluster.user_seconds.map(|_| cluster.load()),
            waited: 0.0,
            types: vec![Default::default(); types],
        };
        let spans =
            clusters.iter().enumerate().flat_map(|(level, it)| it.spans.iter().map(move |(span, _)| (span, level)));
        let mut spans: Vec<(&Range<i64>, usize)> = spans.collect();
        spans.order_by_key(|(span, _)| span.start);
        Self { levels: clusters.iter().map(level).collect(), spans }
    }

    /// The level of a request of `run`. The ends of a run are rounded, and the requests beyond them count as within.
    pub fn level(&mut self, run: &Counts, arrival: i64) -> Option<&mut Level> {
        let arrival = arrival.clamp(run.period.start, run.period.end - 1);
        let begun = self.spans.partition_point(|(span, _)| span.start <= arrival);
        let &(_, level) = self.spans[..begun].last().filter(|(span, _)| span.contains(&arrival))?;
        Some(&mut self.levels[level])
    }

    /// The lowest first.
    pub fn finish(mut self) -> Vec<Level> {
        self.levels.retain(|level| level.count() > 0);
        let load = |level: &Level| level.users.unwrap_or_else(|| level.per_second());
        self.levels.order_by(|a, b| load(a).total_cmp(&load(b)));
        self.levels
    }
}

/// The lowest first.
pub(super) fn read(survey: &mut Survey, clusters: &[Cluster], sorter: &Sorter) -> Result<Vec<Level>> {
    let mut timeline = Timeline::new(clusters, sorter.types);
    survey.read_again(|run, entry, spot| {
        let Some(level) = timeline.level(&sorter.runs[run], entry.arrival()) else { return };
        let Some(tally) = sorter.census.find(entry.target, spot) else { return };
        level.failed += u64::from(entry.fate != Fate::Served);
        level.waited += entry.duration as f64;
        level.add(sorter.type_of_tally[tally] as usize, entry.service());
    })?;
    Ok(timeline.finish())
}

/// Each type's durations where requests waited least. `levels` have the lowest first.
///
/// Busier levels are added for as long as they are no slower, because a tail needs many samples.
pub(super) fn quiet_durations(levels: &[Level], types: usize) -> Vec<Durations> {
    let mut quiet = vec![Durations::default(); types];
    let mut is_quiet = true;
    for level in levels {
        let known = || level.types.iter().zip(&quiet).filter(|(_, quiet)| quiet.count > 0);
        let expected: f64 = known().map(|((_, own), quiet)| own.count as f64 * quiet.mean()).sum();
        let logged: f64 = known().map(|((_, own), _)| own.sum as f64).sum();
        // The mean of a few durations is off by about 1 / √n by chance alone.
        let samples = quiet.iter().map(|durations| durations.count).sum::<u64>().max(1);
        let tolerance = if samples < ENOUGH_SAMPLES { 2.0 / (samples as f64).sqrt() } else { SAME_DURATION };
        is_quiet &= (logged - expected).abs() <= tolerance * expected;
        for ((_, own), quiet) in level.types.iter().zip(&mut quiet) {
            if is_quiet || quiet.count < MIN_SAMPLES_OF_A_TYPE {
                quiet.merge(own);
            }
        }
    }
    quiet
}
