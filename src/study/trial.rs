//! Whether a model meets its SLOs, with replications spent only while that is in doubt.

use super::{Binding, Runner, runner::replication_cap};
use crate::{
    error::Result,
    measure::{Estimate, Metric, Pooled, SloResult, Summary, TargetResult, Verdict},
    model::Model,
    scenario::{Fault, Scenario},
    text::significant,
    warning::{Code, Warning},
};

/// The default error rate of an SLO.
const MAX_DEGRADED: f64 = 0.01;

/// How much evidence a verdict needs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// For a point that has failed elsewhere, and needs only a rough distance.
    Glance,
    /// Like `Screen`, but one replication that misses by far ends it.
    Sift,
    /// For the many points of a search: any clear verdict ends it.
    Screen,
    /// For a point next to the answer.
    Examine,
    /// For a result that is shown: the scenario's own replications, and more while the verdict is unclear.
    Judge,
    /// For an answer. It is met only at `STRICT_LEVEL`.
    Confirm,
    /// The same for the loads near the answer of `headroom`, where every unclear verdict lowers that answer.
    Resolve,
}

/// A search looks at several candidates, and at each of them several times. At this one-sided level, fifty such looks
/// at a target that is just missed pass it less than 5% of the time.
const STRICT_LEVEL: f64 = 0.999;
/// The normal quantiles of that level, and of a 95% interval.
const STRICT_Z: f64 = 3.09;
const USUAL_Z: f64 = 2.0;
/// Where replications are short, a trial may exceed its usual cap until it has simulated this many requests.
const BUDGET: f64 = 1e7;
/// A random event must be expected this often before its effect is trusted: the usual size for a normal approximation.
const MIN_EVENTS: f64 = 30.0;

/// The multiples of a target that count as far beyond it, and the errors or slow requests that must show that. These are
/// chosen by trial. They can make an answer a little more costly, but never wrong.
const FAR_LATENCY: f64 = 1.4;
const FAR_ERRORS: f64 = 2.0;
const MIN_WITNESSES: f64 = 15.0;

/// With the step of the bisection, this keeps `headroom` within about 2% of the true load.
const EDGE: f64 = 0.01;
/// In percent of a figure for each percent of load. An error rate of zero would make it infinite.
const MAX_SLOPE: f64 = 10.0;

pub(super) struct Trial {
    pub model: Model,
    pub pooled: Pooled,
    /// Where only the strict level keeps it from being met, with the intervals of that level.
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

/// The replications after which a trial may end.
struct Counts {
    to_miss: u32,
    to_meet: u32,
    usual_cap: u32,
    /// For a target that is far from being missed, and needs only samples.
    cap_for_samples: u32,
    /// In standard errors: see `is_hopeless`.
    benefit: f64,
}

impl Counts {
    /// The caps are chosen to bound the work.
    fn of(model: &Model, effort: Effort) -> Self {
        let (max, own) = (replication_cap(model).max(2), model.plan.replications.max(2));
        let usual = own.clamp(5, 20);
        // Each random event is a window of its own, however small its share of the time.
        let least_share = if model.slos.iter().any(|slo| slo.window.is_some()) { 0.0 } else { 1e-4 };
        let frequencies = model.event_frequencies().into_values().filter(|(_, share)| *share > least_share);
        let for_events = frequencies.map(|(count, _)| (MIN_EVENTS / count).ceil() as u32).max().unwrap_or(0).min(max);
        let in_budget = (BUDGET / model.expected_requests()) as u32;
        let (to_miss, to_meet, cap, benefit) = match effort {
            Effort::Glance => return Self { to_miss: 2, to_meet: 2, usual_cap: 2, cap_for_samples: 2, benefit: 0.0 },
            Effort::Sift | Effort::Screen => (2, 4, 8 * usual, 1.0),
            Effort::Examine => (usual, usual, 8 * usual, 1.0),
            Effort::Judge => (own, own, own.max(8 * usual), 1.0),
            Effort::Confirm => (usual, usual.max(10), (32 * usual).max(2 * own), 2.0),
            Effort::Resolve => (usual, usual.max(10), in_budget.max(8 * usual).max(2 * own), 2.5),
        };
        let usual_cap = cap.max(4 * for_events).min(max);
        let (to_miss, to_meet) = (to_miss.min(max), to_meet.max(for_events).min(max));
        Self { to_miss, to_meet, usual_cap, cap_for_samples: usual_cap.max(in_budget).min(max), benefit }
    }
}

impl Trial {
    pub fn hold(runner: &Runner, model: Model, effort: Effort) -> Result<Self> {
        Self::hold_near(runner, model, effort, None)
    }

