//! `stress`: which failures the system survives, at which load, and why not.

use super::{
    basis::{self, Basis},
    detail, slos,
};
use crate::{
    measure::{Metric, Verdict},
    model::Stress,
    report::{
        chart::{Body, Chart, Grid},
        figures::{NO_VALUE, Unit, counted, span},
        page::{Cell, Depth, Page, Plot, Table, Tier},
        pick::leading,
        plots,
    },
    study::{self, Matrix},
    text::list,
};
use indexmap::{IndexMap, IndexSet};

const MAX_ROWS: usize = 60;
const MAX_COLUMNS: usize = 16;
const MAX_COLUMNS_OF_TEXT: usize = 6;

pub(super) fn page(matrix: &Matrix, depth: Depth) -> (Page, Basis<'_>) {
    let (mut page, cells) = (Page::new("stress", depth), &matrix.cells[..]);
    page.verdict = cells.iter().map(|cell| cell.verdict).max();
    page.headline = headline(cells);
    page.section("Failures by load");
    grid(&mut page, cells);
    page.explain(how_judged(matrix.lasts_s));
    if page.is_full() {
        let variants = matrix.inputs.iter().map(|(name, inputs)| {
            let under = if matrix.inputs.len() > 1 { format!(" under {name}") } else { String::new() };
            format!("Load 1{under} is {}.", basis::load(inputs, 1.0))
        });
        let others = cells.iter().flat_map(|cell| &cell.slos);
        page.list(variants.chain(slos::in_brief(IndexMap::<_, _>::from_iter(others))), 6);
    }
    page.section("Why not");
    reasons(&mut page, cells);
    page.section("What it survives");
    let failing: IndexSet<&String> =
        cells.iter().filter(|it| it.verdict != Verdict::Met).map(|it| &it.stress).collect();
    let survived = cells.iter().filter(|cell| page.is_full() && !cell.is_idle && !failing.contains(&cell.stress));
    let survived: IndexMap<_, _> = survived.map(|cell| (&cell.stress, described(cell))).collect();
    page.list(survived.into_iter().map(|(name, what)| format!("{name}: {what}.")).collect::<Vec<_>>(), 20);

    let (index, run) = &matrix.featured;
    if page.is_full() {
        let under = format!(" under {}", place(&cells[*index], cells));
        detail::flow(&mut page, run, &under);
        page.tier(Tier::Detail);
        figures(&mut page, "Figures during each stress", cells);
        detail::calls(&mut page, run, &under);
        detail::limits(&mut page, run, &under);
        page.section(format!("Plots{under}"));
        page.show(plots::run::over_time_plots(run));
    }
    let counts = basis::replications(cells.iter().map(|cell| cell.replications));
    let basis = Basis {
        warnings: matrix.warnings.iter().map(|warning| (Vec::new(), warning)).collect(),
        layouts: vec![&run.layout],
        inputs: matrix.inputs.iter().map(|(name, inputs)| (name.as_str(), inputs)).collect(),
        effort: Some(format!("{counts} of each stress, with seed {}", matrix.seed)),
    };
    (page, basis)
}

pub(super) fn how_judged(lasts_s: f64) -> String {
    format!(
        "Each stress lasts {} at the busiest time, on top of what the variant has. The requests that arrive during it must meet every SLO, and the system \
         must not collapse after it. In a flood, only the other request types are judged.",
        span(lasts_s)
    )
}

/// "web-1 is down (single point of failure)".
fn described(cell: &study::Cell) -> String {
    cell.note.map_or(cell.description.clone(), |note| format!("{} ({note})", cell.description))
}

fn varies<T: PartialEq>(cells: &[study::Cell], key: impl Fn(&study::Cell) -> T) -> bool {
    cells.iter().any(|cell| key(cell) != key(&cells[0]))
}

