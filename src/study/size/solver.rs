//! The search and its confirmation, as one loop.
//!
//! The search begins with short trials of the hardest plain variant. Whatever its winner then fails becomes part of the search:
//! first as a short trial, and if the winner passed that by luck, as the confirmation itself.

use super::{
    conditions::{Conditions, FRESH, Outcome},
    search::{Care, GridAxis, GridPoint, Search},
};
use crate::{
    error::Result,
    study::{
        Binding,
        runner::replication_cap,
        trial::{Effort, Trial},
    },
};
use rayon::prelude::*;
use std::{collections::BTreeSet, sync::Arc};

/// Each round adds a condition or rules out a point. This bounds the latter.
const SPARE_ROUNDS: usize = 10;

/// One point under several conditions, or why it cannot be run.
pub(super) type Outcomes = Result<Vec<Arc<Outcome>>>;

/// The conditions that the search tests, by index.
#[derive(Clone, Default)]
struct Tests {
    screened: Vec<usize>,
    confirmed: BTreeSet<usize>,
}

pub(super) struct Solution {
    pub point: GridPoint,
    pub is_feasible: bool,
    /// The point under each condition.
    pub outcomes: Vec<Arc<Outcome>>,
    /// In detail, under each condition without a stress, with its index.
    pub trials: Vec<(usize, Trial)>,
    /// By setting, the point one step lower under the conditions that the search tested. `None` at the bottom.
    pub steps_down: Vec<Option<Outcomes>>,
}

fn sum(outcomes: &[Arc<Outcome>]) -> f64 {
    outcomes.iter().map(|outcome| outcome.shortfall).sum()
}

