//! A fit, written as a scenario.

use super::{
    Base, Fit, RequestType,
    base::{TRAFFIC, ample},
    busy::Split,
    measurements::{self, Mix},
    traffic,
};
use crate::{
    error::Result,
    scenario::document::{Document, Literal, TablePath},
    text::{free_name, significant},
    units::Span,
    warning::{Code, Warning},
};
use std::path::Path;

impl Fit {
    /// The text of the file `out`.
    pub fn scenario(&mut self, base: &Base, out: &Path) -> Result<String> {
        let split = self.split(&base.spec)?;
        let names: Vec<&str> = self.types.iter().map(|kind| kind.name.as_str()).collect();
        // These are not recorded, because an edit of the scenario settles them.
        let mut about_base = Vec::new();
        let mut document = base.make_room(&names, Span::from_seconds(self.seconds() as f64), out, &mut about_base);
        let unserved: Vec<&str> =
            self.types.iter().filter(|kind| kind.spot.is_none()).map(|kind| kind.url.as_str()).collect();
        if let Some(server) = base.first_web_server().filter(|_| !unserved.is_empty()) {
            base.serve_the_rest(&mut document, server, &unserved, &mut about_base);
        }
        if !base.site.has_containers() {
            about_base.extend(self.write_server(&mut document, base));
        }
        self.write_traffic(&mut document);
        let server_of = |kind: &RequestType| base.site.assumed_server(kind.spot);
        self.types.iter().for_each(|kind| write_request(&mut document, kind, server_of(kind), &split));
        about_base.extend(self.types.iter().find_map(server_of).map(assumed_server));
        self.write_measurements(&mut document, base);
        self.warnings.extend(about_base);
        Ok(document.to_string())
    }

    fn write_measurements(&self, document: &mut Document, base: &Base) {
        let types = self.types.iter().map(|kind| Some((kind.name.as_str(), kind.count as f64))).collect();
        measurements::write(document, self.measurements(&base.spec, Some(&Mix { traffic: TRAFFIC, types })));
    }

    /// The overrides, each as `PATH=VALUE`, that let `size` search the first Web server's threads, as far as the base lacks them,
    /// and that hold the load at its peak.
    pub fn questions(&self, base: &Base) -> Vec<String> {
        let p99 = Span::from_nanos(significant(self.all_durations.observed().at(0.99).max(1e3) * 1.5e3, 1));
        let server = base.first_web_server().map_or_else(|| server_without_threads(base), String::from);
        let slo = base.spec.slos.is_empty().then(|| format!("slos.all.p99={p99}"));
        let range = format!("size.vary.servers.{server}.max_threads={{from=1,to={}}}", self.ample_threads());
        slo.into_iter().chain(base.spec.size.vary.is_empty().then_some(range)).chain(self.at_peak(base)).collect()
    }

    fn ample_threads(&self) -> u32 {
        ample(self.in_progress.peak().0)
    }

    fn write_server(&self, document: &mut Document, base: &Base) -> Option<Warning> {
        let name = server_without_threads(base);
        let path = TablePath::new(["servers", &name]);
        if let Some(count) = base.spec.servers.get(&name).map(|server| server.count.0) {
            let threads = self.threads.map_or(self.ample_threads(), |total| total.div_ceil(count));
            document.set(&path, "max_threads", i64::from(threads));
            let message = format!(
                "The base gives {name} no max_threads, so {threads} on each instance were assumed. Write the real limit, and \
             check that the logs hold the requests of all its instances."
            );
            return Some(Warning::new(Code::UnknownLimits, message));
        }
        let server = document.table(&path);
        let assumed = "assumed: enough that nothing waits. Write your own limit.";
        match self.threads {
            Some(threads) => server.put("max_threads", i64::from(threads)),
            None => server.put_with_comment("max_threads", i64::from(self.ample_threads()), assumed),
        };
        let message = format!(
            "The base has no Web server, so fit added servers.{name}. The log's request types call no bean yet. Add \
             call steps to them."
        );
        (!base.spec.servers.is_empty()).then(|| Warning::new(Code::UnknownLimits, message))
    }

    fn write_traffic(&self, document: &mut Document) {
        let (survey, per_second) = (&self.survey, self.per_second());
        let source = format!(
            "Fitted to {} requests that {} logged from {} to {}.",
            survey.used(),
            self.format.name(),
            survey.clock(self.counts.period.start),
            survey.clock(self.counts.period.end)
        );
        match self.closed() {
            Some(closed) => closed.write(document, &source),
            None => traffic::write_open(document, &source, per_second, &self.arrivals),
        }
        let mix = document.table(&TablePath::new(["traffic", TRAFFIC, "mix"]));
        mix.comment_above("The requests of each type in the log.");
        for kind in &self.types {
            mix.put(&kind.name, kind.count as i64);
        }
    }
}

fn assumed_server(server: &str) -> Warning {
    let message = format!(
        "Different applications of the base serve these URLs, and the log was taken to be that of {server}. If it is \
         another's, change `server` in each request type, or fit with a base that has only that server."
    );
    Warning::new(Code::AssumedServer, message)
}

/// For a base without a Web container. One from HAProxy or Kubernetes has the server, but not its threads.
fn server_without_threads(base: &Base) -> String {
    let spec = &base.spec;
    if let Some((name, _)) = spec.servers.iter().find(|(_, server)| server.ejb_apps.is_empty()) {
        return name.clone();
    }
    free_name("web", |name| {
        spec.servers.contains_key(name)
            || spec.pools.contains_key(name)
            || spec.servers.values().any(|server| server.daemon() == name)
    })
}

fn write_request(document: &mut Document, kind: &RequestType, server: Option<&str>, split: &Split) {
    let service = kind.service.literal(split.stretch, |points| Literal::Rows(5, points));
    let mean =
        format!("mean {}", Span::from_nanos(significant(kind.quiet.mean() * split.stretch, 3) * 1e3).min(Span::YEAR));
    let request = document.table(&TablePath::new(["requests", &kind.name]));
    request.comment_beside(&mean).put("url", kind.url.as_str()).put("service", service);
    if let Some(server) = server {
        request.put("server", server);
    }
    let percent = |(name, share): &(String, f64)| (name.clone(), format!("{}%", significant(100.0 * share, 3)).into());
    if !split.shares.is_empty() {
        request.put("split", Literal::Table(split.shares.iter().map(percent).collect()));
    }
}