/// "crash:web at load 1.5 in peak", with only the parts that tell `all` apart.
fn place(cell: &study::Cell, all: &[study::Cell]) -> String {
    let load =
        if cell.load != 1.0 || varies(all, |it| it.load) { format!(" at load {}", cell.load) } else { String::new() };
    let variant = if varies(all, |it| it.variant.clone()) { format!(" in {}", cell.variant) } else { String::new() };
    format!("{}{load}{variant}", cell.stress)
}

fn headline(cells: &[study::Cell]) -> String {
    let with = |verdict| cells.iter().filter(move |cell| cell.verdict == verdict);
    let names = |verdict| list(&Vec::from_iter(with(verdict).map(|cell| place(cell, cells))), 3);
    let (all, met) = (cells.len(), with(Verdict::Met).count());
    if met == all {
        let top = cells.iter().map(|cell| cell.load).fold(0.0, f64::max);
        let up_to = if top != 1.0 { format!(", up to {top} times its load") } else { String::new() };
        if cells.iter().all(|cell| cell.stress == Stress::NONE) {
            return format!("The system meets every SLO{up_to}, but no failure was tried. See stress.skip.");
        }
        return format!("The system meets every SLO under every stress that was tried{up_to}.");
    }
    let mut text = format!("The system meets its SLOs in {met} of {}.", counted(all, "case"));
    if let Some(cell) = with(Verdict::Missed).find(|cell| cell.stress == Stress::NONE) {
        text += &format!(" It misses them even with no failure, under {}.", place(cell, cells));
    } else if with(Verdict::Missed).next().is_some() {
        text += &format!(" It does not survive {}.", names(Verdict::Missed));
    }
    if with(Verdict::Unclear).next().is_some() {
        text += &format!(" The verdict is unclear for {}.", names(Verdict::Unclear));
    }
    text
}

/// Stress by load: a picture in a report, and a table in a terminal.
fn grid(page: &mut Page, cells: &[study::Cell]) {
    let mut columns: IndexSet<(&String, u64)> = IndexSet::new();
    let mut rows: IndexMap<&String, IndexMap<usize, &study::Cell>> = IndexMap::new();
    for cell in cells {
        rows.entry(&cell.stress).or_default().insert(columns.insert_full((&cell.variant, cell.load.to_bits())).0, cell);
    }
    let (all, has_variants) = (rows.len() * columns.len(), varies(cells, |cell| cell.variant.clone()));
    let rows = leading(rows, MAX_ROWS, |(_, row)| row.values().map(|cell| f64::from(cell.verdict as u8)).sum());
    let columns = columns.iter().take(if page.is_full() { MAX_COLUMNS } else { MAX_COLUMNS_OF_TEXT });
    let headings = columns.map(|&(variant, load)| {
        [if has_variants { variant.clone() } else { String::new() }, format!("load {}", f64::from_bits(load))]
    });
    let columns: Vec<[String; 2]> = headings.collect();
    let shown = rows.len() * columns.len();
    let cells_of = |row: &IndexMap<usize, &study::Cell>| -> Vec<Option<(Verdict, String)>> {
        let why = |cell: &study::Cell| cell.note.map(String::from).or(cell.cause.clone()).unwrap_or_default();
        (0..columns.len()).map(|column| row.get(&column).map(|cell| (cell.verdict, why(cell)))).collect()
    };
    if page.is_full() {
        let rows = rows.iter().map(|(name, row)| (name.to_string(), cells_of(row))).collect();
        let chart =
            Chart { title: "Are the SLOs met under each stress?".into(), body: Body::Grid(Grid { columns, rows }) };
        page.show([Plot { stem: "matrix".into(), chart }]);
    } else {
        let head = ["Stress".into(), "What happens".into()]
            .into_iter()
            .chain(columns.iter().map(|it| it.join(" ").trim().to_owned()));
        let rows = rows.iter().map(|(name, row)| {
            let verdicts =
                cells_of(row).into_iter().map(|cell| cell.map_or(NO_VALUE.into(), |(verdict, _)| verdict.into()));
            [name.as_str().into(), described(row[0]).into()].into_iter().chain(verdicts).collect()
        });
        page.table(Table::new(head, rows));
    }
    if shown < all {
        page.text("The matrix is too large to show whole. See stress.csv for all of it.");
    }
}

