//! Bad input gets its place, its cause and a fix, quickly; a file as people save it gets the clean result.

use crate::support::{Sandbox, project, warning_codes};
use proptest::{prelude::*, test_runner::RngSeed};
use threadsim::Scenario;

const GOOD: &str = r#"[run]
duration = "1m"

[servers.web]
max_threads = 8
default_queue = 8

[requests.page]
url = "/"
service = { dist = "exponential", mean = "100ms" }

[traffic.users]
rate = "72/s"
"#;

#[test]
fn an_error_points_at_its_line_with_a_caret_and_a_fix() {
    for (good, bad, line, words) in [
        ("max_threads", "max_thread", 5, "did you mean max_threads?"),
        ("max_threads = 8", "max_threads = 0", 5, "less than 1"),
        ("max_threads = 8", "max_threads = \"8\"", 5, "without quotes"),
        ("default_queue = 8", "default_queue = -1", 6, "unlimited"),
        ("\"1m\"", "60", 2, "\"60s\""),
        ("\"1m\"", "1m", 2, "quotes"),
        ("\"72/s\"", "72", 13, "\"72/s\""),
        ("\"100ms\"", "100", 10, "\"100ms\""),
        ("exponential", "exponental", 10, "did you mean exponential?"),
        ("mean", "meen", 10, "did you mean mean?"),
        ("[traffic.users]", "[trafic.users]", 12, "did you mean traffic?"),
        ("[run]", "format = 2\n[run]", 1, "newer threadsim"),
        ("[servers.web]", "[servers.cpu]", 4, "is taken"),
        ("[requests.page]", "[requests.'a/b']", 8, "cannot be a name"),
        ("rate", "mix = { pages = 1 }\nrate", 13, "did you mean page?"),
        ("[run]", "variants.v.'servers.web.threads' = 1\n[run]", 1, "did you mean max_threads?"),
        ("[run]", "sweep.'run.lode' = [1]\n[run]", 1, "did you mean load?"),
        ("[run]", "size.under = ['peak']\n[run]", 1, "no variant"),
    ] {
        Sandbox::with(&GOOD.replace(good, bad))
            .run("run s.toml")
            .fails(2, &[&format!("s.toml:{line}:"), "^", "help:", words]);
    }
}

