//! What was measured on the real system. It changes no simulation, and says how far one can be trusted.

use super::{Metric, keys};
use crate::{
    scenario::{
        Fault, Spec, path,
        spec::{self, CPU, MAX_SPLIT, RecordedWarning, SeenBy},
    },
    sort::Sort,
    units::{Busy, Distribution},
    warning::Warning,
};
use indexmap::IndexSet;

/// Each is simulated many times by `calibrate`.
const MAX_MEASUREMENTS: usize = 100;
/// A rate that lasts fewer seconds than this is a burst.
pub(crate) const STEADY_S: f64 = 10.0;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Evidence {
    /// The lowest load first.
    pub measurements: Vec<Measurement>,
    /// False where `calibrate` could not tell where the system saturates.
    pub is_capacity_known: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Measurement {
    pub name: String,
    pub load: Load,
    pub requests: Option<u32>,
    pub seen_by: SeenBy,
    /// Each in its own unit.
    pub metrics: Vec<(Metric, f64)>,
    pub busy: Vec<(Resource, Busy)>,
    /// Shorter paths first.
    pub set: Vec<(String, toml::Value)>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Load {
    PerSecond(f64),
    /// With their think time, unless the scenario's users have several and the measurement names none.
    Users(u32, Option<Distribution>),
}

/// The CPU or a pool, on one server or on all.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Resource {
    pub name: String,
    pub server: Option<String>,
}

impl Resource {
    /// Reads `cpu`, `db` or `db@web`. A fault is at `at`.
    pub fn parse(at: &str, text: &str, spec: &Spec) -> Result<Self, Fault> {
        let (name, server) = text.split_once('@').map_or((text, None), |(name, server)| (name, Some(server)));
        if name != CPU && !spec.pools.contains_key(name) {
            let known = spec.pools.keys().map(String::as_str).chain([CPU]);
            let mut fault = Fault::unknown(at, "pool", name, known);
            if !fault.fix.ends_with('?') {
                fault.fix = format!("add [pools.{name}] with its size to the scenario, or {}", fault.fix);
            }
            return Err(fault);
        }
        if let Some(server) = server.filter(|server| !spec.servers.contains_key(*server)) {
            return Err(Fault::unknown(at, "server", server, spec.servers.keys()));
        }
        Ok(Self { name: name.into(), server: server.map(String::from) })
    }

    pub fn is_cpu(&self) -> bool {
        self.name == CPU
    }

    /// The size of each of its copies: an instance's cores or slots, or a global pool's. Instances without a Web
    /// container count only where their server is named, or no server has one.
    pub fn sizes(&self, spec: &Spec) -> Vec<f64> {
        let pool = spec.pools.get(&self.name);
        if let Some(pool) = pool.filter(|pool| pool.scope == spec::Scope::Global) {
            return vec![pool.size.0.into()];
        }
        let has_web = spec.servers.values().any(|server| server.max_threads.is_some());
        let servers = spec.servers.iter().filter(|(name, server)| match &self.server {
            Some(only) => only == *name,
            None => server.max_threads.is_some() || !has_web,
        });
        let sizes = servers.filter_map(|(_, server)| {
            let own = server.pools.get(&self.name).and_then(|own| own.size);
            let size = if self.is_cpu() {
                server.cpu_capacity()
            } else {
                own.or(pool.map(|pool| pool.size)).map(|size| size.0.into())
            };
            Some(std::iter::repeat_n(size?, server.count.0 as usize))
        });
        sizes.flatten().collect()
    }

    /// A mistake in the unit, such as top's 48 for 0.48 cores, gives more in use than there are. `at` is its path.
    pub fn check(&self, at: &str, busy: Busy, spec: &Spec) -> Result<(), Fault> {
        match (self.sizes(spec).into_iter().reduce(f64::max), busy) {
            (Some(size), Busy::Count(count)) if count > MAX_SPLIT * size => Err(Fault::new(
                at,
                format!("{count} in use is more than the {size} that an instance has"),
                "give the mean on one instance; where top shows 48%, that is 0.48 cores",
            )),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)?;
        self.server.iter().try_for_each(|server| write!(f, "@{server}"))
    }
}

impl Load {
    /// Requests a second, or users.
    pub fn amount(&self) -> f64 {
        match self {
            Self::PerSecond(rate) => *rate,
            Self::Users(users, _) => f64::from(*users),
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Users(..))
    }

    /// The same kind of load, of another amount.
    pub fn with_amount(&self, amount: f64) -> Self {
        match self {
            Self::PerSecond(_) => Self::PerSecond(amount),
            Self::Users(_, think) => Self::Users((amount.round() as u32).max(1), think.clone()),
        }
    }
}

impl Measurement {
    /// A load on the scenario as written, with no figures.
    pub fn bare(load: Load) -> Self {
        let (name, metrics, busy, set) = Default::default();
        Self { name, load, requests: None, seen_by: SeenBy::Client, metrics, busy, set }
    }

    /// The same system and figures under another load, at which the throughput is not known.
    pub fn at(&self, load: Load) -> Self {
        let metrics = self.metrics.iter().copied().filter(|(metric, _)| *metric != Metric::Throughput).collect();
        Self { load, metrics, ..self.clone() }
    }

    pub fn get(&self, wanted: Metric) -> Option<f64> {
        self.metrics.iter().find(|(metric, _)| *metric == wanted).map(|(_, value)| *value)
    }

    /// Requests a second, where they were measured or follow from what was.
    pub fn rate(&self) -> Option<f64> {
        match &self.load {
            Load::PerSecond(rate) => Some(*rate),
            Load::Users(users, think) => self.get(Metric::Throughput).or_else(|| {
                Some(f64::from(*users) / (think.as_ref()?.mean().seconds() + self.get(Metric::Mean)? / 1e3))
            }),
        }
    }

    fn build(name: &str, written: &spec::Measurement, spec: &Spec) -> Result<Self, Fault> {
        let at = format!("measurements.{name}");
        let kinds = [("rate", written.rate.is_some()), ("users", written.users.is_some())];
        let kind = keys::one_of(&at, "a measurement", &kinds)?;
        keys::check_companions(&at, kind, &[("think", written.think.is_some(), &["users"])])?;
        let load = match (written.rate, written.users) {
            (Some(rate), _) => Load::PerSecond(rate.per_second()),
            (_, users) => {
                let thinks: Vec<_> = spec.traffic.values().filter_map(|traffic| traffic.think.as_ref()).collect();
                let common = thinks.first().filter(|first| thinks.iter().all(|think| think == *first)).copied();
                Load::Users(users.unwrap_or_default().0, written.think.as_ref().or(common).cloned())
            }
        };
        let latencies = [
            ("mean", Metric::Mean, written.mean),
            ("p50", Metric::P50, written.p50),
            ("p90", Metric::P90, written.p90),
            ("p95", Metric::P95, written.p95),
            ("p99", Metric::P99, written.p99),
        ];
        let (mut metrics, mut below) = (Vec::new(), 0.0);
        for (key, metric, ms) in latencies.into_iter().filter_map(|(key, it, span)| Some((key, it, span?.millis()))) {
            if ms < below {
                let cause = "this is below a lower percentile";
                return Err(Fault::new(format!("{at}.{key}"), cause, "check the figures and their units"));
            }
            below = if metric == Metric::Mean { 0.0 } else { ms };
            metrics.push((metric, ms));
        }
        metrics.extend(written.error_rate.map(|share| (Metric::ErrorRate, share.0)));
        metrics.extend(written.throughput.map(|rate| (Metric::Throughput, rate.per_second())));
        let busy = written
            .busy
            .iter()
            .map(|(key, &busy)| Ok((Resource::parse(&format!("{at}.busy.{key}"), key, spec)?, busy)));
        let mut set: Vec<_> = path::entries(&written.set).into_iter().map(|(path, it)| (path, it.clone())).collect();
        set.order_by(|a, b| a.0.cmp(&b.0));
        Ok(Self {
            name: name.into(),
            load,
            requests: written.requests.map(|count| count.0),
            seen_by: written.seen_by,
            metrics,
            busy: busy.collect::<Result<_, Fault>>()?,
            set,
        })
    }
}

impl Evidence {
    /// Also adds the warnings that `fit` and `calibrate` left in the scenario.
    pub(super) fn build(spec: &Spec, warnings: &mut Vec<Warning>) -> Result<Self, Fault> {
        if spec.measurements.len() > MAX_MEASUREMENTS {
            let cause = format!("{} measurements are over the limit of {MAX_MEASUREMENTS}", spec.measurements.len());
            return Err(Fault::new("measurements", cause, "keep one for each level of load"));
        }
        let all = spec.measurements.iter().map(|(name, written)| Measurement::build(name, written, spec));
        let mut measurements = all.collect::<Result<Vec<_>, _>>()?;
        let have_rates = measurements.iter().all(|measurement| measurement.rate().is_some());
        let height = |it: &Measurement| match it.rate() {
            // Past saturation, more users have no higher throughput.
            Some(rate) if have_rates && spec.measurements.values().any(|other| other.rate.is_some()) => rate,
            _ => it.load.amount(),
        };
        measurements.order_by(|a, b| height(a).total_cmp(&height(b)));

        let from_logs = spec.measurements.values().flat_map(|written| &written.warnings).map(|it| ("From the log", it));
        let recorded = from_logs.chain(spec.calibrate.warnings.iter().map(|it| ("From the calibration", it)));
        let recorded = recorded.map(|(context, RecordedWarning { code, message })| {
            Warning { code: code.clone(), message: message.clone() }.in_context(context)
        });
        warnings.extend(recorded.collect::<IndexSet<_>>());
        Ok(Self { measurements, is_capacity_known: spec.calibrate.capacity_known != Some(false) })
    }

    /// The highest rate that was measured, if any is known. One that lasted under `min_s` seconds counts only if it has
    /// figures, which a burst has not.
    pub fn highest_rate(&self, min_s: f64) -> Option<f64> {
        let lasted = |it: &&Measurement| {
            !it.metrics.is_empty()
                || it.requests.zip(it.rate()).is_none_or(|(count, rate)| f64::from(count) >= min_s * rate)
        };
        self.measurements.iter().filter(lasted).filter_map(Measurement::rate).reduce(f64::max)
    }

    /// The most closed users that were measured, if any were.
    pub fn most_users(&self) -> Option<f64> {
        self.measurements.iter().filter(|it| it.load.is_closed()).map(|it| it.load.amount()).reduce(f64::max)
    }

    /// By Little's law, the highest mean number of requests in progress.
    pub fn most_in_progress(&self) -> Option<f64> {
        let top = self.measurements.iter().rfind(|it| !it.metrics.is_empty())?;
        let in_progress = |it: &Measurement| Some(it.rate()? * it.get(Metric::Mean)? / 1e3);
        // Without a figure for the highest load, the others would understate it.
        in_progress(top).and(self.measurements.iter().filter_map(in_progress).reduce(f64::max))
    }

    /// The highest thread limit of a server while it was measured, if that is not its present one.
    pub fn earlier_thread_limit(&self, server: &str) -> Option<f64> {
        let path = format!("servers.{server}.max_threads");
        let limit = |it: &Measurement| it.set.iter().find(|(known, _)| *known == path)?.1.as_integer();
        let limits: Option<Vec<i64>> = self.measurements.iter().map(limit).collect();
        limits?.into_iter().max().map(|threads| threads as f64)
    }
}
