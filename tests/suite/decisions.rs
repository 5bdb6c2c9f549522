//! `size`, `headroom`, `compare` and `--strict` against exact answers.

use crate::{
    formulas::{Mmck, bisect},
    support::{Sandbox, is_null, is_unmet, number, project, value, warning_codes},
};
use serde_json::Value;

const SLO: &str = "slos.all = { p99 = '600ms', error_rate = '1%' }\n";
const RUN: &str = "duration = '5m', warmup = '10s'";

fn meets(exact: Mmck) -> bool {
    exact.rejection_rate() <= 0.01 && exact.p99() <= 0.6
}

#[test]
fn size_lands_within_one_thread_of_the_exact_optimum() {
    for (rate, queue) in [(30.0, 50), (100.0, 5), (300.0, 20)] {
        let with = |threads| Mmck { threads, queue, rate, service: 0.1 };
        let best = (1..).find(|&threads| meets(with(threads))).unwrap();
        let sandbox = Sandbox::with(
            &(with(2).scenario(RUN) + SLO + "size.vary.'servers.web.max_threads' = { from = 1, to = 200 }"),
        );
        let sizing = sandbox.json("size s.toml");
        let found = sizing["settings"]["servers.web.max_threads"].as_u64().unwrap() as usize;
        assert!((best..=best + 1).contains(&found), "{found} against {best}");
        assert_eq!(sizing["results"]["base"]["slos"]["all"]["verdict"], "met");
        assert!(number(&sizing["results"]["base"]["seed"]) > 1.0, "the winner must be confirmed on fresh seeds");
        assert!(is_unmet(&sizing["one_step_less"]["servers.web.max_threads"]));
        assert_eq!(warning_codes(&sizing), ["no_resources"]);
        assert_eq!(sandbox.json("check output/s/size/sized.toml")["limits"]["web-1"]["max_threads"], found);
    }
}

