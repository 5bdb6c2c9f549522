//! The CTM daemons, one for each host, and the instances that belong to each.

use super::{DaemonId, InstanceId};
use crate::{
    scenario::{Fault, Spec, spec},
    units::{Id, Span},
};
use indexmap::IndexMap;
use std::collections::BTreeSet;

#[derive(Debug, PartialEq)]
pub(crate) struct Daemon {
    pub name: String,
    /// The name without the host's number.
    pub family: String,
    pub settings: spec::Daemon,
    /// The instances that go down with its host. A Web server that names no daemon may be anywhere.
    pub hosted: Vec<InstanceId>,
}

/// Each daemon with the path of a key that asks for it, and each instance's daemon.
type Derived = (Vec<(String, Daemon)>, Vec<Option<DaemonId>>);

pub(super) fn derive(spec: &Spec) -> Result<Derived, Fault> {
    let families: BTreeSet<&str> =
        spec.servers.values().filter(|server| server.hosts.is_some()).map(spec::Server::daemon).collect();
    let (mut daemons, mut homes) = (IndexMap::<String, (String, Daemon)>::new(), Vec::new());
    for (name, server) in &spec.servers {
        let (base, count) = (server.daemon(), server.most_instances());
        if let Some(hosts) = server.hosts.filter(|hosts| hosts.0 > count) {
            let (cause, fix) = (
                format!("{} hosts need as many instances, and count is {count}", hosts.0),
                "raise count, or lower hosts",
            );
            return Err(Fault::new(format!("servers.{name}.hosts"), cause, fix));
        }
        let is_placed = server.daemon.is_some() || server.hosts.is_some() || !server.ejb_apps.is_empty();
        let is_needed = is_placed || spec.daemons.contains_key(base) && !families.contains(base);
        for number in 0..count {
            let own = server.hosts.map_or(base.to_owned(), |hosts| format!("{base}-{}", 1 + number % hosts.0));
            if is_needed {
                let path = format!("servers.{name}.{}", if server.hosts.is_some() { "hosts" } else { "daemon" });
                let (_, daemon) =
                    daemons.entry(own.clone()).or_insert_with(|| (path, Daemon::new(&own, &families, spec)));
                daemon.hosted.extend(is_placed.then_some(InstanceId::new(homes.len())));
            }
            homes.push(own);
        }
    }
    for (name, written) in &spec.daemons {
        let mut users =
            daemons.values().map(|(_, daemon)| daemon).filter(|it| [&it.name, &it.family].contains(&name)).peekable();
        if users.peek().is_none() {
            let fix = format!("add daemon = {name:?} to a server, or correct the name");
            return Err(Fault::new(format!("daemons.{name}"), "no server names this daemon", fix));
        }
        check(&format!("daemons.{name}"), written, users.any(|daemon| daemon.settings.watch.is_some()))?;
    }
    let homes = homes.iter().map(|name| daemons.get_index_of(name).map(DaemonId::new)).collect();
    Ok((daemons.into_values().collect(), homes))
}

impl Daemon {
    fn new(name: &str, families: &BTreeSet<&str>, spec: &Spec) -> Self {
        let numbered =
            name.rsplit_once('-').filter(|(base, number)| families.contains(base) && number.parse::<u32>().is_ok());
        let family = numbered.map_or(name, |(base, _)| base);
        let [own, common] = [name, family].map(|name| spec.daemons.get(name).copied().unwrap_or_default());
        Self { name: name.into(), family: family.into(), settings: own.or(common), hosted: Vec::new() }
    }
}

fn check(path: &str, written: &spec::Daemon, is_watched: bool) -> Result<(), Fault> {
    let spans = [
        ("watch.interval", written.watch.map(|watch| watch.interval)),
        ("timeout_lock.interval", written.timeout_lock.map(|lock| lock.interval)),
        ("timeout_lock.for", written.timeout_lock.and_then(|lock| lock.lasts)),
    ];
    let (key, cause, fix) = if let Some((key, _)) = spans.into_iter().find(|(_, span)| *span == Some(Span::ZERO)) {
        (key, "this leaves no time at all", r#"write a longer one, such as "10s""#)
    } else if written.watch.is_some_and(|watch| watch.stop.0 < 1e-6) {
        (
            "watch.stop",
            "a share of zero, or nearly zero, never ends the daemon",
            r#"write one such as "70%", or remove the watch"#,
        )
    } else if written.restart.is_some() && !is_watched {
        ("restart", "only a watch ends a daemon, and this one has none", "add a watch, or give a crash its own `for`")
    } else {
        return Ok(());
    };
    Err(Fault::new(format!("{path}.{key}"), cause, fix))
}
