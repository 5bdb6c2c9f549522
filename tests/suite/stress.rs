//! The failure matrix, against timelines and formulas.

use crate::{
    formulas::Mmck,
    support::{Sandbox, is_null, number, value},
};
use serde_json::{Value, json};

/// Ten requests a second, in turn to two instances. Each takes 40 ms, and then holds the pool for 60 ms.
const CLOCKWORK: &str = "run = { duration = '3m', replications = 2 }\nservers.web = { count = 2, max_threads = 9 }
    pools.db = { size = 9, scope = 'global' }\ntraffic.t = { rate = '10/s', cv = 0 }\nbalancer.detect = '6s'
    requests.r = { url = '/', steps = [{ delay = '40ms' }, { pool = 'db', service = '60ms' }] }
    slos.all = { p99 = '170ms', error_rate = '1%' }\n";

fn cells(matrix: &Value) -> &Vec<Value> {
    matrix["cells"].as_array().unwrap()
}

fn cell<'a>(matrix: &'a Value, stress: &str) -> &'a Value {
    cells(matrix).iter().find(|cell| cell["stress"] == stress).unwrap_or_else(|| panic!("no {stress} in {matrix}"))
}

/// Each cell as "stress load verdict cause".
fn told(matrix: &Value) -> Vec<String> {
    let tell = |cell: &Value| {
        let [stress, verdict, cause] = ["stress", "verdict", "cause"].map(|key| cell[key].as_str().unwrap_or(""));
        format!("{stress} {} {verdict} {cause}", number(&cell["load"])).trim_end().to_owned()
    };
    cells(matrix).iter().map(tell).collect()
}

#[test]
fn each_stress_is_judged_on_the_requests_that_arrive_during_it() {
    let matrix = Sandbox::with(CLOCKWORK).json("stress s.toml");
    let told = told(&matrix);
    assert_eq!(told[..4], ["none 1 met", "crash:web 1 missed web-1", "slow:web 1 missed web-1", "slow:db 1 met"]);
    // The pause holds up 10 of 600 requests, which is over 1%.
    assert_eq!(told[4..], ["pause:web 1 missed web-1", "rollout:web 1 met"]);
    assert!(is_null(cell(&matrix, "none"), "cause"));
    assert!(cells(&matrix).iter().all(|cell| cell["during"]["offered"] == 2 * 600));
    // For 6 s, every second request goes to the instance that is down.
    assert_eq!(value(&cell(&matrix, "crash:web")["during"]["error_rate"]), 30.0 / 600.0);
    // The last request of the stress takes its second step after it, so the mean is a little less.
    for (stress, mean) in [("none", 100.0), ("slow:web", 150.0), ("slow:db", 160.0)] {
        assert!((value(&cell(&matrix, stress)["during"]["mean_ms"]) - mean).abs() < 0.11, "{stress}");
    }
}

#[test]
fn the_table_sets_the_loads_the_length_and_the_factors() {
    let table =
        "stress = { loads = [2, 1], for = '10s', slow = 3, skip = ['crash:*', 'slow:web', 'pause:*', 'rollout:*'] }";
    let sandbox = Sandbox::with(&format!("{CLOCKWORK}{table}"));
    let matrix = sandbox.json("stress s.toml --out out");
    assert_eq!(told(&matrix), ["none 1 met", "slow:db 1 missed db", "none 2 met", "slow:db 2 missed db"]);
    assert_eq!(Vec::from_iter(cells(&matrix).iter().map(|cell| &cell["during"]["offered"])), [200, 200, 400, 400]);
    assert!((value(&cell(&matrix, "slow:db")["during"]["p50_ms"]) - 220.0).abs() < 2.0);
    let csv = sandbox.read("out/stress.csv");
    assert!(
        csv.starts_with("variant,stress,load,verdict,offered,") && csv.contains("\nbase,slow:db,2,missed,400,"),
        "{csv}"
    );
}

