//! `[measurements]`: what `fit` writes there, and how every answer says how far it rests on them.

use crate::{
    fit::{fit, line},
    support::{Sandbox, fixture, number, value, warning_codes},
};
use serde_json::json;

/// The load at which the recorded shop's SLO really broke, in requests a second.
pub const SHOP_HOLDS: (f64, f64) = (46.0, 49.0);

pub fn fit_shop(sandbox: &Sandbox, log: &str, more: &[&str]) {
    let format = if log.contains("jmeter") { "jmeter" } else { "tomcat10" };
    let (log, base) = (fixture(&format!("shop/{log}")), fixture("shop/limits.toml"));
    sandbox.json_args(
        &[&["fit", &log, "--format", format, "--base", &base, "--out", "s.toml", "--force", "--no-plots"], more]
            .concat(),
    );
}

fn scenario(sandbox: &Sandbox, name: &str) -> serde_json::Value {
    serde_json::to_value(sandbox.read(name).parse::<toml::Table>().unwrap()).unwrap()
}

fn headline(text: &str) -> String {
    text.split("\n\n").next().unwrap().replace('\n', " ")
}

#[test]
fn one_quiet_log_cannot_tell_how_far_the_load_can_rise_and_says_so_first() {
    let sandbox = Sandbox::new();
    fit_shop(&sandbox, "load025.access.log.gz", &[]);
    let size = "size s.toml --set size.vary.servers.web.max_threads={from=1,to=99}";
    for command in ["headroom s.toml", &format!("{size} --set run.load=3"), "run s.toml --set run.load=1.3"] {
        let finished = sandbox.run(&format!("{command} --out o")).ok();
        let first = headline(&finished.stdout);
        assert!(first.starts_with("The log and other measurements cannot tell") && first.contains("in use"), "{first}");
        assert!(!first.contains("can rise by") && !first.contains("-fold") && !first.contains("cheapest"), "{first}");
        assert!(finished.stderr.contains("warning[extrapolated]"));
        let report = sandbox.read("o/report.html");
        assert!(report.contains(r#"class="verdict unclear""#) && report.contains("Measurements of the real system"));
    }
    let at_own_load = sandbox.run(&format!("{size} --no-plots")).ok();
    assert!(headline(&at_own_load.stdout).starts_with("The log and other measurements cannot tell what a higher load"));
    assert!(!at_own_load.stderr.contains("extrapolated"));

    let headroom = sandbox.json("headroom s.toml");
    assert!(number(&headroom["load"]) > 10.0, "the JSON keeps its figures");
    assert_eq!(warning_codes(&headroom), ["no_resources", "extrapolated"]);
    sandbox.run("run s.toml --strict --no-plots --set run.load=1.25").ok();
    sandbox.run("run s.toml --strict --no-plots --set run.load=1.26").fails(1, &["extrapolated"]);
    sandbox
        .run("run s.toml --strict --no-plots --set run.load=2 --set pools.db.scope=global")
        .fails(1, &["extrapolated"]);
}

#[test]
fn two_busy_figures_give_the_real_headroom_and_name_the_pool() {
    let sandbox = Sandbox::new();
    fit_shop(&sandbox, "load025.access.log.gz", &["--busy", "cpu=21%", "--busy", "db=1.09"]);
    // 15.36 a second at 97.1 ms are 1.491 requests in progress.
    let written = scenario(&sandbox, "s.toml");
    assert_eq!(written["requests"]["shop_item"]["split"], json!({ "cpu": "14.1%", "db": "73.1%" }));
    assert_eq!(written["measurements"]["logged"]["busy"], json!({ "cpu": "21%", "db": 1.09 }));
    let headroom = sandbox.json("headroom s.toml");
    let rate = value(&headroom["result"]["total"]["throughput_per_s"]);
    assert!((0.85 * SHOP_HOLDS.0..1.15 * SHOP_HOLDS.1).contains(&rate), "{rate}");
    assert_eq!(headroom["bottleneck"]["limit"], "db@web-1");
    // At that load, one replication in some hundred has a rejection.
    assert_eq!(warning_codes(&headroom["result"]), ["few_events"]);

    // With the pool left out, the CPU alone would promise half as much again.
    fit_shop(&sandbox, "load025.access.log.gz", &["--busy", "cpu=0.21"]);
    let first = headline(&sandbox.run("headroom s.toml --no-plots").ok().stdout);
    assert!(first.contains("cannot tell how far the load can rise.") && first.contains("pools.db"), "{first}");
    sandbox.run("run s.toml --strict --no-plots --set run.load=2").fails(1, &["partly_extrapolated"]);
    let sized = sandbox.run("size s.toml --no-plots --set size.vary.pools.db.size={from=1,to=9}").ok().stdout;
    assert!(sized.starts_with("The log and other measurements cannot tell which settings"), "{sized}");
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn the_load_with_slower_requests_is_the_headroom_of_that_scenario() {
    let sandbox = Sandbox::new();
    fit_shop(&sandbox, "load025.access.log.gz", &["--busy", "cpu=21%", "--busy", "db=1.09"]);
    let (headroom, slower) = (sandbox.json("headroom s.toml"), sandbox.json("headroom s.toml --set run.demand=1.1"));
    assert!((number(&headroom["load_if_slower"]) / number(&slower["load"]) - 1.0).abs() < 0.02);
}

#[test]
fn a_little_knowledge_does_not_vouch_for_a_higher_load() {
    let sandbox = Sandbox::new();
    fit_shop(&sandbox, "load025.access.log.gz", &[]);
    let run = "run s.toml --strict --no-plots --set run.load=2";
    let split = |name: &str| format!(" --set requests.shop_{name}.split={{cpu=0.14,db=0.73}}");
    sandbox.run(&format!("{run}{}", split("checkout"))).fails(1, &["partly_extrapolated", "shop_item, shop_search"]);
    let most = format!("{run}{}{}", split("item"), split("search"));
    sandbox.run(&most).ok();
    sandbox.run(&format!("{most} --set measurements.logged.requests=20")).fails(1, &["fewer than 100 requests"]);
}

#[test]
fn a_measurement_that_the_model_misses_speaks_against_every_answer() {
    let questions = "mean = '900ms'\n[slos.s]\nmean = '1s'\n[variants]\na = {}\nb = {}\n[sweep]\n'run.load' = [0.5]";
    let sandbox = Sandbox::with(&format!("{QUEUE}{questions}"));
    sandbox.run("run s.toml --strict --no-plots").fails(1, &["model_differs"]);
    sandbox.run("run s.toml --strict --no-plots --set run.load=0.5").fails(1, &["differs_elsewhere"]);
    for command in ["compare", "sweep"] {
        let text = sandbox.run(&format!("{command} s.toml --no-plots")).ok().stdout;
        assert!(text.starts_with("The model does not match the measurements"), "{text}");
    }
}

#[test]
fn busy_is_of_the_web_instances_unless_it_names_a_server() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\ntraffic.t.rate = '10/s'\nservers.web = { cores = 1, max_threads = 99 }
        servers.ejb = { cores = 1, ejb_apps.x = { beans = ['B'], threads = 9, queue = 99 } }
        requests.r = { url = '/', steps = [{ cpu = '10ms' }, { call = 'B', service = '50ms', split.cpu = 1 }] }
        measurements.m = { rate = '10/s', busy = { cpu = 0.1, 'cpu@ejb' = '50%' } }",
    );
    assert_eq!(sandbox.json("run s.toml")["warnings"], json!([]));
    assert_eq!(warning_codes(&sandbox.json("run s.toml --set measurements.m.busy.cpu@ejb=0.1")), ["model_differs"]);
    sandbox.run("check s.toml --set measurements.m.busy.cpu=10").fails(2, &["0.48 cores"]);
    sandbox.run("check s.toml --set measurements.m.set.servers.wbe.max_threads=3").fails(0, &["If you meant web"]);
}

#[test]
fn busy_counts_every_instance_may_overlap_a_little_and_is_refused_where_it_cannot_be() {
    let sandbox = Sandbox::new();
    // 20 a second at 200 ms are four in progress.
    sandbox.write("a.log", (0..2000).map(|n| line(n / 20, "/a", 200, 200_000)).collect::<String>());
    sandbox.write(
        "base.toml",
        "servers.web = { count = 2, cores = 4, max_threads = 50 }\npools.db = { size = 8, scope = 'global' }",
    );
    let with = |busy: [&str; 2]| {
        let fitted =
            fit(&sandbox, &["a.log", "--base", "base.toml", "--threads", "100", "--busy", busy[0], "--busy", busy[1]]);
        let request = scenario(&sandbox, "scenario.toml")["requests"]["a"].clone();
        sandbox.json("check scenario.toml");
        (request["service"].clone(), request["split"].clone(), warning_codes(&fitted).join(" "))
    };
    assert_eq!(with(["cpu=0.5", "db=25%"]), (json!("200ms"), json!({ "cpu": "25%", "db": "50%" }), String::new()));
    assert_eq!(with(["cpu@web=1.1", "db=2"]), (json!("200ms"), json!({ "cpu": "55%", "db": "50%" }), String::new()));
    assert_eq!(
        with(["cpu=1.5", "db=3"]),
        (json!("300ms"), json!({ "cpu": "50%", "db": "50%" }), "busy_exceeds_time".into())
    );
    for (busy, words) in [
        ("cpu=48", "0.48 cores"),
        ("cpu=4.2", "only 4 requests at work"),
        ("cache=1", "add [pools.cache]"),
        ("cpu@wb=1", "did you mean web?"),
        ("cpu", "has no value"),
        ("cpu=lots", "neither a number"),
    ] {
        let refusal = sandbox.refusal(&[
            "fit",
            "a.log",
            "--format",
            "tomcat10",
            "--base",
            "base.toml",
            "--force",
            "--busy",
            busy,
        ]);
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn each_level_of_a_load_test_is_a_measurement_and_the_quietest_gives_the_service_times() {
    let stage = |from: u32, per_second: u32, ms: u64| {
        (0..100 * per_second).map(|n| line(from + n / per_second, "/a", 200, 1000 * ms)).collect::<String>()
    };
    let (sandbox, stages) = (Sandbox::new(), [(20, 70), (10, 50), (40, 200)]);
    sandbox.write("one.log", (0..).zip(stages).map(|(n, (rate, ms))| stage(100 * n, rate, ms)).collect::<String>());
    (0..).zip(stages).for_each(|(n, (rate, ms))| sandbox.write(&format!("{n}.log"), stage(25_000 * n, rate, ms)));
    for logs in [&["one.log"][..], &["2.log", "0.log", "1.log"]] {
        fit(&sandbox, logs);
        let written = scenario(&sandbox, "scenario.toml");
        let levels = written["measurements"].as_object().unwrap().values();
        let levels: Vec<_> = levels.map(|level| json!([level["rate"], level["mean"], level["seen_by"]])).collect();
        assert_eq!(
            json!(levels),
            json!([["10/s", "50ms", "server"], ["20/s", "70ms", "server"], ["40/s", "200ms", "server"]])
        );
        assert_eq!(written["requests"]["a"]["service"], "50ms");
    }
    sandbox.write("slow.toml", "pools.db = { size = 4, contention = 0.5 }");
    assert_eq!(
        warning_codes(&fit(&sandbox, &["1.log", "--base", "slow.toml", "--out", "s.toml"])),
        ["base_slows_requests"]
    );
    // A later fit replaces them all.
    fit(&sandbox, &["1.log", "--base", "scenario.toml"]);
    assert_eq!(scenario(&sandbox, "scenario.toml")["measurements"].as_object().unwrap().len(), 1);
}

#[test]
fn a_burst_in_the_log_is_no_level_and_vouches_only_for_bursts() {
    let per_second = |second: u32| if (50..53).contains(&second) { 150 } else { 15 };
    let sandbox = Sandbox::new();
    sandbox
        .write("a.log", (0..120).flat_map(|at| vec![line(at, "/a", 200, 50_000); per_second(at)]).collect::<String>());
    fit(&sandbox, &["a.log"]);
    assert_eq!(
        scenario(&sandbox, "scenario.toml")["measurements"]["logged_2"],
        json!({ "rate": "150/s", "requests": 450 })
    );
    let codes = |flags: &str| warning_codes(&sandbox.json(&format!("run scenario.toml {flags}"))).join(" ");
    assert_eq!([codes(""), codes("--set traffic.logged.profile=[] --set run.load=2")], ["", "extrapolated"]);
}

#[test]
fn a_load_tool_sees_refused_requests_as_errors_and_a_level_keeps_a_mix_of_its_own() {
    let row =
        |ms: u64, elapsed: u32, url: &str, code: &str| format!("{},{elapsed},x,{code},{url}\n", 1_800_000_000_000 + ms);
    let quiet =
        (0..2000).map(|n| row(100 * n, if n % 2 == 0 { 10 } else { 90 }, ["/fast", "/slow"][n as usize % 2], "200"));
    let refused = "Non HTTP response code: java.net.SocketException";
    let busy = (0..8000).map(|n| row(200_000 + 25 * n, 10, "/fast", if n % 4 == 0 { refused } else { "200" }));
    let sandbox = Sandbox::new();
    sandbox
        .write("a.csv", format!("timeStamp,elapsed,label,responseCode,URL\n{}", quiet.chain(busy).collect::<String>()));
    sandbox.json("fit a.csv --format jmeter");
    let top = &scenario(&sandbox, "scenario.toml")["measurements"]["logged_2"];
    assert_eq!(json!([top["rate"], top["error_rate"], top["seen_by"]]), json!(["40/s", "25%", "client"]));
    assert_eq!(top["set"]["traffic.logged.mix"]["slow"], 0);
}

#[test]
fn the_warnings_of_a_fit_reach_every_later_result_and_so_does_its_thread_limit() {
    let sandbox = Sandbox::new();
    sandbox.write("base.toml", "servers.web.max_threads = 200\nslos.all.p99 = '2s'\nsweep.'run.load' = [0.5, 1]");
    fit(&sandbox, &[&fixture("tomcat/overload.access.log.gz"), "--threads", "8", "--base", "base.toml"]);
    for command in ["run", "sweep"] {
        sandbox.run(&format!("{command} scenario.toml --out {command}")).ok();
        assert!(sandbox.read(&format!("{command}/report.md")).contains("From the log: Concurrency in the server sat"));
    }
    assert_eq!(warning_codes(&sandbox.json("check scenario.toml")), ["saturated_log"]);
    // The log never saw more than 8 at once, so it cannot say what 200 threads do at the same load.
    assert!(
        sandbox.run("run scenario.toml --strict --no-plots").fails(1, &[]).stderr.contains("threads at once on web")
    );
    assert!(
        !warning_codes(&sandbox.json("run scenario.toml --set servers.web.max_threads=8")).contains(&"extrapolated")
    );
}

/// One thread at half its capacity: clients wait 200 ms on average, and the server holds its thread for 100.
const QUEUE: &str = "run = { duration = '20m', warmup = '1m' }\nservers.web.max_threads = 1\ntraffic.t.rate = '5/s'
    requests.r = { url = '/', service = { dist = 'exponential', mean = '100ms' } }
    [measurements.m]\nrate = '5/s'\nrequests = 50000\n";

#[test]
fn a_run_is_checked_against_the_measurements_that_it_covers() {
    let differs = |figures: &str, flags: &str| {
        warning_codes(&Sandbox::with(&format!("{QUEUE}{figures}")).json(&format!("run s.toml {flags}")))
            .contains(&"model_differs")
    };
    assert!(!differs("mean = '200ms'\np95 = '599ms'\nthroughput = '5/s'\nerror_rate = 0", ""));
    assert!(!differs("mean = '100ms'\np95 = '300ms'\nseen_by = 'server'", ""));
    assert!(!differs("mean = '175ms'", "") && differs("mean = '160ms'", "") && differs("mean = '260ms'", ""));
    assert!(differs("mean = '200ms'\nseen_by = 'server'", "") && differs("error_rate = '5%'", ""));
    assert!(differs("mean = '200ms'", "--set run.demand=1.2"));
    assert!(differs("mean = '90ms'", "--set traffic.t.profile=[{at='0s',load=0.2},{at='10m',load=1}]"));
    // Another load, or another system, is not what was measured.
    assert!(!differs("mean = '90ms'", "--set run.load=0.5"));
    assert!(!differs("mean = '200ms'", "--set servers.web.count=2"));
    assert!(!differs("mean = '900ms'\nset.'servers.web.max_threads' = 2", ""));
    assert!(differs("mean = '900ms'\nset.'servers.web.max_threads' = 2", "--set servers.web.max_threads=2"));
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn measurements_change_no_figure_and_stay_true_to_the_system_that_they_were_taken_on() {
    let measured = Sandbox::with(&format!("{QUEUE}mean = '200ms'\n[slos.s]\nmean = '120ms'"));
    let bare = Sandbox::with(QUEUE.split("[measurements").next().unwrap());
    assert_eq!(measured.json("run s.toml")["total"], bare.json("run s.toml")["total"]);

    measured.json("size s.toml --set size.vary.servers.web.max_threads={from=1,to=9}");
    let sized = scenario(&measured, "output/s/size/sized.toml");
    assert_eq!(
        (&sized["servers"]["web"]["max_threads"], &sized["measurements"]["m"]["set"]),
        (&json!(2), &json!({ "servers.web.max_threads": 1 }))
    );
    assert!(!warning_codes(&measured.json("headroom output/s/size/sized.toml")).contains(&"model_differs"));
}

#[test]
fn closed_users_are_measured_and_extrapolated_as_users() {
    // Ten users who think for 900 ms and wait for 100 send ten a second.
    let sandbox = Sandbox::with(
        "run.duration = '5m'\nservers.web.max_threads = 99\ntraffic.t = { users = 10, think = '900ms' }
        requests.r = { url = '/', service = { dist = 'exponential', mean = '100ms' } }
        measurements.m = { users = 10, mean = '100ms', throughput = '10/s' }",
    );
    let codes = |flags: &str| warning_codes(&sandbox.json(&format!("run s.toml {flags}"))).join(" ");
    assert_eq!([codes(""), codes("--set run.load=1.2"), codes("--set run.load=1.3")], ["", "", "extrapolated"]);
    assert_eq!(codes("--set measurements.m.throughput=20/s"), "model_differs");
    // The same users with less to think about, whether or not the measurement has a throughput.
    assert_eq!(
        codes("--set measurements.m={users=10,p50='69ms',mean='100ms'} --set traffic.t.think=100ms"),
        "extrapolated"
    );
    assert_eq!(codes("--set measurements.m={users=10} --set traffic.t={rate='1/s'}"), "extrapolated");
    // More at once than was measured, at the same number of users.
    assert_eq!(codes("--set events.e={at='0s',slow='web',factor=2}"), "extrapolated");
}

#[test]
fn a_bad_measurement_gets_a_message_that_names_it() {
    let sandbox = Sandbox::with(&format!("{QUEUE}p50 = '100ms'"));
    for (assignment, words) in [
        ("measurements.m.users=5", "cannot have both rate and users"),
        ("measurements.m={mean='1s'}", "needs one of: rate, users"),
        ("measurements.m.think=1s", "think has no meaning with rate"),
        ("measurements.m.p95=50ms", "below a lower percentile"),
        ("measurements.m.busy.db=1", "no pool named"),
        ("measurements.m.busy.cpu=120%", "neither a number"),
        ("measurements.m.seen_by=proxy", "unknown value"),
        ("measurements.m.set.servers.web.max_thread=2", "did you mean max_threads?"),
        ("measurements.m.set.servers.web.max_threads=0", "is less than 1"),
        ("calibrate.vary.run.demnd={from=1,to=2}", "did you mean demand?"),
        ("calibrate.vary.run.demand={from=2,to=1}", "does not end above"),
        ("calibrate.vary.run.demand={from=1,to='2s'}", "only one end"),
    ] {
        let refusal = sandbox.refusal(&["check", "s.toml", "--set", assignment]);
        assert!(refusal.contains(words), "{refusal}");
    }
}

#[test]
fn assumed_pools_and_a_cpu_alone_do_not_vouch_for_a_higher_load() {
    let sandbox = Sandbox::with(
        "run.duration = '1m'\nservers.web.max_threads = 200\ntraffic.t.rate = '30/s'\nslos.s.p99 = '1s'
        requests.r = { url = '/', service = '100ms' }
        measurements.m = { rate = '10/s', requests = 1000, mean = '100ms' }",
    );
    let run =
        |sets: &str| sandbox.run(&format!("run s.toml --strict --no-plots --set {}", sets.replace(' ', " --set ")));
    run("pools.db.size=200 requests.r.split.db=80%").fails(1, &["partly_extrapolated", "200 slots or more"]);
    run("pools.db.size=200 requests.r.split.db=80% measurements.m.busy.db=0.8").ok();
    run("servers.web.cores=8 requests.r.split.cpu=14% measurements.quiet={rate='2/s',mean='100ms'}").fails(1, &["86%"]);
    run("pools.db.size=20 requests.r.split.db=80%").ok();
    run("servers.web.cores=8 requests.r.split.cpu=14%").fails(1, &["partly_extrapolated", "86% of the time"]);
    run("servers.web.cores=8 requests.r.split.cpu=60%").ok();
}

#[test]
fn users_who_keep_their_connections_can_be_measured_by_a_rate() {
    let result = Sandbox::with(
        "run.duration = '1m'\nservers.web = { max_threads = 20, max_connections = 50 }
        requests.r = { url = '/', service = '100ms' }
        traffic.t = { users = 10, think = '900ms', keep_alive = '5s' }
        measurements.m = { rate = '10/s', requests = 1000, mean = '100ms' }",
    )
    .json("run s.toml");
    assert!(!warning_codes(&result).contains(&"unchecked_measurement"), "{}", result["warnings"]);
}
