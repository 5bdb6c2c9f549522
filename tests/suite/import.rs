//! `import` gives the limits that a server's files set, and never their passwords.

use crate::support::{Sandbox, fixture, warning_codes};
use serde_json::{Value, json};

/// The JSON of the import, and that of `check` on its scenario.
fn import(sandbox: &Sandbox, arguments: &[&str]) -> (Value, Value) {
    (sandbox.json_args(&[&["import", "--force"], arguments].concat()), sandbox.json_args(&["check", "scenario.toml"]))
}

/// Maximum, dedicated and queue, then the most that it can run.
fn limits(checked: &Value, name: &str) -> Value {
    ["max_threads", "dedicated_threads", "queue", "effective_threads"]
        .iter()
        .map(|key| checked["limits"][name][key].clone())
        .collect()
}

/// Threads, queue, connections and backlog.
fn container(checked: &Value) -> Value {
    let server = &checked["servers"][0];
    json!([
        server["container"]["max_threads"],
        server["container"]["queue"],
        server["max_connections"],
        server["backlog"]
    ])
}

fn fixture_text(name: &str) -> String {
    std::fs::read_to_string(fixture(&format!("config/{name}"))).unwrap()
}

#[test]
fn the_vendors_set_up_for_four_applications_gives_its_limits() {
    let (imported, checked) = import(&Sandbox::new(), &[&fixture("config/cosminexus-applications")]);
    assert_eq!(container(&checked), json!([10, 10, 50, 511]));
    assert_eq!([limits(&checked, "web-1/A"), limits(&checked, "web-1/B")], [json!([3, 1, 5, 3]), json!([3, 2, 10, 3])]);
    assert_eq!(
        (&checked["limits"]["web-1"]["shared_threads"], checked["limits"].as_object().unwrap().len()),
        (&json!(7), 3)
    );
    assert_eq!(warning_codes(&imported), ["unconfirmed_default"]);
    assert!(
        imported["assumed"].to_string().contains("backlog = 511") && imported["ignored"].to_string().contains("30s")
    );
}

#[test]
fn the_vendors_set_up_for_url_groups_gives_its_limits() {
    let (_, checked) = import(&Sandbox::new(), &[&fixture("config/cosminexus-groups")]);
    assert_eq!(container(&checked), json!([8, 5, 40, 511]));
    let levels = ["web-1/A", "web-1/A/health", "web-1/A/pdf"].map(|name| limits(&checked, name));
    assert_eq!(levels, [json!([7, 3, 5, 7]), json!([1, 1, 1, 1]), json!([3, 2, 5, 3])]);
    assert_eq!(["web-1", "web-1/A"].map(|name| checked["limits"][name]["shared_threads"].clone()), [5, 4]);
}

#[test]
fn property_files_give_a_shared_schedule_queue() {
    let (_, checked) = import(&Sandbox::new(), &[&fixture("config/cosminexus-ctm"), "--count", "2"]);
    let queue = &checked["schedule_queues"][0];
    assert_eq!(
        json!([queue["name"], queue["beans"], queue["threads"], queue["queue"]]),
        json!(["ctm/ORDERS", ["Order"], 8, 50])
    );
}

#[test]
fn tomcat_takes_the_executors_threads_and_not_accept_count_for_its_queue() {
    let sandbox = Sandbox::new();
    assert_eq!(container(&import(&sandbox, &[&fixture("config/tomcat/server.xml")]).1), json!([200, 50, 2000, 100]));
    sandbox.write(
        "two.xml",
        r#"<Server><Service><Executor name="unused" maxThreads="9"/>
        <Connector port="80" maxThreads="${threads:-30}" acceptCount="7" maxConnections="-1"/>
        <Connector port="8009" useVirtualThreads="true" maxThreads="5" maxConnections="600"/></Service></Server>"#,
    );
    let (imported, checked) = import(&sandbox, &["two.xml"]);
    assert_eq!(
        (container(&checked), warning_codes(&imported)),
        (json!([30, null, null, 7]), vec!["several_connectors"])
    );
    let (imported, checked) = import(&sandbox, &["two.xml", "--port", "8009"]);
    assert_eq!(
        (container(&checked), warning_codes(&imported)),
        (json!([600, null, 600, 100]), vec!["virtual_threads"])
    );
}

