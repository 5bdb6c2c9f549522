//! The highest load that meets every SLO, by doubling and then by bisection.

use super::{
    BASE, Binding, Headroom, Run, Runner, bottleneck,
    case::{Case, near_collapse},
    load::{at_load, users_at_unit_load},
    measured, runnable,
    trial::{self, Effort, Trial},
};
use crate::{
    error::{Error, Result},
    measure::Verdict,
    model::Model,
    scenario::{Key, Scenario},
    sort::Sort,
    text::significant,
    warning::{Code, Warning},
};

/// How far from the scenario's own load the search goes, in doublings.
const MAX_DOUBLINGS: u32 = 10;
/// Above this many requests in a replication, the search stops rising.
const MAX_REQUESTS_TO_PROBE: f64 = 2e7;
const RESOLUTION: f64 = 1.008;
const SLOWER: f64 = 1.1;
/// For the answer with slower requests, and near a collapse. The last halving costs the most, so it is left out.
const ROUGH_RESOLUTION: f64 = 1.016;
/// A load this much higher is one step away from the answer.
const STEP: f64 = 1.03;

/// More replications than this would not change the look of a plot.
const MAX_PLOTTED: u32 = 40;

struct Search<'a> {
    runner: &'a Runner<'a>,
    scenario: &'a Scenario,
    present: &'a Model,
    /// Each load that was tried.
    probes: Vec<(f64, Trial)>,
    /// The lowest load that could not be simulated, and why.
    obstacle: Option<(f64, Error)>,
    /// Whether each load must also be clear of a rare collapse, which is costly to show.
    is_near_collapse: bool,
}

/// The loads around the answer, as far as they are known.
#[derive(Clone, Copy, Default)]
struct Bracket {
    met: Option<f64>,
    /// `met`, or else a load that is unclear only for want of requests. More load brings more of them.
    low: Option<f64>,
    broken: Option<f64>,
}

impl<'a> Search<'a> {
    fn new(runner: &'a Runner<'a>, scenario: &'a Scenario, present: &'a Model) -> Self {
        Self { runner, scenario, present, probes: Vec::new(), obstacle: None, is_near_collapse: false }
    }

    /// The nearest load that is worth trying: one of three digits, or of whole users.
    fn rounded(&self, load: f64) -> f64 {
        users_at_unit_load(self.present).map_or(significant(load, 3), |users| (load * users).round().max(1.0) / users)
    }

    /// The load to try that is `factor` times `load`, or else the next user in that direction.
    fn moved(&self, load: f64, factor: f64) -> f64 {
        let one_user = users_at_unit_load(self.present).map_or(0.0, f64::recip);
        self.rounded(if factor > 1.0 {
            (load * factor).max(load + one_user)
        } else {
            (load * factor).min(load - one_user)
        })
    }

    fn case(&self, load: f64) -> Result<Case> {
        Ok(Case { scenario: at_load(self.scenario, self.present, load)?, stress: None, fresh: 0 })
    }

    fn trial(&self, load: f64) -> Result<Trial> {
        let case = self.case(load)?;
        // Between nearer loads, chance would hide the slope.
        let below = self.probes.iter().filter(|(tried, _)| tried * STEP < load).max_by(|a, b| a.0.total_cmp(&b.0));
        let below = below.map(|(tried, trial)| (&trial.summary, load / tried));
        let mut trial = Trial::hold_near(self.runner, runnable(&case.scenario)?, Effort::Resolve, below)?;
        if self.is_near_collapse {
            case.look_for_collapse(self.runner, &mut trial)?;
        }
        Ok(trial)
    }

    fn probe(&mut self, load: f64, bracket: &mut Bracket) {
        let trial = match self.trial(load) {
            Ok(trial) => trial,
            Err(error) => return (self.obstacle, bracket.broken) = (Some((load, error)), Some(load)),
        };
        let summary = &trial.summary;
        let is_thin =
            summary.verdict() == Some(Verdict::Unclear) && trial::lacks_samples(summary) && !gives_way(&trial);
        if trial.is_met() {
            (bracket.met, bracket.low) = (Some(load), Some(load));
        } else if is_thin && bracket.met.is_none() {
            bracket.low = Some(load);
        } else {
            bracket.broken = Some(load);
        }
        self.probes.retain(|(tried, _)| *tried != load);
        self.probes.push((load, trial));
    }

