//! The scenario that describes an access log.

mod arrivals;
mod base;
mod busy;
mod clock;
mod closed;
mod clues;
mod copies;
mod hosts;
mod levels;
mod measurements;
mod occupancy;
mod overview;
mod peak;
mod plateaus;
mod replay;
mod scenario;
mod service;
mod site;
mod spool;
mod survey;
mod surveyed;
mod template;
pub(crate) mod traces;
mod traffic;
mod types;
mod warnings;

pub(crate) use base::Base;

use crate::{
    error::{Error, Result},
    logs::{Format, LogFile, OptionNames, Period, Reader},
    model::Resource,
    text::{counted, free_name},
    units::Busy,
    warning::Warning,
};
use arrivals::{Arrivals, Counts};
use levels::{Level, Sorter};
use occupancy::Occupancy;
use service::{Durations, Quantiles};
use site::Spot;
use std::io;
use survey::Survey;
use types::Census;

pub(crate) struct Options {
    pub reader: Reader,
    pub period: Period,
    /// The hosts that are this server. Without any, the log decides.
    pub hosts: Vec<Vec<u8>>,
    /// Whether a load test's closed users are to become a rate.
    pub wants_open: bool,
    /// The limit of the server that wrote the log.
    pub threads: Option<u32>,
    /// The mean cores and slots in use on an instance over the whole log, by the names that a measurement gives them.
    pub busy: Vec<(String, Busy)>,
    pub max_types: usize,
    pub wants_trace: bool,
}

/// All that the logs have told.
pub(crate) struct Fit {
    format: Format,
    names: OptionNames,
    survey: Survey,
    types: Vec<RequestType>,
    all_durations: Durations,
    counts: Counts,
    arrivals: Arrivals,
    in_progress: Occupancy,
    rows: Vec<replay::Row>,
    /// The lowest first.
    levels: Vec<Level>,
    /// The seconds that the files cover, without the gaps between runs.
    covered_s: f64,
    threads: Option<u32>,
    busy: Vec<(Resource, Busy)>,
    pub warnings: Vec<Warning>,
}

/// A request type.
struct RequestType {
    name: String,
    url: String,
    spot: Spot,
    count: u64,
    durations: Durations,
    /// Those of the quiet levels, to which `service` is fitted.
    quiet: Durations,
    service: Quantiles,
}

/// What is added up once the survey has found the period and the common URLs.
struct Tallies {
    census: Census,
    counts: Counts,
    /// The same for each run of files.
    runs: Vec<Counts>,
    in_progress: Occupancy,
    by_limit: Vec<Occupancy>,
    rows: Vec<replay::Row>,
}

