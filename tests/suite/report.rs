//! What the tables, plots and reports say, and that they agree with the JSON.

use crate::support::{Sandbox, value};
use serde_json::Value;
use std::collections::BTreeMap;

/// A request each 100 ms that takes 250 ms, with no queue. Each thread serves one in three.
const CLOCKWORK: &str = r#"
    [run]
    duration = "90.05s"
    [servers.web]
    max_threads = 2
    default_queue = 0
    [requests.page]
    url = "/"
    service = "250ms"
    [traffic.users]
    rate = "10/s"
    cv = 0
    [slos.page]
    p95 = "300ms"
    error_rate = "20%"
    [variants.two]
    [variants.three]
    "servers.web.max_threads" = 3
    [size.vary]
    "servers.web.max_threads" = { from = 1, to = 6 }
"#;

/// What `line` prints, with single spaces between its words.
fn printed(sandbox: &Sandbox, line: &str) -> String {
    sandbox.run(&format!("{line} --no-plots --out out")).stdout.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in:\n{text}"));
}

fn rows(sandbox: &Sandbox, name: &str) -> Vec<BTreeMap<String, String>> {
    csv::Reader::from_path(sandbox.path(name)).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn a_run_leads_with_the_target_that_it_misses() {
    let text = printed(&Sandbox::with(CLOCKWORK), "run s.toml");
    assert!(text.starts_with("The SLO “page” is missed: its error rate is 33.3"), "{text}");
    assert_has(&text, &["9,000 requests in 10 replications: 6,000 ok and 3,000 rejected.", "250 ms"]);
    // Two in three take 250 ms, and the rejected none.
    assert_has(&text, &["Mean, all outcomes Largest parts all requests 167 ms"]);
}

#[test]
fn a_run_says_why_it_has_no_verdict() {
    let sandbox = Sandbox::with(CLOCKWORK);
    assert_has(&printed(&sandbox, "run s.toml --set run.replications=1"), &["is unclear", "needs an interval"]);
    sandbox.run("run s.toml --set traffic.users.rate=1/h --out empty").ok();
    assert_has(&sandbox.read("empty/report.md"), &["could not be measured"]);
    assert_has(&sandbox.read("empty/latency.svg"), &["Nothing was measured"]);
}

#[test]
fn a_comparison_says_which_way_each_figure_moves() {
    let text = printed(&Sandbox::with(CLOCKWORK), "compare s.toml");
    assert!(text.starts_with("Against two, three is better: the error rate falls from 33.3% to 0%."), "{text}");
    assert_has(&text, &["Every SLO is met only under three.", "no clear difference in p99", "-33.3 points"]);
}

#[test]
fn sharing_shows_its_gain_through_a_crash_and_the_places_on_each_side() {
    let sandbox = Sandbox::with(
        r#"
        run.duration = "100s"
        servers.ejb = { count = 2, ejb_apps.orders = { beans = ["Order"], threads = 4, queue = 30 } }
        requests.buy.steps = [{ call = "Order", service = "10ms" }]
        traffic.users.rate = "20/s"
        "#,
    );
    let text = printed(&sandbox, "compare s.toml --sharing");
    assert!(text.starts_with("Sharing gains most while ejb-1 is down"), "{text}");
    assert_has(&text, &["It shows no clear loss.", "30 under shared and 60 under separate"]);
    // Half of the separate callers are bound to the server that is down, however long the run is.
    for duration in ["100s", "1000s"] {
        let crash = &sandbox.json(&format!("compare s.toml --sharing --set run.duration={duration}"))["stresses"][0];
        assert!((value(&crash["during"]["total"]["error_rate"]) - 0.5).abs() < 0.03, "{duration}");
    }
    let peak =
        "--set traffic.users.profile=[{at='30s',load=2},{at='90s',load=1}] --set events.late={at='9h',crash='ejb'}";
    for duration in ["3m", "20m"] {
        let crash =
            &sandbox.json(&format!("compare s.toml --sharing {peak} --set run.duration={duration}"))["stresses"][0];
        assert_eq!(crash["description"], "ejb-1 is down from 30s to 90s");
    }
}

#[test]
fn size_gives_old_and_new_values_and_what_one_less_would_do() {
    let text = printed(&Sandbox::with(CLOCKWORK), "size s.toml");
    let row = "servers.web.max_threads 2 3 at 2, “page” error rate: 33.3% against 20%";
    assert_has(&text, &["is servers.web.max_threads = 3. The old settings miss an SLO.", row]);
}

#[test]
fn the_report_of_size_unfolds_only_what_a_reader_decides_on() {
    let sandbox = Sandbox::with(&CLOCKWORK.replace("max_threads = 2", "max_threads = 6").replace("300ms", "600ms"));
    sandbox.run("size s.toml --out out").ok();
    let html = sandbox.read("out/report.html");
    let (open, folded) = html.split_once("<details>").unwrap();
    let banner = "is servers.web.max_threads = 3. That costs 50% less than the old settings. But the new settings are \
                  brittle: they fail under slow:web";
    let parts = ["10 requests a second", "Margin:", "crash:web (single point of failure)", "What this rests on"];
    assert_has(open, &[&[r#"class="verdict unclear""#, banner, "How requests flow"], &parts[..]].concat());
    assert_has(folded, &["Configuration", "Inputs", "10/s", "250 ms"]);
}

#[test]
fn the_report_of_size_has_the_configuration_of_its_own_product_alone() {
    let configuration = |flags: &str| {
        let sandbox = Sandbox::with(CLOCKWORK);
        sandbox.run(&format!("size s.toml --out out --set servers.web.default_queue=1 {flags}")).ok();
        let report = sandbox.read("out/report.md").replace('\\', "");
        ["server.tomcat.threads.max", "maxThreads", "webserver.connector"].map(|key| report.contains(key))
    };
    assert_eq!(configuration("--set servers.web.product=spring"), [true, false, false]);
    assert_eq!(configuration("--set servers.web.product=tomcat"), [false, true, false]);
    assert_eq!(configuration("--set servers.web.product=cosminexus"), [false, false, true]);
}

#[test]
fn plots_leave_out_zeros_and_give_like_instances_one_line() {
    let sandbox = Sandbox::with(CLOCKWORK);
    sandbox.run("run s.toml --out out --set servers.web.count=5").ok();
    let files = sandbox.files("out");
    assert!(!files.contains_key("rejections.svg") && !files.contains_key("queues.svg"));
    let busy = sandbox.read("out/busy.svg");
    assert!(busy.contains("web-1 +4 alike") && busy.contains("limit") && !busy.contains("web-2"), "{busy}");
}

#[test]
fn more_traffic_is_not_called_better_and_a_miss_colours_the_banner() {
    let sandbox = Sandbox::with(&CLOCKWORK.replace(r#""servers.web.max_threads" = 3"#, "'run.load' = 2"));
    sandbox.run("compare s.toml --out out --set servers.web.max_threads=3").ok();
    assert_has(&sandbox.read("out/report.html"), &[r#"class="verdict missed""#]);
    assert!(!printed(&sandbox, "compare s.toml --set servers.web.max_threads=9").contains("better"));
}

#[test]
fn headroom_says_when_the_load_must_fall() {
    // Two threads keep up with a request each 125 ms, which is a load of 0.8.
    let text = printed(&Sandbox::with(CLOCKWORK), "headroom s.toml");
    assert!(text.starts_with("There is no headroom: the load must fall by 20"), "{text}");
    assert_has(&text, &["The limit that saturates first is web-1"]);
}

#[test]
fn a_sweep_names_the_values_that_meet_the_slos_and_its_csv_matches_its_json() {
    let sandbox = Sandbox::with(&format!("{CLOCKWORK}[sweep]\n'run.load' = [0.5, 0.75, 1.0, 1.5]"));
    let text = printed(&sandbox, "sweep s.toml");
    assert_has(&text, &["at 5 of 8 points: run.load = 0.5 to 0.75 under two; run.load = 0.5 to 1.0 under three."]);

    let json: Value = serde_json::from_str(&sandbox.read("out/summary.json")).unwrap();
    let (points, rows) = (json["points"].as_array().unwrap(), rows(&sandbox, "out/sweep.csv"));
    assert_eq!((points.len(), rows.len()), (8, 8));
    for (point, row) in points.iter().zip(rows) {
        let number = |column: &str| row[column].parse::<f64>().unwrap();
        assert_eq!(point["variant"], row["variant"]);
        assert_eq!(point["settings"]["run.load"], number("run.load"));
        assert_eq!(point["result"]["slos"]["page"]["verdict"], row["verdict"]);
        assert_eq!(point["result"]["total"]["rejection_rate"]["high"], number("rejection_rate_high"));
        assert_eq!(value(&point["result"]["total"]["p99_ms"]), number("p99_ms"));
    }
}

#[test]
fn a_verdict_on_one_request_type_comes_with_that_types_figure() {
    let sandbox = Sandbox::with(
        r#"
        run.duration = "100s"
        servers.web.max_threads = 50
        requests = { fast = { url = "/a", service = "100ms" }, slow = { url = "/b", service = "900ms" } }
        traffic.users = { rate = "10/s", mix = { fast = 1, slow = 1 } }
        slos.quick = { request = "fast", p99 = "200ms" }
        sweep."requests.fast.service" = ["100ms", "300ms"]
        "#,
    );
    let text = printed(&sandbox, "sweep s.toml");
    assert_has(&text, &["Verdict Deciding SLO", "met quick: p99 100 ms", "missed quick: p99 300 ms"]);
    assert_has(&printed(&sandbox, "headroom s.toml"), &["Verdict Deciding SLO", "met quick: p99 100 ms"]);
}

#[test]
fn the_time_series_adds_up_to_the_summary() {
    let sandbox = Sandbox::with(CLOCKWORK);
    let summary = sandbox.json("run s.toml --out out");
    let area = |column: &str| -> f64 {
        let steps = rows(&sandbox, "out/timeseries.csv").into_iter();
        steps
            .map(|row| [column, "start_s", "end_s"].map(|name| row[name].parse::<f64>().unwrap()))
            .map(|[y, from, to]| y * (to - from))
            .sum()
    };
    assert!((area("rejected_per_s") - 300.0).abs() < 1e-6);
    assert!((area("busy:web-1") / 90.05 - value(&summary["limits"]["web-1"]["busy_mean"])).abs() < 1e-6);
}

#[test]
fn check_draws_the_hierarchy_as_a_tree() {
    let sandbox = Sandbox::with(
        r#"
        run.duration = "1s"
        requests.page = { url = "/shop", service = "1ms" }
        traffic.users.rate = "1/s"
        [servers.web]
        max_threads = 8
        apps.blog = {}
        apps.shop = { max_threads = 7, dedicated_threads = 3, queue = 5, groups.pdf = { patterns = ["*.pdf"], max_threads = 3, dedicated_threads = 2, queue = 4 } }
        "#,
    );
    let text = sandbox.run("check s.toml").ok().stdout.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        &text,
        &["web 8 8 0 5 unlimited ├─ blog – 5 – – default /blog └─ shop 7 7 3 5 5 /shop └─ pdf 3 3 2 1 4 *.pdf"],
    );
}

#[test]
fn a_heat_map_marks_the_points_that_meet_the_slos() {
    let axes = "[sweep]\n'servers.web.max_threads' = [1, 2, 3, 4]\n'run.load' = [0.5, 1.0]";
    let sandbox = Sandbox::with(
        &CLOCKWORK
            .replace(r#""servers.web.max_threads" = 3"#, "")
            .replace("[size.vary]", &format!("{axes}\n[size.vary]")),
    );
    sandbox.run("sweep s.toml --out out").ok();
    let svg = sandbox.read("out/rejections-map-1.svg");
    let map = roxmltree::Document::parse(&svg).unwrap();
    let texts: Vec<_> =
        map.descendants().filter(|node| node.has_tag_name("text")).filter_map(|node| node.text()).collect();
    // Each row's name, then its rejection rates for one to four threads.
    assert_has(
        &texts.concat().split_whitespace().collect::<Vec<_>>().join(" "),
        &["0.5 50 0 0 0 1.0 67 33 0 0 1 2 3 4"],
    );
    // Five points and the legend's entry, each of two circles.
    assert_eq!(map.descendants().filter(|node| node.has_tag_name("circle")).count(), 12);
}
