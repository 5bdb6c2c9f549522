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

fn threads(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    container(&import(sandbox, arguments).1)[0].clone()
}

#[test]
fn a_folder_gives_only_the_active_profiles_files_and_the_last_profile_wins() {
    let sandbox = Sandbox::new();
    sandbox.write("app/application.properties", "spring.profiles.active=prod\nserver.tomcat.threads.max=50");
    sandbox.write("app/application-prod.properties", "server.tomcat.threads.max=400");
    sandbox.write("app/application-test.properties", "server.tomcat.threads.max=5");
    sandbox.write("app/application-broken.yml", "a: [");
    sandbox.write("app/application_old.properties", "server.tomcat.threads.max=6");
    let (imported, checked) = import(&sandbox, &["app"]);
    assert_eq!((&container(&checked)[0], imported["files"].as_array().unwrap().len()), (&json!(400), 2));
    assert!(imported["ignored"].to_string().contains("application-test.properties: its profile is not active"));
    let chosen =
        ["test", "test,prod", "prod,test", "other"].map(|names| threads(&sandbox, &["app", "--profile", names]));
    assert_eq!(chosen, [5, 400, 5, 50]);
    assert!(sandbox.refusal(&["import", "app", "--force", "--profile", "broken"]).contains("application-broken.yml"));

    sandbox.write("app/config/application.yml", "server.tomcat.threads.max: 300");
    assert_eq!([threads(&sandbox, &["app", "--profile", "other"]), threads(&sandbox, &["app"])], [300, 400]);
    sandbox.write("app/config/application-prod.yml", "server.tomcat.threads.max: 500");
    assert_eq!(threads(&sandbox, &["app"]), 500);
}

#[test]
fn groups_and_includes_activate_further_profiles() {
    let sandbox = Sandbox::new();
    sandbox.write("app/application-big.yml", "server.tomcat.threads.max: 700");
    for (profiles, expected) in [
        ("{ active: live, group: { live: [db, prod-web] } }", 400),
        ("{ active: live, group: { live: 'db, all-big', all-big: [big, live] } }", 700),
        ("{ active: other, group: { live: [big] } }", 20),
        ("{ active: other, include: [big] }", 700),
        ("{ default: prod-web }", 400),
    ] {
        let web = "spring.config.activate.on-profile: prod-web\nserver.tomcat.threads.max: 400";
        sandbox.write(
            "app/application.yml",
            format!("spring.profiles: {profiles}\nserver.tomcat.threads.max: 20\n---\n{web}"),
        );
        assert_eq!(threads(&sandbox, &["app"]), expected, "{profiles}");
    }
}

#[test]
fn a_profile_that_maven_fills_in_is_unknown_until_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox
        .write("app/application.yml", "spring.profiles.active: @activatedProperties@\nserver.tomcat.threads.max: 50");
    sandbox.write("app/application-prod.yml", "server.tomcat.threads.max: 400");
    for (flags, expected, warnings) in [(&[][..], 50, &["unknown_profile"][..]), (&["--profile", "prod"], 400, &[])] {
        let (imported, checked) = import(&sandbox, &[&["app"], flags].concat());
        assert_eq!((&container(&checked)[0], &warning_codes(&imported)[..]), (&json!(expected), warnings));
    }
    sandbox.write("app/application.yml", "server.tomcat.threads.max: @threads@");
    assert!(sandbox.refusal(&["import", "app", "--force"]).contains("Maven"));
}

#[test]
fn a_faulty_file_in_a_folder_is_passed_over_unless_it_may_hold_limits() {
    let sandbox = Sandbox::new();
    sandbox.write("conf/server.xml", fixture_text("tomcat/server.xml"));
    let entity = r#"<!DOCTYPE a [<!ENTITY a "b">]>"#;
    let others =
        [("web.xml", format!("{entity}<web-app/>")), ("a.yml", "a: [".into()), ("big.xml", " ".repeat(2_000_001))];
    others.iter().for_each(|(name, text)| sandbox.write(&format!("conf/{name}"), text));
    let (imported, checked) = import(&sandbox, &["conf"]);
    assert_eq!(container(&checked), json!([200, 50, 2000, 100]));
    for (name, _) in others {
        assert!(imported["ignored"].to_string().contains(&format!("{name}: cannot be read")), "{name}");
    }
    sandbox.write("conf/more.xml", format!("{entity}<Connector/>"));
    assert!(sandbox.refusal(&["import", "conf", "--force"]).contains("more.xml:1"));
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
