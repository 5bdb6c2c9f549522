//! What a request's time is spent on: `split`, `run.demand`, contention, and pools that differ by server.

use crate::support::{Sandbox, simulate, value, warning_codes};

/// When each request of the trace `csv` ends, in milliseconds and in order of arrival and then of ending. A failure is negative.
fn ends(scenario: &str, csv: &str) -> Vec<f64> {
    let sandbox = Sandbox::with(&format!("run.replications = 1\ntraffic.t.trace = 't.csv'\n{scenario}"));
    sandbox.write("t.csv", csv);
    let rows = sandbox.requests("s.toml").1.into_iter();
    rows.map(|row| (row.end_s.unwrap() * 1e6).round() / if row.outcome == "ok" { 1e3 } else { -1e3 }).collect()
}

const ONE_OF_EACH: &str = "servers.web = { max_threads = 9, cores = 1 }\npools.db.size = 1\npools.cache.size = 1\n";

#[test]
fn a_split_uses_the_cpu_then_each_pool_by_name_then_waits() {
    let request = "requests.r = { url = '/', service = '100ms', split = { db = '40%', cpu = '20%', cache = '10%' } }";
    // Both share the core until 40. The first has cache until 50 and db until 90. The second has db from 90 to 130.
    assert_eq!(ends(&format!("{ONE_OF_EACH}{request}"), "time_s\n0\n0\n"), [120.0, 160.0]);
    assert_eq!(ends(&format!("run.demand = 2\n{ONE_OF_EACH}{request}"), "time_s\n0\n0\n"), [240.0, 320.0]);
    // A trace's own time is divided in the same way: 10 + 5 + 20 + 15 each, and 20 more for the second.
    assert_eq!(ends(&format!("{ONE_OF_EACH}{request}"), "time_s,service_ms\n0,50\n0,50\n"), [60.0, 80.0]);
    let plain = "run.demand = 3\nrequests.r = {}";
    assert_eq!(ends(plain, "time_s,service_ms\n0,50\n"), [150.0]);
}

#[test]
fn a_split_is_one_draw_and_gives_the_utilization_law() {
    let with = |split: &str| {
        simulate(&format!(
            "run.duration = '10m'\ntraffic.t.rate = '50/s'\nservers.web = {{ max_threads = 99, cores = 99 }}
            pools.db.size = 99\n[requests.r]\nurl = '/'\nservice = {{ dist = 'gamma', mean = '100ms', cv = 2 }}\n{split}"
        ))
    };
    let (whole, split) = (with(""), with("split = { cpu = 0.2, db = 0.7 }"));
    assert!((value(&split["total"]["p99_ms"]) - value(&whole["total"]["p99_ms"])).abs() < 1e-3);
    let busy =
        |limit: &str| value(&split["limits"][limit]["busy_mean"]) / value(&whole["limits"]["web-1"]["busy_mean"]);
    assert!((busy("cpu@web-1") - 0.2).abs() < 1e-3 && (busy("db@web-1") - 0.7).abs() < 1e-3);
    assert_eq!((warning_codes(&whole), warning_codes(&split)), (vec!["unused_resource"], vec![]));
}

#[test]
fn contention_follows_the_slots_held_at_every_instant() {
    let pool = "pools.db = { size = 2, scope = 'global', contention = 0.5, coherency = 0.25 }\n";
    let request = "requests.r.steps = [{ pool = 'db', service = '100ms' }]\n";
    // Two slots make a factor of 2. The first has 60 left at 40, and ends at 160. The third takes its slot, so the
    // second ends its last 40 at 240. The third then has 60 left, alone.
    assert_eq!(ends(&format!("{pool}{request}"), "time_s\n0\n0.04\n0.05\n"), [160.0, 240.0, 300.0]);
    // The first times out at 150 with 5 to go. The second has then done 55. The third reuses the first
    // one's record at 152, and must not end at its mark: it shares with the second, which has 43 left.
    let impatient = "traffic.u = { trace = 'u.csv', timeout = '150ms' }";
    let sandbox =
        Sandbox::with(&format!("run.replications = 1\ntraffic.t.trace = 't.csv'\n{pool}{request}{impatient}"));
    sandbox.write("u.csv", "time_s\n0\n");
    sandbox.write("t.csv", "time_s\n0.04\n0.152\n");
    let ends: Vec<_> = sandbox.requests("s.toml").1.iter().map(|row| row.end_s).collect();
    assert_eq!(ends, [0.15, 0.238, 0.295].map(Some));
}

#[test]
fn a_crash_frees_a_shared_database_and_nested_slowdowns_multiply() {
    let estate = "servers.web = { count = 2, max_threads = 9 }\npools.own = { size = 9, contention = 0.5 }
        pools.db = { size = 9, scope = 'global', contention = 1 }
        requests.r = { url = '/', steps = [{ pool = 'own', steps = [{ pool = 'db', service = '90ms' }] }] }\n";
    // db has a factor of 3, and web-1's two requests 1.5 more. At 270 they have 30 left, at a factor of 2 × 1.5.
    assert_eq!(ends(estate, "time_s\n0\n0\n0\n"), [270.0, 360.0, 360.0]);
    // At 90 the request on web-2 has 60 left, and the database to itself.
    let crash = "events.e = { at = '90ms', crash = 'web-1' }";
    assert_eq!(ends(&format!("{estate}{crash}"), "time_s\n0\n0\n0\n"), [-90.0, -90.0, 150.0]);
}

