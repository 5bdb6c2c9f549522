//! `size` and `headroom` give answers that hold: under stress, with a margin, and without luck.

use crate::support::{Sandbox, number, value, warning_codes};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Ten evenly spaced requests a second, each of which holds the pool for 450 ms. No request may wait.
const CLOCKWORK: &str =
    "run = { duration = '1m', replications = 2 }\nservers.web = { max_threads = 50, default_queue = 0 }
    pools.db = { size = 20, queue = 0 }\nrequests.r = { url = '/', steps = [{ pool = 'db', service = '450ms' }] }
    traffic.t = { rate = '10/s', cv = 0 }\nslos.all = { p99 = '1s', error_rate = '1%' }\nstress.skip = ['crash:*', 'pause:*']
    size.vary.'pools.db.size' = { from = 1, to = 30, cost = 2 }\n";

/// Nine threads collapse in one run of thirty, which costs 1.7% errors. Ten hold.
const STORM: &str =
    "run.duration = '10m'\nservers.web.max_threads = 12\nslos.all = { p95 = '1500ms', error_rate = '0.1%' }
    requests.page = { url = '/', service = { dist = 'exponential', mean = '200ms' } }
    traffic.users = { rate = '40/s', timeout = '2s', retry = { attempts = 3 } }
    size.vary.'servers.web.max_threads' = { from = 1, to = 100 }\n";

/// Three limits in a row, of which only the least counts. So hundreds of points behave as five threads do, whose p95 of
/// 830 ms just misses.
const TWINS: &str = "run.duration = '1m'\nservers.web.max_threads = 2\npools.db.size = 2\ntraffic.u.rate = '20/s'
    servers.e.ejb_apps.o = { beans = ['B'], threads = 2, queue = 100 }\nslos.all.p95 = '820ms'\n[requests.p]\nurl = '/'
    steps = [{ call = 'B', steps = [{ pool = 'db', service = { dist = 'exponential', mean = '200ms' } }] }]
    [size.vary]\n'servers.web.max_threads' = { from = 1, to = 20 }
    'servers.e.ejb_apps.o.threads' = { from = 1, to = 20 }\n'pools.db.size' = { from = 1, to = 20 }\n";

fn verdicts(cells: &Value) -> Vec<&str> {
    cells.as_array().unwrap().iter().map(|cell| cell["verdict"].as_str().unwrap()).collect()
}

#[test]
fn the_cheapest_answer_is_brittle_unless_it_must_survive() {
    let sandbox = Sandbox::with(CLOCKWORK);
    let cheap = sandbox.json("size s.toml");
    assert_eq!((&cheap["settings"]["pools.db.size"], warning_codes(&cheap)), (&json!(5), vec!["brittle"]));
    assert_eq!([number(&cheap["previous_cost"]), number(&cheap["cost"])], [40.0, 10.0]);
    assert_eq!(cheap["previous_results"]["base"]["slos"]["all"]["verdict"], "met");
    assert_eq!(verdicts(&cheap["stress"]["previous"]), ["met"; 3]);
    assert_eq!(verdicts(&cheap["stress"]["sized"]), ["met", "missed", "missed"]);
    // Five slots serve 11.1 a second.
    assert_eq!(cheap["margin"], json!({ "holds_at": 1.1, "not_at": 1.2 }));

    let sturdy = sandbox.json("size s.toml --set size.survive=['slow:*']");
    assert_eq!((&sturdy["settings"]["pools.db.size"], warning_codes(&sturdy)), (&json!(9), vec![]));
    sandbox.run("stress output/s/size/sized.toml --strict --no-plots").ok();
}

#[test]
fn headroom_applies_to_every_stress_that_must_be_survived() {
    let sandbox = Sandbox::with(&format!("{CLOCKWORK}size.headroom = '20%'"));
    // 12 a second, times 0.45 s or 0.9 s.
    assert_eq!(sandbox.json("size s.toml")["settings"]["pools.db.size"], 6);
    assert_eq!(sandbox.json("size s.toml --set size.survive=['slow:db']")["settings"]["pools.db.size"], 11);
}