impl Conditions<'_> {
    /// The point under each of `indexes`, and if it passes them all, under the confirmation of each of `confirmed`.
    fn outcomes(&self, point: &GridPoint, tests: &Tests, mut effort: Effort) -> Outcomes {
        let mut outcomes = Vec::new();
        for &index in &tests.screened {
            outcomes.push(self.outcome(point, index, effort)?);
            if matches!(effort, Effort::Sift | Effort::Screen) && sum(&outcomes) > 0.0 {
                effort = Effort::Glance;
            }
        }
        for &index in &tests.confirmed {
            if sum(&outcomes) == 0.0 {
                outcomes.push(self.outcome(point, index, Effort::Confirm)?);
            }
        }
        Ok(outcomes)
    }

    /// The conditions that a point fails, the worst first. One that cannot be run is failed.
    fn failures(&self, point: &GridPoint, indexes: Vec<usize>, effort: Effort) -> Vec<usize> {
        let shortfall = |index| self.outcome(point, index, effort).map_or(f64::INFINITY, |outcome| outcome.shortfall);
        let mut failed: Vec<_> = indexes.into_par_iter().map(|index| (index, shortfall(index))).collect();
        failed.retain(|(_, shortfall)| *shortfall > 0.0);
        crate::sort::Sort::order_by(&mut failed[..], |a, b| b.1.total_cmp(&a.1));
        failed.into_iter().map(|(index, _)| index).collect()
    }

    /// The tests with the worst of the other conditions that `point` fails in a short trial, if there is one.
    fn wider(&self, point: &GridPoint, tests: &Tests) -> Option<Tests> {
        let untested = (0..self.all.len()).filter(|index| !tests.screened.contains(index)).collect();
        let worst = *self.failures(point, untested, Effort::Screen).first()?;
        // It goes first, since it is the likeliest to spare the others their replications.
        Some(Tests { screened: [&[worst], &tests.screened[..]].concat(), ..tests.clone() })
    }

    /// The tests with what `point` fails added, if it fails anything.
    fn tighter(&self, point: &GridPoint, tests: &Tests) -> Option<Tests> {
        if let Some(wider) = self.wider(point, tests) {
            return Some(wider);
        }
        let failed = self.failures(point, (0..self.all.len()).collect(), Effort::Confirm);
        (!failed.is_empty()).then(|| tests.confirming(failed))
    }

    fn steps_down(&self, point: &GridPoint, tests: &Tests) -> Vec<Option<(GridPoint, Outcomes)>> {
        let tests = tests.confirming(tests.screened.clone());
        let step_down = |axis: usize| {
            let mut lower = point.clone();
            lower[axis] = lower[axis].checked_sub(1)?;
            let outcomes = self.outcomes(&lower, &tests, Effort::Examine);
            Some((lower, outcomes))
        };
        (0..point.len()).into_par_iter().with_max_len(1).map(step_down).collect()
    }

    /// Each condition without a stress, with the most replications that any of them needed.
    fn in_detail(&self, point: &GridPoint, outcomes: &[Arc<Outcome>]) -> Result<Vec<(usize, Trial)>> {
        let sized = self.space.apply(self.scenario, point)?;
        let plain = || self.all.iter().enumerate().filter(|(_, condition)| condition.stress.is_none());
        let most = plain().map(|(index, _)| outcomes[index].replications).max().unwrap_or(0);
        let trial = |(index, condition): (usize, &super::conditions::Condition)| {
            let case = condition.case(&sized, FRESH)?;
            let model = crate::study::runnable(&case.scenario)?;
            let count = most.max(model.plan.replications).min(replication_cap(&model).max(2));
            Ok((index, case.with_count(self.runner, count, true)?))
        };
        plain().map(trial).collect()
    }

    fn confirmations(&self, point: &GridPoint) -> Outcomes {
        (0..self.all.len()).map(|index| self.outcome(point, index, Effort::Confirm)).collect()
    }

    /// One search with fixed tests.
    fn round(&self, tests: &Tests, last: Option<GridPoint>) -> Result<Round> {
        let (axes, starts): (Vec<GridAxis>, _) =
            (self.space.settings.iter().map(|setting| setting.axis()).collect(), self.space.starts(self.scenario));
        let shortfall = |point: &GridPoint, care| {
            let effort = if care == Care::Rough { Effort::Sift } else { Effort::Screen };
            self.outcomes(point, tests, effort).map_or(f64::INFINITY, |it| sum(&it))
        };
        let mut search = Search::new(axes, &shortfall);
        last.into_iter().for_each(|last| search.nudge(last));
        loop {
            let found = search.descend(&starts);
            // To the search, a cancelled trial looks like an invalid point.
            self.runner.check_cancelled()?;
            // With no valid point at all, the first one gives its error.
            let Some(point) = found else {
                return Ok(Round::Nothing(search.best().map_or(starts[0].clone(), |it| it.0)));
            };
            // Trades take most of the time, so they wait until the tests seem complete.
            if let Some(wider) = self.wider(&point, tests) {
                return Ok(Round::Failed(point, wider));
            }
            let point = search.minimise(point);
            self.runner.check_cancelled()?;
            if let Some(tighter) = self.tighter(&point, tests) {
                return Ok(Round::Failed(point, tighter));
            }
            let steps = self.steps_down(&point, tests);
            let passes =
                |(_, outcomes): &&(GridPoint, Result<Vec<_>>)| outcomes.as_ref().is_ok_and(|it| sum(it) == 0.0);
            if let Some((lower, _)) = steps.iter().flatten().find(passes) {
                search.correct(lower, 0.0);
                continue;
            }
            let outcomes = self.confirmations(&point)?;
            let trials = self.in_detail(&point, &outcomes)?;
            if let Some((index, trial)) = trials.iter().find(|(_, trial)| !trial.is_met()) {
                self.revoke(&point, *index, Outcome::of(&self.all[*index], &trial.summary));
                return Ok(Round::Failed(point, tests.confirming(vec![*index])));
            }
            let steps_down = steps.into_iter().map(|step| step.map(|(_, outcomes)| outcomes)).collect();
            return Ok(Round::Solved(Solution { point, is_feasible: true, outcomes, trials, steps_down }));
        }
    }

    /// The conditions without a stress, at the highest load.
    fn plain_at_top(&self) -> Vec<usize> {
        (0..self.all.len())
            .filter(|&it| self.all[it].stress.is_none() && self.all[it].load == self.all[0].load)
            .collect()
    }

    /// The plain variant at the highest load that is nearest to its limits, at the first start that is valid.
    fn hardest(&self) -> usize {
        let hardest_at = |start: &GridPoint| {
            let rank = |&index: &usize| {
                let outcome = self.outcome(start, index, Effort::Screen).ok()?;
                Some((outcome.shortfall, outcome.targets.iter().map(Binding::pressure).sum::<f64>(), index))
            };
            let ranks = self.plain_at_top().iter().map(rank).collect::<Option<Vec<_>>>()?;
            ranks.into_iter().max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)))
        };
        self.space.starts(self.scenario).iter().find_map(hardest_at).map_or(0, |(.., index)| index)
    }

    /// The cheapest point that is confirmed under every condition, or else the nearest miss.
    pub fn solve(&self) -> Result<Solution> {
        let mut tests = Tests { screened: vec![self.hardest()], ..Tests::default() };
        let (mut last, mut rounds_left) = (None, 2 * self.all.len() + SPARE_ROUNDS);
        let point = loop {
            let untested = Vec::from_iter(self.plain_at_top().into_iter().filter(|it| !tests.screened.contains(it)));
            match self.round(&tests, last.take())? {
                // The nearest miss would otherwise starve the other variants, and they would get the blame.
                Round::Nothing(_) if rounds_left > 0 && !untested.is_empty() => tests.screened.extend(untested),
                Round::Solved(solution) => return Ok(solution),
                Round::Failed(point, tighter) if rounds_left > 0 => (last, tests) = (Some(point), tighter),
                Round::Failed(point, _) | Round::Nothing(point) => break point,
            }
            rounds_left -= 1;
        };
        let outcomes = self.confirmations(&point)?;
        let trials = self.in_detail(&point, &outcomes)?;
        let is_feasible = sum(&outcomes) == 0.0 && trials.iter().all(|(_, trial)| trial.is_met());
        Ok(Solution { point, is_feasible, outcomes, trials, steps_down: Vec::new() })
    }
}

enum Round {
    Solved(Solution),
    /// The winner, and the tests that would have caught it.
    Failed(GridPoint, Tests),
    /// The nearest miss.
    Nothing(GridPoint),
}

impl Tests {
    fn confirming(&self, indexes: Vec<usize>) -> Self {
        let mut tests = self.clone();
        tests.screened.extend(indexes.iter().filter(|index| !self.screened.contains(index)));
        tests.confirmed.extend(indexes);
        tests
    }
}
