//! The cheapest feasible point of a grid, where more is usually better but not always.
//!
//! This knows nothing of simulation. It finds a feasible point by lowering the shortfall along one axis at a
//! time, shrinks it in ever smaller strides, and then tries trades between axes until none pays.

use crate::sort::Sort;
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};

/// For each axis, a number of steps from its lowest value.
pub(super) type GridPoint = Vec<u32>;

#[derive(Debug, Clone, Copy)]
pub(super) struct GridAxis {
    pub last: u32,
    pub step_cost: f64,
}

/// How well a point that fails must be measured.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Care {
    /// No feasible point is known, so a wrong "no" could leave the search without any answer.
    Thorough,
    /// A wrong "no" can only make the answer a little more costly.
    Rough,
}

/// Under this shortfall, targets may only be unclear, and then points with different figures have the same one.
const FAINT: f64 = 0.1;
/// The trades that are tried side by side. It is fixed, so that the number of workers cannot change the answer.
const AT_ONCE: usize = 2;

#[derive(Clone)]
pub(super) struct Search<'a> {
    axes: Vec<GridAxis>,
    /// Zero where a point is feasible, infinite where it is invalid.
    shortfall: &'a (dyn Fn(&GridPoint, Care) -> f64 + Sync),
    known: BTreeMap<GridPoint, f64>,
    care: Care,
}

/// The part of the grid in which one step less of `axis` may be made up for. Every other axis stays at `from` or above,
/// since one step less of it fails by itself.
#[derive(Clone, Copy)]
struct Trade<'a> {
    from: &'a GridPoint,
    axis: usize,
    budget: f64,
}

fn with(point: &GridPoint, axis: usize, value: u32) -> GridPoint {
    let mut changed = point.clone();
    changed[axis] = value;
    changed
}

impl<'a> Search<'a> {
    pub fn new(axes: Vec<GridAxis>, shortfall: &'a (dyn Fn(&GridPoint, Care) -> f64 + Sync)) -> Self {
        Self { axes, shortfall, known: BTreeMap::new(), care: Care::Thorough }
    }

    /// Every step costs a tiny amount more, so that a setting without a cost is also kept as low as possible.
    fn cost(&self, point: &GridPoint) -> f64 {
        self.axes.iter().zip(point).map(|(axis, &steps)| (axis.step_cost + 1e-9) * f64::from(steps)).sum()
    }

    fn at(&mut self, point: &GridPoint) -> f64 {
        *self.known.entry(point.clone()).or_insert_with(|| (self.shortfall)(point, self.care))
    }

    /// Measures those of `points` that are new, in parallel.
    fn learn(&mut self, points: impl IntoIterator<Item = GridPoint>) {
        let new = Vec::from_iter(BTreeSet::from_iter(points.into_iter().filter(|it| !self.known.contains_key(it))));
        let found: Vec<f64> = new.par_iter().with_max_len(1).map(|point| (self.shortfall)(point, self.care)).collect();
        self.known.extend(new.into_iter().zip(found));
    }

    /// Replaces the known shortfall of a point with one from more replications.
    pub fn correct(&mut self, point: &GridPoint, shortfall: f64) {
        self.known.insert(point.clone(), shortfall);
    }

    /// The known point with the least shortfall, the cheapest among equals.
    pub fn best(&self) -> Option<(GridPoint, f64)> {
        let valid = self.known.iter().filter(|(_, shortfall)| shortfall.is_finite());
        let best = valid.min_by(|a, b| a.1.total_cmp(b.1).then(self.cost(a.0).total_cmp(&self.cost(b.0))));
        best.map(|(point, shortfall)| (point.clone(), *shortfall))
    }

    fn feasible(&self) -> Option<GridPoint> {
        self.best().filter(|(_, shortfall)| *shortfall == 0.0).map(|(point, _)| point)
    }

    /// Looks for a feasible point just above one that has failed: a step more of each axis that helps, the cheapest first.
    pub fn nudge(&mut self, mut point: GridPoint) {
        for axis in self.costliest_first().into_iter().rev() {
            let higher = with(&point, axis, self.axes[axis].last.min(point[axis] + 1));
            if self.at(&point) > 0.0 && self.at(&higher) < self.at(&point) {
                point = higher;
            }
        }
        if self.at(&point) > 0.0 {
            self.repair(point, None);
        }
    }

