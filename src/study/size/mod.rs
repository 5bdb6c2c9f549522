//! The cheapest settings that meet every SLO in every variant of `under`, and under every stress of `survive`.

mod conditions;
mod review;
mod search;
mod solver;
mod space;

use super::{
    BASE, Binding, Run, Runner, Sizing, StepDown, StressedSettings, bottleneck,
    case::{fresh_seed, near_collapse},
    json::to_json_value,
    measured, runnable,
    runner::replication_cap,
    stress,
    trial::{self, Trial},
};
use crate::{
    error::Result,
    measure::Verdict,
    scenario::{Fault, Key, Scenario, path},
    warning::{Code, Warning},
};
use conditions::{Condition, Conditions, FRESH, Outcome};
use solver::Solution;
use space::{Space, in_variant};
use std::sync::Arc;

/// Checks the `[size]` table.
pub(super) fn check(scenario: &Scenario) -> Result<()> {
    let space = Space::read(scenario)?;
    if let Some(old) = scenario.previous()?.filter(|_| scenario.spec().is_ok()) {
        old.spec().map_err(|fault| old.explain(fault))?;
    }
    if space.survive.is_empty() { Ok(()) } else { Condition::all(scenario, &space).map(drop) }
}

/// The answer, and the scenario with its settings.
pub(crate) fn size(runner: &Runner, scenario: &Scenario) -> Result<(Sizing, Scenario)> {
    let space = Space::read(scenario)?;
    if space.settings.is_empty() {
        let fix = r#"add [size.vary] with a line such as "servers.web.max_threads" = { from = 1, to = 200 }"#;
        return Err(scenario.explain(Fault::new("size.vary", "there is nothing to size", fix)));
    }
    require_slos(scenario, &space)?;
    let (conditions, before) = (Conditions::new(runner, scenario, &space)?, runner.simulated());
    let solution = conditions.solve()?;
    let (simulated_requests, feasible) = (runner.simulated() - before, solution.is_feasible);

    let sized = space.apply(scenario, &solution.point)?;
    let stress = StressedSettings {
        previous: conditions.matrix(scenario, &[])?,
        sized: conditions.matrix(&sized, &solution.cells())?,
    };
    let steps = steps_down(&space, &solution);
    let binding = binding(&space, &solution, &steps);
    let trials = || solution.trials.iter().map(|(index, trial)| (&conditions.all[*index], trial));
    let at_own_load = || trials().filter(|(condition, _)| condition.load == 1.0);
    let bound =
        binding.as_ref().and_then(|it| trials().find(|(own, _)| (&own.variant, own.load) == (&it.variant, it.load)));

    let mut warnings = warnings(scenario, &space, &solution);
    warnings.extend(review::brittle(&stress).filter(|_| feasible));
    let required = stress::warnings(&solution.cells().into_iter().cloned().collect::<Vec<_>>());
    let is_new =
        |warning: &Warning| warning.is_one_of(&Code::BEYOND_EVIDENCE) && !warnings.iter().any(Warning::undermines);
    warnings.extend(required.into_iter().find(is_new));
    warnings.extend(measured::check_all(runner, &sized)?);
    let settings = space.settings.iter().zip(&solution.point);
    let sizing = Sizing {
        feasible,
        settings: settings.map(|(it, &steps)| (it.path.clone(), to_json_value(&it.value(steps)))).collect(),
        results: at_own_load().map(|(it, trial)| (it.variant.clone(), trial.summary.clone())).collect(),
        previous: (space.settings.iter())
            .map(|it| (it.path.clone(), scenario.get_path(&it.path).map(to_json_value).unwrap_or_default()))
            .collect(),
        cost: space.cost_of(&sized).unwrap_or_default(),
        previous_cost: space.cost_of(scenario),
        previous_results: conditions.previous_results()?,
        headroom: space.headroom,
        results_with_headroom: (trials().filter(|(it, _)| it.load != 1.0))
            .map(|(it, trial)| (it.variant.clone(), trial.summary.clone()))
            .collect(),
        survive: indexmap::IndexSet::<_>::from_iter(conditions.all.iter().filter_map(|it| it.stress.clone()))
            .into_iter()
            .collect(),
        margin: feasible.then(|| conditions.margin(&sized)).transpose()?,
        bottleneck: bound.and_then(|(_, trial)| bottleneck::find(&trial.model, &trial.summary)),
        binding,
        one_step_less: space.settings.iter().map(|setting| setting.path.clone()).zip(steps).collect(),
        simulated_requests,
        warnings,
        stress,
        stress_lasts_s: solution.trials[0].1.model.stress_plan.lasts.seconds(),
        runs: at_own_load().map(|(_, it)| Run::new(&it.model, &it.pooled, it.summary.clone())).collect(),
    };
    let mut sized = if feasible { with_its_evidence(runner, sized, &space, &solution)? } else { sized };
    sized.remember_previous(scenario, space.settings.iter().map(|setting| setting.path.as_str()))?;
    Ok((sizing, sized))
}

fn require_slos(scenario: &Scenario, space: &Space) -> Result<()> {
    let models = |start| {
        let sized = space.apply(scenario, start)?;
        space.under.iter().map(|name| runnable(&in_variant(&sized, name)?)).collect::<Result<Vec<_>>>()
    };
    for model in space.starts(scenario).iter().find_map(|start| models(start).ok()).unwrap_or_default() {
        trial::require_slos(scenario, &model)?;
        model.check_skip().map_err(|fault| scenario.explain(fault))?;
    }
    Ok(())
}