    /// Moves from `load` by `stride`, and then by its square up to a factor of two, until the verdict changes.
    fn widen(&mut self, mut bracket: Bracket, mut load: f64, mut stride: f64) -> Bracket {
        for step in 0..=MAX_DOUBLINGS {
            self.probe(load, &mut bracket);
            let is_heavy =
                self.probes.last().is_some_and(|(_, it)| it.model.expected_requests() > MAX_REQUESTS_TO_PROBE);
            let next = match (bracket.low, bracket.broken) {
                (None, _) => self.moved(load, stride.recip()),
                (_, None) if !is_heavy || step == 0 => self.moved(load, stride),
                _ => break,
            };
            if next == load {
                break;
            }
            (load, stride) = (next, (stride * stride).min(2.0));
        }
        bracket
    }

    /// Until the two ends are at most a factor of `resolution` apart.
    fn narrow(&mut self, mut bracket: Bracket, resolution: f64) -> Bracket {
        while let Some((low, high)) = bracket.low.zip(bracket.broken) {
            let middle = self.rounded((low * high).sqrt());
            if high / low < resolution || middle <= low || middle >= high {
                break;
            }
            self.probe(middle, &mut bracket);
        }
        bracket
    }

    fn solve(&mut self, start: f64, stride: f64, resolution: f64) -> Result<Bracket> {
        let bracket = self.widen(Bracket::default(), start, stride);
        let bracket = self.narrow(bracket, resolution);
        let Some(load) = bracket.met else { return Ok(bracket) };
        let case = self.case(load)?;
        let (_, trial) = self.probes.iter_mut().find(|(tried, _)| *tried == load).expect("a met load was tried");
        case.look_for_collapse(self.runner, trial)?;
        if trial.is_met() {
            return Ok(bracket);
        }
        self.is_near_collapse = true;
        let lower = self.moved(load, STEP.recip());
        let bracket = self.widen(Bracket { broken: Some(load), ..Bracket::default() }, lower, STEP);
        Ok(self.narrow(bracket, ROUGH_RESOLUTION))
    }

    /// Warns unless the load one step above `met` clearly fails.
    fn doubt_above(&mut self, met: f64) -> Option<Warning> {
        let above = self.moved(met, STEP);
        let fails = |(load, trial): &(f64, Trial)| {
            (met..=above).contains(load) && (trial.summary.verdict() == Some(Verdict::Missed) || gives_way(trial))
        };
        if !self.probes.iter().any(|probe| fails(probe) || probe.0 == above) {
            self.probe(above, &mut Bracket::default());
        }
        let message = format!(
            "A load of {} does not clearly miss an SLO either, so the headroom may be more than 3% greater. Raise \
             run.duration or run.replications.",
            significant(above, 4)
        );
        (!self.probes.iter().any(fails)).then(|| Warning::new(Code::Imprecise, message))
    }

    fn warnings(&self, bracket: Bracket, (load, answer): &(f64, Trial)) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let obstacle =
            self.obstacle.as_ref().filter(|(load, _)| Some(*load) == bracket.broken && bracket.met.is_some());
        if let Some((load, error)) = obstacle {
            let message =
                format!("A load of {load} could not be simulated, so the headroom may be greater: {}", error.cause());
            warnings.push(Warning::new(Code::SearchStopped, message));
        } else if bracket.broken.is_none() && bracket.met.is_some() {
            let message =
                format!("No SLO broke up to a load of {load}. Check that the scenario has the limits that matter.");
            warnings.push(Warning::new(Code::SearchStopped, message));
        }
        if let (None, Some(low)) = (bracket.met, bracket.low) {
            let message = format!(
                "Up to a load of {} no SLO is missed, but the runs have too few requests to show that all are met. Raise \
                 run.duration or run.max_replications.",
                significant(low, 4)
            );
            warnings.push(Warning::new(Code::Imprecise, message));
        }
        let is_next = |tried: f64| bracket.met.is_some() && tried > *load && tried <= self.moved(*load, SLOWER);
        let collapsed = self.probes.iter().find(|(tried, trial)| is_next(*tried) && trial.summary.collapsed > 0);
        let collapsed = collapsed.map(|(load, _)| near_collapse(&format!("at a load of {}", significant(*load, 4))));
        warnings.extend(collapsed.or(answer.summary.warnings.iter().find(|it| it.is(Code::NearCollapse)).cloned()));
        warnings.extend((!self.present.has_resources()).then(trial::no_resources));
        warnings.extend(answer.summary.extrapolation().cloned());
        warnings.extend(trial::caveats(&answer.summary));
        warnings
    }
}

