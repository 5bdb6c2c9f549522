//! What each study finds. Those that derive `Serialize` are their command's JSON.

use super::Prediction;
use crate::{
    measure::{Estimate, LatencyCurves, Metric, SloResult, Stats, Summary, TimeSeries, Verdict},
    model::{Inputs, Layout, Load, Measurement},
    sort::map_of,
    warning::{Code, Warning},
};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use std::collections::BTreeMap;

/// What a result calls the scenario as written, where a variant's name would stand.
pub(crate) const BASE: &str = "base";

/// The variants of a comparison that are kept in detail.
pub(crate) const MAX_DETAILED: usize = 8;

/// One scenario in detail. Its JSON is the summary alone.
#[derive(Debug, Clone)]
pub(crate) struct Run {
    pub summary: Summary,
    pub layout: Layout,
    pub inputs: Inputs,
    pub bottleneck: Option<Bottleneck>,
    pub series: TimeSeries,
    pub curves: LatencyCurves,
}

/// One combination of a sweep, with either a result or the reason why it has none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Point {
    pub variant: String,
    pub settings: IndexMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<Summary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
}

/// One swept path.
#[derive(Debug, Clone)]
pub(crate) struct Axis {
    pub path: String,
    /// As written: numbers, durations, rates, words, booleans or tables.
    pub values: Vec<Value>,
    /// The values on a number line, where all have a place on one.
    pub positions: Option<Vec<f64>>,
    /// The unit of `positions`: "ms", "/s", or "" for plain numbers.
    pub unit: &'static str,
}

/// As much of a sweep as its tables and plots need. The whole points stay on disk.
#[derive(Debug, Clone)]
pub(crate) struct SweepOverview {
    pub axes: Vec<Axis>,
    pub variants: Vec<String>,
    /// By variant, then by each axis in turn, the last one changing fastest.
    pub points: Vec<PointBrief>,
    /// The whole of one valid point: the first that meets every SLO, or else the last. It has no plots of its own.
    pub featured: Option<(usize, Run)>,
    /// One for each code, saying how many points have it.
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone)]
pub(crate) struct PointBrief {
    /// An index into `SweepOverview::variants`.
    pub variant: usize,
    /// For each axis, an index into its values.
    pub at: Vec<usize>,
    /// The figures, or why the point is invalid.
    pub result: Result<Box<PointFigures>, String>,
}

#[derive(Debug, Clone)]
pub(crate) struct PointFigures {
    pub replications: u32,
    pub total: Stats,
    /// Only where there are two to eight request types.
    pub requests: BTreeMap<String, Stats>,
    pub slos: BTreeMap<String, SloResult>,
    pub collapsed: u32,
    pub warning_codes: Vec<String>,
}

impl From<&Summary> for PointFigures {
    fn from(summary: &Summary) -> Self {
        let brief = |stats: &Stats| Stats { time: Vec::new(), ..stats.clone() };
        let requests = summary.requests.iter().map(|(name, stats)| (name.clone(), brief(stats)));
        let mut warning_codes: Vec<String> = summary.warnings.iter().map(|warning| warning.code.clone()).collect();
        warning_codes.dedup();
        Self {
            replications: summary.replications,
            total: brief(&summary.total),
            requests: if (2..=8).contains(&summary.requests.len()) { map_of(requests) } else { BTreeMap::new() },
            slos: summary.slos.clone(),
            collapsed: summary.collapsed,
            warning_codes,
        }
    }
}

impl PointFigures {
    pub fn has_warning(&self, code: Code) -> bool {
        self.warning_codes.iter().any(|known| known == code.name())
    }

    /// The worst verdict of any SLO; `None` without SLOs.
    pub fn verdict(&self) -> Option<Verdict> {
        self.slos.values().map(|slo| slo.verdict).max()
    }
}

