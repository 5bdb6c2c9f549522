//! The cheapest settings that meet every SLO in every variant of `under`.

use super::{
    BASE, Binding, Run, Runner, Sizing, StepDown, bottleneck,
    json::to_json_value,
    measured, runnable,
    search::{GridAxis, GridPoint, Search},
    space::Space,
    trial::{self, Effort, Trial},
};
use crate::{
    error::Result,
    measure::Verdict,
    model::Model,
    scenario::{Fault, Key, Scenario, path},
    warning::{Code, Warning},
};
use indexmap::IndexMap;
use std::sync::atomic::{AtomicU64, Ordering};

/// Each winner that fails on fresh seeds is ruled out, and the search goes on.
const MAX_CONFIRMATIONS: u64 = 10;

struct Sizer<'a> {
    runner: &'a Runner<'a>,
    scenario: &'a Scenario,
    space: Space,
    simulated: AtomicU64,
}

/// One point, tried under some or all of the variants.
struct Examination(Vec<(String, Model, Trial)>);

impl Examination {
    fn shortfall(&self) -> f64 {
        self.0.iter().map(|(.., trial)| trial::shortfall(&trial.summary)).sum()
    }

    /// The same target as in `elsewhere`, as it was measured here.
    fn measure(&self, elsewhere: &Binding) -> Option<Binding> {
        let (.., trial) = self.0.iter().find(|(name, ..)| *name == elsewhere.variant)?;
        let target =
            trial.summary.slos.get(&elsewhere.slo)?.targets.iter().find(|target| target.metric == elsewhere.metric)?;
        Some(Binding { measured: target.measured, verdict: target.verdict, ..elsewhere.clone() })
    }

    fn binding(&self) -> Option<Binding> {
        trial::binding(self.0.iter().map(|(name, _, trial)| (name, &trial.summary)))
    }
}

impl Sizer<'_> {
    /// The model of each variant at `point`, with the seed moved on by `fresh`.
    fn models(&self, point: &GridPoint, fresh: u64) -> Result<Vec<(String, Model)>> {
        let sized = self.space.apply(self.scenario, point)?;
        let model_of = |name: &String| {
            let mut variant = sized.clone();
            if name != BASE || sized.variant_names().contains(name) {
                variant.apply_variant(name)?;
            }
            let mut model = runnable(&variant)?;
            model.plan.seed = model.plan.seed.wrapping_add(fresh) & i64::MAX as u64;
            Ok((name.clone(), model))
        };
        self.space.under.iter().map(model_of).collect()
    }

    fn examine(&self, point: &GridPoint, effort: Effort, fresh: u64) -> Result<Examination> {
        let (mut trials, mut effort) = (Vec::new(), effort);
        for (name, model) in self.models(point, fresh)? {
            let trial = Trial::hold(self.runner, &model, effort, fresh > 0)?;
            self.simulated.fetch_add(trial.pooled.offered(), Ordering::Relaxed);
            if effort == Effort::Screen && !trial.is_met() {
                effort = Effort::Glance;
            }
            trials.push((name, model, trial));
        }
        Ok(Examination(trials))
    }

    fn step_down(&self, point: &GridPoint, axis: usize) -> (StepDown, Option<(GridPoint, f64)>) {
        let mut step = StepDown { value: None, verdict: None, binding: None, invalid: None };
        let mut lower = point.clone();
        let Some(steps) = lower[axis].checked_sub(1) else { return (step, None) };
        lower[axis] = steps;
        step.value = Some(self.space.values(&lower)[axis]);
        let examined = self.examine(&lower, Effort::Examine, 0);
        step.binding = examined.as_ref().ok().and_then(Examination::binding);
        step.verdict = step.binding.as_ref().map(|binding| binding.verdict);
        step.invalid = examined.as_ref().err().map(|error| error.cause().into());
        (step, examined.ok().map(|examined| (lower, examined.shortfall())))
    }

    /// The winner, its results on fresh seeds, and what one step less does; or nothing.
    fn solve(&self, search: &mut Search) -> Option<(GridPoint, Examination, Vec<StepDown>)> {
        let starts = self.space.starts(self.scenario);
        let mut ruled_out: IndexMap<GridPoint, Option<Binding>> = IndexMap::new();
        while (ruled_out.len() as u64) < MAX_CONFIRMATIONS {
            let point = search.minimise(&starts)?;
            let (mut steps, mut is_beaten) = (Vec::new(), false);
            for axis in 0..point.len() {
                let (mut step, closer_look) = self.step_down(&point, axis);
                match closer_look {
                    Some((lower, _)) if ruled_out.contains_key(&lower) => {
                        step.binding.clone_from(&ruled_out[&lower]);
                        step.verdict = step.binding.as_ref().map(|binding| binding.verdict);
                    }
                    Some((lower, 0.0)) => {
                        search.correct(&lower, 0.0);
                        is_beaten = true;
                    }
                    _ => {}
                }
                steps.push(step);
            }
            if is_beaten {
                continue;
            }
            match self.examine(&point, Effort::Confirm, 1 + ruled_out.len() as u64) {
                Ok(confirmed) if confirmed.shortfall() == 0.0 => return Some((point, confirmed, steps)),
                failed => {
                    search.correct(&point, failed.as_ref().map_or(f64::INFINITY, Examination::shortfall));
                    ruled_out.insert(point, failed.ok().and_then(|failed| failed.binding()));
                }
            }
        }
        // The cheap points all passed by luck. Try ones that cost more and more, before saying that nothing fits.
        let known = search.feasible();
        let ranks = std::iter::successors(Some(0), |rank| Some(2 * rank + 1)).take_while(|&rank| rank < known.len());
        ranks.map(|rank| &known[rank]).chain(known.last()).zip(2 + MAX_CONFIRMATIONS..).find_map(|(point, fresh)| {
            let confirmed =
                self.examine(point, Effort::Confirm, fresh).ok().filter(|confirmed| confirmed.shortfall() == 0.0)?;
            Some((point.clone(), confirmed, (0..point.len()).map(|axis| self.step_down(point, axis).0).collect()))
        })
    }

    fn warnings(&self, point: &GridPoint, examined: &Examination, feasible: bool) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if !examined.0.iter().any(|(_, model, _)| model.limits.has_resources()) {
            warnings.push(trial::no_resources());
        }
        warnings.extend(examined.0.iter().find_map(|(.., trial)| trial.summary.extrapolation()).cloned());
        for ((path, vary), &steps) in self.space.settings.iter().zip(point) {
            let sets_it = |name: &&String| {
                let table = self.scenario.get(Key::Variant(name)).and_then(toml::Value::as_table);
                table.is_some_and(|table| path::entries(table).iter().any(|(own, _)| own == path))
            };
            if let Some(name) = self.space.under.iter().find(sets_it) {
                let message = format!(
                    "The variant {name} sets {path} itself, so the search cannot vary it there. Remove one of the two."
                );
                warnings.push(Warning::new(Code::FixedByVariant, message));
            }
            if feasible && steps > 0 && steps == vary.last() {
                let message =
                    format!("{path} is at the top of its range. Raise its `to`, which may allow a cheaper answer.");
                warnings.push(Warning::new(Code::AtRangeEnd, message));
            }
        }
        warnings
    }
}

