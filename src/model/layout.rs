//! The effective limits of a model, by name: what `check` prints and what reports draw.

use crate::error::Warning;
use indexmap::IndexMap;
use serde::Serialize;

/// The JSON of `check`.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct Layout {
    /// Containers, limited applications and URL groups, by limit name.
    pub limits: IndexMap<String, LevelLayout>,
    pub schedule_queues: Vec<QueueLayout>,
    pub pools: Vec<PoolLayout>,
    pub servers: Vec<ServerLayout>,
    /// The rules that the vendor's manuals leave open and that this scenario relies on, as sentences.
    pub assumptions: Vec<String>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub(crate) struct LevelLayout {
    /// As configured.
    pub max_threads: u32,
    /// The most that it can ever run, given the levels above and its neighbours' dedicated threads.
    pub effective_threads: u32,
    /// Held back for this level. A container has none.
    pub dedicated_threads: u32,
    /// The maximum less the dedicated threads of the levels below; for a group, less its own.
    pub shared_threads: u32,
    /// `None` is unlimited.
    pub queue: Option<u32>,
}

/// A server, all of whose instances are alike.
#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct ServerLayout {
    pub name: String,
    /// Their limits are named `INSTANCE`, `INSTANCE/APP`, `INSTANCE/APP/GROUP`, `cpu@INSTANCE` (with
    /// `cores` and a cpu step) and `INSTANCE#connections` (with `max_connections`).
    pub instances: Vec<String>,
    pub container: Option<LevelLayout>,
    pub apps: Vec<AppLayout>,
    pub cores: Option<u32>,
    pub max_connections: Option<u32>,
    /// `None` is unlimited.
    pub backlog: Option<u32>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct AppLayout {
    pub name: String,
    pub context: String,
    /// `None` for one that uses the container's shared threads and default queue.
    pub limits: Option<LevelLayout>,
    pub groups: Vec<GroupLayout>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct GroupLayout {
    pub name: String,
    pub patterns: Vec<String>,
    pub limits: LevelLayout,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct QueueLayout {
    /// Its limit name.
    pub name: String,
    pub beans: Vec<String>,
    /// The instances that serve it.
    pub members: Vec<String>,
    /// Over all members.
    pub threads: u32,
    /// `None` is unlimited.
    pub queue: Option<u32>,
    /// The threads of each member.
    pub member_threads: Vec<u32>,
    pub alias: bool,
}

#[derive(Debug, Clone, Default, Serialize)]
pub(crate) struct PoolLayout {
    pub name: String,
    pub size: u32,
    /// `None` is unlimited.
    pub queue: Option<u32>,
    pub global: bool,
    /// Its limit names: `db`, or `db@INSTANCE` for each instance whose steps use it.
    pub limits: Vec<String>,
}