#[test]
fn throughput_follows_the_scalability_law_and_falls_past_its_peak() {
    let throughput = |slots: u32| {
        let summary = simulate(&format!(
            "run = {{ duration = '5m', warmup = '10s' }}\ntraffic.t = {{ users = 80, think = '0s' }}
            pools.db = {{ size = {slots}, scope = 'global', contention = 0.03, coherency = 0.004 }}
            requests.r.steps = [{{ pool = 'db', service = {{ dist = 'lognormal', mean = '20ms', cv = 1 }} }}]"
        ));
        let (n, found) = (f64::from(slots), value(&summary["total"]["throughput_per_s"]));
        let law = n / (1.0 + 0.03 * (n - 1.0) + 0.004 * n * (n - 1.0)) / 0.02;
        assert!((found / law - 1.0).abs() < 0.01, "{slots}: {found} against {law}");
        found
    };
    // The peak is at √((1 − 0.03) / 0.004), about 16.
    let [one, four, sixteen, sixty_four] = [1, 4, 16, 64].map(throughput);
    assert!(one < four && four < sixteen && sixty_four < 0.6 * sixteen);
}

#[test]
fn a_server_has_its_own_pool_in_runs_events_checks_and_exports() {
    let estate = "pools.db = { size = 1, timeout = '1s' }
        servers.a = { max_threads = 9, apps.a = {} }
        servers.b = { max_threads = 9, apps.b = {}, pools.db = { size = 2, queue = 1, timeout = '300ms' } }
        requests.a = { url = '/a', service = '400ms', split.db = 1 }
        requests.b = { url = '/b', service = '400ms', split.db = 1 }\n";
    let csv = "time_s,request\n0,a\n0,a\n0,b\n0,b\n0,b\n0,b\n";
    let sorted = |more: &str| {
        let mut ends = ends(&format!("{estate}{more}"), csv);
        ends[2..].sort_by(f64::total_cmp);
        ends
    };
    assert_eq!(sorted(""), [400.0, 800.0, -300.0, 0.0, 400.0, 400.0]);
    let event = |path: &str| format!("run.duration = '1s'\nevents.e = {{ at = '100ms', set = {{ '{path}' = 3 }} }}");
    assert_eq!(sorted(&event("pools.db.size")), [400.0, 500.0, -300.0, 0.0, 400.0, 400.0]);
    assert_eq!(sorted(&event("servers.b.pools.db.size")), [400.0, 800.0, 0.0, 400.0, 400.0, 500.0]);

    let sandbox = Sandbox::with(estate);
    assert_eq!(
        sandbox.json("check s.toml")["pools"][0]["servers"],
        serde_json::json!({ "b": { "size": 2, "queue": 1 } })
    );
    sandbox.run("export s.toml --to spring --out x").ok();
    assert!(
        sandbox.read("x/a/application.properties").contains("size=1\nspring.datasource.hikari.connection-timeout=1000")
    );
    assert!(
        sandbox.read("x/b/application.properties").contains("size=2\nspring.datasource.hikari.connection-timeout=300")
    );
}

#[test]
fn what_cannot_bind_gets_a_warning_and_a_bad_split_a_message() {
    let sandbox = Sandbox::with(&format!(
        "run.duration = '1s'\ntraffic.t.rate = '1/s'\n{ONE_OF_EACH}requests.r = {{ url = '/', service = '1s', split.db = 0.5 }}"
    ));
    let checked = sandbox.run("check s.toml").ok().stderr;
    assert!(checked.contains("unused_resource") && checked.contains("servers.web.cores, pools.cache,"), "{checked}");
    let no_cores = sandbox
        .json("check s.toml --set servers.web={max_threads=9} --set requests.r.split={cpu=0.1,db=0.5,cache=0.45}");
    assert_eq!(warning_codes(&no_cores), ["no_cores"]);
    for (assignment, words) in [
        ("requests.r.split.cpu=70%", "add up to 120%"),
        ("requests.r.split.cach=0", "did you mean cache?"),
        ("requests.r.split.db=70", "is not a share"),
        ("requests.r={url='/',steps=[],split={}}", "split divides a service time"),
        ("requests.r={service='1s',split={cpu=1}}", "has no CPU"),
        ("servers.web.pools.bd.size=2", "no pool named"),
        ("pools.db.contention=-1", "too small"),
        ("run.demand=0", "too small"),
    ] {
        assert!(sandbox.refusal(&["check", "s.toml", "--set", assignment]).contains(words), "{assignment}");
    }
    sandbox
        .run("check s.toml --set pools.db.scope=global --set servers.web.pools.db.size=2")
        .fails(2, &["all servers share"]);
}
