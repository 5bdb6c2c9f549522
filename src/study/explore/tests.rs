//! Exploring in memory, where every stage can be seen.

use super::{
    baseline::Baseline,
    finding::find,
    tracks::{Mark, moved},
    *,
};
use crate::{
    scenario::Scenario,
    study::{DEFAULT_MAX_IN_FLIGHT, Runner, compare, compare_sharing, summarize},
};
use std::{fs, sync::Arc, thread, time::Duration};

const SMALL: &str = "
run = { duration = '1m', replications = 8 }
servers.web = { count = 2, max_threads = 3, default_queue = 20 }
requests.page = { url = '/', service = { dist = 'exponential', mean = '100ms' } }
traffic.users.rate = '35/s'
slos.all = { p99 = '700ms', error_rate = '1%' }
";
const THREADS: &str = "servers.web.max_threads";

fn origin_of(scenario: Scenario) -> Origin {
    Origin { scenario, variant: None, assignments: Vec::new(), given_in: "a test" }
}

fn origin(text: &str) -> Origin {
    origin_of(Scenario::parse(text).unwrap())
}

fn settings(pairs: &[(&str, &str)]) -> Settings {
    pairs.iter().map(|&(id, value)| (id.into(), value.into())).collect()
}

fn runner() -> Runner<'static> {
    Runner::new(DEFAULT_MAX_IN_FLIGHT, &())
}

/// On two workers, since the stages depend on their number.
fn stages(setup: &Setup, pinned: Option<&Setup>) -> Vec<Finding> {
    rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap().install(|| {
        let (mut all, mut baseline) = (Vec::new(), Baseline::default());
        find(&runner(), setup, &mut |finding, model, pooled| {
            let comparison = pinned.map(|pinned| baseline.compare(&runner(), pinned, &finding.run, model, pooled));
            all.push(Finding { comparison, ..finding });
            Ok(())
        })
        .unwrap();
        all
    })
}

#[test]
fn only_the_last_stage_is_settled_and_it_is_the_plain_run() {
    let setup = origin(SMALL).resolve(&settings(&[("run.duration", "100m"), ("run.replications", "5")])).unwrap();
    let all = stages(&setup, None);
    let seen: Vec<_> = all.iter().map(|it| (it.stage, it.run.summary.replications)).collect();
    let partial = Stage::Partial(Some(5));
    assert_eq!(seen, [(Stage::Glimpse, 2), (partial, 2), (partial, 4), (Stage::Settled, 5)]);
    assert_eq!(all[3].run.summary, summarize(&runner(), &setup.scenario).unwrap());
}

#[test]
fn differences_are_those_of_compare() {
    let origin = origin(&format!("{SMALL}[variants.now]\n[variants.more]\n'{THREADS}' = 4"));
    let [pinned, now] = [settings(&[]), settings(&[(THREADS, "4")])].map(|it| origin.resolve(&it).unwrap());
    let found = stages(&now, Some(&pinned)).pop().unwrap().comparison.unwrap().unwrap();
    assert_eq!(found.differences[0].total, compare(&runner(), &origin.scenario).unwrap().differences[0].total);
}

#[test]
fn the_baseline_meets_the_same_stress() {
    let (origin, now) = (origin(SMALL), settings(&[("stress", "crash:web"), (THREADS, "6")]));
    let pinned = origin.baseline(&settings(&[("stress", "slow:web")]), &now).unwrap();
    let found = stages(&origin.resolve(&now).unwrap(), Some(&pinned)).pop().unwrap().comparison.unwrap().unwrap();
    let [old, new] = [0, 1].map(|side| &found.variants[side].total);
    // One instance of three threads serves 30 requests a second at most.
    assert!(old.offered == new.offered && old.rejected > old.offered / 10 && new.rejected < new.offered / 100);
}

#[test]
fn a_mark_is_the_verdict_that_its_stop_gets() {
    let (origin, mut marks) = (origin(SMALL), Vec::new());
    for now in [settings(&[]), settings(&[("stress", "crash:web")])] {
        let control = origin.controls(&now).into_iter().find(|it| it.id == THREADS).unwrap();
        for moved in (0..control.stops.len()).map(|stop| moved(&now, &control, stop)) {
            let settled = stages(&origin.resolve(&moved).unwrap(), None).pop().unwrap();
            marks.push(Mark::simulate(&runner(), &origin, &moved));
            assert_eq!(marks.last().copied(), Mark::of(&settled.run.summary), "{moved:?}");
        }
    }
    assert!(marks.contains(&Mark::Met) && marks.contains(&Mark::Missed));
    assert_eq!(Mark::simulate(&runner(), &origin, &settings(&[(THREADS, "0")])), Mark::Invalid);
}

#[test]
fn each_control_of_each_example_takes_its_own_value_and_another() {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).unwrap().map(|it| it.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|it| it == "toml")) {
        let (origin, none) = (origin_of(Scenario::load(&file).unwrap()), Settings::new());
        for control in origin.controls(&none) {
            let is_valid = |stop: &&String| origin.resolve(&settings(&[(&control.id, stop)])).is_ok();
            let other = control.stops.iter().filter(|stop| **stop != control.base).find(is_valid);
            assert!(control.stops.contains(&control.base) && other.is_some(), "{file:?}: {control:?}");
        }
    }
}

