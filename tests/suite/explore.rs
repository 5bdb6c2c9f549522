//! `explore`: who may ask, what the answers are, and the page in Chromium.

use crate::{
    report_safety::crowded,
    support::{Sandbox, project},
};
use serde_json::{Value, json};
use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::{Child, Command, Stdio},
};

const SMALL: &str = "
run = { duration = '2m', replications = 6 }
servers.web = { max_threads = 8, default_queue = 20 }
requests.page = { url = '/', service = { dist = 'exponential', mean = '100ms' } }
traffic.users.rate = '35/s'
slos.all = { p99 = '700ms', error_rate = '1%' }
";
const THREADS: &str = "servers.web.max_threads";

/// The command, serving `s.toml` until it is dropped.
struct Explorer {
    sandbox: Sandbox,
    process: Child,
    url: String,
    host: String,
    token: String,
}

impl Drop for Explorer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

impl Explorer {
    fn of(text: &str) -> Self {
        Self::start(Sandbox::with(text), &[])
    }

    fn start(sandbox: Sandbox, flags: &[&str]) -> Self {
        let command = sandbox.command(&[&["explore", "s.toml", "--no-open", "--jobs", "2"], flags].concat());
        Self::spawn(sandbox, command)
    }

    fn spawn(sandbox: Sandbox, mut command: Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next().expect("no URL").unwrap();
        let ["http:", "", host, token, ""] = url.split('/').collect::<Vec<_>>()[..] else { panic!("{url}") };
        Self { sandbox, process, host: host.into(), token: token.into(), url }
    }