/// Variants on identical requests.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Comparison {
    pub baseline: String,
    pub variants: IndexMap<String, Summary>,
    /// Each other variant minus the baseline, paired by replication.
    pub differences: IndexMap<String, Differences>,
    /// By variant and by event, the same for the requests during that event.
    pub during: IndexMap<String, IndexMap<String, During>>,
    /// Each variant's places in schedule queues; `None` is unlimited. Empty without schedule queues.
    pub waiting_places: IndexMap<String, Option<u64>>,
    /// In a comparison of sharing, where the baseline is `shared` and the other variant `separate`: the same two
    /// under the stresses that show what sharing gains and loses.
    pub stresses: Vec<SharingStress>,
    /// The first of `variants` in detail.
    #[serde(skip)]
    pub runs: Vec<Run>,
    /// Whether this compares shared with separate queues.
    #[serde(skip)]
    pub sharing: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Differences {
    pub total: IndexMap<Metric, Estimate>,
    pub requests: BTreeMap<String, IndexMap<Metric, Estimate>>,
    pub traffic: BTreeMap<String, IndexMap<Metric, Estimate>>,
    /// Where the two sides are offered different loads, a higher throughput is not a better one.
    #[serde(skip)]
    pub has_same_load: bool,
}

/// Two variants during one event. Its JSON is their differences, since each summary has its own figures.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub(crate) struct During {
    pub differences: Differences,
    #[serde(skip)]
    pub baseline: Summary,
    #[serde(skip)]
    pub variant: Summary,
}

/// Shared against separate queues, with one thing added to the scenario.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct SharingStress {
    /// `crash` (one sharer goes down) or `flood` (one traffic source surges).
    pub name: String,
    /// What was added, as a phrase: "ejb-1 is down from 4m to 6m".
    pub description: String,
    pub shared: Summary,
    pub separate: Summary,
    /// Separate minus shared.
    pub differences: Differences,
    /// The event in both summaries that marks the stress.
    pub event: String,
    /// `None` if no request arrived during it.
    pub during: Option<During>,
}

/// The failure matrix.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Matrix {
    /// By variant, then by load, then by stress.
    pub cells: Vec<Cell>,
    pub warnings: Vec<Warning>,
    pub seed: u64,
    #[serde(rename = "for_s")]
    pub lasts_s: f64,
    /// The index of the worst cell, and that cell in detail.
    #[serde(skip)]
    pub featured: (usize, Run),
    /// Of each variant as it is written.
    #[serde(skip)]
    pub inputs: IndexMap<String, Inputs>,
}

/// One variant at one load under one stress.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Cell {
    pub variant: String,
    pub stress: String,
    /// A multiple of the variant's own `run.load`.
    pub load: f64,
    /// When the stress begins in the scenario's traffic. `None` where any time is alike.
    pub at_s: Option<f64>,
    pub verdict: Verdict,
    /// The requests that are judged.
    pub during: Stats,
    pub recovery_s: Estimate,
    pub collapsed: u32,
    /// The limit or instance behind most of a miss.
    pub cause: Option<String>,
    pub description: String,
    pub note: Option<&'static str>,
    pub replications: u32,
    pub not_recovered: u64,
    /// The fullest limit during the stress, unless the cell is met.
    pub bottleneck: Option<String>,
    pub slos: BTreeMap<String, SloResult>,
    /// The SLOs of a flooded request type.
    #[serde(skip)]
    pub unjudged_slos: Vec<String>,
    #[serde(skip)]
    pub binding: Option<Binding>,
    #[serde(skip)]
    pub is_unstable: bool,
    /// Whether the stress changes nothing.
    #[serde(skip)]
    pub is_idle: bool,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

impl Cell {
    /// Whether both stand in the same place of a matrix.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.variant, &self.stress, self.load) == (&other.variant, &other.stress, other.load)
    }
}

impl Matrix {
    pub fn passes(&self) -> bool {
        self.cells.iter().all(|cell| cell.verdict == Verdict::Met) && !self.warnings.iter().any(Warning::undermines)
    }
}

/// The target that is furthest beyond its limit, or else nearest to it.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Binding {
    pub variant: String,
    pub slo: String,
    pub metric: Metric,
    pub target: f64,
    pub measured: Estimate,
    pub verdict: Verdict,
    pub stress: Option<String>,
    /// A multiple of the variant's own load.
    #[serde(rename = "load_factor")]
    pub load: f64,
    pub window_start_s: Option<f64>,
    /// Whether the verdict comes from a collapse, and not from the figure.
    pub collapses: bool,
}

