//! Tomcat's limits, for `server.xml` and `context.xml`.

use super::{Writer, pools, xml::empty};
use crate::{
    config::libraries::{DBCP2, camel_case},
    scenario::spec::Server,
};

/// The names of the applications whose own limits apply.
pub(super) fn limited_apps(server: &Server) -> impl Iterator<Item = &String> {
    let apply = server.app_control != Some(false);
    server.apps.iter().filter(move |(_, app)| apply && app.max_threads.is_some()).map(|(name, _)| name)
}

/// Warns of what only Cosminexus has.
pub(super) fn note_gaps(writer: &mut Writer, path: &str, server: &Server) {
    for name in limited_apps(server) {
        writer.cannot(
            &format!("{path}.apps.{name}"),
            "all applications share the threads and the queue; simulate that with app_control = false",
        );
    }
    for name in server.ejb_apps.keys() {
        writer.cannot(&format!("{path}.ejb_apps.{name}"), "it has no schedule queues");
    }
    let own = [
        ("connector_threads", server.connector_threads.is_some()),
        ("rejection_threads", server.rejection_threads.is_some()),
    ];
    for (key, _) in own.into_iter().filter(|(_, is_set)| *is_set) {
        writer.cannot(&format!("{path}.{key}"), "it has no such threads; simulate it without this key");
    }
}

pub(super) fn write(writer: &mut Writer, path: &str, server: &Server) {
    let Some(threads) = server.max_threads.map(|threads| threads.0) else { return };
    let queue = writer.at_least_one(&format!("{path}.default_queue"), server.default_queue.unwrap_or_default());
    let connections = server.max_connections.and_then(|most| most.0).map_or(-1, i64::from);
    let accept_count = writer.backlog(path, server).map_or(String::new(), |size| format!(" acceptCount=\"{size}\""));
    // With all threads started, none is missing when a burst comes, as in the simulation.
    writer.file(
            "server.xml",
            vec![
                "<!-- Add the Executor to your Service, above your Connector. Add the limits and executor to that Connector, and keep its port. -->".into(),
                r#"<Service name="Catalina">"#.into(),
                format!(r#"  <Executor name="sized" maxThreads="{threads}" minSpareThreads="{threads}" maxQueueSize="{queue}"/>"#),
                format!(r#"  <Connector port="8080" executor="sized" maxConnections="{connections}"{accept_count}/>"#),
                "</Service>".into(),
            ],
        );
    let resources = resources(writer);
    if !resources.is_empty() {
        let advice = "<!-- Set these attributes on your own Resources, here or in server.xml. -->";
        let head = [advice.into(), "<Context>".into()];
        writer.file("context.xml", head.into_iter().chain(resources).chain(["</Context>".into()]).collect());
    }
}

fn resources(writer: &mut Writer) -> Vec<String> {
    let mut lines = Vec::new();
    for pool in pools::of_server(writer) {
        let Some((library, name)) = pool.jndi_resource() else { continue };
        let mut attributes = vec![("name".into(), name.to_owned()), ("type".into(), "javax.sql.DataSource".into())];
        attributes.extend((library.id != DBCP2.id).then(|| ("factory".into(), library.factory.into())));
        attributes.extend(pool.keys(library, writer).into_iter().map(|(key, value)| (camel_case(key), value)));
        lines.push(format!("  {}", empty("Resource", &attributes)));
    }
    lines
}
