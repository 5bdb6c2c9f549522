//! A scenario, validated and resolved to indexes, ready for the engine.

pub(crate) mod layout;
mod slo;

pub(crate) use layout::Layout;
pub(crate) use slo::{Metric, Slo};
