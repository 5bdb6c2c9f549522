//! Each mechanism against its formula.

use crate::{
    formulas::Mmck,
    support::{Sandbox, number, project, simulate, value},
};
use serde_json::Value;

/// The exact value must lie within twice the 95% interval (over four standard errors), and that
/// interval must be tight enough to mean something.
#[track_caller]
fn agrees(estimate: &Value, exact: f64, widest: f64) {
    let width = number(&estimate["high"]) - number(&estimate["low"]);
    assert!((value(estimate) - exact).abs() <= width, "{estimate} is not {exact}");
    assert!(width <= 2.0 * widest * exact, "{estimate} is too wide");
}

#[test]
fn finite_queues_follow_mmck() {
    for (threads, queue, rate, service, duration, rate_width) in
        [(2, 3, 3.0, 0.5, "5h", 0.03), (4, 2, 50.0, 0.1, "1h", 0.01), (64, 64, 608.0, 0.1, "30m", 0.2)]
    {
        let exact = Mmck { threads, queue, rate, service };
        let summary = simulate(&exact.scenario(&format!("duration = '{duration}', warmup = '20s'")));
        agrees(&summary["total"]["rejection_rate"], exact.rejection_rate(), rate_width);
        agrees(&summary["total"]["mean_ms"], 1e3 * exact.mean_response(), 0.01);
        agrees(&summary["total"]["p99_ms"], 1e3 * exact.p99(), 0.02);
        agrees(&summary["total"]["throughput_per_s"], rate * (1.0 - exact.rejection_rate()), 0.01);
        agrees(&summary["limits"]["web-1"]["wait_mean_ms"], 1e3 * (exact.mean_response() - service), 0.05);
    }
}

/// Under either order the mean is 1 / (mu - lambda). The share that waits at all is the load, and under `lifo` such a
/// wait is a busy period, whose distribution gives the percentile.
#[test]
fn newest_first_keeps_the_mean_and_waits_for_a_busy_period() {
    let summary = simulate(
        "run.duration = '3h'\nservers.web = { max_threads = 1, queue_order = 'lifo' }\ntraffic.t.rate = '6/s'
        requests.r = { url = '/', service = { dist = 'exponential', mean = '100ms' } }",
    );
    agrees(&summary["total"]["mean_ms"], 250.0, 0.03);
    // The chances of each number of services still to end before a request's own, in steps of 10 microseconds.
    let (up, down, mut ahead, mut ms) = (6e-5, 10e-5, [0.0; 80], 0.0);
    (ahead[0], ahead[1]) = (0.4, 0.6);
    while ahead.iter().sum::<f64>() > 0.01 {
        let before = ahead;
        for n in 0..79 {
            let (leaves, joins) = (if n == 0 { down } else { up + down }, if n > 1 { up * before[n - 1] } else { 0.0 });
            ahead[n] += joins + down * before[n + 1] - leaves * before[n];
        }
        ms += 0.01;
    }
    // Oldest first gives 1,151 ms.
    assert!(ms > 1600.0, "{ms}");
    agrees(&summary["total"]["p99_ms"], ms, 0.05);
}

/// Each has a mean of 100 ms, and comes with its squared coefficient of variation.
const DISTRIBUTIONS: [(&str, f64); 7] = [
    ("'100ms'", 0.0),
    ("{ dist = 'exponential', mean = '100ms' }", 1.0),
    ("{ dist = 'lognormal', mean = '100ms', cv = 1.5 }", 2.25),
    ("{ dist = 'gamma', mean = '100ms', cv = 0.5 }", 0.25),
    ("{ dist = 'uniform', min = '0s', max = '200ms' }", 1.0 / 3.0),
    ("{ dist = 'pareto', mean = '100ms', shape = 5 }", 1.0 / 15.0),
    ("{ dist = 'empirical', quantiles = [[0, '0s'], [0.5, '50ms'], [1, '300ms']] }", 5.0 / 6.0),
];

#[test]
fn one_thread_follows_pollaczek_khinchine() {
    for (service, cv2) in DISTRIBUTIONS {
        let hours = 2.0 + 2.0 * cv2 * cv2;
        let summary = simulate(&format!(
            "run.duration = '{hours}h'\nservers.web.max_threads = 1\ntraffic.t.rate = '6/s'
            requests.r = {{ url = '/', service = {service} }}"
        ));
        agrees(&summary["total"]["mean_ms"], 100.0 * (1.0 + 0.6 / 0.4 * (1.0 + cv2) / 2.0), 0.04);
    }
}

#[test]
fn a_shared_core_stretches_any_demand_by_its_idle_share() {
    for (demand, _) in DISTRIBUTIONS {
        let summary = simulate(&format!(
            "run.duration = '2h'\nservers.web = {{ max_threads = 100000, cores = 1 }}\ntraffic.t.rate = '6/s'
            requests.r = {{ url = '/', steps = [{{ cpu = {demand} }}] }}"
        ));
        agrees(&summary["total"]["mean_ms"], 100.0 / 0.4, 0.04);
        agrees(&summary["limits"]["cpu@web-1"]["utilization"], 0.6, 0.01);
    }
}

