//! A fit to traces, written as a scenario.

use super::{Fit, services::Service};
use crate::{
    fit::{
        Base,
        base::{TRAFFIC, ample},
        measurements, traffic,
    },
    logs::wall_clock,
    scenario::document::{Document, Literal, TablePath},
    sort::map_of,
    text::significant,
    units::Span,
    warning::Warning,
};
use std::{collections::BTreeMap, path::Path};

const ASSUMED: &str = "assumed: enough that nothing waits. Write your own limit.";

impl Fit {
    /// The text of the file `out`.
    pub fn scenario(&mut self, base: &Base, out: &Path) -> String {
        let names: Vec<&str> = self.types.iter().map(|kind| kind.name.as_str()).collect();
        // These are not recorded, because an edit of the scenario settles them.
        let mut about_base = Vec::from_iter(self.about_limits(base));
        let length = Span::from_seconds(self.load.counts.seconds() as f64);
        let mut document = base.make_room(&names, length, out, &mut about_base);
        for (name, service) in &self.services {
            self.write_server(&mut document, name, service, base, &mut about_base);
        }
        self.write_pools(&mut document);
        self.write_traffic(&mut document);
        for (kind, endpoint) in self.types.iter().zip(&self.endpoints.all) {
            let mean = Span::from_nanos(significant(endpoint.durations.mean(), 3) * 1e3).min(Span::YEAR);
            let request = document.table(&TablePath::new(["requests", &kind.name]));
            request.comment_beside(&format!("mean {mean} in {} traced", endpoint.visits.len()));
            request.put("url", endpoint.url.as_str()).put("server", self.services[&endpoint.service].server.as_str());
            request.put("steps", Literal::Rows(1, kind.steps.clone()));
        }
        measurements::write(&mut document, self.load.measurements(&self.warnings));
        self.warnings.extend(about_base);
        document.to_string()
    }

    fn ample(&self, held: f64) -> i64 {
        ample(self.load.busy_at_peak(held)).into()
    }

    fn write_server(
        &self,
        document: &mut Document,
        name: &str,
        service: &Service,
        base: &Base,
        warnings: &mut Vec<Warning>,
    ) {
        let (path, threads) = (TablePath::new(["servers", &service.server]), self.ample(service.threads.held));
        let Some(known) = base.spec.servers.get(&service.server) else {
            let server = document.table(&path);
            if service.instances > 1 {
                server.put_with_comment("count", service.instances.min(10_000) as i64, "as seen in the traces");
            }
            server.put_with_comment("max_threads", threads, ASSUMED);
            return;
        };
        if known.max_threads.is_none() {
            document.set(&path, "max_threads", threads);
        }
        let contexts = known.apps.iter().map(|(app, it)| it.context.clone().unwrap_or_else(|| format!("/{app}")));
        let contexts: Vec<String> = contexts.map(|context| format!("{}/", context.trim_end_matches('/'))).collect();
        let is_served = |url: &str| contexts.is_empty() || contexts.iter().any(|it| format!("{url}/").starts_with(it));
        let urls = self.endpoints.all.iter().filter(|endpoint| endpoint.service == name).map(|it| it.url.as_str());
        let unserved: Vec<&str> = urls.filter(|url| !is_served(url)).collect();
        if !unserved.is_empty() {
            base.serve_the_rest(document, &service.server, &unserved, warnings);
        }
    }

    fn write_pools(&self, document: &mut Document) {
        let unknown =
            || self.services.values().flat_map(|it| it.pools.values()).filter(|(_, limit)| limit.size.is_none());
        let mut sizes: BTreeMap<&str, i64> = map_of(unknown().map(|(name, _)| (name.as_str(), 0)));
        for (name, limit) in unknown() {
            sizes.entry(name).and_modify(|size| *size = self.ample(limit.held).max(*size));
        }
        for (name, size) in sizes {
            document.table(&TablePath::new(["pools", name])).put_with_comment("size", size, ASSUMED);
        }
    }

    fn write_traffic(&self, document: &mut Document) {
        let [from, to] = [self.load.counts.period.start, self.load.counts.period.end].map(|at| wall_clock(at, 0));
        let source = format!("Fitted to {} requests that were traced from {from} to {to} in UTC.", self.load.requests);
        traffic::write_open(document, &source, self.load.per_second(), &self.load.arrivals);
        let mix = document.table(&TablePath::new(["traffic", TRAFFIC, "mix"]));
        mix.comment_above("The requests of each type that no other request called.");
        for (kind, endpoint) in self.types.iter().zip(&self.endpoints.all).filter(|(_, it)| it.traffic > 0.0) {
            mix.put(&kind.name, endpoint.traffic.round().clamp(1.0, 1e12) as i64);
        }
    }
}
