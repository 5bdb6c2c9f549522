//! From logs and server configuration to scenarios, and from scenarios back to configuration.

pub(crate) mod export;
pub(crate) mod fit;
pub(crate) mod import;
pub(crate) mod log;
mod text;

pub(crate) use export::fragments;

/// Java's largest integer, which is how a server's configuration says "no limit".
const UNLIMITED: u32 = i32::MAX as u32;
