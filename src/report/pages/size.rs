//! `size`: the new values, and why no less will do.

use super::{Basis, detail, named, slos};
use crate::{
    measure::Verdict,
    report::{
        Fragment,
        figures::{Unit, count, counted, rounded, setting},
        page::{Block, Cell, Depth, Page, Table},
        plots,
        words::in_prose,
    },
    study::{Bottleneck, Sizing, StepDown},
};

const MAX_FRAGMENTS: usize = 12;

pub(super) fn page<'a>(sizing: &'a Sizing, depth: Depth, fragments: &[Fragment]) -> (Page, Basis<'a>) {
    let mut page = Page::new("size", depth);
    let results = named(&sizing.results);
    let has_variants = results.len() > 1;
    page.verdict = Some(if sizing.feasible { Verdict::Met } else { Verdict::Missed });
    page.headline = headline(sizing, has_variants);

    page.section(if sizing.feasible { "Settings" } else { "The nearest miss" });
    let rows = sizing.settings.iter().map(|(path, value)| {
        let old = sizing.previous.get(path).map(setting).unwrap_or_default();
        vec![path.as_str().into(), Cell::figure(old), Cell::figure(value.to_string())]
    });
    page.table(Table::new(["Setting", "Old", if sizing.feasible { "New" } else { "Tried" }], rows));
    let (cost, simulated) = (rounded(sizing.cost, 6), count(sizing.simulated_requests));
    page.add(Block::Note(format!(
        "Their cost is {cost}. The search simulated {simulated} requests, and the figures below come from seeds that it \
         did not use."
    )));
    page.section("One step less");
    let steps = sizing.one_step_less.iter().map(|(path, step)| step_down(path, step, has_variants));
    page.list(steps, sizing.settings.len());
    slos::table(&mut page, "", &results);
    page.show(plots::variants::margins(&results));

    let changed: Vec<_> = fragments.iter().filter(|fragment| fragment.old.as_ref() != Some(&fragment.new)).collect();
    for fragment in changed.iter().take(MAX_FRAGMENTS) {
        page.section(&fragment.title);
        if let Some(old) = &fragment.old {
            page.text("Before:");
            page.add(Block::Code(old.clone()));
            page.text("After:");
        }
        page.add(Block::Code(fragment.new.clone()));
    }
    if changed.len() > MAX_FRAGMENTS {
        page.text("More files change than are shown here. Run threadsim export on sized.toml for all of them.");
    }

    // The variant that binds is the one that explains the answer.
    let runs = || sizing.results.keys().map(String::as_str).zip(&sizing.runs);
    let binds = |name: &str| sizing.binding.as_ref().is_some_and(|binding| binding.variant == name);
    if let Some((name, run)) = runs().find(|(name, _)| binds(name)).or(runs().next()) {
        let under = if has_variants { format!(" under {name}") } else { String::new() };
        if page.is_full() {
            detail::sections(&mut page, &run.summary, &run.layout, &under, plots::run::plots(run));
        } else {
            detail::limits(&mut page, &run.summary, &under);
        }
    }
    (page, Basis::of(runs(), &sizing.warnings))
}

fn headline(sizing: &Sizing, has_variants: bool) -> String {
    let binding = sizing.binding.as_ref().map(|binding| slos::binding(binding, has_variants));
    if !sizing.feasible {
        let nearest = binding.map(|binding| format!(" The nearest fall short on {binding}."));
        let (nearest, cause) = (nearest.unwrap_or_default(), bottleneck(sizing.bottleneck.as_ref(), "The bottleneck"));
        return format!("No settings within the ranges meet every SLO.{nearest} {cause}");
    }
    let under = match sizing.results.len() {
        ..=1 => String::new(),
        2..=3 => format!(" under {}", in_prose(&sizing.results.keys().cloned().collect::<Vec<_>>())),
        all => format!(" under all {all} variants"),
    };
    let values: Vec<_> = sizing.settings.iter().map(|(path, value)| format!("{path} = {value}")).collect();
    let values = match values.len() {
        ..=2 => in_prose(&values),
        all => format!("the {} below", counted(all, "value")),
    };
    let binding = binding.map(|binding| format!(" The SLO that binds is {binding}.")).unwrap_or_default();
    format!("The cheapest way found to meet every SLO{under} is {values}.{binding}")
}

/// A sentence that names the limit, as `role`, or says that there is none.
pub(super) fn bottleneck(bottleneck: Option<&Bottleneck>, role: &str) -> String {
    match bottleneck {
        Some(Bottleneck { limit, utilization }) => {
            format!("{role} is {limit}, at {} utilization.", Unit::Share.value(*utilization))
        }
        None => "No limit holds requests up: the cause lies in their own steps, or in outages.".into(),
    }
}

fn step_down(path: &str, step: &StepDown, has_variants: bool) -> String {
    let Some(value) = step.value else { return format!("{path} is at the bottom of its range.") };
    let binding = step.binding.as_ref().map(|binding| slos::binding(binding, has_variants));
    let outcome = match (&step.invalid, step.verdict, binding) {
        (Some(rule), ..) => format!("is not valid: {rule}"),
        (_, Some(Verdict::Missed), Some(binding)) => format!("misses {binding}"),
        (_, Some(Verdict::Unclear), Some(binding)) => format!("leaves unclear {binding}"),
        (_, Some(Verdict::Met), _) => "met every SLO on these seeds, but not on all that were tried".into(),
        _ => "does not clearly meet every SLO".into(),
    };
    format!("{path} = {value} {outcome}.")
}
