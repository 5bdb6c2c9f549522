//! A property test. After everything that happens in a random scenario, the rules are checked against a
//! census of the jobs, which owes nothing to the mechanisms' own counts.

mod calls;
mod defences;
mod machines;
mod scenarios;

use super::{
    Guard, RequestRow, Settings,
    kernel::{Job, State, Thread},
    world::World,
};
use crate::{
    measure::{Meters, Outcome, Pooled},
    model::{Action, Hierarchy, LevelId, LimitId, LimitKind, Model, PartId, QueueId, SharerId},
    scenario::Scenario,
    units::{IdVec, Time},
    warning::Code,
};
use rayon::prelude::*;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
struct Count {
    busy: u32,
    waiting: u32,
}

struct Census {
    limits: IdVec<LimitId, Count>,
    busy_by_sharer: BTreeMap<(QueueId, SharerId), u32>,
    waiting_at_no_limit: u32,
}

fn census(world: &World) -> Census {
    let (model, jobs, limits) = (world.kernel.model, &world.kernel.jobs, &world.kernel.model.limits);
    let (mut counts, mut busy_by_sharer) = (limits.all.map(|_| Count::default()), BTreeMap::new());
    let mut waiting_at_no_limit = 0;
    for instance in world.resources.web.kept_connections() {
        assert!(world.lifecycles.of(instance).is_up(), "a connection is kept to an instance that is gone");
        limits.containers[instance].as_ref().unwrap().connections.into_iter().for_each(|limit| counts[limit].busy += 1);
    }
    for (id, job) in jobs.iter() {
        assert!(!matches!(job.state, State::Ready | State::Refused(_) | State::Doomed), "{job:?} was left behind");
        assert!(
            job.instance.is_none_or(|instance| world.lifecycles.of(instance).is_running()),
            "{job:?} is on a crashed instance"
        );
        let mut held: Vec<LimitId> = jobs.slots(id).map(|slot| limits.pool_copies[slot.copy]).collect();
        let container = || limits.containers[job.instance.unwrap()].as_ref().unwrap();
        let gates = || [container().connections, container().connector].into_iter().flatten();
        match job.thread {
            Some(Thread::Web { level, .. }) => {
                let levels = model.hierarchy_of(job.instance.unwrap()).unwrap().levels_up_from(level);
                held.extend(levels.map(|level| container().levels[level]).chain(gates()));
            }
            Some(Thread::Scheduled { queue, sharer, .. }) => {
                held.push(limits.queues[queue]);
                held.extend(limits.dispatchers[model.queues[queue].daemon]);
                *busy_by_sharer.entry((queue, sharer)).or_default() += 1;
            }
            None => {}
        }
        let is_contended = jobs.slots_around(id).any(|slot| limits.pools[slot.pool].contention.is_some());
        let is_stalled = || world.resources.cpus.is_stalled(job.instance.unwrap());
        held.extend(machines::loaded_by(job).and_then(|it| model.balancing.queue_of(model.fleet.instances[it].server)));
        match job.state {
            State::Delaying { part, .. } => assert!(!is_contended || part == PartId::CPU, "{job:?} escapes contention"),
            State::Contending { .. } => assert!(is_contended || job.is_branch, "{job:?} contends in no pool"),
            State::Queued { limit, .. } => {
                counts[limit].waiting += 1;
                match limits.all[limit].kind {
                    LimitKind::Threads { .. } => held.extend(gates()),
                    LimitKind::Connector { .. } => held.extend(container().connections),
                    _ => {}
                }
            }
            State::Computing { cpu: Some(cpu), .. } if is_stalled() || counts[cpu].busy == limits.all[cpu].max => {
                counts[cpu].waiting += 1
            }
            State::Computing { cpu: Some(cpu), .. } => held.push(cpu),
            State::Computing { cpu: None, .. } => waiting_at_no_limit += u32::from(is_stalled()),
            State::Knocking { .. } => waiting_at_no_limit += 1,
            _ => {}
        }
        held.into_iter().for_each(|limit| counts[limit].busy += 1);
    }
    Census { limits: counts, busy_by_sharer, waiting_at_no_limit }
}

/// Each level's maximum, dedicated threads and queue capacity.
type LevelSettings = IdVec<LevelId, [u32; 3]>;

