//! What `fit` does in every format with hosts, with lines that are given twice, with local time and with a peak.

use crate::{
    fit::line,
    log_formats::{START, count_and_mean, fit},
    support::{Sandbox, number, warning_codes},
};
use serde_json::json;

#[test]
fn a_proxys_hosts_are_all_fitted_with_a_warning_until_one_is_picked() {
    let sandbox = Sandbox::new();
    let line = |n: u64| {
        let (host, s) = [("shop.example", 0.01), ("SHOP.example:8443", 0.03), ("blog.example", 0.5)][n as usize % 3];
        json!({ "ts": START + 100 * n, "request": { "uri": "/", "host": host }, "duration": s }).to_string() + "\n"
    };
    sandbox.write("a.log", (0..300).map(line).collect::<String>());
    for (flags, expected, is_warned) in [
        (&[][..], (300.0, 180.0), true),
        (&["--host", "shop.example"], (200.0, 20.0), false),
        (&["--host", "https://shop.example:8443/", "--host", "blog.example"], (200.0, 265.0), false),
    ] {
        let fitted = fit(&sandbox, "caddy", &[&["a.log"], flags].concat());
        assert_eq!((count_and_mean(&fitted), warning_codes(&fitted).contains(&"other_hosts")), (expected, is_warned));
    }
    sandbox.run("fit a.log --format caddy --force --host shop").fails(2, &["the host shop", "blog.example (100)"]);
    sandbox.write("b.log", crate::fit::line(0, "/", 200, 1000));
    sandbox.run("fit b.log --format httpd --force --host shop").fails(2, &["remove --host"]);
}

#[test]
fn a_sidecars_calls_to_other_services_are_left_out_but_a_gateways_are_not() {
    let sandbox = Sandbox::with("servers.web = { count = 3, max_threads = 9 }");
    let line = |host: &str, cluster: &str, status: u16, ms: u32| {
        let line = json!({ "start_time": START, "path": "/", "duration": ms, "response_code": status, "authority": host, "upstream_cluster": cluster });
        line.to_string() + "\n"
    };
    let calls = line("reviews:9080", "outbound|9080||reviews", 200, 10).repeat(2);
    sandbox.write("sidecar.log", line("shop", "inbound|9080||", 200, 50) + &calls);
    sandbox.write("gateway.log", line("reviews:9080", "-", 503, 0) + &calls);
    let sidecar = fit(&sandbox, "envoy", &["sidecar.log", "--base", "s.toml"]);
    assert_eq!((count_and_mean(&sidecar), &sidecar["skipped"]), ((1.0, 50.0), &json!({ "other_host": 2 })));
    assert!(["other_hosts", "missing_logs"].iter().all(|code| warning_codes(&sidecar).contains(code)), "{sidecar}");
    assert_eq!(count_and_mean(&fit(&sandbox, "envoy", &["sidecar.log", "--host", "reviews"])), (2.0, 10.0));
    assert_eq!(count_and_mean(&fit(&sandbox, "envoy", &["gateway.log"])), (3.0, 10.0));
}

#[test]
fn the_same_lines_in_two_files_count_once() {
    let sandbox = Sandbox::new();
    // Each line is there twice, as where a client asks twice in one second.
    let lines: Vec<String> = (0..6000).map(|n| line(n / 10, "/a", 200, 10_000 + u64::from(n / 2))).collect();
    let (all, some) = (lines.concat(), lines.iter().step_by(7).cloned().collect::<String>());
    let result_of = |files: &[String]| {
        let names: Vec<String> = (0..files.len()).map(|index| format!("{index}.log")).collect();
        names.iter().zip(files).for_each(|(name, text)| sandbox.write(name, text));
        fit(&sandbox, "tomcat10", &names.iter().map(String::as_str).collect::<Vec<_>>())
    };
    let clean = result_of(std::slice::from_ref(&all));
    for (name, files, copies) in [
        ("the same file", vec![all.clone(), all.replace('\n', "\r\n")], 6000),
        ("two earlier copies", vec![lines[..100].concat(), all.clone(), lines[..4000].concat()], 4100),
        ("a short overlap", vec![lines[2980..].concat(), lines[..3004].concat()], 24),
        ("an extract", vec![some, all.clone()], 858),
        ("another order", vec![all.clone(), lines.iter().rev().cloned().collect()], 6000),
        ("rotated between two equal lines", vec![lines[..3001].concat(), lines[3001..].concat()], 0),
    ] {
        let fitted = result_of(&files);
        assert_eq!((&fitted["total"], &fitted["rate_per_s"]), (&clean["total"], &clean["rate_per_s"]), "{name}");
        assert_eq!(fitted["lines"], 6000 + copies, "{name}");
        assert_eq!(warning_codes(&fitted).contains(&"duplicate_lines"), copies > 0, "{name}");
    }
    let instance = |own: u64| {
        let of_second =
            |s| (0..5).map(move |n| if n == 0 { line(s, "/health", 200, 1000) } else { line(s, "/a", 200, own + n) });
        (0..600).flat_map(of_second).collect::<String>()
    };
    assert_eq!(result_of(&[instance(10_000), instance(20_000)])["used"], 6000, "health checks are equal by chance");
}

