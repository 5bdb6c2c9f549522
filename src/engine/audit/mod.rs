//! A property test. After everything that happens in a random scenario, the rules are checked against a
//! census of the jobs, which owes nothing to the mechanisms' own counts.

mod scenarios;

use super::{
    Engine, RequestRow, Settings,
    job::{State, Thread},
};
use crate::{
    measure::{Outcome, Pooled},
    model::{Action, Model, NONE},
    scenario::Scenario,
    warning::Code,
};
use std::collections::BTreeMap;

/// Busy and waiting by limit, and busy by queue and sharer.
struct Census {
    limits: Vec<(u32, u32)>,
    sharers: BTreeMap<(u32, u32), u32>,
}

fn census(engine: &Engine) -> Census {
    let (model, limits) = (engine.model, &engine.model.limits);
    let mut found = Census { limits: vec![(0, 0); limits.all.len()], sharers: BTreeMap::new() };
    let mut count = |limit: u32, is_busy: bool| {
        let (busy, waiting) = &mut found.limits[limit as usize];
        *if is_busy { busy } else { waiting } += 1;
    };
    for (slot, job) in engine.jobs.iter().filter(|(_, job)| job.state != State::Free) {
        assert!(![State::Ready, State::Doomed].contains(&job.state), "{job:?} was left behind");
        assert!(job.instance == NONE || !engine.events.is_down(job.instance), "{job:?} is on a crashed instance");
        assert_eq!(job.state == State::Calling, job.callee != NONE && engine.jobs[job.callee].caller == slot);
        engine
            .frames_of(slot)
            .filter(|frame| frame.pool != NONE)
            .for_each(|frame| count(engine.first_pool + frame.value, true));
        if job.thread == Thread::Web || [State::InWebQueue, State::InBacklog].contains(&job.state) {
            let (first, hierarchy) =
                (limits.containers[job.instance as usize], model.hierarchy_of(job.instance as usize).unwrap());
            if hierarchy.max_connections.is_some() {
                count(first + hierarchy.levels.len() as u32, job.state != State::InBacklog);
            }
            let up = |&level: &u32| (level > 0).then(|| hierarchy.levels[level as usize].parent as u32);
            let held = std::iter::successors((job.thread == Thread::Web).then_some(job.place), up);
            held.for_each(|level| count(first + level, true));
        }
        if job.thread == Thread::Scheduled {
            count(limits.first_queue + job.place, true);
            *found.sharers.entry((job.place, job.sharer)).or_default() += 1;
        }
        match job.state {
            State::InWebQueue => count(limits.containers[job.instance as usize] + job.place, false),
            State::InScheduleQueue => count(limits.first_queue + job.place, false),
            State::InPoolQueue => count(engine.first_pool + engine.awaited_pool(slot).1, false),
            State::Computing => count(limits.cpus[job.instance as usize], true),
            _ => {}
        }
    }
    for (cpu, (busy, waiting)) in engine.cpus.iter().zip(&mut found.limits[engine.first_cpu as usize..]) {
        (*busy, *waiting) = (cpu.meter.limit().min(*busy), busy.saturating_sub(cpu.meter.limit()));
    }
    found
}

/// The manual's `used`, from each level's settings and its busy threads, those below it included.
fn used(settings: &[[u32; 4]], busy: &[u32], level: usize) -> u32 {
    let below = (1..settings.len()).filter(|&child| settings[child][2] as usize == level);
    below.fold(busy[level], |sum, child| sum + used(settings, busy, child).max(settings[child][1]) - busy[child])
}

/// A lowered limit interrupts nothing, so limits are `firm` only in a scenario that changes none.
fn check_container(settings: &[[u32; 4]], counts: &[(u32, u32)], firm: bool) {
    let busy: Vec<u32> = counts.iter().map(|(busy, _)| *busy).collect();
    for (level, &[max, dedicated, _, capacity]) in settings.iter().enumerate() {
        let waiting = counts[level].1;
        assert!(
            !firm || used(settings, &busy, level) <= max && waiting <= capacity,
            "level {level} is over its limits"
        );
        assert!(
            waiting == 0 || used(settings, &busy, level) >= dedicated,
            "level {level} waits beside a dedicated thread"
        );
        let path: Vec<usize> =
            std::iter::successors(Some(level), |&at| (at > 0).then(|| settings[at][2] as usize)).collect();
        let mut with_one_more = busy.clone();
        path.iter().for_each(|&at| with_one_more[at] += 1);
        let fits = |&at: &usize| used(settings, &with_one_more, at) <= used(settings, &busy, at).max(settings[at][0]);
        assert!(waiting == 0 || !path.iter().all(fits), "level {level} waits but could start");
    }
}