    /// `below` is the result of a lower load, and how many times as high this one is. With it, the trial also ends once
    /// the load at which the SLOs break is known to be very near.
    pub fn hold_near(runner: &Runner, model: Model, effort: Effort, below: Option<(&Summary, f64)>) -> Result<Self> {
        let (counts, is_strict) = (Counts::of(&model, effort), matches!(effort, Effort::Confirm | Effort::Resolve));
        let (mut pooled, mut count) = (Pooled::new(&model), counts.to_miss);
        // For a figure near its target. A bisection would otherwise end just where a few lucky replications still pass.
        let to_meet_nearly = counts.to_meet.max(if effort == Effort::Resolve { counts.usual_cap / 16 } else { 0 });
        // A random event can spoil one replication and spare the next.
        if effort <= Effort::Sift && model.event_frequencies().is_empty() {
            runner.extend(&model, &mut pooled, 1, false)?;
            let summary = pooled.summary(&model);
            if misses_by_far(&summary) {
                return Ok(Self { model, pooled, summary });
            }
        }
        loop {
            runner.extend(&model, &mut pooled, count, false)?;
            let usual = pooled.summary(&model);
            let strict =
                (is_strict && verdict(&usual) == Verdict::Met).then(|| pooled.summary_at(&model, STRICT_LEVEL));
            let strict = strict.filter(|strict| verdict(strict) != Verdict::Met);
            let summary = strict.as_ref().unwrap_or(&usual);
            let cap = if lacks_samples(summary) { counts.cap_for_samples } else { counts.usual_cap };
            let z = if is_strict { STRICT_Z } else { USUAL_Z };
            let is_out_of_reach = |((_, _, own), (_, _, usual)): (Located, Located)| {
                own.verdict != Verdict::Met && is_hopeless(usual, count, cap, counts.benefit, z)
            };
            let is_settled = match verdict(summary) {
                Verdict::Met => count >= if is_near(summary) { to_meet_nearly } else { counts.to_meet },
                Verdict::Unclear => summary.is_too_good() || targets(summary).zip(targets(&usual)).any(is_out_of_reach),
                Verdict::Missed => true,
            };
            let is_precise = count >= to_meet_nearly && below.is_some_and(|it| is_at_the_edge(summary, &usual, it));
            if is_settled || is_precise || count >= cap {
                return Ok(Self { model, pooled, summary: strict.unwrap_or(usual) });
            }
            count = (2 * count).min(if count < counts.to_meet { counts.to_meet } else { cap }).min(cap);
        }
    }

    /// With exactly this many replications.
    pub fn with_count(runner: &Runner, model: Model, count: u32, with_series: bool) -> Result<Self> {
        let mut pooled = Pooled::new(&model);
        runner.extend(&model, &mut pooled, count, with_series)?;
        Ok(Self { summary: pooled.summary(&model), model, pooled })
    }

    pub fn is_met(&self) -> bool {
        verdict(&self.summary) == Verdict::Met
    }
}

/// Every study that holds trials has required an SLO.
pub(super) fn verdict(summary: &Summary) -> Verdict {
    summary.verdict().unwrap_or(Verdict::Unclear)
}

/// Whether every target that is not met is far from being missed, so that it needs only more requests.
pub(super) fn lacks_samples(summary: &Summary) -> bool {
    let mut doubts = targets(summary).map(|(.., target)| target).filter(|target| target.verdict != Verdict::Met);
    doubts.all(|target| target.measured.value.is_none_or(|value| value < target.target / 2.0))
}

fn is_near(summary: &Summary) -> bool {
    targets(summary).any(|(.., it)| pressure(it.measured.value, it.target) > 0.8 && it.measured.low != it.measured.high)
}

/// Whether each target that is not met has an interval that a change of `EDGE` in the load would cross. The slope is taken
/// from below, where the curve is flatter, so this errs towards more replications.
fn is_at_the_edge(summary: &Summary, usual: &Summary, (below, factor): (&Summary, f64)) -> bool {
    let all = targets(summary).zip(targets(usual)).zip(targets(below));
    let mut unmet = all.filter(|(((.., own), _), _)| own.verdict != Verdict::Met).peekable();
    unmet.peek().is_some()
        && unmet.all(|(((_, slo, _), (.., here)), (.., lower))| {
            let Estimate { value: Some(value), high: Some(high), .. } = here.measured else { return false };
            let slope = lower.measured.value.map_or(0.0, |lower| ((value / lower).ln() / factor.ln()).min(MAX_SLOPE));
            let margin = (high - value) * STRICT_Z / USUAL_Z;
            slo.window_s.is_none() && value + margin > here.target && margin < EDGE * slope * value
        })
}

/// Whether one replication is enough to give a point up. The worst of many windows is high by chance, so it cannot tell.
fn misses_by_far(summary: &Summary) -> bool {
    targets(summary).any(|(_, slo, target)| {
        let stats = summary.of_request(slo.request.as_deref());
        let value = if slo.window_s.is_some() { stats.get(target.metric).value } else { target.measured.value };
        let (factor, witnesses) = match target.metric {
            Metric::ErrorRate => (FAR_ERRORS, (stats.offered - stats.ok) as f64),
            latency => (FAR_LATENCY, stats.ok as f64 * latency.share_beyond().unwrap_or(0.01)),
        };
        witnesses >= MIN_WITNESSES && value.is_some_and(|value| value > factor * target.target)
    })
}

/// Whether the target would stay unclear at `cap` replications, with `z` standard errors to spare, even if its estimate
/// fell by `benefit` standard errors.
fn is_hopeless(target: &TargetResult, count: u32, cap: u32, benefit: f64, z: f64) -> bool {
    let measured = target.measured;
    let (Some(value), Some((low, high))) = (measured.value, measured.low.zip(measured.high)) else {
        return count >= 16;
    };
    // A 95% interval is 2t standard errors wide, and Student's t is 2.26 for ten replications. Two replications say so
    // little about the spread that their error is taken as twice what t = 12.7 would give.
    let standard_error = (high - low) / if count > 2 { 4.5 } else { 12.0 };
    let at_cap = value - benefit * standard_error + z * standard_error * (f64::from(count) / f64::from(cap)).sqrt();
    target.target == 0.0 || at_cap > target.target
}

/// A target with its SLO, and that SLO's name.
type Located<'a> = (&'a String, &'a SloResult, &'a TargetResult);