#[test]
fn a_crash_leaves_the_queue_that_the_formula_gives() {
    let left = Mmck { threads: 6, queue: 4, rate: 50.0, service: 0.1 };
    let text =
        left.scenario("duration = '1m', replications = 40").replace("servers.web = {", "servers.web = { count = 2,");
    let matrix = Sandbox::with(&(text + "slos.all.error_rate = '1%'")).json("stress s.toml");
    let crash = cell(&matrix, "crash:web");
    let rate = &crash["during"]["rejection_rate"];
    assert!((value(rate) - left.rejection_rate()).abs() < number(&rate["high"]) - number(&rate["low"]), "{rate}");
    assert_eq!((&crash["verdict"], &crash["cause"]), (&json!("missed"), &json!("web-2")));
}

#[test]
fn the_matrix_does_not_depend_on_the_duration() {
    let sandbox = Sandbox::with(&format!("{}stress.loads = [1, 4]", CLOCKWORK.replace(", cv = 0", "")));
    let [short, long] =
        ["3m", "30m"].map(|duration| sandbox.json(&format!("stress s.toml --set run.duration={duration}")));
    assert_eq!(cells(&short), cells(&long));
}

#[test]
fn a_stress_begins_at_the_busiest_time() {
    let profile = "cv = 0, profile = [{ at = '20m', load = 3 }, { at = '22m', load = 1 }]";
    let matrix = Sandbox::with(&CLOCKWORK.replace("cv = 0", profile)).json("stress s.toml --set run.duration=1h");
    assert!((number(&cell(&matrix, "none")["during"]["offered"]) - 2.0 * 1800.0).abs() <= 2.0);
}

#[test]
fn what_has_no_twin_is_a_single_point_of_failure() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 9\ntraffic.t.rate = '10/s'\nslos.all.p99 = '1s'
        servers.ejb = { count = 2, ejb_apps.x = { beans = ['B'], threads = 4, queue = 9, alias = true } }
        requests.r = { url = '/', steps = [{ call = 'B', service = '10ms' }] }",
    );
    let matrix = sandbox.json("stress s.toml");
    for (stress, is_single) in [("crash:web", true), ("crash:ctm", true), ("crash:ejb", false)] {
        let found = cell(&matrix, stress);
        assert_eq!(
            [found["note"] == "single point of failure", found["verdict"] == "missed"],
            [is_single; 2],
            "{found}"
        );
    }
    sandbox.run("stress s.toml --out out").ok();
    let report = sandbox.read("out/report.md");
    assert!(
        report.contains("single point of failure") && report.find("matrix.png") < report.find("flow.png"),
        "{report}"
    );
}

#[test]
fn in_a_flood_only_the_other_types_are_judged() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\ntraffic.t = { rate = '40/s', mix = { buy = 1, find = 1 } }\nslos.all.p99 = '500ms'
        requests = { buy = { url = '/shop', service = '50ms' }, find = { url = '/search', service = '200ms' } }
        servers.web = { max_threads = 12, default_queue = 50, apps = { shop = {}, search = { max_threads = 8, queue = 50 } } }",
    );
    let [walled, open] =
        ["true", "false"].map(|it| sandbox.json(&format!("stress s.toml --set servers.web.app_control={it}")));
    let [kept, drowned] = [&walled, &open].map(|matrix| cell(matrix, "flood:find"));
    assert_eq!([&kept["verdict"], &drowned["verdict"], &drowned["cause"]], ["met", "missed", "web-1"]);
    // The two floods leave each other's requests as they were.
    let offered = |stress| number(&cell(&walled, stress)["during"]["offered"]);
    assert_eq!(offered("flood:find") + offered("flood:buy"), offered("none"));
}

