//! `fit` finds the services, the calls and the times in distributed traces, however untidy they are.

use crate::{
    support::{Sandbox, fixture, number, value, warning_codes},
    trace_files::{FORMATS, Span, span, traces, written},
};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

struct Fitted {
    sandbox: Sandbox,
    summary: Value,
    scenario: Value,
}

/// Every fit must account for each span, and give a scenario that passes `check`.
fn fit(format: &str, spans: &[Span], arguments: &str) -> Fitted {
    let sandbox = Sandbox::new();
    sandbox.write("spans.json", written(format, spans));
    let summary = sandbox.json(&format!("fit spans.json --format {format} {arguments}"));
    let skipped: f64 = summary["skipped"].as_object().unwrap().values().map(number).sum();
    assert_eq!([number(&summary["spans"]), number(&summary["used"]) + skipped], [spans.len() as f64; 2]);
    sandbox.json("check scenario.toml");
    Fitted { scenario: toml::from_str(&sandbox.read("scenario.toml")).unwrap(), sandbox, summary }
}

impl Fitted {
    fn steps(&self, request: &str) -> &Value {
        self.scenario["requests"][request].get("steps").unwrap_or_else(|| panic!("no {request} in {}", self.scenario))
    }

    fn warns(&self, code: &str) -> bool {
        warning_codes(&self.summary).contains(&code)
    }
}

