//! The studies as the library offers them. Each result hides the study's own type, which so stays free to change.

use crate::{
    error::Error,
    measure::{Estimate, Summary, Verdict},
    scenario::Scenario,
    study::{self, Runner},
    warning::Warning,
};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

fn ask<T>(scenario: &Scenario, study: impl FnOnce(&Runner, &Scenario) -> Result<T, Error>) -> Result<T, Error> {
    study::check_questions(scenario)?;
    study(&Runner::new(study::DEFAULT_MAX_IN_FLIGHT, &()), scenario)
}

fn by_name<T>(map: &IndexMap<String, T>) -> impl Iterator<Item = (&str, &T)> {
    map.iter().map(|(name, item)| (name.as_str(), item))
}

fn as_text(value: &Value) -> String {
    match toml::Value::try_from(value) {
        Ok(toml::Value::String(text)) => text,
        Ok(other) => other.to_string(),
        Err(_) => value.to_string(),
    }
}

/// Simulates a scenario, with its replications in parallel on the current rayon pool.
///
/// One version gives the same result for the same scenario, on any number of threads. So do all other studies.
pub fn run(scenario: &Scenario) -> Result<Summary, Error> {
    ask(scenario, study::summarize)
}

/// Simulates every combination in `[sweep]`, for each variant. All results are held in memory.
pub fn sweep(scenario: &Scenario) -> Result<Sweep, Error> {
    ask(scenario, study::sweep::in_memory).map(|(points, warnings)| Sweep { points, warnings })
}

/// The result of [`sweep`].
#[derive(Debug, Clone, Serialize)]
pub struct Sweep {
    points: Vec<study::Point>,
    #[serde(skip)]
    warnings: Vec<Warning>,
}

impl Sweep {
    /// Each point's summary, or why it cannot be run. They come by variant, and then by each swept path in turn, the
    /// last one changing fastest.
    pub fn results(&self) -> impl Iterator<Item = Result<&Summary, &str>> {
        self.points.iter().map(|point| point.result.as_ref().ok_or(point.invalid.as_deref().unwrap_or_default()))
    }

    /// Each point's variant, in the order of [`results`](Self::results). It is `base` in a scenario without variants.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.points.iter().map(|point| point.variant.as_str())
    }

    /// Each point's value of a swept path, as [`Scenario::set`] takes it, in the order of [`results`](Self::results).
    /// `None` for any other path.
    pub fn values(&self, path: &str) -> Option<Vec<String>> {
        self.points.iter().map(|point| point.settings.get(path).map(as_text)).collect()
    }

    /// Reasons to doubt the results, each with the number of points that have it.
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}

/// Simulates the variants of a scenario on identical requests. The first is the baseline.
pub fn compare(scenario: &Scenario) -> Result<Comparison, Error> {
    ask(scenario, study::compare).map(Comparison)
}

/// Compares shared queues, the baseline `shared`, with a queue for each instance, the variant `separate`.
pub fn compare_sharing(scenario: &Scenario) -> Result<Comparison, Error> {
    ask(scenario, study::compare_sharing).map(Comparison)
}

/// The result of [`compare`] and of [`compare_sharing`].
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Comparison(study::Comparison);

impl Comparison {
    /// Each variant with its summary, the baseline first.
    pub fn variants(&self) -> impl Iterator<Item = (&str, &Summary)> {
        by_name(&self.0.variants)
    }

    /// A variant minus the baseline, over all requests and paired by replication. `figure` is named as in
    /// [`Stats`](crate::Stats), such as `"p99_ms"`. `None` for the baseline, and for a name that the result lacks.
    pub fn difference(&self, variant: &str, figure: &str) -> Option<Estimate> {
        let mut all = self.0.differences.get(variant)?.total.iter();
        all.find(|(metric, _)| serde_json::json!(metric) == figure).map(|(_, difference)| *difference)
    }

    /// Reasons to doubt the results.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.all_warnings()
    }
}

/// Tries each variant, at each load of `[stress]`, under each failure that the scenario can have.
pub fn stress(scenario: &Scenario) -> Result<StressMatrix, Error> {
    ask(scenario, study::stress).map(StressMatrix)
}

/// The result of [`stress`].
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct StressMatrix(study::Matrix);