    /// A feasible point of which no axis can fall by itself, reached from what is known or else from these starts.
    pub fn descend(&mut self, starts: &[GridPoint]) -> Option<GridPoint> {
        let mut ranked: Vec<(f64, &GridPoint)> = Vec::new();
        for start in starts {
            if self.feasible().is_none() {
                ranked.push((self.at(start), start));
            }
        }
        ranked.order_by(|a, b| a.0.total_cmp(&b.0));
        for (_, start) in ranked.into_iter().take(3) {
            if self.feasible().is_none() {
                self.repair(start.clone(), None);
            }
        }
        let mut point = self.feasible()?;
        self.care = Care::Rough;
        // Far above the answer, all axes can be halved at once.
        loop {
            let half: GridPoint = point.iter().map(|steps| steps.div_ceil(2)).collect();
            if half == point || self.at(&half) > 0.0 {
                return Some(self.shrink(point, None, 2));
            }
            point = half;
        }
    }

    /// The cheapest feasible point that trades lead to, from the one that `descend` has found.
    pub fn minimise(&mut self, mut point: GridPoint) -> GridPoint {
        loop {
            self.trade(&point);
            match self.feasible().filter(|cheaper| *cheaper != point) {
                Some(cheaper) => point = self.shrink(cheaper, None, 2),
                None => return point,
            }
        }
    }

