//! The point that fits best, and the others that fit about as well.

use super::{
    fitter::{Fit, Fitter, each},
    unknowns::Start,
};
use crate::error::Result;

/// A fit is about as good if its misfit is at most this much higher: the 95% point of χ² for one unknown.
const AS_GOOD: f64 = 3.84;
/// An optional unknown must lower the misfit by more than chance does. Otherwise it predicts worse, not better.
const GAIN_TO_ADD: f64 = AS_GOOD;
/// The last search simulates this many times as much.
const FINAL_EFFORT: u32 = 4;
const TRIES_FOR_AN_END: usize = 6;

pub(super) struct Solution<'a> {
    fitter: Fitter<'a>,
    /// Every fit that was found.
    found: Vec<Candidate>,
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub fit: Fit,
    /// The optional unknown that its model moves. Measurements seldom tell two of them apart, so it is one at most.
    pub adds: Option<usize>,
}

impl Candidate {
    /// The misfit, with the price of an optional unknown.
    fn score(&self) -> f64 {
        self.fit.misfit + if self.adds.is_some() { GAIN_TO_ADD } else { 0.0 }
    }
}

/// An optional unknown moves only in the model that adds it.
fn moves(fitter: &Fitter, adds: Option<usize>, index: usize) -> bool {
    !fitter.unknowns.all()[index].is_optional || adds == Some(index)
}

impl<'a> Solution<'a> {
    pub fn find(rough: &Fitter<'a>) -> Result<Self> {
        let starts = rough.unknowns.starts();
        let at_first = |start: &Start, index| moves(rough, start.adds, index) && !start.held.contains(&index);
        let first = each(&starts, &|start| rough.adjust(&start.point, &|index| at_first(start, index)))?;
        let nearest = first.iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit)).expect("a search has a start");
        let fitter = rough.tuned_at(&nearest.point, 1)?;
        let found = each(&Vec::from_iter(starts.iter().zip(&first)), &|(start, fit)| {
            let mut fits = vec![fitter.improve(&fit.point, &|index| at_first(start, index))?];
            if !start.held.is_empty() {
                fits.push(fitter.improve(&fits[0].point, &|index| moves(rough, start.adds, index))?);
            }
            Ok(fits.into_iter().map(|fit| Candidate { fit, adds: start.adds }).collect::<Vec<_>>())
        })?;
        Ok(Self { fitter, found: found.concat() })
    }

    pub fn best(&self) -> &Candidate {
        self.found.iter().min_by(|a, b| a.score().total_cmp(&b.score())).expect("a search has a start")
    }

    fn moves(&self, candidate: &Candidate, index: usize) -> bool {
        moves(&self.fitter, candidate.adds, index)
    }

    /// How much higher than the best a score may be. Where even the best fit is worse than noise explains, the noise
    /// is taken to be that much larger.
    fn tolerance(&self) -> f64 {
        let free = (0..self.best().fit.point.len()).filter(|&index| self.moves(self.best(), index)).count();
        AS_GOOD * (self.best().fit.misfit / self.fitter.figure_count().saturating_sub(free).max(1) as f64).max(1.0)
    }

    /// How much worse than the best it is: 0 for the best, and 1 for the worst that is about as good.
    pub fn excess(&self, candidate: &Candidate) -> f64 {
        (candidate.score() - self.best().score()) / self.tolerance()
    }

    /// The best point near a candidate, found with more replications.
    pub fn settle(&self, near: &Candidate) -> Result<Vec<f64>> {
        let fitter = self.fitter.tuned_at(&near.fit.point, FINAL_EFFORT)?;
        Ok(fitter.adjust(&near.fit.point, &|index| self.moves(near, index))?.point)
    }

    /// Pushes each unknown as far down and up as it can go while the fit stays about as good.
    pub fn explore(&mut self) -> Result<()> {
        let free = (0..self.best().fit.point.len()).filter(|&index| self.moves(self.best(), index));
        let ways: Vec<(usize, f64)> = free.flat_map(|index| [(index, -1.0), (index, 1.0)]).collect();
        let pushed = each(&ways, &|&(index, direction)| self.push(index, direction))?;
        self.found.extend(pushed.concat());
        Ok(())
    }

    /// The fits whose excess is at most `most`.
    pub fn within(&self, most: f64) -> Vec<&Candidate> {
        self.found.iter().filter(|candidate| self.excess(candidate) <= most).collect()
    }

    /// Moves one unknown ever further while the others make up for it, until the fit is no longer about as good.
    fn push(&self, index: usize, direction: f64) -> Result<Vec<Candidate>> {
        let (unknown, at) = (self.fitter.unknowns.all()[index], |it: &Candidate| it.fit.point[index]);
        let good = self.found.iter().filter(|it| {
            self.excess(it) <= 1.0 && (it.adds == self.best().adds || it.adds.is_none()) && self.moves(it, index)
        });
        let furthest = good.max_by(|a, b| (direction * at(a)).total_cmp(&(direction * at(b))));
        let (mut inside, mut outside) = (furthest.unwrap_or(self.best()).clone(), None::<Candidate>);
        let (mut found, mut stride) = (Vec::new(), 3.0 * unknown.step);
        // The misfit grows about as the square of the distance, so this grows about in a line.
        let height = |it: &Candidate| self.excess(it).max(0.0).sqrt();
        for _ in 0..TRIES_FOR_AN_END {
            let mut start = inside.fit.point.clone();
            start[index] = match &outside {
                Some(outside) => {
                    let share = (0.95 - height(&inside)) / (height(outside) - height(&inside));
                    at(&inside) + (at(outside) - at(&inside)) * share.clamp(0.2, 0.8)
                }
                None => (at(&inside) + direction * stride).clamp(unknown.low, unknown.high),
            };
            if outside.is_some() && height(&inside) > 0.85 || (start[index] - at(&inside)).abs() < 0.25 * unknown.step {
                break;
            }
            // A point that is no valid scenario ends the range.
            let Ok(fit) = self.fitter.adjust(&start, &|other| other != index && self.moves(&inside, other)) else {
                break;
            };
            let next = Candidate { fit, adds: inside.adds };
            found.push(next.clone());
            if height(&next) <= 1.0 {
                (inside, stride) = (next, 2.5 * stride);
            } else {
                outside = Some(next);
            }
        }
        Ok(found)
    }
}
