//! The first reading of the logs: whether they can be used, which period they cover, and which URLs are common.

use super::{Options, template::Templater, types::Sketch};
use crate::{
    error::{Error, Result},
    logs::{Account, DAY, Entry, LogFile, OptionNames, SECOND, Skip, wall_clock},
    sort::Sort,
};
use std::ops::Range;

pub(super) struct Survey {
    /// The earliest first.
    pub files: Vec<Surveyed>,
    pub runs: Vec<Run>,
    pub sketch: Sketch,
    /// Of the arrivals, in microseconds, from one whole second to another.
    pub period: Range<i64>,
    /// Each offset of the log's clock, with the first stamp that has it.
    offsets: Vec<(i64, i64)>,
    /// The coarsest step in which durations are counted.
    pub duration_grain: i64,
    stamp_grain: i64,
    pub rejected: u64,
    pub cut_short: u64,
}

pub(super) struct Surveyed {
    pub file: LogFile,
    pub account: Account,
    extent: Option<Extent>,
}

pub(super) struct Run {
    /// Indexes into `Survey::files`.
    files: Range<usize>,
    pub period: Range<i64>,
    pub used: u64,
    /// The time that its arrivals cover, where the stamps are fine enough to tell it better than `period` does.
    pub exact_s: Option<f64>,
}

/// What tells one file's requests from another's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Extent {
    first_stamp: i64,
    last_stamp: i64,
    first_arrival: i64,
    last_arrival: i64,
    durations: i64,
}

impl Extent {
    fn of(entry: &Entry) -> Self {
        let (stamp, arrival) = (entry.stamp, entry.arrival());
        Self {
            first_stamp: stamp,
            last_stamp: stamp,
            first_arrival: arrival,
            last_arrival: arrival,
            durations: entry.duration,
        }
    }

    /// Of the arrivals, from one whole second to another.
    fn period(self) -> Range<i64> {
        // One long request must not stretch the period back to a time that the log does not cover.
        let start = self.first_arrival.max(self.first_stamp - 60 * SECOND).div_euclid(SECOND) * SECOND;
        start..(self.last_arrival.clamp(start, self.last_stamp + DAY / 2).div_euclid(SECOND) + 1) * SECOND
    }

    fn with(self, other: Self) -> Self {
        Self {
            first_stamp: self.first_stamp.min(other.first_stamp),
            last_stamp: self.last_stamp.max(other.last_stamp),
            first_arrival: self.first_arrival.min(other.first_arrival),
            last_arrival: self.last_arrival.max(other.last_arrival),
            durations: self.durations.wrapping_add(other.durations),
        }
    }
}

/// Whether the gap between two sets of requests would have held over ten, at the lower of their rates. Chance leaves
/// such a gap once in 20,000 times. Whole-second stamps can make a gap look a second longer.
fn is_pause(before: (&Extent, u64), after: (&Extent, u64)) -> bool {
    let rate = |(extent, used): (&Extent, u64)| used as f64 / (extent.last_stamp - extent.first_stamp + SECOND) as f64;
    (after.0.first_stamp - before.0.last_stamp - SECOND) as f64 * rate(before).min(rate(after)) > 10.0
}

impl Survey {
    pub fn take(files: Vec<LogFile>, options: &Options) -> Result<Self> {
        let mut survey = Self {
            files: Vec::new(),
            runs: Vec::new(),
            sketch: Sketch::new(),
            period: 0..0,
            offsets: Vec::new(),
            duration_grain: 1,
            stamp_grain: 1,
            rejected: 0,
            cut_short: 0,
        };
        let mut templater = Templater::default();
        for file in files {
            let mut extent: Option<Extent> = None;
            let account = file.read(&options.reader, options.period, |entry| {
                extent = Some(extent.map_or(Extent::of(entry), |known| known.with(Extent::of(entry))));
                templater.read(entry.target);
                survey.note(entry, &templater.template);
            })?;
            if let Some(mismatch) = account.mismatch.as_ref().filter(|_| account.is_foreign()) {
                return Err(mismatch.error(&options.reader));
            }
            survey.files.push(Surveyed { file, account, extent });
        }
        survey.files.order_by(|a, b| (a.extent, &a.file.path).cmp(&(b.extent, &b.file.path)));
        survey.offsets.order_by(Ord::cmp);
        survey.refuse_copies()?;
        survey.period = survey.period(options)?;
        survey.runs = survey.find_runs();
        Ok(survey)
    }

