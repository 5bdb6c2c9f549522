//! What `fit` shows of its work: JSON, a table, and the fit plotted against the log.

use super::{Fit, closed::Closed, counted, traffic};
use crate::{
    error::Result,
    logs::Skip,
    report::{
        Listing, OutputFile,
        chart::{Axis, Body, Chart, Lines, Scale, Series},
    },
    sort::Sort,
    text::significant,
    warning::Warning,
};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::BTreeMap;

/// The request types that get a plot of their own.
const MAX_PLOTS: usize = 6;

/// The JSON of `fit`.
#[derive(Serialize)]
pub(crate) struct Overview<'a> {
    lines: u64,
    used: u64,
    skipped: BTreeMap<Skip, u64>,
    from: String,
    to: String,
    duration_s: i64,
    rate_per_s: f64,
    peak_rate_per_s: f64,
    cv: f64,
    peak_concurrency: f64,
    /// At the highest level, where a load test had closed users.
    #[serde(flatten)]
    users: Option<Users>,
    total: Figures,
    requests: IndexMap<&'a str, TypeOverview<'a>>,
    levels: Vec<LevelOverview>,
    warnings: &'a [Warning],
}

#[derive(Serialize)]
struct LevelOverview {
    rate_per_s: f64,
    #[serde(flatten)]
    users: Option<Users>,
    #[serde(flatten)]
    figures: Figures,
}

#[derive(Serialize)]
struct Users {
    users: u32,
    think_ms: f64,
}

impl From<Closed> for Users {
    fn from(closed: Closed) -> Self {
        Self { users: closed.users, think_ms: closed.think_ms() }
    }
}

#[derive(Serialize)]
struct TypeOverview<'a> {
    url: &'a str,
    #[serde(flatten)]
    figures: Figures,
}

/// As logged.
#[derive(Serialize)]
pub(super) struct Figures {
    pub count: u64,
    mean_ms: f64,
    p50_ms: f64,
    p95_ms: f64,
    p99_ms: f64,
}

impl Figures {
    pub fn of(count: u64, durations: &super::Durations) -> Self {
        let observed = durations.observed();
        let [p50_ms, p95_ms, p99_ms] = [0.5, 0.95, 0.99].map(|share| significant(observed.at(share) / 1e3, 4));
        Self { count, mean_ms: durations.mean() / 1e3, p50_ms, p95_ms, p99_ms }
    }

    /// The mean and the percentiles, for a table.
    pub fn times(&self) -> [String; 4] {
        [self.mean_ms, self.p50_ms, self.p95_ms, self.p99_ms].map(|ms| significant(ms, 3).to_string())
    }
}

impl Fit {
    pub fn overview(&self) -> Overview<'_> {
        let (survey, mut skipped) = (&self.survey, BTreeMap::new());
        for (&reason, count) in survey.files.iter().flat_map(|file| &file.account.skipped) {
            *skipped.entry(reason).or_default() += count;
        }
        let types = self.types.iter().map(|kind| {
            (&*kind.name, TypeOverview { url: &kind.url, figures: Figures::of(kind.count, &kind.durations) })
        });
        Overview {
            lines: survey.files.iter().map(|file| file.account.lines).sum(),
            used: survey.used(),
            skipped,
            from: survey.clock(self.counts.period.start),
            to: survey.clock(self.counts.period.end),
            duration_s: self.seconds(),
            rate_per_s: self.per_second(),
            peak_rate_per_s: self.arrivals.peak_per_second(),
            cv: self.arrivals.cv,
            peak_concurrency: self.in_progress.peak().0,
            users: self.closed().map(Users::from),
            total: Figures::of(survey.used(), &self.all_durations),
            requests: types.collect(),
            levels: self
                .levels
                .iter()
                .map(|it| LevelOverview {
                    rate_per_s: it.per_second(),
                    users: Closed::of(std::slice::from_ref(it)).map(Users::from),
                    figures: Figures::of(it.count(), &it.durations()),
                })
                .collect(),
            warnings: &self.warnings,
        }
    }

    /// The rate, and the service times of the types that take the most thread time.
    pub fn plots(&self) -> Result<Vec<OutputFile>> {
        let start = self.survey.clock(self.counts.period.start);
        let mut files = Vec::from(traffic::chart(&self.counts, &self.arrivals, &start, 1.0).files("rate")?);
        let mut heaviest: Vec<_> = self.types.iter().collect();
        heaviest.order_by_key(|kind| std::cmp::Reverse(kind.durations.sum));
        for kind in heaviest.into_iter().take(MAX_PLOTS) {
            // Up to the share at which the slowest request stands.
            let nines = (2.0 * kind.quiet.count as f64).log10().max(1.0);
            let shares = || (0..=200).map(|step| 1.0 - 10_f64.powf(-nines * f64::from(step) / 200.0));
            let curve = |name, quantiles: &super::Quantiles| {
                Series::plain(name, shares().map(|share| (share, quantiles.at(share) / 1e3)))
            };
            let logged = if kind.quiet.count < kind.durations.count { "logged while quiet" } else { "logged" };
            let lines = Lines {
                x: Axis::new("Percentile", Scale::Percentile),
                y: Axis::new("Service time (ms)", Scale::Linear),
                series: vec![curve(logged, &kind.quiet.observed()), curve("fitted", &kind.service)],
                ..Lines::default()
            };
            let chart = Chart { title: format!("Service time of {}", kind.name), body: Body::Lines(lines) };
            files.extend(chart.files(&format!("service-{}", kind.name))?);
        }
        Ok(files)
    }
}

impl Overview<'_> {
    pub fn text(&self) -> String {
        let skipped: String =
            self.skipped.iter().map(|(reason, count)| format!(", {}", reason.counted(*count))).collect();
        let [mean, peak] = [self.rate_per_s, self.peak_rate_per_s].map(|rate| significant(rate, 3));
        let facts = [
            format!("{}: {} used{skipped}", counted(self.lines, "line"), self.used),
            format!("From {} to {}", self.from, self.to),
            format!("{mean}/s on average, and {peak}/s at the peak; cv {:.2}", self.cv),
            format!("{:.1} requests in progress at the busiest time", self.peak_concurrency),
        ];
        let row = |name: &str, url: &str, figures: &Figures| -> (Vec<String>, Vec<String>) {
            let share = format!("{:.1}%", 100.0 * figures.count as f64 / self.used as f64);
            (
                vec![name.into(), url.into()],
                [figures.count.to_string(), share].into_iter().chain(figures.times()).collect(),
            )
        };
        let rows = self.requests.iter().map(|(name, kind)| row(name, kind.url, &kind.figures)).chain([row(
            "all",
            "",
            &self.total,
        )]);
        let head = ["Request", "URL", "Count", "Share", "Mean ms", "p50 ms", "p95 ms", "p99 ms"];
        let plural = if self.requests.len() == 1 { "" } else { "s" };
        let headline = format!("Fitted {} request type{plural} at {mean}/s.", self.requests.len());
        let levels = self.levels.iter().filter(|_| self.levels.len() > 1).map(|level| {
            let users = level.users.as_ref().map(|it| format!(" from {}", counted(it.users.into(), "user")));
            let load = format!("{}/s{}", significant(level.rate_per_s, 3), users.unwrap_or_default());
            (vec![load], row("", "", &level.figures).1)
        });
        let listing = Listing::new(headline).list("The log", facts).table("Logged durations", &head, rows);
        listing.table("Levels of load", &[&["Rate"], &head[2..]].concat(), levels).text()
    }
}