/// Whether it is not met for a reason that more requests would not change.
fn gives_way(trial: &Trial) -> bool {
    let summary = &trial.summary;
    !trial.is_met() && (summary.is_too_good() || summary.collapsed > 0 || summary.has_warning(Code::NearCollapse))
}

/// The answer with 10% more demand, found near `load`, which is the answer without.
fn load_if_slower(search: &Search, load: f64) -> Result<Option<f64>> {
    let mut slower = search.scenario.clone();
    slower.set_key(Key::Demand, SLOWER * search.present.plan.demand)?;
    let mut search =
        Search { is_near_collapse: search.is_near_collapse, ..Search::new(search.runner, &slower, search.present) };
    let stride = if search.is_near_collapse { STEP } else { SLOWER };
    Ok(search.solve(search.rounded(load / SLOWER), stride, ROUGH_RESOLUTION)?.met)
}

pub(crate) fn headroom(runner: &Runner, scenario: &Scenario) -> Result<Headroom> {
    let present = runnable(scenario)?;
    trial::require_slos(scenario, &present)?;
    let mut search = Search::new(runner, scenario, &present);
    let start =
        if users_at_unit_load(&present).is_some() { search.rounded(present.plan.load) } else { present.plan.load };
    let bracket = search.solve(start, 2.0, RESOLUTION)?;
    let Bracket { met, broken, .. } = bracket;
    // Where the search ended before any SLO broke, a second one would only run into the same end.
    let load_if_slower = match met.zip(broken).filter(|_| search.obstacle.is_none()) {
        Some((load, _)) => load_if_slower(&search, load)?,
        None => None,
    };
    let mut warnings = Vec::from_iter(met.zip(broken).and_then(|(load, _)| search.doubt_above(load)));

    runner.check_cancelled()?;
    search.probes.order_by(|a, b| a.0.total_cmp(&b.0));
    let Some(answer) = search.probes.iter().find(|(tried, _)| met.is_none_or(|load| *tried == load)) else {
        return Err(search
            .obstacle
            .map_or_else(|| Error::unfinished("no load could be simulated"), |(_, error)| error));
    };
    let beyond = search.probes.iter().find(|(tried, it)| met.is_none_or(|load| *tried > load) && !it.is_met());
    let binding = beyond.and_then(|(_, trial)| Binding::worst(Binding::all(BASE, &trial.summary)));
    warnings.extend(search.warnings(bracket, answer));
    warnings.extend(measured::check_all(runner, scenario)?);

    let (load, Trial { model, summary, .. }) = answer;
    let detailed = search.case(*load)?.with_count(runner, summary.replications.min(MAX_PLOTTED), true)?;
    let mut result = summary.clone();
    result.warnings.retain(|warning| !warning.is(Code::NearCollapse));
    Ok(Headroom {
        load: met,
        first_missed: binding.as_ref().map(|binding| binding.slo.clone()),
        present_load: present.plan.load,
        load_if_slower,
        users: met.and(Some(model.users())).filter(|&users| users > 0),
        peak_per_s: Some(model.inputs()).filter(|it| it.has_peak()).map(|it| it.rates[1]),
        binding,
        bottleneck: beyond.and_then(|(_, trial)| bottleneck::find(&trial.model, &trial.summary)),
        warnings,
        probes: search.probes.iter().map(|(load, trial)| (*load, (&trial.summary).into())).collect(),
        run: Run::new(model, &detailed.pooled, result.clone()),
        result,
    })
}

/// Whether the SLOs hold up to `load`, as far as the measurements can support that.
pub(crate) fn has_headroom(runner: &Runner, scenario: &Scenario, headroom: &Headroom, load: f64) -> Result<bool> {
    let is_contradicted = headroom.warnings.iter().any(|warning| warning.is_one_of(&Code::AGAINST_EVIDENCE));
    if is_contradicted || headroom.load.is_none_or(|highest| highest < load) {
        return Ok(false);
    }
    // The answer may lie far beyond the measurements while the load in question does not.
    let is_beyond = headroom.result.extrapolation().is_some()
        && runner.summarize(&runnable(&at_load(scenario, &runnable(scenario)?, load)?)?)?.extrapolation().is_some();
    Ok(!is_beyond)
}
