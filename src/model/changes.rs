//! Checks the `set` events of a scenario together.

use super::{Action, Hierarchy, Model, Parameter, ServerId, When};
use crate::{
    scenario::{Fault, LimitField},
    sort::Sort,
    units::{Distribution, Time},
};
use std::collections::BTreeMap;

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
pub(super) fn check_sequence(model: &Model) -> Result<(), Fault> {
    let mut changes = Vec::new();
    for event in &model.events {
        let Action::Set(values) = &event.action else { continue };
        let from = if let When::At(at) = event.when { at } else { Time::ZERO };
        let until = event.lasts.as_ref().map(|lasts| match (&event.when, lasts) {
            (When::At(at), Distribution::Constant(span)) => *at + *span,
            _ => Time::NEVER,
        });
        let path = format!("events.{}.set", model.event_names[event.name]);
        changes.push(Change { path, values, from, until, is_random: event.is_random() });
    }
    changes.order_by_key(|change| change.from);
    check_overlaps(&changes)?;
    check_validity(&changes, model)
}

fn check_overlaps(changes: &[Change]) -> Result<(), Fault> {
    // For each parameter, the earlier change that could still be going on the longest.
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
    moments.order_by(Ord::cmp);
    let mut hierarchies: BTreeMap<ServerId, Hierarchy> = BTreeMap::new();
    let mut other_values: Vec<Vec<(Parameter, u32)>> = changes.iter().map(|change| change.values.to_vec()).collect();
    for instant in moments.chunk_by(|a, b| a.0 == b.0) {
        let mut touched = BTreeMap::new();
        for &(.., index) in instant {
            for (parameter, value) in &mut other_values[index] {
                let Parameter::Level { server, level, field } = *parameter else { continue };
                let Some(original) = &model.hierarchies[server] else { continue };
                let level = &mut hierarchies.entry(server).or_insert_with(|| original.clone()).levels[level];
                match field {
                    LimitField::Max => std::mem::swap(&mut level.max, value),
                    LimitField::Dedicated => std::mem::swap(&mut level.dedicated, value),
                    LimitField::Capacity => {}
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
