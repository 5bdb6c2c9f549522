//! SLOs: the verdict in words, and the table.

use crate::{
    measure::{Estimate, Metric, SloResult, Summary, TargetResult, Verdict},
    report::{
        figures::{Unit, rounded, span},
        page::{Cell, Page, Table},
        pick::{leading, top},
        words::verdict_word,
    },
    study::Binding,
    text::list,
};

/// Orders targets by their verdict, then by how much of the target is used.
fn strain(verdict: Verdict, measured: Estimate, target: f64) -> f64 {
    let end = if verdict == Verdict::Missed { measured.value } else { measured.high.or(measured.value) };
    let used = end.map_or(0.0, |end| end / (end + target).max(f64::MIN_POSITIVE));
    2.0 * f64::from(verdict as u8) + used
}

/// "p99 is 412 ms (398–430) against a target of 500 ms".
fn against(metric: Metric, measured: Estimate, target: f64) -> String {
    let (label, unit) = (metric.label(), Unit::from(metric));
    match measured.value {
        Some(_) => format!("{label} is {} against a target of {}", unit.beside(measured, target), unit.exactly(target)),
        None => format!("{label} could not be measured"),
    }
}

/// "from the start", "from 30 seconds", or "during gc".
fn worst_window(start_s: Option<f64>, event: Option<&String>) -> Option<String> {
    start_s
        .map(|start| if start == 0.0 { "from the start".into() } else { format!("from {}", span(start)) })
        .or(event.map(|event| format!("during {event}")))
}

fn in_window(start_s: Option<f64>, event: Option<&String>) -> String {
    worst_window(start_s, event).map(|when| format!(" in the worst window, {when}")).unwrap_or_default()
}

pub(in crate::report) fn standing(it: &TargetResult) -> String {
    against(it.metric, it.measured, it.target) + &in_window(it.window_start_s, it.window_event.as_ref())
}

/// " under peak with crash:web at 20% more load". The variant is named only where there are several.
pub(super) fn condition(binding: &Binding, has_variants: bool) -> String {
    let under = has_variants.then(|| format!(" under {}", binding.variant));
    let stress = binding.stress.as_ref().map(|stress| format!(" with {stress}"));
    let load = (binding.load != 1.0).then(|| format!(" at {}% more load", rounded(100.0 * (binding.load - 1.0), 4)));
    [under, stress, load].into_iter().flatten().collect()
}

/// "“checkout” under peak, whose p99 is…".
pub(super) fn binding(it: &Binding, has_variants: bool) -> String {
    let why = match it.collapses {
        true => "because the system can collapse".into(),
        false => format!("whose {}{}", against(it.metric, it.measured, it.target), in_window(it.window_start_s, None)),
    };
    format!("“{}”{}, {why}", it.slo, condition(it, has_variants))
}

fn figure_and_target(slo: &str, metric: Metric, measured: Estimate, target: f64) -> String {
    let unit = Unit::from(metric);
    format!("“{slo}” {}: {} against {}", metric.label(), unit.beside(measured, target).value, unit.exactly(target))
}

/// "“checkout” p99: 2,140 ms against 1,800 ms".
pub(super) fn in_short(binding: &Binding) -> String {
    figure_and_target(&binding.slo, binding.metric, binding.measured, binding.target)
}

/// The same for the target that decides a result.
pub(super) fn closest(summary: &Summary) -> Option<String> {
    let (name, target) = deciding(&summary.slos, summary.verdict()?)?;
    Some(figure_and_target(name, target.metric, target.measured, target.target))
}

/// What the SLOs ask, in one sentence.
pub(super) fn in_brief<'a>(slos: impl IntoIterator<Item = (&'a String, &'a SloResult)>) -> Option<String> {
    let told = slos.into_iter().map(|(name, slo)| {
        let targets = slo
            .targets
            .iter()
            .map(|it| format!("{} ≤ {}", it.metric.label(), Unit::from(it.metric).exactly(it.target)));
        let window = slo.window_s.map(|length| format!(", in every window of {}", span(length))).unwrap_or_default();
        format!("“{name}” ({}{window})", targets.collect::<Vec<_>>().join(", "))
    });
    let told: Vec<String> = told.collect();
    let subject = if told.len() == 1 { "The SLO is" } else { "The SLOs are" };
    (!told.is_empty()).then(|| format!("{subject} {}.", list(&told, 8)))
}

