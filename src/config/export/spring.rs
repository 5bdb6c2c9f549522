//! Spring Boot's `application.properties`.

use super::{
    Writer, capacity,
    owners::own_name,
    pools::{self, Pool},
    properties::{duration, property},
    resilience,
};
use crate::{
    config::{
        JETTYS_BACKLOG, UNLIMITED,
        libraries::{DYNAMIC, HIKARI, SHORT_SIZE_KEY},
    },
    scenario::spec::{PoolLibrary, Product, Server},
    text::one_line,
    units::Span,
};

/// The threads of Jetty's pool that accept connections and select among them, as they are written.
const JETTYS_OWN_THREADS: u32 = 2;

pub(super) fn write(writer: &mut Writer, path: &str, server: &Server) {
    let Some(threads) = server.max_threads.map(|threads| threads.0) else { return };
    let mut lines = match server.product {
        Some(Product::SpringJetty) => jetty(writer, path, server, threads),
        Some(Product::SpringUndertow) => undertow(writer, path, server, threads),
        _ => tomcat(writer, path, server, threads),
    };
    lines.extend(server.grace.map(shutdown).unwrap_or_default());
    lines.extend(pool_lines(writer, server));
    lines.extend(resilience::lines(writer));
    writer.file("application.properties", lines);
}

/// With all threads started, none is missing when a burst comes, as in the simulation.
fn tomcat(writer: &mut Writer, path: &str, server: &Server, threads: u32) -> Vec<String> {
    let queue = writer.at_least_one(&format!("{path}.default_queue"), server.default_queue.unwrap_or_default());
    // Spring Boot ignores -1, which is Tomcat's own word for no limit.
    let connections =
        writer.at_least_one(&format!("{path}.max_connections"), server.max_connections.unwrap_or_default());
    let lines = [
        "# Add these to application.properties. max-queue-capacity needs Spring Boot 3.3 or later.".into(),
        format!("server.tomcat.threads.max={threads}"),
        format!("server.tomcat.threads.min-spare={threads}"),
        format!("server.tomcat.threads.max-queue-capacity={queue}"),
        format!("server.tomcat.max-connections={connections}"),
    ];
    let backlog = writer.backlog(path, server).map(|size| format!("server.tomcat.accept-count={size}"));
    let caution = "# The scenario sets no max_connections, so the line above removes Tomcat's limit of 8192. Leave it out to keep that.";
    lines.into_iter().chain(server.max_connections.is_none().then(|| caution.into())).chain(backlog).collect()
}

fn jetty(writer: &mut Writer, path: &str, server: &Server, threads: u32) -> Vec<String> {
    let pool = threads + JETTYS_OWN_THREADS;
    let mut lines = vec![
        format!(
            "# Add these to application.properties. {threads} threads run requests; the acceptor and the selector have one each."
        ),
        format!("server.jetty.threads.max={pool}"),
        format!("server.jetty.threads.min={pool}"),
        "server.jetty.threads.acceptors=1".into(),
        "server.jetty.threads.selectors=1".into(),
    ];
    lines.push(match server.default_queue.unwrap_or_default().0 {
        Some(size) => format!("server.jetty.threads.max-queue-capacity={size}"),
        None => "# Remove any server.jetty.threads.max-queue-capacity.".into(),
    });
    let connections = server.max_connections.and_then(|most| most.0);
    lines.push(format!("server.jetty.max-connections={}", connections.map_or(-1, i64::from)));
    if connections.is_some() && server.backlog.map(capacity) != Some(JETTYS_BACKLOG) {
        writer.cannot(&format!("{path}.backlog"), &format!("it has no key for Jetty's, which is {JETTYS_BACKLOG}"));
    }
    lines
}

fn undertow(writer: &mut Writer, path: &str, server: &Server, threads: u32) -> Vec<String> {
    for (key, size) in [("default_queue", server.default_queue), ("max_connections", server.max_connections)] {
        if size.is_some_and(|size| size.0.is_some()) {
            writer.cannot(&format!("{path}.{key}"), "it has no such key for Undertow");
        }
    }
    vec!["# Add these to application.properties.".into(), format!("server.undertow.threads.worker={threads}")]
}

