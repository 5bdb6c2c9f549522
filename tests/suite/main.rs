//! The integration tests: one binary, with a module for each behaviour.

mod support;
mod timelines;
