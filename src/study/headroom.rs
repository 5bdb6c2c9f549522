//! The highest load that meets every SLO, by doubling and then by bisection.

use super::{
    BASE, Headroom, Run, Runner, bottleneck, measured, runnable,
    trial::{self, Effort, Trial},
};
use crate::{
    error::{Error, Result},
    measure::{Pooled, Verdict},
    model::{Arrivals, Model, replayed},
    scenario::{Key, Scenario},
    sort::Sort,
    units::Span,
    warning::{Code, Warning},
};

/// How far from the scenario's own load the search goes, in doublings.
const MAX_DOUBLINGS: u32 = 10;
/// Above this many requests in a replication, the search stops rising.
const MAX_REQUESTS_TO_PROBE: f64 = 2e7;
const RESOLUTION: f64 = 1.008;
const SLOWER: f64 = 1.1;
/// For the answer with slower requests. The last halving costs the most, so it is left out.
const ROUGH_RESOLUTION: f64 = 1.016;

struct Probe {
    load: f64,
    model: Model,
    trial: Trial,
}

struct Search<'a> {
    runner: &'a Runner<'a>,
    scenario: &'a Scenario,
    present: &'a Model,
    probes: Vec<Probe>,
    /// The lowest load that could not be simulated, and why.
    obstacle: Option<(f64, Error)>,
}

fn three_digits(load: f64) -> f64 {
    format!("{load:.2e}").parse().unwrap_or(load)
}

impl Search<'_> {
    /// A trace shrinks with the load. The measured stretch shrinks with it, so that the same rows count.
    fn model_at(&self, load: f64) -> Result<Model> {
        let (mut scenario, plan) = (self.scenario.clone(), &self.present.plan);
        scenario.set_key(Key::Load, load)?;
        let has_trace = self.present.sources.iter().any(|source| matches!(source.arrivals, Arrivals::Trace { .. }));
        for (key, time) in [(Key::Warmup, plan.warmup), (Key::Duration, plan.duration)] {
            if has_trace && scenario.get(key).is_some() {
                scenario.set_key(key, replayed(Span(time.0), load / plan.load).to_string())?;
            }
        }
        runnable(&scenario)
    }

    /// Whether `load` meets every SLO.
    fn probe(&mut self, load: f64) -> bool {
        let model = self.model_at(load);
        match model.and_then(|model| {
            Ok(Probe { load, trial: Trial::hold(self.runner, &model, Effort::Resolve, false)?, model })
        }) {
            Ok(probe) => {
                let is_met = probe.trial.is_met();
                self.probes.push(probe);
                is_met
            }
            Err(error) => {
                self.obstacle = Some((load, error));
                false
            }
        }
    }

    /// Warns unless a load 3% above `met` clearly fails.
    fn doubt_above(&mut self, met: f64) -> Option<Warning> {
        let above = three_digits(1.03 * met);
        let fails = |probe: &Probe| {
            let summary = &probe.trial.summary;
            probe.load <= above && (summary.verdict() == Some(Verdict::Missed) || summary.has_warning(Code::Unstable))
        };
        if !self.probes.iter().any(|probe| fails(probe) || probe.load == above) {
            self.probe(above);
        }
        let message = format!(
            "A load of {above} does not clearly miss an SLO either, so the headroom may be more than 3% greater. \
             Raise run.duration or run.replications."
        );
        (!self.probes.iter().any(fails)).then(|| Warning::new(Code::Imprecise, message))
    }

    /// A load that meets the SLOs and a higher one that does not, as far as there are such. The first step from `start`
    /// is by `stride`, and each further one doubles or halves.
    fn bracket(&mut self, start: f64, mut stride: f64) -> (Option<f64>, Option<f64>) {
        let (mut load, mut met, mut broken) = (start, None, None);
        for _ in 0..=MAX_DOUBLINGS {
            *if self.probe(load) { &mut met } else { &mut broken } = Some(load);
            let is_heavy =
                self.probes.last().is_some_and(|probe| probe.model.expected_requests() > MAX_REQUESTS_TO_PROBE);
            match (met, broken) {
                (None, _) => load = three_digits(load / stride),
                (_, None) if !is_heavy || load == start => load = three_digits(load * stride),
                _ => break,
            }
            stride = 2.0;
        }
        (met, broken)
    }

    /// The same, at most a factor of `resolution` apart.
    fn narrow(
        &mut self,
        (mut met, mut broken): (Option<f64>, Option<f64>),
        resolution: f64,
    ) -> (Option<f64>, Option<f64>) {
        while let Some((low, high)) = met.zip(broken) {
            let middle = three_digits((low * high).sqrt());
            if high / low < resolution || middle <= low || middle >= high {
                break;
            }
            *if self.probe(middle) { &mut met } else { &mut broken } = Some(middle);
        }
        (met, broken)
    }
}

