//! Recording one replication, and reducing many to figures with intervals.

mod curves;
mod summary;

pub(crate) use curves::*;
pub(crate) use summary::{Activity, Metric, Recovery, TargetResult, TimePart};
pub use summary::{Estimate, LimitStats, SloResult, Stats, Summary, Verdict};
