//! A log line's layout as a list of fields, and how a line is matched against it.

use super::{
    DAY, Entry, MILLISECOND, Miss, SECOND, Skip, leading_digits,
    stamp::{Moment, Stamp},
};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub(super) enum Field {
    Literal(Vec<u8>),
    /// Anything, up to the next literal.
    Text,
    /// The method, the URL and the protocol.
    RequestLine,
    Url,
    Status,
    Stamp(Stamp),
    Duration(Unit),
    /// nginx's time for each upstream server that it tried. It counts only where there is no `Duration`.
    UpstreamTimes,
    /// HAProxy's milliseconds, or -1 for a phase that never ended.
    Timer(Phase),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Nanoseconds,
    Microseconds,
    Milliseconds,
    SecondsWithDecimals,
    Seconds,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Phase {
    Receiving,
    /// In HAProxy's queue, or for the server to accept the connection.
    Waiting,
    Responding,
    Total,
}

#[derive(Debug, Clone)]
pub(super) struct Item {
    pub field: Field,
    /// How a message names it.
    pub label: Arc<str>,
}

#[derive(Debug, Clone)]
pub(super) struct Pattern(pub Vec<Item>);

/// What the fields of one line have told so far.
#[derive(Default)]
struct Found<'a> {
    moment: Moment,
    target: Option<&'a [u8]>,
    status: u16,
    /// The finest, with its grain.
    duration: Option<(i64, i64)>,
    upstream: Option<i64>,
    receiving: i64,
    waiting: i64,
    is_aborted: bool,
}

impl Field {
    /// Whether only the literal after it can tell where it ends.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Text | Self::RequestLine | Self::Url)
    }
}

impl Unit {
    pub fn words(self) -> &'static str {
        match self {
            Self::Nanoseconds => "whole nanoseconds",
            Self::Microseconds => "whole microseconds",
            Self::Milliseconds => "whole milliseconds",
            Self::SecondsWithDecimals => "seconds with decimals",
            Self::Seconds => "whole seconds",
        }
    }

    fn grain(self) -> i64 {
        match self {
            Self::Nanoseconds | Self::Microseconds => 1,
            Self::Milliseconds | Self::SecondsWithDecimals => MILLISECOND,
            Self::Seconds => SECOND,
        }
    }

    /// The microseconds that `text` begins with, and their length.
    pub fn read(self, text: &[u8]) -> Option<(i64, usize)> {
        let (count, length) = leading_digits(text)?;
        let decimals = text[length..].strip_prefix(b".").and_then(leading_digits);
        let (micros, length) = match (self, decimals) {
            (Self::SecondsWithDecimals, Some((part, places @ ..=9))) => (
                count.checked_mul(SECOND)?.checked_add(part * SECOND / 10_i64.pow(places as u32))?,
                length + 1 + places,
            ),
            (Self::SecondsWithDecimals, _) | (_, Some(_)) => return None,
            (Self::Nanoseconds, None) => (count / 1000, length),
            (_, None) => (count.checked_mul(self.grain())?, length),
        };
        (micros <= 366 * DAY).then_some((micros, length))
    }
}

impl Pattern {
    pub(super) fn read<'a>(&mut self, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
        let (mut found, mut at) = (Found::default(), 0);
        for index in 0..self.0.len() {
            let rest = &line[at..];
            let (done, later) = self.0.split_at_mut(index + 1);
            match found.take(&mut done[index].field, later.first().map(|item| &item.field), rest) {
                Some(length) => at += length,
                None => {
                    // Where the line ends early, the missing field says more than the missing space.
                    let is_gap = rest.is_empty() && matches!(done[index].field, Field::Literal(_));
                    let is_last_word = done[index].field.is_open() && !rest.contains(&b' ');
                    return Err(match later {
                        [next, ..] if is_gap => failure(line, at, Arc::clone(&next.label)),
                        [_, last] if is_last_word => failure(line, line.len(), Arc::clone(&last.label)),
                        _ => failure(line, at, Arc::clone(&done[index].label)),
                    });
                }
            }
        }
        if at < line.len() {
            return Err(failure(line, at, "the end of the line".into()));
        }
        found.entry(line)
    }
}

fn failure(line: &[u8], at: usize, expected: Arc<str>) -> Miss {
    let word = line[at..].iter().skip(1).take_while(|&&byte| byte != b' ').count() + 1;
    Miss::Failed { span: at..line.len().min(at + word), expected, reason: Skip::Unreadable }
}

