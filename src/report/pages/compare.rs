//! `compare`: each variant against the baseline.

use super::{
    basis::{self, Basis},
    contrast::{Contrast, NEEDS_REPLICATIONS, Pair, cautions},
    detail, named, sharing, slos,
};
use crate::{
    measure::{Metric, Summary, Verdict},
    report::{
        figures::{capacity, counted},
        page::{Cell, Depth, Page, Plot, Table, Tier},
        pick::top,
        plots::{flow, variants},
        words::in_prose,
    },
    study::{Comparison, MAX_DETAILED},
    text::list,
    warning::Code,
};

/// The figures whose differences are put into sentences.
const IN_SENTENCES: [Metric; 5] =
    [Metric::Mean, Metric::P99, Metric::RejectionRate, Metric::ErrorRate, Metric::Throughput];

pub(super) fn page(comparison: &Comparison, depth: Depth) -> (Page, Basis<'_>) {
    let mut page = Page::new("compare", depth);
    let results = named(&comparison.variants);
    let pair = |name: &'_ String| {
        let side = |name| comparison.variants.get_key_value(name).map(|(name, summary)| (name.as_str(), summary));
        let differences = comparison.differences.get(name)?;
        Some(Pair { baseline: side(&comparison.baseline)?, variant: side(name)?, differences })
    };
    let pairs: Vec<_> = comparison.differences.keys().filter_map(pair).collect();

    let situations = if comparison.sharing { sharing::situations(comparison) } else { Vec::new() };
    page.verdict = results.iter().filter_map(|(_, summary)| summary.verdict()).max();
    page.headline = match pairs.first() {
        Some(&pair) if comparison.sharing => sharing::gains_and_losses(&mut page, pair, &situations),
        _ => headline(&pairs),
    } + &slo_sentence(&results, &sharing::missing(&situations));
    if results.iter().any(|(_, it)| it.has_warning(Code::Diluted)) || !sharing::missing(&situations).is_empty() {
        page.verdict = page.verdict.max(Some(Verdict::Unclear));
    }
    overview(&mut page, comparison);
    waiting_places(&mut page, comparison);
    page.section("Cautions");
    cautions(&mut page, &results);

    page.tier(Tier::Detail);
    slos::table(&mut page, "", &results);
    for pair in pairs.iter().take(MAX_DETAILED) {
        page.section(format!("From {} to {}", pair.baseline.0, pair.variant.0));
        let rejections_are_all = pair.total(Metric::RejectionRate).repeats(&pair.total(Metric::ErrorRate));
        let told = IN_SENTENCES.into_iter().filter(|&metric| !(rejections_are_all && metric == Metric::RejectionRate));
        page.list(told.map(|metric| pair.total(metric).sentence()), IN_SENTENCES.len());
        pair.table(&mut page, &Metric::ALL, "differences.csv");
        page.explain(
            "Both sides met the same requests. Each difference is paired by replication, and is clear where its 95% \
             interval, in brackets, leaves out zero.",
        );
    }
    if pairs.len() > MAX_DETAILED {
        page.text(format!("See differences.csv for the other {}.", counted(pairs.len() - MAX_DETAILED, "variant")));
    }
    sharing::in_detail(&mut page, &situations);
    if page.is_full() {
        page.section("Plots");
        page.show(variants::lines(comparison.variants.keys(), &comparison.runs));
        page.show(variants::bars("variants", "by variant", &results));
        for (index, (name, run)) in comparison.variants.keys().zip(&comparison.runs).take(MAX_DETAILED / 2).enumerate()
        {
            let under = format!(" under {name}");
            detail::calls(&mut page, run, &under);
            detail::limits(&mut page, run, &under);
            page.show(flow::diagram(run, &under).map(|plot| Plot { stem: format!("flow-{}", index + 1), ..plot }));
            detail::events(&mut page, run, &under);
        }
        let totals = results.iter().take(MAX_DETAILED).map(|(name, summary)| (*name, &summary.total));
        detail::time(&mut page, "", "Variant", &totals.collect::<Vec<_>>(), 0);
    }
    (page, Basis::of(&results, &comparison.runs, &[]))
}

