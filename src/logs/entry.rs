//! What a line gives: a request, or the reason why it is none.

use super::{
    SECOND,
    format::Format,
    url::{host_of, is_same_host, without_usual_port},
    users::Change,
};
use std::{ops::Range, sync::Arc};

/// One logged request. Times are in microseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Entry<'a> {
    /// Since 1970, cut down to a whole `grain`.
    pub stamp: i64,
    pub grain: i64,
    /// What the log's clock is ahead of UTC.
    pub offset: i64,
    /// Whether the stamp has no time zone, and is taken as it stands.
    pub is_local: bool,
    /// Whether the stamp has as few digits as a spreadsheet leaves of it.
    pub is_rounded: bool,
    /// From the arrival to the stamp.
    pub lag: i64,
    pub duration: i64,
    /// The step in which the log counts durations.
    pub duration_grain: i64,
    /// The URL as it was logged.
    pub target: &'a [u8],
    /// The host, backend or router that it was for. Empty where the log has none.
    pub host: &'a [u8],
    /// A second name by which it can be picked: an AWS load balancer's target group.
    pub group: &'a [u8],
    /// Zero where the log has none.
    pub status: u16,
    pub fate: Fate,
    /// Why the line tells of no work. It is skipped for this reason, unless the request failed.
    pub no_work: Option<Skip>,
    pub doubt: Option<Doubt>,
    pub is_http2: bool,
    /// Whether a load tool fetched it as a later part of a page.
    pub is_embedded: bool,
    /// Whether it counts only in a log that has nothing else, such as a sidecar's call to another service.
    pub is_aside: bool,
    /// Whether the proxy that logged it stands before one instance alone.
    pub is_of_sidecar: bool,
    /// A hash of the load tool's thread.
    pub user: Option<u64>,
    /// A hash of the line, where one was asked for.
    pub fingerprint: u64,
    /// How many of the file's selected requests come before it.
    pub ordinal: u64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fate {
    #[default]
    Served,
    /// A proxy's timeout or the client ended it before the work was done.
    CutShort,
    /// It was turned away, or got no answer.
    Rejected,
}

/// What a line that is used cannot tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Doubt {
    NoUpstream,
    LoggedEarly,
    HoldsIdleTime,
    NoStatus,
    MayBeASum,
}

/// Takes what one field of a line says into the request.
pub(super) type Note = for<'a> fn(&'a [u8], &mut Entry<'a>);

impl Entry<'_> {
    /// The best estimate: a whole-second stamp stands for the middle of its second.
    pub fn arrival(&self) -> i64 {
        self.stamp + if self.grain == SECOND { SECOND / 2 } else { 0 } - self.lag
    }

    /// `None` for a rejection, whose duration says nothing about the work that was asked for.
    pub fn service(&self) -> Option<i64> {
        (self.fate != Fate::Rejected).then_some(self.duration)
    }

    /// Whether it went to the host or the group of this name.
    pub fn is_for(&self, wanted: &[u8]) -> bool {
        is_same_host(wanted, self.host) || !wanted.is_empty() && wanted.eq_ignore_ascii_case(self.group)
    }

    pub(super) fn suffer(&mut self, fate: Fate) {
        self.fate = self.fate.max(fate);
    }

    /// Proxies log the status 0 where the client left before the answer.
    pub(super) fn set_status(&mut self, status: u16) {
        self.status = status;
        if status == 0 {
            self.suffer(Fate::CutShort);
        }
    }

    /// Applies the rules that all formats share.
    pub(super) fn settle(&mut self, format: Format) -> Result<(), Skip> {
        match self.status {
            101 => return Err(Skip::Websocket),
            // 444 is nginx's for a connection that it closed, and 460 is AWS's for a client that left.
            429 | 444 | 503 => self.suffer(Fate::Rejected),
            // An application's own 502 comes after its work, but a proxy's in place of it.
            502 if format.is_in_front() => self.suffer(Fate::Rejected),
            460 | 499 | 504 => self.suffer(Fate::CutShort),
            _ => {}
        }
        match self.no_work {
            Some(reason) if self.fate == Fate::Served && self.status < 500 => return Err(reason),
            Some(_) => self.suffer(Fate::Rejected),
            None => {}
        }
        self.host = without_usual_port(if matches!(self.host, b"" | b"-") { host_of(self.target) } else { self.host });
        Ok(())
    }
}

pub(super) fn note_host<'a>(host: &'a [u8], entry: &mut Entry<'a>) {
    entry.host = host;
}

pub(super) fn note_protocol(protocol: &[u8], entry: &mut Entry) {
    entry.is_http2 |= protocol.starts_with(b"HTTP/2");
}

/// The address that a proxy passed the request on to.
pub(super) fn note_upstream(address: &[u8], entry: &mut Entry) {
    if matches!(address, b"" | b"-") {
        entry.no_work = Some(Skip::AnsweredByProxy);
    }
}

/// Why a line is not used.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Skip {
    Blank,
    Header,
    /// Part of a record that takes several lines.
    Continued,
    NotARequest,
    OtherMetric,
    TransactionTotal,
    AnsweredByProxy,
    OtherHost,
    NoDuration,
    /// Its duration is the life of a connection, which holds no thread.
    Websocket,
    OutsidePeriod,
    Duplicate,
    CutOff,
    Unreadable,
}

impl Skip {
    /// Such as "1 header or comment".
    pub fn counted(self, lines: u64) -> String {
        let (one, several) = match self {
            Self::Blank => ("blank", None),
            Self::Header => ("header or comment", Some("headers or comments")),
            Self::Continued => ("part of a longer record", Some("parts of a longer record")),
            Self::NotARequest => ("not a request", Some("not requests")),
            Self::OtherMetric => ("of another metric", Some("of other metrics")),
            Self::TransactionTotal => ("sum of other rows", Some("sums of other rows")),
            Self::AnsweredByProxy => ("answered by the proxy itself", None),
            Self::OtherHost => ("for another host", Some("for other hosts")),
            Self::NoDuration => ("without a duration", None),
            Self::Websocket => ("WebSocket connection", Some("WebSocket connections")),
            Self::OutsidePeriod => ("outside the period", None),
            Self::Duplicate => ("also in another file", None),
            Self::CutOff => ("cut off", None),
            Self::Unreadable => ("unreadable", None),
        };
        format!("{lines} {}", several.filter(|_| lines != 1).unwrap_or(one))
    }
}

/// A line that gives no request.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Miss {
    Skipped(Skip),
    /// It tells of a load tool's users at this instant.
    Users(i64, Change),
    /// The line is not as the format says at the bytes `span`.
    Failed {
        span: Range<usize>,
        expected: Arc<str>,
        reason: Skip,
    },
}

impl From<Skip> for Miss {
    fn from(reason: Skip) -> Self {
        Self::Skipped(reason)
    }
}

impl Miss {
    /// The fault is at `part` of the line, or at its end if it has no such part.
    pub fn expected(expected: &str, line: &[u8], part: &[u8]) -> Self {
        let found = || memchr::memmem::find(line, part).filter(|_| !part.is_empty());
        let at = part.first().and_then(|first| line.element_offset(first)).or_else(found).unwrap_or(line.len());
        Self::Failed { span: at..line.len().min(at + part.len()), expected: expected.into(), reason: Skip::Unreadable }
    }

    /// For a line that is one of the program's other messages. It still explains a file without any request.
    pub fn into_notice(self) -> Self {
        match self {
            Self::Failed { span, expected, .. } => Self::Failed { span, expected, reason: Skip::NotARequest },
            other => other,
        }
    }
}
