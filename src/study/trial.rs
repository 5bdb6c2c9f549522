//! Whether a model meets its SLOs, with replications spent only while that is in doubt.

use super::{Binding, Runner, runner::replication_cap};
use crate::{
    error::Result,
    measure::{Metric, Pooled, Summary, TargetResult, Verdict},
    model::Model,
    scenario::{Fault, Scenario},
    warning::{Code, Warning},
};

/// How much evidence a verdict needs, in multiples of `run.replications`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Effort {
    /// For a point that has failed elsewhere, and needs only a rough distance.
    Glance,
    /// For the many points of a search: any clear verdict ends it.
    Screen,
    /// For a point that is shown to the user: at least the scenario's own replications.
    Examine,
    /// For an answer: the same, and more replications while the verdict is unclear.
    Confirm,
    /// For the loads near the answer of `headroom`, where every unclear verdict lowers that answer.
    Resolve,
}

/// Where replications are short, a trial may exceed its usual cap until it has simulated this many requests.
const BUDGET: f64 = 1e7;
/// A random event must be expected this often before its effect is trusted: the usual size for a normal approximation.
const MIN_EVENTS: f64 = 30.0;

pub(super) struct Trial {
    pub pooled: Pooled,
    pub summary: Summary,
}

pub(crate) fn require_slos(scenario: &Scenario, model: &Model) -> Result<()> {
    if model.slos.is_empty() {
        let fix = r#"add one, such as [slos.all] with p99 = "500ms""#;
        return Err(scenario.explain(Fault::new("slos", "there is no SLO to meet", fix)));
    }
    Ok(())
}

/// For the answer of a search in which only threads can run out.
pub(super) fn no_resources() -> Warning {
    let message = "The scenario has no shared CPU and no pool, so nothing penalises more threads or more load. Add cores \
                   and the database's pool, and a split or steps that use them, before trusting a larger limit.";
    Warning::new(Code::NoResources, message)
}

impl Trial {
    pub fn hold(runner: &Runner, model: &Model, effort: Effort, with_series: bool) -> Result<Self> {
        let max = replication_cap(model).max(2);
        let usual = model.plan.replications.max(5).min(max);
        let frequencies = model.event_frequencies().into_values().filter(|(_, share)| *share > 1e-4);
        let for_events = frequencies.map(|(count, _)| (MIN_EVENTS / count).ceil() as u32).max().unwrap_or(0).min(max);
        let in_budget = (BUDGET / model.expected_requests()) as u32;
        // The caps are chosen to bound the work. `benefit` is in standard errors: see `is_hopeless`.
        let (min_to_miss, min_to_meet, usual_cap, benefit) = match effort {
            Effort::Glance => (2, 2, 2, 0.0),
            Effort::Screen => (2, for_events.max(4), 8 * usual, 1.0),
            Effort::Examine => (usual, for_events.max(usual), 8 * usual, 1.0),
            Effort::Confirm => (usual, for_events.max(usual), 32 * usual, 2.0),
            Effort::Resolve => (usual, for_events.max(usual), in_budget.max(8 * usual), 2.5),
        };
        let usual_cap = if effort == Effort::Glance { usual_cap } else { usual_cap.max(4 * for_events) };
        let (mut pooled, mut count) = (Pooled::new(model), min_to_miss);
        loop {
            runner.extend(model, &mut pooled, count, with_series)?;
            let summary = pooled.summary(model);
            let doubts = || targets(&summary).map(|(_, target)| target).filter(|target| target.verdict != Verdict::Met);
            // A target that is far from being missed needs only samples, however short the replications are.
            let lacks_samples =
                doubts().all(|target| target.measured.value.is_some_and(|value| value < target.target / 2.0));
            let cap =
                max.min(if lacks_samples && effort != Effort::Glance { usual_cap.max(in_budget) } else { usual_cap });
            let is_settled = match summary.verdict() {
                Some(Verdict::Met) => count >= min_to_meet,
                Some(Verdict::Unclear) => {
                    summary.is_too_good() || doubts().any(|target| is_hopeless(target, count, cap, benefit))
                }
                _ => true,
            };
            if is_settled || count >= cap {
                return Ok(Self { pooled, summary });
            }
            count = (2 * count).min(if count < min_to_meet { min_to_meet } else { cap }).min(cap);
        }
    }

    pub fn is_met(&self) -> bool {
        self.summary.verdict() == Some(Verdict::Met)
    }
}

/// Whether the target would stay unclear at `cap` replications even if its estimate fell by `benefit` standard errors.
fn is_hopeless(target: &TargetResult, count: u32, cap: u32, benefit: f64) -> bool {
    let measured = target.measured;
    let (Some(value), Some((low, high))) = (measured.value, measured.low.zip(measured.high)) else {
        return count >= 16;
    };
    // A 95% interval is 2t standard errors wide, and Student's t is 2.26 for ten replications. Two replications say so
    // little about the spread that their error is taken as twice what t = 12.7 would give.
    let standard_error = (high - low) / if count > 2 { 4.5 } else { 12.0 };
    let at_cap = value - benefit * standard_error + 2.0 * standard_error * (f64::from(count) / f64::from(cap)).sqrt();
    target.target == 0.0 || at_cap > target.target
}

fn targets(summary: &Summary) -> impl Iterator<Item = (&String, &TargetResult)> {
    summary.slos.iter().flat_map(|(name, slo)| slo.targets.iter().map(move |target| (name, target)))
}

/// A measured value as a multiple of its target.
fn pressure(target: &TargetResult) -> f64 {
    target.measured.value.map_or(1e6, |value| (value + 1e-9) / (target.target + 1e-9))
}

/// How far a result is from meeting its SLOs: zero if it does, and smaller as it gets nearer.
pub(super) fn shortfall(summary: &Summary) -> f64 {
    let unmet = targets(summary).map(|(_, target)| target).filter(|target| target.verdict != Verdict::Met);
    // An error rate moves by decades where a latency moves by a factor of two.
    let weight = |target: &TargetResult| if target.metric == Metric::ErrorRate { 0.5 } else { 1.0 };
    let distance: f64 = unmet.map(|target| 0.01 + weight(target) * (pressure(target) / 0.9).ln().max(0.0)).sum();
    distance + f64::from(summary.is_too_good())
}

/// The target that is furthest beyond its limit in any of these results, or else nearest to it.
pub(super) fn binding<'a>(results: impl IntoIterator<Item = (&'a String, &'a Summary)>) -> Option<Binding> {
    let all = results
        .into_iter()
        .flat_map(|(variant, summary)| targets(summary).map(move |(slo, target)| (variant, slo, target)));
    let worse =
        |a: &TargetResult, b: &TargetResult| a.verdict.cmp(&b.verdict).then(pressure(a).total_cmp(&pressure(b)));
    let (variant, slo, &TargetResult { metric, target, measured, verdict }) = all.max_by(|a, b| worse(a.2, b.2))?;
    Some(Binding { variant: variant.clone(), slo: slo.clone(), metric, target, measured, verdict })
}
