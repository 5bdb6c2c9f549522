//! A capacity simulator for application servers.
#![allow(dead_code, unused_imports)]

mod cli;
mod engine;
mod error;
mod interop;
mod measure;
mod model;
mod report;
mod scenario;
mod study;
mod units;

pub use error::{Error, ErrorKind, Warning};
pub use measure::{Estimate, LimitStats, SloResult, Stats, Summary, Verdict};
pub use scenario::Scenario;

// The binary's entry point, and no part of the library's API.
#[doc(hidden)]
pub use cli::main as command_line;