/// What decides a cell: "checkout: p99 2,140 ms against 1,800 ms".
pub(super) fn reason(cell: &study::Cell) -> String {
    let collapsed = format!("collapses in {} of {} runs", cell.collapsed, cell.replications);
    match cell.binding.as_ref().filter(|binding| !binding.collapses) {
        Some(binding) if binding.verdict == Verdict::Unclear && cell.is_unstable => "a queue keeps growing".into(),
        Some(binding) if cell.collapsed > 0 => format!("{}, and {collapsed}", slos::in_short(binding)),
        Some(binding) if binding.verdict == Verdict::Unclear => {
            format!("too close to tell: {}", slos::in_short(binding))
        }
        Some(binding) => slos::in_short(binding),
        None if cell.collapsed > 0 => collapsed,
        None => "too near a collapse".into(),
    }
}

fn recovery(cell: &study::Cell) -> Cell {
    match cell.not_recovered {
        0 => Cell::figure(Unit::Seconds.value(cell.recovery_s.value)),
        never => Cell::figure(format!("not in {never} of {}", cell.replications)),
    }
}

fn reasons(page: &mut Page, cells: &[study::Cell]) {
    // The lowest load at which a stress fails says the most.
    let mut first: IndexMap<(&String, &String), &study::Cell> = IndexMap::new();
    for cell in cells.iter().filter(|cell| cell.verdict != Verdict::Met) {
        let known = first.entry((&cell.variant, &cell.stress)).or_insert(cell);
        *known = if cell.verdict > known.verdict { cell } else { known };
    }
    let shown = leading(first.values(), page.max_rows(), |cell| f64::from(cell.verdict as u8));
    let rows = shown.into_iter().map(|cell| {
        let cause = match (&cell.cause, &cell.bottleneck) {
            (Some(cause), Some(fullest)) if cause != fullest && cell.stress.starts_with("slow:") => {
                format!("{cause}; the busiest limit is {fullest}")
            }
            (cause, _) => cause.clone().unwrap_or_default(),
        };
        let words = [place(cell, cells), described(cell), cell.at_s.map(span).unwrap_or_default(), reason(cell), cause];
        words.into_iter().map(Cell::from).chain([recovery(cell)]).collect()
    });
    let table = Table::new(["Stress", "What happens", "At", "What breaks", "Cause", "Recovers in"], rows);
    let table =
        table.without_if("What happens", !page.is_full()).without_if("At", cells.iter().all(|it| it.at_s.is_none()));
    page.excerpt(table, first.len(), "the worst", "stress.csv");
}

pub(super) fn figures(page: &mut Page, title: &str, cells: &[study::Cell]) {
    let shown = leading(cells, 2 * page.max_rows(), |cell| f64::from(cell.verdict as u8));
    let rows = shown.into_iter().map(|cell| {
        let figures = [Metric::ErrorRate, Metric::Mean, Metric::P99].map(|metric| detail::cell(&cell.during, metric));
        let closest = cell.binding.as_ref().map(slos::in_short).unwrap_or_default();
        let words = [place(cell, cells).into(), described(cell).into(), cell.verdict.into(), closest.into()];
        words.into_iter().chain(figures).chain([recovery(cell)]).collect()
    });
    let head = ["Stress", "What happens", "Verdict", "Deciding target", "Errors", "Mean", "p99", "Recovers in"];
    page.section(title);
    page.excerpt(Table::new(head, rows).dense(detail::KEY_FIGURES), cells.len(), "the worst", "stress.csv");
}
