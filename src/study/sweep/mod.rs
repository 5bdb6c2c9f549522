//! Sweeps: their points, the journal that lets one be resumed, and the shards that split one over machines.

mod axes;
mod journal;
mod memory;
mod merge;
mod overview;
mod plan;
mod results;
mod shard;

pub(crate) use journal::{Journal, Store};
pub(crate) use memory::in_memory;
pub(crate) use merge::{Merge, MergeFault};
pub(crate) use plan::Sweep;
pub(crate) use results::Results;
pub(crate) use shard::{Header, Mismatch, Shard};
