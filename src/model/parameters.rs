//! The numbers that `set` events can change at run time.

use super::{LevelId, Model, PoolCopyId, QueueId, ScheduleQueue, ServerId, SharerId, fleet::Named};
use crate::{
    scenario::{
        Fault, LimitField, LimitPath, LimitTable, Spec, path,
        spec::{EjbApp, Schedule, Server, ServerPool},
    },
    sort::Sort,
    units::{Count, QueueSize, Threads},
    warning::{Code, Warning},
};
use std::collections::BTreeMap;
use toml::{Table, Value};

/// One number that can change. A server's is the same on all its instances.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Parameter {
    Level { server: ServerId, level: LevelId, field: LimitField },
    MaxConnections { server: ServerId },
    Backlog { server: ServerId },
    SharerThreads { queue: QueueId, sharer: SharerId },
    QueueCapacity { queue: QueueId },
    PoolSize { copy: PoolCopyId },
    PoolCapacity { copy: PoolCopyId },
}

/// The parameters and new values of the `set` table at `at`.
pub(super) fn compile(
    at: &str,
    set: &Table,
    spec: &Spec,
    model: &Model,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Parameter, u32)>, Fault> {
    let mut entries = path::entries(set);
    let is_of_bean = |path: &str| {
        matches!(LimitPath::parse(path), Some(LimitPath { table: LimitTable::Deployment { bean: Some(_), .. }, .. }))
    };
    // A bean's own setting follows its application's, and a server's follows its pool's, and so wins.
    entries.order_by_key(|(path, _)| (is_of_bean(path), path.clone()));
    let mut changes = BTreeMap::new();
    for (path, value) in entries {
        let at = format!("{at}.{path}");
        check_names(&at, &path, spec, model)?;
        let resolved = LimitPath::parse(&path).and_then(|limit| Some((limit.field, resolve(limit, spec, model)?)));
        let Some((field, parameters)) = resolved else {
            let fix = "name a thread count, a queue size or a pool size that the scenario has, such as servers.web.max_threads";
            return Err(Fault::new(at, "this is no limit that can change at run time", fix));
        };
        if parameters.is_empty() {
            let message = format!(
                "{at} changes nothing, because that setting is not in force. Remove it, or set the one that is."
            );
            warnings.push(Warning::new(Code::NoEffect, message));
        }
        let value = read_value(&at, field, value.clone())?;
        changes.extend(parameters.into_iter().map(|parameter| (parameter, value)));
    }
    Ok(changes.into_iter().collect())
}

fn read_value(at: &str, field: LimitField, value: Value) -> Result<u32, Fault> {
    Ok(match field {
        LimitField::Capacity => Fault::deserialize::<QueueSize>(at, value)?.capacity(),
        LimitField::Dedicated => Fault::deserialize::<Count<0, 1_000_000>>(at, value)?.0,
        LimitField::Max => Fault::deserialize::<Threads>(at, value)?.0,
    })
}

/// A misspelt name gets a message that suggests the right one.
fn check_names(at: &str, path: &str, spec: &Spec, model: &Model) -> Result<(), Fault> {
    match path::segments(path).collect::<Vec<_>>()[..] {
        ["servers", name, ..] if !spec.servers.contains_key(name) => {
            Err(Fault::unknown(at, "server", name, spec.servers.keys()))
        }
        ["servers", server, "ejb_apps", name, ..] if !spec.servers[server].ejb_apps.contains_key(name) => {
            Err(Fault::unknown(at, "application", name, spec.servers[server].ejb_apps.keys()))
        }
        ["pools", name, ..] | ["servers", _, "pools", name, ..] if model.fleet.find(name).is_none() => {
            Err(Fault::unknown(at, "pool", name, spec.pools.keys()))
        }
        _ => Ok(()),
    }
}