    /// The status, and the headers and body together.
    fn send(&self, start: &str, headers: &str, body: &str) -> (u16, String) {
        let (mut stream, mut answer) = (TcpStream::connect(&self.host).unwrap(), String::new());
        let rest = format!("Connection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(format!("{start} HTTP/1.1\r\n{headers}\r\n{rest}").as_bytes()).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        (answer[9..12].parse().unwrap(), answer)
    }

    fn post(&self, path: &str, body: &str) -> (u16, String) {
        let (status, answer) =
            self.send(&format!("POST /{}/{path}", self.token), &format!("Host: {}", self.host), body);
        (status, answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    #[track_caller]
    fn ask(&self, path: &str, mut question: Value) -> Value {
        question["page"] = "test".into();
        let (status, body) = self.post(path, &question.to_string());
        assert_eq!(status, 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    fn set(&self, settings: Value) -> Value {
        self.ask("state", json!({ "settings": settings }))
    }

    /// The first view in which nothing is left to do, or null once the file has changed.
    fn wait(&self) -> Value {
        self.wait_until(|view| view["is_busy"] == false)
    }

    fn wait_until(&self, is_done: impl Fn(&Value) -> bool) -> Value {
        let mut seen = json!(0);
        loop {
            let view = self.ask("view", json!({ "seen": seen, "drawn": 0, "width": 900 }));
            if view.is_null() || is_done(&view) {
                return view;
            }
            seen = view["revision"].clone();
        }
    }

    /// The settled result of valid settings, and the command that should give the same.
    #[track_caller]
    fn settle(&self, settings: Value) -> (Value, String) {
        let reply = self.set(settings);
        let command = reply["accepted"]["command"].as_str().unwrap_or_else(|| panic!("{}", reply["problem"]));
        (self.wait()["result"]["live"].clone(), command.into())
    }

    fn download(&self, what: &str, settings: &Value) -> String {
        self.ask(what, json!({ "settings": settings }))["text"].as_str().unwrap().into()
    }

    /// Runs a command as a shell would, and gives the report that it writes.
    #[cfg(unix)]
    fn report_of(&self, command: &str) -> String {
        let line = format!("threadsim() {{ \"$0\" \"$@\" --out out; }}; {command}");
        let mut shell = Command::new("sh");
        let output = shell.args(["-c", &line, env!("CARGO_BIN_EXE_threadsim")]).current_dir(self.sandbox.path(""));
        let output = output.output().unwrap();
        assert!(output.status.success(), "{command}\n{}", String::from_utf8_lossy(&output.stderr));
        self.sandbox.read("out/report.html")
    }

    fn in_chromium(&self, story: &str) {
        let mut node = Command::new("node");
        node.arg(project("tests/browser/explore.mjs")).args([story, &self.url]).current_dir(self.sandbox.path(""));
        let output = node.output().expect("Node.js");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

/// Everything from the verdict to the command at the end, which names another file.
#[track_caller]
fn assert_same_report(one: &str, other: &str) {
    let [one, other] = [one, other].map(|it| it.split_once("</h1>").unwrap().1.split_once("To reproduce").unwrap().0);
    let difference = one.split('<').zip(other.split('<')).find(|(a, b)| a != b);
    assert!(one == other && one.contains("p99"), "{difference:?}");
}

fn example(name: &str) -> String {
    fs::read_to_string(project(&format!("scenarios/{name}.toml"))).unwrap()
}

fn hostile() -> String {
    fs::read_to_string(project("tests/fixtures/report/hostile.toml")).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

#[test]
fn a_request_needs_the_token_and_this_host_and_origin() {
    let (explorer, other) = (Explorer::of(SMALL), Explorer::of(SMALL));
    let Explorer { host, token, .. } = &explorer;
    let port = host.strip_prefix("127.0.0.1:").unwrap();
    assert!(token.len() == 32 && *token != other.token);

    let own = format!("Host: {host}");
    let cases = [
        (200, format!("/{token}"), own.clone()),
        (200, format!("/{token}"), format!("{own}\r\nOrigin: http://{host}")),
        (200, format!("/{token}"), format!("Host: localhost:{port}")),
        (403, String::new(), own.clone()),
        (403, format!("/{}", other.token), own.clone()),
        (403, format!("/{}", &token[..31]), own.clone()),
        (403, format!("/{token}"), format!("Host: example.invalid:{port}")),
        (403, format!("/{token}"), format!("Host: 127.0.0.1.example.invalid:{port}")),
        (403, format!("/{token}"), format!("Host: {}", other.host)),
        (403, format!("/{token}"), format!("{own}\r\nOrigin: http://example.invalid")),
        (403, format!("/{token}"), format!("{own}\r\nOrigin: http://{}", other.host)),
        (403, format!("/{token}"), format!("{own}\r\nOrigin: null")),
    ];
    for (expected, prefix, headers) in cases {
        for start in [format!("GET {prefix}/"), format!("GET {prefix}/main.js"), format!("POST {prefix}/state")] {
            let (status, answer) = explorer.send(&start, &headers, r#"{ "page": "a", "settings": {} }"#);
            assert_eq!(status, expected, "{start} with {headers}");
            assert!(
                answer.contains("default-src 'none'") && !answer.contains(token) && !answer.contains("access-control")
            );
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn it_listens_on_the_loopback_address_only() {
    let explorer = Explorer::of(SMALL);
    let port: u16 = explorer.host.split_once(':').unwrap().1.parse().unwrap();
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap();
    let loopback = u32::from_ne_bytes([127, 0, 0, 1]);
    assert!(sockets.contains(&format!("{loopback:08X}:{port:04X} 00000000:0000 0A")));
}

#[test]
fn no_request_reads_a_file_or_passes_a_limit() {
    let sandbox = Sandbox::with(SMALL);
    sandbox.write("secret.csv", "time_s,request\n0,private\n");
    let explorer = Explorer::start(sandbox, &[]);
    for path in ["s.toml", "secret.csv", "../secret.csv", "%2e%2e/secret.csv"] {
        let start = format!("GET /{}/{path}", explorer.token);
        assert_eq!(explorer.send(&start, &format!("Host: {}", explorer.host), "").0, 404);
    }
    for (settings, cause) in [
        (json!({ "traffic.users.trace": "secret.csv" }), "no such control"),
        (json!({ "traffic.users": "{ trace = 'secret.csv' }" }), "no such control"),
        (json!({ "traffic.users.rate": "{ trace = 'secret.csv' }" }), "traffic.users.rate: "),
        (json!({ "traffic.users.rate": "'1/s'\ntrace = 'secret.csv'" }), "traffic.users.rate: "),
        (json!({ "variant": "secret.csv" }), "no variant"),
        (json!({ "stress": "crash:db" }), "no stress"),
        (json!({ "sharing": "maybe" }), "no way to share"),
        (json!({ "servers.web.count": "10001" }), "servers.web.count: "),
        (json!({ "run.load": "1000000000" }), "over the limit"),
    ] {
        let reply = explorer.set(settings.clone());
        let message = reply["problem"].to_string();
        assert!(message.contains(cause) && !message.contains("private"), "{message}");
        assert_eq!(explorer.post("scenario", &json!({ "page": "test", "settings": settings }).to_string()).0, 409);
    }
    assert_eq!(explorer.post("state", "{").0, 400);
    assert_eq!(explorer.post("state", &" ".repeat(300_000)).0, 413);
    let open = |page: u32| explorer.post("state", &json!({ "page": page.to_string(), "settings": {} }).to_string()).0;
    assert!((0..1000).any(|page| open(page) == 409));
}

#[test]
fn a_bad_start_is_explained() {
    let (sandbox, taken) = (Sandbox::with(SMALL), TcpListener::bind("127.0.0.1:0").unwrap());
    let port = taken.local_addr().unwrap().port();
    sandbox.run(&format!("explore s.toml --no-open --port {port}")).fails(3, &["cannot listen", "another --port"]);
    sandbox.run(&format!("explore s.toml --no-open --set {THREADS}=0")).fails(2, &[THREADS]);
    sandbox.run("explore none.toml --no-open").fails(2, &["cannot read none.toml"]);
}

#[test]
#[cfg(target_os = "linux")]
fn the_browser_gets_the_printed_url_with_the_chosen_port() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::with(SMALL);
    sandbox.write("bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n");
    fs::set_permissions(sandbox.path("bin/xdg-open"), fs::Permissions::from_mode(0o755)).unwrap();
    assert!(Command::new("mkfifo").arg(sandbox.path("opened")).status().unwrap().success());
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let mut command = sandbox.command(&["explore", "s.toml", "--port", &port]);
    command.env("PATH", sandbox.path("bin"));
    let explorer = Explorer::spawn(sandbox, command);
    assert_eq!(explorer.host, format!("127.0.0.1:{port}"));
    assert_eq!(explorer.sandbox.read("opened").trim_end(), explorer.url);
}

#[test]
fn an_invalid_setting_gets_the_usual_message_and_the_result_stays() {
    let explorer = Explorer::of(SMALL);
    let (good, _) = explorer.settle(json!({ THREADS: "9" }));
    let problem = &explorer.set(json!({ THREADS: "0", "run.load": "2" }))["problem"];
    let usual = explorer.sandbox.refusal(&["run", "s.toml", "--set", &format!("{THREADS}=0")]);
    assert!(usual.starts_with(&format!("error: {}\n", text(&problem["cause"]))), "{usual}{problem}");
    assert!(usual.ends_with(&format!("help: {}\n", text(&problem["fix"]))) && problem["control"] == THREADS);
    assert_eq!(explorer.wait()["result"]["live"], good);
}

#[test]
fn a_run_that_cannot_finish_says_why() {
    let explorer = Explorer::start(Sandbox::with(SMALL), &["--max-in-flight", "100"]);
    explorer.set(json!({ THREADS: "1", "servers.web.default_queue": "unlimited" }));
    let view = explorer.wait();
    assert!(text(&view["failure"]).contains("--max-in-flight") && view["result"].is_null(), "{view}");
    assert_eq!(explorer.settle(json!({})).0["verdict"], "met");
}

#[test]
fn an_estimate_has_no_verdict_and_no_report() {
    let explorer = Explorer::of(SMALL);
    // Too long ever to settle, and hopeless from the start.
    let settings = json!({ THREADS: "1", "run.duration": "300d", "run.replications": "100" });
    explorer.set(settings.clone());
    let live = &explorer.wait_until(|view| !view["result"].is_null())["result"]["live"];
    assert_eq!((text(&live["verdict"]), text(&live["label"])), ("pending", "Estimate"));
    let html = text(&live["html"]);
    assert!(html.contains(">not yet<") && !html.contains(">missed<") && !live.to_string().contains("is missed"));
    assert_eq!(explorer.post("report", &json!({ "page": "test", "settings": settings }).to_string()).0, 409);
}

#[test]
fn each_change_cancels_the_work_before_it() {
    let explorer = Explorer::of(SMALL);
    let (first, _) = explorer.settle(json!({}));
    // Any one of these would keep both workers busy for hours.
    for threads in 1..=100 {
        let settings = json!({ THREADS: threads.to_string(), "run.duration": "300d", "run.replications": "100" });
        assert!(explorer.set(settings)["accepted"].is_object());
    }
    assert_eq!(explorer.settle(json!({})).0, first);
    explorer.ask("leave", json!({}));
    assert!(explorer.wait().is_null());
}

#[test]
#[cfg(unix)]
#[ignore = "takes several seconds"]
fn the_command_the_scenario_and_the_report_agree() {
    let hostile_limits = json!({
        "variant": "<script>alert(1)",
        "servers.=1+1.count": "3",
        "servers.\u{1b}[2J\u{7}\u{202e}ejb.count": "3",
        "traffic.注文\nの客.rate": "5/s",
    });
    for (scenario, settings) in [
        (example("sharing"), json!({ "sharing": "separate", "run.duration": "1m", "run.load": "0.9" })),
        (SMALL.into(), json!({ "servers.web.count": "2", THREADS: "3", "sharing": "shared" })),
        (hostile(), hostile_limits),
        (SMALL.replace("replications = 6", "precision = '3%'"), json!({ "traffic.users.timeout": "500ms" })),
        (example("tomcat"), json!({ "servers.tomcat.max_threads": "9" })),
    ] {
        let (sandbox, trace) = (Sandbox::with(&scenario), "tomcat-near-saturation.csv");
        fs::copy(project("scenarios").join(trace), sandbox.path(trace)).unwrap();
        let explorer = Explorer::start(sandbox, &["--set", "run.seed=7"]);
        let (_, command) = explorer.settle(settings.clone());
        assert!(!command.contains(['\u{1b}', '\u{202e}']), "{command:?}");
        let report = explorer.download("report", &settings);
        assert_same_report(&report, &explorer.report_of(&command));
        explorer.sandbox.write("elsewhere/taken.toml", explorer.download("scenario", &settings));
        assert_same_report(&report, &explorer.report_of("threadsim run elsewhere/taken.toml"));
        assert_eq!(explorer.sandbox.read("s.toml"), scenario);
    }
}

#[test]
#[cfg(unix)]
fn each_stress_is_its_cell_of_the_failure_matrix() {
    let explorer = Explorer::of(&format!("{SMALL}stress.loads = [1, 2]\n[variants.two]\n'servers.web.count' = 2"));
    let mut settings = json!({ "variant": "two", THREADS: "3", "run.load": "1.1" });
    let reply = explorer.set(settings.clone());
    let choices = &reply["controls"].as_array().unwrap().iter().find(|it| it["id"] == "stress").unwrap()["stops"];
    assert_eq!(*choices, json!(["", "crash:web", "slow:web", "pause:web", "rollout:web"]));

    for stress in &choices.as_array().unwrap()[1..] {
        settings["stress"] = stress.clone();
        let (live, command) = explorer.settle(settings.clone());
        explorer.report_of(&command);
        let matrix: Value = serde_json::from_str(&explorer.sandbox.read("out/summary.json")).unwrap();
        let [cell] = &matrix["cells"].as_array().unwrap()[..] else { panic!("{matrix}") };
        assert_eq!((&cell["stress"], &cell["verdict"]), (stress, &live["verdict"]));
        let html = text(&live["html"]).replace(',', "");
        let p99 = format!("<b>{} ms</b>", cell["during"]["p99_ms"]["value"].as_f64().unwrap().round());
        assert!(html.contains(&p99) && !html.contains("#stress") && !html.contains("#pause"), "{stress}: {p99}");
        assert!(explorer.download("report", &settings).contains(text(stress)));
    }
}

#[test]
fn a_changed_file_is_read_again_and_a_broken_one_is_not_used() {
    let explorer = Explorer::of(SMALL);
    let save = |text: &str| {
        explorer.sandbox.write("new.toml", text);
        fs::rename(explorer.sandbox.path("new.toml"), explorer.sandbox.path("s.toml")).unwrap();
        explorer.wait_until(|_| false);
    };
    assert_eq!(explorer.settle(json!({})).0["verdict"], "met");
    save(&SMALL.replace("35/s", "350/s"));
    assert_eq!(explorer.settle(json!({})).0["verdict"], "missed");
    save("[oops");
    assert!(text(&explorer.set(json!({}))["file_problem"]).contains("s.toml:1"));
    assert_eq!(explorer.settle(json!({})).0["verdict"], "missed");
    save(&SMALL.replace("rate = '35/s'", "trace = 'late.csv'"));
    assert!(text(&explorer.set(json!({}))["file_problem"]).contains("late.csv"));
    explorer.sandbox.write("new.csv", "time_s\n1\n");
    fs::rename(explorer.sandbox.path("new.csv"), explorer.sandbox.path("late.csv")).unwrap();
    explorer.wait_until(|_| false);
    assert!(explorer.set(json!({}))["file_problem"].is_null());
}

#[test]
#[ignore = "needs Chromium, Node.js and `npm ci --prefix .ci`"]
fn in_chromium_a_limit_is_moved_pinned_compared_reloaded_and_taken_away() {
    let explorer = Explorer::of(SMALL);
    explorer.in_chromium("decide");
    let sandbox = &explorer.sandbox;
    let taken: Value = serde_json::from_str(&sandbox.read("taken.json")).unwrap();
    assert_eq!(text(&taken["flags"]), format!("--set {THREADS}=12"));

    let printed = sandbox.run("run taken.toml --out out").ok().stdout;
    let printed = printed.split_whitespace().collect::<Vec<_>>().join(" ");
    let shown: [String; 4] = serde_json::from_value(taken["shown"].clone()).unwrap();
    shown.iter().for_each(|figure| assert!(figure.contains('(') && printed.contains(figure), "{figure} in {printed}"));
    assert_same_report(&sandbox.read("taken.html"), &sandbox.read("out/report.html"));
    assert_eq!(sandbox.read("s.toml"), SMALL);
}

#[test]
#[ignore = "needs Chromium, Node.js and `npm ci --prefix .ci`"]
fn in_chromium_mistakes_drags_searches_plots_and_edits_work() {
    Explorer::of(SMALL).in_chromium("stumble");
}

#[test]
#[ignore = "needs Chromium, Node.js and `npm ci --prefix .ci`"]
fn in_chromium_names_stay_text_and_the_page_fits_the_screen() {
    for (scenario, name) in [(hostile(), "</title><script>alert(1)</script>"), (crowded(50, 20), "注文_type_49")] {
        let explorer = Explorer::of(&scenario);
        explorer.in_chromium("look");
        let shown = explorer.sandbox.read("text.txt");
        assert!(shown.contains(name) && !shown.contains(['\u{1b}', '\u{202e}']));
    }
}
