//! The services of the traces, each with its server and its pools in the scenario.

use super::visits::{Visit, length};
use crate::{
    scenario::{
        Spec,
        spec::{CPU, Scope},
    },
    sort::Sort,
    text::free_name,
};
use std::{collections::BTreeMap, ops::Range};

pub(super) const POOL: &str = "db";
/// These have connections of their own, beside those of a service's main database.
const CACHES: [&str; 3] = ["redis", "memcached", "valkey"];

#[derive(Default)]
pub(super) struct Service {
    pub server: String,
    /// The most that ran at one time, as far as the spans tell them apart.
    pub instances: usize,
    pub threads: Limit,
    /// By the kind of database.
    pub pools: BTreeMap<String, (String, Limit)>,
}

/// A service's threads, or one of its pools.
#[derive(Default)]
pub(super) struct Limit {
    /// On each instance that the spans tell apart. `None` where the base does not give it.
    pub size: Option<usize>,
    pub is_global: bool,
    /// The microseconds for which the real requests held it.
    pub held: f64,
}

/// By their names in the traces.
pub(super) fn find(visits: &[Visit], spec: &Spec) -> BTreeMap<String, Service> {
    let mut services: BTreeMap<String, Service> = BTreeMap::new();
    let mut lives: BTreeMap<&str, BTreeMap<&str, Range<i64>>> = BTreeMap::new();
    for Visit { label, time, weight, calls, .. } in visits {
        let service = services.entry(label.service.clone()).or_default();
        service.threads.held += weight * length(time) as f64;
        for call in calls.iter().filter(|call| call.callee.is_none() && !call.label.database.is_empty()) {
            service.pools.entry(call.label.database.clone()).or_default().1.held += weight * length(&call.time) as f64;
        }
        let life = lives.entry(&label.service).or_default().entry(&label.instance).or_insert(time.clone());
        *life = life.start.min(time.start)..life.end.max(time.end + 1);
    }
    let (all, mut taken) = (Vec::from_iter(services.keys().cloned()), Vec::new());
    for (name, service) in &mut services {
        service.server = server_name(name, &all, &taken, spec);
        service.instances = most_at_once(lives[name.as_str()].values());
        taken.push(service.server.clone());
    }
    services.values_mut().for_each(|service| service.take_limits(spec, &taken));
    services
}

fn most_at_once<'a>(lives: impl Iterator<Item = &'a Range<i64>>) -> usize {
    let mut changes: Vec<(i64, isize)> = lives.flat_map(|life| [(life.start, 1), (life.end, -1)]).collect();
    changes.order_by(Ord::cmp);
    changes.iter().fold((0, 1), |(now, most), (_, change)| (now + change, most.max(now + change))).1 as usize
}

/// The base's server of this name, whatever its case and punctuation, or else a new name.
fn server_name(service: &str, services: &[String], taken: &[String], spec: &Spec) -> String {
    let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let is_free = |name: &String| !taken.contains(name) && (name == service || !services.contains(name));
    let known = spec.servers.keys().filter(|name| is_free(name) && plain(name) == plain(service));
    if let Some(name) = known.min_by_key(|name| *name != service) {
        return name.clone();
    }
    let mut wanted = service.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    // A name such as web-1 could be that of another server's instance.
    if let Some(dash) = wanted.rfind('-').filter(|&dash| wanted[dash + 1..].parse::<u32>().is_ok()) {
        wanted.replace_range(dash..=dash, "_");
    }
    free_name(if wanted.is_empty() { "unknown" } else { &wanted }, |name| {
        [POOL, CPU, "ctm"].contains(&name)
            || !is_free(&name.into())
            || spec.servers.contains_key(name)
            || spec.pools.contains_key(name)
            || spec.servers.values().any(|server| server.daemon() == name)
    })
}

impl Service {
    fn take_limits(&mut self, spec: &Spec, servers: &[String]) {
        let server = spec.servers.get(&self.server);
        // Where the spans do not tell the instances apart, their limits add up.
        let together = server.map_or(1, |server| (server.count.0 as usize / self.instances).max(1));
        self.threads.size = server.and_then(|server| Some(server.max_threads?.0 as usize * together));
        let rank =
            |(kind, (_, limit)): &(&String, &(String, Limit))| (!CACHES.contains(&kind.as_str()), limit.held as u64);
        let main = self.pools.iter().max_by_key(rank).map(|(kind, _)| kind.clone());
        let imported = format!("{}_{POOL}", self.server);
        for (kind, (name, limit)) in &mut self.pools {
            let own = server.map(|server| &server.pools);
            let wanted = match own.filter(|own| own.len() == 1).and_then(|own| own.keys().next()) {
                _ if Some(kind) != main.as_ref() => {
                    format!("{POOL}_{}", kind.replace(|c: char| !c.is_alphanumeric(), "_"))
                }
                Some(only) if !spec.pools.contains_key(POOL) => only.clone(),
                // `import` gives this name to a pool that only one application has.
                _ if spec.pools.contains_key(&imported) => imported.clone(),
                _ => POOL.into(),
            };
            *name = free_name(&wanted, |name| spec.servers.contains_key(name) || servers.iter().any(|it| it == name));
            if let Some(pool) = spec.pools.get(name) {
                let size = own.and_then(|own| own.get(name)?.size).unwrap_or(pool.size).0 as usize;
                limit.is_global = pool.scope == Scope::Global;
                limit.size = Some(if limit.is_global { size } else { size * together });
            }
        }
    }
}