/// A client's span and the server's below it, with the ids `id` and `id + 1`.
fn call(id: u64, parent: u64, [from, to]: [&'static str; 2], url: &str, time: [i64; 2]) -> [Span; 2] {
    [span(id, parent, from, "client", "GET", time), span(id + 1, id, to, "server", &format!("GET {url}"), time)]
}

/// `front` calls `stock` and `price` at once, and then `pay`. One `stock` in four asks a database.
fn checkout(trace: u64) -> Vec<Span> {
    let mut spans = vec![span(1, 0, "front", "server", &format!("GET /checkout/{trace}"), [0, 90])];
    let asks = trace.is_multiple_of(4);
    spans.extend(call(2, 1, ["front", "stock"], "/stock", [5, if asks { 35 } else { 15 }]));
    spans.extend(call(4, 1, ["front", "price"], "/price", [5, 45]));
    spans.extend(call(6, 1, ["front", "pay"], "/pay", [50, 80]));
    spans.extend(asks.then(|| span(8, 3, "stock", "client", "SELECT", [10, 30]).with("db.system", "postgresql")));
    spans
}

#[test]
fn each_format_gives_the_calls_in_their_order_with_the_time_between_them() {
    for format in FORMATS {
        let fitted = fit(format, &traces(200, checkout), "");
        let pair = json!({ "parallel": [[{ "request": "stock_stock" }], [{ "request": "price_price" }]] });
        let delay = |time: &str| json!({ "delay": time });
        assert_eq!(
            fitted.steps("front_checkout"),
            &json!([delay("5ms"), pair, delay("5ms"), { "request": "pay_pay" }, delay("10ms")]),
            "{format}"
        );
        assert_eq!(
            fitted.steps("stock_stock"),
            &json!([delay("10ms"), { "pool": "db", "service": "20ms", "probability": 0.25 }])
        );
        let traffic = &fitted.scenario["traffic"]["logged"];
        assert_eq!((&traffic["rate"], &traffic["mix"]), (&json!("10/s"), &json!({ "front_checkout": 200 })));
        let run = fitted.sandbox.json("run scenario.toml");
        assert!((value(&run["total"]["mean_ms"]) - 90.0).abs() < 1e-6, "{}", run["total"]);
    }
}

#[test]
fn untidy_traces_give_the_clean_scenario() {
    let clean = traces(200, checkout);
    let changed = |change: fn(&mut Span)| {
        let mut spans = clean.clone();
        spans.iter_mut().for_each(change);
        spans
    };
    let mut far_apart = clean.clone();
    far_apart.sort_by_key(|span| (std::cmp::Reverse(span.id), span.trace * 7919 % 200));
    let skewed = changed(|span| {
        let skew = [("stock", -62), ("price", 3_600_000)].into_iter().find(|(service, _)| *service == span.service);
        span.time = span.time.map(|at| at + skew.map_or(0, |(_, ms)| ms));
    });
    let shared_ids = changed(|span| match span.id {
        3 | 5 | 7 => (span.id, span.parent) = (span.id - 1, 1),
        8 => span.parent = 2,
        _ => {}
    });
    let mut wrapped = changed(|span| span.parent = if span.parent == 1 { 20 } else { span.parent });
    wrapped.extend(traces(200, |_| vec![span(20, 1, "front", "internal", "Controller.checkout", [1, 89])]));
    let mut from_a_load_tool = changed(|span| span.parent = if span.id == 1 { 30 } else { span.parent });
    from_a_load_tool.extend(traces(200, |_| vec![span(30, 0, "locust", "client", "GET", [-5, 95])]));
    let no_clients = changed(|span| span.parent = if matches!(span.id, 3 | 5 | 7) { 1 } else { span.parent });
    let no_clients = no_clients.into_iter().filter(|span| !matches!(span.id, 2 | 4 | 6)).collect();

    let expected = fit("zipkin", &clean, "").scenario;
    for (name, spans, skipped) in [
        ("far apart", far_apart, json!({})),
        ("skewed clocks", skewed, json!({})),
        ("shared ids", shared_ids, json!({})),
        ("inner spans", wrapped, json!({})),
        ("a load tool's spans", from_a_load_tool, json!({ "outside_requests": 200 })),
        ("no client spans", no_clients, json!({})),
        ("given twice", [&clean[..], &clean[..100]].concat(), json!({ "duplicate": 100 })),
    ] {
        let fitted = fit("zipkin", &spans, "");
        assert_eq!(fitted.summary["skipped"], skipped, "{name}");
        for table in ["requests", "traffic", "servers", "pools"] {
            assert_eq!(fitted.scenario[table], expected[table], "{name}");
        }
    }
}

#[test]
fn a_request_without_its_parent_is_traffic_and_gets_a_warning() {
    let spans = traces(200, checkout).into_iter().filter(|span| span.id != 1 || span.trace > 20);
    let fitted = fit("otlp", &Vec::from_iter(spans), "");
    assert_eq!(
        fitted.scenario["traffic"]["logged"]["mix"],
        json!({ "front_checkout": 180, "pay_pay": 20, "price_price": 20, "stock_stock": 20 })
    );
    assert_eq!(fitted.summary["skipped"], json!({ "no_parent": 60 }));
    assert!(fitted.warns("incomplete_traces"));
}

#[test]
fn work_that_outlives_its_caller_is_started_and_not_waited_for() {
    let order = |_| {
        let mut spans = vec![
            span(1, 0, "front", "server", "POST /order", [0, 20]),
            span(2, 1, "front", "producer", "send", [5, 6]),
            span(3, 2, "mail", "consumer", "receipt", [40, 90]),
        ];
        spans.extend(call(4, 1, ["front", "audit"], "/audit", [10, 70]));
        spans
    };
    let fitted = fit("otlp", &traces(100, order), "");
    let started = fitted.steps("front_order").as_array().unwrap().iter().filter(|step| step["wait"] == 0);
    assert_eq!(Vec::from_iter(started.map(|step| &step["parallel"][0][0]["request"])), ["mail_receipt", "audit_audit"]);
    let run = fitted.sandbox.json("run scenario.toml");
    let means = [&run["total"], &run["calls"]["mail_receipt"], &run["calls"]["audit_audit"]];
    assert_eq!(means.map(|stats| value(&stats["mean_ms"]).round()), [20.0, 50.0, 60.0]);
}

#[test]
fn queries_in_a_loop_are_repeated_and_keep_their_mean_number() {
    let list = |trace: u64| {
        let count = 2 + trace as i64 % 5;
        let query = |n: i64| span(2 + n as u64, 1, "web", "client", "SELECT", [5 * n, 5 * n + 4]);
        let queries = (0..count).map(|n| query(n).with("db.system.name", "mysql"));
        queries.chain([span(1, 0, "web", "server", "GET /list", [0, 5 * count])]).collect()
    };
    let fitted = fit("jaeger", &traces(500, list), "");
    assert!(
        fitted.steps("web_list").as_array().unwrap().iter().any(|step| step["repeat"] == 2 && step["pool"] == "db")
    );
    // 2,000 queries of 4 ms and 1 ms after each, in 500 requests.
    let run = fitted.sandbox.json("run scenario.toml --set run.replications=40");
    assert!((value(&run["total"]["mean_ms"]) / 20.0 - 1.0).abs() < 0.02, "{}", run["total"]);
}

#[test]
fn errors_become_failing_steps_and_a_caller_that_goes_on_has_a_fallback() {
    for (goes_on, error_rate) in [(false, 0.1), (true, 0.0)] {
        let page = |trace: u64| {
            let status = |fails| if fails && trace.is_multiple_of(10) { "500" } else { "200" };
            let calls = call(2, 1, ["front", "price"], "/price", [5, 15]);
            let root = span(1, 0, "front", "server", "GET /page", [0, 20]).with("http.status_code", status(!goes_on));
            calls.map(|span| span.with("http.status_code", status(true))).into_iter().chain([root]).collect()
        };
        let fitted = fit("otlp", &traces(500, page), "");
        assert_eq!(fitted.steps("price_price")[1], json!({ "fail": true, "probability": 0.1 }));
        let run = fitted.sandbox.json("run scenario.toml --set run.replications=40");
        // Five standard errors of 20,000 requests.
        assert!((value(&run["total"]["error_rate"]) - error_rate).abs() < 0.011, "{}", run["total"]);
    }
}

#[test]
fn a_call_that_fails_without_a_failed_callee_still_fails_its_caller() {
    // The callee has no span if the connection was refused, and a good one if the caller stopped waiting.
    for has_callee in [false, true] {
        let page = |trace: u64| {
            let fails = trace.is_multiple_of(10);
            let status = if fails { "500" } else { "200" };
            let [client, server] = call(2, 1, ["front", "price"], "/price", [5, 15]);
            let own = [span(1, 0, "front", "server", "GET /page", [0, 20]), client];
            let own = own.map(|span| span.with("http.status_code", status));
            own.into_iter().chain((has_callee || !fails).then_some(server)).collect()
        };
        let fitted = fit("otlp", &traces(500, page), "");
        let last = fitted.steps("front_page").as_array().unwrap().last().unwrap();
        assert_eq!(last, &json!({ "fail": true, "probability": 0.1 }));
    }
}

#[test]
fn calls_in_a_circle_are_cut_and_each_service_keeps_its_load() {
    let circle = |_| {
        let mut spans = vec![span(1, 0, "a", "server", "GET /x", [0, 50])];
        spans.extend(call(2, 1, ["a", "b"], "/y", [10, 40]));
        spans.extend(call(4, 3, ["b", "a"], "/x", [20, 30]));
        spans
    };
    let fitted = fit("otlp", &traces(100, circle), "");
    assert_eq!(fitted.scenario["traffic"]["logged"]["mix"], json!({ "a_x": 200 }));
    assert_eq!(fitted.steps("a_x")[1], json!({ "request": "b_y", "probability": 0.5 }));
    assert!(fitted.warns("simplified_calls"));
}

#[test]
fn the_rate_is_scaled_by_the_share_that_was_recorded() {
    let root = || span(1, 0, "web", "server", "GET /", [0, 10]);
    let jaeger = |kind| root().with("sampler.type", kind).with("sampler.param", "0.01");
    for (format, root, arguments, rate, warns) in [
        ("zipkin", root(), "", 10.0, true),
        ("zipkin", root(), "--sampled 100%", 10.0, false),
        ("zipkin", root(), "--sampled 10%", 100.0, false),
        ("otlp", root().with("state", "vendor=x,ot=rv:1;th:c"), "", 40.0, false),
        ("otlp", root().with("state", "ot=th:c"), "--sampled 10%", 40.0, true),
        ("jaeger", jaeger("probabilistic"), "", 1000.0, false),
        ("jaeger", jaeger("ratelimiting"), "", 10.0, true),
    ] {
        let fitted = fit(format, &traces(100, |_| vec![root.clone()]), arguments);
        let found = (number(&fitted.summary["rate_per_s"]).round(), fitted.warns("sampled_traces"));
        assert_eq!(found, (rate, warns), "{root:?} {arguments}");
    }
}

#[test]
fn beyond_the_cap_a_share_of_the_traces_gives_the_rate_of_all() {
    let fitted = fit("zipkin", &traces(120_000, |_| vec![span(1, 0, "web", "server", "/", [0, 10])]), "");
    assert!((50_000.0..=100_000.0).contains(&number(&fitted.summary["traces"])) && fitted.warns("too_many_traces"));
    assert!((number(&fitted.summary["rate_per_s"]) - 10.0).abs() < 0.01, "{}", fitted.summary["rate_per_s"]);
}

#[test]
fn an_oversized_trace_is_counted_and_left_out() {
    let long = |id: u64| format!(r#"{{"traceID":"ff","spanID":"{id:x}","processID":"p"}}"#);
    let long = Vec::from_iter((1..=100_010).map(long)).join(",");
    let (sandbox, rest) = (Sandbox::new(), written("jaeger", &traces(4, checkout)));
    sandbox.write("a.json", format!(r#"{{"spans":[{long}],"processes":{{"p":{{"serviceName":"poll"}}}}}}{rest}"#));
    let fitted = sandbox.json("fit a.json --format jaeger");
    assert_eq!((&fitted["used"], &fitted["skipped"]), (&json!(29), &json!({ "oversized_trace": 100_010 })));
    assert!(warning_codes(&fitted).contains(&"too_many_traces"));
}

#[test]
fn a_period_takes_whole_traces() {
    let fitted = fit("otlp", &traces(200, checkout), "--from 2026-04-03T00:30:05 --to 00:30:15");
    assert_eq!((&fitted.summary["traces"], &fitted.summary["used"]), (&json!(100), &json!(725)));
}

#[test]
fn a_bad_file_gets_its_place_its_cause_and_a_fix() {
    let (sandbox, spans) = (Sandbox::new(), traces(3, checkout));
    let (otlp, zipkin) = (written("otlp", &spans), written("zipkin", &spans));
    let first = otlp.lines().next().unwrap();
    for (format, text, words) in [
        ("otlp", format!("{first}\n{}\n{first}", first.replace("\"spanId\"", "\"id\"")), &["a.json:2:", "spanId"][..]),
        ("otlp", format!("{first}\nnot JSON\n"), &["a.json:2:", "export the traces again"]),
        ("otlp", zipkin.clone(), &["--format zipkin"]),
        ("zipkin", written("jaeger", &spans), &["--format jaeger"]),
        ("jaeger", otlp.clone(), &["--format otlp"]),
        ("otlp", String::new(), &["a.json holds no spans"]),
        ("otlp", "[".repeat(100_000), &["a.json:1:"]),
        ("otlp", otlp.replace("000\"", "\""), &["without a time", "nanoseconds"]),
        ("zipkin", zipkin.replace("\"tags\"", "\"binaryAnnotations\""), &["version 2"]),
    ] {
        sandbox.write("a.json", text);
        sandbox.run(&format!("fit a.json --format {format}")).fails(2, words);
        assert!(!sandbox.path("scenario.toml").exists());
    }
    sandbox.write("a.json", &otlp[..otlp.len() - 20]);
    let fitted = sandbox.json("fit a.json --format otlp");
    assert!(fitted["spans"] == spans.len() - 1 && warning_codes(&fitted).contains(&"damaged_file"), "{fitted}");
}

#[test]
fn the_quiet_recording_gives_the_structure_and_predicts_four_times_its_load() {
    let (sandbox, spans, limits) =
        (Sandbox::new(), fixture("services/quiet.otlp.jsonl.gz"), fixture("services/limits.toml"));
    let fitted =
        sandbox.json_args(&["fit", &spans, "--format=otlp", "--sampled=100%", "--base", &limits, "--no-plots"]);
    assert_eq!((&fitted["traces"], &fitted["used"], &fitted["warnings"]), (&json!(1515), &fitted["spans"], &json!([])));

    let scenario: Value = toml::from_str(&sandbox.read("scenario.toml")).unwrap();
    let without_delays = |steps: &Value| -> Vec<Value> {
        steps.as_array().unwrap().iter().filter(|step| step.get("delay").is_none()).cloned().collect()
    };
    let [pair, last] = &without_delays(&scenario["requests"]["front_product"]["steps"])[..] else {
        panic!("{scenario}")
    };
    assert_eq!(
        Vec::from_iter(pair["parallel"].as_array().unwrap().iter().map(without_delays)),
        [[json!({ "request": "catalog_items" })], [json!({ "request": "reviews_reviews" })]]
    );
    assert_eq!(last, &json!({ "request": "pricing_price" }));
    let [query] = &without_delays(&scenario["requests"]["catalog_items"]["steps"])[..] else { panic!("{scenario}") };
    assert!(query["pool"] == "db" && (number(&query["probability"]) - 0.4).abs() < 0.03, "{query}");

    // What the clients measured at 66.1 a second, after the first 10 s.
    let busy = "--set traffic.logged.rate=66.1/s --set run.warmup=10s --set run.replications=100";
    let total = &sandbox.json(&format!("run scenario.toml {busy}"))["total"];
    for (metric, measured) in [("mean_ms", 181.0), ("p99_ms", 623.0)] {
        assert!((value(&total[metric]) / measured - 1.0).abs() < 0.15, "{metric}: {}", total[metric]);
    }
    assert!((value(&total["error_rate"]) - 0.0092).abs() < 0.02, "{}", total["error_rate"]);
}

#[test]
#[ignore = "simulates tens of millions of requests"]
fn traces_add_a_measurement_to_calibrate() {
    let fitted = fit("otlp", &traces(200, checkout), "--sampled 100%");
    let slower = traces(300, |_| vec![span(1, 0, "front", "server", "GET /checkout/1", [0, 99])]);
    let vary = "[calibrate.vary]\n'run.demand' = { from = 0.5, to = 2 }\n";
    fitted.sandbox.write("scenario.toml", fitted.sandbox.read("scenario.toml") + vary);
    fitted.sandbox.write("more.json", written("jaeger", &slower));
    let calibration = fitted.sandbox.json("calibrate scenario.toml more.json --format jaeger --sampled 50%");
    assert_eq!(calibration["measurements"]["added"]["measured"]["mean_ms"], 99.0, "{calibration}");
}

fn odd_span() -> impl Strategy<Value = Span> {
    let parts = (
        (1..3_u64, 1..9_u64, 0..9_u64),
        select(&["a", "b", "db", "cpu", "web-1", "", "a.b/c@d#\"\n", "日本"][..]),
        select(&["server", "server", "client", "client", "internal", "producer", "consumer"][..]),
        "(GET |POST )?[ab/*.7%;'\"#= ]{0,5}",
        (-50..50_i64, select(&[-1, 0, 1, 20, 70, 9_000_000][..])),
        select(
            &[("db.system", "redis"), ("db.system", "h2"), ("status", "503"), ("error", "true"), ("x", ""), ("y", "")]
                [..],
        ),
    );
    parts.prop_map(|((trace, id, parent), service, kind, name, (start, length), (key, value))| Span {
        trace,
        ..span(id, parent, service, kind, &name, [start, start + length]).with(key, value)
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_spans_give_a_valid_scenario(mut spans in vec(odd_span(), 0..24), format in select(&FORMATS[..])) {
        spans.push(Span { trace: 3, ..span(1, 0, "a", "server", "/", [0, 10]) });
        prop_assert!(number(&fit(format, &spans, "").summary["traces"]) <= 3.0);
    }
}

#[test]
fn the_pool_that_import_names_after_a_service_is_that_services_database() {
    let sandbox = Sandbox::with("servers.catalog.max_threads = 16\npools.catalog_db.size = 8");
    let spans = fixture("services/quiet.otlp.jsonl.gz");
    sandbox.json_args(&["fit", &spans, "--format=otlp", "--sampled=100%", "--base=s.toml", "--no-plots"]);
    let scenario: Value = toml::from_str(&sandbox.read("scenario.toml")).unwrap();
    assert!(
        scenario["requests"]["catalog_items"]["steps"].to_string().contains(r#""pool":"catalog_db""#),
        "{scenario}"
    );
}
