//! `size`: what changes, what it was sized for, what it survives, and the margin.

use super::{
    basis::{self, Basis},
    detail, named, slos, stress,
};
use crate::{
    measure::{Summary, Verdict},
    model::Stress,
    report::{
        Fragment,
        figures::{NO_VALUE, Unit, count, rounded, setting},
        page::{Block, Cell, Depth, Page, Table, Tier},
        plots,
        words::{capitalized, in_prose},
    },
    study::{self, Bottleneck, LoadMargin, Sizing, StepDown},
    text::list,
    warning::Code,
};
use indexmap::{IndexMap, IndexSet};
use std::cmp::Reverse;

const MAX_FRAGMENTS: usize = 12;

pub(super) fn page<'a>(sizing: &'a Sizing, depth: Depth, fragments: &[Fragment]) -> (Page, Basis<'a>) {
    let (mut page, results) = (Page::new("size", depth), named(&sizing.results));
    let is_doubtful =
        sizing.all_warnings().iter().any(|it| it.is_one_of(&[Code::Brittle, Code::NearCollapse, Code::Diluted]));
    page.verdict = Some(match sizing.feasible {
        true if is_doubtful => Verdict::Unclear,
        true => Verdict::Met,
        false => Verdict::Missed,
    });
    page.is_good_news = sizing.feasible;
    page.headline = headline(sizing);
    settings(&mut page, sizing);
    loads(&mut page, sizing);
    failures(&mut page, sizing);

    // The variant that binds is the one that explains the answer.
    let runs = || sizing.results.keys().zip(&sizing.runs);
    let binds = |name: &str| sizing.binding.as_ref().is_some_and(|binding| binding.variant == name);
    let shown = runs().find(|(name, _)| binds(name)).or(runs().next());
    let shown =
        shown.map(|(name, run)| (run, if name != study::BASE { format!(" under {name}") } else { String::new() }));
    page.tier(Tier::Detail);
    slos::table(&mut page, " with the new settings", &results);
    if page.is_full() {
        page.show(plots::variants::margins(&results));
        slos::table(
            &mut page,
            &format!(" at {} more load", percent(sizing.headroom)),
            &named(&sizing.results_with_headroom),
        );
        slos::table(&mut page, " with the old settings", &named(&sizing.previous_results));
        stress::figures(&mut page, "Each stress with the new settings", &sizing.stress.sized);
        stress::figures(&mut page, "Each stress with the old settings", &sizing.stress.previous);
        search(&mut page, sizing);
        configuration(&mut page, fragments);
        shown.iter().for_each(|(run, under)| detail::sections(&mut page, run, under));
    } else if let Some((run, under)) = shown {
        detail::limits(&mut page, run, &under);
    }
    (page, Basis::of(&results, &sizing.runs, &sizing.warnings))
}

fn percent(share: f64) -> String {
    format!("{}%", rounded(100.0 * share, 4))
}

/// The stresses that the old settings met and the new ones miss. A variant is named unless all have the loss.
fn lost(sizing: &Sizing) -> Vec<String> {
    let mut variants: IndexMap<&str, IndexSet<&String>> = IndexMap::new();
    sizing.stress.lost().for_each(|cell| _ = variants.entry(&cell.stress).or_default().insert(&cell.variant));
    let told = variants.into_iter().map(|(name, variants)| {
        let name = if name == Stress::NONE { "the busiest minute" } else { name };
        if variants.len() < sizing.results.len() { format!("{name} in {}", variants[0]) } else { name.into() }
    });
    told.collect()
}