#[test]
fn size_finds_the_queue_that_is_neither_too_short_nor_too_long() {
    let with = |threads, queue| Mmck { threads, queue, rate: 78.0, service: 0.1 };
    let all = (1..20).flat_map(|threads| (0..100).map(move |queue| (threads, queue)));
    let best = all
        .filter(|&(threads, queue)| with(threads, queue).rejection_rate() <= 0.01)
        .find(|&(threads, queue)| meets(with(threads, queue)))
        .unwrap();
    let vary = "[size.vary]\n'servers.web.max_threads' = { from = 1, to = 200 }\n'servers.web.default_queue' = { from = 0, to = 500, cost = 0.01 }";
    let settings = &Sandbox::with(&(with(1, 0).scenario(RUN) + SLO + vary)).json("size s.toml")["settings"];
    let [threads, queue] =
        ["max_threads", "default_queue"].map(|key| settings[format!("servers.web.{key}")].as_u64().unwrap() as usize);
    assert!(threads == best.0 && (best.1..=best.1 + 2).contains(&queue), "{threads} and {queue} against {best:?}");
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn size_agrees_with_an_exhaustive_sweep_at_a_tenth_of_the_work() {
    let ranges = "'servers.web.max_threads' = { from = 4, to = 14 }
        'servers.web.apps.shop.dedicated_threads' = { from = 0, to = 6 }
        'servers.web.apps.search.max_threads' = { from = 2, to = 10 }
        'servers.web.apps.search.queue' = { from = 0, to = 8, step = 2 }";
    let sandbox = Sandbox::with(&format!(
        "run.duration = '80s'
        servers.web = {{ max_threads = 12, apps = {{ shop = {{ max_threads = 8, queue = 6 }}, search = {{ max_threads = 9, queue = 4 }} }} }}
        requests.buy = {{ url = '/shop', service = {{ dist = 'exponential', mean = '200ms' }} }}
        requests.find = {{ url = '/search', service = {{ dist = 'exponential', mean = '400ms' }} }}
        traffic.t = {{ rate = '20/s', mix = {{ buy = 1, find = 1 }} }}
        slos.buy = {{ request = 'buy', mean = '260ms', error_rate = '3%' }}
        slos.find = {{ request = 'find', mean = '600ms', error_rate = '10%' }}
        [sweep]\n{ranges}\n[size.vary]\n{ranges}"
    ));
    let cost =
        |settings: &Value| settings.as_object().unwrap().values().map(|value| value.as_u64().unwrap()).sum::<u64>();
    let (sweep, sizing) = (sandbox.json("sweep s.toml"), sandbox.json("size s.toml"));
    let valid = || sweep["points"].as_array().unwrap().iter().filter(|point| point["invalid"].is_null());
    let cheapest = |allowed: &[&str]| {
        let fits = |point: &&Value| {
            ["buy", "find"]
                .iter()
                .all(|slo| allowed.iter().any(|verdict| point["result"]["slos"][slo]["verdict"] == *verdict))
        };
        valid().filter(fits).map(|point| cost(&point["settings"])).min().unwrap()
    };
    // Extra replications may settle a point that the sweep leaves unclear.
    let found = cost(&sizing["settings"]);
    assert!((cheapest(&["met", "unclear"])..=cheapest(&["met"])).contains(&found), "{}", sizing["settings"]);
    let swept: u64 = valid().map(|point| point["result"]["total"]["offered"].as_u64().unwrap()).sum();
    println!("size {found} with {} requests, sweep {} with {swept}", sizing["simulated_requests"], cheapest(&["met"]));
    assert!(10 * sizing["simulated_requests"].as_u64().unwrap() < swept);
}

#[test]
fn size_meets_every_variant_of_under() {
    let more = "servers.web.count = 2\nbalancer.policy = 'random'\nsize.vary.'servers.web.max_threads' = { from = 1, to = 99 }
        variants = { both = {}, one = { 'events.down' = { at = '0s', crash = 'web-2' } } }\nsize.under = ['both', 'one']";
    let with = |threads| Mmck { threads, queue: 5, rate: 100.0, service: 0.1 };
    let scenario = with(1).scenario(RUN).replace(
        "servers.web = { max_threads = 1, default_queue = 5 }",
        "servers.web.max_threads = 1\nservers.web.default_queue = 5",
    );
    let sizing = Sandbox::with(&(scenario + SLO + more)).json("size s.toml");
    let best = (1..).find(|&threads| meets(with(threads))).unwrap() as u64;
    assert!((best..=best + 1).contains(&sizing["settings"]["servers.web.max_threads"].as_u64().unwrap()));
    assert_eq!(sizing["binding"]["variant"], "one");
}

#[test]
fn when_the_database_is_the_limit_no_thread_count_fits() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web = { max_threads = 9, default_queue = 20 }\npools.db.size = 4\ntraffic.t.rate = '60/s'
        requests.r = { url = '/', steps = [{ pool = 'db', service = { dist = 'exponential', mean = '100ms' } }] }
        slos.page.p99 = '1s'\nsize.vary.'servers.web.max_threads' = { from = 1, to = 200 }",
    );
    let sizing = sandbox.run("size s.toml --json --no-plots").fails(1, &[]).json();
    assert_eq!((&sizing["feasible"], &sizing["bottleneck"]["limit"]), (&false.into(), &"db@web-1".into()));
    let text = sandbox.run("size s.toml --no-plots").fails(1, &[]).stdout;
    assert!(text.contains("page") && text.contains("db@web-1"), "{text}");
}