#[test]
fn every_bad_value_and_every_limit_gets_a_message() {
    let sandbox = Sandbox::with(GOOD);
    let deep = (0..17).fold("{delay='1ms'}".to_owned(), |inner, _| format!("{{url='/',steps=[{inner}]}}"));
    let set = |path: &str| format!("{{at='1s',for='9s',set={{'{path}'=2}}}}");
    for (sets, status, words) in [
        ("run.load=0", 2, "too small"),
        ("run.load=-1", 2, "too small"),
        ("run.load=nan", 2, "not a finite number"),
        ("run.load=inf", 2, "not a finite number"),
        ("run.load=1e300", 2, "over the limit"),
        ("run.duration=0s", 2, "no length"),
        ("run.duration=400d", 2, "simulated year"),
        ("run.warmup=1m", 2, "not less than the duration"),
        ("run.replications=0", 2, "less than 1"),
        ("run.replications=9999999999", 2, "over the limit"),
        ("run.seed=-1", 2, "0 or more"),
        ("run.duration=300d traffic.users.rate=1000000/s", 2, "10^12"),
        ("servers.web.count=10001", 2, "limit of 10000"),
        ("servers.web.count=6000 servers.more.count=6000", 2, "limit of 10000"),
        ("servers.web.max_threads.x=1", 2, "has no key x"),
        ("traffic.users.rate=0/s", 2, "is zero"),
        ("traffic.users.timeout=0s", 2, "timeout of zero"),
        ("traffic.users.cv=1e9", 2, "over the limit"),
        ("traffic.users.think=1s", 2, "no meaning with rate"),
        ("traffic.users.mix.page=0", 2, "any weight"),
        ("traffic.users={trace='gone.csv'}", 2, "no file"),
        ("traffic.users={users=900000000,think='1h'}", 3, "traffic.users.users"),
        ("traffic.users={users=20,think='0s'}", 3, "traffic.users.think"),
        ("traffic.users={users=20,think='1us'}", 3, "traffic.users.think"),
        ("traffic.users={users=20,think='0s'} requests.page.service=0s", 2, "clock would never advance"),
        ("events.e={every='0s',for='0s',crash='web'}", 2, "stop the clock"),
        ("events.e={every='1ns',for='0s',crash='web'}", 2, "limit of a million"),
        ("events.e={at='1s',crash='wbe-1'}", 2, "did you mean web-1?"),
        ("events.e={at='1s',slow='web',factor=1e9} requests.page.service=1h", 3, "36 simulated years"),
        (&format!("events.e={}", set("run.load")), 2, "no limit that can change"),
        (&format!("events.a={0} events.b={0}", set("servers.web.max_threads")), 2, "overlap"),
        (&format!("requests.page={{url='/',steps=[{deep}]}}"), 2, "16 deep"),
        ("requests.page={steps=[{url='/',repeat=9999,steps=[{delay='0s',repeat=9999}]}]}", 2, "10 million steps"),
        ("requests.page={steps=[{cpu='1ms'}]}", 2, "runs on no server"),
        ("requests.page={steps=[{pool='db'}]}", 2, "no pool named"),
        ("requests.page={steps=[{call='B'}]}", 2, "no bean named"),
        ("requests.page={url='/'}", 2, "does no work"),
        ("traffic.users.rate=0", 2, "is zero"),
        ("servers.web.queue_order={}", 2, "one of the allowed words"),
        ("calibrate.vary.servers.web.max_threads={from=0,to=4}", 2, "max_threads.from: 0 is less than 1"),
        ("calibrate.vary.servers.web.max_threads={from=1,to=2000000}", 2, "max_threads.to"),
        ("size.previous.servers.web.max_threads=-1", 2, "max_threads"),
        ("sweep.run.seed={from=0,to=1000000}", 2, "limit of a million"),
        ("servers.web.default_queue=unlimited traffic.users.rate=80000000/s", 3, "the queue at web-1 is growing"),
    ] {
        sandbox.run(&format!("run s.toml --set {}", sets.replace(' ', " --set "))).fails(status, &[words, "help:"]);
    }
    sandbox.write("big.toml", "#".repeat(10_000_001));
    sandbox.run("check big.toml").fails(2, &["10 MB"]);
    sandbox.write("types.toml", (0..20_001).map(|n| format!("requests.r{n}.service = '1s'\n")).collect::<String>());
    sandbox.run("check types.toml").fails(2, &["limit of 20000"]);
    sandbox.run("run gone.toml").fails(2, &["cannot read gone.toml"]);
    sandbox.run("run s.toml --variant peak").fails(2, &["no variant named"]);
}

#[test]
fn an_override_that_adds_a_misspelt_server_is_pointed_out() {
    assert_eq!(
        warning_codes(&Sandbox::with(GOOD).json("check s.toml --set servers.webb.max_threads=9")),
        ["new_table"]
    );
}