fn headline(sizing: &Sizing) -> String {
    let has_variants = sizing.results.len() > 1;
    if !sizing.feasible {
        let nearest = sizing
            .binding
            .as_ref()
            .map(|it| format!(" The nearest fall short on {}.", slos::binding(it, has_variants)));
        let stressed = sizing.stress.sized.iter().find(|cell| {
            sizing.binding.as_ref().is_some_and(|it| {
                (&it.variant, it.stress.as_ref(), it.load) == (&cell.variant, Some(&cell.stress), cell.load)
            })
        });
        let cause = match stressed.map(|cell| (cell.note, &cell.cause)) {
            Some((Some(note), Some(cause))) => format!("The cause is {cause} ({note})."),
            Some((_, Some(cause))) => {
                let fullest = stressed.and_then(|cell| cell.bottleneck.as_ref()).filter(|limit| *limit != cause);
                format!(
                    "The cause is {cause}.{}",
                    fullest.map(|it| format!(" The busiest limit is {it}.")).unwrap_or_default()
                )
            }
            _ => bottleneck(sizing.bottleneck.as_ref(), "The bottleneck"),
        };
        return format!("No settings within the ranges meet every SLO.{} {cause}", nearest.unwrap_or_default());
    }
    let names: Vec<String> = sizing.results.keys().filter(|name| *name != study::BASE).cloned().collect();
    let under = match names.len() {
        0 => String::new(),
        1..=3 => format!(" under {}", in_prose(&names)),
        all => format!(" under all {all} variants"),
    };
    let loads: IndexSet<String> = sizing.runs.iter().map(|run| basis::load(&run.inputs, 1.0)).collect();
    let at = loads.first().filter(|_| loads.len() == 1).map(|load| format!(" at {load}")).unwrap_or_default();
    let more =
        if sizing.headroom > 0.0 { format!(", and at {} more,", percent(sizing.headroom)) } else { String::new() };
    let values: Vec<_> = sizing.settings.iter().map(|(path, value)| format!("{path} = {}", setting(value))).collect();
    let values = match values.len() {
        ..=2 => in_prose(&values),
        _ => "the new values below".into(),
    };
    let mut text = format!("The cheapest way found to meet every SLO{under}{at}{more} is {values}.");
    text += &reason_to_change(sizing);
    let survived: Vec<&String> = sizing.survive.iter().filter(|name| *name != Stress::NONE).collect();
    if !survived.is_empty() {
        text += &format!(" The new settings also survive {}.", list(&survived, 4));
    }
    if let lost @ [_, ..] = &lost(sizing)[..] {
        text += &format!(
            " But the new settings are brittle: they fail under {}, which the old ones survive.",
            list(lost, 3)
        );
    }
    if sizing.warnings.iter().any(|warning| warning.is(Code::NearCollapse)) {
        text += " The new settings are near a collapse.";
    }
    if sizing.results.values().any(|summary| summary.has_warning(Code::Diluted)) {
        text += " An SLO holds over the whole run, but not during an event or a peak.";
    }
    text
}

