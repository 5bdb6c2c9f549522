//! A capacity simulator for application servers: thread limits, queue sizes and queue sharing, with error bars.
//!
//! Load a [`Scenario`], override any of its values, [`run`] it, and read the [`Summary`]:
//!
//! ```
//! use threadsim::{Scenario, Verdict};
//!
//! let mut scenario = Scenario::load("scenarios/sizing.toml")?;
//! scenario.set("servers.web.max_threads", "9")?;
//! scenario.set("run.duration", "2m")?;
//!
//! let summary = threadsim::run(&scenario)?;
//! // Nine threads at 100 ms each serve 90 of the 100 requests a second.
//! assert!(summary.total.rejection_rate.low > Some(0.05));
//! assert!(summary.limits["web-1"].utilization.value > Some(0.95));
//! assert_eq!(summary.slos["all"].verdict, Verdict::Missed);
//! # Ok::<(), threadsim::Error>(())
//! ```
//!
//! A [`Summary`] serializes to the JSON of `threadsim run --json`, and deserializes from it. Sweeps,
//! comparisons, sizing and reports are commands of the `threadsim` binary.

// Only the command calls the studies beyond `run`.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod config;
mod engine;
mod error;
#[cfg(feature = "cli")]
mod fit;
#[cfg(feature = "cli")]
mod logs;
mod measure;
mod model;
#[cfg(feature = "report")]
mod report;
mod scenario;
mod sort;
mod study;
mod text;
mod units;
mod warning;

pub use error::{Error, ErrorKind};
pub use measure::{Estimate, LimitStats, SloResult, Stats, Summary, Verdict};
pub use scenario::Scenario;
pub use warning::Warning;

// The binary's entry point, and no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;

/// Simulates a scenario, with its replications in parallel on the current rayon pool.
///
/// One version gives the same result for the same scenario, on any number of threads.
pub fn run(scenario: &Scenario) -> Result<Summary, Error> {
    study::check_questions(scenario)?;
    study::summarize(&study::Runner::new(study::DEFAULT_MAX_IN_FLIGHT, &()), scenario)
}
