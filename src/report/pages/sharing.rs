//! Shared against separate queues: what sharing gains, and what it loses.

use super::contrast::{Contrast, NEEDS_REPLICATIONS, Pair, cautions};
use crate::{
    measure::Metric,
    report::{figures::Unit, page::Page, pick::ranked, plots::variants, words::capitalized},
    study::{Comparison, Stress},
};

const TOTALS: [Metric; 3] = [Metric::Mean, Metric::P99, Metric::ErrorRate];

/// The two sides under each stress.
pub(super) fn stressed(comparison: &Comparison) -> Vec<(&Stress, Pair<'_>)> {
    let pairs = comparison.stresses.iter().map(|stress| {
        let (baseline, variant) = (("shared", &stress.shared), ("separate", &stress.separate));
        (stress, Pair { baseline, variant, differences: &stress.differences })
    });
    pairs.collect()
}

/// A stress lasts for part of a run, but its figures cover all of it.
fn circumstance(stress: &Stress) -> String {
    format!("over a whole run in which {}", stress.description)
}

/// Adds the gains and the losses, and returns the largest of each as the headline.
pub(super) fn both_sides(page: &mut Page, plain: Pair, stressed: &[(&Stress, Pair)]) -> String {
    if plain.baseline.1.replications < 2 {
        return NEEDS_REPLICATIONS.into();
    }
    let situations = stressed.iter().map(|(stress, pair)| (circumstance(stress), pair));
    let situations: Vec<_> = [("in the scenario as written".into(), &plain)].into_iter().chain(situations).collect();
    let mut side = |title: &str, separate_is_better: bool| {
        // Each situation gets its say, so that a crash's large figures don't crowd out the others.
        let findings = situations.iter().flat_map(|(when, pair)| {
            let all = TOTALS.map(|metric| pair.total(metric)).into_iter().chain(pair.by_group());
            let mut clear: Vec<Contrast> = Vec::new();
            for contrast in ranked(all.filter(|it| it.is_better() == Some(separate_is_better)), 20, Contrast::weight) {
                if !clear.iter().any(|earlier| earlier.repeats(&contrast)) {
                    clear.push(contrast);
                }
            }
            clear.into_iter().take(3).map(move |contrast| (finding(when, &contrast), contrast))
        });
        let findings: Vec<_> = findings.collect();
        page.section(title);
        if findings.is_empty() {
            page.text("Nothing clear, in any of the situations below.");
        }
        page.list(findings.iter().map(|(text, contrast)| format!("{}.{}", capitalized(text), contrast.caveat())), 12);
        ranked(findings, 1, |(_, contrast)| contrast.weight()).pop().map(|(text, _)| text)
    };
    match (side("What sharing gains", false), side("What sharing loses", true)) {
        (Some(gain), Some(loss)) => format!("Sharing gains most {gain}. It loses most {loss}."),
        (Some(gain), None) => format!("Sharing gains most {gain}. It shows no clear loss."),
        (None, Some(loss)) => format!("Sharing shows no clear gain. It loses most {loss}."),
        (None, None) => "There is no clear difference between shared and separate queues.".into(),
    }
}

fn finding(when: &str, contrast: &Contrast) -> String {
    let [shared, separate] = Unit::from(contrast.metric).apart([contrast.baseline, contrast.variant]);
    format!("{when}: {} is {shared} shared and {separate} separate", contrast.subject())
}

/// The figures and plots of each stress.
pub(super) fn stresses(page: &mut Page, stressed: &[(&Stress, Pair)]) {
    for (stress, pair) in stressed {
        let when = circumstance(stress);
        page.section(format!("From shared to separate, {when}"));
        pair.table(page, &TOTALS);
        cautions(page, &[pair.baseline, pair.variant]);
        page.show(variants::bars(&stress.name, &when, &[pair.baseline, pair.variant]));
    }
}