    fn note(&mut self, entry: &Entry, template: &[u8]) {
        self.sketch.add(template, entry.service());
        self.duration_grain = self.duration_grain.max(entry.duration_grain);
        self.stamp_grain = self.stamp_grain.max(entry.grain);
        self.rejected += u64::from(entry.service().is_none());
        self.cut_short += u64::from(entry.is_cut_short());
        match self.offsets.iter_mut().find(|(_, offset)| *offset == entry.offset) {
            Some((first, _)) => *first = entry.stamp.min(*first),
            None => self.offsets.push((entry.stamp, entry.offset)),
        }
    }

    /// As with `access.log.1` beside `access.log.1.gz`, which would double the rate.
    fn refuse_copies(&self) -> Result<()> {
        let are_alike =
            |a: &Surveyed, b: &Surveyed| a.extent.is_some() && a.extent == b.extent && a.account.used == b.account.used;
        match self.files.windows(2).find(|pair| are_alike(&pair[0], &pair[1])) {
            Some(pair) => {
                Err(Error::input(format!("{} and {} hold the same requests", pair[0].file.name(), pair[1].file.name()))
                    .fix("give only one of them"))
            }
            None => Ok(()),
        }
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
        if self.count(Skip::OutsidePeriod) > 0 {
            let cause = format!("all {} requests are outside the period", self.count(Skip::OutsidePeriod));
            return Error::input(cause)
                .fix(format!("run without {from} and {to} to see the period that the log covers"));
        }
        match self.files.iter().find_map(|file| file.account.mismatch.as_ref()) {
            Some(mismatch) => mismatch.error(&options.reader),
            None => {
                let reasons =
                    self.files[0].account.skipped.iter().map(|(reason, count)| format!(", {count} {}", reason.words()));
                let cause =
                    format!("{} holds no requests: {} lines", self.files[0].file.name(), self.files[0].account.lines);
                Error::input(cause + &reasons.collect::<String>()).fix("give the access log of a period with traffic")
            }
        }
    }

    /// Visits every request again, with the index of its run.
    pub fn read_again(&self, options: &Options, mut visit: impl FnMut(usize, &Entry)) -> Result<()> {
        for (index, Surveyed { file, account, .. }) in self.files.iter().enumerate() {
            // A file that was empty is in no run. If it has requests now, it is refused once it has been read.
            let run = self.runs.partition_point(|run| run.files.end <= index).min(self.runs.len() - 1);
            if file.read(&options.reader, options.period, |entry| visit(run, entry))?.used != account.used {
                let cause = format!("{} changed while it was read", file.name());
                return Err(Error::input(cause).fix("run again, or give a copy"));
            }
        }
        Ok(())
    }

    /// The files in runs, such as those of a load test. The files of one run overlap, or follow each other without a pause.
    fn find_runs(&self) -> Vec<Run> {
        let mut runs: Vec<(Extent, Run)> = Vec::new();
        for (index, file) in self.files.iter().enumerate() {
            let Some(extent) = file.extent else { continue };
            match runs.last_mut() {
                Some((known, run)) if !is_pause((known, run.used), (&extent, file.account.used)) => {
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
            let is_told = self.stamp_grain < SECOND && between >= 1.0 && extent.first_arrival >= run.period.start;
            Run { exact_s: is_told.then(|| between * (gaps + 1.0) / gaps), ..run }
        };
        runs.into_iter().map(exact).collect()
    }

    pub fn used(&self) -> u64 {
        self.files.iter().map(|file| file.account.used).sum()
    }

    pub fn count(&self, reason: Skip) -> u64 {
        self.files.iter().map(|file| file.account.count(reason)).sum()
    }

    /// The most files that cover the same time, which is the number of instances that wrote them.
    pub fn writers(&self) -> usize {
        let extents = || self.files.iter().filter_map(|file| file.extent);
        let covering =
            |time: i64| extents().filter(|other| (other.first_stamp..=other.last_stamp).contains(&time)).count();
        extents().map(|extent| covering(extent.first_stamp.midpoint(extent.last_stamp))).max().unwrap_or(1)
    }

    /// `instant` on the log's own clock.
    pub fn clock(&self, instant: i64) -> String {
        let current = self.offsets.iter().rfind(|(first, _)| *first <= instant).or(self.offsets.first());
        wall_clock(instant, current.map_or(0, |(_, offset)| *offset))
    }
}