/// The target that is most to blame for `verdict`, or else nearest to changing it, with its SLO's name.
pub(super) fn deciding<'a>(
    slos: impl IntoIterator<Item = (&'a String, &'a SloResult)>,
    verdict: Verdict,
) -> Option<(&'a String, &'a TargetResult)> {
    let slos = slos.into_iter().filter(|(_, slo)| slo.verdict == verdict);
    let targets = slos.flat_map(|(name, slo)| slo.targets.iter().map(move |target| (name, target)));
    top(targets, |(_, target)| strain(target.verdict, target.measured, target.target))
}

/// The verdict and the target that decides it; `None` without SLOs.
pub(super) fn verdict(summary: &Summary) -> Option<String> {
    let verdict = summary.verdict()?;
    let (all, alike) = (summary.slos.len(), summary.slos.values().filter(|slo| slo.verdict == verdict).count());
    let (name, target) = deciding(&summary.slos, verdict)?;
    let (word, standing) = (verdict_word(verdict), standing(target));
    let name = format!("“{name}”");
    let which = if verdict == Verdict::Missed { "worst" } else { "closest" };
    let sentence = match (all, alike) {
        (1, _) => format!("The SLO {name} is {word}: its {standing}."),
        (_, 1) => format!("Of {all} SLOs, {name} is {word}: its {standing}."),
        (2, 2) => format!("Both SLOs are {word}. The {which} is {name}, whose {standing}."),
        _ if all == alike => format!("All {all} SLOs are {word}. The {which} is {name}, whose {standing}."),
        _ => format!("{alike} of {all} SLOs are {word}. The {which} is {name}, whose {standing}."),
    };
    let advice = match target.measured {
        _ if verdict != Verdict::Unclear || summary.is_too_good() => "",
        Estimate { value: None, .. } => "",
        Estimate { high: None, .. } => " A verdict needs an interval: raise run.replications.",
        _ => " The interval includes the target: more replications or a longer run may settle it.",
    };
    Some(sentence + advice)
}

/// Every target of each of `results`, under its variant's name.
pub(super) fn table(page: &mut Page, circumstance: &str, results: &[(&str, &Summary)]) {
    let slos = results.iter().flat_map(|&(variant, summary)| summary.slos.iter().map(move |slo| (variant, slo)));
    let all = slos.flat_map(|(v, (name, slo))| slo.targets.iter().map(move |target| (v, name, slo, target)));
    let all: Vec<_> = all.collect();
    let shown = leading(&all, 2 * page.max_rows(), |(.., t)| strain(t.verdict, t.measured, t.target));
    let rows = shown.iter().map(|&&(variant, name, slo, target)| {
        let unit = Unit::from(target.metric);
        vec![
            name.as_str().into(),
            variant.into(),
            slo.request.as_deref().unwrap_or("all").into(),
            target.metric.label().into(),
            Cell::figure(format!("≤ {}", unit.exactly(target.target))),
            unit.beside(target.measured, target.target).into(),
            worst_window(target.window_start_s, target.window_event.as_ref())
                .zip(slo.window_s)
                .map(
                    |(when, length)| {
                        if target.window_event.is_some() { when } else { format!("{} {when}", span(length)) }
                    },
                )
                .unwrap_or_default()
                .into(),
            target.verdict.into(),
        ]
    });
    let table =
        Table::new(["SLO", "Variant", "Requests", "Figure", "Target", "Simulated", "Worst window", "Verdict"], rows)
            .without_if("Worst window", all.iter().all(|(_, _, slo, _)| slo.window_s.is_none()))
            .without_if("Variant", results.len() == 1)
            .without_if("Requests", all.iter().all(|(_, _, slo, _)| slo.request.is_none()));
    page.section(format!("SLOs{circumstance}"));
    page.excerpt(table, all.len(), "those furthest beyond or nearest to their targets", "summary.json");
    if !all.is_empty() {
        page.explain(
            "Brackets hold 95% intervals. A target is met when its whole interval lies within it, missed when its \
             whole interval lies outside, and otherwise unclear.",
        );
    }
}