#[test]
fn spring_follows_profiles_anchors_and_the_order_of_files() {
    let (sandbox, yaml) = (Sandbox::new(), fixture("config/spring/application.yml"));
    let (_, checked) = import(&sandbox, &[&yaml]);
    assert_eq!((container(&checked), &checked["pools"][0]["size"]), (json!([50, null, 8192, 30]), &json!(16)));
    assert_eq!(container(&import(&sandbox, &[&yaml, "--profile", "production"]).1), json!([120, 40, 8192, 30]));
    assert!(sandbox.read("scenario.toml").contains(r#"timeout = "2.5s""#));

    sandbox.write("application.yaml", "usual: &usual {max-connections: 70, accept-count: 1}\nserver:\n  tomcat:\n    accept-count: 2\n    <<: *usual\n");
    sandbox.write(
        "application.properties",
        "server.tomcat.max-threads = 10\n#---\nspring.config.activate.on-profile=dev\nserver.tomcat.threads.max=1\n",
    );
    sandbox.write("application-big.properties", "server.tomcat.max_connections: 90\n");
    assert_eq!(
        container(&import(&sandbox, &["application.properties", "application.yaml"]).1),
        json!([10, null, 70, 2])
    );
    assert_eq!(
        container(&import(&sandbox, &["application-big.properties", "application.yaml"]).1),
        json!([200, null, 90, 2])
    );
}

#[test]
fn files_saved_on_windows_or_in_shift_jis_give_the_clean_result() {
    let sandbox = Sandbox::new();
    let (xml, properties) =
        (fixture_text("cosminexus-groups/cosminexus.xml"), fixture_text("cosminexus-groups/usrconf.properties"));
    let (xml, properties) = (xml.replace(">pdf<", ">帳票<"), properties.split_once('\n').unwrap().1.to_owned());
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n"));
    let utf16 = |text: &str| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    let shift_jis = |text: &str| encoding_rs::SHIFT_JIS.encode(&text.replace("UTF-8", "Shift_JIS")).0.into_owned();
    for (xml, properties) in [
        (windows(&xml).into_bytes(), windows(&properties).into_bytes()),
        (utf16(&xml), utf16(&properties)),
        (shift_jis(&xml), shift_jis(&format!("# 設定表\n{properties}"))),
    ] {
        sandbox.write("cosminexus.xml", xml);
        sandbox.write("usrconf.properties", properties);
        let (_, checked) = import(&sandbox, &["cosminexus.xml", "usrconf.properties"]);
        assert_eq!(
            (container(&checked), limits(&checked, "web-1/A/帳票")),
            (json!([8, 5, 40, 511]), json!([3, 2, 5, 3]))
        );
    }
}

#[test]
fn no_password_reaches_the_scenario_or_the_terminal() {
    let sandbox = Sandbox::new();
    for config in ["tomcat", "spring", "cosminexus-applications"] {
        for json in [&[][..], &["--json"]] {
            let output = sandbox
                .command(&[&["import", &fixture(&format!("config/{config}")), "--force"], json].concat())
                .output()
                .unwrap();
            let all = [output.stdout, output.stderr, sandbox.read("scenario.toml").into()].concat();
            assert!(output.status.success() && !String::from_utf8_lossy(&all).contains("s3cret"), "{config}");
        }
    }
}

#[test]
fn a_faulty_file_gets_its_line_and_cause_but_no_password() {
    let sandbox = Sandbox::new();
    let bomb: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    for (name, text, parts) in [
        (
            "server.xml",
            r#"<Server><Connector keystorePass="s3cret" maxThreads="0"/></Server>"#,
            ["server.xml:1", "maxThreads"],
        ),
        ("server.xml", "<Server>\n<Connector keystorePass=\"a&s3cret;\"/></Server>", ["server.xml:2", "&amp;"]),
        ("server.xml", r#"<Server><Connector executor="s3cret"/></Server>"#, ["server.xml:1", "no <Executor>"]),
        ("server.xml", "<Server>\n<Service>", ["server.xml:2", "ends early"]),
        ("server.xml", &"<Server>".repeat(200_000), ["server.xml:1", "ends early"]),
        ("server.xml", r#"<!DOCTYPE Server [<!ENTITY a "s3cret">]><Server/>"#, ["server.xml:1", "entities"]),
        ("application.yml", "server:\n  port: 1\n   password: s3cret\n", ["application.yml:3", "YAML"]),
        ("application.yml", &format!("a0: &a0 s3cret\n{bomb}"), ["application.yml:", "limit"]),
        (
            "application.properties",
            "server.tomcat.threads.max=20\\\npassword=s3cret\n",
            ["properties:1", "whole number"],
        ),
        ("application.properties", "\nserver.tomcat.threads.max=${MAX}\n", ["properties:2", "placeholder"]),
        ("usrconf.properties", "password=s3cret\\users\n", ["properties:1", r"write \\"]),
        ("usrconf.properties", "", ["usrconf.properties", "empty"]),
        ("notes.txt", "s3cret", ["notes.txt", "no server's configuration"]),
        ("a.xml", &fixture_text("cosminexus-groups/cosminexus.xml").replace(">7<", ">2<"), ["a.xml:10", "dedicated"]),
    ] {
        sandbox.write(name, text);
        let message = sandbox.refusal(&["import", name]);
        assert!(parts.iter().all(|part| message.contains(part)) && !message.contains("s3cret"), "{message}");
    }
    assert!(!sandbox.path("scenario.toml").exists());
}
