//! Decides which requests of a file are used, and accounts for every line.

use super::{
    entry::{Entry, Miss, Skip},
    format::Format,
    lines::Lines,
    period::Period,
    users::{Population, Users},
};
use crate::{error::Location, units::hash};
use std::{collections::BTreeMap, ops::Range};

/// Which requests are wanted.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Selection {
    pub period: Period,
    /// Without any, all are wanted. So is a request that names no host.
    pub hosts: Vec<Vec<u8>>,
    pub drops_asides: bool,
    pub wants_fingerprints: bool,
}

/// Which of a file's selected requests another file has too: a bit for each, in the file's order.
#[derive(Debug, Default)]
pub(crate) struct Repeats(Vec<u64>);

/// What became of a file's lines.
#[derive(Debug, Default)]
pub(crate) struct Account {
    pub lines: u64,
    pub used: u64,
    pub skipped: BTreeMap<Skip, u64>,
    /// Whether any line was read as a request, wanted or not.
    has_requests: bool,
    /// The first unreadable line or, without one, the first other line that did not match.
    pub mismatch: Option<Mismatch>,
    /// Why the file could not be read to its end.
    pub damage: Option<String>,
    /// Where the file shows closed users.
    pub population: Option<Population>,
}

#[derive(Debug)]
pub(crate) struct Mismatch {
    pub line: u64,
    pub expected: String,
    reason: Skip,
    pub(super) location: Location,
}

pub(super) struct Ledger<'a> {
    pub account: Account,
    name: &'a str,
    format: Format,
    selection: &'a Selection,
    repeats: &'a Repeats,
    selected: u64,
    last_end: i64,
    users: Users,
    visit: &'a mut dyn FnMut(&Entry),
}

impl Repeats {
    pub fn insert(&mut self, index: u64) {
        let word = (index / 64) as usize;
        self.0.resize(self.0.len().max(word + 1), 0);
        self.0[word] |= 1 << (index % 64);
    }

    pub fn add(&mut self, other: &Self) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    fn contains(&self, index: u64) -> bool {
        self.0.get((index / 64) as usize).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }
}

impl Account {
    pub fn count(&self, reason: Skip) -> u64 {
        self.skipped.get(&reason).copied().unwrap_or(0)
    }

    pub fn has_requests(&self) -> bool {
        self.has_requests
    }
}

impl<'a> Ledger<'a> {
    /// `name` is the file's.
    pub fn new(
        name: &'a str,
        format: Format,
        selection: &'a Selection,
        repeats: &'a Repeats,
        visit: &'a mut dyn FnMut(&Entry),
    ) -> Self {
        let (account, users) = Default::default();
        Self { account, name, format, selection, repeats, selected: 0, last_end: 0, users, visit }
    }

    /// `read` enters the request of a line, at once or later, or gives the reason why there is none.
    pub fn take_lines(&mut self, mut lines: Lines, mut read: impl FnMut(&[u8], &mut Self) -> Result<(), Miss>) {
        while let Some((line, is_whole)) = lines.next() {
            self.account.lines += 1;
            match if line.is_empty() { Err(Skip::Blank.into()) } else { read(line, self) } {
                Ok(()) => {}
                Err(Miss::Failed { span, expected, reason: Skip::Unreadable }) if !is_whole => {
                    self.miss(Miss::Failed { span, expected, reason: Skip::CutOff }, self.account.lines, line);
                }
                Err(miss) => self.miss(miss, self.account.lines, line),
            }
        }
        self.account.damage = lines.damage.map(|why| why.to_string());
    }

    /// `record` is the text that `entry` was read from.
    pub fn enter(&mut self, mut entry: Entry, record: &[u8]) {
        self.account.has_requests = true;
        entry.ordinal = self.selected;
        if self.selection.wants_fingerprints {
            entry.fingerprint = hash(record);
        }
        if let Err(reason) = entry.settle(self.format).and_then(|()| self.select(&entry)) {
            return self.skip(reason, 1);
        }
        let time = entry.arrival()..entry.arrival() + entry.duration;
        (self.account.used, self.last_end) = (self.account.used + 1, self.last_end.max(time.end));
        if let Some(user) = entry.user.filter(|_| !entry.is_embedded) {
            self.users.add_request(user, time);
        }
        (self.visit)(&entry);
    }

    fn select(&mut self, entry: &Entry) -> Result<(), Skip> {
        let Selection { period, hosts, drops_asides, .. } = self.selection;
        if !period.holds(entry.stamp, entry.offset) {
            return Err(Skip::OutsidePeriod);
        } else if entry.is_aside && *drops_asides {
            return Err(if self.format.is_of_load_tool() { Skip::NotARequest } else { Skip::OtherHost });
        } else if !(hosts.is_empty() || entry.host.is_empty() || hosts.iter().any(|it| entry.is_for(it))) {
            return Err(Skip::OtherHost);
        }
        self.selected += 1;
        if self.repeats.contains(self.selected - 1) { Err(Skip::Duplicate) } else { Ok(()) }
    }

    /// `number` is that of `line`.
    pub fn miss(&mut self, miss: Miss, number: u64, line: &[u8]) {
        let reason = match miss {
            Miss::Skipped(reason) => reason,
            Miss::Users(at, change) => {
                self.users.change(at, change);
                if self.format == Format::K6 { Skip::OtherMetric } else { Skip::NotARequest }
            }
            Miss::Failed { span, expected, reason } => {
                let known = self.account.mismatch.as_ref();
                if known.is_none_or(|known| reason == Skip::Unreadable && known.reason != reason) {
                    let (expected, location) = (expected.to_string(), self.location(number, line, span));
                    self.account.mismatch = Some(Mismatch { line: number, expected, reason, location });
                }
                reason
            }
        };
        self.skip(reason, 1);
    }

    pub fn skip(&mut self, reason: Skip, lines: u64) {
        if lines > 0 {
            *self.account.skipped.entry(reason).or_default() += lines;
        }
    }

    pub fn finish(self) -> Account {
        Account { population: self.users.finish(self.account.used, self.last_end), ..self.account }
    }

    fn location(&self, number: u64, line: &[u8], span: Range<usize>) -> Location {
        let shown = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
        let (before, inside) = (shown(&line[..span.start]), shown(&line[span.clone()]));
        let text = format!("{before}{inside}{}", shown(&line[span.end..]));
        Location::in_line(self.name, number as usize, &text, before.len()..before.len() + inside.len())
    }
}