#[test]
fn what_cannot_be_survived_is_named() {
    let sandbox = Sandbox::with(CLOCKWORK);
    let text = sandbox.run("size s.toml --no-plots --set size.survive=['crash:web']").fails(1, &[]).stdout;
    assert!(text.split_whitespace().collect::<Vec<_>>().join(" ").contains("single point of failure"), "{text}");
    for command in ["check", "size"] {
        sandbox.run(&format!("{command} s.toml --set size.survive=['slow:bd']")).fails(2, &["size.survive", "slow:db"]);
        let target = "size.vary.slos.all.p99={from='1s',to='9s',step='1s'}";
        sandbox.run(&format!("{command} s.toml --set {target}")).fails(2, &["part of the question"]);
    }
}

#[test]
fn a_duration_is_sized_at_its_cost_for_each_second() {
    // Three requests at once for one slot: the last waits 0.9 s.
    let sandbox = Sandbox::with(
        "servers.web.max_threads = 9\npools.db = { size = 1, timeout = '30s' }\ntraffic.t.trace = 't.csv'\nslos.all.p99 = '2s'
        requests.r = { url = '/', steps = [{ pool = 'db', service = '450ms' }] }
        size.vary.'pools.db.timeout' = { from = '200ms', to = '5s', step = '200ms', cost = 3 }",
    );
    sandbox.write("t.csv", "time_s\n1\n1\n1\n10\n");
    let sizing = sandbox.json("size s.toml");
    assert_eq!(sizing["settings"]["pools.db.timeout"], "1s");
    assert_eq!([number(&sizing["previous_cost"]), number(&sizing["cost"])], [90.0, 3.0]);
    sandbox.run("run output/s/size/sized.toml --strict --no-plots").ok();
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn a_rare_collapse_does_not_pass() {
    let sandbox = Sandbox::with(STORM);
    let sizing = sandbox.json("size s.toml");
    assert_eq!(sizing["settings"]["servers.web.max_threads"], 10);
    assert!(warning_codes(&sizing).contains(&"near_collapse"));
    sandbox.run("run output/s/size/sized.toml --strict --no-plots").ok();
}

#[test]
fn an_overload_one_step_away_is_a_collapse_only_if_its_queue_outlasts_the_callers() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 999\npools.db.size = 9\ntraffic.t = { rate = '15/s', timeout = '2s' }
        requests.r = { url = '/', steps = [{ pool = 'db', service = '100ms' }] }\nslos.all.p99 = '1500ms'
        stress.skip = ['crash:*', 'slow:*']\nsize.vary.'pools.db.size' = { from = 1, to = 9 }",
    );
    for (queue, codes) in [("unlimited", vec!["near_collapse"]), ("15", vec![])] {
        let sizing = sandbox.json(&format!("size s.toml --set pools.db.queue={queue}"));
        assert_eq!((&sizing["settings"]["pools.db.size"], warning_codes(&sizing)), (&json!(2), codes));
    }
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn headroom_goes_up_from_a_load_that_has_too_few_requests() {
    let headroom = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 8\ntraffic.t.rate = '0.5/s'\nslos.all = { p99 = '800ms', error_rate = '0.001%' }
        requests.r = { url = '/', service = { dist = 'exponential', mean = '100ms' } }",
    )
    .json("headroom s.toml");
    // Eight threads serve 80 a second, which is a load of 160.
    assert!((100.0..160.0).contains(&number(&headroom["load"])), "{}", headroom["load"]);
}

#[test]
fn headroom_counts_whole_users() {
    // Each further user adds 100 ms to every request.
    let headroom = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 1\nrequests.r = { url = '/', service = '100ms' }
        traffic.t = { users = 2, think = '0s' }\nslos.all.p99 = '350ms'",
    )
    .json("headroom s.toml");
    assert_eq!((number(&headroom["load"]), &headroom["users"]), (1.5, &json!(3)));
}

