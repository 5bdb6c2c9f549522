//! Lines that look like ordinary requests and are not. Each log has one ordinary request of 45 ms, and one odd line.

use crate::{
    log_formats::{count_and_mean, fit},
    support::{Sandbox, warning_codes},
};

/// The format, the flags, the lines, the requests and their mean, and a warning that must be there.
type Case<'a> = (&'a str, &'a [&'a str], String, (f64, f64), &'a str);

const LEFT_OUT: (f64, f64) = (1.0, 45.0);
const TURNED_AWAY: (f64, f64) = (2.0, 45.0);
const USED: (f64, f64) = (2.0, 25.0);

fn check<const N: usize>(cases: [Case; N]) {
    let sandbox = Sandbox::new();
    for (format, flags, text, expected, code) in cases {
        sandbox.write("a.log", &text);
        let fitted = fit(&sandbox, format, &[&["a.log"], flags].concat());
        assert_eq!(count_and_mean(&fitted), expected, "{text}");
        assert!(code.is_empty() || warning_codes(&fitted).contains(&code), "{text}{fitted}");
    }
}

#[test]
fn traefik_and_caddy() {
    let text = |status, ms| {
        format!(
            "h - - [03/Apr/2026:00:30:00 +0000] \"GET / HTTP/1.1\" {status} 5 \"-\" \"-\" 1 \"r\" \"http://h\" {ms}ms\n"
        )
    };
    let json = |status, ms, more| {
        format!(
            "{{\"StartUTC\":\"2026-04-03T00:30:00Z\",\"RequestPath\":\"/\",\"DownstreamStatus\":{status},\"Duration\":{ms}000000{more}}}\n"
        )
    };
    let caddy = |status, s, more| {
        format!("{{\"ts\":1775176200,\"request\":{{\"uri\":\"/\"}},\"status\":{status},\"duration\":{s}{more}}}\n")
    };
    check([
        ("traefik", &[], text(200, 45) + &text(0, 38_000), LEFT_OUT, ""),
        ("traefik", &[], json(200, 45, "") + &json(0, 38_000, ""), LEFT_OUT, ""),
        ("traefik", &[], json(200, 45, "") + &json(0, 5, r#","RouterName":"ping@internal""#), LEFT_OUT, ""),
        ("traefik", &[], json(200, 45, "") + &json(200, 5, r#","Overhead":5000000,"ServiceAddr":"h:80""#), USED, ""),
        (
            "caddy",
            &[],
            caddy(200, 0.045, "") + &caddy(308, 0.005, r#","resp_headers":{"Connection":["close"]}"#),
            LEFT_OUT,
            "",
        ),
        ("caddy", &[], caddy(200, 0.045, "") + &caddy(308, 0.005, ""), USED, ""),
    ]);
}

#[test]
fn envoy() {
    let istio = |status, ms, cluster, route| {
        format!(
            "[2026-04-03T00:30:00.000Z] \"GET / HTTP/1.1\" {status} - x - \"-\" 0 1 {ms} - \"-\" \"c\" \"i\" \"shop\" \"h:1\" {cluster} - a b - {route}\n"
        )
    };
    let pattern = ["--pattern", "%START_TIME% %PATH% %DURATION% %RESPONSE_FLAGS_LONG% %GRPC_STATUS%"];
    let grpc = |end| format!("2026-04-03T00:30:00.000Z / 45 - OK\n2026-04-03T00:30:00.000Z / 5 {end}\n");
    check([
        ("envoy", &[], istio(200, 45, "inbound|80||", "default") + &istio(502, 5, "-", "block_all"), LEFT_OUT, ""),
        ("envoy", &[], istio(200, 45, "outbound|80||shop", "default") + &istio(200, 5, "acme", "default"), USED, ""),
        ("envoy", &pattern, grpc("UpstreamOverflow -"), TURNED_AWAY, "logged_failures"),
        ("envoy", &pattern, grpc("- ResourceExhausted"), TURNED_AWAY, "logged_failures"),
    ]);
}

#[test]
fn haproxy_and_nginx() {
    let line = |timers, state, end| {
        format!(
            "c:1 [03/Apr/2026:00:30:00.000] in be/s {timers} 200 9 - - {state} 1/1/0/0/0 0/0 \"GET / HTTP/1.1\"{end}\n"
        )
    };
    let two = |timers, state, end| line("0/0/0/45/45", "----", end) + &line(timers, state, end);
    let bare = |odd| format!("1775176200 / 45 45\n1775176200 / 5 {odd}\n");
    check([
        ("haproxy", &[], two("0/0/0/5/5", "SD--", ""), USED, "logged_failures"),
        ("haproxy", &[], two("0/0/0/5/+5", "----", ""), USED, "doubtful_lines"),
        (
            "haproxy",
            &["--pattern", "log-format \"${HAPROXY_HTTP_LOG_FMT} %ID\""],
            two("0/0/0/5/5", "----", " id"),
            USED,
            "",
        ),
        ("haproxy", &["--pattern", "%Ts %[capture.req.uri,json(utf8s)] %Tt %B"], bare("5"), USED, "doubtful_lines"),
        (
            "nginx",
            &["--pattern", "$msec $uri $request_time $upstream_response_time"],
            bare("-").replace(" 45", " 0.045").replace(" 5", " 0.005"),
            USED,
            "doubtful_lines",
        ),
        (
            "nginx",
            &["--pattern", "$msec $uri $other $upstream_response_time"],
            bare("-").replace(" 45", " 0.045"),
            LEFT_OUT,
            "",
        ),
    ]);
}

#[test]
fn aws() {
    let alb = |s, group| {
        format!(
            "h2 2026-04-03T00:30:00.1Z app/x c:1 h:80 0 {s} 0 200 200 9 9 \"GET http://shop/ HTTP/1.1\" \"-\" - - arn:targetgroup/{group}/7\n"
        )
    };
    let edge = |results| {
        format!(
            "#Fields: date time cs-uri-stem time-taken x-edge-result-type x-edge-response-result-type x-edge-detailed-result-type\n\
 2026-04-03 00:30:00 / 0.045 Miss Miss Miss\n2026-04-03 00:30:00 / 0.005 {results}\n"
        )
    };
    check([
        ("alb", &[], alb(0.045, "a") + &alb(0.005, "b"), USED, "other_hosts"),
        ("alb", &["--host", "a"], alb(0.045, "a") + &alb(0.005, "b"), LEFT_OUT, ""),
        ("iis", &[], edge("LambdaGeneratedResponse - -"), LEFT_OUT, ""),
        ("iis", &[], edge("Miss Miss OriginShieldHit"), LEFT_OUT, ""),
        ("iis", &[], edge("Error Hit ClientCommError"), LEFT_OUT, ""),
    ]);
}

#[test]
fn jmeter_and_plain_json() {
    let rows = |head, rows: [&str; 2]| {
        format!("timeStamp,elapsed,label,{head}\n1775176200000,{}\n1775176200000,{}\n", rows[0], rows[1])
    };
    let json = |ms| format!("{{\"time\":1775176200,\"url\":\"/\",\"duration\":\"{ms}ms\",\"code\":503}}\n");
    check([
        ("jmeter", &[], rows("threadName,URL", ["90,/a,t,http://h/a", "45,http://h/a,t,http://h/a"]), LEFT_OUT, ""),
        ("jmeter", &[], rows("responseMessage", ["45,a,OK", "5,Debug Sampler,OK"]), LEFT_OUT, "other_hosts"),
        ("jmeter", &[], rows("responseCode", ["45,a,200", "5,b,200"]), USED, "doubtful_lines"),
        ("json", &[], json(45) + &json(5), USED, "doubtful_lines"),
    ]);
}
