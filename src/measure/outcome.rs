//! The ways in which a request can end.

/// How a request ended, as its client saw it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Outcome {
    #[default]
    Ok,
    Rejected,
    Failed,
    TimedOut,
    Unfinished,
}

impl Outcome {
    pub fn name(self) -> &'static str {
        ["ok", "rejected", "failed", "timed_out", "unfinished"][self as usize]
    }
}

/// Running totals of all requests, those of the warm-up included.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Totals {
    pub arrived: u64,
    pub outcomes: [u64; 5],
    /// Of ok requests, in nanoseconds.
    pub latency: f64,
}
