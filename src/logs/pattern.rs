//! A log line's layout as a list of fields, and how a line is matched against it.

use super::{
    DAY, MILLISECOND,
    entry::{Doubt, Entry, Miss, Note, Skip, note_protocol},
    leading_digits,
    stamp::{Moment, Stamp},
    timers::{Timer, Timers},
    unit::Unit,
    url::{self, is_url},
};
use std::sync::Arc;

#[derive(Debug, Clone)]
pub(super) enum Field {
    Literal(Vec<u8>),
    /// Anything, up to the next literal.
    Text,
    /// The same, where it tells something about the request.
    Noted(Note),
    /// Digits or a dash. It keeps a line of a similar layout from matching with its fields shifted.
    Count,
    /// The method, the URL and the protocol.
    RequestLine,
    Url,
    Status,
    Stamp(Stamp),
    Duration(Unit),
    /// nginx's time for each upstream server that it tried. It counts only where there is no `Duration`.
    UpstreamTimes,
    /// HAProxy's milliseconds, or -1 for a phase that never ended.
    Timer(Timer),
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
    entry: Entry<'a>,
    /// The finest, with its grain.
    duration: Option<(i64, i64)>,
    upstream: Option<i64>,
    logs_upstream: bool,
    timers: Option<Timers>,
}

impl Field {
    /// Whether only the literal after it can tell where it ends.
    pub fn is_open(&self) -> bool {
        matches!(self, Self::Text | Self::Noted(_) | Self::RequestLine | Self::Url)
    }
}

/// Reads by the first pattern that matches, and moves that to the front. If all fail, the one that came furthest explains it.
pub(super) fn read_any<'a>(patterns: &mut [Pattern], line: &'a [u8]) -> Result<Entry<'a>, Miss> {
    let mut furthest: Option<(usize, Miss)> = None;
    for index in 0..patterns.len() {
        match patterns[index].read(line) {
            Err(Miss::Failed { span, expected, reason }) => {
                let reach = span.start;
                furthest = furthest
                    .filter(|known| known.0 >= reach)
                    .or(Some((reach, Miss::Failed { span, expected, reason })));
            }
            outcome => {
                patterns.swap(0, index);
                return outcome;
            }
        }
    }
    Err(furthest.map_or_else(|| Miss::expected("a request", line, line), |(_, miss)| miss))
}

impl Pattern {
    fn read<'a>(&mut self, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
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
            Field::Noted(note) => {
                let length = open_length(text, next, true)?;
                note(&text[..length], &mut self.entry);
                Some(length)
            }
            Field::Count if text.starts_with(b"-") => Some(1),
            Field::Count => leading_digits(text).map(|(_, length)| length),
            Field::RequestLine => {
                let length = open_length(text, next, false)?;
                if let Some((url, protocol)) = url::of_request_line(&text[..length]) {
                    self.target.get_or_insert(url);
                    note_protocol(protocol, &mut self.entry);
                }
                Some(length)
            }
            Field::Url => {
                let length = open_length(text, next, false)?;
                self.target = self.target.or(Some(&text[..length]).filter(|url| is_url(url)));
                Some(length)
            }
            Field::Status if text.starts_with(b"-1") => {
                self.entry.set_status(0);
                Some(2)
            }
            Field::Status if text.starts_with(b"-") => Some(1),
            Field::Status => {
                let (status, length) = leading_digits(text).filter(|(_, length)| *length <= 3)?;
                self.entry.set_status(status as u16);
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
            Field::Timer(timer) => self.timers.get_or_insert_default().take(*timer, text),
        }
    }

    fn take_upstream_times(&mut self, text: &[u8]) -> Option<usize> {
        self.logs_upstream = true;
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
        let mut entry = Entry { target: self.target.ok_or(Skip::NotARequest)?, ..self.entry };
        let duration = self.duration.or(self.upstream.map(|micros| (micros, MILLISECOND)));
        instant.apply(duration.unwrap_or((0, MILLISECOND)), &mut entry);
        match self.timers {
            Some(timers) => timers.apply(instant.marks, &mut entry),
            None if duration.is_none() => entry.no_work = Some(Skip::NoDuration),
            None if self.logs_upstream && self.upstream.is_none() => entry.doubt = Some(Doubt::NoUpstream),
            None => {}
        }
        Ok(entry)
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