impl Binding {
    /// Whether both are the same target under the same condition.
    pub fn is_like(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.variant.clone(), it.stress.clone(), it.load, it.slo.clone(), it.metric);
        key(self) == key(other)
    }
}

/// The limit that holds requests up the most.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Bottleneck {
    pub limit: String,
    pub utilization: f64,
}

/// The cheapest settings that meet the SLOs; if there are none, the nearest miss.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Sizing {
    pub feasible: bool,
    pub settings: IndexMap<String, Value>,
    /// By variant of `under`, on the seed of the confirmation.
    pub results: IndexMap<String, Summary>,
    /// The values in the file; null where it leaves one out.
    pub previous: IndexMap<String, Value>,
    pub cost: f64,
    /// `None` where an old value is missing or unlimited.
    pub previous_cost: Option<f64>,
    /// Without the variants in which the old values cannot be run.
    pub previous_results: IndexMap<String, Summary>,
    pub stress: StressedSettings,
    /// The stresses that the answer had to meet.
    pub survive: Vec<String>,
    /// The further share of load that it had to carry, and the results there.
    pub headroom: f64,
    pub results_with_headroom: IndexMap<String, Summary>,
    /// `None` where nothing fits.
    pub margin: Option<LoadMargin>,
    #[serde(skip)]
    pub stress_lasts_s: f64,
    /// The target that keeps the costliest setting from going lower; where nothing fits, the worst miss.
    pub binding: Option<Binding>,
    /// `None` where no limit holds requests up, so that their own steps are too slow.
    pub bottleneck: Option<Bottleneck>,
    /// By path. Empty where nothing fits.
    pub one_step_less: IndexMap<String, StepDown>,
    pub simulated_requests: u64,
    /// The search's own; each result has more.
    pub warnings: Vec<Warning>,
    /// Each result in detail, in the order of `results`.
    #[serde(skip)]
    pub runs: Vec<Run>,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct StressedSettings {
    pub previous: Vec<Cell>,
    pub sized: Vec<Cell>,
}

/// Multiples of each variant's load, without any stress.
#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct LoadMargin {
    pub holds_at: f64,
    /// The next that was tried, at which the SLOs are not confirmed.
    pub not_at: Option<f64>,
}

/// What happens with one setting a step lower and the others as found.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct StepDown {
    /// `None` where the setting is already at the bottom of its range.
    pub value: Option<Value>,
    /// The worst verdict of any SLO in any variant, where it could be run.
    pub verdict: Option<Verdict>,
    pub binding: Option<Binding>,
    /// The rule that the lower value breaks.
    pub invalid: Option<String>,
}

/// How far the load can rise.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Headroom {
    /// The highest `run.load` that meets every SLO; `None` where none does.
    pub load: Option<f64>,
    /// The SLO that breaks just above it; `None` where none broke at any load that could be run.
    pub first_missed: Option<String>,
    /// At `load`; where there is none, at the lowest load tried.
    pub result: Summary,
    /// The scenario's own `run.load`.
    pub present_load: f64,
    /// `load` with 10% more demand; `None` where no load then meets every SLO, or the search for `load` was cut short.
    pub load_if_slower: Option<f64>,
    /// The closed users at `load`, if there are any.
    pub users: Option<u64>,
    /// The highest rate at `load`, where the rate changes over time.
    #[serde(skip)]
    pub peak_per_s: Option<f64>,
    /// The target that breaks, as measured just above `load`.
    pub binding: Option<Binding>,
    /// The limit that saturates first.
    pub bottleneck: Option<Bottleneck>,
    /// The search's own; the result has more.
    pub warnings: Vec<Warning>,
    /// Every load that was tried, rising.
    #[serde(skip)]
    pub probes: Vec<(f64, PointFigures)>,
    /// `result` in detail.
    #[serde(skip)]
    pub run: Run,
}

