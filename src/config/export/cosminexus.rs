//! Cosminexus's files, and the commands that change a running server.

use super::{Writer, capacity, file_word};
use crate::{
    model::{InstanceId, Model},
    report::shell_word,
    scenario::spec::{App, EjbApp, Schedule, Server},
    text::{free_name, one_line},
    units::{QueueSize, Span},
};
use indexmap::IndexMap;

const MAX_THREADS: u32 = 1024;

/// `<name>text</name>`.
fn leaf(name: &str, text: impl ToString) -> Vec<String> {
    let text = maud::html! { (one_line(&text.to_string()).replace(['\u{fffe}', '\u{ffff}'], " ")) };
    vec![format!("<{name}>{}</{name}>", text.into_string())]
}

/// An element around the lines of its children.
fn element(name: &str, children: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let inside = children.into_iter().flatten().map(|line| format!("  {line}"));
    [format!("<{name}>")].into_iter().chain(inside).chain([format!("</{name}>")]).collect()
}

fn document(advice: &str, children: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    let head = vec![r#"<?xml version="1.0" encoding="UTF-8"?>"#.into(), format!("<!-- {advice} -->")];
    [head, element("cosminexus-app", children)].concat()
}

pub(super) fn write(writer: &mut Writer, name: &str, server: &Server, model: &Model) {
    let path = format!("servers.{name}");
    let properties = usrconf(writer, &path, server);
    writer.file("usrconf.properties", properties);
    if !server.apps.is_empty() {
        let advice = "Add each thread-control to that WAR's element in its application's META-INF/cosminexus.xml.";
        writer.file("cosminexus.xml", document(advice, server.apps.iter().map(|(name, app)| war(name, app))));
    }
    let mut stems: Vec<String> = Vec::new();
    for (name, app) in &server.ejb_apps {
        let stem = free_name(&file_word(name), |stem| stems.contains(&stem.to_lowercase()));
        stems.push(stem.to_lowercase());
        let advice =
            "Merge this into the application's META-INF/cosminexus.xml. Keep your own module and optional names.";
        writer.file(&format!("cosminexus-{stem}.xml"), document(advice, scheduling(name, app)));
    }
    for (name, app) in
        server.apps.iter().filter(|(_, app)| app.max_threads.is_some_and(|threads| threads.0 > MAX_THREADS))
    {
        let threads = app.max_threads.unwrap_or_default().0;
        writer.cannot(
            &format!("{path}.apps.{name}.max_threads = {threads}"),
            "it takes at most 1024, so spread them over more instances",
        );
    }
    let commands = [web_commands(server), queue_commands(writer, name, server, model)].concat();
    if !commands.is_empty() {
        let head = [
            "#!/bin/sh",
            "# Changes a running server until it restarts. Only the files make the change last.",
            "set -e",
        ];
        writer.file("change-running-server.sh", [head.map(String::from).to_vec(), commands].concat());
    }
}

fn usrconf(writer: &mut Writer, path: &str, server: &Server) -> Vec<String> {
    let Some(threads) = server.max_threads else { return vec!["# This server has no Web container to limit.".into()] };
    let mut lines = vec![
        "# Add these to the J2EE server's usrconf.properties, and restart it.".into(),
        "# Before V11, write inprocess_http for nio_http, and max_execute_threads for max_servlet_execute_threads."
            .into(),
        format!("webserver.connector.nio_http.max_servlet_execute_threads={}", threads.0),
        format!(
            "webserver.connector.nio_http.max_connections={}",
            capacity(server.max_connections.unwrap_or_default())
        ),
    ];
    lines.extend(
        writer.backlog(path, server).map(|capacity| format!("webserver.connector.nio_http.backlog={capacity}")),
    );
    lines.push(format!("webserver.container.thread_control.enabled={}", server.app_control.unwrap_or(true)));
    lines.push(format!(
        "webserver.container.thread_control.queue_size={}",
        capacity(server.default_queue.unwrap_or_default())
    ));
    lines
}

fn context(name: &str, app: &App) -> String {
    app.context.clone().unwrap_or_else(|| format!("/{name}"))
}

fn limits(prefix: &str, threads: u32, dedicated: u32, queue: QueueSize) -> Vec<String> {
    let tags = [("max-threads", threads), ("exclusive-threads", dedicated), ("queue-size", capacity(queue))];
    tags.into_iter().flat_map(|(tag, value)| leaf(&format!("{prefix}thread-control-{tag}"), value)).collect()
}

fn war(name: &str, app: &App) -> Vec<String> {
    let groups = app.groups.iter().map(|(name, group)| {
        let own = [
            leaf("urlgroup-thread-control-name", name),
            limits("urlgroup-", group.max_threads.0, group.dedicated_threads.0, group.queue),
        ];
        let mappings = group
            .patterns
            .iter()
            .map(|pattern| element("urlgroup-thread-control-mapping", [leaf("url-pattern", pattern)]));
        element("urlgroup-thread-control", own.into_iter().chain(mappings))
    });
    let control = app.max_threads.map(|threads| {
        let own = limits("", threads.0, app.dedicated_threads.unwrap_or_default().0, app.queue.unwrap_or_default());
        element("thread-control", [own].into_iter().chain(groups))
    });
    let names = [
        leaf("module-name", format!("{name}.war")),
        element("war-runtime", [leaf("context-root", context(name, app))]),
    ];
    element("war", names.into_iter().chain(control))
}

fn scheduling(name: &str, app: &EjbApp) -> Vec<Vec<String>> {
    let queue = |queue_name: &str, threads: u32, length: QueueSize| {
        element(
            "scheduling",
            [leaf("queue-name", queue_name), leaf("parallel-count", threads), leaf("queue-length", capacity(length))],
        )
    };
    let is_by_bean = app.schedule == Schedule::Bean;
    let beans = app.beans.iter().map(|bean| {
        let own = app.per_bean.get(bean);
        let own_queue = is_by_bean.then(|| {
            let queue_name = own.and_then(|own| own.queue_name.as_ref()).or(app.queue_name.as_ref()).unwrap_or(bean);
            queue(
                queue_name,
                own.and_then(|own| own.threads).unwrap_or(app.threads).0,
                own.and_then(|own| own.queue).unwrap_or(app.queue),
            )
        });
        let runtime =
            [app.alias.then(|| leaf("optional-name", bean)), Some(leaf("enable-scheduling", true)), own_queue];
        element("session", [leaf("ejb-name", bean), element("session-runtime", runtime.into_iter().flatten())])
    });
    vec![
        leaf("managed-by-ctm", true),
        leaf("scheduling-unit", if is_by_bean { "Bean" } else { "Application" }),
        if is_by_bean {
            Vec::new()
        } else {
            queue(app.queue_name.as_deref().unwrap_or(name), app.threads.0, app.queue)
        },
        element("ejb-jar", [leaf("module-name", format!("{name}.jar"))].into_iter().chain(beans)),
    ]
}

fn web_commands(server: &Server) -> Vec<String> {
    let commands = super::tomcat::limited_apps(server).map(|name| {
        let app = &server.apps[name];
        let (threads, dedicated) = (app.max_threads.unwrap_or_default().0, app.dedicated_threads.unwrap_or_default().0);
        let (root, queue) = (shell_word(&context(name, app)), capacity(app.queue.unwrap_or_default()));
        format!(r#"mngsvrutil -m "${{MANAGEMENT_HOST:?}}" -t "${{J2EE_SERVER:?}}" "$@" change webAppThreadCtrl {root} {threads},{dedicated},{queue}"#)
    });
    let commands: Vec<String> = commands.collect();
    let advice = [
        "",
        "# Run once for each instance. Arguments, such as -u USER, go to mngsvrutil.",
        "# Write each context root as `mngsvrutil get webApps` shows it. The container and URL groups need a restart.",
    ];
    if commands.is_empty() { commands } else { [advice.map(String::from).to_vec(), commands].concat() }
}

fn queue_commands(writer: &Writer, name: &str, server: &Server, model: &Model) -> Vec<String> {
    let is_here = |instance: InstanceId| model.fleet.servers[model.fleet.instances[instance].server].name == name;
    // Without an alias each instance has its own queue, and they all take the same command.
    let mut totals: IndexMap<&str, u64> = IndexMap::new();
    for queue in model.queues.iter().filter(|queue| queue.sharers.iter().any(|sharer| is_here(sharer.instance))) {
        totals.insert(&queue.queue_name, queue.sharers.iter().map(|sharer| u64::from(sharer.threads)).sum());
    }
    if totals.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![
        String::new(),
        format!("# On the host of the daemon {}; add -CTMDomain and -CTMID if yours are not the defaults.", one_line(server.daemon())),
        "# Each count is the total over all that share the queue, which CTM spreads evenly. A queue's length needs a restart.".into(),
    ];
    lines.extend(
        totals
            .iter()
            .map(|(queue, total)| format!("ctmchpara -CTMQueue {} -CTMChangeCount {total}", shell_word(queue))),
    );
    let retain =
        writer.spec.daemons.get(server.daemon()).map(|daemon| daemon.retain).filter(|&retain| retain > Span::ZERO);
    lines.extend(retain.map(|retain| {
        format!("# At the daemon's next start: ctmstart -CTMQueueDeleteWait {}", retain.seconds().ceil())
    }));
    lines
}