#[test]
fn headroom_is_within_three_percent_of_the_exact_load() {
    for (threads, queue, rate) in [(8, 8, 20.0), (16, 100, 100.0), (4, 10, 60.0)] {
        let at = |load: f64| Mmck { threads, queue, rate: rate * load, service: 0.1 };
        let exact = bisect(0.01, 10.0, |load| meets(at(load)));
        let headroom = Sandbox::with(&(at(1.0).scenario(RUN) + SLO)).json("headroom s.toml");
        println!("headroom {} against {exact}", headroom["load"]);
        assert!((number(&headroom["load"]) / exact - 1.0).abs() < 0.03, "{} against {exact}", headroom["load"]);
        assert_eq!((&headroom["first_missed"], &headroom["bottleneck"]["limit"]), (&"all".into(), &"web-1".into()));
    }
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn headroom_resolves_rare_rejections_in_short_runs() {
    let at = |load: f64| Mmck { threads: 1, queue: 3, rate: load, service: 0.1 };
    let exact = bisect(0.01, 10.0, |load| at(load).rejection_rate() <= 0.001);
    let headroom =
        Sandbox::with(&(at(1.0).scenario("duration = '10m'") + "slos.s.error_rate = '0.1%'")).json("headroom s.toml");
    assert!((number(&headroom["load"]) / exact - 1.0).abs() < 0.03, "{} against {exact}", headroom["load"]);
}

#[test]
fn headroom_counts_the_same_rows_of_a_trace_at_every_load() {
    // Rows a second apart each take 100 ms, but in one burst they are 200 ms apart: so the load can double.
    let times = (0..100).map(f64::from).chain((1..5).map(|n| 15.0 + 0.2 * f64::from(n)));
    let sandbox = Sandbox::with(
        "run.warmup = '10s'\nservers.web.max_threads = 1\nrequests.r = { url = '/', service = '100ms' }
        traffic.t.trace = 't.csv'\nslos.s = { p99 = '100ms', error_rate = '50%' }",
    );
    sandbox.write("t.csv", times.fold("time_s\n".to_owned(), |text, time| text + &format!("{time}\n")));
    let headroom = sandbox.json("headroom s.toml");
    assert_eq!((&headroom["load"], &headroom["result"]["total"]["offered"]), (&2.0.into(), &940.into()));
}

#[test]
#[ignore = "takes several seconds"]
fn size_trades_one_more_server_for_less_of_everything_on_each() {
    let ranges = "'servers.web.count' = { from = 2, to = 7 }\n'servers.web.max_threads' = { from = 2, to = 9 }\n'pools.db.size' = { from = 2, to = 6 }";
    let sandbox = Sandbox::with(&format!(
        "run.duration = '1m'\nservers.web = {{ count = 2, max_threads = 20, default_queue = 10 }}\npools.db.size = 10
        requests.r = {{ url = '/', steps = [{{ delay = '20ms' }}, {{ pool = 'db', service = {{ dist = 'exponential', mean = '100ms' }} }}] }}
        traffic.t.rate = '100/s'\nslos.s.p99 = '700ms'\n[size.vary]\n{ranges}\n[sweep]\n{ranges}"
    ));
    let cost = |point: &Value| {
        point["settings"].as_object().unwrap().values().map(|value| value.as_u64().unwrap()).sum::<u64>()
    };
    let sweep = sandbox.json("sweep s.toml");
    let met =
        sweep["points"].as_array().unwrap().iter().filter(|point| point["result"]["slos"]["s"]["verdict"] == "met");
    assert_eq!(Some(cost(&sandbox.json("size s.toml"))), met.map(cost).min());
}

#[test]
fn headroom_says_no_where_the_work_alone_is_too_slow() {
    let scenario = Mmck { threads: 8, queue: 8, rate: 20.0, service: 1.0 }.scenario(RUN) + SLO;
    let headroom = Sandbox::with(&scenario).run("headroom s.toml --json --no-plots").fails(1, &[]).json();
    assert!(is_null(&headroom, "load") && headroom["first_missed"] == "all");
}

#[test]
fn paired_differences_are_exactly_zero_for_twins_and_tight_otherwise() {
    let with = |threads| Mmck { threads, queue: 8, rate: 72.0, service: 0.1 };
    let variants =
        "variants = { now = {}, twin = { 'servers.web.max_threads' = 8 }, more = { 'servers.web.max_threads' = 9 } }";
    let comparison = Sandbox::with(&(with(8).scenario(RUN) + variants)).json("compare s.toml");
    for difference in comparison["differences"]["twin"]["total"].as_object().unwrap().values() {
        assert_eq!(difference, &serde_json::json!({ "value": 0.0, "low": 0.0, "high": 0.0 }));
    }
    let width = |estimate: &Value| number(&estimate["high"]) - number(&estimate["low"]);
    let (paired, alone) =
        (&comparison["differences"]["more"]["total"]["mean_ms"], &comparison["variants"]["now"]["total"]["mean_ms"]);
    assert!((value(paired) - 1e3 * (with(9).mean_response() - with(8).mean_response())).abs() < width(paired));
    assert!(width(paired) < width(alone) / 2.0);
}

#[test]
fn sharing_wins_in_balance_and_through_a_crash_and_loses_in_isolation() {
    let compare = |name: &str| {
        let file = project(&format!("scenarios/{name}.toml"));
        Sandbox::new().run_args(&["compare", file.to_str().unwrap(), "--sharing", "--json", "--no-plots"]).ok().json()
    };
    let low = |estimate: &Value| number(&estimate["low"]);
    let balance = compare("sharing");
    assert!(low(&balance["differences"]["separate"]["total"]["mean_ms"]) > 50.0);
    assert_eq!(balance["waiting_places"], serde_json::json!({ "shared": 40, "separate": 160 }));
    // A quarter of the calls fail for a fifth of the run.
    assert!((value(&balance["stresses"][0]["separate"]["total"]["error_rate"]) - 0.05).abs() < 0.002);
    let isolation = compare("isolation");
    assert!(number(&isolation["differences"]["separate"]["traffic"]["tellers"]["error_rate"]["high"]) < -0.05);
}

#[test]
fn strict_fails_unless_every_slo_is_met_and_a_tiny_queue_cannot_win() {
    let sandbox = Sandbox::with(
        &(Mmck { threads: 8, queue: 50, rate: 50.0, service: 0.1 }.scenario(RUN) + "slos.all.p99 = '600ms'"),
    );
    sandbox.run("run s.toml --strict --no-plots").ok();
    sandbox.run("run s.toml --strict --no-plots --set slos.all.p99=100ms").fails(1, &[]);
    sandbox.run("run s.toml --strict --no-plots --set servers.web.default_queue=0").fails(1, &[]);
    sandbox.run("run s.toml --no-plots --set servers.web.default_queue=0").ok();
}

#[test]
fn bursts_need_many_times_the_threads_of_poisson_arrivals_at_the_same_rate() {
    // 2.5 a second either way. For a burst of 100 to be done within two seconds, half must start at once.
    let sandbox = Sandbox::with(
        "run.duration = '1h'\nservers.web.max_threads = 1\nrequests.r = { url = '/', service = '1s' }
        traffic.t.trace = 't.csv'\nslos.s.p99 = '2.1s'\nsize.vary.'servers.web.max_threads' = { from = 1, to = 200 }",
    );
    sandbox.write("t.csv", (0..9000).fold("time_s\n".to_owned(), |text, n| text + &format!("{}\n", n / 100 * 40)));
    let threads =
        |flags| sandbox.json(&format!("size s.toml {flags}"))["settings"]["servers.web.max_threads"].as_u64().unwrap();
    assert_eq!(threads(""), 50);
    assert!(threads("--set traffic.t={rate='2.5/s'}") <= 5);
}

#[test]
fn where_nothing_fits_the_variant_that_cannot_be_met_gets_the_blame() {
    // By day two cores are 95% busy. At night the pool needs four slots, which its range allows.
    let sizing = Sandbox::with(
        "run = { duration = '1m', replications = 4, max_replications = 16 }\nstress.skip = ['slow:*', 'flood:*', 'crash:*']
        servers.web = { max_threads = 40, default_queue = 10, cores = 2 }\npools.db.size = 8
        requests.a = { url = '/a', steps = [{ cpu = { dist = 'exponential', mean = '100ms' } }] }
        requests.b = { url = '/b', steps = [{ pool = 'db', service = { dist = 'exponential', mean = '100ms' } }] }
        traffic = { a = { rate = '3/s', mix.a = 1 }, b = { rate = '1/s', mix.b = 1 } }
        slos = { a = { request = 'a', p95 = '500ms' }, b = { request = 'b', p95 = '600ms' } }
        variants = { day.'traffic.a.rate' = '19/s', night.'traffic.b.rate' = '30/s' }
        size.under = ['day', 'night']
        size.vary = { 'servers.web.cores' = { from = 1, to = 2 }, 'pools.db.size' = { from = 1, to = 50 } }",
    )
    .run("size s.toml --json --no-plots")
    .json();
    assert_eq!((&sizing["binding"]["variant"], &sizing["bottleneck"]["limit"]), (&"day".into(), &"cpu@web-1".into()));
    assert_eq!(sizing["results"]["night"]["slos"]["b"]["verdict"], "met");
}