/// `None` if the scenario has no such limit, and an empty list if it has one that is not in force.
fn resolve(limit: LimitPath, spec: &Spec, model: &Model) -> Option<Vec<Parameter>> {
    let is_max = limit.field == LimitField::Max;
    let server_named = |name: &str| match model.fleet.find(name)? {
        Named::Server(server) => Some((server, &spec.servers[name])),
        _ => None,
    };
    match limit.table {
        LimitTable::Pool { name, server } => of_pool(model, spec, name, server, is_max),
        LimitTable::Connections { server } => {
            let (server, _) = server_named(server)?;
            model.hierarchies[server].as_ref()?.max_connections?;
            Some(vec![if is_max { Parameter::MaxConnections { server } } else { Parameter::Backlog { server } }])
        }
        LimitTable::Level { server, app, group } => {
            let (server, written) = server_named(server)?;
            if app.is_some_and(|app| !has_level(written, app, group)) {
                return None;
            }
            let suffix: String = app.into_iter().chain(group).map(|name| format!("/{name}")).collect();
            // A level that is written but missing from the model is switched off by `app_control`.
            let found = model.hierarchies[server].as_ref()?.levels.with_ids().find(|(_, level)| level.suffix == suffix);
            Some(Vec::from_iter(found.map(|(level, _)| Parameter::Level { server, level, field: limit.field })))
        }
        LimitTable::Deployment { server, app: name, bean } => {
            let (server, written) = server_named(server)?;
            of_deployment(model, (server, name, written.ejb_apps.get(name)?), bean, is_max)
        }
    }
}

/// The sizes, or else the queue lengths, of a pool on one server, or on all that have no value of their own.
fn of_pool(model: &Model, spec: &Spec, name: &str, only_server: Option<&str>, is_size: bool) -> Option<Vec<Parameter>> {
    let Named::Pool(pool) = model.fleet.find(name)? else { return None };
    let pool = &model.limits.pools[pool];
    let parameter = |copy| if is_size { Parameter::PoolSize { copy } } else { Parameter::PoolCapacity { copy } };
    if pool.is_global() {
        return only_server.is_none().then(|| vec![parameter(pool.copies.first)]);
    }
    let has_own = |own: &ServerPool| if is_size { own.size.is_some() } else { own.queue.is_some() };
    let servers = model.fleet.servers.iter().filter(|server| match only_server {
        Some(only) => server.name == only,
        None => !spec.servers[&server.name].pools.get(name).is_some_and(has_own),
    });
    let copies = servers.flat_map(|server| server.instances.iter()).filter_map(|instance| pool.copy_on(instance));
    Some(copies.map(parameter).collect())
}

fn has_level(server: &Server, app: &str, group: Option<&str>) -> bool {
    server
        .apps
        .get(app)
        .is_some_and(|app| group.map_or(app.max_threads.is_some(), |group| app.groups.contains_key(group)))
}

/// The threads, or else the queue lengths, of an EJB application on a server or of one of its beans.
fn of_deployment(
    model: &Model,
    (server, name, app): (ServerId, &str, &EjbApp),
    only_bean: Option<&str>,
    is_threads: bool,
) -> Option<Vec<Parameter>> {
    if only_bean.is_some_and(|bean| app.schedule != Schedule::Bean || !app.beans.iter().any(|known| known == bean)) {
        return None;
    }
    let has_own = |bean: &str| {
        app.per_bean.get(bean).is_some_and(|own| if is_threads { own.threads.is_some() } else { own.queue.is_some() })
    };
    let applies = |queue: &ScheduleQueue| only_bean.map_or(!has_own(&queue.beans[0]), |bean| queue.beans[0] == bean);
    let mut parameters = Vec::new();
    for (queue, shape) in model.queues.with_ids().filter(|(_, shape)| applies(shape)) {
        let own = shape
            .sharers
            .with_ids()
            .filter(|(_, sharer)| sharer.app == name && model.fleet.instances[sharer.instance].server == server);
        parameters.extend(own.filter_map(|(sharer, _)| match is_threads {
            true => Some(Parameter::SharerThreads { queue, sharer }),
            false => (sharer == ScheduleQueue::FIRST_SHARER).then_some(Parameter::QueueCapacity { queue }),
        }));
    }
    Some(parameters)
}
