//! What one fitted model says about loads beyond the measurements.

use crate::{
    error::Result,
    measure::Summary,
    model::{LimitKind, Load, Measurement, Metric, Model},
    scenario::Scenario,
    study::{Runner, measured::Stage},
};
use indexmap::IndexMap;
use toml::Value;

/// The capacity is looked for up to this multiple of the highest measured rate.
pub(super) const MAX_CAPACITY: f64 = 20.0;
/// A limit that is fuller than this in overload is what holds the requests back.
const FULL: f64 = 0.95;

#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub utilization: f64,
    /// The mean number in use on an instance.
    pub busy: f64,
}

pub(super) struct Outlook {
    /// The most requests a second that it can serve.
    pub capacity: f64,
    /// The CPU or pool that then is full, as `busy` names it. `None` where threads run out first, or nothing does.
    pub bottleneck: Option<String>,
    /// Of each CPU and pool, at the highest measured rate.
    pub usage: IndexMap<String, Usage>,
}

impl Outlook {
    /// For the scenario's own settings with `changes`. `rate` is the highest measured one.
    pub fn of(runner: &Runner, scenario: &Scenario, changes: &[(String, Value)], rate: f64) -> Result<Self> {
        let changed = scenario.varied(changes)?;
        let at = |rate: f64| {
            let stage = Stage::new(&changed, &Measurement::bare(Load::PerSecond(rate)))?;
            let mut model = stage.model(&[])?;
            // Clients that give up and try again can bring throughput down to nothing, which hides the capacity.
            model.flows.iter_mut().for_each(|flow| (flow.policy.timeout, flow.policy.retry) = (None, None));
            stage.observe(runner, &model, 0).map(|seen| (model, seen.summary))
        };
        let (model, measured) = at(rate)?;
        let fullest = measured.limits.values().filter_map(|limit| limit.utilization.value).fold(0.0, f64::max);
        let (_, overloaded) = at(rate * (1.6 / fullest).min(MAX_CAPACITY))?;
        let full = usage(&model, &overloaded).into_iter().filter(|(_, usage)| usage.utilization > FULL);
        Ok(Self {
            capacity: overloaded.total.get(Metric::Throughput).value.unwrap_or(0.0),
            bottleneck: full.max_by(|a, b| a.1.utilization.total_cmp(&b.1.utilization)).map(|(name, _)| name),
            usage: usage(&model, &measured),
        })
    }
}

/// Of the fullest copy of each CPU and pool.
fn usage(model: &Model, summary: &Summary) -> IndexMap<String, Usage> {
    let mut usage: IndexMap<String, Usage> = IndexMap::new();
    for limit in model.limits.all.iter().filter(|it| matches!(it.kind, LimitKind::Cpu { .. } | LimitKind::Pool { .. }))
    {
        let stats = &summary.limits[&limit.name];
        let own =
            Usage { utilization: stats.utilization.value.unwrap_or(0.0), busy: stats.busy_mean.value.unwrap_or(0.0) };
        let known = usage.entry(model.limits.group_of(limit).into()).or_default();
        *known = if own.utilization > known.utilization { own } else { *known };
    }
    usage
}