fn check(engine: &mut Engine, firm: bool) {
    let (model, found) = (engine.model, census(engine));
    let metered: Vec<(u32, u32)> = engine.meters().iter().map(|meter| (meter.busy(), meter.queue.level())).collect();
    assert_eq!(metered, found.limits, "a thread, a connection or a slot has leaked");
    for (container, &first) in engine.containers.iter_mut().zip(&model.limits.containers) {
        let settings = container.settings();
        check_container(&settings, &found.limits[first as usize..][..settings.len()], firm);
        if let Some(gate) = container.gate_meter() {
            assert!(gate.busy() <= gate.limit() && (gate.queue.level() == 0 || gate.busy() == gate.limit()));
        }
    }
    for ((index, queue), shape) in (0..).zip(&engine.queues).zip(&model.queues) {
        let waiting = queue.meter.queue.level();
        assert!(waiting <= queue.capacity && (waiting == 0 || !queue.is_down()));
        for (place, sharer) in shape.sharers.iter().enumerate() {
            let busy = found.sharers.get(&(index, place as u32)).copied().unwrap_or(0);
            let is_free = busy < queue.threads_of(place) && !engine.events.is_down(sharer.instance as u32);
            assert!(!firm || busy <= sharer.threads);
            assert!(waiting == 0 || !is_free || queue.is_exit_locked(), "{} waits but could start", shape.name);
        }
    }
    for pool in &engine.pools {
        let (busy, size, waiting) = (pool.meter.busy(), pool.meter.limit(), pool.meter.queue.level());
        assert!((!firm || busy <= size) && waiting <= pool.capacity && (waiting == 0 || busy >= size));
    }
}

/// Returns how often each outcome was seen.
fn audit(model: &Model) -> [u64; 5] {
    let firm = !model.events.iter().any(|event| matches!(event.action, Action::Set(_)));
    let (mut outcomes, mut waited_ms) = ([0; 5], 0.0);
    let mut log = |row: RequestRow| {
        outcomes[row.outcome as usize] += 1;
        waited_ms += row.end.map_or(0.0, |end| (end - row.arrival).millis());
    };
    let large_turn = &Default::default();
    let guard = || super::Guard { max_in_flight: 100_000, large_turn, is_cancelled: &|| false };
    let mut engine = Engine::new(model, 0, Settings { guard: guard(), with_series: true, log: Some(&mut log) });
    engine.start().unwrap();
    let mut steps = 0;
    while engine.take_next().unwrap() {
        steps += 1;
        assert!(steps < 1_000_000, "the run does not end");
        if !engine.deferred.is_empty() {
            continue;
        }
        check(&mut engine, firm);
        let waiting = engine.jobs.iter().filter(|(_, job)| job.is_client && job.state != State::Free).count();
        assert_eq!(waiting as u64, engine.recorder.open_requests(), "a request has no outcome, or two");
    }
    let is_stuck = engine.jobs.iter().any(|(_, job)| job.state != State::Free);
    let mut pooled = Pooled::new(model);
    pooled.add(model, engine.finish().unwrap());
    let summary = pooled.summary(model);
    let mut by_shortcut = Pooled::new(model);
    by_shortcut
        .add(model, super::simulate(model, 0, Settings { guard: guard(), with_series: true, log: None }).unwrap());
    assert_eq!(by_shortcut.summary(model), summary, "the shortcut changes the result");
    let total = &summary.total;
    assert_eq!([total.ok, total.rejected, total.failed, total.timed_out, total.unfinished], outcomes);
    assert_eq!(
        is_stuck,
        [Code::Deadlock, Code::EndlessLock, Code::Starved].into_iter().any(|code| summary.has_warning(code))
    );
    let explained_ms = total.time.iter().map(|part| part.mean_ms).sum::<f64>() * total.offered as f64;
    assert!(
        outcomes[Outcome::Unfinished as usize] > 0 || (explained_ms - waited_ms).abs() < 1e-3,
        "{explained_ms} {waited_ms}"
    );
    outcomes
}

#[test]
fn random_scenarios_keep_every_rule() {
    let count = std::env::var("PROPTEST_CASES").map_or(400, |cases| cases.parse().unwrap());
    let mut seen = [0; 5];
    for seed in 0..count {
        let text = scenarios::scenario(seed);
        let run = || audit(&Model::build(&Scenario::parse(&text).unwrap()).unwrap_or_else(|error| panic!("{error}")));
        let outcomes = std::panic::catch_unwind(run).unwrap_or_else(|_| panic!("seed {seed}:\n{text}"));
        seen.iter_mut().zip(outcomes).for_each(|(seen, more)| *seen += more);
    }
    assert!(seen.iter().all(|&count| count > 1000), "the scenarios must reach every outcome: {seen:?}");
}
