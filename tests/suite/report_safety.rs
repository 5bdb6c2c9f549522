//! Hostile and very long names stay text in every output, and reports stand alone.

use crate::support::{Sandbox, project};
use std::{fs, net::TcpListener, process::Command};
use unicode_width::UnicodeWidthStr;

const COMMANDS: [&str; 7] = ["run", "sweep", "compare", "compare --sharing", "size", "headroom", "stress"];

fn hostile() -> Sandbox {
    Sandbox::with(&fs::read_to_string(project("tests/fixtures/report/hostile.toml")).unwrap())
}

#[track_caller]
fn assert_inert(text: &str, place: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{place} can steer a terminal");
}

#[track_caller]
fn assert_fits(text: &str) {
    assert_eq!(text.lines().find(|line| line.width() > 100), None);
}

#[test]
fn hostile_names_stay_text_in_every_output() {
    let sandbox = hostile();
    for command in ["check"].into_iter().chain(COMMANDS) {
        let out = if command == "check" { "" } else { "--out out" };
        // Forced colour keeps the escapes that would otherwise be stripped along with threadsim's own.
        let line = format!("{command} s.toml {out}");
        let coloured = format!("{line} {}", if out.is_empty() { "" } else { "--no-plots" });
        let coloured = sandbox
            .command(&coloured.split_whitespace().collect::<Vec<_>>())
            .env("CLICOLOR_FORCE", "1")
            .output()
            .unwrap();
        assert!(!String::from_utf8([coloured.stdout, coloured.stderr].concat()).unwrap().contains("\u{1b}[2J"));

        let done = sandbox.run(&line).ok();
        assert_fits(&done.stdout);
        assert_inert(&(done.stdout + &done.stderr), command);
        if !out.is_empty() {
            inspect_folder(&sandbox, command);
        }
    }
}

fn inspect_folder(sandbox: &Sandbox, command: &str) {
    let files = sandbox.files("out");
    for (name, bytes) in &files {
        let (place, text) = (format!("{name} of {command}"), String::from_utf8_lossy(bytes));
        assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)), "{place}");
        // Between Markdown's fences everything is text already.
        let text = if name.ends_with(".md") {
            text.split("\n```\n").step_by(2).collect::<Vec<_>>().join("\n").into()
        } else {
            text
        };
        match name.rsplit_once('.').unwrap() {
            (_, "csv") => {
                for record in csv::ReaderBuilder::new().has_headers(false).from_reader(&bytes[..]).records() {
                    let is_formula =
                        |cell: &&str| cell.starts_with(['=', '+', '-', '@']) && cell.parse::<f64>().is_err();
                    assert_eq!(record.unwrap().iter().find(is_formula), None, "{place}");
                }
            }
            (stem, "svg") => {
                roxmltree::Document::parse(&text).unwrap();
                assert!(files[&format!("{stem}.png")].starts_with(b"\x89PNG"), "{place}");
            }
            (_, "html") => assert!(text.contains("&lt;script&gt;alert(1)") && text.contains("注文処理"), "{place}"),
            (_, "md") => {
                assert!(text.contains("&lt;script&gt;alert(1)"), "{place}");
                assert!(!["[c](d)", "![x]", "http://", "*b*"].iter().any(|markup| text.contains(markup)), "{place}");
                let bars = |row: &str| row.replace(r"\|", "").matches('|').count();
                for table in text.split("\n\n").filter(|block| block.starts_with('|')) {
                    assert!(table.lines().all(|row| bars(row) == bars(table.lines().next().unwrap())), "{table}");
                }
            }
            _ => continue,
        }
        assert_inert(&text, &place);
        assert!(name.ends_with("csv") || !text.contains("<script") && !text.contains("<img"), "{place}");
    }
}

/// `types` request types, spread over `servers` servers of two instances.
pub fn crowded(types: usize, servers: usize) -> String {
    let server = |i| {
        format!("servers.web{i} = {{ count = 2, max_threads = 4, apps.app{i} = {{ max_threads = 2, queue = 2 }} }}\n")
    };
    let request =
        |i| format!("requests.'注文_type_{i}' = {{ url = '/app{}', service = '{}ms' }}\n", i % servers, 20 + i % 99);
    let mix: Vec<_> = (0..types).map(|i| format!("'注文_type_{i}' = 1")).collect();
    let head = format!(
        "run = {{ duration = '10s', replications = 3 }}\ntraffic.users = {{ rate = '600/s', mix = {{ {} }} }}\n",
        mix.join(", ")
    );
    [head].into_iter().chain((0..servers).map(server)).chain((0..types).map(request)).collect()
}

#[test]
fn thousands_of_names_are_summarised() {
    let sandbox = Sandbox::with(&crowded(2000, 500));
    let text = sandbox.run("run s.toml --out out").ok().stdout;
    assert_fits(&text);
    assert!(text.lines().count() < 100 && text.contains("16 of 2,000"), "{text}");
    assert!(sandbox.read("out/report.html").len() < 1_000_000);
    assert_eq!(sandbox.read("out/stats.csv").matches("\nrequest,").count(), 2000);
}

#[test]
#[ignore = "needs Chromium, on PATH or in $CHROMIUM"]
fn reports_fetch_nothing_and_fit_the_screen_in_chromium() {
    let sandbox = hostile();
    sandbox.write("crowded.toml", crowded(50, 20));
    let lines = COMMANDS.map(|command| format!("{command} s.toml")).into_iter().chain(["run crowded.toml".into()]);
    let mut pages = Vec::new();
    for (i, line) in lines.enumerate() {
        sandbox.run(&format!("{line} --out out")).ok();
        // Without its policy, which would block a request before it could be seen.
        sandbox.write(&format!("{i}.html"), sandbox.read("out/report.html").replace("Content-Security-Policy", ""));
        pages.push(format!("{i}.html"));
    }

    // A page that does fetch something shows that the probe would notice.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let image = format!("http://{}/image", server.local_addr().unwrap());
    std::thread::spawn(move || server.incoming().for_each(drop));
    sandbox.write("control.html", format!("<img src='{image}'>"));
    fs::copy(project("tests/fixtures/report/probe.html"), sandbox.path("probe.html")).unwrap();

    let mut chromium = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--hide-scrollbars"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]);
    chromium.arg(format!("--user-data-dir={}", sandbox.path("profile").display()));
    if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout.trim_ascii() == b"0") {
        chromium.arg("--no-sandbox");
    }
    let probe = format!("file://{}?control.html,{}", sandbox.path("probe.html").display(), pages.join(","));
    let output = chromium.args(["--allow-file-access-from-files", "--dump-dom", &probe]).output().expect("Chromium");
    let found = String::from_utf8(output.stdout).unwrap();
    let findings = found.split("</pre>").next().unwrap();
    assert!(findings.contains(&format!("control.html at 390: [fetched {image}]")), "{findings}");
    for (page, width) in pages.iter().flat_map(|page| [(page, 1280), (page, 390)]) {
        assert!(findings.contains(&format!("{page} at {width}: []")), "{findings}");
    }
}

#[test]
fn many_balancers_do_not_crowd_the_servers_out_of_the_flow_diagram() {
    let sandbox = Sandbox::with(&crowded(20, 20));
    sandbox.run("run s.toml --out out").ok();
    let flow = sandbox.read("out/flow.svg");
    assert!((0..20).all(|server| flow.contains(&format!("web{server} "))) && !flow.contains("balancer"));
}