fn targets(summary: &Summary) -> impl Iterator<Item = Located<'_>> {
    summary.slos.iter().flat_map(|(name, slo)| slo.targets.iter().map(move |target| (name, slo, target)))
}

/// A measured value as a multiple of its target.
fn pressure(value: Option<f64>, target: f64) -> f64 {
    value.map_or(1e6, |value| (value + 1e-9) / (target + 1e-9))
}

/// How far a result is from meeting its SLOs: zero if it does, and smaller as it gets nearer.
pub(super) fn shortfall(summary: &Summary) -> f64 {
    if verdict(summary) == Verdict::Met {
        return 0.0;
    }
    let unmet = targets(summary).map(|(.., target)| target).filter(|target| target.verdict != Verdict::Met);
    // An error rate moves by decades where a latency moves by a factor of two.
    let weight = |target: &TargetResult| if target.metric == Metric::ErrorRate { 0.5 } else { 1.0 };
    let distance = |it: &TargetResult| 0.01 + weight(it) * (pressure(it.measured.value, it.target) / 0.9).ln().max(0.0);
    let collapsed = f64::from(summary.collapsed) / f64::from(summary.replications);
    unmet.map(distance).sum::<f64>().max(0.01) + collapsed + f64::from(summary.is_too_good())
}

impl Binding {
    /// Every target of a result, which is that of `variant`.
    pub(super) fn all<'a>(variant: &'a str, summary: &'a Summary) -> impl Iterator<Item = Self> {
        targets(summary).map(move |(name, slo, target)| {
            let collapses = slo.targets.iter().all(|target| target.verdict < slo.verdict);
            Self {
                variant: variant.into(),
                stress: None,
                load: 1.0,
                slo: name.clone(),
                metric: target.metric,
                target: target.target,
                measured: target.measured,
                verdict: if collapses { slo.verdict } else { target.verdict },
                window_start_s: target.window_start_s,
                collapses,
            }
        })
    }

    /// Its figure as a multiple of its target.
    pub(super) fn pressure(&self) -> f64 {
        pressure(self.measured.value, self.target)
    }

    /// The one that is furthest beyond its limit, or else nearest to it.
    pub(super) fn worst(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter().max_by(|a, b| a.verdict.cmp(&b.verdict).then(a.pressure().total_cmp(&b.pressure())))
    }
}

/// What an answer's SLOs do not show: fallbacks, which count as ok, and an autoscaler's start.
pub(super) fn caveats(summary: &Summary) -> impl Iterator<Item = Warning> {
    let share = summary.total.degraded as f64 / summary.total.ok.max(1) as f64;
    let message = format!(
        "{}% of the ok requests needed a fallback, and the SLOs count them as good. To limit that, give the called \
         request type an SLO with an error_rate.",
        significant(100.0 * share, 2)
    );
    let degraded = (share > MAX_DEGRADED).then(|| Warning::new(Code::Degraded, message));
    degraded.into_iter().chain(summary.warnings.iter().filter(|it| it.is(Code::UnsettledStart)).cloned())
}
