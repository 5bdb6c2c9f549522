//! How a measurement's figures vary by chance, and vary together.
//!
//! Near saturation one busy spell raises the mean and every percentile at once. Counting those as separate evidence
//! would make a calibration far too sure of itself.

/// A row of scaled figures for each replication.
pub(in crate::study) struct Samples(pub(super) Vec<Vec<f64>>);

/// Turns the errors of figures into independent ones with a standard deviation of 1.
pub(in crate::study) struct Noise {
    /// The Cholesky factor of their covariance, by rows.
    factor: Vec<Vec<f64>>,
}

/// A few dozen replications overstate how closely figures go together, so their covariances are cut by this share.
const SHRINKAGE: f64 = 0.05;

impl Samples {
    pub fn means(&self) -> Vec<f64> {
        let mean = |figure: usize| self.0.iter().map(|row| row[figure]).sum::<f64>() / self.0.len() as f64;
        (0..self.0[0].len()).map(mean).collect()
    }

    /// Of one replication's figures.
    pub(super) fn covariance(&self) -> Vec<Vec<f64>> {
        let (means, freedom) = (self.means(), (self.0.len() as f64 - 1.0).max(1.0));
        let between = |a: usize, b: usize| {
            let sum: f64 = self.0.iter().map(|row| (row[a] - means[a]) * (row[b] - means[b])).sum();
            sum / freedom * if a == b { 1.0 } else { 1.0 - SHRINKAGE }
        };
        (0..means.len()).map(|a| (0..means.len()).map(|b| between(a, b)).collect()).collect()
    }
}

impl Noise {
    /// `covariance` must be positive definite, as it is once each figure has a model error of its own.
    pub(super) fn new(covariance: &[Vec<f64>]) -> Self {
        let mut factor: Vec<Vec<f64>> = Vec::new();
        for row in covariance {
            let mut next = Self::solve(&factor, row);
            next.push((row[next.len()] - next.iter().map(|x| x * x).sum::<f64>()).sqrt());
            factor.push(next);
        }
        Self { factor }
    }

    pub fn whiten(&self, errors: &[f64]) -> Vec<f64> {
        Self::solve(&self.factor, errors)
    }

    /// Forward substitution.
    fn solve(factor: &[Vec<f64>], right: &[f64]) -> Vec<f64> {
        let mut solved: Vec<f64> = Vec::new();
        for (row, value) in factor.iter().zip(right) {
            let known: f64 = row.iter().zip(&solved).map(|(a, x)| a * x).sum();
            solved.push((value - known) / row[solved.len()]);
        }
        solved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_that_err_together_count_for_less_than_those_that_err_apart() {
        // With a correlation of 0.6, the squared distances are 2 / (1 + 0.6) and 2 / (1 − 0.6).
        let noise = Noise::new(&[vec![4.0, 3.6], vec![3.6, 9.0]]);
        for (errors, expected) in [([2.0, 3.0], 1.25), ([2.0, -3.0], 5.0)] {
            assert!((noise.whiten(&errors).iter().map(|x| x * x).sum::<f64>() - expected).abs() < 1e-12);
        }
    }
}
