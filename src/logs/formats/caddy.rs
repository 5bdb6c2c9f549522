//! Caddy's JSON log: stamped at the end, with the duration in seconds.

use crate::logs::{
    entry::{Entry, Miss, Skip},
    fields::{JsonLines, Keys},
    stamp::Marks,
    unit::Unit,
};

pub(in crate::logs) const KEYS: Keys = Keys {
    paths: [&["ts"], &["request.uri"], &["duration"], &["status"], &["request.host"]],
    marks: Marks::End,
    unit: Some(Unit::Seconds),
    more: &["logger", "resp_headers.Connection"],
};

pub(in crate::logs) fn read<'a>(json: &'a mut JsonLines, line: &[u8]) -> Result<Entry<'a>, Miss> {
    json.pick(line)?;
    // The error log and the proxy's debug log repeat a request, with the same keys.
    let logger = json.more()[0].bytes();
    if logger.starts_with(b"http.") && !logger.starts_with(b"http.log.access") || logger.starts_with(b"admin") {
        return Err(Skip::NotARequest.into());
    }
    let (mut entry, more) = json.entry(line, &[])?;
    // Its own redirect to HTTPS closes the connection. It would remove that header from a server's answer.
    if entry.status == 308 && more[1].bytes() == b"close" {
        entry.no_work = Some(Skip::AnsweredByProxy);
    }
    Ok(entry)
}
