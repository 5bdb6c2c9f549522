//! Limits that `set` events change at run time.

use super::{Action, Event, Hierarchy, Model, When, fleet::Named};
use crate::{
    scenario::{Fault, Spec, path, spec::Schedule},
    units::{Count, Distribution, QueueSize, Threads, Time},
    warning::{Code, Warning},
};
use std::collections::BTreeMap;
use toml::{Table, Value};

/// One number that can change. A server's is the same on all its instances.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Parameter {
    Level { server: usize, level: usize, field: LevelField },
    MaxConnections { server: usize },
    Backlog { server: usize },
    SharerThreads { queue: usize, sharer: usize },
    QueueCapacity { queue: usize },
    PoolSize { pool: usize },
    PoolCapacity { pool: usize },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LevelField {
    Max,
    Dedicated,
    Capacity,
}

/// The knobs and new values of the `set` table at `at`.
pub(super) fn compile(
    at: &str,
    set: &Table,
    spec: &Spec,
    model: &Model,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(Parameter, u32)>, Fault> {
    let mut entries = path::entries(set);
    // A bean's own setting follows its application's, and so wins.
    entries.sort_by_key(|(path, _)| (path.contains(".per_bean."), path.clone()));
    let mut changes = BTreeMap::new();
    for (path, value) in entries {
        let at = format!("{at}.{path}");
        let keys: Vec<&str> = path::segments(&path).collect();
        let parameters = parameters(&at, &keys, spec, model)?;
        if parameters.is_empty() {
            let message = format!(
                "{at} changes nothing, because that setting is not in force. Remove it, or set the one that is."
            );
            warnings.push(Warning::new(Code::NoEffect, message));
        }
        let value = read_value(&at, keys[keys.len() - 1], value.clone())?;
        changes.extend(parameters.into_iter().map(|parameter| (parameter, value)));
    }
    Ok(changes.into_iter().collect())
}

fn read_value(at: &str, key: &str, value: Value) -> Result<u32, Fault> {
    Ok(match key {
        "default_queue" | "queue" | "backlog" => Fault::deserialize::<QueueSize>(at, value)?.capacity(),
        "dedicated_threads" => Fault::deserialize::<Count<0, 1_000_000>>(at, value)?.0,
        _ => Fault::deserialize::<Threads>(at, value)?.0,
    })
}

fn parameters(at: &str, keys: &[&str], spec: &Spec, model: &Model) -> Result<Vec<Parameter>, Fault> {
    let fixed = || {
        let fix =
            "name a thread count, a queue size or a pool size that the scenario has, such as servers.web.max_threads";
        Fault::new(at, "this is no limit that can change at run time", fix)
    };
    let server = match (keys, keys.get(1).and_then(|name| model.fleet.find(name))) {
        (["pools", _, "size"], Some(Named::Pool(pool))) => return Ok(vec![Parameter::PoolSize { pool }]),
        (["pools", _, "queue"], Some(Named::Pool(pool))) => return Ok(vec![Parameter::PoolCapacity { pool }]),
        (["servers", ..], Some(Named::Server(server))) => server,
        (["servers", name, ..], _) => return Err(Fault::unknown(at, "server", name, spec.servers.keys())),
        (["pools", name, ..], None) => return Err(Fault::unknown(at, "pool", name, spec.pools.keys())),
        _ => return Err(fixed()),
    };
    let written = &spec.servers[keys[1]];
    if let ["ejb_apps", name, rest @ ..] = &keys[2..] {
        let app = written
            .ejb_apps
            .get(*name)
            .ok_or_else(|| Fault::unknown(at, "application", name, written.ejb_apps.keys()))?;
        let (only_bean, key) = match *rest {
            [key @ ("threads" | "queue")] => (None, key),
            ["per_bean", bean, key @ ("threads" | "queue")]
                if app.schedule == Schedule::Bean && app.beans.iter().any(|known| known == bean) =>
            {
                (Some(bean), key)
            }
            _ => return Err(fixed()),
        };
        let has_own = |bean: &str| {
            app.per_bean
                .get(bean)
                .is_some_and(|own| if key == "threads" { own.threads.is_some() } else { own.queue.is_some() })
        };
        let mut parameters = Vec::new();
        for (queue, shape) in model.queues.iter().enumerate() {
            let applies = only_bean.map_or(!has_own(&shape.beans[0]), |bean| shape.beans[0] == bean);
            let is_deployment = |sharer: usize| {
                let sharer = &shape.sharers[sharer];
                applies && sharer.app == *name && model.fleet.instances[sharer.instance].server == server
            };
            if key == "threads" {
                parameters.extend(
                    (0..shape.sharers.len())
                        .filter(|&i| is_deployment(i))
                        .map(|sharer| Parameter::SharerThreads { queue, sharer }),
                );
            } else if is_deployment(0) {
                parameters.push(Parameter::QueueCapacity { queue });
            }
        }
        return Ok(parameters);
    }
    let hierarchy = model.hierarchies[server].as_ref().ok_or_else(fixed)?;
    let (table, key) = (keys[..keys.len() - 1].join("."), keys[keys.len() - 1]);
    let field = match (keys.len(), key) {
        (3, "max_connections") if hierarchy.max_connections.is_some() => {
            return Ok(vec![Parameter::MaxConnections { server }]);
        }
        (3, "backlog") if hierarchy.max_connections.is_some() => return Ok(vec![Parameter::Backlog { server }]),
        (_, "max_threads") => LevelField::Max,
        (4.., "dedicated_threads") => LevelField::Dedicated,
        (3, "default_queue") | (4.., "queue") => LevelField::Capacity,
        _ => return Err(fixed()),
    };
    let is_written = match keys[2..] {
        ["apps", app, _] => written.apps.get(app).is_some_and(|app| app.max_threads.is_some()),
        ["apps", app, "groups", group, _] => written.apps.get(app).is_some_and(|app| app.groups.contains_key(group)),
        _ => false,
    };
    match hierarchy.levels.iter().position(|level| level.path == table) {
        Some(level) => Ok(vec![Parameter::Level { server, level, field }]),
        // Switched off by `app_control`.
        None if is_written => Ok(Vec::new()),
        None => Err(fixed()),
    }
}

/// One `set` event, and the longest stretch in which it can be in force.
struct Change<'a> {
    path: String,
    values: &'a [(Parameter, u32)],
    from: Time,
    /// `None` for one that is never undone.
    until: Option<Time>,
    is_random: bool,
}

