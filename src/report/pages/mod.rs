//! What is said about each answer.

mod calibrate;
mod check;
mod compare;
mod contrast;
mod detail;
mod evidence;
mod headroom;
mod sharing;
mod size;
mod slos;
mod sweep;

use super::{
    Answer, Cover,
    figures::counted,
    page::{Block, Depth, Page},
    plots,
};
use crate::{
    measure::Summary,
    model::{Layout, Measurement},
    study::Run,
    warning::Warning,
};
use indexmap::{IndexMap, IndexSet};

pub(super) use check::check;

pub(super) fn answer(answer: Answer, depth: Depth, cover: &Cover) -> Page {
    let (mut page, basis) = match answer {
        Answer::Run(answer) => run(answer, depth),
        Answer::Sweep(answer) => sweep::page(answer, depth),
        Answer::Compare(answer) => compare::page(answer, depth),
        Answer::Size(answer) => size::page(answer, depth, &cover.fragments),
        Answer::Headroom(answer) => headroom::page(answer, depth),
        Answer::Calibrate(answer) => calibrate::page(answer, depth),
    };
    let warnings: Vec<&Warning> = basis.warnings.iter().map(|(_, warning)| *warning).collect();
    evidence::qualify(&mut page, answer, &warnings, !basis.measurements().is_empty());
    if page.is_full() {
        basis.close(&mut page, cover);
    }
    page
}

fn run(run: &Run, depth: Depth) -> (Page, Basis<'_>) {
    let mut page = Page::new("run", depth);
    let summary = &run.summary;
    page.verdict = summary.verdict();
    page.headline = slos::verdict(summary).unwrap_or_else(|| detail::gist(summary)) + &detail::cautions(summary);
    slos::table(&mut page, "", &[("", summary)]);
    detail::sections(&mut page, summary, &run.layout, "", plots::run::plots(run));
    (page, Basis::of([("", run)], &[]))
}

fn named(results: &IndexMap<String, Summary>) -> Vec<(&str, &Summary)> {
    results.iter().map(|(name, summary)| (name.as_str(), summary)).collect()
}

/// What an answer rests on, with which every report ends.
#[derive(Default)]
struct Basis<'a> {
    /// Each with the variants that have it, where only some do.
    warnings: Vec<(Vec<&'a str>, &'a Warning)>,
    layouts: Vec<&'a Layout>,
    summary: Option<&'a Summary>,
}

impl<'a> Basis<'a> {
    /// The grounds of some runs, each under its variant's name, and of the study that made them.
    fn of(runs: impl IntoIterator<Item = (&'a str, &'a Run)>, own: &'a [Warning]) -> Self {
        let runs: Vec<_> = runs.into_iter().collect();
        let mut found: IndexMap<&str, (Vec<&str>, &Warning)> = IndexMap::new();
        for (name, run) in &runs {
            for warning in &run.summary.warnings {
                found.entry(&warning.message).or_insert((Vec::new(), warning)).0.push(name);
            }
        }
        found.values_mut().filter(|(names, _)| names.len() == runs.len()).for_each(|(names, _)| names.clear());
        found.extend(own.iter().map(|warning| (warning.message.as_str(), (Vec::new(), warning))));
        let layouts = runs.iter().map(|(_, run)| &run.layout).collect();
        Self { warnings: found.into_values().collect(), layouts, summary: runs.first().map(|(_, run)| &run.summary) }
    }

    fn measurements(&self) -> &'a [Measurement] {
        self.layouts.first().map_or(&[], |layout| &layout.measurements)
    }

    fn close(self, page: &mut Page, cover: &Cover) {
        evidence::table(page, self.measurements());
        page.section("Warnings");
        if self.warnings.is_empty() {
            page.text("None.");
        }
        let warnings = self.warnings.iter().map(|(variants, Warning { code, message })| match variants[..] {
            [] => format!("{code}: {message}"),
            _ => format!("{code}, under {}: {message}", crate::text::list(variants, 4)),
        });
        page.list(warnings, 40);

        page.section("Assumptions");
        page.text("The figures come from a model, and hold as far as the scenario's traffic and service times match the real system.");
        let assumptions: IndexSet<_> = self.layouts.iter().flat_map(|layout| layout.assumptions.clone()).collect();
        if !assumptions.is_empty() {
            page.text("The scenario also relies on these rules, which the vendor's manuals leave open:");
        }
        page.list(assumptions, 40);

        page.section("To reproduce this");
        page.text("Run this in the folder of this report:");
        page.add(Block::Code(cover.command.clone()));
        if let Some(Summary { version, seed, replications, .. }) = self.summary {
            let replications = counted(*replications as usize, "replication");
            page.explain(format!("Made by threadsim {version}, with seed {seed} and {replications}."));
        }
    }
}
