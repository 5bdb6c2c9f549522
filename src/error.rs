//! Errors that stop a command, each with its location, its cause and its fix.

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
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
    remedy: Option<Remedy>,
    location: Option<Location>,
}

/// A further way to fix an error, which only a front end can offer. The front end adds its own words to the fix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Remedy {
    RaiseMaxInFlight,
    FitTraffic,
    GiveLogs,
    ShardTheSweep,
    CompareSharing,
    ExportToCosminexus,
    SkipPlots,
}

/// One line of a file, with the part that is at fault.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Location {
    file: String,
    /// From 1; zero for the file as a whole.
    line: usize,
    text: String,
    span: Range<usize>,
}

impl Location {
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
        Self(Box::new(Details { kind, cause, fix: None, remedy: None, location: None }))
    }

    pub(crate) fn input(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, cause.into())
    }

    pub(crate) fn unfinished(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unfinished, cause.into())
    }

    pub(crate) fn cancelled() -> Self {
        Self::unfinished("the study was cancelled")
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

    /// Says when it happened, in words that go before the cause.
    pub(crate) fn within(mut self, circumstance: &str) -> Self {
        self.0.cause = format!("{circumstance}: {}", self.0.cause);
        self
    }

    pub(crate) fn or_else_try(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    /// Adds a front end's words for the remedy, if there is one, to the end of the fix.
    pub(crate) fn with_remedy_as(mut self, words: impl Fn(Remedy) -> &'static str) -> Self {
        if let Some(remedy) = self.0.remedy.take() {
            self.0.fix.get_or_insert_default().push_str(words(remedy));
        }
        self
    }

    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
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

    /// The fix alone.
    pub(crate) fn help(&self) -> Option<&str> {
        self.0.fix.as_deref()
    }

    pub(crate) fn render(&self, renderer: &Renderer) -> String {
        let Details { cause, fix, location, .. } = &*self.0;
        let mut group = Group::with_title(Level::ERROR.primary_title(cause));
        if let Some(location) = location.as_ref().filter(|location| location.line == 0) {
            group = group.element(Origin::path(&location.file));
        } else if let Some(location) = location {
            let caret = AnnotationKind::Primary.span(location.span.clone());
            let snippet = Snippet::source(&location.text).line_start(location.line).path(&location.file);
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
