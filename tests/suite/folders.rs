//! Result folders: the same bytes however they were made, and nothing lost.

use crate::support::{Sandbox, project};
use std::{io::Read, process::Stdio};

pub const STUDY: &str = "run = { duration = '20s', replications = 5, max_replications = 100 }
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
    // `log` is a run that lists its requests. That is sequential, so it cannot stand for `run`.
    for name in ["run", "log", "sweep", "compare", "size", "headroom"] {
        let results = [1, 2, 16].map(|jobs| {
            let command = if name == "log" { format!("run --requests log{jobs}/requests.csv") } else { name.into() };
            let stdout = sandbox.run(&format!("{command} s.toml --jobs {jobs} --out {name}{jobs} --json")).ok().stdout;
            assert_eq!(stdout, sandbox.read(&format!("{name}{jobs}/summary.json")));
            sandbox.files(&format!("{name}{jobs}"))
        });
        assert!(results[0].contains_key("report.html") && results[0].keys().any(|name| name.ends_with(".png")));
        assert!(results[0] == results[1] && results[0] == results[2], "{name}");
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
    for command in
        "run check sweep compare size headroom fit calibrate import export merge init schema completions".split(' ')
    {
        assert!(sandbox.run(&format!("{command} --help")).ok().stdout.contains("Example"), "{command}");
        assert!(completions.contains(command));
    }
    let schema = sandbox.run("schema").ok().json();
    let manual = std::fs::read_to_string(project("docs/scenario.md")).unwrap();
    // A key counts only as a whole word of code, since `at` and `for` are in every other sentence.
    let code = manual.split('`').skip(1).step_by(2).flat_map(str::lines).filter_map(|line| line.split('#').next());
    let words: Vec<&str> = code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_')).collect();
    for table in schema["definitions"].as_object().unwrap().values().chain([&schema]) {
        for (key, help) in table["properties"].as_object().into_iter().flatten() {
            assert!(help["description"].is_string(), "{key} has no help");
            assert!(words.contains(&key.as_str()), "{key} is not in the manual");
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

#[test]
fn no_command_removes_or_replaces_what_it_reads() {
    let sandbox = study();
    sandbox.json("size s.toml --out r");
    let before = sandbox.files("r");
    sandbox.run("export r/sized.toml --to tomcat --out r").fails(2, &["holds a simulation's results"]);
    sandbox.run("size r/sized.toml --out r --max-in-flight 3").fails(2, &["r/sized.toml would be written over"]);
    sandbox.run("run r/scenario.toml --set run.seed=5 --out r").fails(2, &["r/scenario.toml would be written over"]);
    sandbox.write("data/u.csv", "time_s\n3\n");
    sandbox.write(
        "two.toml",
        STUDY.replace("recorded.trace", "a.trace = 'data/u.csv', b.trace = 'r/trace-1.csv', c.trace"),
    );
    sandbox.run("run two.toml --out r --max-in-flight 3").fails(2, &["r/trace-1.csv would be written over"]);
    assert!(sandbox.files("r") == before);

    for input in ["r/sized.toml", "./r/../r/sized.toml"] {
        sandbox.json(&format!("run {input} --out r"));
        assert_eq!(sandbox.files("r")["sized.toml"], before["sized.toml"]);
    }
    let summary = sandbox.read("r/summary.json");
    sandbox.json("run r/scenario.toml --out r");
    assert_eq!(sandbox.read("r/summary.json"), summary);

    (0..2).for_each(|index| _ = sandbox.run(&format!("sweep s.toml --shard {index}/2 --out part{index}")).ok());
    let shard = sandbox.files("part1");
    sandbox.run("merge part0 part1 --out part1 --no-plots").fails(2, &["points.jsonl would be written over"]);
    assert!(sandbox.files("part1") == shard);
}

#[test]
fn studies_replace_each_other_but_not_an_export() {
    let sandbox = study();
    ["run s.toml --out both", "sweep s.toml --out both", "sweep s.toml --out one"]
        .iter()
        .for_each(|line| _ = sandbox.run(line).ok());
    assert!(sandbox.files("both") == sandbox.files("one"));

    sandbox.json("export s.toml --to tomcat --out conf");
    let before = sandbox.files("conf");
    sandbox.run("run s.toml --out conf").fails(2, &["conf holds exported configuration"]);
    assert!(sandbox.files("conf") == before);
}

#[test]
fn an_edited_file_is_never_removed_and_only_data_is_replaced() {
    let sandbox = study();
    sandbox.json("export s.toml --to tomcat --out conf");
    sandbox.write("conf/server.xml", "mine");
    sandbox.run("export s.toml --to tomcat --out conf").fails(2, &["conf/server.xml", "has been edited"]);
    assert!(sandbox.run("export s.toml --to spring --out conf").ok().stderr.contains("Kept conf/server.xml"));
    assert_eq!(sandbox.read("conf/server.xml"), "mine");

    sandbox.json("size s.toml --out r");
    let before = sandbox.files("r");
    sandbox.write("r/summary.json", "{}");
    sandbox.json("size s.toml --out r");
    assert!(sandbox.files("r") == before);
    sandbox.write("r/sized.toml", "# mine");
    // Had it simulated first, the limit on requests in flight would have been reported.
    sandbox.run("size s.toml --out r --max-in-flight 3").fails(2, &["r/sized.toml", "has been edited"]);
    sandbox.json("run s.toml --out r");
    assert_eq!(sandbox.read("r/sized.toml"), "# mine");
    sandbox.write("r/scenario.toml", "# mine");
    sandbox.run("run s.toml --out r --max-in-flight 3").fails(2, &["r/scenario.toml", "has been edited"]);
}

#[test]
fn a_result_that_was_half_replaced_is_still_known_as_ours() {
    let sandbox = study();
    (1..=3).for_each(|seed| _ = sandbox.json(&format!("run s.toml --set run.seed={seed} --out r{seed}")));
    // An interrupted command leaves a list of both versions, and either version of each file.
    let both = sandbox.read("r1/.threadsim-files") + &sandbox.read("r2/.threadsim-files").replace("# study\n", "");
    for folder in ["r1", "r2"] {
        sandbox.write(&format!("{folder}/.threadsim-files"), &both);
        sandbox.json(&format!("run s.toml --set run.seed=3 --out {folder}"));
        assert!(sandbox.files(folder) == sandbox.files("r3"));
    }
}

#[test]
fn the_requests_file_takes_no_name_of_the_result() {
    let sandbox = study();
    sandbox.run("run s.toml --out r").ok();
    let before = sandbox.files("r");
    for name in before.keys() {
        for folder in ["r", "new"] {
            sandbox.run(&format!("run s.toml --out {folder} --requests data/../{folder}/{name}")).fails(2, &[name]);
        }
    }
    assert!(sandbox.files("r") == before && sandbox.files("new").is_empty());
}

#[test]
#[cfg(unix)]
fn the_requests_file_may_be_a_link_or_standard_output() {
    let sandbox = study();
    sandbox.write("data/kept.csv", "mine");
    std::os::unix::fs::symlink("data/kept.csv", sandbox.path("link.csv")).unwrap();
    sandbox.run("run s.toml --requests link.csv --max-in-flight 3").fails(3, &["in flight"]);
    assert_eq!(sandbox.read("data/kept.csv"), "mine");
    let offered = sandbox.json("run s.toml --requests link.csv")["total"]["offered"].clone();
    let rows = sandbox.read("data/kept.csv");
    assert!(sandbox.path("link.csv").is_symlink() && offered == rows.lines().count() - 1);

    let args = ["run", "s.toml", "--no-plots", "--requests", "/dev/stdout"];
    let piped = sandbox.run_args(&args).ok().stdout;
    assert!(piped.starts_with(&rows));
    let log = std::fs::File::options().append(true).open(sandbox.path("data/kept.csv")).unwrap();
    assert!(sandbox.command(&args).stdout(log).output().unwrap().status.success());
    assert!(sandbox.read("data/kept.csv") == rows + &piped);
}

#[test]
fn the_draft_of_a_killed_run_is_cleared_but_not_that_of_a_live_one() {
    let sandbox = study();
    sandbox.write("rows/notes.txt", "mine");
    let sizes = || std::fs::read_dir(sandbox.path("rows")).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    let long = ["run", "s.toml", "--set", "run.duration=24h", "--out", "long", "--requests", "rows/r.csv"];
    let mut child = sandbox.command(&long).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while sizes().sum::<u64>() < 1000 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let beside = sandbox.run("run s.toml --no-plots --requests rows/r.csv");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!((beside.status, sizes().count()), (0, 3));
    sandbox.json("run s.toml --requests rows/r.csv");
    assert_eq!(sandbox.files("rows").into_keys().collect::<Vec<_>>(), ["notes.txt", "r.csv"]);
}