#[test]
fn local_time_gets_a_warning_where_it_can_mislead() {
    let sandbox = Sandbox::new();
    let line = |time: &str| {
        format!("c:1 [25/Oct/2026:{time}.000] in be/s 0/0/0/9/9 200 9 - - ---- 1/1/0/0/0 0/0 \"GET / HTTP/1.1\"\n")
    };
    sandbox.write("a.log", line("02:00:00") + &line("02:59:59"));
    sandbox.write("autumn.log", line("02:59:59") + &line("02:00:00"));
    sandbox.write("a.csv", "timeStamp,elapsed,label\n2026/04/03 09:30:00.123,45,a\n");
    for (format, arguments, is_warned) in [
        ("haproxy", &["a.log", "--from", "2026-10-25T02:30"][..], false),
        ("haproxy", &["a.log", "--from", "2026-10-25T02:30+01:00"], true),
        ("haproxy", &["autumn.log"], true),
        ("jmeter", &["a.csv"], true),
    ] {
        assert_eq!(
            warning_codes(&fit(&sandbox, format, arguments)).contains(&"local_time"),
            is_warned,
            "{arguments:?}"
        );
    }
}

#[test]
fn the_suggested_command_sizes_for_the_peak() {
    let sandbox = Sandbox::new();
    let per_second = |second: u32| if (7230..7290).contains(&second) { 60 } else { 6 };
    let lines = (0..14_400).flat_map(|second| vec![line(second, "/", 200, 200_000); per_second(second)]);
    sandbox.write("a.log", lines.collect::<String>());
    let notes = sandbox.run("fit a.log --format tomcat10 --no-plots").ok().stderr;
    assert!(notes.contains("peaks at 60/s for 1m"), "{notes}");
    let command = notes.lines().last().unwrap().split_once("threadsim ").unwrap().1.replace('\'', "");
    sandbox.json(&format!("{command} --out sized"));
    let sized: toml::Table = sandbox.read("sized/sized.toml").parse().unwrap();
    // The evenly paced peak keeps 12 threads busy, and the rest of the time little more than one.
    assert_eq!(sized["servers"]["web"]["max_threads"].as_integer(), Some(12), "{sized}");
}

#[test]
fn a_log_is_held_against_its_own_application_and_its_fewest_instances() {
    let sandbox = Sandbox::with(
        "servers.a = { application = 'shop', max_threads = 9, autoscale = { min = 1, max = 9, target = '50%', metric = 'threads' } }
         servers.b = { application = 'blog', max_threads = 9, count = 3 }",
    );
    sandbox.write("a.log", (0..60).map(|second| line(second, "/", 200, 10_000)).collect::<String>());
    let fitted = sandbox.json("fit a.log --format tomcat10 --base s.toml --out fitted.toml");
    let codes = warning_codes(&fitted);
    assert!(codes.contains(&"assumed_server") && !codes.contains(&"missing_logs"), "{codes:?}");
    let limits = &sandbox.json("run fitted.toml")["limits"];
    assert!(number(&limits["a-1"]["busy_max"]) > 0.0 && limits["b-1"]["busy_max"] == 0, "{limits}");
}

#[test]
fn slow_requests_from_before_the_log_neither_dilute_the_rate_nor_make_a_peak() {
    let sandbox = Sandbox::new();
    for (marks, slow_ms, every) in [("start", 3_600_000, 3000), ("end", 3_600_000, 60), ("end", 60_000, 20)] {
        let line = |n: u64| {
            let (end, ms) = (START + 100 * n, if n.is_multiple_of(every) { slow_ms } else { 45 });
            json!({ "time": if marks == "end" { end } else { end - ms }, "url": "/", "duration": ms }).to_string()
                + "\n"
        };
        sandbox.write("a.log", (0..3000).map(line).collect::<String>());
        let fitted =
            fit(&sandbox, "json", &["a.log", "--field", &format!("{marks}=time"), "--field", "duration=duration:ms"]);
        for rate in ["rate_per_s", "peak_rate_per_s"] {
            assert!((number(&fitted[rate]) - 10.0).abs() < 0.3, "{marks} {every}: {fitted}");
        }
    }
}
