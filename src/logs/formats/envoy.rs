//! Envoy's and Istio's access log: stamped at the start, with the duration in milliseconds.

use crate::{
    error::Result,
    logs::{
        builder::Builder,
        entry::{Entry, Fate, Miss, Note, note_host, note_upstream},
        fields::{JsonLines, Keys},
        pattern::Field,
        stamp::{Clock, Marks},
        unit::Unit,
    },
};

/// The default format, with `$why` before the counts of bytes and `$end` after the upstream host.
macro_rules! default_with {
    ($why:literal, $end:literal) => {
        concat!(
            r#"[%START_TIME%] "%REQ(:METHOD)% %REQ(:PATH)% %PROTOCOL%" %RESPONSE_CODE% %RESPONSE_FLAGS% "#,
            $why,
            r#"%BYTES_RECEIVED% %BYTES_SENT% %DURATION% %RESP(X-ENVOY-UPSTREAM-SERVICE-TIME)% "%REQ(X-FORWARDED-FOR)%" "#,
            r#""%REQ(USER-AGENT)%" "%REQ(X-REQUEST-ID)%" "%REQ(:AUTHORITY)%" "%UPSTREAM_HOST%""#,
            $end
        )
    };
}

/// Envoy's own, Istio's from 1.9, and three of earlier versions. Istio's last fields differ by version, and are read as one.
pub(in crate::logs) const USUAL: &[&str] = &[
    default_with!("", ""),
    default_with!(
        r#"%RESPONSE_CODE_DETAILS% "%UPSTREAM_TRANSPORT_FAILURE_REASON%" "#,
        " %UPSTREAM_CLUSTER% %ROUTE_NAME%"
    ),
    default_with!(r#""%UPSTREAM_TRANSPORT_FAILURE_REASON%" "#, " %UPSTREAM_CLUSTER% %ROUTE_NAME%"),
    default_with!(
        r#""%DYNAMIC_METADATA(istio.mixer:status)%" "%UPSTREAM_TRANSPORT_FAILURE_REASON%" "#,
        " %UPSTREAM_CLUSTER% %ROUTE_NAME%"
    ),
    default_with!("", " %UPSTREAM_CLUSTER% %ROUTE_NAME%"),
];

/// Istio's keys, and then those of Envoy Gateway and Contour.
pub(in crate::logs) const KEYS: Keys = Keys {
    paths: [
        &["start_time", "@timestamp"],
        &["path", "x-envoy-origin-path"],
        &["duration"],
        &["response_code"],
        &["authority", ":authority"],
    ],
    marks: Marks::Start,
    unit: Some(Unit::Milliseconds),
    more: &["response_flags", "upstream_host", "upstream_cluster", "route_name", "grpc_status"],
};

pub(in crate::logs) fn read<'a>(json: &'a mut JsonLines, line: &[u8]) -> Result<Entry<'a>, Miss> {
    json.pick(line)?;
    let notes =
        [note_flags as Note, note_upstream as Note, note_cluster as Note, note_route as Note, note_grpc as Note];
    Ok(json.entry(line, &notes)?.0)
}

/// gRPC has the status 200 whatever happens, so only these show its failures.
fn note_flags(flags: &[u8], entry: &mut Entry) {
    for flag in flags.split(|&byte| byte == b',') {
        match flag {
            // An overflow, no healthy host, a failed or broken connection, a rate limit, or overload.
            b"UO"
            | b"UH"
            | b"UF"
            | b"UC"
            | b"UR"
            | b"LR"
            | b"RL"
            | b"OM"
            | b"DO"
            | b"UpstreamOverflow"
            | b"NoHealthyUpstream"
            | b"UpstreamConnectionFailure"
            | b"UpstreamConnectionTermination"
            | b"UpstreamRemoteReset"
            | b"LocalReset"
            | b"RateLimited"
            | b"OverloadManagerTerminated"
            | b"DropOverload" => entry.suffer(Fate::Rejected),
            // A timeout, or a client that left.
            b"UT"
            | b"SI"
            | b"DT"
            | b"UMSDR"
            | b"DC"
            | b"UpstreamRequestTimeout"
            | b"StreamIdleTimeout"
            | b"DurationTimeout"
            | b"UpstreamMaxStreamDurationReached"
            | b"DownstreamConnectionTermination" => entry.suffer(Fate::CutShort),
            _ => {}
        }
    }
}

