//! Studies as a front end without files sees them: progress, cancellation, and traces and shards in memory.

use super::{
    sweep::{Header, Journal, Merge, MergeFault, Results, Shard, Store, Sweep},
    *,
};
use crate::{error::Result, scenario::Scenario};
use std::{
    io::{self, Read},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

const SWEEP_POINTS: u64 = 6;

fn scenario() -> Scenario {
    let text = "run = { duration = '20s', replications = 5, max_replications = 20 }
        servers.web = { max_threads = 4, default_queue = 8 }
        requests.r = { url = '/', service = { dist = 'exponential', mean = '100ms' } }
        traffic = { open.rate = '20/s', recorded.trace = 'monday' }
        slos.s = { p95 = '500ms', error_rate = '5%' }
        variants = { now = {}, more = { 'run.load' = 1.2 } }
        sweep.'servers.web.max_threads' = [2, 3, 4]
        size.vary.'servers.web.max_threads' = { from = 1, to = 20 }";
    let mut scenario = Scenario::parse(text).unwrap();
    scenario.add_trace("monday", "time_s\n1\n2\n").unwrap();
    scenario
}

/// Counts units of work, and cancels the study after some of them.
struct Counter {
    planned: AtomicU64,
    done: AtomicU64,
    cancel_after: u64,
}

impl Counter {
    fn cancelling_after(units: u64) -> Self {
        Self { planned: 0.into(), done: 0.into(), cancel_after: units }
    }

    fn runner(&self) -> Runner<'_> {
        Runner::new(DEFAULT_MAX_IN_FLIGHT, self)
    }
}

impl Progress for Counter {
    fn plan(&self, units: u64) {
        self.planned.fetch_add(units, Relaxed);
    }

    fn advance(&self) {
        self.done.fetch_add(1, Relaxed);
    }

    fn is_cancelled(&self) -> bool {
        self.done.load(Relaxed) >= self.cancel_after
    }
}

impl Store for Vec<u8> {
    fn name(&self) -> PathBuf {
        "memory".into()
    }

    fn read_from(&self, offset: u64) -> io::Result<impl Read> {
        Ok(&self[offset as usize..])
    }

    fn reset(&mut self, bytes: &[u8]) -> Result<()> {
        *self = bytes.into();
        Ok(())
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.splice(offset as usize.., bytes.iter().copied());
        Ok(())
    }
}

fn new_journal(scenario: &Scenario, shard: Shard) -> Journal<Vec<u8>> {
    Journal::create(Vec::new(), Header::new(scenario, DEFAULT_MAX_IN_FLIGHT, "s".into(), shard).unwrap()).unwrap()
}

fn json(results: &Results<Vec<u8>>) -> String {
    let mut bytes = Vec::new();
    results.write_json(&mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// One worker makes the unit at which a study is cancelled exact.
fn on_one_worker<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(work)
}

#[test]
fn every_study_does_the_work_that_it_plans_and_gives_no_answer_once_cancelled() {
    let studies: [fn(&Runner, &Scenario) -> Result<()>; 4] = [
        |runner, scenario| runner.summarize(&runnable(scenario)?).map(drop),
        |runner, scenario| compare(runner, scenario).map(drop),
        |runner, scenario| size(runner, scenario).map(drop),
        |runner, scenario| headroom(runner, scenario).map(drop),
    ];
    for study in studies {
        let whole = Counter::cancelling_after(u64::MAX);
        study(&whole.runner(), &scenario()).unwrap();
        let units = whole.done.into_inner();
        assert!(units >= 5 && units == whole.planned.into_inner());
        for after in [0, 1, units / 2, units - 1] {
            let error = on_one_worker(|| study(&Counter::cancelling_after(after).runner(), &scenario())).unwrap_err();
            assert_eq!(error.cause(), "the study was cancelled", "after {after} of {units}");
        }
    }
}

#[test]
fn a_replication_that_is_under_way_is_cancelled() {
    struct OnThirdAsking(AtomicU64);
    impl Progress for OnThirdAsking {
        fn is_cancelled(&self) -> bool {
            self.0.fetch_add(1, Relaxed) >= 2
        }
    }
    let mut scenario = scenario();
    // Half a billion requests, which would take a minute.
    [("run.duration", "300d"), ("run.replications", "1")].iter().for_each(|(key, to)| scenario.set(key, to).unwrap());
    let result = Runner::new(DEFAULT_MAX_IN_FLIGHT, &OnThirdAsking(0.into())).summarize(&runnable(&scenario).unwrap());
    assert_eq!(result.unwrap_err().cause(), "the study was cancelled");
}

#[test]
fn a_sweep_is_the_same_whole_resumed_after_cancelling_or_merged_from_shards() {
    let (scenario, counter) = (scenario(), Counter::cancelling_after(u64::MAX));
    let sweep = Sweep::plan(&scenario).unwrap();
    let finish = |mut journal: Journal<Vec<u8>>| {
        sweep.run(&counter.runner(), &mut journal).unwrap();
        journal
    };
    let json_of = |journal: Journal<Vec<u8>>| json(&Results::new(&sweep, journal.header.clone(), vec![journal]));
    let whole = json_of(finish(new_journal(&scenario, Shard::WHOLE)));
    assert_eq!([&counter.planned, &counter.done].map(|units| units.load(Relaxed)), [SWEEP_POINTS; 2]);
    assert_eq!(whole.matches("\"recorded\"").count() as u64, SWEEP_POINTS);

    let mut cancelled = new_journal(&scenario, Shard::WHOLE);
    on_one_worker(|| sweep.run(&Counter::cancelling_after(2).runner(), &mut cancelled)).unwrap_err();
    assert_eq!(cancelled.len(), 2);
    assert_eq!(json_of(finish(Journal::open(cancelled.store).unwrap())), whole);

    let [first, second] = [0, 1].map(|index| Shard { index, count: 2 });
    let mut merge = Merge::new();
    merge.add(finish(new_journal(&scenario, second))).unwrap();
    assert_eq!(merge.first_of_all().err(), Some(MergeFault::Missing(vec![first])));
    let mut other_trace = scenario.clone();
    other_trace.add_trace("monday", "time_s\n1\n3\n").unwrap();
    assert!(matches!(merge.add(new_journal(&other_trace, first)), Err(MergeFault::Foreign { .. })));
    merge.add(finish(new_journal(&scenario, first))).unwrap();
    assert_eq!(json(&merge.finish(&sweep, "s".into()).unwrap()), whole);
}
