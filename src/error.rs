//! What goes wrong: errors that stop a command, and warnings that go with its result.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use serde::{Deserialize, Serialize};
use std::{fmt, ops::Range, path::Path};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a scenario could not be loaded or run. It displays the place, the cause and the fix.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

/// The two ways to fail, which the command line tells apart by its exit status.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The input is at fault (exit status 2).
    Input,
    /// The run could not finish: a resource limit, or a folder that cannot be written (exit status 3).
    Unfinished,
}

#[derive(Debug, Clone)]
struct Details {
    kind: ErrorKind,
    cause: String,
    fix: Option<String>,
    place: Option<Place>,
}

/// One line of a file, with the part that is at fault.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Place {
    file: String,
    /// From 1; zero for the file as a whole.
    line: usize,
    text: String,
    span: Range<usize>,
}

impl Place {
    /// The line of `source` in which the bytes `span` begin.
    pub(crate) fn in_source(file: &str, source: &str, span: Range<usize>) -> Self {
        let at = source.floor_char_boundary(span.start);
        let start = source[..at].rfind('\n').map_or(0, |i| i + 1);
        let text = source[start..].lines().next().unwrap_or("");
        let line = 1 + source[..start].matches('\n').count();
        Self::in_line(file, line, text, at - start..span.end.max(at) - start)
    }

    /// The bytes `span` of `text`, which is line number `line`.
    pub(crate) fn in_line(file: &str, line: usize, text: &str, span: Range<usize>) -> Self {
        // A file without line ends must not fill the terminal.
        let text = &text[..text.floor_char_boundary(span.start.saturating_add(400))];
        let span = text.floor_char_boundary(span.start)..text.floor_char_boundary(span.end);
        Self { file: file.into(), line, text: text.into(), span }
    }
}

impl Error {
    fn new(kind: ErrorKind, cause: String) -> Self {
        Self(Box::new(Details { kind, cause, fix: None, place: None }))
    }

    pub(crate) fn input(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, cause.into())
    }

    pub(crate) fn unfinished(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unfinished, cause.into())
    }

    pub(crate) fn unreadable(path: &Path, why: impl fmt::Display) -> Self {
        Self::input(format!("cannot read {}: {why}", path.display()))
            .fix("check the path, and that it names a file that you may read")
    }

    pub(crate) fn unwritable(path: &Path, why: impl fmt::Display) -> Self {
        Self::unfinished(format!("cannot write {}: {why}", path.display()))
            .fix("choose a place that you may write to, with enough free space")
    }

    pub(crate) fn fix(mut self, fix: impl Into<String>) -> Self {
        self.0.fix = Some(fix.into());
        self
    }

    pub(crate) fn at(mut self, place: Place) -> Self {
        self.0.place = Some(place);
        self
    }

    /// Whether the input was at fault, or the run could not finish.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause alone, on one line.
    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    pub(crate) fn render(&self, renderer: &Renderer) -> String {
        let Details { cause, fix, place, .. } = &*self.0;
        let mut group = Group::with_title(Level::ERROR.primary_title(cause));
        if let Some(place) = place.as_ref().filter(|place| place.line == 0) {
            group = group.element(Origin::path(&place.file));
        } else if let Some(place) = place {
            let caret = AnnotationKind::Primary.span(place.span.clone());
            let snippet = Snippet::source(&place.text).line_start(place.line).path(&place.file);
            group = group.element(snippet.annotation(caret));
        }
        if let Some(fix) = fix {
            group = group.element(Level::HELP.message(fix.replace(char::is_control, " ")));
        }
        renderer.render(&[group])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl std::error::Error for Error {}

/// Something to know before trusting a result.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// A fixed name for programs to match, such as `unstable`.
    pub code: String,
    /// What was found, and the next step.
    pub message: String,
}

impl Warning {
    pub(crate) fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into() }
    }
}

/// The known name that `given` most likely misspells.
pub(crate) fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given: String = given.to_lowercase().chars().take(100).collect();
    let likeness = |name: &str| {
        let name: String = name.to_lowercase().chars().take(100).collect();
        let part = given.len().min(name.len()) > 3 && (name.contains(&given) || given.contains(&name));
        strsim::normalized_damerau_levenshtein(&given, &name) + if part { 0.4 } else { 0.0 }
    };
    let scored = known.into_iter().map(|name| (likeness(name), name));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// The fix for an unknown name: the nearest known one, or else a list of them.
pub(crate) fn suggest<S: AsRef<str>>(given: &str, known: impl IntoIterator<Item = S>) -> String {
    let known: Vec<S> = known.into_iter().collect();
    match nearest(given, known.iter().map(AsRef::as_ref)) {
        Some(name) => format!("did you mean {name}?"),
        None if known.is_empty() => "the scenario defines none: add it, or remove this".into(),
        None => format!("use one of: {}", list(&known, 20)),
    }
}

/// Names with commas between, cut off after `most`.
pub(crate) fn list<S: AsRef<str>>(names: &[S], most: usize) -> String {
    let shown: Vec<&str> = names.iter().take(most).map(AsRef::as_ref).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