#[test]
fn dedicated_threads_follow_the_product_form() {
    let allowed = |a: u32, b: u32| a.max(2) + b <= 10;
    let poisson = |n: u32| (1..=n).map(|k| 4.0 / f64::from(k)).product::<f64>();
    let mass = |test: &dyn Fn(u32, u32) -> bool| -> f64 {
        let states = (0..=10).flat_map(|a| (0..=10).map(move |b| (a, b)));
        states.filter(|&(a, b)| allowed(a, b) && test(a, b)).map(|(a, b)| poisson(a) * poisson(b)).sum()
    };
    let exact = [mass(&|a, b| !allowed(a + 1, b)), mass(&|a, b| !allowed(a, b + 1))]
        .map(|blocked| blocked / mass(&|_, _| true));
    assert!((exact[0] - 0.12055).abs() < 1e-5 && (exact[1] - 0.12389).abs() < 1e-5);
    for (service, _) in &DISTRIBUTIONS[..3] {
        let summary = simulate(&format!(
            "run.duration = '1h'
            servers.web = {{ max_threads = 10, default_queue = 0, apps = {{ a = {{ max_threads = 10, dedicated_threads = 2, queue = 0 }}, b = {{}} }} }}
            requests = {{ a = {{ url = '/a', service = {service} }}, b = {{ url = '/b', service = {service} }} }}
            traffic.t = {{ rate = '80/s', mix = {{ a = 1, b = 1 }} }}"
        ));
        agrees(&summary["requests"]["a"]["rejection_rate"], exact[0], 0.012);
        agrees(&summary["requests"]["b"]["rejection_rate"], exact[1], 0.012);
    }
}

const CALL: &str = "requests.r.steps = [{ call = 'B', service = { dist = 'exponential', mean = '500ms' } }]";

#[test]
fn a_shared_queue_is_mm2_and_separate_ones_are_two_mm1() {
    for (alias, threads, rate) in [(true, 2, 1.0), (false, 1, 0.5)] {
        let summary = simulate(&format!(
            "run.duration = '12h'\ntraffic.t.rate = '1/s'\n{CALL}
            servers.ejb = {{ count = 2, ejb_apps.x = {{ beans = ['B'], threads = 1, queue = 'unlimited', alias = {alias} }} }}"
        ));
        agrees(
            &summary["total"]["mean_ms"],
            1e3 * Mmck { threads, queue: 100, rate, service: 0.5 }.mean_response(),
            0.01,
        );
    }
}

#[test]
fn closed_users_follow_the_repairman_model() {
    let mut weights = vec![1.0];
    (1..=3).for_each(|n| weights.push(weights[n - 1] * (4 - n) as f64 / 2.0 * 0.25 / n.min(2) as f64));
    let thinking = weights.iter().enumerate().map(|(n, weight)| (3 - n) as f64 * weight).sum::<f64>()
        / weights.iter().sum::<f64>();
    let throughput = thinking / 2.0;
    assert!((throughput - 1.3324).abs() < 1e-4);
    let summary = simulate(
        "run.duration = '12h'\nservers.web.max_threads = 2
        traffic.t = { users = 3, think = { dist = 'exponential', mean = '2s' } }
        requests.r = { url = '/', service = { dist = 'exponential', mean = '250ms' } }",
    );
    agrees(&summary["total"]["throughput_per_s"], throughput, 0.005);
    agrees(&summary["total"]["mean_ms"], 1e3 * (3.0 / throughput - 2.0), 0.005);
}

#[test]
fn priorities_follow_cobham() {
    let summary = simulate(&format!(
        "run.duration = '6h'\n{}
        servers.ejb.ejb_apps.x = {{ beans = ['B'], threads = 1, queue = 'unlimited' }}
        traffic = {{ high = {{ rate = '2/s', priority = 1 }}, usual.rate = '4/s', low = {{ rate = '2/s', priority = 8 }} }}",
        CALL.replace("500ms", "100ms")
    ));
    for (name, before, through) in [("high", 0.0, 0.2), ("usual", 0.2, 0.6), ("low", 0.6, 0.8)] {
        agrees(&summary["traffic"][name]["mean_ms"], 100.0 + 80.0 / ((1.0 - before) * (1.0 - through)), 0.03);
    }
}

#[test]
fn a_pool_is_mmck_too() {
    let exact = Mmck { threads: 2, queue: 3, rate: 3.0, service: 0.5 };
    let summary = simulate(
        "run.duration = '5h'\ntraffic.t.rate = '3/s'\npools.db = { size = 2, queue = 3, scope = 'global' }
        requests.r.steps = [{ pool = 'db', service = { dist = 'exponential', mean = '500ms' } }]",
    );
    agrees(&summary["total"]["rejection_rate"], exact.rejection_rate(), 0.03);
    agrees(&summary["total"]["mean_ms"], 1e3 * exact.mean_response(), 0.01);
}

