//! A page as one HTML file, with no script and nothing to fetch.

use crate::report::{
    Cover,
    chart::{Chart, WIDE},
    drawing::Part,
    figures::Unit,
    page::{Block, Page, Table, verdict_word},
    words::harmless,
};
use maud::{DOCTYPE, Markup, PreEscaped, html};

/// The width in pixels of a chart on a phone. Shrinking the wide one would make its text too small to read.
const NARROW: f64 = 360.0;

/// A cell of more bytes than this may break within a word.
const LONG: usize = 24;

/// The utilization at which each colour of the drawing begins, and its name in the key.
const HEATS: [(f64, &str); 4] = [(0.0, "under 50%"), (0.5, "50–75%"), (0.75, "75–90%"), (0.9, "90% and over")];

pub(in crate::report) fn html(page: &Page, cover: &Cover) -> String {
    let title = harmless(&cover.title);
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy"
                    content="default-src 'none'; style-src 'unsafe-inline'; img-src data:";
                // Without an icon, a browser asks the server for one.
                link rel="icon" href="data:,";
                title { (title) " – threadsim " (page.command) }
                style { (PreEscaped(include_str!("report.css"))) }
            }
            body {
                header {
                    p.note { "threadsim " (page.command) }
                    h1 { (title) }
                    p.verdict.(page.verdict.map_or("neutral", verdict_word)) { (harmless(&page.headline)) }
                    @if let Some(text) = &cover.description { p { (harmless(&text.replace(['\r', '\n', '\t'], " "))) } }
                }
                @for section in page.sections() {
                    section {
                        h2 { (harmless(&section.title)) }
                        @for each in &section.blocks { (block(each)) }
                    }
                }
            }
        }
    };
    document.into_string() + "\n"
}

fn block(block: &Block) -> Markup {
    html! {
        @match block {
            Block::Text(text) => p { (harmless(text)) },
            Block::Note(text) => p.note { (harmless(text)) },
            Block::List(items) => ul { @for item in items { li { (harmless(item)) } } },
            Block::Code(code) => pre { @for line in code.lines() { (harmless(line)) "\n" } },
            Block::Table(each) => (table(each)),
            Block::Plot(plot) => (figure(&plot.chart)),
            Block::Drawing(parts) => {
                p.note.key { "Utilization: " @for (from, name) in HEATS { span.chip.(heat(from)) { (name) } " " } }
                div.drawing { @for each in parts { (part(each)) } }
            }
        }
    }
}

fn table(table: &Table) -> Markup {
    let head: Vec<_> = table.head.iter().map(|head| harmless(head)).collect();
    let is_figure: Vec<_> = (0..head.len()).map(|i| table.has_figures(i)).collect();
    html! {
        table.cards[head.len() > 3].dense[table.is_dense()] {
            thead { tr { @for (i, name) in head.iter().enumerate() { th.figure[is_figure[i]].long[name.len() > LONG] { (name) } } } }
            tbody {
                @for row in &table.rows {
                    tr {
                        @for (i, cell) in row.iter().enumerate() {
                            td.figure[is_figure[i]].long[cell.text.len() > LONG] data-head=(head[i]) {
                                span class=[cell.tone.map(verdict_word)] { (harmless(&cell.text)) }
                                @if !cell.interval.is_empty() { " " small { (cell.interval) } }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn figure(chart: &Chart) -> Markup {
    html! {
        figure role="img" aria-label=(harmless(&chart.title)) {
            div.wide { (PreEscaped(chart.svg(WIDE))) }
            div.narrow { (PreEscaped(chart.svg(NARROW))) }
        }
    }
}

fn heat(utilization: f64) -> String {
    format!("heat{}", HEATS.iter().rposition(|(from, _)| utilization >= *from).unwrap_or(0))
}

fn part(part: &Part) -> Markup {
    html! {
        div.part.(part.utilization.map_or("idle".into(), heat)) {
            p { b { (harmless(&part.name)) } " " span.facts { (harmless(&part.facts)) } }
            @if let Some(utilization) = part.utilization {
                div.meter { div style={ "width:" (format!("{:.1}", utilization * 100.0)) "%" } {} }
                p { (part.usage) }
            }
            @if part.instances.len() > 1 {
                p {
                    @for (name, utilization) in &part.instances {
                        span.chip.(heat(*utilization)) { (harmless(name)) " " (Unit::Share.value(*utilization)) } " "
                    }
                }
            }
            @for inner in &part.inner { (self::part(inner)) }
        }
    }
}
