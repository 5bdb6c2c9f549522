//! Many replications, in parallel: run, sweep, compare, size and headroom.

mod answers;
mod axes;
mod bottleneck;
mod compare;
mod headroom;
mod lab;
mod overview;
mod questions;
mod search;
mod sharing;
mod size;
mod space;
mod sweep;
mod trial;

pub(crate) use answers::*;
pub(crate) use compare::compare;
pub(crate) use headroom::headroom;
pub(crate) use lab::{DEFAULT_MAX_IN_FLIGHT, Lab, Progress, runnable};
pub(crate) use overview::OverviewBuilder;
pub(crate) use questions::{check, check_questions};
pub(crate) use sharing::compare_sharing;
pub(crate) use size::size;
pub(crate) use sweep::Sweep;
pub(crate) use trial::require_slos;
