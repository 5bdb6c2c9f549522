//! The 95% intervals hold the exact value about 95% of the time.

use crate::{
    formulas::Mmck,
    support::{Sandbox, is_null, is_unmet, number, value, warning_codes},
};
use serde_json::Value;

fn over_200_seeds(exact: Mmck, run: &str) -> Vec<Value> {
    let sweep =
        Sandbox::with(&(exact.scenario(run) + "sweep.'run.seed' = { from = 1, to = 200 }")).json("sweep s.toml");
    sweep["points"].as_array().unwrap().iter().map(|point| point["result"].clone()).collect()
}

fn coverage(results: &[Value], metric: &str, exact: f64) -> usize {
    let holds = |estimate: &Value| (number(&estimate["low"])..=number(&estimate["high"])).contains(&exact);
    results.iter().filter(|result| holds(&result["total"][metric])).count()
}

#[test]
fn mean_p99_and_rejection_rate_are_covered() {
    for exact in [
        Mmck { threads: 8, queue: 8, rate: 72.0, service: 0.1 },
        Mmck { threads: 4, queue: 20, rate: 34.0, service: 0.1 },
    ] {
        let results = over_200_seeds(exact, "duration = '2m', warmup = '10s'");
        for (metric, exact) in [
            ("mean_ms", 1e3 * exact.mean_response()),
            ("p99_ms", 1e3 * exact.p99()),
            ("rejection_rate", exact.rejection_rate()),
        ] {
            let covered = coverage(&results, metric, exact);
            println!("{metric}: {covered} of 200");
            assert!((180..=198).contains(&covered), "{metric}: {covered} of 200");
        }
    }
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn rare_rejections_stay_under_their_upper_bound() {
    let exact = Mmck { threads: 64, queue: 128, rate: 608.0, service: 0.1 };
    let results = over_200_seeds(exact, "duration = '1m'");
    let high = |result: &Value| number(&result["total"]["rejection_rate"]["high"]);
    let covered = results.iter().filter(|result| high(result) >= exact.rejection_rate()).count();
    println!("upper bound: {covered} of 200");
    assert!(covered >= 180, "{covered} of 200");
    assert!(results.iter().all(|result| high(result) < 0.002), "the bound must still say something");
    for result in &results {
        assert_eq!(warning_codes(result).contains(&"few_events"), value(&result["total"]["rejection_rate"]) > 0.0);
    }
}

#[test]
fn one_replication_has_no_interval_and_so_no_verdict() {
    let scenario = Mmck { threads: 8, queue: 8, rate: 9.0, service: 0.1 }.scenario("duration = '5m', replications = 1")
        + "slos.s.p99 = '1h'";
    let summary = Sandbox::with(&scenario).json("run s.toml");
    assert!(is_null(&summary["total"]["p99_ms"], "low") && is_null(&summary["total"]["rejection_rate"], "high"));
    assert_eq!(summary["slos"]["s"]["verdict"], "unclear");
}

#[test]
fn precision_adds_replications_until_the_interval_is_tight() {
    let sandbox = Sandbox::with(
        &Mmck { threads: 4, queue: 20, rate: 34.0, service: 0.1 }.scenario("duration = '2m', precision = '2%'"),
    );
    let summary = sandbox.json("run s.toml --jobs 1");
    let p99 = &summary["total"]["p99_ms"];
    assert!(number(&p99["high"]) <= 1.02 * value(p99) && summary["replications"].as_u64() > Some(10));
    assert_eq!(summary, sandbox.json("run s.toml --jobs 16"));
    let capped = sandbox.json("run s.toml --set run.max_replications=12");
    assert_eq!((&capped["replications"], warning_codes(&capped)), (&12.into(), vec!["imprecise"]));
}

#[test]
fn an_outage_too_rare_to_be_seen_keeps_the_slo_from_being_met() {
    let outage = "events.e = { every = { dist = 'exponential', mean = '2h' }, for = '2m', crash = 'web' }
        slos = { errors.error_rate = '0.1%', latency = { p99 = '1s', error_rate = '50%' } }\nsweep.'run.seed' = { from = 1, to = 30 }";
    let scenario = Mmck { threads: 8, queue: 50, rate: 10.0, service: 0.1 }.scenario("duration = '10m'") + outage;
    for point in Sandbox::with(&scenario).json("sweep s.toml")["points"].as_array().unwrap() {
        assert!(
            ["errors", "latency"].iter().all(|slo| is_unmet(&point["result"]["slos"][slo])),
            "{}",
            point["settings"]
        );
    }
}

#[test]
fn a_difference_in_rare_rejections_is_not_taken_for_none() {
    let exact = Mmck { threads: 8, queue: 70, rate: 72.0, service: 0.1 };
    let sandbox = Sandbox::with(
        &(exact.scenario("duration = '1m'") + "variants = { now = {}, longer.'servers.web.default_queue' = 1000 }"),
    );
    let covered = (1..=20).filter(|seed| {
        let comparison = sandbox.json(&format!("compare s.toml --set run.seed={seed}"));
        number(&comparison["differences"]["longer"]["total"]["rejection_rate"]["low"]) <= -exact.rejection_rate()
    });
    assert!(covered.count() >= 18);
}