/// The settings that reproduce the measurements.
#[derive(Debug, Clone, Serialize)]
pub(crate) struct Calibration {
    pub settings: IndexMap<String, CalibratedSetting>,
    /// By name, the lowest load first.
    pub measurements: IndexMap<String, Compared>,
    /// The highest load, as predicted from the others alone. `None` where there are no others.
    pub holdout: Option<Compared>,
    /// The most that can be served, with the range over the fits that are about as good. It has no upper end where
    /// one of them never saturates.
    pub capacity_per_s: Estimate,
    pub capacity_known: bool,
    /// The CPU or pool that runs out first, where the fits agree on one.
    pub bottleneck: Option<String>,
    pub warnings: Vec<Warning>,
    /// The highest measurement's system at rising loads. Only the predictions mean anything.
    #[serde(skip)]
    pub curve: Vec<Compared>,
    #[serde(skip)]
    pub layout: Layout,
}

/// The best value, and the range that fits about as well.
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub(crate) struct CalibratedSetting {
    pub estimate: Estimate,
    #[serde(skip)]
    pub unit: SettingUnit,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum SettingUnit {
    Millis,
    Share,
    Plain,
}

/// One measurement beside the model's figures for it.
#[derive(Debug, Clone)]
pub(crate) struct Compared {
    pub measurement: Measurement,
    pub figures: Vec<Prediction>,
}

impl Compared {
    /// Whether any of the model's figures is clearly away from the measured one.
    pub fn differs(&self) -> bool {
        self.figures.iter().any(|prediction| prediction.differs)
    }
}

impl Serialize for Compared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let by_key = |value: fn(&Prediction) -> Value| -> Value {
            self.figures.iter().map(|prediction| (prediction.figure.key(), value(prediction))).collect()
        };
        let (rate, users) = match self.measurement.load {
            Load::PerSecond(rate) => (Some(rate), None),
            Load::Users(users, _) => (None, Some(users)),
        };
        let json = serde_json::json!({
            "name": self.measurement.name,
            "rate_per_s": rate,
            "users": users,
            "measured": by_key(|prediction| prediction.measured.into()),
            "predicted": by_key(|prediction| serde_json::json!(prediction.predicted)),
        });
        json.serialize(serializer)
    }
}

impl Comparison {
    pub fn passes(&self) -> bool {
        self.variants.values().all(Summary::passes)
    }

    pub fn all_warnings(&self) -> Vec<Warning> {
        by_variant(&self.variants)
    }
}

impl StressedSettings {
    /// The cells that the old settings meet and the new ones miss.
    pub fn lost(&self) -> impl Iterator<Item = &Cell> {
        let was_met = |cell: &Cell| self.previous.iter().any(|old| old.is_like(cell) && old.verdict == Verdict::Met);
        self.sized.iter().filter(move |cell| cell.verdict == Verdict::Missed && was_met(cell))
    }
}

impl Sizing {
    /// Whether the answer had to meet this cell.
    pub fn requires(&self, cell: &Cell) -> bool {
        self.survive.contains(&cell.stress) && [1.0, 1.0 + self.headroom].contains(&cell.load)
    }

    pub fn all_warnings(&self) -> Vec<Warning> {
        let is_new = |warning: &Warning| !self.warnings.iter().any(|own| warning.message.ends_with(&own.message));
        self.warnings.iter().cloned().chain(by_variant(&self.results).into_iter().filter(is_new)).collect()
    }
}

impl Headroom {
    pub fn all_warnings(&self) -> Vec<Warning> {
        [&self.warnings[..], &self.result.warnings].concat()
    }
}

/// The warnings of several results. One that not all of them have says whose it is.
fn by_variant(results: &IndexMap<String, Summary>) -> Vec<Warning> {
    let named = results.iter().flat_map(|(name, summary)| summary.warnings.iter().map(move |warning| (name, warning)));
    let label = |(name, warning): (&String, &Warning)| {
        let is_common = results.values().all(|summary| summary.warnings.contains(warning));
        if is_common { warning.clone() } else { warning.in_context(&format!("In {name}")) }
    };
    named.map(label).collect()
}