#[test]
fn a_collapse_after_a_stress_is_a_miss_even_if_its_own_requests_are_served() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 10\nslos.all.error_rate = '99%'
        requests.r = { url = '/', service = { dist = 'gamma', mean = '100ms', cv = 0.3 } }
        traffic.t = { rate = '70/s', timeout = '1s', retry = { attempts = 3 } }\nstress = { for = '10s', skip = ['crash:*'] }",
    );
    let (storm, cured) =
        (sandbox.json("stress s.toml"), sandbox.json("stress s.toml --set servers.web.default_queue=30"));
    let [storm, cured] = [&storm, &cured].map(|matrix| cell(matrix, "slow:web"));
    assert!(number(&storm["during"]["error_rate"]["high"]) < 0.99);
    assert_eq!((&storm["verdict"], &storm["collapsed"]), (&json!("missed"), &storm["replications"]));
    assert_eq!((&cured["verdict"], &cured["collapsed"]), (&json!("met"), &json!(0)));
    assert!(value(&cured["recovery_s"]) < 20.0);
}

#[test]
fn a_bad_table_is_refused_with_its_key() {
    let sandbox = Sandbox::with(CLOCKWORK);
    for bad in
        ["loads=[]", "loads=[0]", "for=0s", "for=2d", "slow=1", "flood=0.5", "skip=['slow:bd']", "skip=['none','*']"]
    {
        sandbox.run(&format!("stress s.toml --set stress.{bad}")).fails(2, &["stress"]);
    }
    sandbox.run("stress s.toml --set slos={}").fails(2, &["there is no SLO"]);
}

#[test]
fn a_slow_pool_that_is_held_only_for_calls_does_not_pass_for_a_slow_database() {
    let matrix = Sandbox::with(
        "run.duration = '1m'\nservers = { web = { max_threads = 9, apps.shop = {} }, sql = { max_threads = 9, apps.sql = {} } }
        pools = { outer.size = 9, inner.size = 9 }\ntraffic.t.rate = '1/s'\nslos.all.p99 = '150ms'\n[requests.r]\nurl = '/shop'
        steps = [{ pool = 'outer', steps = [{ url = '/sql', steps = [{ pool = 'inner', service = '100ms' }] }] }]",
    )
    .json("stress s.toml");
    let cell = |name: &str| matrix["cells"].as_array().unwrap().iter().find(|it| it["stress"] == name).unwrap();
    assert!(cell("slow:outer")["note"].as_str().unwrap().starts_with("no effect"));
    assert_eq!((&cell("slow:inner")["verdict"], &cell("slow:inner")["note"]), (&json!("missed"), &json!(null)));
    assert_eq!(cell("crash:sql")["cause"], "sql-1");
}

/// Two instances, each with three threads for `a` and one for `b`. Evenly spaced requests take 150 ms.
const TWO_APPS: &str = "run.duration = '20m'\nslos.all.error_rate = '5%'\nstress.skip = ['slow:*', 'flood:*']
    requests = { a = { url = '/a', service = '150ms' }, b = { url = '/b', service = '150ms' } }
    servers.web = { count = 2, max_threads = 9, apps = { a = { max_threads = 3, queue = 0 }, b = { max_threads = 1, queue = 0 } } }\n";

fn surge(request: &str, load: u32, from: &str, until: &str) -> String {
    let profile = format!("[{{ at = '{from}', load = {load} }}, {{ at = '{until}', load = 1 }}]");
    format!("traffic.{request} = {{ rate = '1/s', cv = 0, mix.{request} = 1, profile = {profile} }}\n")
}

#[test]
fn a_lesser_peak_of_another_source_is_stressed_too() {
    let sandbox = Sandbox::with(&(TWO_APPS.to_owned() + &surge("a", 15, "3m", "6m") + &surge("b", 10, "12m", "15m")));
    let matrix = sandbox.json("stress s.toml");
    assert_eq!(
        told(&matrix),
        ["none 1 met", "crash:web 1 missed web-2/b", "pause:web 1 met", "rollout:web 1 missed web-1/b"]
    );
    assert!((720.0..=840.0).contains(&number(&cell(&matrix, "crash:web")["at_s"])));
    // The two peaks never meet.
    assert!(sandbox.run("stress s.toml --out out").ok().stdout.contains("crash:web"));
    assert!(sandbox.read("out/report.md").contains("and 16 at the peak"));
}

