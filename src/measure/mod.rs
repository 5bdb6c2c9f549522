//! Recording one replication, and reducing many to figures with intervals.

mod curves;
mod defences;
mod diagnosis;
mod dilution;
mod episodes;
mod extrapolation;
mod fleet;
mod group;
mod guards;
mod histogram;
mod interval;
mod meter;
mod outcome;
mod pooled;
mod recorder;
mod series;
mod summary;
mod trend;
mod verdict;
mod windows;
mod worst_window;

pub(crate) use crate::model::{Activity, Metric};
pub(crate) use curves::*;
pub(crate) use defences::Defence;
pub(crate) use episodes::{episode_count, episode_groups};
pub(crate) use extrapolation::AMPLE;
pub(crate) use histogram::Histogram;
pub(crate) use meter::{Gauge, Meter, Meters, Periods};
pub(crate) use outcome::{Ended, Outcome, StoppedBy};
pub(crate) use pooled::Pooled;
pub(crate) use recorder::{Recorder, Replication, Stuck};
pub(crate) use summary::{BreakerStats, EventResult, LimiterStats, ServerStats, TargetResult, TimePart};
pub use summary::{Estimate, LimitStats, SloResult, Stats, Summary, Verdict};
