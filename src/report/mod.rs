//! Answers as tables, CSV files, plots and reports. Nothing here prints or writes to disk.

pub(crate) mod chart;
mod figures;
mod words;

use crate::{
    error::Result,
    model::Layout,
    study::{Comparison, Headroom, Run, Sizing, SweepOverview},
};
use std::borrow::Cow;

/// What a study found.
#[derive(Clone, Copy)]
pub(crate) enum Answer<'a> {
    Run(&'a Run),
    Sweep(&'a SweepOverview),
    Compare(&'a Comparison),
    Size(&'a Sizing),
    Headroom(&'a Headroom),
}

/// What a report says besides the answer.
#[derive(Debug, Clone, Default)]
pub(crate) struct Cover {
    /// The scenario's name, or else its file's stem.
    pub title: String,
    pub description: Option<String>,
    /// The command that reproduces the result from inside its folder, ready for a shell.
    pub command: String,
    /// For `size`: configuration to paste, with the new values and with the old.
    pub fragments: Vec<Fragment>,
}

/// One piece of a server's configuration.
#[derive(Debug, Clone)]
pub(crate) struct Fragment {
    /// Such as "Tomcat: server.xml".
    pub title: String,
    pub old: Option<String>,
    pub new: String,
}

/// A file for the result folder.
pub(crate) struct OutputFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// `word` as one argument for a POSIX shell.
pub(crate) fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./=,:@%+".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// What `check` prints.
pub(crate) fn check_text(layout: &Layout) -> String {
    format!("{} limits\n", layout.limits.len())
}

/// What a command prints.
pub(crate) fn text(_answer: Answer) -> String {
    String::new()
}

/// The CSV files.
pub(crate) fn tables(_answer: Answer) -> Vec<OutputFile> {
    Vec::new()
}

/// Each plot as SVG and PNG, `report.html` and `report.md`.
pub(crate) fn documents(_answer: Answer, _cover: &Cover) -> Result<Vec<OutputFile>> {
    Ok(Vec::new())
}

/// `text` as a CSV cell that a spreadsheet won't take for a formula.
pub(crate) fn csv_text(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    match words::harmless(text) {
        safe if is_formula => format!("'{safe}").into(),
        safe if safe == text => text.into(),
        safe => safe.into(),
    }
}
