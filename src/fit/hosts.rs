//! Which hosts the requests went to, and which of them is the server that is being fitted.

use super::{Options, counted};
use crate::{
    error::Error,
    logs::{Entry, Fate, OptionNames, Selection},
    sort::Sort,
    text::list,
    warning::{Code, Warning},
};
use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

/// Scanners make up host names without end.
const MAX_HOSTS: usize = 1000;
const MAX_NAME_BYTES: usize = 260;

#[derive(Default)]
pub(super) struct Hosts {
    /// By name in lower case, without the asides.
    tallies: BTreeMap<Vec<u8>, Tally>,
    asides: u64,
    /// Whether any request was served that is no aside.
    has_own_work: bool,
    has_inbound_calls: bool,
    groups: BTreeSet<Vec<u8>>,
    name: Vec<u8>,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Tally {
    /// Those that a script asked for itself. A page may have more parts on a CDN than on its own host.
    pages: u64,
    requests: u64,
}

impl Hosts {
    pub fn add(&mut self, entry: &Entry) {
        self.asides += u64::from(entry.is_aside);
        self.has_own_work |= !entry.is_aside && entry.fate == Fate::Served;
        self.has_inbound_calls |= entry.is_of_sidecar;
        if !entry.group.is_empty() && self.groups.len() < MAX_HOSTS && !self.groups.contains(entry.group) {
            self.groups.insert(entry.group.iter().take(MAX_NAME_BYTES).copied().collect());
        }
        if entry.is_aside || entry.host.is_empty() {
            return;
        }
        self.name.clear();
        self.name.extend(entry.host.iter().take(MAX_NAME_BYTES).map(u8::to_ascii_lowercase));
        if !self.tallies.contains_key(&self.name) {
            if self.tallies.len() >= MAX_HOSTS {
                self.forget_the_rarer_half();
            }
            self.tallies.insert(self.name.clone(), Tally::default());
        }
        if let Some(tally) = self.tallies.get_mut(&self.name) {
            (tally.pages, tally.requests) = (tally.pages + u64::from(!entry.is_embedded), tally.requests + 1);
        }
    }

    fn forget_the_rarer_half(&mut self) {
        let kept = self.busiest_first().into_iter().take(MAX_HOSTS / 2);
        self.tallies = kept.map(|(name, tally)| (name.to_vec(), tally)).collect();
    }

    fn busiest_first(&self) -> Vec<(&[u8], Tally)> {
        let mut all: Vec<_> = self.tallies.iter().map(|(name, tally)| (&name[..], *tally)).collect();
        all.order_by_key(|&(name, tally)| (Reverse(tally), name));
        all
    }

    fn listed(&self) -> String {
        let shown = |(name, tally): (&[u8], Tally)| format!("{} ({})", String::from_utf8_lossy(name), tally.requests);
        list(&self.busiest_first().into_iter().map(shown).collect::<Vec<_>>(), 5)
    }

    /// Leaves out of `selection` what held no thread of this server, and says what is in doubt.
    pub fn narrow(&self, selection: &mut Selection, options: &Options) -> Vec<Warning> {
        let (format, OptionNames { host, .. }) = (options.reader.format(), options.reader.names);
        let mut messages = Vec::new();
        selection.drops_asides =
            self.asides > 0 && if format.is_of_load_tool() { self.has_own_work } else { self.has_inbound_calls };
        if selection.drops_asides {
            messages.push(match format.is_of_load_tool() {
                true => format!(
                    "Left out {} that sent no HTTP request, such as those of scripts. If they are the load, fit a file \
                     with only them.",
                    counted(self.asides, "sample")
                ),
                false => format!(
                    "Left out {} that went out to other services. To fit one of those, name it with {host}.",
                    counted(self.asides, "call")
                ),
            });
        }
        if let [(busiest, own), others @ ..] = &self.busiest_first()[..]
            && !others.is_empty()
            && selection.hosts.is_empty()
        {
            let (others, listed) = (others.iter().map(|(_, tally)| tally.requests).sum::<u64>(), self.listed());
            if format.is_of_load_tool() {
                selection.hosts.push(busiest.to_vec());
                messages.push(format!(
                    "The test went to several hosts: {listed}. Only the first was fitted. If others are this server \
                     too, name each with {host}."
                ));
            } else if format.is_in_front() && 100 * others >= own.requests {
                // One server often has several names, and a rate that is too low is the worse mistake.
                messages.push(format!(
                    "The log has several hosts: {listed}. All were fitted as one server. If they are not, pick with {host}."
                ));
            }
        }
        if self.groups.len() > 1 && selection.hosts.iter().all(|wanted| !self.groups.contains(wanted)) {
            let groups = list(&Vec::from_iter(self.groups.iter().map(|name| String::from_utf8_lossy(name))), 5);
            messages.push(format!(
                "The log has several target groups: {groups}. All were fitted as one server. Pick with {host}."
            ));
        }
        messages.into_iter().map(|message| Warning::new(Code::OtherHosts, message)).collect()
    }

    /// The error where the host `wanted` is not among these, which are all that the log has.
    pub fn lack(&self, wanted: &[u8], names: &OptionNames) -> Error {
        let error = Error::input(format!("no request went to the host {}", String::from_utf8_lossy(wanted)));
        error.fix(match self.tallies.is_empty() {
            true => format!("remove {}, or give a log that names the hosts", names.host),
            false => format!("the log has {}", self.listed()),
        })
    }
}