#[test]
fn headroom_keeps_an_outage_among_the_rows_of_a_trace() {
    // Rows are a second apart and take 250 ms, so one instance keeps up until a load of 4, and two until 8.
    let sandbox = Sandbox::with(
        "servers.web = { count = 2, max_threads = 1, default_queue = 0 }\nrequests.r = { url = '/', service = '250ms' }
        traffic.t.trace = 't.csv'\nslos.all.error_rate = '1%'\nevents.down = { at = '300s', for = '200s', crash = 'web-1' }",
    );
    sandbox.write("t.csv", (0..600).fold("time_s\n".to_owned(), |text, time| text + &format!("{time}\n")));
    assert_eq!(sandbox.json("headroom s.toml")["load"], 4.0);
}

#[test]
fn points_that_behave_alike_do_not_get_a_chance_each() {
    let sandbox = Sandbox::with(TWINS);
    for seed in 1..=4 {
        assert_eq!(sandbox.json(&format!("size s.toml --set run.seed={seed}"))["cost"], 18.0, "seed {seed}");
    }
}

#[test]
#[ignore = "half a minute for each of $SEEDS seeds"]
fn over_many_seeds_few_answers_miss_on_a_long_run() {
    let seeds: usize = std::env::var("SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    for (name, text, command) in
        [("twins", TWINS, "size"), ("twins", TWINS, "headroom"), ("storm", STORM, "size"), ("storm", STORM, "headroom")]
    {
        let (sandbox, mut answers) = (Sandbox::with(text), BTreeMap::<String, usize>::new());
        for seed in 1..=seeds {
            let answer = sandbox.json(&format!("{command} s.toml --set run.seed={}", 7 * seed));
            let settings = answer.get("settings").cloned().unwrap_or(json!({ "run.load": answer["load"] }));
            let flags = settings.as_object().unwrap().iter().map(|(path, value)| format!(" --set {path}={value}"));
            *answers.entry(flags.collect()).or_default() += 1;
        }
        let misses = |flags: &str| {
            let long = sandbox.json(&format!("run s.toml --set run.seed=99999 --set run.replications=5000{flags}"));
            let targets = long["slos"]["all"]["targets"].as_array().unwrap();
            targets.iter().any(|it| value(&it["measured"]) > number(&it["target"]))
        };
        let wrong: usize = answers.iter().filter(|(flags, _)| misses(flags)).map(|(_, count)| count).sum();
        println!("{command} on {name}: {wrong} of {seeds} miss. {answers:?}");
        assert!(20 * wrong <= seeds);
    }
}

#[test]
fn an_answer_that_rests_on_fallbacks_says_so() {
    let sandbox = Sandbox::with(
        "run = { duration = '1m', replications = 2 }\ntraffic.t = { rate = '10/s', cv = 0 }\nslos.all.p99 = '1s'
        servers = { web.max_threads = 20, back = { max_threads = 9, default_queue = 0 } }
        requests.page = { url = '/', server = 'web', steps = [{ request = 'part', fallback = [{ delay = '1ms' }] }] }
        requests.part = { url = '/', server = 'back', service = '350ms' }
        size.vary.'servers.back.max_threads' = { from = 1, to = 9 }",
    );
    let cheap = sandbox.json("size s.toml");
    assert!(
        cheap["warnings"].to_string().contains("75% of the ok requests needed a fallback"),
        "{}",
        cheap["warnings"]
    );
    assert!(warning_codes(&sandbox.json("stress s.toml")).contains(&"degraded"));
    let sound = sandbox.json("size s.toml --set slos.part.request=part --set slos.part.error_rate=1%");
    assert!(sound["settings"]["servers.back.max_threads"] == 4 && !warning_codes(&sound).contains(&"degraded"));
}
