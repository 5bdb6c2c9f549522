use super::*;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

/// 2026-04-03 00:30:00 UTC.
const T: i64 = 1_775_176_200 * SECOND;

/// Lines for one request that arrives at `T`, or half a second later where stamps are whole, and works for 2 s.
const SAMPLES: [(Format, Option<&str>, &str, i64); 17] = [
    (Format::Tomcat9, None, r#"::1 - - [03/Apr/2026:09:30:02 +0900] "GET /a?b HTTP/1.1" 200 - 2000"#, 500),
    (
        Format::Tomcat10,
        None,
        r#"h - J Doe [03/Apr/2026:00:30:02 +0000] "GET /a?b HTTP/2.0" 200 5 "-" "x \" y" 2000000"#,
        500,
    ),
    (Format::Httpd, None, r#"h - - [02/Apr/2026:19:30:00 -0500] "POST /a?b HTTP/1.1" 200 5 2000000"#, 500),
    (Format::Cosminexus, None, r#"h - - [03/Apr/2026:09:30:00 +0900] "GET /a?b HTTP/1.1" 200 5 2000"#, 500),
    (Format::Nginx, None, r#"h - - [03/Apr/2026:00:30:02 +0000] "GET /a?b HTTP/1.1" 200 5 "-" "x" 2.000"#, 500),
    (
        Format::Haproxy,
        None,
        r#"Apr  3 00:30:03 lb haproxy[7]: 2001:db8::1:5 [03/Apr/2026:00:29:59.990] in~ be/s 10/700/1/1900/2711 200 9 - - ---- 2/1/0/0/0 0/0 {x} "GET /a?b HTTP/1.1""#,
        0,
    ),
    (Format::Iis, Some("date time cs-uri-stem cs(User-Agent) time-taken"), "2026-04-03 00:30:02 /a?b x+y 2000", 500),
    (Format::Jmeter, Some("timeStamp;elapsed;label;URL"), r#"1775176200000;2000;"x;y";/a?b"#, 0),
    (
        Format::Tomcat9,
        Some("%t &quot;%r&quot; rtm:%T"),
        r#"[03/Apr/2026:00:30:02 +0000] "GET /a?b HTTP/1.1" rtm:2.000"#,
        500,
    ),
    (Format::Tomcat10, Some("%{begin:msec}t %m %U%q %T/%{ns}T"), "1775176200000 GET /a?b 1/2000000000", 0),
    (Format::Tomcat10, Some("%{yyyy-MM-dd'T'HH:mm:ss.SSSXXX}t %U %{ms}T"), "2026-04-03T00:30:02.000Z /a?b 2000", 0),
    (
        Format::Httpd,
        Some(r#"%{X-Forwarded-For}i %{%F}t %{%T}t.%{msec_frac}t %{%z}t \"%r\" %>s %D"#),
        r#"10.0.0.1, 10.0.0.2 2026-04-03 09:30:00.250 +0900 "GET /a?b HTTP/1.1" 200 2000000"#,
        250,
    ),
    (Format::Httpd, Some("%{end:usec}t %U 100%% %{s}T"), "1775176202000000 /a?b 100% 2", 0),
    (
        Format::Cosminexus,
        Some(r#"%d %rootap "%r" %D"#),
        r#"[03/Apr/2026:09:30:00.125 +0900] a/1/0x1 "GET /a?b HTTP/1.1" 2000"#,
        125,
    ),
    (
        Format::Nginx,
        Some("'[$time_local] $msec $host$request_uri '\n  '$upstream_addr $upstream_response_time';"),
        "[03/Apr/2026:00:30:02 +0000] 1775176202.000 h/a?b a:80, b:80 : c:80 0.500, - : 1.500",
        0,
    ),
    (
        Format::Nginx,
        Some(r#"{"t":"$time_iso8601","u":"$request_uri","up":"$upstream_response_time","d":$request_time}"#),
        r#"{"t":"2026-04-03T09:30:02+09:00","u":"/a?b","up":"-","d":2.000}"#,
        500,
    ),
    (Format::Haproxy, Some("%Ts.%ms %Tw/%Tt %[ssl_fc_sni] %hr %{+Q}HU"), r#"1775176200.000 5/+2005 h "/a?b""#, 0),
];

#[test]
fn each_format_gives_the_arrival_and_the_duration() {
    for (format, pattern, line, late_ms) in SAMPLES {
        let mut reader = Reader::new(format, pattern, OptionNames::default()).unwrap_or_else(|error| panic!("{error}"));
        let entry = reader.read(line.as_bytes()).unwrap_or_else(|miss| panic!("{line}\n{miss:?}"));
        assert_eq!(
            (entry.arrival() - T, entry.duration, entry.target),
            (late_ms * 1000, 2 * SECOND, &b"/a?b"[..]),
            "{line}"
        );
    }
}

#[test]
fn a_unit_is_never_guessed() {
    let start = r#"h - - [03/Apr/2026:00:30:02 +0000] "GET / HTTP/1.1" 200 5"#;
    for (format, end, field) in
        [(Format::Tomcat9, " 0.250", "%D"), (Format::Nginx, " 250", "$request_time"), (Format::Httpd, "", "%D")]
    {
        let line = format!("{start}{end}");
        let miss = Reader::new(format, None, OptionNames::default()).unwrap().read(line.as_bytes()).unwrap_err();
        assert!(matches!(&miss, Miss::Failed { expected, .. } if expected.contains(field)), "{miss:?}");
    }
    let error = Reader::new(Format::Httpd, Some(r#"%h %l %u %t "%r" %>s %b"#), OptionNames::default()).unwrap_err();
    assert!(error.to_string().contains("no duration"), "{error}");
}

#[test]
fn lines_that_are_no_work_are_told_apart() {
    let common = |request: &str, status: u16| format!(r#"h - - [03/Apr/2026:00:30:02 +0000] "{request}" {status} 5 7"#);
    let haproxy = r#"c:1 [03/Apr/2026:00:29:59.990] in be/<NOSRV> 0/5000/-1/-1/5001 503 9 - - sQ-- 2/1/0/0/0 0/9 "GET / HTTP/1.1""#;
    for (format, line, reason) in [
        (Format::Httpd, common("-", 408), Skip::NotARequest),
        (Format::Httpd, common("OPTIONS * HTTP/1.0", 200), Skip::NotARequest),
        (Format::Httpd, common("GET /live HTTP/1.1", 101), Skip::Websocket),
        (Format::Haproxy, haproxy.into(), Skip::Aborted),
    ] {
        assert_eq!(
            Reader::new(format, None, OptionNames::default()).unwrap().read(line.as_bytes()),
            Err(reason.into()),
            "{line}"
        );
    }
}

#[test]
fn bounds_of_a_period_are_read_in_each_spelling() {
    for (text, bound) in [
        ("2026-04-03T09:30:00+09:00", Bound::Instant(T)),
        ("[03/Apr/2026:00:30:00 +0000]", Bound::Instant(T)),
        ("2026-04-03 00:30", Bound::WallClock(T)),
        ("2026-04-03", Bound::WallClock(T - 1800 * SECOND)),
        ("0:30", Bound::TimeOfDay(1800 * SECOND)),
    ] {
        assert_eq!(text.parse(), Ok(bound), "{text}");
    }
    assert!("03/04/2026".parse::<Bound>().is_err());
}

/// `text` with some stretches replaced.
fn edited(text: &str, edits: &[(usize, usize, Vec<u8>)]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for (at, length, new) in edits {
        let at = at % (bytes.len() + 1);
        bytes.splice(at..bytes.len().min(at + length), new.iter().copied());
    }
    bytes
}

fn edits() -> impl Strategy<Value = Vec<(usize, usize, Vec<u8>)>> {
    let words = r#"% %% %{ } ${ $ [ ] " \ ' - -1 + . , : ; / 日 9 999999999999999999 %t %D %T %U %r %{%s}t %{%Y%j}t %{%999999Y}t %{}t %{%c}t $msec %Ta #Fields:"#;
    let word = select(words.split(' ').chain([" ", "\n", ""]).map(Vec::from).collect::<Vec<_>>());
    prop::collection::vec(
        (0..400_usize, 0..6_usize, prop_oneof![4 => word, 1 => any::<[u8; 2]>().prop_map(Vec::from)]),
        0..4,
    )
}

fn is_sound(outcome: Result<Entry, Miss>, line: &[u8]) -> bool {
    match outcome {
        Ok(entry) => {
            (0..=366 * DAY).contains(&entry.duration) && (6_000 * DAY..85_000 * DAY).contains(&entry.arrival())
        }
        Err(Miss::Failed { span, expected, .. }) => line.get(span).is_some() && !expected.is_empty(),
        Err(Miss::Skipped(_)) => true,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_pattern_gives_a_reader_or_a_message(format in select(Format::ALL.to_vec()), edits in edits()) {
        for (own, pattern, line, _) in SAMPLES {
            let pattern = edited(pattern.unwrap_or_else(|| directives::usual(own)[0]), &edits);
            for format in [own, format] {
                match Reader::new(format, Some(&String::from_utf8_lossy(&pattern)), OptionNames::default()) {
                    Ok(mut reader) => prop_assert!(is_sound(reader.read(line.as_bytes()), line.as_bytes())),
                    Err(error) => prop_assert!(error.to_string().contains("help")),
                }
            }
        }
    }

    #[test]
    fn any_line_gives_a_request_in_range_or_a_reason(series in prop::collection::vec(edits(), 1..8)) {
        for (format, pattern, line, _) in SAMPLES {
            let mut reader = Reader::new(format, pattern, OptionNames::default()).unwrap();
            for line in series.iter().map(|edits| edited(line, edits)) {
                prop_assert!(is_sound(reader.read(&line), &line));
            }
        }
    }
}