fn shutdown(grace: Span) -> Vec<String> {
    vec![
        "# Whatever stops the application must wait at least this long, as a pod does for its grace period.".into(),
        "server.shutdown=graceful".into(),
        format!("spring.lifecycle.timeout-per-shutdown-phase={}", duration(grace)),
    ]
}

fn pool_lines(writer: &mut Writer, server: &Server) -> Vec<String> {
    let (all, mut lines, mut prefixes) = (pools::of_server(writer), Vec::new(), Vec::new());
    // A pool from JNDI stays there if the application already is one of Spring Boot's.
    let is_moving = matches!(server.product, None | Some(Product::Tomcat | Product::Cosminexus));
    let has_data_source = all.iter().any(|pool| pool.prefix().is_some() && pool.library().is_some());
    let is_free = |pool: &&Pool| pool.prefix().is_none() && (is_moving || pool.jndi_resource().is_none());
    let free = Vec::from_iter(all.iter().filter(is_free).filter(|_| !has_data_source));
    let usual = free.iter().find(|pool| own_name(writer.spec, pool.name) == "db" || free.len() == 1);
    if let Some(pool) = usual {
        let library = pool.library().filter(|_| pool.spec.defined_at.is_none()).unwrap_or(&HIKARI);
        lines.push(format!("# The pool {}, if it stands for the data source.", one_line(pool.name)));
        if pool.timeout().is_none() {
            lines.push(
                "# It has no timeout in the scenario, so these wait for ever. Leave that line out to keep your own."
                    .into(),
            );
        }
        let keys = pool.keys(library, writer);
        lines.extend(keys.iter().map(|(key, value)| format!("spring.datasource.{}.{key}={value}", library.group)));
    }
    for pool in &all {
        // Where pools share their keys, only one can be written.
        let Some(prefix) = pool.prefix().filter(|prefix| !prefixes.contains(prefix)) else { continue };
        prefixes.push(prefix);
        let mut keys = match (pool.library(), pool.spec.library) {
            (Some(library), _) => pool.keys(library, writer),
            (None, Some(PoolLibrary::ThreadPoolBulkhead)) => thread_pool(pool, writer),
            (None, _) => bulkhead(pool, writer),
        };
        if prefix.starts_with(DYNAMIC) && keys[0].0 == HIKARI.size_key {
            keys[0].0 = SHORT_SIZE_KEY;
        }
        lines.push(format!("# The pool {}.", one_line(pool.name)));
        lines.extend(keys.iter().map(|(key, value)| property(&format!("{prefix}.{key}"), value)));
    }
    lines
}

fn bulkhead(pool: &Pool, writer: &mut Writer) -> Vec<(&'static str, String)> {
    let wait = match (pool.queue().0, pool.millis(1, writer)) {
        (Some(0), _) => 0,
        (_, Some(millis)) => millis,
        (_, None) => {
            pool.cannot_time_out("a bulkhead has one, so the longest was written", writer);
            UNLIMITED
        }
    };
    if pool.queue().0.is_some_and(|size| size > 0) {
        pool.cannot_queue("only time limits the wait for a bulkhead", writer);
    }
    vec![("max-concurrent-calls", pool.take_size(writer)), ("max-wait-duration", format!("{wait}ms"))]
}

fn thread_pool(pool: &Pool, writer: &mut Writer) -> Vec<(&'static str, String)> {
    if pool.timeout().is_some() {
        pool.cannot_time_out("a call waits in this bulkhead's queue for as long as it takes", writer);
    }
    let size = pool.take_size(writer);
    let mut keys = vec![("max-thread-pool-size", size.clone()), ("core-thread-pool-size", size)];
    match pool.queue().0 {
        Some(size) => keys.push(("queue-capacity", size.to_string())),
        None => pool.cannot_queue("this bulkhead's queue has a limit", writer),
    }
    keys
}