#[test]
fn bursty_and_even_arrivals_follow_gi_m_1() {
    for cv in [0.0_f64, 2.0] {
        // The chance of having to wait is the root of s = A(10 (1 - s)), for the gaps' Laplace transform A.
        let transform =
            |s: f64| if cv == 0.0 { (-s / 5.0).exp() } else { (1.0 + s * cv * cv / 5.0).powf(-1.0 / (cv * cv)) };
        let root = (0..1000).fold(0.5, |s, _| transform(10.0 * (1.0 - s)));
        let summary = simulate(&format!(
            "run.duration = '4h'\nservers.web.max_threads = 1\ntraffic.t = {{ rate = '5/s', cv = {cv} }}
            requests.r = {{ url = '/', service = {{ dist = 'exponential', mean = '100ms' }} }}"
        ));
        agrees(&summary["total"]["mean_ms"], 100.0 / (1.0 - root), 0.03);
    }
}

#[test]
fn each_repetition_draws_its_probability_afresh() {
    let summary = simulate(
        "run.duration = '1h'\ntraffic.t.rate = '5/s'\nrequests.r.steps = [{ delay = '100ms', probability = 0.3, repeat = 10 }]",
    );
    agrees(&summary["total"]["mean_ms"], 300.0, 0.01);
    // Ten trials at 0.3 give at most 6 in 98.9% of cases, and at most 7 in 99.8%.
    assert!((value(&summary["total"]["p99_ms"]) / 700.0 - 1.0).abs() < 0.01);
}

#[test]
fn random_crashes_fail_the_share_of_time_that_an_instance_is_down() {
    let summary = simulate(
        "run.duration = '10h'\nservers.web = { count = 2, max_threads = 9 }\ntraffic.t.rate = '1/s'
        requests.r = { url = '/', service = '1us' }
        events.e = { crash = 'web', every = { dist = 'exponential', mean = '30s' }, for = '10s' }",
    );
    // Each is down a quarter of the time, on its own, and requests fail only when both are.
    agrees(&summary["total"]["error_rate"], 0.25 * 0.25, 0.04);
}

#[test]
fn littles_law_holds_at_every_limit() {
    let summary = simulate(
        "run = { duration = '30m', warmup = '1m' }\ntraffic.t.rate = '30/s'\npools.db.size = 2
        servers.web = { max_threads = 9, apps.shop = { max_threads = 6, queue = 'unlimited' } }
        servers.ejb = { cores = 1, ejb_apps.x = { beans = ['B'], threads = 4, queue = 'unlimited' } }
        requests.r.url = '/shop'
        requests.r.steps = [{ call = 'B', steps = [{ cpu = '15ms' }, { pool = 'db', service = { dist = 'exponential', mean = '40ms' } }] }]",
    );
    let rate = value(&summary["total"]["throughput_per_s"]);
    let close = |a: f64, b: f64| assert!((a / b - 1.0).abs() < 0.002, "{a} {b}");
    for name in ["web-1/shop", "ctm/x@ejb-1", "db@ejb-1", "cpu@ejb-1"] {
        let limit = &summary["limits"][name];
        close(value(&limit["queue_mean"]), rate * value(&limit["wait_mean_ms"]) / 1e3);
    }
    let shop = &summary["limits"]["web-1/shop"];
    close(value(&shop["busy_mean"]) + value(&shop["queue_mean"]), rate * value(&summary["total"]["mean_ms"]) / 1e3);
    assert_eq!(value(&shop["busy_mean"]), value(&summary["limits"]["web-1"]["busy_mean"]));
    let parts = summary["total"]["time"].as_array().unwrap().iter();
    close(parts.map(|part| number(&part["mean_ms"])).sum(), value(&summary["total"]["mean_ms"]));
}

#[test]
fn the_recorded_tomcat_runs_replay_within_five_percent() {
    for name in ["near-saturation", "overload"] {
        let trace = project(&format!("tests/fixtures/tomcat/{name}.csv"));
        let rows: Vec<(f64, f64, String, Option<f64>)> =
            csv::Reader::from_path(&trace).unwrap().deserialize().map(Result::unwrap).collect();
        let mut real: Vec<f64> = rows.iter().filter(|row| row.2 == "ok").filter_map(|row| row.3).collect();
        real.sort_by(f64::total_cmp);
        let set = format!("traffic.recorded.trace={}", trace.display());
        let scenario = project("scenarios/tomcat.toml");
        let summary = Sandbox::new()
            .run_args(&["run", scenario.to_str().unwrap(), "--set", &set, "--json", "--no-plots"])
            .ok()
            .json();
        let percentile = |p: usize| real[(p * real.len()).div_ceil(100) - 1];
        for (metric, real) in [
            ("mean_ms", real.iter().sum::<f64>() / real.len() as f64),
            ("p95_ms", percentile(95)),
            ("p99_ms", percentile(99)),
        ] {
            assert!((value(&summary["total"][metric]) / real - 1.0).abs() < 0.05, "{name} {metric}");
        }
        assert!(
            (value(&summary["total"]["rejection_rate"]) - (1.0 - real.len() as f64 / rows.len() as f64)).abs() < 0.01
        );
    }
}