impl Fit {
    pub fn of(files: Vec<LogFile>, options: &Options, base: &Base) -> Result<Self> {
        let busy = busy::resolve(options, &base.spec)?;
        let mut survey = Survey::take(files, options, &base.site)?;
        if options.wants_trace && survey.used() > replay::MAX_ROWS {
            let cause = format!("{} requests are over the limit of 10 million for a trace", survey.used());
            let OptionNames { from, to, .. } = options.reader.names;
            return Err(Error::input(cause).fix(format!("pick a shorter period with {from} and {to}")));
        }
        let Tallies { census, mut counts, mut runs, in_progress, by_limit, mut rows } =
            Tallies::take(&mut survey, options, base)?;
        runs.iter_mut().chain([&mut counts]).for_each(Counts::round_ends);
        let lengths: Vec<f64> =
            survey.runs.iter().zip(&runs).map(|(run, counts)| run.seconds(&counts.period)).collect();
        let covered_s = lengths.iter().sum();

        let (pools, mut all_durations) = (census.types(), Durations::default());
        pools.iter().for_each(|(_, tally)| all_durations.merge(&tally.durations));
        let mut type_of_tally = vec![0; pools.iter().map(|(_, tally)| tally.members.len()).sum()];
        let mut types: Vec<RequestType> = Vec::new();
        for (stem, tally) in pools {
            tally.members.iter().for_each(|&member| type_of_tally[member] = types.len() as u32);
            let url =
                base.site.url_at(stem.spot, template::shown(&stem.text) + if stem.is_folder() { "*" } else { "" });
            let name = free_name(&template::name_for(&url), |name| {
                base.keeps_request(name) || types.iter().any(|kind| kind.name == name)
            });
            let (quiet, service) = Default::default();
            let (spot, count, durations) = (stem.spot, tally.count, tally.durations);
            types.push(RequestType { name, url, spot, count, durations, quiet, service });
        }
        let sorter = Sorter { runs: &runs, census: &census, type_of_tally: &type_of_tally, types: types.len() };
        let populations = survey.populations().filter(|_| !options.wants_open);
        let mut read = |clusters: Vec<_>| levels::read(&mut survey, &clusters, &sorter);
        let of_users = populations.map(|populations| read(levels::of_users(&runs, &populations))).transpose()?;
        let levels = match of_users.filter(|levels| closed::explains(levels)) {
            Some(levels) => levels,
            None => levels::find(&runs, &lengths).map(read).transpose()?.unwrap_or_else(|| {
                let types = types.iter().map(|kind| (kind.count, kind.durations.clone())).collect();
                vec![Level::whole(covered_s, survey.rejected + survey.cut_short, types)]
            }),
        };
        for (quiet, kind) in levels::quiet_durations(&levels, types.len()).into_iter().zip(&mut types) {
            // A type that was only ever rejected is taken to work like the rest.
            if kind.durations.count == 0 {
                kind.durations = all_durations.clone();
            }
            kind.quiet = if quiet.count > 0 { quiet } else { kind.durations.clone() };
            kind.service = kind.quiet.fitted();
        }
        let arrivals = counts.fit();
        rows.iter_mut().for_each(|row| row.kind = type_of_tally[row.kind as usize]);
        replay::spread(&mut rows, arrivals.cv);

        let (format, names) = (options.reader.format(), options.reader.names);
        let mut fit = Self {
            format,
            names,
            survey,
            types,
            all_durations,
            counts,
            arrivals,
            in_progress,
            rows,
            levels,
            covered_s,
            threads: options.threads,
            busy,
            warnings: Vec::new(),
        };
        fit.warnings = fit.warnings(options, &base.site, &by_limit);
        Ok(fit)
    }

    pub fn write_trace(&self, out: impl io::Write) -> io::Result<()> {
        replay::write(&self.rows, &self.types.iter().map(|kind| kind.name.as_str()).collect::<Vec<_>>(), out)
    }

    pub fn has_several_levels(&self) -> bool {
        self.levels.iter().filter(|level| level.is_steady).count() > 1
    }

    fn seconds(&self) -> i64 {
        self.counts.seconds()
    }

    fn per_second(&self) -> f64 {
        self.survey.used() as f64 / self.seconds() as f64
    }
}

impl Tallies {
    fn take(survey: &mut Survey, options: &Options, base: &Base) -> Result<Self> {
        let occupancy = || Occupancy::new(survey.period.clone());
        let mut tallies = Self {
            census: Census::new(&survey.sketch, options.max_types),
            counts: Counts::new(survey.period.clone(), survey.used()),
            runs: survey.runs.iter().map(|run| Counts::new(run.period.clone(), run.used)).collect(),
            in_progress: occupancy(),
            by_limit: base.site.limits.iter().map(|_| occupancy()).collect(),
            rows: Vec::with_capacity(if options.wants_trace { survey.used() as usize } else { 0 }),
        };
        survey.read_again(|run, entry, spot| {
            let (arrival, service) = (entry.arrival(), entry.service());
            let tally = tallies.census.add(entry.target, spot, service);
            // Slow requests from before the log began make up for those that had not ended when it did. They are no peak.
            let is_in_time = arrival >= tallies.runs[run].period.start;
            if is_in_time {
                tallies.counts.add(arrival);
                tallies.runs[run].add(arrival);
            }
            if let Some(service) = service {
                tallies.in_progress.add(arrival, service);
                base.site.limits_of(spot).iter().for_each(|&limit| tallies.by_limit[limit].add(arrival, service));
            }
            if options.wants_trace && is_in_time {
                tallies.rows.push(replay::Row::new(entry, tally));
            }
        })?;
        Ok(tallies)
    }
}
