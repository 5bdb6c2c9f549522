//! Shared against separate queues: what sharing gains, and what it loses.

use super::contrast::{Contrast, NEEDS_REPLICATIONS, Pair, cautions};
use crate::{
    measure::{Metric, Summary, Verdict},
    report::{
        figures::{NO_VALUE, Unit},
        page::{Cell, Page, Table},
        pick::top,
        plots::variants,
        words::capitalized,
    },
    study::{Comparison, During},
};

const TOTALS: [Metric; 3] = [Metric::Mean, Metric::P99, Metric::ErrorRate];

/// The two sides during one of the scenario's events, or during a stress that was added.
pub(super) struct Situation<'a> {
    /// "while ejb-1 is down from 4m to 6m".
    when: String,
    /// The start of the names of its plots, for a stress.
    stem: Option<&'a str>,
    pair: Pair<'a>,
}

pub(super) fn situations<'a>(comparison: &'a Comparison) -> Vec<Situation<'a>> {
    let pair = |During { differences, baseline, variant }: &'a During| Pair {
        baseline: ("shared", baseline),
        variant: ("separate", variant),
        differences,
    };
    let described = |event: &String| comparison.runs[0].inputs.events.iter().find(|[name, _]| name == event);
    let own = comparison.during.values().flatten().filter_map(|(event, during)| {
        Some(Situation { when: format!("while {}", described(event)?[1]), stem: None, pair: pair(during) })
    });
    let added = comparison.stresses.iter().filter_map(|stress| {
        let (when, stem) = (format!("while {}", stress.description), Some(stress.name.as_str()));
        Some(Situation { when, stem, pair: pair(stress.during.as_ref()?) })
    });
    own.chain(added).collect()
}

/// The sides that miss an SLO in some situation.
pub(super) fn missing<'a>(situations: &[Situation<'a>]) -> Vec<&'a str> {
    let sides = situations.iter().flat_map(|it| [it.pair.baseline, it.pair.variant]);
    sides.filter(|(_, summary)| summary.verdict() == Some(Verdict::Missed)).map(|(name, _)| name).collect()
}

/// Adds the table of gains and losses, and returns the largest of each as the headline.
pub(super) fn gains_and_losses(page: &mut Page, plain: Pair, situations: &[Situation]) -> String {
    if plain.baseline.1.replications < 2 {
        return NEEDS_REPLICATIONS.into();
    }
    let whole = [("over the whole run", plain)].into_iter();
    let rows = whole.chain(situations.iter().map(|it| (it.when.as_str(), it.pair))).map(|(when, pair)| {
        let largest = |separate_is_better: bool| {
            let all = TOTALS.map(|metric| pair.total(metric)).into_iter().chain(pair.by_group());
            top(all.filter(|it| it.is_better() == Some(separate_is_better)), Contrast::weight)
        };
        (when, pair, [largest(false), largest(true)])
    });
    let rows: Vec<_> = rows.collect();
    let verdict = |summary: &Summary| summary.verdict().map_or(NO_VALUE.into(), Cell::from);
    let cells = rows.iter().map(|(when, pair, found)| {
        let told = |it: &Contrast| format!("{}{}", finding(it), if it.is_flattered { " (mixed)" } else { "" });
        let [gain, loss] = found.each_ref().map(|it| it.as_ref().map_or("nothing clear".into(), told).into());
        vec![capitalized(when).into(), gain, loss, verdict(pair.baseline.1), verdict(pair.variant.1)]
    });
    let table = Table::new(["Requests", "Sharing gains", "Sharing loses", "SLOs shared", "SLOs separate"], cells);
    let has_none = plain.baseline.1.slos.is_empty();
    page.section("What sharing gains and loses");
    page.table(table.without_if("SLOs shared", has_none).without_if("SLOs separate", has_none));
    if let Some(mixed) = rows.iter().flat_map(|(.., found)| found).flatten().find(|it| it.is_flattered) {
        page.explain(format!("Mixed:{}", mixed.caveat()));
    }
    let most = |side: usize| {
        let found = rows.iter().filter_map(|(when, _, found)| Some((when, found[side].as_ref()?)));
        // A side that is faster only because it fails more has gained nothing.
        let found = found.filter(|(_, contrast)| !contrast.is_flattered);
        top(found, |(_, contrast)| contrast.weight()).map(|(when, contrast)| format!("{when}: {}", finding(contrast)))
    };
    match (most(0), most(1)) {
        (Some(gain), Some(loss)) => format!("Sharing gains most {gain}. It loses most {loss}."),
        (Some(gain), None) => format!("Sharing gains most {gain}. It shows no clear loss."),
        (None, Some(loss)) => format!("Sharing shows no clear gain. It loses most {loss}."),
        (None, None) => "There is no clear difference between shared and separate queues.".into(),
    }
}

fn finding(contrast: &Contrast) -> String {
    let [shared, separate] = Unit::from(contrast.metric).apart([contrast.baseline, contrast.variant]);
    format!("{} is {shared} shared and {separate} separate", contrast.subject())
}

/// The figures and plots of each situation.
pub(super) fn in_detail(page: &mut Page, situations: &[Situation]) {
    for Situation { when, stem, pair } in situations {
        page.section(format!("From shared to separate, {when}"));
        pair.table(page, &TOTALS, "differences-during.csv");
        cautions(page, &[pair.baseline, pair.variant]);
        page.show(stem.iter().flat_map(|stem| variants::bars(stem, when, &[pair.baseline, pair.variant])));
    }
}
