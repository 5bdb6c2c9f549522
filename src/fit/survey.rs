//! The reading of the logs: whether they can be used, which period they cover, and which URLs are common.

use super::{
    Options,
    clock::Clock,
    clues::{self, Clues},
    copies, counted,
    hosts::Hosts,
    site::{Site, Spot},
    spool::Spool,
    surveyed::{Extent, Surveyed},
    template::Templater,
    types::Sketch,
};
use crate::{
    error::{Error, Result},
    logs::{DAY, Doubt, Entry, Fate, LogFile, OptionNames, Population, SECOND, Selection, Skip},
    sort::Sort,
    warning::Warning,
};
use std::{collections::BTreeMap, ops::Range};

pub(super) struct Survey {
    /// The earliest first.
    pub files: Vec<Surveyed>,
    selection: Selection,
    spool: Spool,
    pub runs: Vec<Run>,
    pub sketch: Sketch,
    /// Of the arrivals, in microseconds, from one whole second to another.
    pub period: Range<i64>,
    stamps: Clock,
    hosts: Hosts,
    /// Whether each host of the selection has a request.
    found_hosts: Vec<bool>,
    /// The coarsest step in which durations are counted.
    pub duration_grain: i64,
    pub rejected: u64,
    pub cut_short: u64,
    pub http2: u64,
    pub doubts: BTreeMap<Doubt, u64>,
    /// Whether a proxy wrote it that stands before a single instance.
    pub is_of_sidecar: bool,
    /// About what was left out, and about the clock.
    pub warnings: Vec<Warning>,
}

pub(super) struct Run {
    /// Indexes into `Survey::files`.
    files: Range<usize>,
    pub period: Range<i64>,
    pub used: u64,
    /// The time that its arrivals cover, where the stamps are fine enough to tell it better than `period` does.
    exact_s: Option<f64>,
}

/// Whether the gap between two sets of requests would have held over ten, at the lower of their rates. Chance leaves
/// such a gap once in 20,000 times. Whole-second stamps can make a gap look a second longer.
fn is_pause(before: Extent, after: Extent) -> bool {
    let rate = |it: Extent| it.count as f64 / (it.covered().end() - it.covered().start() + SECOND) as f64;
    (after.covered().start() - before.last_stamp - SECOND) as f64 * rate(before).min(rate(after)) > 10.0
}

impl Run {
    /// Its length, where `rounded` is its period with the ends rounded.
    pub fn seconds(&self, rounded: &Range<i64>) -> f64 {
        let had_stragglers = (rounded.start - self.period.start).max(self.period.end - rounded.end) > SECOND;
        self.exact_s.filter(|_| !had_stragglers).unwrap_or((rounded.end - rounded.start) as f64 / SECOND as f64)
    }
}

impl Survey {
    /// What to leave out shows only at the end of a reading, so a log with anything to leave out is read again.
    pub fn take(files: Vec<LogFile>, options: &Options, site: &Site) -> Result<Self> {
        let (period, hosts) = (options.period, options.hosts.clone());
        let mut selection = Selection { period, hosts, drops_asides: false, wants_fingerprints: files.len() > 1 };
        let mut survey = Self::read(files, &selection, options, site)?;
        if let Some(missing) = survey.found_hosts.iter().position(|is_found| !is_found) {
            let all = survey.read_anew(&Selection { hosts: Vec::new(), ..selection }, options, site)?;
            all.period(options)?;
            return Err(all.hosts.lack(&options.hosts[missing], &options.reader.names));
        }
        let mut warnings = survey.hosts.narrow(&mut selection, options);
        if selection != survey.selection {
            survey = survey.read_anew(&selection, options, site)?;
        }
        let copies = copies::mark(&mut survey.files, &selection, options)?;
        selection.wants_fingerprints = false;
        if copies.is_some() {
            survey = survey.read_anew(&selection, options, site)?;
        }
        survey.stamps.refuse_rounded()?;
        warnings.extend(copies);
        warnings.extend(survey.stamps.warning(options.reader.format(), period, &options.reader.names));
        Ok(Self { period: survey.period(options)?, runs: survey.find_runs(), selection, warnings, ..survey })
    }

    fn read_anew(self, selection: &Selection, options: &Options, site: &Site) -> Result<Self> {
        drop((self.sketch, self.spool));
        Self::read(self.files.into_iter().map(|surveyed| surveyed.file).collect(), selection, options, site)
    }

    fn read(files: Vec<LogFile>, selection: &Selection, options: &Options, site: &Site) -> Result<Self> {
        let mut survey = Self {
            files: Vec::new(),
            selection: selection.clone(),
            spool: Spool::new(),
            runs: Vec::new(),
            sketch: Sketch::new(),
            period: 0..0,
            stamps: Clock::default(),
            hosts: Hosts::default(),
            found_hosts: vec![false; selection.hosts.len()],
            duration_grain: 1,
            rejected: 0,
            cut_short: 0,
            http2: 0,
            doubts: BTreeMap::new(),
            is_of_sidecar: false,
            warnings: Vec::new(),
        };
        let beginnings = selection.wants_fingerprints.then(|| clues::beginnings(&files, options));
        let mut templater = Templater::default();
        for file in files {
            let (mut extent, mut clues) = (None::<Extent>, Clues::default());
            let account = file.read(&options.reader, selection, |entry| {
                extent = Some(extent.map_or(Extent::of(entry), |known| known.with(Extent::of(entry))));
                beginnings.iter().for_each(|beginnings| clues.add(entry, beginnings));
                templater.read(entry.target);
                survey.note(entry, &templater.template);
                survey.spool.add(entry, &templater.template, site.spot(&templater.path));
            })?;
            if let Some(error) = file.refusal(&account, &options.reader) {
                return Err(error);
            }
            survey.files.push(Surveyed { file, account, extent, clues, spooled: survey.spool.end_part()? });
        }
        let start = |file: &Surveyed| file.extent.map(|extent| (*extent.covered().start(), extent));
        survey.files.order_by(|a, b| (start(a), &a.file.path).cmp(&(start(b), &b.file.path)));
        Ok(survey)
    }