/// The answer, and the scenario with its settings.
pub(crate) fn size(runner: &Runner, scenario: &Scenario) -> Result<(Sizing, Scenario)> {
    let space = Space::read(scenario)?;
    if space.settings.is_empty() {
        let fix = r#"add [size.vary] with a line such as "servers.web.max_threads" = { from = 1, to = 200 }"#;
        return Err(scenario.explain(Fault::new("size.vary", "there is nothing to size", fix)));
    }
    let axes = space
        .settings
        .iter()
        .map(|(_, vary)| GridAxis { last: vary.last(), step_cost: vary.unit_cost() * f64::from(vary.step.0) });
    let (axes, starts): (Vec<GridAxis>, _) = (axes.collect(), space.starts(scenario));
    let sizer = Sizer { runner, scenario, space, simulated: AtomicU64::new(0) };
    if let Some(models) = starts.iter().find_map(|start| sizer.models(start, 0).ok()) {
        models.iter().try_for_each(|(_, model)| trial::require_slos(scenario, model))?;
    }
    let screen = |point: &GridPoint| {
        sizer.examine(point, Effort::Screen, 0).map_or(f64::INFINITY, |examined| examined.shortfall())
    };
    let mut search = Search::new(axes.clone(), &screen);
    let solved = sizer.solve(&mut search);
    // To the search, a cancelled trial looks like an invalid point.
    runner.check_cancelled()?;
    let (point, examined, steps) = match solved {
        Some(found) => found,
        None => {
            // With no valid point at all, this gives the first one's error.
            let nearest = search.best().map_or_else(|| starts[0].clone(), |(point, _)| point);
            let examined = sizer.examine(&nearest, Effort::Confirm, 1 + MAX_CONFIRMATIONS)?;
            (nearest, examined, Vec::new())
        }
    };

    let costliest_first =
        |a: &(&GridAxis, &StepDown), b: &(&GridAxis, &StepDown)| b.0.step_cost.total_cmp(&a.0.step_cost);
    let binding_step = axes.iter().zip(&steps).filter(|(_, step)| step.binding.is_some()).min_by(costliest_first);
    let binding =
        binding_step.and_then(|(_, step)| examined.measure(step.binding.as_ref()?)).or_else(|| examined.binding());
    let settings = sizer.space.values(&point);
    let feasible = binding.as_ref().is_some_and(|binding| binding.verdict == Verdict::Met);
    let bound = examined.0.iter().find(|(name, ..)| binding.as_ref().is_some_and(|binding| binding.variant == *name));
    let costs = sizer
        .space
        .settings
        .iter()
        .zip(settings.values())
        .map(|((_, vary), &value)| vary.unit_cost() * f64::from(value));
    let mut warnings = sizer.warnings(&point, &examined, feasible);
    // The scenario as written need not be valid, since the search sets its values.
    let sized = sizer.space.apply(scenario, &point)?;
    warnings.extend(measured::check_all(runner, &sized)?);
    let sizing = Sizing {
        feasible,
        results: examined.0.iter().map(|(name, _, trial)| (name.clone(), trial.summary.clone())).collect(),
        previous: settings
            .keys()
            .map(|path| (path.clone(), scenario.get_path(path).map(to_json_value).unwrap_or_default()))
            .collect(),
        cost: (costs.sum::<f64>() * 1e9).round() / 1e9,
        bottleneck: bound.and_then(|(_, model, trial)| bottleneck::find(model, &trial.summary)),
        binding,
        one_step_less: settings.keys().cloned().zip(steps).collect(),
        simulated_requests: sizer.simulated.load(Ordering::Relaxed),
        warnings,
        runs: examined
            .0
            .iter()
            .map(|(_, model, trial)| Run::new(model, &trial.pooled, trial.summary.clone()))
            .collect(),
        settings,
    };
    Ok((sizing, sized))
}