impl<'a> Found<'a> {
    /// Reads `field` from the start of `text`, and gives its length.
    fn take(&mut self, field: &mut Field, next: Option<&Field>, text: &'a [u8]) -> Option<usize> {
        match field {
            Field::Literal(literal) => begins_with(text, literal).then_some(literal.len()),
            Field::Text => open_length(text, next, true),
            Field::RequestLine => {
                let length = open_length(text, next, false)?;
                self.target = self.target.or(target_of(&text[..length]));
                Some(length)
            }
            Field::Url => {
                let length = open_length(text, next, false)?;
                self.target = self.target.or(Some(&text[..length]).filter(|url| is_url(url)));
                Some(length)
            }
            Field::Status if text.starts_with(b"-") => Some(if text.starts_with(b"-1") { 2 } else { 1 }),
            Field::Status => {
                let (status, length) = leading_digits(text).filter(|(_, length)| *length <= 3)?;
                self.status = status as u16;
                Some(length)
            }
            Field::Stamp(stamp) => {
                let (reading, length) = stamp.read(text)?;
                self.moment.add(reading);
                Some(length)
            }
            Field::Duration(unit) => {
                let (micros, length) = unit.read(text)?;
                self.duration = self.duration.filter(|known| known.1 <= unit.grain()).or(Some((micros, unit.grain())));
                Some(length)
            }
            Field::UpstreamTimes => self.take_upstream_times(text),
            Field::Timer(_) if text.starts_with(b"-1") => {
                self.is_aborted = true;
                Some(2)
            }
            Field::Timer(phase) => {
                let sign = usize::from(text.starts_with(b"+"));
                let (micros, length) = Unit::Milliseconds.read(&text[sign..])?;
                match phase {
                    Phase::Receiving => self.receiving = micros,
                    Phase::Waiting => self.waiting += micros,
                    Phase::Responding => {}
                    Phase::Total => self.duration = self.duration.or(Some((micros, MILLISECOND))),
                }
                Some(sign + length)
            }
        }
    }

    fn take_upstream_times(&mut self, text: &[u8]) -> Option<usize> {
        let mut at = 0;
        loop {
            if text[at..].starts_with(b"-") {
                at += 1;
            } else {
                let (micros, length) = Unit::SecondsWithDecimals.read(&text[at..])?;
                self.upstream = Some((self.upstream.unwrap_or(0) + micros).min(366 * DAY));
                at += length;
            }
            match text[at..] {
                [b',', b' ', b'-' | b'0'..=b'9', ..] => at += 2,
                [b' ', b':', b' ', ..] => at += 3,
                _ => return Some(at),
            }
        }
    }

    fn entry(self, line: &[u8]) -> Result<Entry<'a>, Miss> {
        let instant =
            self.moment.instant().ok_or_else(|| failure(line, 0, "a date and a time to the second".into()))?;
        if self.is_aborted {
            return Err(Skip::Aborted.into());
        }
        let target = self.target.ok_or(Skip::NotARequest)?;
        let upstream = self.upstream.map(|micros| (micros, MILLISECOND));
        let (total, duration_grain) = self.duration.or(upstream).ok_or(Skip::NoDuration)?;
        Ok(Entry {
            stamp: instant.utc,
            grain: instant.grain,
            offset: instant.offset,
            lag: if instant.is_end { total } else { -self.receiving },
            duration: (total - self.receiving - self.waiting).max(0),
            duration_grain,
            target,
            status: self.status,
            ..Entry::default()
        })
    }
}

/// Literals are a few bytes long, where a loop is much quicker than a call to `memcmp`.
fn begins_with(text: &[u8], literal: &[u8]) -> bool {
    text.len() >= literal.len() && literal.iter().zip(text).all(|(a, b)| a == b)
}

/// The length of a field that runs up to `next`, or else to the end of the line.
fn open_length(text: &[u8], next: Option<&Field>, may_be_list: bool) -> Option<usize> {
    let literal = match next {
        Some(Field::Literal(literal)) => literal,
        Some(Field::Url) => return memchr::memchr(b'/', text),
        _ => return Some(text.len()),
    };
    memchr::memchr_iter(literal[0], text).find(|&at| {
        let is_inside = match literal[..] {
            [b'"', ..] => text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1,
            // Forwarded addresses and nginx's upstream fields are lists with spaces in them.
            [b' '] if may_be_list => {
                matches!(text[..at], [.., b'0'..=b'9' | b'a'..=b'f' | b'-', b','] | [.., b' ', b':'])
                    || text[at..].starts_with(b" : ")
            }
            _ => false,
        };
        !is_inside && begins_with(&text[at..], literal)
    })
}

fn target_of(request_line: &[u8]) -> Option<&[u8]> {
    let after_method = &request_line[request_line.iter().position(|&byte| byte == b' ')? + 1..];
    let protocol = after_method.iter().rposition(|&byte| byte == b' ');
    let end = protocol.filter(|&at| begins_with(&after_method[at..], b" HTTP/"));
    Some(&after_method[..end.unwrap_or(after_method.len())]).filter(|url| is_url(url))
}

fn is_url(text: &[u8]) -> bool {
    text.first() == Some(&b'/') || text.starts_with(b"http://") || text.starts_with(b"https://")
}
