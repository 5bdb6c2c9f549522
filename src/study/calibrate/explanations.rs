//! The fits that explain the measurements about equally well, the one that is chosen, and the capacity that they give.

use super::{
    fitter::{Fitter, each},
    outlook::{MAX_CAPACITY, Outlook},
    solution::{Candidate, Solution},
    unknowns::Unknowns,
};
use crate::{
    error::Result,
    measure::Estimate,
    scenario::Scenario,
    sort::Sort,
    study::{Runner, measured::Stage},
};

/// A resource is named only if no other comes within this many times the usual tolerance. A CPU and a pool differ in
/// the shape of the latencies, which the model follows only roughly.
const TOLERANCE_TO_NAME: f64 = 2.5;
/// The chosen fit's capacity aims at the middle of the range, but at no more than this times its lower end.
const CAUTION: f64 = 1.1;
/// The error in a capacity that all fits share, from the model's form: without contention, and with it. These are
/// about the largest that servers with known demands showed.
const FORM_ERROR: [f64; 2] = [0.06, 0.08];

pub(super) struct Explanations {
    /// The chosen one first.
    pub points: Vec<Vec<f64>>,
    /// It has no upper end where one of the points never saturates.
    pub capacity: Estimate,
    /// Of those points, and then of the further ones that a named resource must beat.
    pub outlooks: Vec<Outlook>,
    /// The highest measured one.
    pub rate: f64,
}

impl Explanations {
    pub fn find(runner: &Runner, scenario: &Scenario, unknowns: &dyn Unknowns, stages: &[Stage]) -> Result<Self> {
        let mut solution = Solution::find(&Fitter::rough(runner, unknowns, stages))?;
        solution.explore()?;
        let top = &stages[stages.len() - 1];
        let rate = match top.measurement.rate() {
            Some(rate) => rate,
            None => {
                let seen = top.observe(runner, &top.model(&unknowns.changes(&solution.best().fit.point))?, 0)?;
                seen.summary.total.throughput_per_s.value.unwrap_or(0.0).max(1e-6)
            }
        };
        let outlook = |point: &[f64]| Outlook::of(runner, scenario, &unknowns.changes(point), rate);
        let mut candidates = solution.within(TOLERANCE_TO_NAME);
        candidates.order_by_key(|candidate| solution.excess(candidate) > 1.0);
        let mut outlooks = each(&candidates, &|candidate| outlook(&candidate.fit.point))?;
        let all = candidates.into_iter().zip(outlooks.iter().map(|outlook| outlook.capacity));
        let good: Vec<(&Candidate, f64)> = all.filter(|(candidate, _)| solution.excess(candidate) <= 1.0).collect();

        let chosen = choose(&solution, &good);
        let point = solution.settle(chosen)?;
        outlooks.insert(0, outlook(&point)?);
        let value = outlooks[0].capacity;
        let Estimate { low, high, .. } = spread(good.iter().map(|(_, capacity)| *capacity).chain([value]));
        let reach = |end: f64| (end - value).hypot(FORM_ERROR[usize::from(chosen.adds.is_some())] * value);
        let high = high.filter(|high| *high < 0.9 * MAX_CAPACITY * rate).map(|high| value + reach(high));
        let capacity = Estimate { value: Some(value), low: low.map(|low| (value - reach(low)).max(0.0)), high };
        let points = [point].into_iter().chain(good.iter().map(|(candidate, _)| candidate.fit.point.clone())).collect();
        Ok(Self { points, capacity, outlooks, rate })
    }
}

/// Chance decides which of several good fits is the best. One with a middling capacity is least far from them all.
/// It has contention only if the best has.
fn choose<'a>(solution: &'a Solution, good: &[(&'a Candidate, f64)]) -> &'a Candidate {
    let (low, high) = good.iter().fold((f64::INFINITY, 0.0_f64), |(low, high), (_, it)| (low.min(*it), high.max(*it)));
    let aim = low.midpoint(high).min(CAUTION * low);
    // A difference of 1% is no reason to prefer a worse fit.
    let off_aim = |capacity: f64| (capacity - aim) / (aim - 0.99 * low).max(1e-12);
    let cost = |(candidate, capacity): &&(&Candidate, f64)| solution.excess(candidate) + off_aim(*capacity).powi(2);
    let allowed = good.iter().filter(|(candidate, _)| candidate.adds.is_none() || solution.best().adds.is_some());
    allowed.min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(solution.best(), |(candidate, _)| candidate)
}

/// The first value, and the range of all.
pub(super) fn spread(values: impl Iterator<Item = f64> + Clone) -> Estimate {
    Estimate { value: values.clone().next(), low: values.clone().reduce(f64::min), high: values.reduce(f64::max) }
}
