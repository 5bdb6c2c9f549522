//! `calibrate` against formulas, a recorded server, and simulated ones whose demands are known.

use crate::{
    measurements::{SHOP_HOLDS, fit_shop},
    support::{Sandbox, fixture, is_null, number, value, warning_codes},
};
use serde_json::Value;

fn holds(range: &Value, truth: f64) -> bool {
    (number(&range["low"])..=number(&range["high"])).contains(&truth)
}

fn served(headroom: &Value) -> f64 {
    value(&headroom["result"]["total"]["throughput_per_s"])
}

/// Fits the lowest run, adds the next two, and returns the calibration and its headroom in requests a second.
fn calibrate_shop(sandbox: &Sandbox, ending: &str, format: &str) -> (Value, f64) {
    fit_shop(sandbox, &format!("load025.{ending}"), &[]);
    // The first is in the scenario already, and must not count twice.
    let logs = ["025", "050", "075"].map(|load| fixture(&format!("shop/load{load}.{ending}")));
    let calibration =
        sandbox.json_args(&["calibrate", "s.toml", &logs[0], &logs[1], &logs[2], "--format", format, "--out", "c"]);
    let rate = served(&sandbox.json("headroom c/calibrated.toml"));
    assert!((0.9 * SHOP_HOLDS.0..1.1 * SHOP_HOLDS.1).contains(&rate), "{rate}");
    assert_eq!(calibration["measurements"].as_object().unwrap().len(), 3);
    (calibration, rate)
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn three_access_logs_give_the_real_headroom_and_say_what_they_cannot_tell() {
    let sandbox = Sandbox::new();
    let (calibration, _) = calibrate_shop(&sandbox, "access.log.gz", "tomcat10");
    assert!((number(&calibration["holdout"]["rate_per_s"]) - 46.2).abs() < 0.5);
    // Latency alone does not show whether the core or the pool fills first. It was the pool.
    assert!(warning_codes(&calibration).contains(&"unidentified") && is_null(&calibration, "bottleneck"));
    let text = sandbox.run("headroom c/calibrated.toml --no-plots").ok().stdout.replace('\n', " ");
    assert!(text.contains("cannot tell whether") && !text.contains("The limit that saturates first"), "{text}");
    let report = sandbox.read("c/report.html");
    assert!(report.find("<h2>") == report.find("<h2>Measured against predicted") && report.contains("measured range"));
}

#[test]
#[ignore = "a second calibration of the same runs, which takes ten seconds"]
fn three_load_test_files_give_the_real_headroom() {
    calibrate_shop(&Sandbox::new(), "jmeter.csv.gz", "jmeter");
}

/// A core shared by requests with `cpu_ms` of work in 100 ms, by the formula for processor sharing.
fn one_core(rates: &[f64], cpu_ms: f64) -> String {
    let measurement = |rate: &f64| {
        let mean = 100.0 - cpu_ms + cpu_ms / (1.0 - rate * cpu_ms / 1e3);
        format!("measurements.at{rate} = {{ rate = '{rate}/s', requests = 100000, mean = '{mean:.3}ms' }}\n")
    };
    "run.duration = '5m'\nservers.web = { cores = 1, max_threads = 500 }\ntraffic.t.rate = '5/s'\nslos.s.mean = '300ms'
    requests.r = { url = '/', service = { dist = 'exponential', mean = '60ms' } }\n"
        .to_owned()
        + &rates.iter().map(measurement).collect::<String>()
}

#[test]
fn it_finds_the_demands_of_a_formula_and_predicts_the_highest_load_from_the_others() {
    let sandbox = Sandbox::with(&one_core(&[5.0, 15.0, 20.0], 40.0));
    let found = sandbox.json("calibrate s.toml");
    let settings = &found["settings"];
    assert!(
        holds(&settings["requests.r.service"], 100.0) && holds(&settings["requests.r.split.cpu"], 0.4),
        "{settings}"
    );
    assert!(holds(&found["capacity_per_s"], 25.0) && (value(&found["capacity_per_s"]) / 25.0 - 1.0).abs() < 0.03);
    assert!((value(&found["holdout"]["predicted"]["mean_ms"]) / 260.0 - 1.0).abs() < 0.1, "{}", found["holdout"]);
    assert_eq!((&found["bottleneck"], warning_codes(&found)), (&"cpu@web".into(), vec![]));
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn its_stored_scenario_gives_the_same_calibration_on_more_workers() {
    let sandbox = Sandbox::with(&one_core(&[5.0, 15.0, 20.0], 40.0));
    let found = sandbox.json("calibrate s.toml --out a --jobs 1");
    assert_eq!(sandbox.json("calibrate a/scenario.toml --out b --jobs 3"), found);
    assert_eq!(sandbox.read("a/calibrated.toml"), sandbox.read("b/calibrated.toml"));
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn a_pool_that_the_measurements_do_not_show_is_not_sized_with_confidence() {
    let sandbox = Sandbox::with(&(one_core(&[5.0, 20.0], 40.0) + "pools.db.size = 3"));
    let found = sandbox.json("calibrate s.toml --out c --set measurements.at20.busy.cpu=0.8");
    assert!(warning_codes(&found).contains(&"unknown_demand") && found["bottleneck"] == "cpu@web", "{found}");
    let text = sandbox.run("size c/calibrated.toml --no-plots --set size.vary.pools.db.size={from=1,to=9}").ok().stdout;
    assert!(text.starts_with("The log and other measurements cannot tell which settings"), "{text}");
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn a_wrong_highest_load_shows_in_the_holdout_and_as_a_poor_fit() {
    let sandbox = Sandbox::with(&one_core(&[5.0, 15.0, 20.0], 40.0));
    let found = sandbox.json("calibrate s.toml --out c --set measurements.at20.mean=70ms");
    assert!(value(&found["holdout"]["predicted"]["mean_ms"]) > 200.0, "the holdout has seen its own measurement");
    assert!(warning_codes(&found).contains(&"poor_fit"));
    let text = sandbox.run("run c/calibrated.toml --no-plots").ok().stdout;
    assert!(text.starts_with("The model does not match the measurements"), "{text}");
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn quiet_measurements_leave_the_capacity_unknown_and_later_answers_say_so() {
    let sandbox = Sandbox::with(&one_core(&[1.0, 2.0], 5.0));
    let found = sandbox.json("calibrate s.toml --out c");
    assert_eq!((&found["capacity_known"], warning_codes(&found)), (&false.into(), vec!["unidentified"]));
    assert!(
        warning_codes(&sandbox.json("headroom c/calibrated.toml --set run.max_replications=10"))
            .contains(&"extrapolated")
    );
    // One figure settles it, and the earlier doubt is gone.
    let found = sandbox.json("calibrate c/calibrated.toml --out d --set measurements.at2.busy.cpu=0.1");
    assert!(holds(&found["capacity_per_s"], 20.0) && found["capacity_known"] == true, "{}", found["capacity_per_s"]);
    assert!(!warning_codes(&sandbox.json("headroom d/calibrated.toml")).contains(&"extrapolated"));
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn contention_is_added_only_where_the_measurements_need_it() {
    let with = |contention: f64| {
        let measurement = |users: f64| {
            let ms = 20.0 * (1.0 + contention * (users.min(8.0) - 1.0)) * users / users.min(8.0);
            format!(
                "measurements.u{users} = {{ users = {users}, mean = '{ms}ms', throughput = '{}/s' }}\n",
                1e3 * users / ms
            )
        };
        let scenario =
            "run.duration = '1m'\npools.db = { size = 8, scope = 'global' }\ntraffic.t = { users = 1, think = '0s' }
            requests.r.steps = [{ pool = 'db', service = { dist = 'exponential', mean = '50ms' } }]\n";
        let text = scenario.to_owned() + &[1.0, 4.0, 12.0].map(measurement).concat();
        Sandbox::with(&text).json("calibrate s.toml")["settings"].clone()
    };
    let (plain, contended) = (with(0.0), with(0.1));
    assert!(plain.as_object().unwrap().len() == 1 && holds(&plain["requests.r.steps.0.service"], 20.0), "{plain}");
    assert!(
        holds(&contended["pools.db.contention"], 0.1) && holds(&contended["requests.r.steps.0.service"], 20.0),
        "{contended}"
    );
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn one_load_never_shows_contention() {
    let sandbox = Sandbox::new();
    fit_shop(&sandbox, "load025.access.log.gz", &["--busy", "cpu=0.21", "--busy", "db=1.09"]);
    let found = sandbox.json("calibrate s.toml");
    assert!(!found["settings"].to_string().contains("pools.db") && is_null(&found, "holdout"), "{}", found["settings"]);
    // By the utilization law, 1.09 of four connections at 15.36 a second leave room for 56.4.
    assert!(holds(&found["capacity_per_s"], 56.4), "{}", found["capacity_per_s"]);
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn vary_names_what_moves_and_a_setting_that_nothing_shows_is_unidentified() {
    // With a service time of 100 ms, Erlang's formula gives three threads a mean of 240.4 ms at 25 a second.
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 9\ntraffic.t.rate = '1/s'
        requests.r = { url = '/', service = { dist = 'exponential', mean = '60ms' } }
        measurements = { a = { rate = '1/s', mean = '100ms' }, b = { rate = '25/s', requests = 200000, mean = '240.4ms' } }
        [calibrate.vary]
        'requests.r.service.mean' = { from = '10ms', to = '1s' }
        'servers.web.max_threads' = { from = 1, to = 8 }
        'balancer.detect' = { from = '0s', to = '1m' }",
    );
    let found = sandbox.json("calibrate s.toml --out c");
    let settings = &found["settings"];
    assert!((value(&settings["requests.r.service.mean"]) / 100.0 - 1.0).abs() < 0.03, "{settings}");
    assert_eq!(sandbox.json("check c/calibrated.toml")["limits"]["web-1"]["max_threads"], 3);
    assert!(found["warnings"].to_string().contains("say little about balancer.detect:"), "{}", found["warnings"]);
}

#[test]
fn it_needs_measurements_and_logs_need_a_format() {
    let sandbox = Sandbox::with(&one_core(&[], 40.0));
    sandbox.run("calibrate s.toml").fails(2, &["no measured figures", "--format"]);
    sandbox.run("calibrate s.toml a.log").fails(2, &["--format"]);
    sandbox.run("calibrate s.toml --busy cpu=1").fails(2, &["<LOG>"]);
    sandbox.run("calibrate s.toml --set measurements.m={users=5,mean='1s'}").fails(2, &["think time is unknown"]);
}
