//! Sweeps: their points, and that resuming, sharding and merging change no byte.

use crate::{
    folders::study,
    support::{Sandbox, project},
};
use std::process::Stdio;

#[test]
fn each_point_is_the_run_of_its_settings_and_an_invalid_one_does_not_stop_the_rest() {
    let sandbox = study();
    let sweep = sandbox.json("sweep s.toml");
    let points = sweep["points"].as_array().unwrap();
    assert_eq!(
        (points.len(), &points[9]["variant"], &points[9]["settings"]["servers.web.max_threads"]),
        (12, &"more".into(), &3.into())
    );
    assert_eq!(points[9]["result"], sandbox.json("run s.toml --variant more --set servers.web.max_threads=3"));
    assert!(points[0]["invalid"].as_str().unwrap().contains("less than 1") && points[0].get("result").is_none());
    assert_eq!(sandbox.json("sweep s.toml --variant more")["points"].as_array().unwrap()[..], points[6..]);

    let crowded = sandbox.json("sweep s.toml --set servers.web.default_queue=unlimited --max-in-flight 200");
    assert!(
        crowded["points"][1]["invalid"].as_str().unwrap().contains("is growing")
            && crowded["points"][5]["result"].is_object()
    );
    sandbox.run("sweep s.toml --set requests.r.url=x").fails(2, &["not a URL's path"]);
}