/// The answer with 10% more demand, found near `load`, which is the answer without.
fn load_if_slower(runner: &Runner, scenario: &Scenario, present: &Model, load: f64) -> Result<Option<f64>> {
    let mut slower = scenario.clone();
    slower.set_key(Key::Demand, SLOWER * present.plan.demand)?;
    let mut search = Search { runner, scenario: &slower, present, probes: Vec::new(), obstacle: None };
    let bracket = search.bracket(three_digits(load / SLOWER), SLOWER);
    Ok(search.narrow(bracket, ROUGH_RESOLUTION).0)
}

pub(crate) fn headroom(runner: &Runner, scenario: &Scenario) -> Result<Headroom> {
    let present = runnable(scenario)?;
    trial::require_slos(scenario, &present)?;
    let mut search = Search { runner, scenario, present: &present, probes: Vec::new(), obstacle: None };
    let bracket = search.bracket(present.plan.load, 2.0);
    let (met, broken) = search.narrow(bracket, RESOLUTION);
    // Where the search ended before any SLO broke, a second one would only run into the same end.
    let load_if_slower = match met.zip(broken).filter(|_| search.obstacle.is_none()) {
        Some((load, _)) => load_if_slower(runner, scenario, &present, load)?,
        None => None,
    };
    let mut warnings = Vec::from_iter(met.zip(broken).and_then(|(load, _)| search.doubt_above(load)));

    runner.check_cancelled()?;
    let Search { mut probes, obstacle, .. } = search;
    probes.order_by(|a, b| a.load.total_cmp(&b.load));
    let Some(answer) = probes.iter().find(|probe| met.is_none_or(|load| probe.load == load)) else {
        return Err(obstacle.map_or_else(|| Error::unfinished("no load could be simulated"), |(_, error)| error));
    };
    let beyond = probes.iter().find(|probe| met.is_none_or(|load| probe.load > load) && !probe.trial.is_met());
    let binding = beyond.and_then(|probe| trial::binding([(&BASE.into(), &probe.trial.summary)]));
    if let Some((load, error)) = obstacle.filter(|(load, _)| Some(*load) == broken && met.is_some()) {
        let message =
            format!("A load of {load} could not be simulated, so the headroom may be greater: {}", error.cause());
        warnings.push(Warning::new(Code::SearchStopped, message));
    } else if broken.is_none() {
        let message = format!(
            "No SLO broke up to a load of {}. Check that the scenario has the limits that matter.",
            answer.load
        );
        warnings.push(Warning::new(Code::SearchStopped, message));
    }

    warnings.extend((!present.limits.has_resources()).then(trial::no_resources));
    warnings.extend(answer.trial.summary.extrapolation().cloned());
    warnings.extend(measured::check_all(runner, scenario)?);

    let mut detailed = Pooled::new(&answer.model);
    runner.extend(&answer.model, &mut detailed, answer.trial.pooled.replications(), true)?;
    Ok(Headroom {
        load: met,
        first_missed: binding.as_ref().map(|binding| binding.slo.clone()),
        result: answer.trial.summary.clone(),
        present_load: present.plan.load,
        load_if_slower,
        peak_per_s: Some(answer.model.rate_range(0.0)).filter(|(low, high)| *high > 1.1 * low).map(|(_, high)| high),
        binding,
        bottleneck: beyond.and_then(|probe| bottleneck::find(&probe.model, &probe.trial.summary)),
        warnings,
        probes: probes.iter().map(|probe| (probe.load, (&probe.trial.summary).into())).collect(),
        run: Run::new(&answer.model, &detailed, answer.trial.summary.clone()),
    })
}
