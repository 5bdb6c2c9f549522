//! Result folders: the same bytes however they were made, and nothing lost.

use crate::support::{Sandbox, project};
use std::{io::Read, process::Stdio};

pub const STUDY: &str = "run = { duration = '20s', replications = 5 }
servers.web = { count = 2, max_threads = 4, default_queue = 8 }
requests.r = { url = '/', service = { dist = 'lognormal', mean = '100ms', cv = 1 } }
traffic = { t.rate = '50/s', recorded.trace = 'data/t.csv' }
events.e = { crash = 'web', every = { dist = 'exponential', mean = '20s' }, for = '200ms' }
slos.s = { p95 = '400ms', error_rate = '5%' }
variants = { now = {}, more = { 'run.load' = 1.2 } }
sweep.'servers.web.max_threads' = { from = 0, to = 5 }
size.vary.'servers.web.max_threads' = { from = 1, to = 20 }
";

pub fn study() -> Sandbox {
    let sandbox = Sandbox::with(STUDY);
    sandbox.write("data/t.csv", "time_s\n1\n2\n");
    sandbox
}

#[test]
fn every_file_is_the_same_on_1_2_and_16_workers() {
    let sandbox = study();
    for command in ["run", "sweep", "compare", "size", "headroom"] {
        let results = [1, 2, 16].map(|jobs| {
            let log = if command == "run" { format!("--requests run{jobs}/requests.csv") } else { String::new() };
            let stdout =
                sandbox.run(&format!("{command} s.toml --jobs {jobs} --out {command}{jobs} --json {log}")).ok().stdout;
            assert_eq!(stdout, sandbox.read(&format!("{command}{jobs}/summary.json")));
            sandbox.files(&format!("{command}{jobs}"))
        });
        assert!(results[0].contains_key("report.html") && results[0].keys().any(|name| name.ends_with(".png")));
        assert!(results[0] == results[1] && results[0] == results[2], "{command}");
    }
}

#[test]
fn the_saved_scenario_reproduces_the_result_from_anywhere() {
    let sandbox = study();
    let first = sandbox.json("run s.toml --variant more --set run.seed=7 --out first");
    std::fs::remove_file(sandbox.path("data/t.csv")).unwrap();
    assert_eq!(sandbox.json("run first/scenario.toml"), first);
}

#[test]
fn a_rerun_leaves_no_stale_plot_and_touches_no_other_file() {
    let sandbox = study();
    sandbox.write("out/notes.svg", "mine");
    sandbox.run("run s.toml --out out").ok();
    sandbox.run("run s.toml --out out --no-plots").ok();
    let pictures: Vec<String> =
        sandbox.files("out").into_keys().filter(|name| name.ends_with("g") || name.starts_with("report")).collect();
    assert_eq!(pictures, ["notes.svg"]);

    sandbox.write("mine/scenario.toml", "mine");
    sandbox.run("run s.toml --out mine").fails(2, &["did not write it"]);
    sandbox.run("run s.toml --requests data/t.csv").fails(2, &["would be written over"]);
    assert_eq!((sandbox.read("mine/scenario.toml"), sandbox.files("mine").len()), ("mine".into(), 1));
}

#[test]
fn a_failed_run_leaves_the_earlier_result_whole() {
    let sandbox = study();
    sandbox.run("run s.toml --out out --requests out/requests.csv").ok();
    let before = sandbox.files("out");
    sandbox.run("run s.toml --out out --requests out/requests.csv --max-in-flight 3").fails(3, &["in flight"]);
    assert!(sandbox.files("out") == before);
}

#[test]
fn an_unwritable_folder_is_found_before_the_simulation() {
    // Had it simulated first, the other limit would have been reported.
    study().run("run s.toml --out s.toml/out --max-in-flight 3").fails(3, &["cannot write s.toml/out"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = study();
    for args in [&["sweep", "s.toml", "--json", "--no-plots"][..], &["run", "s.toml", "--no-plots"], &["schema"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut child = sandbox.command(args).stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
        let mut stderr = String::new();
        child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        assert!(child.wait().unwrap().success(), "{stderr}");
    }
}

#[test]
fn init_writes_each_example_and_overwrites_nothing() {
    let files = std::fs::read_dir(project("scenarios")).unwrap().map(|entry| entry.unwrap().path());
    for file in files.filter(|file| file.extension().is_some_and(|ending| ending == "toml")) {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("init {}", file.file_stem().unwrap().display())).ok();
        sandbox.run("check scenario.toml").ok();
        sandbox.run("init").fails(2, &["exists already"]);
        assert_eq!(sandbox.read("scenario.toml"), std::fs::read_to_string(file).unwrap());
    }
}

#[test]
fn every_command_has_an_example_and_every_key_has_help() {
    let sandbox = Sandbox::new();
    let completions = sandbox.run("completions bash").ok().stdout;
    for command in "run check sweep compare size headroom fit import export merge init schema completions".split(' ') {
        assert!(sandbox.run(&format!("{command} --help")).ok().stdout.contains("Example"), "{command}");
        assert!(completions.contains(command));
    }
    let schema = sandbox.run("schema").ok().json();
    let manual = std::fs::read_to_string(project("docs/scenario.md")).unwrap();
    for table in schema["definitions"].as_object().unwrap().values().chain([&schema]) {
        for (key, help) in table["properties"].as_object().into_iter().flatten() {
            assert!(help["description"].is_string(), "{key} has no help");
            assert!(manual.contains(key.as_str()), "{key} is not in the manual");
        }
    }
}

#[test]
fn colour_needs_a_terminal_and_yields_to_no_color() {
    let sandbox = study();
    let is_coloured = |variables: &[&str]| {
        let mut command = sandbox.command(&["run", "gone.toml"]);
        command
            .env_remove("NO_COLOR")
            .envs(variables.iter().map(|name| (name, "1")))
            .output()
            .unwrap()
            .stderr
            .contains(&0x1b)
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(is_coloured), [false, true, false]);
}
