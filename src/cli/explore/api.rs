//! What a page asks, and the answers. `page/types.d.ts` has the same shapes.

use super::{
    pages::{Pages, Version},
    takeaway::Takeaway,
};
use crate::{
    cli::wording,
    error::{Error, Result},
    report::{self, harmless},
    study::explore::{Control, Settings, Task, View},
};
use serde::Deserialize;
use serde_json::{Value, json};
use std::time::Duration;

/// How long a question waits for news.
const PATIENCE: Duration = Duration::from_secs(2);
/// Of the charts together, in pixels.
const WIDTHS: (u32, u32) = (280, 2400);
const MAX_IN_SIGHT: usize = 60;

#[derive(Deserialize)]
pub(super) struct StateQuestion {
    page: String,
    settings: Settings,
    baseline: Option<Settings>,
    in_use: Option<String>,
    #[serde(default)]
    in_sight: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct ViewQuestion {
    page: String,
    /// The revisions of the view and of the result that the page has.
    seen: u64,
    drawn: u64,
    width: u32,
    /// Whether the page is scrolled as far as the lower plots.
    #[serde(default)]
    sees_more: bool,
}

#[derive(Deserialize)]
pub(super) struct PageQuestion {
    page: String,
    #[serde(default)]
    settings: Settings,
}

/// As a terminal would show it.
pub(super) fn message(error: &Error) -> String {
    let text = error.clone().with_remedy_as(wording::remedy).to_string();
    text.lines().map(harmless).collect::<Vec<_>>().join("\n")
}

/// With the control that it names, if any. The control takes the place of the location.
fn problem(error: &Error, settings: &Settings) -> Value {
    let control = settings.keys().find(|id| error.cause().starts_with(&format!("{id}: ")));
    let error = error.clone().with_remedy_as(wording::remedy);
    json!({ "cause": harmless(error.cause()), "fix": error.help().map(harmless), "control": control })
}

fn shown(control: &Control) -> Control {
    let choices = control.choices.iter().map(|words| words.each_ref().map(|it| harmless(it))).collect();
    Control { group: harmless(&control.group), label: harmless(&control.label), choices, ..control.clone() }
}

/// Takes new settings. Invalid ones leave the work on the last valid ones as it is.
pub(super) fn state(pages: &Pages, mut asked: StateQuestion) -> Result<Value> {
    let (session, Version { origin, problem: file_problem }) = pages.enter(&asked.page)?;
    let controls = origin.controls(&asked.settings);
    let mut reply = json!({
        "title": harmless(&Takeaway::title(&pages.file, &origin.scenario)),
        "file": harmless(&pages.file.to_string_lossy()),
        "file_problem": file_problem.as_ref().map(message),
        "controls": Vec::from_iter(controls.iter().map(shown)),
    });
    asked.in_sight.truncate(MAX_IN_SIGHT);
    session.attend(asked.in_use, asked.in_sight);
    match origin.resolve(&asked.settings) {
        Ok(setup) => {
            let takeaway = Takeaway::new(pages, &setup);
            let (flags, command) = (takeaway.flags(), takeaway.command()?);
            let baseline = asked.baseline.map(|pinned| origin.baseline(&pinned, &asked.settings));
            let task = session.assign(Task { setup, baseline, controls });
            reply["accepted"] = json!({ "task": task, "flags": flags, "command": command });
        }
        Err(error) => reply["problem"] = problem(&error, &asked.settings),
    }
    Ok(reply)
}

/// Waits for news. Null tells the page to send its settings again.
pub(super) fn view(pages: &Pages, asked: ViewQuestion) -> Value {
    let view = pages.find(&asked.page).and_then(|session| session.view(asked.seen, PATIENCE));
    let Some(View { revision, task, finding, failure, tracks, is_busy }) = view else { return Value::Null };
    let result = finding.filter(|(revision, _)| *revision != asked.drawn).map(|(revision, finding)| {
        let width = asked.width.clamp(WIDTHS.0, WIDTHS.1).into();
        json!({ "revision": revision, "live": report::live(&finding, width, asked.sees_more) })
    });
    let mut reply = json!({
        "revision": revision,
        "task": task,
        "failure": failure.as_ref().map(message),
        "tracks": tracks,
        "is_busy": is_busy,
    });
    reply["result"] = result.into();
    reply
}

pub(super) fn scenario(pages: &Pages, asked: PageQuestion) -> Result<Value> {
    let setup = pages.enter(&asked.page)?.1.origin.resolve(&asked.settings)?;
    let takeaway = Takeaway::new(pages, &setup);
    Ok(json!({ "name": takeaway.name("toml"), "text": takeaway.scenario() }))
}

pub(super) fn report(pages: &Pages, asked: PageQuestion) -> Result<Value> {
    let settled = pages.find(&asked.page).and_then(|session| session.settled());
    let (task, finding) = settled
        .filter(|(task, _)| task.setup.settings == asked.settings)
        .ok_or_else(|| Error::unfinished("these settings have no settled result yet").fix("wait for the verdict"))?;
    let takeaway = Takeaway::new(pages, &task.setup);
    Ok(json!({ "name": takeaway.name("html"), "text": takeaway.report(&finding)? }))
}

pub(super) fn leave(pages: &Pages, asked: PageQuestion) -> Value {
    pages.leave(&asked.page);
    Value::Null
}