/// The manual's `used`, from each level's settings and its busy threads, those below it included.
fn used(web: &Hierarchy, settings: &LevelSettings, busy: &IdVec<LevelId, u32>, level: LevelId) -> u32 {
    let below = web.levels.with_ids().filter(|(_, child)| child.parent == Some(level));
    below.fold(busy[level], |sum, (child, _)| {
        sum + used(web, settings, busy, child).max(settings[child][1]) - busy[child]
    })
}

/// A lowered limit interrupts nothing, so limits are `firm` only in a scenario that changes none.
fn check_container(web: &Hierarchy, settings: &LevelSettings, counts: &IdVec<LevelId, Count>, firm: bool) {
    let (busy, used) = (counts.map(|count| count.busy), |busy: &_, level| used(web, settings, busy, level));
    for (level, &[max, dedicated, capacity]) in settings.with_ids() {
        let waiting = counts[level].waiting;
        assert!(!firm || used(&busy, level) <= max && waiting <= capacity, "{level:?} is over its limits");
        assert!(waiting == 0 || used(&busy, level) >= dedicated, "{level:?} waits beside a dedicated thread");
        let mut with_one_more = busy.clone();
        web.levels_up_from(level).for_each(|at| with_one_more[at] += 1);
        let fits = |at| used(&with_one_more, at) <= used(&busy, at).max(settings[at][0]);
        assert!(waiting == 0 || !web.levels_up_from(level).all(fits), "{level:?} waits but could start");
    }
}

fn check(world: &mut World, firm: bool) {
    let (model, found) = (world.kernel.model, census(world));
    for (id, limit) in model.limits.all.with_ids() {
        let meter = world.resources.meter(id);
        let (busy, waiting, max) = (meter.busy(), meter.queue.level(), meter.limit());
        assert_eq!(Count { busy, waiting }, found.limits[id], "something has leaked at {}", limit.name);
        if let LimitKind::Connections { .. } | LimitKind::Connector { .. } | LimitKind::Dispatch(_) = limit.kind {
            assert!(busy <= max && (waiting == 0 || busy == max), "at {}", limit.name);
        }
        if let LimitKind::Connections { instance } = limit.kind {
            let rejecting = model.hierarchy_of(instance).unwrap().rejection_threads;
            assert!(busy + rejecting <= max && (rejecting == 0 || waiting == 0), "a rejection thread serves a request");
        }
    }
    assert_eq!(
        world.kernel.waiting.level(),
        found.limits.iter().map(|count| count.waiting).sum::<u32>() + found.waiting_at_no_limit
    );
    for (instance, limits) in model.limits.containers.with_ids() {
        let Some((web, limits)) = model.hierarchy_of(instance).zip(limits.as_ref()) else { continue };
        // Under a pause, requests wait beside free threads.
        let is_paused = world.pauses.is_paused(instance);
        let counts = limits.levels.map(|&limit| Count {
            waiting: if is_paused { 0 } else { found.limits[limit].waiting },
            ..found.limits[limit]
        });
        check_container(web, &world.resources.web.container(instance).settings(), &counts, firm);
    }
    for (id, shape) in model.queues.with_ids() {
        let queue = world.resources.ctm.queue(id);
        let waiting = queue.station.waiting();
        assert!(waiting <= queue.station.capacity && (waiting == 0 || !queue.is_down()));
        let dispatch = model.limits.dispatchers[shape.daemon];
        let can_dispatch = dispatch.is_none_or(|limit| found.limits[limit].busy < model.limits.all[limit].max);
        for (sharer, own) in shape.sharers.with_ids() {
            let busy = found.busy_by_sharer.get(&(id, sharer)).copied().unwrap_or(0);
            let is_free = can_dispatch
                && busy < queue.threads_of(sharer)
                && world.lifecycles.of(own.instance).is_up()
                && !world.pauses.is_paused(own.instance);
            assert!(!firm || busy <= own.threads);
            assert!(waiting == 0 || !is_free || queue.is_exit_locked(), "{} waits but could start", shape.name);
        }
    }
    for pool in world.resources.pools.copies() {
        let (busy, size, waiting) = (pool.meter.busy(), pool.meter.limit(), pool.waiting());
        assert!((!firm || busy <= size) && waiting <= pool.capacity && (waiting == 0 || busy >= size));
    }
    for (pool, copy) in model.limits.pools.iter().flat_map(|pool| pool.copies.iter().map(move |copy| (pool, copy))) {
        let held = found.limits[model.limits.pool_copies[copy]].busy;
        let due = pool.contention.map_or(1.0, |contention| contention.slowdown(held));
        assert_eq!(world.resources.pools.slowdown(copy), due, "{} runs at the wrong speed", pool.name);
    }
}

