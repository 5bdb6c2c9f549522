//! `compare`: each variant against the baseline.

use super::{
    Basis,
    contrast::{Contrast, MAX_VARIANTS, NEEDS_REPLICATIONS, Pair, cautions},
    detail, named, sharing, slos,
};
use crate::{
    measure::{Metric, Summary, Verdict},
    report::{
        figures::{capacity, counted},
        page::{Depth, Page},
        pick::top,
        plots::variants,
        words::in_prose,
    },
    study::Comparison,
    text::list,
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

    let stressed = sharing::stressed(comparison);
    page.headline = match pairs.first() {
        Some(&pair) if comparison.sharing => sharing::both_sides(&mut page, pair, &stressed),
        _ => headline(&pairs),
    } + &slo_sentence(&results);
    waiting_places(&mut page, comparison);
    slos::table(&mut page, "", &results);
    for pair in pairs.iter().take(MAX_VARIANTS) {
        page.section(format!("From {} to {}", pair.baseline.0, pair.variant.0));
        let rejections_are_all = pair.total(Metric::RejectionRate).repeats(&pair.total(Metric::ErrorRate));
        let told = IN_SENTENCES.into_iter().filter(|&metric| !(rejections_are_all && metric == Metric::RejectionRate));
        page.list(told.map(|metric| pair.total(metric).sentence()), IN_SENTENCES.len());
        pair.table(&mut page, &Metric::ALL);
        page.explain(
            "Both sides met the same requests. Each difference is paired by replication, and is clear where its 95% \
             interval, in brackets, leaves out zero.",
        );
    }
    if pairs.len() > MAX_VARIANTS {
        page.text(format!("See differences.csv for the other {}.", counted(pairs.len() - MAX_VARIANTS, "variant")));
    }
    page.section("Cautions");
    cautions(&mut page, &results);
    sharing::stresses(&mut page, &stressed);

    let runs = || comparison.variants.keys().map(String::as_str).zip(&comparison.runs);
    if page.is_full() {
        page.section("Plots");
        page.show(variants::lines(comparison.variants.keys(), &comparison.runs));
        page.show(variants::bars("variants", "by variant", &results));
        for (name, run) in runs().take(MAX_VARIANTS / 2) {
            let under = format!(" under {name}");
            detail::servers(&mut page, &run.summary, &run.layout, &under);
            detail::limits(&mut page, &run.summary, &under);
            detail::recoveries(&mut page, &run.summary, &under);
        }
        let totals = results.iter().take(MAX_VARIANTS).map(|(name, summary)| (*name, &summary.total));
        detail::time(&mut page, "", "Variant", &totals.collect::<Vec<_>>(), 0);
    }
    (page, Basis::of(runs(), &[]))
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
            let side = |contrast: &&Contrast| contrast.is_better() == Some(is_better);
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

/// Which variants meet the SLOs, after a space.
fn slo_sentence(results: &[(&str, &Summary)]) -> String {
    let meeting = results.iter().filter(|(_, summary)| summary.verdict() == Some(Verdict::Met));
    let meeting: Vec<_> = meeting.map(|(name, _)| name).collect();
    match meeting.len() {
        _ if results.iter().all(|(_, summary)| summary.slos.is_empty()) => String::new(),
        0 => " No variant clearly meets every SLO.".into(),
        all if all == results.len() => " Each variant meets every SLO.".into(),
        _ => format!(" Every SLO is met only under {}.", list(&meeting, 4)),
    }
}

fn waiting_places(page: &mut Page, comparison: &Comparison) {
    let all = &comparison.waiting_places;
    let differ = all.values().any(|places| Some(places) != all.values().next());
    if differ || comparison.sharing {
        let sides = all.iter().take(MAX_VARIANTS).map(|(name, queue)| format!("{} under {name}", capacity(*queue)));
        let caveat = " More places turn rejections into waiting, so part of a difference may come from that alone.";
        page.section("Waiting places");
        let sides = in_prose(&sides.collect::<Vec<_>>());
        page.text(format!("The places in schedule queues are {sides}.{}", if differ { caveat } else { "" }));
    }
}