/// A sidecar logs the calls that its service makes, too. A gateway logs nothing else.
fn note_cluster(cluster: &[u8], entry: &mut Entry) {
    entry.is_aside |=
        ["outbound|", "PassthroughCluster", "BlackHoleCluster"].iter().any(|it| cluster.starts_with(it.as_bytes()));
    entry.is_of_sidecar = cluster.starts_with(b"inbound|") || cluster.starts_with(b"InboundPassthroughCluster");
}

/// Istio's route for the outbound calls that it forbids.
fn note_route(route: &[u8], entry: &mut Entry) {
    entry.is_aside |= route.ends_with(b"block_all");
}

fn note_grpc(status: &[u8], entry: &mut Entry) {
    match status {
        b"ResourceExhausted" | b"RESOURCE_EXHAUSTED" | b"8" | b"Unavailable" | b"UNAVAILABLE" | b"14" => {
            entry.suffer(Fate::Rejected)
        }
        b"Canceled" | b"CANCELLED" | b"1" | b"DeadlineExceeded" | b"DEADLINE_EXCEEDED" | b"4" => {
            entry.suffer(Fate::CutShort)
        }
        _ => {}
    }
}

/// Adds the command operator at `at`, such as `%DURATION%` or `%REQ(X?Y):10%`, and gives the position after it.
pub(in crate::logs) fn operator(builder: &mut Builder, at: usize) -> Result<usize> {
    let name_end = builder.end_of(at + 1, |c| c.is_ascii_alphanumeric() || c == '_');
    let (argument, rest) = builder.braces(name_end, ['(', ')'])?;
    let end = builder.end_of(rest, |c| c == ':' || c.is_ascii_digit());
    if name_end == at + 1 || !builder.text[end..].starts_with('%') {
        let fix = "write an operator like %DURATION% or %REQ(:PATH)%, and %% for a percent sign";
        return Err(builder.fault(at..end, "this is no whole operator", fix));
    }
    let argument = argument.unwrap_or_default();
    let names = |header: &str| argument.split('?').any(|it| it.eq_ignore_ascii_case(header));
    let field = match &builder.text[at + 1..name_end] {
        "START_TIME" | "START_TIME_LOCAL" => builder.stamp(clock(&argument)),
        "DURATION" => Field::Duration(Unit::Milliseconds),
        "COMMON_DURATION" if let Some(unit) = argument.strip_prefix("DS_RX_BEG:DS_TX_END") => {
            Field::Duration(Unit::named(unit.trim_start_matches(':')).unwrap_or(Unit::Milliseconds))
        }
        "RESPONSE_CODE" => Field::Status,
        "RESPONSE_FLAGS" | "RESPONSE_FLAGS_LONG" => Field::Noted(note_flags),
        "GRPC_STATUS" | "GRPC_STATUS_NUMBER" => Field::Noted(note_grpc),
        "ROUTE_NAME" => Field::Noted(note_route),
        "UPSTREAM_HOST" => Field::Noted(note_upstream),
        "UPSTREAM_CLUSTER" | "UPSTREAM_CLUSTER_RAW" => Field::Noted(note_cluster),
        "BYTES_RECEIVED" | "BYTES_SENT" => Field::Count,
        "PATH" => Field::Url,
        "REQ" | "REQUEST_HEADER" | "REQ_WITHOUT_QUERY" if names(":PATH") || names("X-ENVOY-ORIGINAL-PATH") => {
            Field::Url
        }
        "REQ" | "REQUEST_HEADER" if names(":AUTHORITY") || names("HOST") => Field::Noted(note_host),
        _ => Field::Text,
    };
    builder.field(at..end + 1, field)
}

/// Envoy's layouts are those of `strftime`, with more ways to write the decimals.
fn clock(layout: &str) -> Clock {
    if layout.is_empty() || layout.starts_with("%s") {
        return Clock::Any;
    }
    let mut layout = layout.replace("%Ez", "%:z").replace("%E*S", "%S%.f").replace(".%f", "%.f");
    for digits in 1..=9 {
        layout = layout.replace(&format!(".%{digits}f"), "%.f").replace(&format!("%E{digits}S"), "%S%.f");
    }
    Clock::Written(layout)
}