/// With the seed and the replications of the confirmation, so that `run` gives the same figures and the same verdict.
fn with_its_evidence(runner: &Runner, mut sized: Scenario, space: &Space, solution: &Solution) -> Result<Scenario> {
    let Ok(mut model) = runnable(&sized) else { return Ok(sized) };
    let cap = replication_cap(&model);
    let mut count = solution.trials.iter().map(|(_, it)| it.summary.replications).max().unwrap_or(0).min(cap);
    model.plan.seed = fresh_seed(model.plan.seed, FRESH);
    sized.set_key(Key::Seed, model.plan.seed as i64)?;
    // As written it may have less load than any variant, and so too few requests for a verdict.
    if !space.under.iter().any(|name| name == BASE) && !model.slos.is_empty() {
        model.plan.replications = count;
        let trial = Trial::hold(runner, model, trial::Effort::Judge).ok();
        count = trial.filter(Trial::is_met).map_or(count, |trial| trial.summary.replications.min(cap));
    }
    sized.set_key(Key::Replications, i64::from(count))?;
    Ok(sized)
}

fn worst(outcomes: &[Arc<Outcome>]) -> Option<Binding> {
    Binding::worst(outcomes.iter().flat_map(|outcome| outcome.targets.iter().cloned()))
}

fn steps_down(space: &Space, solution: &Solution) -> Vec<StepDown> {
    let steps = space.settings.iter().zip(&solution.point).zip(&solution.steps_down);
    let step = |((setting, &steps), found): ((&space::Setting, &u32), &Option<Result<Vec<_>>>)| {
        let binding = found.as_ref().and_then(|found| worst(found.as_ref().ok()?));
        StepDown {
            value: steps.checked_sub(1).map(|lower| to_json_value(&setting.value(lower))),
            verdict: binding.as_ref().map(|binding| binding.verdict),
            binding,
            invalid: found.as_ref().and_then(|found| Some(found.as_ref().err()?.cause().into())),
        }
    };
    steps.map(step).collect()
}

/// The target that keeps the most costly setting from going lower, as it was measured for the answer.
fn binding(space: &Space, solution: &Solution, steps: &[StepDown]) -> Option<Binding> {
    let with_costs =
        space.settings.iter().zip(steps).filter_map(|(it, step)| Some((it.axis().step_cost, step.binding.as_ref()?)));
    let costliest = with_costs.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, binding)| binding);
    let plain = solution.trials.iter().filter(|(_, trial)| trial.is_met() && solution.is_feasible);
    let in_detail = plain.flat_map(|(index, trial)| {
        let confirmed = solution.outcomes[*index].targets.iter();
        confirmed.zip(Binding::all("", &trial.summary)).map(|(own, it)| Binding {
            measured: it.measured,
            window_start_s: it.window_start_s,
            ..own.clone()
        })
    });
    let mut all = in_detail.chain(solution.outcomes.iter().flat_map(|outcome| outcome.targets.iter().cloned()));
    costliest.and_then(|lower| all.find(|own| own.is_like(lower))).or_else(|| worst(&solution.outcomes))
}

fn warnings(scenario: &Scenario, space: &Space, solution: &Solution) -> Vec<Warning> {
    let (mut warnings, trials) = (Vec::new(), || solution.trials.iter().map(|(_, trial)| trial));
    if !trials().any(|trial| trial.model.has_resources()) {
        warnings.push(trial::no_resources());
    }
    warnings.extend(trials().find_map(|trial| trial.summary.extrapolation()).cloned());
    let plain = trials().map(|trial| &trial.summary);
    let stressed =
        solution.outcomes.iter().filter_map(|it| it.cell.as_ref()).flat_map(|cell| cell.warnings.iter().cloned());
    for caveat in plain
        .flat_map(trial::caveats)
        .chain(stressed.filter(|it| it.is(Code::Degraded)).map(|it| it.in_context("Under a stress")))
    {
        if !warnings.iter().any(|known| known.code == caveat.code) {
            warnings.push(caveat);
        }
    }
    for (space::Setting { path, last, .. }, &steps) in space.settings.iter().zip(&solution.point) {
        let sets_it = |name: &&String| {
            let table = scenario.get(Key::Variant(name)).and_then(toml::Value::as_table);
            table.is_some_and(|table| path::entries(table).iter().any(|(own, _)| own == path))
        };
        if let Some(name) = space.under.iter().find(sets_it) {
            let message = format!(
                "The variant {name} sets {path} itself, so the search cannot vary it there. Remove one of the two."
            );
            warnings.push(Warning::new(Code::FixedByVariant, message));
        }
        if solution.is_feasible && steps > 0 && steps == *last {
            let message =
                format!("{path} is at the top of its range. Raise its `to`, which may allow a cheaper answer.");
            warnings.push(Warning::new(Code::AtRangeEnd, message));
        }
    }
    warnings.extend(collapse_nearby(space, solution).filter(|_| solution.is_feasible));
    warnings
}

fn collapse_nearby(space: &Space, solution: &Solution) -> Option<Warning> {
    let collapses = |outcome: &Arc<Outcome>| {
        outcome.has_collapsed || outcome.targets.iter().any(|it| it.collapses && it.verdict != Verdict::Met)
    };
    let mut steps = space.settings.iter().zip(&solution.point).zip(&solution.steps_down);
    let lower = steps.find(|(_, found)| matches!(found, Some(Ok(outcomes)) if outcomes.iter().any(collapses)));
    let lower = lower
        .map(|((it, steps), _)| near_collapse(&format!("one step away, at {} = {}", it.path, it.value(steps - 1))));
    lower.or_else(|| solution.outcomes.iter().find_map(|outcome| outcome.near_collapse.clone()))
}
