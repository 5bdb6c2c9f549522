//! Results go to standard output, and everything else to standard error. Colour follows the terminal.

use crate::{
    error::{Error, Result},
    warning::Warning,
};
use annotate_snippets::Renderer;
use anstyle::AnsiColor;
use std::{
    io::{self, Write},
    path::Path,
};

/// Prints a result that may hold styles.
pub(super) fn print(text: &str) -> Result<()> {
    printed(anstream::stdout().write_all(text.as_bytes()))
}

/// Copies a result to standard output byte for byte.
pub(super) fn print_raw(mut text: impl io::Read) -> Result<()> {
    printed(io::copy(&mut text, &mut io::stdout().lock()).map(drop))
}

fn printed(outcome: io::Result<()>) -> Result<()> {
    match outcome.and_then(|()| io::stdout().flush()) {
        // A reader such as `head` has all that it wants.
        Err(why) if why.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::unwritable(Path::new("standard output"), why))
        }
        _ => Ok(()),
    }
}

/// A line of progress or advice.
pub(super) fn note(text: &str) {
    to_stderr(&harmless(text));
}

pub(super) fn warnings<'a>(warnings: impl IntoIterator<Item = &'a Warning>) {
    let style = AnsiColor::Yellow.on_default().bold();
    for Warning { code, message } in warnings {
        to_stderr(&format!("{style}warning[{code}]{style:#}: {}", harmless(message)));
    }
}

pub(super) fn error(error: &Error) {
    to_stderr(&error.render(&Renderer::styled()));
}

/// Keeps users' text from steering the terminal.
fn harmless(text: &str) -> String {
    text.split('\n').map(crate::report::harmless).collect::<Vec<_>>().join("\n")
}

fn to_stderr(line: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{line}");
}
