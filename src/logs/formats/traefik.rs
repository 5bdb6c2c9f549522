//! Traefik's access log: stamped at the start, with the duration in nanoseconds as JSON and in milliseconds as text.

use super::words::words;
use crate::logs::{
    MILLISECOND, SECOND,
    entry::{Entry, Fate, Miss, Skip},
    fields::{JsonLines, Keys},
    json::Kind,
    number,
    stamp::{COMMON_TIME, Clock, Marks, Stamp},
    unit::Unit,
    url,
};

pub(in crate::logs) const KEYS: Keys = Keys {
    paths: [&["StartUTC", "StartLocal"], &["RequestPath"], &["Duration"], &["DownstreamStatus"], &["RequestHost"]],
    marks: Marks::Start,
    unit: Some(Unit::Nanoseconds),
    more: &["RouterName", "BackendName", "Overhead", "ServiceURL", "ServiceAddr", "BackendAddr"],
};

pub(in crate::logs) fn clock() -> Stamp {
    Stamp::new(Clock::Written(COMMON_TIME.into()), Marks::Start)
}

pub(in crate::logs) fn read_json<'a>(json: &'a mut JsonLines, line: &[u8]) -> Result<Entry<'a>, Miss> {
    json.pick(line)?;
    let total = json.amount();
    let (mut entry, more) = json.entry(line, &[])?;
    let (router, backend, overhead) = (more[0].bytes(), more[1].bytes(), more[2].number());
    let has_server = more[3..].iter().any(|value| value.kind != Kind::Missing && !value.is_void());
    // The overhead is all of the time that was not spent on a service, or else that of a stream that broke off.
    if router.ends_with(b"@internal") || backend == b"Traefik" || overhead.is_some() && overhead == total && !has_server
    {
        entry.no_work = Some(Skip::AnsweredByProxy);
    }
    if entry.status == 0 && entry.doubt.is_none() {
        explain_missing_status(&mut entry);
    }
    Ok(entry)
}

/// Traefik logs 0 where it wrote no header itself: for a WebSocket, and for some empty answers. A client that left gets 499.
fn explain_missing_status(entry: &mut Entry) {
    (entry.fate, entry.status) = (Fate::Served, if entry.duration >= SECOND { 101 } else { 200 });
}

/// The combined format, and then a count, the router, the server's URL and the duration. Traefik does not escape the quotes
/// in a user agent, so those are read from the end.
pub(in crate::logs) fn read_text<'a>(clock: &mut Stamp, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
    let bracket = memchr::memmem::find(line, b" [").map_or(line.len(), |at| at + 2);
    let (time, rest) = line[bracket..].split_at(memchr::memchr(b']', &line[bracket..]).unwrap_or(0));
    let instant = clock.instant(time).ok_or_else(|| Miss::expected("the time in brackets", line, time))?;
    let (rest, taken) = last_word(&rest[1..]);
    let duration = taken.strip_suffix(b"ms").and_then(number).and_then(|millis| Unit::Milliseconds.duration(millis));
    let (micros, _) = duration.ok_or_else(|| Miss::expected("the duration last, such as 45ms", line, taken))?;
    let (rest, server) = last_word(rest);
    let (rest, router) = last_word(rest);
    let (rest, count) = last_word(rest);
    if count != b"-" && number(count).is_none() {
        return Err(Miss::expected("the count of requests, the router and the server's URL", line, count));
    }
    let mut first = words(rest);
    let [request, status] = [(); 2].map(|()| first.next().unwrap_or_default());
    let is_zero = status == b"0";
    let status = match number(status) {
        Some(status @ ..1000.0) => status as u16,
        _ if status == b"-" => 0,
        _ => return Err(Miss::expected("the request line and the status", line, status)),
    };
    let (target, _) = url::of_request_line(request).ok_or(Skip::NotARequest)?;
    // Version 1 writes the path where there is no server.
    let no_work =
        (matches!(server, [] | b"-" | [b'/', ..]) || router.ends_with(b"@internal")).then_some(Skip::AnsweredByProxy);
    let mut entry = Entry { status, host: router, no_work, ..instant.entry((micros, MILLISECOND), target) };
    if is_zero {
        explain_missing_status(&mut entry);
    }
    Ok(entry)
}

/// What comes before it, and the word without its quotes.
fn last_word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_end();
    let (text, mark) = text.strip_suffix(b"\"").map_or((text, b' '), |inside| (inside, b'"'));
    memchr::memrchr(mark, text).map_or((&[], text), |at| (&text[..at], &text[at + 1..]))
}