#[test]
fn every_call_has_a_timeout_under_a_label_of_its_own() {
    let calls = "requests.front = { url = '/front', steps = [{ request = 'page' }, { delay = '1ms' }, \
                 { parallel = [[{ request = 'page', timeout = '1s' }]] }] }";
    let controls = origin(&format!("{SMALL}{calls}")).controls(&Settings::new());
    let calls = controls.iter().filter(|it| it.group == "Calls").map(|it| [&it.id, &it.label, &it.base]);
    let expected = [
        ["requests.front.steps.0.timeout", "front → page: timeout", ""],
        ["requests.front.steps.2.parallel.0.0.timeout", "front → page: timeout (2)", "1s"],
    ];
    assert_eq!(Vec::from_iter(calls), expected);
}

#[test]
fn balancers_quotas_and_autoscalers_show_the_values_that_hold() {
    let more = "max_threads = 3, cpu_limit = '500m', balancer.max_per_instance = 3, \
                autoscale = { max = 6, metric = 'threads' }";
    let text = SMALL.replace("max_threads = 3", more);
    let base = |text: &str, key: &str| {
        let controls = origin(text).controls(&Settings::new());
        controls.into_iter().find(|it| it.id == format!("servers.web.{key}")).map(|it| it.base)
    };
    let keys = ["cpu_limit", "balancer.max_per_instance", "balancer.queue", "autoscale.min", "autoscale.target"];
    assert_eq!(keys.map(|key| base(&text, key).unwrap()), ["500m", "3", "unlimited", "1", "80%"]);
    assert_eq!(base(&format!("{text}balancer.queue = 7"), "balancer.queue"), None);
}

#[test]
fn the_sharing_switch_gives_the_sides_of_compare() {
    let queued = format!("{SMALL}balancer = {{ max_per_instance = 3, queue = 30 }}");
    for origin in [origin(SMALL), origin(&queued)] {
        let compared = compare_sharing(&runner(), &origin.scenario).unwrap();
        let [shared, separate] = ["shared", "separate"].map(|side| {
            let setup = origin.resolve(&settings(&[("sharing", side)])).unwrap();
            let total = summarize(&runner(), &setup.scenario).unwrap().total;
            assert_eq!(total, compared.variants[side].total);
            total.mean_ms.value.unwrap()
        });
        assert!(shared < separate);
    }
}

#[test]
fn a_limit_that_sharing_overrides_shows_that_and_cannot_be_moved() {
    const LIMIT: &str = "servers.web.balancer.max_per_instance";
    let origin = origin(&SMALL.replace("count = 2", "count = 2, balancer.max_per_instance = 3"));
    let shown =
        |side| origin.controls(&settings(&[("sharing", side)])).into_iter().find(|it| it.id == LIMIT).unwrap().base;
    assert_eq!(["shared", "separate"].map(shown), ["3", "unlimited"]);
    let is_valid = |side| origin.resolve(&settings(&[("sharing", side), (LIMIT, "2")])).is_ok();
    assert_eq!(["shared", "separate"].map(is_valid), [true, false]);
}

#[test]
fn the_cell_of_a_stress_is_valid_beside_a_sizing_under_variants() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/whole-chain.toml");
    let mut setup = origin_of(Scenario::load(file).unwrap()).resolve(&settings(&[("stress", "crash:ejb")])).unwrap();
    setup.one_cell().unwrap().iter().for_each(|(path, value)| setup.scenario.set(path, value).unwrap());
    crate::study::check_questions(&setup.scenario).unwrap();
}

#[test]
fn earlier_results_are_freed_and_closing_ends_the_work() {
    let (origin, session) = (origin(SMALL), Session::default());
    let assign = |pairs: &[(&str, &str)]| {
        session.assign(Task { setup: origin.resolve(&settings(pairs)).unwrap(), baseline: None, controls: Vec::new() })
    };
    let settle = || {
        let mut view = View { is_busy: true, ..View::default() };
        while view.is_busy {
            view = session.view(view.revision, Duration::from_secs(1)).unwrap();
        }
        session.settled().map(|(task, finding)| (Arc::downgrade(&task), Arc::downgrade(&finding)))
    };
    let kept = thread::scope(|scope| {
        scope.spawn(|| session.work(&origin, DEFAULT_MAX_IN_FLIGHT));
        let results = ["3", "4", "5"].map(|threads| {
            assign(&[(THREADS, threads)]);
            settle()
        });
        let kept = results.map(|it| it.map(|(task, finding)| (task.strong_count() > 0, finding.strong_count() > 0)));
        // The scope would wait hours for this.
        assign(&[("run.duration", "300d"), ("run.replications", "100")]);
        session.close();
        kept
    });
    assert_eq!(kept, [(false, false), (false, false), (true, true)].map(Some));
}