/// Returns how often each outcome was seen.
fn audit(model: &Model) -> [u64; 5] {
    let firm = !model.events.iter().any(|event| matches!(event.action, Action::Set(_)));
    let (mut outcomes, mut waited_ms, mut arrivals) = ([0; 5], 0.0, Vec::new());
    let mut log = |row: RequestRow| {
        outcomes[row.outcome as usize] += 1;
        arrivals.push(row.arrival);
        waited_ms += row.end.map_or(0.0, |end| (end - row.arrival).millis());
    };
    let guard = Guard { max_in_flight: 100_000, large_turn: &Default::default(), is_cancelled: &|| false };
    let mut world = World::new(model, 0, Settings { with_series: true, log: Some(&mut log), guard }).unwrap();
    let (mut steps, mut defences) = (0, defences::Shadow::new(model));
    let mut machines = machines::Shadow::new(model);
    while let Some(key) = world.step().unwrap() {
        defences.check(&world, key);
        steps += 1;
        assert!(steps < 1_000_000, "the run does not end: {:?} at {}", key.event(), key.time());
        if world.kernel.has_deferred() {
            continue;
        }
        check(&mut world, firm);
        calls::check(&world);
        machines.check(&mut world);
        let is_open = |job: &Job| job.client().is_some() && !matches!(job.state, State::Thinking { .. });
        let open = world.kernel.jobs.iter().filter(|(_, job)| is_open(job)).count();
        assert_eq!(open as u64, world.kernel.recorder.open_requests(), "a request has no outcome, or two");
    }
    let has_alarm = |job: &Job| {
        matches!(job.state, State::Contending { .. } | State::Computing { .. } | State::Knocking { .. } | State::Paused)
    };
    assert!(world.kernel.jobs.select(has_alarm).is_empty(), "a job has lost its alarm");
    assert_eq!(world.resources.web.kept_connections().count(), 0);
    let is_stuck = world.kernel.jobs.iter().next().is_some();
    let mut pooled = Pooled::new(model);
    pooled.add(model, world.finish().unwrap());
    let (summary, periods) = (pooled.summary(model), pooled.time_series(model).periods);
    let total = &summary.total;
    assert_eq!([total.ok, total.rejected, total.failed, total.timed_out, total.unfinished], outcomes);
    assert_eq!(
        is_stuck,
        [Code::Deadlock, Code::EndlessLock, Code::Starved].into_iter().any(|code| summary.has_warning(code))
    );
    assert!(total.stopped_by.values().sum::<u64>() <= total.offered - total.ok);
    for (name, event) in model.event_names.iter().enumerate() {
        let is_in_force = |at: &&Time| {
            let mut periods = periods.iter().filter(|period| period.event == *event);
            periods.any(|it| it.start_s <= at.seconds() && it.end_s.is_none_or(|end| at.seconds() < end))
        };
        let during = summary.events[event].during.as_ref().unwrap();
        assert_eq!(during.offered, arrivals.iter().filter(is_in_force).count() as u64, "during event {name}");
    }
    let explained_ms = total.time.iter().map(|part| part.mean_ms).sum::<f64>() * total.offered as f64;
    assert!(
        outcomes[Outcome::Unfinished as usize] > 0 || (explained_ms - waited_ms).abs() < 1e-3,
        "{explained_ms} {waited_ms}"
    );
    outcomes
}

#[test]
fn random_scenarios_keep_every_rule() {
    // Only a few scenarios leave requests unfinished, so it takes this many to see enough of those.
    let count = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let outcomes = |seed| {
        let text = scenarios::scenario(seed);
        let run = || audit(&Model::build(&Scenario::parse(&text).unwrap()).unwrap_or_else(|error| panic!("{error}")));
        std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"))
    };
    let sum = |a: [u64; 5], b: [u64; 5]| std::array::from_fn(|index| a[index] + b[index]);
    let seen = (0..count).into_par_iter().map(outcomes).reduce(|| [0; 5], sum);
    assert!(seen.iter().all(|&seen| seen > count * 5 / 6), "the scenarios must reach every outcome: {seen:?}");
}