/// What the old settings lack: they miss what is asked, or they cost more.
fn reason_to_change(sizing: &Sizing) -> String {
    let required = sizing.stress.previous.iter().filter(|cell| sizing.requires(cell)).map(|cell| cell.verdict);
    let worst = sizing.previous_results.values().filter_map(Summary::verdict).chain(required).max();
    match (worst, sizing.previous_cost) {
        _ if sizing.settings == sizing.previous => " Nothing needs to change.".into(),
        (Some(Verdict::Missed), _) if sizing.previous_results.values().all(|it| it.verdict() == Some(Verdict::Met)) => {
            " The old settings miss an SLO under the failures or the extra load that were asked for.".into()
        }
        (Some(Verdict::Missed), _) => " The old settings miss an SLO.".into(),
        (Some(Verdict::Unclear), _) => " The old settings do not clearly meet the SLOs.".into(),
        (Some(Verdict::Met), Some(old)) if old > sizing.cost => {
            format!(" That costs {}% less than the old settings.", rounded(100.0 * (1.0 - sizing.cost / old), 2))
        }
        _ => String::new(),
    }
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

fn settings(page: &mut Page, sizing: &Sizing) {
    page.section(if sizing.feasible { "What changes" } else { "The nearest miss" });
    let rows = sizing.settings.iter().map(|(path, value)| {
        let old = sizing.previous.get(path).map(setting).unwrap_or_default();
        let why = sizing.one_step_less.get(path).map(|step| why_not_less(step, sizing.results.len() > 1));
        vec![path.as_str().into(), Cell::figure(old), Cell::figure(setting(value)), why.unwrap_or_default().into()]
    });
    let old_cost = sizing.previous_cost.map_or(NO_VALUE.into(), |cost| rounded(cost, 6));
    let cost = vec![
        "Cost".into(),
        Cell::figure(old_cost),
        Cell::figure(rounded(sizing.cost, 6)),
        "the sum of each value times its weight".into(),
    ];
    let head = ["Setting", "Old", if sizing.feasible { "New" } else { "Tried" }, "Why not less"];
    page.table(Table::new(head, rows.chain([cost])).without_if("Why not less", !sizing.feasible));
}

fn why_not_less(step: &StepDown, has_variants: bool) -> String {
    let Some(value) = step.value.as_ref().map(setting) else { return "nothing in its range costs less".into() };
    match &step.binding {
        _ if step.invalid.is_some() => format!("{value} is not valid with the others"),
        Some(binding) if binding.verdict != Verdict::Met => {
            let (under, what) = (slos::condition(binding, has_variants), slos::in_short(binding));
            match (binding.collapses, binding.verdict) {
                (true, _) => format!("at {value}{under}, it can collapse"),
                (_, Verdict::Missed) => format!("at {value}{under}, {what}"),
                _ => format!("at {value}{under}, too close to tell: {what}"),
            }
        }
        _ => format!("{value} fails another test"),
    }
}

fn loads(page: &mut Page, sizing: &Sizing) {
    let verdict = |summary: Option<&Summary>| summary.and_then(Summary::verdict).map_or(NO_VALUE.into(), Cell::from);
    let own = sizing.results.iter().map(|result| (result, 1.0, sizing.previous_results.get(result.0)));
    let raised = sizing.results_with_headroom.iter().map(|result| (result, 1.0 + sizing.headroom, None));
    let rows = own.chain(raised).map(|((name, summary), factor, previous)| {
        let inputs = &sizing.runs[sizing.results.get_index_of(name).unwrap_or(0)].inputs;
        let name = if factor == 1.0 { name.clone() } else { format!("{name} +{}", percent(sizing.headroom)) };
        let closest = slos::closest(summary).unwrap_or_default();
        vec![
            name.into(),
            basis::situation(inputs, factor).into(),
            verdict(previous),
            verdict(Some(summary)),
            closest.into(),
        ]
    });
    page.section("The loads that it was sized for");
    let rows: Vec<_> = rows.collect();
    let (all, most) = (rows.len(), page.max_rows());
    let table = Table::new(["Variant", "What it is", "Old", "New", "Closest target"], rows.into_iter().take(most));
    page.excerpt(table, all, "the first", "summary.json");
    let margin = sizing.margin.map(|margin| format!("Margin: {}", self::margin(margin)));
    margin.into_iter().for_each(|text| page.text(text));
    if let Some(text) = sizing.results.values().next().and_then(|first| slos::in_brief(&first.slos)) {
        page.explain(text);
    }
}

fn margin(LoadMargin { holds_at, not_at }: LoadMargin) -> String {
    let [holds, fails] = [Some(holds_at), not_at].map(|load| load.map(|load| percent(load - 1.0)).unwrap_or_default());
    match not_at {
        None => format!("with nothing else going wrong, the SLOs still hold at {holds} more load."),
        Some(_) if holds_at == 1.0 => format!("almost none. At {fails} more load the SLOs are no longer clearly met."),
        Some(_) => format!(
            "with nothing else going wrong, the SLOs hold at {holds} more load, but not clearly at {fails} more."
        ),
    }
}

/// One row for the stresses that have the same verdicts, old and new.
fn failures(page: &mut Page, sizing: &Sizing) {
    let (old, new) = (&sizing.stress.previous, &sizing.stress.sized);
    let mut rows: IndexMap<_, Vec<&study::Cell>> = IndexMap::new();
    for cell in new.iter().filter(|cell| !cell.is_idle) {
        let before = old.iter().find(|old| old.is_like(cell)).map(|old| old.verdict as u8);
        rows.entry((before, cell.verdict as u8, &cell.variant, cell.load.to_bits())).or_default().push(cell);
    }
    // What is lost comes first, then what is gained, then what stays.
    rows.sort_by_cached_key(|&(old, new, ..), _| {
        (old == Some(new), old.is_none_or(|old| old > new), old, Reverse(new))
    });
    let has_places = new.iter().any(|cell| (&cell.variant, cell.load) != (&new[0].variant, 1.0));
    let shown = rows.values().take(page.max_rows()).map(|cells| {
        let first = cells[0];
        let load = if first.load == 1.0 { String::new() } else { format!(" × {}", rounded(first.load, 4)) };
        let before = old.iter().find(|old| old.is_like(first)).map_or(NO_VALUE.into(), |old| Cell::from(old.verdict));
        let name = |cell: &&study::Cell| {
            let required = if sizing.requires(cell) { " (required)" } else { "" };
            let note = cell.note.map(|note| format!(" ({note})")).unwrap_or_default();
            format!("{}{required}{note}", if cell.stress == Stress::NONE { "no failure" } else { &cell.stress })
        };
        let why = cells.iter().rev().max_by_key(|cell| cell.collapsed).filter(|cell| cell.verdict != Verdict::Met);
        let why = why.map(|cell| {
            let which = if cells.len() > 1 { format!("{}: ", cell.stress) } else { String::new() };
            format!(
                "{which}{}{}",
                stress::reason(cell),
                cell.cause.as_ref().map(|it| format!(", at {it}")).unwrap_or_default()
            )
        });
        let names = list(&cells.iter().map(name).collect::<Vec<_>>(), 16);
        vec![
            format!("{}{load}", first.variant).into(),
            Cell::whole(names),
            before,
            first.verdict.into(),
            why.unwrap_or_default().into(),
        ]
    });
    let table = Table::new(["Load", "Failures", "Old", "New", "For example"], shown).without_if("Load", !has_places);
    page.section("Failures, with the old and the new settings");
    page.excerpt(
        table.without_if("For example", new.iter().all(|cell| cell.verdict == Verdict::Met)),
        rows.len(),
        "those that change first",
        "stress.csv",
    );
    let kinds: IndexMap<_, _> = new.iter().rev().filter_map(|it| Some((it.stress.split_once(':')?.0, it))).collect();
    let kinds = kinds.values().rev().map(|cell| format!("{} means that {}", cell.stress, cell.description));
    let kinds = capitalized(&format!("for example, {}. ", in_prose(&kinds.collect::<Vec<_>>())));
    if !new.is_empty() {
        page.explain(format!(
            "{}{}",
            if new.len() > 1 { &kinds } else { "" },
            stress::how_judged(sizing.stress_lasts_s)
        ));
    }
}

fn search(page: &mut Page, sizing: &Sizing) {
    page.section("The search, and one step less");
    let steps = sizing.one_step_less.iter().filter_map(|(path, step)| {
        let outcome = match (&step.invalid, &step.binding) {
            (Some(rule), _) => format!("is not valid: {rule}"),
            (_, Some(binding)) if binding.verdict == Verdict::Missed => {
                format!("misses {}", slos::binding(binding, true))
            }
            (_, Some(binding)) => format!("does not clearly meet {}", slos::binding(binding, true)),
            _ => return None,
        };
        Some(format!("{path} = {} {outcome}.", setting(step.value.as_ref()?)))
    });
    page.list(steps, sizing.settings.len());
    page.explain(format!(
        "The search and its confirmation simulated {} requests. An answer must be met with far more certainty than one \
         run needs, so that luck cannot pass it.",
        count(sizing.simulated_requests)
    ));
}

fn configuration(page: &mut Page, fragments: &[Fragment]) {
    page.section("Configuration");
    for fragment in fragments.iter().take(MAX_FRAGMENTS) {
        page.text(&fragment.title);
        page.add(Block::Code(fragment.new.clone()));
        let kept: IndexSet<&str> = fragment.new.lines().collect();
        let replaced: Vec<&str> =
            fragment.old.iter().flat_map(|old| old.lines()).filter(|line| !kept.contains(line)).collect();
        if !replaced.is_empty() {
            page.explain("In place of these lines:");
            page.add(Block::Code(replaced.join("\n")));
        }
    }
    if fragments.len() > MAX_FRAGMENTS {
        page.text("More files change than are shown here. Run threadsim export on sized.toml for all of them.");
    }
}
