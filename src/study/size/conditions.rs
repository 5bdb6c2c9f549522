//! Everything that an answer must hold under, and what each point does there.

use super::{
    search::GridPoint,
    space::{Space, in_variant},
};
use crate::{
    error::Result,
    model::Stress,
    scenario::{Fault, Scenario},
    study::{
        Binding, Cell, Runner,
        case::Case,
        load::{at_load, raised},
        runnable,
        trial::{self, Effort},
    },
    warning::{Code, Warning},
};
use indexmap::IndexMap;
use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

/// The seed of a confirmation is this much past the search's.
pub(super) const FRESH: u64 = 1;

#[derive(Debug, Clone, PartialEq)]
pub(in crate::study) struct Condition {
    pub variant: String,
    /// A multiple of the variant's own load.
    pub load: f64,
    pub stress: Option<String>,
}

/// One point under one condition.
pub(super) struct Outcome {
    /// Zero if every SLO is met.
    pub shortfall: f64,
    pub targets: Vec<Binding>,
    pub replications: u32,
    pub has_collapsed: bool,
    pub near_collapse: Option<Warning>,
    /// For the confirmation of a stress.
    pub cell: Option<Cell>,
}

type Known = BTreeMap<(GridPoint, usize, Effort), Result<Arc<Outcome>>>;

pub(super) struct Conditions<'a> {
    pub runner: &'a Runner<'a>,
    pub scenario: &'a Scenario,
    pub space: &'a Space,
    /// Those at the highest load come first.
    pub all: Vec<Condition>,
    known: Mutex<Known>,
}

impl Condition {
    /// `sized` has the settings to try.
    pub(super) fn case(&self, sized: &Scenario, fresh: u64) -> Result<Case> {
        let mut scenario = in_variant(sized, &self.variant)?;
        if self.load != 1.0 {
            let model = runnable(&scenario)?;
            scenario = at_load(&scenario, &model, raised(&model, self.load))?;
        }
        Ok(Case { scenario, stress: self.stress.clone(), fresh })
    }

    /// Every variant of `under` at each load, as written and under each stress of `survive`.
    pub fn all(scenario: &Scenario, space: &Space) -> Result<Vec<Self>> {
        let mut stresses: IndexMap<&String, IndexMap<String, Stress>> = IndexMap::new();
        // The settings decide which stresses there are, and some of them may not be valid.
        for (start, name) in
            space.starts(scenario).iter().take(4).flat_map(|it| space.under.iter().map(move |n| (it, n)))
        {
            let Ok(model) = runnable(&in_variant(&space.apply(scenario, start)?, name)?) else { continue };
            stresses.entry(name).or_default().extend(model.stresses().into_iter().map(|it| (it.name.clone(), it)));
        }
        let known = || stresses.values().flat_map(IndexMap::values);
        if let Some(index) = space.survive.iter().position(|pattern| !known().any(|stress| stress.matches(pattern)))
            && !stresses.is_empty()
        {
            let names: indexmap::IndexSet<_> = known().map(|stress| &stress.name).collect();
            let fault = Fault::unknown(format!("size.survive.{index}"), "stress", &space.survive[index], names);
            return Err(scenario.explain(fault));
        }
        let mut all = Vec::new();
        for load in (space.headroom > 0.0).then_some(1.0 + space.headroom).into_iter().chain([1.0]) {
            for variant in &space.under {
                let own = stresses.get(variant).into_iter().flat_map(IndexMap::values);
                let own = own.filter(|stress| space.survive.iter().any(|pattern| stress.matches(pattern)));
                let names = [None].into_iter().chain(own.map(|stress| Some(stress.name.clone())));
                all.extend(names.map(|stress| Self { variant: variant.clone(), load, stress }));
            }
        }
        Ok(all)
    }
}

impl<'a> Conditions<'a> {
    pub fn new(runner: &'a Runner<'a>, scenario: &'a Scenario, space: &'a Space) -> Result<Self> {
        Ok(Self { runner, scenario, space, all: Condition::all(scenario, space)?, known: Mutex::default() })
    }

    fn known(&self) -> std::sync::MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A confirmation has a seed of its own, which is the same for all points. So two points that behave alike get the
    /// same verdict, and not a new chance each.
    pub fn outcome(&self, point: &GridPoint, index: usize, effort: Effort) -> Result<Arc<Outcome>> {
        let key = |effort| (point.clone(), index, effort);
        let usable = if effort == Effort::Sift { &[Effort::Screen, Effort::Sift][..] } else { &[effort] };
        if let Some(known) = usable.iter().find_map(|&effort| self.known().get(&key(effort)).cloned()) {
            return known;
        }
        let outcome = self.simulate(point, &self.all[index], effort).map(Arc::new);
        let is_screened = effort == Effort::Sift && outcome.as_ref().is_ok_and(|it| it.replications > 1);
        self.known().insert(key(if is_screened { Effort::Screen } else { effort }), outcome.clone());
        outcome
    }

    /// Takes back the confirmation of a point that a longer run has not borne out.
    pub fn revoke(&self, point: &GridPoint, index: usize, outcome: Outcome) {
        self.known().insert((point.clone(), index, Effort::Confirm), Ok(Arc::new(outcome)));
    }

    fn simulate(&self, point: &GridPoint, condition: &Condition, effort: Effort) -> Result<Outcome> {
        let is_confirmation = effort == Effort::Confirm;
        let case = condition.case(&self.space.apply(self.scenario, point)?, if is_confirmation { FRESH } else { 0 })?;
        let trial = case.trial(self.runner, effort)?;
        let has_cell = is_confirmation && condition.stress.is_some();
        let cell = has_cell.then(|| Cell::of(&condition.variant, condition.load, &case, &trial)).transpose()?;
        Ok(Outcome { cell, ..Outcome::of(condition, &trial.summary) })
    }
}

impl Outcome {
    pub fn of(Condition { variant, load, stress }: &Condition, summary: &crate::measure::Summary) -> Self {
        let targets = Binding::all(variant, summary).map(|it| Binding { stress: stress.clone(), load: *load, ..it });
        Self {
            shortfall: trial::shortfall(summary),
            targets: targets.collect(),
            replications: summary.replications,
            has_collapsed: summary.collapsed > 0,
            near_collapse: summary.warnings.iter().find(|warning| warning.is(Code::NearCollapse)).cloned(),
            cell: None,
        }
    }
}