#[test]
fn windows_files_and_the_order_of_tables_change_nothing() {
    let sandbox = Sandbox::with(&GOOD.replace("rate = \"72/s\"", r"trace = 'data\t.csv'"));
    let (text, trace) = (sandbox.read("s.toml"), "time_s,service_ms\n0.5,1250.5\n1,20\n");
    sandbox.write("data/t.csv", trace);
    let clean = sandbox.json("run s.toml");
    assert_eq!(clean["total"]["mean_ms"]["value"], 635.25);
    let utf16 =
        |text: &str| [0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
    let reversed = text.split("\n\n").collect::<Vec<_>>().into_iter().rev().collect::<Vec<_>>().join("\n");
    for (scenario, trace) in
        [(windows(&text), windows(trace)), (utf16(&text), utf16(trace)), (reversed.into_bytes(), trace.into())]
    {
        sandbox.write("s.toml", scenario);
        sandbox.write("data/t.csv", trace);
        assert_eq!(sandbox.json("run s.toml"), clean);
    }
    sandbox.write("s.toml", b"\n# \x93\xfa\x96\x7b\n");
    sandbox.run("run s.toml").fails(2, &["s.toml:2:", "UTF-8"]);
}

const ODD_VALUES: [&str; 24] = [
    "0",
    "1",
    "-1",
    "2",
    "0.5",
    "nan",
    "inf",
    "1e308",
    "9223372036854775807",
    "1000000",
    "true",
    "''",
    "'0s'",
    "'1ns'",
    "'1h'",
    "'366d'",
    "'100%'",
    "'0/s'",
    "'web'",
    "'ejb-1'",
    "'/'",
    "[]",
    "{}",
    "'unlimited'",
];

/// The byte ranges of a scenario's plain values.
fn values_in(text: &str) -> Vec<std::ops::Range<usize>> {
    let starts = text.match_indices(" = ").map(|(at, _)| at + 3).filter(|&at| !text[at..].starts_with(['{', '[']));
    starts
        .map(|at| at..at + text[at..].find([',', ' ', '\n']).unwrap())
        .filter(|range| text[range.clone()].matches('"').count() != 1)
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_damaged_scenario_runs_or_gets_a_message(
        name in prop::sample::select(&["sizing", "health-check", "by-bean", "slow-database", "retry-storm", "rolling-deployment", "whole-chain",
            "slow-dependency", "retry-budget", "lifo", "haproxy-queue", "cpu-quota", "autoscale", "rollout"][..]),
        changes in prop::collection::vec((any::<prop::sample::Index>(), 0..ODD_VALUES.len() + 4), 1..4),
    ) {
        let mut text = std::fs::read_to_string(project(&format!("scenarios/{name}.toml"))).unwrap();
        for (place, odd) in changes {
            let range = place.get(&values_in(&text)).clone();
            let line = text[..range.start].rfind('\n').unwrap()..range.end + text[range.end..].find('\n').unwrap();
            match ODD_VALUES.get(odd) {
                Some(odd) => text.replace_range(range, odd),
                None => text.replace_range(line, ""),
            }
        }
        let result = Scenario::parse(&text).and_then(|mut scenario| {
            [("run.duration", "3s"), ("run.warmup", "0s"), ("run.replications", "2")].iter().try_for_each(|(path, value)| scenario.set(path, value))?;
            threadsim::run(&scenario)
        });
        match result {
            Ok(threadsim::Summary { total: t, .. }) => prop_assert_eq!(t.offered, t.ok + t.rejected + t.failed + t.timed_out + t.unfinished),
            Err(error) => prop_assert!(error.to_string().contains("help:"), "{error}"),
        }
    }
}

#[test]
fn each_key_of_version_0_2_refuses_nonsense_on_its_own_line_and_survives_any_odd_value() {
    let whole = std::fs::read_to_string(project("tests/fixtures/version-0.2/every-key.toml")).unwrap();
    // Measurements are simulated for minutes, so they are there only while their own keys are tried.
    let measured = whole.find("[measurements").unwrap()..whole.find("[calibrate]").unwrap();
    let outcome = |range: &std::ops::Range<usize>, value: &str| {
        let mut text = [&whole[..range.start], value, &whole[range.end..]].concat();
        if !measured.contains(&range.start) {
            text = text.replace(&whole[measured.clone()], &"\n".repeat(whole[measured.clone()].lines().count()));
        }
        Scenario::parse(&text).and_then(|scenario| threadsim::run(&scenario)).map_err(|error| error.to_string())
    };
    for (nth, range) in values_in(&whole).iter().enumerate() {
        let line = whole[..range.start].lines().count();
        for nonsense in ["nan", "[[]]"] {
            let error = outcome(range, nonsense).err().unwrap_or_default();
            let is_override = whole.lines().nth(line - 1).unwrap().starts_with("set =");
            assert!(is_override || error.contains(&format!(":{line}:")) && error.contains("help: "), "{line}: {error}");
        }
        for odd in ODD_VALUES.iter().skip(nth % 6).step_by(6).filter(|_| !measured.contains(&range.start)) {
            match outcome(range, odd) {
                Ok(threadsim::Summary { total: t, .. }) => {
                    assert_eq!(t.offered, t.ok + t.rejected + t.failed + t.timed_out + t.unfinished)
                }
                Err(error) => assert!(error.contains("help: "), "{odd} in line {line}: {error}"),
            }
        }
    }
}
