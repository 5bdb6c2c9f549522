//! Each study gives in the library what its command gives. Later versions must still compile this.

use crate::support::Sandbox;
use serde::Serialize;
use threadsim::{ErrorKind, Scenario, Verdict};

/// A request arrives each second and takes 2.5 s, so three threads serve all, and there is no queue.
const SCENARIO: &str = "run = { duration = '1000s', warmup = '10s', replications = 2, max_replications = 10 }
servers.web = { count = 1, max_threads = 4, default_queue = 0 }
requests.page = { url = '/', service = '2.5s' }
traffic.users = { rate = '1/s', cv = 0 }
slos.all = { error_rate = '10%' }
";

fn same_as_command<T: Serialize + Send + Sync + Clone + std::fmt::Debug>(
    command: &str,
    text: &str,
    study: fn(&Scenario) -> Result<T, threadsim::Error>,
) -> T {
    let result = study(&Scenario::parse(text).unwrap()).unwrap();
    let printed = Sandbox::with(text).run(&format!("{command} s.toml --json --no-plots")).json();
    assert_eq!(serde_json::to_value(&result).unwrap(), printed);
    result
}

#[test]
fn a_sweep_has_its_points_in_order_and_says_which_cannot_be_run() {
    let text = format!("{SCENARIO}sweep = {{ 'servers.web.max_threads' = [0, 2, 3] }}");
    let sweep = same_as_command("sweep", &text, threadsim::sweep);
    assert_eq!(sweep.values("servers.web.max_threads").unwrap(), ["0", "2", "3"]);
    assert_eq!((sweep.values("run.load"), Vec::from_iter(sweep.variants())), (None, vec!["base"; 3]));
    let verdicts = sweep.results().map(|result| result.ok().map(|summary| summary.slos["all"].verdict));
    assert_eq!(Vec::from_iter(verdicts), [None, Some(Verdict::Missed), Some(Verdict::Met)]);
    assert!(sweep.warnings().iter().any(|warning| warning.code == "invalid_point"));
}

#[test]
fn a_comparison_gives_paired_differences() {
    let text = format!("{SCENARIO}variants = {{ now = {{}}, faster = {{ 'requests.page.service' = '2s' }} }}");
    let comparison = same_as_command("compare", &text, threadsim::compare);
    assert_eq!(Vec::from_iter(comparison.variants().map(|(name, _)| name)), ["now", "faster"]);
    assert!((comparison.difference("faster", "mean_ms").unwrap().value.unwrap() + 500.0).abs() < 1e-6);
    assert_eq!((comparison.difference("now", "mean_ms"), comparison.difference("faster", "mean")), (None, None));
}

#[test]
fn sharing_is_compared_with_separate_queues() {
    let text = "run = { duration = '100s', replications = 2 }
        servers.ejb = { count = 2, ejb_apps.x = { beans = ['B'], threads = 2, queue = 4, alias = true } }
        requests.call.steps = [{ call = 'B', service = '1s' }]
        traffic.users.rate = '2/s'";
    let comparison = same_as_command("compare --sharing", text, threadsim::compare_sharing);
    assert_eq!(Vec::from_iter(comparison.variants().map(|(name, _)| name)), ["shared", "separate"]);
}

#[test]
fn the_only_server_does_not_survive_its_crash() {
    let matrix = same_as_command("stress", SCENARIO, threadsim::stress);
    let crash = matrix.stresses().position(|stress| stress == "crash:web").unwrap();
    assert_eq!((matrix.variants().nth(crash), matrix.loads().nth(crash)), (Some("base"), Some(1.0)));
    assert_eq!((matrix.verdicts().nth(crash), matrix.passes()), (Some(Verdict::Missed), false));
}

#[test]
fn sizing_gives_settings_only_where_some_fit() {
    let up_to = |to| format!("{SCENARIO}size.vary = {{ 'servers.web.max_threads' = {{ from = 1, to = {to} }} }}");
    let sizing = same_as_command("size", &up_to(8), threadsim::size);
    assert_eq!(sizing.setting("servers.web.max_threads").as_deref(), Some("3"));
    let again = threadsim::run(sizing.scenario().unwrap()).unwrap();
    assert_eq!(sizing.results().next().map(|(name, summary)| (name, &summary.total)), Some(("base", &again.total)));
    assert!(sizing.warnings().iter().any(|warning| warning.code == "no_resources"));

    let none = same_as_command("size", &up_to(2), threadsim::size);
    assert!(none.scenario().is_none() && none.setting("servers.web.max_threads").is_none());
}

#[test]
fn headroom_ends_where_four_threads_are_all_busy() {
    let headroom = same_as_command("headroom", SCENARIO, threadsim::headroom);
    // Above a load of 4 / 2.5, every fifth request is rejected.
    assert!((1.58..=1.6).contains(&headroom.load().unwrap()), "{:?}", headroom.load());
    assert_eq!((headroom.first_missed(), headroom.result().total.rejected), (Some("all"), 0));
}

#[test]
fn a_calibration_gives_no_capacity_that_its_measurements_cannot_show() {
    let text = "run = { duration = '200s', replications = 2 }
        servers.web = { max_threads = 50, cores = 4 }
        requests.page = { url = '/', service = '80ms' }
        traffic.users.rate = '2/s'
        measurements.quiet = { rate = '2/s', mean = '100ms', requests = 1000 }";
    let calibration = same_as_command("calibrate", text, threadsim::calibrate);
    assert!(calibration.capacity_per_s().is_none() && !calibration.warnings().is_empty());
    let mean = threadsim::run(calibration.scenario()).unwrap().total.mean_ms.value.unwrap();
    assert!((mean - 100.0).abs() < 5.0, "{mean}");
}

#[test]
fn a_study_without_its_question_says_what_is_missing() {
    let scenario = Scenario::parse(SCENARIO).unwrap();
    let errors = [
        (threadsim::sweep(&scenario).err(), "nothing to sweep"),
        (threadsim::compare(&scenario).err(), "at least two"),
        (threadsim::size(&scenario).err(), "nothing to size"),
        (threadsim::calibrate(&scenario).err(), "measurement"),
    ];
    for (error, words) in errors {
        assert!(
            error.as_ref().is_some_and(|it| it.kind() == ErrorKind::Input && it.to_string().contains(words)),
            "{error:?}"
        );
    }
}

#[test]
fn a_swept_table_comes_back_as_set_takes_it() {
    let text =
        format!("{SCENARIO}sweep = {{ 'requests.page.service' = [{{ dist = 'uniform', min = '1s', max = '2s' }}] }}");
    let mut scenario = Scenario::parse(&text).unwrap();
    let sweep = threadsim::sweep(&scenario).unwrap();
    scenario.set("requests.page.service", &sweep.values("requests.page.service").unwrap()[0]).unwrap();
    assert_eq!(threadsim::run(&scenario).unwrap().total, sweep.results().next().unwrap().unwrap().total);
}

#[test]
fn a_scenario_with_a_placeholder_is_sized_into_one_that_runs() {
    let text = SCENARIO.replace("max_threads = 4", "max_threads = 0")
        + "size.vary.'servers.web.max_threads' = { from = 1, to = 8 }";
    let sizing = threadsim::size(&Scenario::parse(&text).unwrap()).unwrap();
    assert_eq!(threadsim::run(sizing.scenario().unwrap()).unwrap().slos["all"].verdict, Verdict::Met);
}
