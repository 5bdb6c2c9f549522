//! Effective limits, derived sharing, and the rules of validity.

use crate::support::{Sandbox, warning_codes};
use serde_json::{Value, json};

const SHOP: &str = "[servers.web]
count = 2
max_threads = 8
default_queue = 5
[servers.web.apps.shop]
max_threads = 7
dedicated_threads = 3
queue = 5
[servers.web.apps.shop.groups.pdf]
patterns = ['/create_pdf', '*.pdf']
max_threads = 3
dedicated_threads = 2
queue = 5
[servers.web.apps.blog]
[requests.r]
url = '/shop/a.pdf'
service = '1s'
";

#[test]
fn shared_threads_are_what_the_levels_below_leave() {
    let limits = &Sandbox::with(SHOP).json("check s.toml --set servers.web.default_queue=unlimited")["limits"];
    assert_eq!(limits.as_object().unwrap().len(), 6);
    let expected =
        json!({ "max_threads": 8, "effective_threads": 8, "dedicated_threads": 0, "shared_threads": 5, "queue": null });
    assert_eq!((&limits["web-2"], &limits["web-1/shop"]["shared_threads"]), (&expected, &5.into()));
    let squeezed = Sandbox::with(SHOP)
        .json("check s.toml --set servers.web.apps.blog={max_threads=4,dedicated_threads=4,queue=0}");
    assert_eq!(["web-1/shop", "web-1/shop/pdf"].map(|name| &squeezed["limits"][name]["effective_threads"]), [4, 3]);
}

#[test]
fn each_rule_of_validity_is_an_error_or_a_warning() {
    let sandbox = Sandbox::with(SHOP);
    let check = |sets: &str| {
        sandbox.run(&format!("check s.toml --json --set servers.web.{}", sets.replace(' ', " --set servers.web.")))
    };
    for (sets, cause) in [
        ("apps.shop.dedicated_threads=8", "more than its max_threads"),
        ("apps.shop.dedicated_threads=1", "more than the application's"),
        ("apps.shop.max_threads=2 apps.shop.dedicated_threads=2", "no shared thread"),
        ("max_threads=2", "more than the container's"),
        ("apps.blog.groups.g={patterns=['/a'],max_threads=1,queue=0}", "without limits"),
        ("apps.shop.groups.z={patterns=['*.pdf'],max_threads=1,queue=0}", "has this pattern too"),
        ("apps.shop.context=/shopping", "no application serves /shop/a.pdf"),
        ("apps.blog.max_threads=2", "queue is required"),
    ] {
        check(sets).fails(2, &[cause, "help:"]);
    }
    for (sets, code) in [
        ("apps.shop.max_threads=9", "max_above_parent"),
        ("max_threads=7 apps.shop.dedicated_threads=7", "no_shared_threads"),
        ("app_control=false", "limits_ignored"),
        ("max_connections=22", "connection_limit"),
    ] {
        assert_eq!(warning_codes(&check(sets).ok().json()), [code, "no_traffic"]);
    }
    assert_eq!(warning_codes(&check("max_connections=23").ok().json()), ["no_traffic"]);
}

/// Two servers with one application, the second's keys changed by `sets`.
fn queues(sets: &str) -> (Vec<String>, String) {
    let app = "ejb_apps.x = { beans = ['A', 'B'], threads = 2, queue = 5, alias = true }";
    let flags: String = sets.split_whitespace().map(|set| format!(" --set servers.b.{set}")).collect();
    let layout = Sandbox::with(&format!("[servers.a]\n{app}\n[servers.b]\ncount = 2\n{app}"))
        .json(&format!("check s.toml{flags}"));
    let describe =
        |queue: &Value| format!("{} {} {}", queue["name"].as_str().unwrap(), queue["threads"], queue["queue"]);
    (layout["schedule_queues"].as_array().unwrap().iter().map(describe).collect(), layout["warnings"].to_string())
}

#[test]
fn sharing_is_derived_and_each_near_miss_is_explained() {
    for (sets, names, why) in [
        ("ejb_apps.x.beans=['B','A']", &["ctm/x 6 5"][..], ""),
        ("ejb_apps.x.queue=9", &["ctm/x 6 5"], "queue_length"),
        ("daemon=west", &["ctm/x 2 5", "west/x 4 5"], ""),
        ("ejb_apps.x.beans=['A']", &["ctm/x 2 5", "ctm/x#2 4 5"], "different beans"),
        ("ejb_apps.x.queue_name=y", &["ctm/x 2 5", "ctm/y 4 5"], "different queue names"),
        ("ejb_apps.x.alias=false", &["ctm/x 2 5", "ctm/x@b-1 2 5", "ctm/x@b-2 2 5"], "without an alias"),
        ("ejb_apps.x.schedule=bean ejb_apps.x.per_bean.B.threads=1", &["ctm/x 2 5", "ctm/A 4 5", "ctm/B 2 5"], ""),
    ] {
        let (found, warnings) = queues(sets);
        assert_eq!(found, names, "{sets}");
        assert!(warnings.contains(why) && warnings.contains("not_shared") == why.contains(' '), "{sets}: {warnings}");
    }
}

#[test]
fn a_call_that_two_aliased_queues_could_serve_is_an_error() {
    let app = "{ beans = ['A'], threads = 2, queue = 5, alias = true }";
    let text = format!("servers.a.ejb_apps = {{ x = {app}, y = {app} }}\nrequests.r.steps = [{{ call = 'A' }}]");
    Sandbox::with(&text).run("check s.toml").fails(2, &["both ctm/x and ctm/y", "s.toml:2:"]);
}
