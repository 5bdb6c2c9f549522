//! Many replications, in parallel: run, sweep, compare, size and headroom.

mod answers;

pub(crate) use answers::*;
