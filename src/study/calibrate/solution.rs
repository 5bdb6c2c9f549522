//! The point that fits best, and the others that fit about as well.

use super::fitter::{Fit, Fitter, best, each};
use crate::error::Result;

/// A fit is about as good if its misfit is at most this much higher: the 95% point of χ² for one unknown.
const AS_GOOD: f64 = 3.84;
/// An optional unknown must lower the misfit by this much: Akaike's criterion for a model that predicts better.
const GAIN_TO_ADD: f64 = 2.0;
/// The last search simulates this many times as much.
const FINAL_EFFORT: u32 = 4;
const TRIES_FOR_AN_END: usize = 5;

pub(super) struct Solution<'a> {
    fitter: Fitter<'a>,
    /// The bottom of each valley that was found.
    fits: Vec<Fit>,
    /// Which unknowns the chosen model moves.
    is_free: Vec<bool>,
    /// Fits of larger models, which were better but not by enough.
    rivals: Vec<Fit>,
}

impl<'a> Solution<'a> {
    pub fn find(rough: &Fitter<'a>) -> Result<Self> {
        let unknowns = rough.unknowns.all();
        let is_free: Vec<bool> = unknowns.iter().map(|unknown| !unknown.is_optional).collect();
        let first = each(&rough.unknowns.starts(), &|start| rough.adjust(start, &|index| is_free[index]))?;
        let fitter = rough.tuned_at(&best(&first).point, 1)?;
        let fits = each(&first, &|fit| fitter.improve(&fit.point, &|index| is_free[index]))?;
        let mut solution = Self { fitter, fits, is_free, rivals: Vec::new() };
        solution.try_optional_unknowns()?;
        Ok(solution)
    }

    /// Frees the one optional unknown that helps most, if it helps enough. Measurements seldom tell two of them apart.
    fn try_optional_unknowns(&mut self) -> Result<()> {
        let (unknowns, fitter) = (self.fitter.unknowns.all(), &self.fitter);
        let (plain, valleys) = (best(&self.fits).misfit, self.distinct(&self.fits));
        let optional: Vec<usize> = (0..unknowns.len()).filter(|&index| unknowns[index].is_optional).collect();
        let larger = each(&optional, &|&added| {
            each(&valleys, &|fit| fitter.improve(&fit.point, &|index| self.is_free[index] || index == added))
        })?;
        let winner = optional.iter().zip(&larger).min_by(|a, b| best(a.1).misfit.total_cmp(&best(b.1).misfit));
        if let Some((&added, fits)) = winner
            && best(fits).misfit < plain - GAIN_TO_ADD * self.inflation(best(fits))
        {
            self.is_free[added] = true;
            self.fits.extend_from_slice(fits);
        }
        self.rivals = larger.into_iter().flatten().filter(|fit| fit.misfit < plain).collect();
        Ok(())
    }

    /// The best first, without those that lie within a few steps of a better one.
    fn distinct(&self, fits: &[Fit]) -> Vec<Fit> {
        let (mut rest, mut kept) = (fits.to_vec(), Vec::new());
        while !rest.is_empty() {
            let next = best(&rest).clone();
            let gaps = |fit: &Fit| fit.point.iter().zip(&next.point).map(|(a, b)| (a - b).abs()).collect::<Vec<_>>();
            rest.retain(|fit| gaps(fit).iter().zip(self.fitter.unknowns.all()).any(|(gap, it)| *gap > 5.0 * it.step));
            kept.push(next);
        }
        kept
    }

    /// Where even the best fit is worse than noise explains, the noise is taken to be that much larger.
    fn inflation(&self, fit: &Fit) -> f64 {
        let free = self.is_free.iter().filter(|is_free| **is_free).count();
        (fit.misfit / self.fitter.figure_count().saturating_sub(free).max(1) as f64).max(1.0)
    }

    /// The best point, settled with more replications.
    pub fn settle(&self) -> Result<Vec<f64>> {
        let start = &best(&self.fits).point;
        Ok(self.fitter.tuned_at(start, FINAL_EFFORT)?.adjust(start, &|index| self.is_free[index])?.point)
    }

    /// Points that fit about as well as the best, with each unknown pushed as far down and up as that allows.
    pub fn alternatives(&mut self) -> Result<Vec<Vec<f64>>> {
        let most = |fits: &[Fit]| best(fits).misfit + AS_GOOD * self.inflation(best(fits));
        let free = (0..self.is_free.len()).filter(|&index| self.is_free[index]);
        let ways: Vec<(usize, f64)> = free.flat_map(|index| [(index, -1.0), (index, 1.0)]).collect();
        let pushed = each(&ways, &|&(index, direction)| self.push(index, direction, most(&self.fits)))?;
        let all = [self.fits.clone(), pushed.concat()].concat();
        let most = most(&all);
        self.fits = all;
        Ok(self.fits.iter().chain(&self.rivals).filter(|fit| fit.misfit <= most).map(|fit| fit.point.clone()).collect())
    }

    /// Moves one unknown ever further while the others make up for it, until the misfit reaches `most`.
    fn push(&self, index: usize, direction: f64, most: f64) -> Result<Vec<Fit>> {
        let (unknown, least) = (self.fitter.unknowns.all()[index], best(&self.fits).misfit);
        let good = self.fits.iter().filter(|fit| fit.misfit <= most);
        let furthest = good.max_by(|a, b| (direction * a.point[index]).total_cmp(&(direction * b.point[index])));
        let (mut inside, mut outside) = (furthest.unwrap_or(best(&self.fits)).clone(), None::<Fit>);
        let (mut found, mut stride) = (Vec::new(), 3.0 * unknown.step);
        // The misfit grows about as the square of the distance, so this grows about in a line, from 0 to 1.
        let height = |fit: &Fit| ((fit.misfit - least).max(0.0) / (most - least)).sqrt();
        for _ in 0..TRIES_FOR_AN_END {
            let from = inside.point[index];
            let mut start = inside.point.clone();
            start[index] = match &outside {
                Some(outside) => {
                    let share = (0.95 - height(&inside)) / (height(outside) - height(&inside));
                    from + (outside.point[index] - from) * share.clamp(0.2, 0.8)
                }
                None => (from + direction * stride).clamp(unknown.low, unknown.high),
            };
            if height(&inside) > 0.85 || (start[index] - from).abs() < 0.25 * unknown.step {
                break;
            }
            // A point that is no valid scenario ends the range.
            let Ok(fit) = self.fitter.adjust(&start, &|other| self.is_free[other] && other != index) else { break };
            found.push(fit.clone());
            if fit.misfit <= most {
                (inside, stride) = (fit, 2.5 * stride);
            } else {
                outside = Some(fit);
            }
        }
        Ok(found)
    }
}
