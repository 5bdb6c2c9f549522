//! Data structures that know nothing of simulation.

pub(super) mod heap;
mod min_tree;
mod short_queue;
mod slab;

pub(super) use heap::Heap;
pub(super) use min_tree::MinTree;
pub(super) use short_queue::ShortQueue;
pub(super) use slab::Slab;