    fn note(&mut self, entry: &Entry, template: &[u8]) {
        self.sketch.add(template, entry.service());
        self.stamps.add(entry);
        self.hosts.add(entry);
        for (is_found, wanted) in self.found_hosts.iter_mut().zip(&self.selection.hosts) {
            *is_found |= entry.is_for(wanted);
        }
        if entry.fate != Fate::Rejected {
            self.duration_grain = self.duration_grain.max(entry.duration_grain);
        }
        self.rejected += u64::from(entry.fate == Fate::Rejected);
        self.cut_short += u64::from(entry.fate == Fate::CutShort);
        self.http2 += u64::from(entry.is_http2);
        entry.doubt.into_iter().for_each(|doubt| *self.doubts.entry(doubt).or_default() += 1);
        self.is_of_sidecar |= entry.is_of_sidecar;
    }

    fn period(&self, options: &Options) -> Result<Range<i64>> {
        let OptionNames { from, to, .. } = options.reader.names;
        let all = self
            .files
            .iter()
            .filter_map(|file| file.extent)
            .reduce(Extent::with)
            .ok_or_else(|| self.nothing_found(options))?;
        let covered =
            format!("the requests run from {} to {}", self.clock(all.first_stamp), self.clock(all.last_stamp));
        if all.last_stamp - all.first_stamp > 365 * DAY {
            return Err(Error::input(format!("{covered}, which is over the limit of a simulated year"))
                .fix(format!("pick a period with {from} and {to}")));
        }
        if options.period.lacks_date() && self.clock(all.first_stamp)[..10] != self.clock(all.last_stamp)[..10] {
            let fix = format!("give the date too, like {from} {}", self.clock(all.first_stamp));
            return Err(Error::input(format!("{covered}, so a time of day alone names no period")).fix(fix));
        }
        Ok(all.period())
    }

    fn nothing_found(&self, options: &Options) -> Error {
        let OptionNames { from, to, .. } = options.reader.names;
        if let outside @ 1.. = self.count(Skip::OutsidePeriod) {
            return Error::input(format!("every request is outside the period ({})", counted(outside, "line")))
                .fix(format!("run without {from} and {to} to see the period that the log covers"));
        }
        let telling = self.files.iter().find(|file| file.account.mismatch.is_some()).unwrap_or(&self.files[0]);
        telling.file.explain(&telling.account, &options.reader)
    }

    /// Visits every request again, as `Spool::read` gives it, with the index of its run.
    pub fn read_again(&mut self, mut visit: impl FnMut(usize, &Entry, Spot)) -> Result<()> {
        for (index, file) in self.files.iter().enumerate() {
            let run = self.runs.partition_point(|run| run.files.end <= index);
            self.spool.read(&file.spooled, |entry, spot| visit(run, entry, spot))?;
        }
        Ok(())
    }

    /// The files in runs, such as those of a load test. The files of one run overlap, or follow each other without a pause.
    fn find_runs(&self) -> Vec<Run> {
        let mut runs: Vec<(Extent, Run)> = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let Some(extent) = file.extent else { continue };
            match runs.last_mut() {
                Some((known, run)) if !is_pause(*known, extent) => {
                    *known = known.with(extent);
                    (run.files.end, run.period, run.used) = (index + 1, known.period(), run.used + file.account.used);
                }
                _ => runs.push((
                    extent,
                    Run { files: index..index + 1, period: extent.period(), used: file.account.used, exact_s: None },
                )),
            }
        }
        let exact = |(extent, run): (Extent, Run)| {
            let (between, gaps) =
                ((extent.last_arrival - extent.first_arrival) as f64 / SECOND as f64, run.used as f64 - 1.0);
            let is_told = self.stamps.grain < SECOND && between >= 1.0 && extent.first_arrival >= run.period.start;
            Run { exact_s: is_told.then(|| between * (gaps + 1.0) / gaps), ..run }
        };
        runs.into_iter().map(exact).collect()
    }

    /// The users of each run, if every file shows a closed set of them.
    pub fn populations(&self) -> Option<Vec<Population>> {
        let of_run = |run: &Run| {
            let mut all = Population::default();
            for Surveyed { account, .. } in self.files[run.files.clone()].iter().filter(|file| file.account.used > 0) {
                // The lines that count users are no requests, so their copies were not found.
                all.add(account.population.as_ref().filter(|_| account.count(Skip::Duplicate) == 0)?);
            }
            Some(all)
        };
        self.runs.iter().map(of_run).collect()
    }

    pub fn used(&self) -> u64 {
        self.files.iter().map(|file| file.account.used).sum()
    }

    pub fn count(&self, reason: Skip) -> u64 {
        self.files.iter().map(|file| file.account.count(reason)).sum()
    }

    /// The most files that cover the same time, which is the number of instances that wrote them.
    pub fn writers(&self) -> usize {
        let times = || self.files.iter().filter_map(|file| Some(file.extent?.covered()));
        let covering = |time: i64| times().filter(|other| other.contains(&time)).count();
        times().map(|time| covering(time.start().midpoint(*time.end()))).max().unwrap_or(1)
    }

    /// `instant` on the log's own clock.
    pub fn clock(&self, instant: i64) -> String {
        self.stamps.show(instant)
    }
}