/// Refuses changes that could not be undone cleanly, or that leave a container invalid.
pub(super) fn check_sequence(events: &[Event], model: &Model) -> Result<(), Fault> {
    let mut changes = Vec::new();
    for event in events {
        let Action::Set(values) = &event.action else { continue };
        let from = if let When::At(at) = event.when { at } else { Time::ZERO };
        let until = event.lasts.as_ref().map(|lasts| match (&event.when, lasts) {
            (When::At(at), Distribution::Constant(span)) => *at + *span,
            _ => Time::NEVER,
        });
        let path = format!("events.{}.set", model.event_names[event.name]);
        changes.push(Change { path, values, from, until, is_random: event.is_random() });
    }
    changes.sort_by_key(|change| change.from);
    check_overlaps(&changes)?;
    check_validity(&changes, model)
}

fn check_overlaps(changes: &[Change]) -> Result<(), Fault> {
    // For each knob, the earlier change that could still be going on the longest.
    let mut latest: BTreeMap<Parameter, &Change> = BTreeMap::new();
    let reach = |change: &Change| change.until.unwrap_or(if change.is_random { Time::NEVER } else { change.from });
    for change in changes {
        for (parameter, _) in change.values {
            let earlier = *latest.entry(*parameter).or_insert(change);
            let is_undone = earlier.until.is_some() || change.until.is_some();
            if earlier.path != change.path && is_undone && (change.from < reach(earlier) || change.from == earlier.from)
            {
                let cause = format!(
                    "this can overlap {}, which changes the same value, and one of them is undone",
                    earlier.path
                );
                return Err(Fault::new(
                    &change.path,
                    cause,
                    "give them fixed times, so that one ends before the other begins",
                ));
            }
            if reach(change) >= reach(earlier) {
                latest.insert(*parameter, change);
            }
        }
    }
    Ok(())
}

/// Follows the changes through time. One with random times is taken as in force from its earliest on.
fn check_validity(changes: &[Change], model: &Model) -> Result<(), Fault> {
    let mut moments: Vec<(Time, bool, usize)> = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        moments.push((change.from, true, index));
        moments.extend(change.until.filter(|&until| until != Time::NEVER).map(|until| (until, false, index)));
    }
    // One that lasts no time is never in force.
    moments.retain(|&(.., index)| changes[index].until != Some(changes[index].from));
    moments.sort();
    let mut hierarchies: BTreeMap<usize, Hierarchy> = BTreeMap::new();
    let mut other_values: Vec<Vec<(Parameter, u32)>> = changes.iter().map(|change| change.values.to_vec()).collect();
    for instant in moments.chunk_by(|a, b| a.0 == b.0) {
        let mut touched = BTreeMap::new();
        for &(.., index) in instant {
            for (parameter, value) in &mut other_values[index] {
                let Parameter::Level { server, level, field } = *parameter else { continue };
                let Some(original) = &model.hierarchies[server] else { continue };
                let level = &mut hierarchies.entry(server).or_insert_with(|| original.clone()).levels[level];
                match field {
                    LevelField::Max => std::mem::swap(&mut level.max, value),
                    LevelField::Dedicated => std::mem::swap(&mut level.dedicated, value),
                    LevelField::Capacity => {}
                }
                touched.insert(server, &changes[index].path);
            }
        }
        for (server, path) in touched {
            hierarchies[&server].validate().map_err(|fault| {
                let cause = format!("from {} on, at {}, {}", instant[0].0, fault.path, fault.cause);
                Fault::new(path, cause, "choose values that keep the rules on dedicated threads")
            })?;
        }
    }
    Ok(())
}