impl StressMatrix {
    /// Each cell's verdict: by variant, then by load, then by stress.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        self.0.cells.iter().map(|cell| cell.verdict)
    }

    /// Each cell's variant, in the order of [`verdicts`](Self::verdicts).
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        self.0.cells.iter().map(|cell| cell.variant.as_str())
    }

    /// Each cell's load, as a multiple of its variant's own, in the order of [`verdicts`](Self::verdicts).
    pub fn loads(&self) -> impl Iterator<Item = f64> {
        self.0.cells.iter().map(|cell| cell.load)
    }

    /// Each cell's stress, such as `crash:web`, in the order of [`verdicts`](Self::verdicts).
    pub fn stresses(&self) -> impl Iterator<Item = &str> {
        self.0.cells.iter().map(|cell| cell.stress.as_str())
    }

    /// Whether `threadsim stress --strict` would pass: every cell is met, and no warning puts that in doubt.
    pub fn passes(&self) -> bool {
        self.0.passes()
    }

    /// Reasons to doubt the verdicts.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.warnings.clone()
    }
}

/// Finds the cheapest settings within `[size.vary]` that meet every SLO.
pub fn size(scenario: &Scenario) -> Result<Sizing, Error> {
    ask(scenario, study::size).map(|(answer, sized)| Sizing { answer, sized })
}

/// The result of [`size`].
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Sizing {
    answer: study::Sizing,
    #[serde(skip)]
    sized: Scenario,
}

impl Sizing {
    /// The scenario with the settings that were found, and with the seed and the replications that confirmed them.
    /// `None` where no settings meet every SLO.
    pub fn scenario(&self) -> Option<&Scenario> {
        self.answer.feasible.then_some(&self.sized)
    }

    /// The value that was found for a path, as [`Scenario::set`] takes it. `None` where no settings meet every SLO,
    /// and for a path that was not varied.
    pub fn setting(&self, path: &str) -> Option<String> {
        self.answer.settings.get(path).filter(|_| self.answer.feasible).map(as_text)
    }

    /// Each variant of `size.under` with its summary: at the settings that were found, or else at the nearest miss.
    pub fn results(&self) -> impl Iterator<Item = (&str, &Summary)> {
        by_name(&self.answer.results)
    }

    /// Reasons to doubt the answer.
    pub fn warnings(&self) -> Vec<Warning> {
        self.answer.all_warnings()
    }
}

/// Finds the highest load that meets every SLO.
pub fn headroom(scenario: &Scenario) -> Result<Headroom, Error> {
    ask(scenario, study::headroom).map(Headroom)
}

/// The result of [`headroom`].
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Headroom(study::Headroom);

impl Headroom {
    /// The highest `run.load` that meets every SLO. `None` where none does.
    pub fn load(&self) -> Option<f64> {
        self.0.load
    }

    /// The SLO that breaks just above that load. `None` where none broke at any load that could be run.
    pub fn first_missed(&self) -> Option<&str> {
        self.0.first_missed.as_deref()
    }

    /// The summary at that load, or else at the lowest that was tried.
    pub fn result(&self) -> &Summary {
        &self.0.result
    }

    /// Reasons to doubt the answer.
    pub fn warnings(&self) -> Vec<Warning> {
        self.0.all_warnings()
    }
}

/// Finds the demands that reproduce the scenario's `[measurements]`.
pub fn calibrate(scenario: &Scenario) -> Result<Calibration, Error> {
    ask(scenario, study::calibrate).map(|(answer, calibrated)| Calibration { answer, calibrated })
}

/// The result of [`calibrate`].
#[derive(Debug, Clone, Serialize)]
#[serde(transparent)]
pub struct Calibration {
    answer: study::Calibration,
    #[serde(skip)]
    calibrated: Scenario,
}

impl Calibration {
    /// The scenario with the values that were found. Studies of it warn where they go beyond the measurements.
    pub fn scenario(&self) -> &Scenario {
        &self.calibrated
    }

    /// The most requests a second that can be served, with the range over the fits that are about as good. `None`
    /// where the measurements cannot tell.
    pub fn capacity_per_s(&self) -> Option<Estimate> {
        self.answer.capacity_known.then_some(self.answer.capacity_per_s)
    }

    /// Reasons to doubt the calibration.
    pub fn warnings(&self) -> Vec<Warning> {
        self.answer.warnings.clone()
    }
}
