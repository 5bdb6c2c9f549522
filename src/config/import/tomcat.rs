//! Tomcat's `server.xml`, and the limits that Spring Boot's Tomcat shares with it.

use super::{
    setting::Setting,
    sheet::{Fallback, Sheet},
    syntax::Element,
};
use crate::{
    error::{Error, Result},
    scenario::document::TablePath,
    units::QueueSize,
    warning::{Code, Warning},
};

/// The settings of one connector, however they were written.
pub(super) struct Connector<'a> {
    pub threads: Option<Setting<'a>>,
    pub queue: Option<Setting<'a>>,
    pub connections: Option<Setting<'a>>,
    pub accept_count: Option<Setting<'a>>,
    /// What switches virtual threads on.
    pub virtual_threads: Option<Setting<'a>>,
}

impl Connector<'_> {
    pub fn write(self, sheet: &mut Sheet, server: &TablePath) -> Result<()> {
        let default = |value| Fallback::Known(value, "Tomcat");
        if let Some(switch) = self.virtual_threads {
            let most = self.connections.as_ref().map_or(Ok(8192), |setting| setting.number(-1..=i32::MAX.into()))?;
            let most = if most > 0 { most.min(1_000_000) } else { 1_000_000 };
            sheet.assume(server, "max_threads", most, "with virtual threads, each connection has one");
            let message = format!(
                "{} switches on virtual threads, so the thread maximum has no effect. Size max_connections and the pools.",
                switch.origin()
            );
            sheet.warnings.push(Warning::new(Code::VirtualThreads, message));
            sheet.ignored.extend([self.threads, self.queue].iter().flatten().map(Setting::origin));
        } else {
            sheet.take((server, "max_threads"), self.threads, Setting::threads, default(200.into()))?;
            sheet.take(
                (server, "default_queue"),
                self.queue,
                |queue| queue.capacity(1),
                default(QueueSize(None).into()),
            )?;
        }
        sheet.take((server, "max_connections"), self.connections, |most| most.capacity(-1), default(8192.into()))?;
        // Tomcat keeps its default for a count below 1.
        let accept_count = self.accept_count.filter(|count| count.number(i64::MIN..=0).is_err());
        sheet.take((server, "backlog"), accept_count, |count| count.capacity(1), default(100.into())).map(drop)
    }
}

/// Each connector has threads of its own, so one of them is taken: that on `port`, or else the first.
pub(super) fn read(root: Element, port: Option<u16>, sheet: &mut Sheet, server: &TablePath) -> Result<()> {
    let is_wanted = |connector: &Element| {
        port.is_none_or(|port| {
            connector.attribute("port").is_some_and(|own| own.number(port.into()..=port.into()).is_ok())
        })
    };
    let Some(connector) = root.all(&["Connector"]).find(is_wanted) else {
        let which = port.map_or(String::new(), |port| format!(" on port {port}"));
        return Err(Error::input(format!("{} has no <Connector>{which}", root.file))
            .fix("check that it is not inside a comment"));
    };
    let executor = connector.attribute("executor").map(|name| {
        let executor = root.all(&["Executor"]).find(|executor| executor.node.attribute("name") == Some(&name.value));
        executor.ok_or_else(|| {
            name.fault(
                "names no <Executor> of this file",
                "correct the name, or take the <Executor> out of its comment",
            )
        })
    });
    let executor = executor.transpose()?;
    let virtual_threads = match (executor, connector.attribute("useVirtualThreads")) {
        (Some(executor), _) => executor.attribute("className").filter(|class| class.value.contains("VirtualThread")),
        (None, Some(switch)) => switch.flag()?.then_some(switch),
        (None, None) => None,
    };
    let limits = Connector {
        threads: executor.unwrap_or(connector).attribute("maxThreads"),
        queue: executor.unwrap_or(connector).attribute("maxQueueSize"),
        connections: connector.attribute("maxConnections"),
        accept_count: connector.attribute("acceptCount"),
        virtual_threads,
    };
    limits.write(sheet, server)?;

    if let Some(own) = connector.attribute("maxThreads").filter(|_| executor.is_some()) {
        sheet.ignored.push(format!("{}: the <Executor>'s applies", own.origin()));
    }
    let others: Vec<Element> = root.all(&["Connector"]).filter(|other| other.node != connector.node).collect();
    sheet.ignored.extend(others.iter().map(|other| format!("{}: another connector", other.origin())));
    if !others.is_empty() && port.is_none() {
        let message = format!(
            "Of {} connectors, only {} was read. Pick another with {}.",
            others.len() + 1,
            connector.origin(),
            sheet.names.port
        );
        sheet.warnings.push(Warning::new(Code::SeveralConnectors, message));
    }
    let unused = root.all(&["Executor"]).filter(|other| executor.is_none_or(|used| used.node != other.node));
    sheet.ignored.extend(unused.map(|other| format!("{}: the connector does not name it", other.origin())));
    let pools = root
        .all(&["Resource"])
        .filter_map(|resource| resource.attribute("maxTotal").or(resource.attribute("maxActive")));
    sheet.ignored.extend(pools.map(|size| format!("{}: add a pool for it if requests wait there", size.origin())));
    let timing = ["connectionTimeout", "keepAliveTimeout", "maxKeepAliveRequests", "minSpareThreads", "maxIdleTime"];
    for element in [Some(connector), executor].into_iter().flatten() {
        sheet.ignored.extend(timing.iter().filter_map(|name| element.attribute(name)).map(|setting| setting.origin()));
    }
    Ok(())
}
