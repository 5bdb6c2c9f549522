//! Exact answers from queueing theory.

/// The M/M/c/K queue, with times in seconds.
#[derive(Clone, Copy)]
pub struct Mmck {
    pub threads: usize,
    pub queue: usize,
    pub rate: f64,
    pub service: f64,
}

impl Mmck {
    /// The chance of each number in the system.
    fn states(&self) -> Vec<f64> {
        let mut weights = vec![1.0];
        for n in 1..=self.threads + self.queue {
            weights.push(weights[n - 1] * self.rate * self.service / n.min(self.threads) as f64);
        }
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    pub fn rejection_rate(&self) -> f64 {
        *self.states().last().unwrap()
    }

    pub fn mean_response(&self) -> f64 {
        let in_system: f64 = self.states().iter().enumerate().map(|(n, chance)| n as f64 * chance).sum();
        in_system / (self.rate * (1.0 - self.rejection_rate()))
    }

    /// The chance that an admitted request takes longer than `t`, by uniformization: it waits for some number
    /// of departures at the rate of all threads, and then each tick of that rate is its own with chance 1 / c.
    fn tail(&self, t: f64) -> f64 {
        let (states, c) = (self.states(), self.threads as f64);
        let admitted = &states[..states.len() - 1];
        let mut ahead: Vec<f64> = admitted[self.threads..].to_vec();
        let mut in_service: f64 = admitted[..self.threads].iter().sum();
        let ticks = c * t / self.service;
        let (mut log_chance, mut tail) = (-ticks, 0.0);
        for tick in 1..(2.0 * ticks) as usize + 100 {
            tail += log_chance.exp() * (in_service + ahead.iter().sum::<f64>());
            in_service = in_service * (1.0 - 1.0 / c) + if ahead.is_empty() { 0.0 } else { ahead.remove(0) };
            log_chance += (ticks / tick as f64).ln();
        }
        tail / (1.0 - self.rejection_rate())
    }

    pub fn p99(&self) -> f64 {
        bisect(0.0, 100.0 * self.service, |t| self.tail(t) > 0.01)
    }

    pub fn scenario(&self, run: &str) -> String {
        let Self { threads, queue, rate, service } = self;
        format!(
            "run = {{ {run} }}
            servers.web = {{ max_threads = {threads}, default_queue = {queue} }}
            requests.page = {{ url = '/', service = {{ dist = 'exponential', mean = '{service}s' }} }}
            traffic.users.rate = '{rate}/s'\n"
        )
    }
}

/// The point where `holds` stops being true.
pub fn bisect(mut low: f64, mut high: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *if holds(middle) { &mut low } else { &mut high } = middle;
    }
    low
}

#[test]
fn the_formulas_give_the_published_figures() {
    let small = Mmck { threads: 2, queue: 3, rate: 3.0, service: 0.5 };
    assert!((small.rejection_rate() - 0.085114).abs() < 1e-6 && (small.mean_response() - 0.73086).abs() < 1e-5);
    assert!((Mmck { threads: 4, queue: 2, rate: 50.0, service: 0.1 }.rejection_rate() - 0.29354).abs() < 1e-5);
    let large = Mmck { threads: 64, queue: 64, rate: 608.0, service: 0.1 };
    assert!((large.rejection_rate() - 0.001127).abs() < 1e-6 && (large.mean_response() - 0.11583).abs() < 1e-5);
    // The response of M/M/1 is exponential, with the rate that is left over.
    assert!((Mmck { threads: 1, queue: 200, rate: 5.0, service: 0.1 }.p99() - 100_f64.ln() / 5.0).abs() < 1e-6);
}