    /// The axes, by the cost of a step.
    fn costliest_first(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.axes.len()).collect();
        order.order_by(|&a, &b| self.axes[b].step_cost.total_cmp(&self.axes[a].step_cost));
        order
    }

    /// Lowers each axis but `fixed` by `1 / divisor` of its height, then by less and less. Taking the axes in
    /// turn keeps the first from using up all the slack.
    fn shrink(&mut self, mut point: GridPoint, fixed: Option<usize>, divisor: u32) -> GridPoint {
        let mut strides: Vec<u32> = point.iter().map(|steps| (steps / divisor).max(1)).collect();
        let mut order = self.costliest_first();
        order.retain(|&axis| Some(axis) != fixed);
        loop {
            let mut is_done = true;
            for &axis in &order {
                let lower = with(&point, axis, point[axis].saturating_sub(strides[axis]));
                if lower != point && self.at(&lower) == 0.0 {
                    strides[axis] = (2 * strides[axis]).min(lower[axis] / 2).max(1);
                    (point, is_done) = (lower, false);
                } else if strides[axis] > 1 {
                    (strides[axis], is_done) = (strides[axis] / 2, false);
                }
            }
            if is_done {
                return point;
            }
        }
    }

    /// Looks for a cheaper feasible point: one step less of an axis made up for by others, or one step more
    /// that lets others fall further. Stops at the first that it finds.
    fn trade(&mut self, point: &GridPoint) {
        let budget = self.cost(point) - 1e-10;
        let order = self.costliest_first();
        let lowerable = Vec::from_iter(order.iter().copied().filter(|&axis| point[axis] > 0));
        for axes in lowerable.chunks(AT_ONCE) {
            let repaired = |&axis: &usize| {
                let mut search = self.clone();
                let trade = Trade { from: point, axis, budget };
                (search.repair(with(point, axis, point[axis] - 1), Some(trade)), search.known)
            };
            let found: Vec<_> = axes.par_iter().with_max_len(1).map(repaired).collect();
            let pays = found.iter().any(|(pays, _)| *pays);
            self.known.extend(found.into_iter().flat_map(|(_, known)| known));
            if pays {
                return;
            }
        }
        for &axis in order.iter().filter(|&&axis| point[axis] < self.axes[axis].last).collect::<Vec<_>>() {
            let higher = with(point, axis, point[axis] + 1);
            // Each other axis in turn pays for the step, and then a little more.
            let paid = |&payer: &usize| {
                let steps = ((self.cost(&higher) - budget) / (self.axes[payer].step_cost + 1e-9)).ceil();
                (payer != axis && steps <= f64::from(point[payer]))
                    .then(|| with(&higher, payer, point[payer] - steps as u32))
            };
            let offers = Vec::from_iter(order.iter().filter_map(paid));
            self.learn(offers.clone());
            if offers.iter().any(|offer| self.known[offer] == 0.0) {
                return;
            }
        }
        // One more server can let every limit on each of them fall.
        let highest_cost = self.axes[order[0]].step_cost;
        for &axis in &order {
            let higher = with(point, axis, point[axis] + 1);
            let is_worth_trying = 2.0 * self.axes[axis].step_cost >= highest_cost && point[axis] < self.axes[axis].last;
            if is_worth_trying && self.at(&higher) == 0.0 {
                let lowered = self.shrink(higher, Some(axis), 8);
                if self.cost(&lowered) < budget {
                    return;
                }
            }
        }
        // A level and the one above it often have to fall together.
        for (index, &first) in order.iter().enumerate().filter(|(_, axis)| point[**axis] > 0) {
            for &second in order[index + 1..].iter().filter(|&&axis| point[axis] > 0) {
                let lower = with(point, first, point[first] - 1);
                let is_blocked =
                    self.at(&lower).is_infinite() || self.at(&with(point, second, point[second] - 1)).is_infinite();
                if is_blocked && self.at(&with(&lower, second, point[second] - 1)) == 0.0 {
                    return;
                }
            }
        }
    }

    /// Moves one axis at a time while the shortfall falls. Returns whether it got to zero.
    fn repair(&mut self, mut point: GridPoint, trade: Option<Trade>) -> bool {
        loop {
            let before = self.at(&point);
            for axis in (0..point.len()).filter(|&axis| trade.is_none_or(|trade| trade.axis != axis)) {
                if self.at(&point) == 0.0 {
                    return true;
                }
                point = self.along(point, axis, trade);
            }
            let after = self.at(&point);
            if after == 0.0 || after >= 0.9 * before {
                return after == 0.0;
            }
        }
    }

    /// The values of one axis that are tried first.
    fn far_apart(&mut self, point: &GridPoint, axis: usize, trade: Option<Trade>) -> Vec<u32> {
        let (GridAxis { last, step_cost }, start) = (self.axes[axis], point[axis]);
        let Some(Trade { from, budget, .. }) = trade else {
            return (0..=6)
                .map(|sixth| (f64::from(last) + 1.0).powf(f64::from(sixth) / 6.0).round() as u32 - 1)
                .collect();
        };
        let affordable = ((budget - self.cost(point)) / (step_cost + 1e-9)).floor().max(0.0);
        let top = (f64::from(start) + affordable).min(last.into()) as u32;
        let (lower, near) = (start - start.div_ceil(8), start + (top - start).div_ceil(4));
        let is_blocked = self.known.get(&with(from, axis, lower)).is_some_and(|shortfall| shortfall.is_infinite());
        let helps = self.at(&with(point, axis, near)) < self.at(point);
        [near]
            .into_iter()
            .chain(helps.then_some(top))
            .chain((lower >= from[axis] || is_blocked).then_some(lower))
            .collect()
    }

    /// The point with the least shortfall on one axis: a few values far apart, then closer ones around the best. In a
    /// trade, it leaves an axis that offers little.
    fn along(&mut self, mut point: GridPoint, axis: usize, trade: Option<Trade>) -> GridPoint {
        let (before, mut tried) = (self.at(&point), vec![point[axis]]);
        let mut values = self.far_apart(&point, axis, trade);
        loop {
            values.order_by(Ord::cmp);
            self.learn(values.iter().map(|&value| with(&point, axis, value)));
            for &value in &values {
                if self.at(&with(&point, axis, value)) < self.at(&point) {
                    point[axis] = value;
                }
            }
            tried.append(&mut values);
            let best = point[axis];
            let (below, above) =
                (tried.iter().filter(|&&value| value < best).max(), tried.iter().filter(|&&value| value > best).min());
            let now = self.at(&point);
            // Between two values with the very same figures, the limit is never reached.
            let differs =
                |&&other: &&u32| self.known[&with(&point, axis, other)] != now || trade.is_none() || now < FAINT;
            let between = below.into_iter().chain(above).filter(differs).map(|&other| other.midpoint(best));
            values = between.filter(|value| !tried.contains(value)).collect();
            let offers_little =
                if trade.is_none() { tried.len() > 12 && now >= 0.99 * before } else { now >= 0.8 * before };
            if now == 0.0 || values.is_empty() || offers_little {
                return point;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cheapest(axes: &[(u32, f64)], shortfall: impl Fn(&[f64]) -> f64 + Sync) -> Option<GridPoint> {
        let judge =
            |point: &GridPoint, _| shortfall(&point.iter().map(|&steps| f64::from(steps)).collect::<Vec<_>>()).max(0.0);
        let top: GridPoint = axes.iter().map(|(last, _)| *last).collect();
        let mut search =
            Search::new(axes.iter().map(|&(last, step_cost)| GridAxis { last, step_cost }).collect(), &judge);
        search.descend(&[top]).map(|point| search.minimise(point))
    }

    #[test]
    fn finds_a_narrow_window_where_more_is_worse() {
        assert_eq!(cheapest(&[(1000, 1.0)], |x| (x[0] - 40.0).abs() - 2.0), Some(vec![38]));
        assert_eq!(cheapest(&[(1000, 1.0)], |x| (x[0] - 40.0).abs() + 1.0), None);
    }

    #[test]
    fn trades_a_costly_axis_for_a_cheap_one() {
        // With x y >= 400, x + y / 4 is least at (10, 40).
        assert_eq!(cheapest(&[(200, 1.0), (500, 0.25)], |x| (400.0 / (x[0] * x[1]).max(0.1)).ln()), Some(vec![10, 40]));
    }

    #[test]
    fn lowers_two_axes_that_only_fall_together() {
        assert_eq!(
            cheapest(&[(20, 1.0), (20, 1.0)], |x| if x[0] == x[1] { 5.0 - x[0] } else { f64::INFINITY }),
            Some(vec![5, 5])
        );
    }
}