#[test]
fn a_short_burst_is_stressed_beside_the_busiest_minute() {
    let profile =
        "[{ at = '2m', load = 5 }, { at = '5m', load = 1 }, { at = '9m', load = 30 }, { at = '9m4s', load = 1 }]";
    let text = format!("{TWO_APPS}traffic.b = {{ rate = '1/s', cv = 0, mix.b = 1, profile = {profile} }}");
    assert_eq!(told(&Sandbox::with(&text).json("stress s.toml"))[0].split(' ').nth(2), Some("missed"));
}

#[test]
fn a_change_of_limits_helps_only_while_it_is_in_force() {
    let sandbox = Sandbox::with(&(TWO_APPS.to_owned() + &surge("b", 10, "3m", "6m")));
    for (when, verdict) in
        [("at='8m'", "missed"), ("at='1m'", "met"), ("at='1m',for='6m'", "met"), ("at='1m',for='3m'", "missed")]
    {
        let event = format!("events.more={{{when},set={{'servers.web.apps.b.max_threads'=2}}}}");
        let matrix = sandbox.json(&format!("stress s.toml --set {event}"));
        assert_eq!(cell(&matrix, "crash:web")["verdict"], verdict, "{when}");
    }
}

#[test]
fn a_flood_is_not_survived_for_want_of_an_slo() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web = { max_threads = 4, default_queue = 0 }\nslos.a = { request = 'a', p99 = '1s' }
        requests = { a = { url = '/a', service = '150ms' }, b = { url = '/b', service = '150ms' } }
        traffic.t = { rate = '10/s', mix = { a = 9, b = 1 } }",
    );
    assert_eq!(cell(&sandbox.json("stress s.toml"), "flood:a")["verdict"], "missed");
    assert_eq!(cell(&sandbox.json("stress s.toml --set servers.web.max_threads=40"), "flood:a")["verdict"], "met");
}

#[test]
fn an_event_that_cannot_come_in_time_leaves_no_doubt() {
    let sandbox = Sandbox::with(&format!("{CLOCKWORK}events.gc = {{ every = '1h', for = '10s', crash = 'web' }}"));
    assert_eq!(sandbox.json("run s.toml --set slos.all.window=1m")["slos"]["all"]["verdict"], "met");
    assert_eq!(cell(&sandbox.json("stress s.toml"), "none")["verdict"], "met");
}

#[test]
fn a_queue_that_has_lost_a_sharer_is_the_cause_although_half_of_its_threads_count_as_free() {
    // Each host gets 13 calls a second, of 100 ms. Its two sharers serve 20, and one serves 10.
    let matrix = Sandbox::with(
        "run = { duration = '1m', replications = 2 }\ndomain.policy = 'local'\nslos.s.p99 = '1s'
        stress.skip = ['slow:*', 'pause:*', 'rollout:*', 'flood:*']
        servers.a = { count = 2, daemon = 'A', ejb_apps.x = { beans = ['X'], threads = 1, queue = 999, alias = true } }
        servers.b = { count = 2, daemon = 'B', ejb_apps.y = { beans = ['Y'], threads = 1, queue = 999, alias = true } }
        requests.x.steps = [{ call = 'X', service = { dist = 'exponential', mean = '100ms' } }]
        requests.y.steps = [{ call = 'Y', service = { dist = 'exponential', mean = '100ms' } }]
        traffic.t = { rate = '26/s', mix = { x = 1, y = 1 } }",
    )
    .json("stress s.toml");
    let cell = matrix["cells"].as_array().unwrap().iter().find(|cell| cell["stress"] == "crash:a").unwrap();
    assert_eq!((&cell["verdict"], &cell["cause"]), (&"missed".into(), &"A/x".into()));
}