/// Each variant in one row.
fn overview(page: &mut Page, comparison: &Comparison) {
    let rows = comparison.variants.iter().zip(&comparison.runs).map(|((name, summary), run)| {
        let figures = [Metric::P99, Metric::ErrorRate].map(|metric| detail::cell(&summary.total, metric));
        let slos =
            [summary.verdict().map(Cell::from).unwrap_or_default(), slos::closest(summary).unwrap_or_default().into()];
        [name.as_str().into(), basis::situation(&run.inputs, 1.0).into()]
            .into_iter()
            .chain(figures)
            .chain(slos)
            .collect()
    });
    let has_none = comparison.variants.values().all(|summary| summary.slos.is_empty());
    let table = Table::new(["Variant", "Load and events", "p99", "Errors", "SLOs", "Deciding target"], rows).dense(&[]);
    let table = table.without_if("SLOs", has_none).without_if("Deciding target", has_none);
    page.section("The variants");
    page.excerpt(
        table.without_if("Load and events", !page.is_full()),
        comparison.variants.len(),
        "the first",
        "stats.csv",
    );
    if let Some(text) = comparison.variants.values().next().and_then(|first| slos::in_brief(&first.slos)) {
        page.explain(text);
    }
}

/// What each variant changes most, for the better and for the worse.
fn headline(pairs: &[Pair]) -> String {
    let Some(first) = pairs.first() else { return "There is only one variant.".into() };
    if first.baseline.1.replications < 2 {
        return NEEDS_REPLICATIONS.into();
    }
    let sentence = |pair: &Pair| {
        let totals = [Metric::P99, Metric::ErrorRate, Metric::Mean].map(|metric| pair.total(metric));
        let groups = pair.by_group();
        let most = |is_better: bool| {
            let side = |contrast: &&Contrast| contrast.is_better() == Some(is_better) && !contrast.is_side_effect();
            let bonus = |contrast: &Contrast| if contrast.group.is_none() { 0.25 } else { 0.0 };
            top(totals.iter().chain(&groups).filter(side), |contrast| contrast.weight() + bonus(contrast))
        };
        let (baseline, variant) = (pair.baseline.0, pair.variant.0);
        match (most(true).map(Contrast::change), most(false).map(Contrast::change)) {
            (Some(gain), Some(loss)) => format!("Against {baseline}, {variant} is a trade: {gain}, but {loss}."),
            (Some(gain), None) => format!("Against {baseline}, {variant} is better: {gain}."),
            (None, Some(loss)) => format!("Against {baseline}, {variant} is worse: {loss}."),
            (None, None) => format!("There is no clear difference in latency or errors from {baseline} to {variant}."),
        }
    };
    let mut sentences: Vec<_> = pairs.iter().take(2).map(sentence).collect();
    sentences.extend((pairs.len() > 2).then(|| format!("See below for {} more.", pairs.len() - 2)));
    sentences.join(" ")
}

/// Which variants meet the SLOs, after a space. Those of `stressed` miss one during a stress.
fn slo_sentence(results: &[(&str, &Summary)], stressed: &[&str]) -> String {
    let meeting = results.iter().filter(|(_, summary)| summary.verdict() == Some(Verdict::Met));
    let meeting: Vec<_> = meeting.map(|(name, _)| name).collect();
    let hides_a_miss = |(name, it): &&(&str, &Summary)| {
        it.has_warning(Code::Diluted) || stressed.contains(name) && meeting.contains(&name)
    };
    let diluted = results.iter().filter(hides_a_miss).map(|(name, _)| name);
    let diluted = match &diluted.collect::<Vec<_>>()[..] {
        [] => String::new(),
        names => format!(" But during a failure, an event or a peak, an SLO is missed under: {}.", list(names, 4)),
    };
    let overall = match meeting.len() {
        _ if results.iter().all(|(_, summary)| summary.slos.is_empty()) => String::new(),
        0 => " No variant clearly meets every SLO.".into(),
        all if all == results.len() => " Over the whole run, each variant meets every SLO.".into(),
        _ => format!(" Every SLO is met only under {}.", list(&meeting, 4)),
    };
    overall + &diluted
}

fn waiting_places(page: &mut Page, comparison: &Comparison) {
    let all = &comparison.waiting_places;
    let differ = all.values().any(|places| Some(places) != all.values().next());
    if differ || comparison.sharing {
        let sides = all.iter().take(MAX_DETAILED).map(|(name, queue)| format!("{} under {name}", capacity(*queue)));
        let caveat = " More places turn rejections into waiting, so part of a difference may come from that alone.";
        page.section("Waiting places");
        let sides = in_prose(&sides.collect::<Vec<_>>());
        page.text(format!(
            "The places in the queues that can be shared are {sides}.{}",
            if differ { caveat } else { "" }
        ));
    }
}
