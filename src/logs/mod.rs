//! Access logs and the results of load tests, read as a stream of requests.

mod builder;
mod cells;
mod diagnosis;
mod directives;
mod entry;
mod fields;
mod file;
mod format;
mod formats;
#[cfg(test)]
mod fuzz;
mod json;
mod ledger;
mod lines;
mod pattern;
mod period;
mod quoting;
mod reader;
pub(crate) mod spans;
mod stamp;
#[cfg(test)]
mod tests;
mod timers;
mod unit;
mod url;
mod users;

pub(crate) use entry::{Doubt, Entry, Fate, Skip};
pub(crate) use fields::KeyChoice;
pub(crate) use file::LogFile;
pub(crate) use format::Format;
pub(crate) use ledger::{Account, Repeats, Selection};
pub(crate) use period::{Bound, Period, wall_clock};
pub(crate) use reader::Reader;
pub(crate) use url::{host_named, without_method};
pub(crate) use users::Population;

/// Logs count in microseconds.
pub(crate) const SECOND: i64 = 1_000_000;
pub(crate) const MILLISECOND: i64 = 1_000;
pub(crate) const DAY: i64 = 86_400 * SECOND;

/// What the front end calls its options, for the messages that point to them.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct OptionNames {
    pub format: &'static str,
    pub pattern: &'static str,
    pub field: &'static str,
    pub host: &'static str,
    pub open: &'static str,
    pub from: &'static str,
    pub to: &'static str,
    pub threads: &'static str,
    pub trace: &'static str,
    pub busy: &'static str,
}

/// The number that `text` begins with, and its length.
fn leading_digits(text: &[u8]) -> Option<(i64, usize)> {
    let length = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let value = || text[..length].iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    (1..=18).contains(&length).then(|| (value(), length))
}

/// All of `text` as a number without a sign, such as `12`, `12.0` or `1.7E12`.
fn number(text: &[u8]) -> Option<f64> {
    text.first().filter(|first| first.is_ascii_digit())?;
    str::from_utf8(text).ok()?.parse().ok().filter(|number: &f64| number.is_finite())
}

fn contains(text: &[u8], part: &str) -> bool {
    memchr::memmem::find(text, part.as_bytes()).is_some()
}