#[test]
fn merged_shards_are_the_plain_sweep_and_nothing_else_merges() {
    let sandbox = study();
    sandbox.run("sweep s.toml --out plain").ok();
    (0..3).for_each(|index| _ = sandbox.run(&format!("sweep s.toml --shard {index}/3 --out part{index}")).ok());
    sandbox.run("merge part2 part0 part1 --out merged").ok();
    assert!(sandbox.files("merged") == sandbox.files("plain"));

    sandbox.run("merge part0 part2").fails(2, &["missing: 1/3"]);
    sandbox.run("merge part0 part1 part2 part1").fails(2, &["1/3 is repeated"]);
    for flags in ["--shard 2/3 --set run.seed=2", "--shard 2/4"] {
        sandbox.run(&format!("sweep s.toml {flags} --out foreign")).ok();
        sandbox.run("merge part0 part1 foreign").fails(2, &["foreign is foreign"]);
    }
    let whole = sandbox.read("part1/points.jsonl");
    sandbox.write("part1/points.jsonl", &whole[..whole.len() - 9]);
    sandbox.run("merge part0 part1 part2").fails(2, &["damaged"]);
    sandbox.write("part1/points.jsonl", whole.replacen(r#""offered":"#, r#""offered":1"#, 1));
    sandbox.run("merge part0 part1 part2").fails(2, &["damaged"]);
    sandbox.run("sweep s.toml --shard 3/3").fails(2, &["I from 0"]);
}

#[test]
fn a_killed_sweep_resumes_to_the_same_bytes_unless_something_changed() {
    let sandbox = study();
    let command = "sweep s.toml --no-plots --set run.duration=10m";
    sandbox.run(&format!("{command} --out plain")).ok();
    let line = format!("{command} --out out --jobs 1");
    let mut child = sandbox
        .command(&line.split(' ').collect::<Vec<_>>())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let journal = || std::fs::read_to_string(sandbox.path("out/.threadsim-partial.jsonl")).unwrap_or_default();
    while journal().lines().count() < 4 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    child.kill().unwrap();
    child.wait().unwrap();
    // As if the kill had come in the middle of a line, however late it came in fact.
    let plain = sandbox.read("plain/points.jsonl");
    let saved = if journal().is_empty() { plain.split_inclusive('\n').take(4).collect() } else { journal() }
        + "{\"index\":11,\"poi";
    let resume_from = |saved: &str, flags: &str| {
        sandbox.write("out/.threadsim-partial.jsonl", saved);
        sandbox.run(&format!("{command} --out out --resume {flags}"))
    };
    resume_from(&saved, "--set run.seed=2").fails(2, &["cannot resume", "differ"]);
    resume_from(&saved.replacen(env!("CARGO_PKG_VERSION"), "0.0.1", 1), "").fails(2, &["threadsim 0.0.1"]);
    assert!(!resume_from(&saved, "").ok().stderr.contains("with 0 of"));
    assert!(sandbox.files("out") == sandbox.files("plain"));
    sandbox.write("data/t.csv", "time_s\n3\n");
    sandbox.run(&format!("{command} --out out --resume")).fails(2, &["cannot resume"]);
}

#[test]
fn a_folder_that_is_being_written_refuses_a_second_command_until_the_first_is_gone() {
    let sandbox = study();
    let endless = ["sweep", "s.toml", "--out", "out", "--jobs", "1", "--set", "run.duration=300h"];
    let mut first = sandbox.command(&endless).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.path("out/.threadsim-partial.jsonl").exists() && first.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let others = ["sweep s.toml --out out", "run s.toml --out out"].map(|line| sandbox.run(line));
    first.kill().unwrap();
    first.wait().unwrap();
    others.into_iter().for_each(|other| _ = other.fails(2, &["is locked"]));
    sandbox.run("sweep s.toml --out out --no-plots").ok();
    assert!(!sandbox.files("out").contains_key(".threadsim-lock"));
}

/// The files under `format-1` were written by the first release. They must never be changed.
#[test]
fn format_1_scenarios_summaries_and_shards_still_open_whole() {
    let stored = |name: &str| project("tests/fixtures/format-1").join(name).to_str().unwrap().to_owned();
    let read = |name: &str| {
        serde_json::from_str::<serde_json::Value>(&std::fs::read_to_string(stored(name)).unwrap()).unwrap()
    };
    let sandbox = Sandbox::new();
    let summary: threadsim::Summary = serde_json::from_value(read("summary.json")).unwrap();
    assert_contains(&serde_json::to_value(summary).unwrap(), &read("summary.json"));

    let fresh = sandbox.run_args(&["run", &stored("every-key.toml"), "--json", "--no-plots"]).ok().json();
    let keys = |summary: &serde_json::Value, table: &str| {
        summary[table].as_object().unwrap().keys().cloned().collect::<Vec<_>>()
    };
    for table in ["limits", "requests", "traffic", "slos"] {
        assert_eq!(keys(&fresh, table), keys(&read("summary.json"), table));
    }
    sandbox.run_args(&["check", &stored("shard-0/scenario.toml")]).ok();
    let merged = sandbox.run_args(&["merge", &stored("shard-0"), &stored("shard-1"), "--json"]).ok().json();
    assert_contains(&merged["points"][0], &read("shard-0/summary.json")["points"][0]);
    assert_contains(&merged["points"][1], &read("shard-1/summary.json")["points"][0]);

    sandbox.write("newer/points.jsonl", "{\"format\":2}\n");
    sandbox.run("merge newer").fails(2, &["newer threadsim"]);
    let mut newer = read("summary.json");
    newer["format"] = 2.into();
    assert!(serde_json::from_value::<threadsim::Summary>(newer).unwrap_err().to_string().contains("newer"));
}

/// The same for the keys and fields that version 0.2 added.
#[test]
fn the_scenario_and_summary_of_version_0_2_still_open_whole() {
    let stored = |name: &str| project("tests/fixtures/version-0.2").join(name).to_str().unwrap().to_owned();
    let json: serde_json::Value =
        serde_json::from_str(&std::fs::read_to_string(stored("summary.json")).unwrap()).unwrap();
    let summary: threadsim::Summary = serde_json::from_value(json.clone()).unwrap();
    assert_contains(&serde_json::to_value(summary).unwrap(), &json);

    let fresh = Sandbox::new().run_args(&["run", &stored("every-key.toml"), "--json", "--no-plots"]).ok().json();
    for table in ["limits", "requests", "traffic", "slos", "servers", "breakers", "limiters", "events"] {
        assert!(fresh[table].as_object().unwrap().keys().eq(json[table].as_object().unwrap().keys()), "{table}");
    }
}

/// Later versions may add fields, but must keep each stored one.
fn assert_contains(now: &serde_json::Value, stored: &serde_json::Value) {
    match stored {
        serde_json::Value::Object(fields) => fields.iter().for_each(|(key, value)| assert_contains(&now[key], value)),
        serde_json::Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_contains(&now[index], item))
        }
        _ => assert_eq!(now, stored),
    }
}
