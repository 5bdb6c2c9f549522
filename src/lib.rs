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
//! Each other study is one function with one result type: [`sweep`], [`compare`] and [`compare_sharing`], [`stress`],
//! [`size`], [`headroom`] and [`calibrate`]. Read a result's `warnings` before you trust its figures.
//!
//! ```
//! let mut scenario = threadsim::Scenario::load("scenarios/sizing.toml")?;
//! scenario.set("run.duration", "2m")?;
//!
//! let sizing = threadsim::size(&scenario)?;
//! let threads: u32 = sizing.setting("servers.web.max_threads").expect("some limit fits").parse()?;
//! // The load keeps ten threads busy on average.
//! assert!(threads > 10);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every result serializes to the JSON that its command prints with `--json`, which has more than the methods give. A
//! [`Summary`] also deserializes from it. Reports and the readers of logs are commands of the `threadsim` binary.

// Only the command explores, resumes sweeps and draws plots.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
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

pub use api::{
    Calibration, Comparison, Headroom, Sizing, StressMatrix, Sweep, calibrate, compare, compare_sharing, headroom, run,
    size, stress, sweep,
};
pub use error::{Error, ErrorKind};
pub use measure::{Estimate, LimitStats, SloResult, Stats, Summary, Verdict};
pub use scenario::Scenario;
pub use warning::Warning;

// The binary's entry point, and no part of the library's API.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::main as command_line;
