//! A fit, written as a scenario.

use super::{Base, Fit, RequestType, base::TRAFFIC};
use crate::{
    scenario::document::{Document, Literal, TablePath},
    text::{free_name, significant},
    units::Span,
};
use std::path::Path;

impl Fit {
    /// The text of the file `out`. `threads` is the limit for a base that has no Web server.
    pub fn scenario(&mut self, base: &Base, threads: Option<u32>, out: &Path) -> String {
        let names: Vec<&str> = self.types.iter().map(|kind| kind.name.as_str()).collect();
        let mut document = base.make_room(&names, Span::from_seconds(self.seconds() as f64), out, &mut self.warnings);
        let unserved: Vec<&str> =
            self.types.iter().filter(|kind| kind.spot.is_none()).map(|kind| kind.url.as_str()).collect();
        if !unserved.is_empty() {
            base.serve_the_rest(&mut document, &unserved, &mut self.warnings);
        }
        if !base.site.has_containers() {
            self.write_server(&mut document, base, threads);
        }
        self.write_traffic(&mut document);
        self.types.iter().for_each(|kind| write_request(&mut document, kind));
        document.to_string()
    }

    /// The overrides, each as `PATH=VALUE`, that let `size` search the first Web server's threads, as far as the base lacks them.
    pub fn questions(&self, base: &Base) -> Vec<String> {
        let p99 = Span::from_nanos(significant(self.all_durations.observed().at(0.99).max(1e3) * 1.5e3, 1));
        let first = base.spec.servers.iter().find(|(_, server)| server.max_threads.is_some());
        let server = first.map_or_else(|| new_server_name(base), |(name, _)| name.clone());
        let slo = base.spec.slos.is_empty().then(|| format!("slos.all.p99={p99}"));
        let range = format!("size.vary.servers.{server}.max_threads={{from=1,to={}}}", self.ample_threads());
        slo.into_iter().chain(base.spec.size.vary.is_empty().then_some(range)).collect()
    }

    fn ample_threads(&self) -> u32 {
        significant(4.0 * self.in_progress.peak().0, 2).clamp(200.0, 1e6) as u32
    }

    fn write_server(&self, document: &mut Document, base: &Base, threads: Option<u32>) {
        let server = document.table(&TablePath::new(["servers", &new_server_name(base)]));
        let assumed = "assumed: enough that nothing waits. Write your own limit.";
        match threads {
            Some(threads) => server.put("max_threads", i64::from(threads)),
            None => server.put_with_comment("max_threads", i64::from(self.ample_threads()), assumed),
        };
    }

    fn write_traffic(&self, document: &mut Document) {
        let (survey, per_second) = (&self.survey, self.per_second());
        let (count, unit) = [(1.0, "s"), (60.0, "min"), (3600.0, "h")]
            .into_iter()
            .find(|(seconds, _)| per_second * seconds >= 1.0)
            .unwrap_or((86_400.0, "d"));
        let source = format!(
            "Fitted to {} requests that {} logged from {} to {}.",
            survey.used(),
            self.format.name(),
            survey.clock(self.counts.period.start),
            survey.clock(self.counts.period.end)
        );
        let (path, cv) = (TablePath::new(["traffic", TRAFFIC]), (self.arrivals.cv * 100.0).round() / 100.0);
        let traffic = document.table(&path).comment_above(&source);
        traffic.put_with_comment("rate", format!("{}/{unit}", significant(per_second * count, 4)), "the mean");
        traffic.put_with_comment("cv", cv, "of the gaps: 1 is random, and more is bursty");
        if self.arrivals.steps.len() > 1 {
            let points = self.arrivals.steps.iter().map(|step| {
                let at = Span::from_nanos(step.span.start as f64 * 1e3);
                Literal::table([("at", at.into()), ("load", significant(step.per_second() / per_second, 3).into())])
            });
            traffic.put("profile", Literal::Rows(3, points.collect()));
        }
        let mix = document.table(&path.join("mix")).comment_above("The requests of each type in the log.");
        for kind in &self.types {
            mix.put(&kind.name, kind.count as i64);
        }
    }
}

fn new_server_name(base: &Base) -> String {
    let spec = &base.spec;
    free_name("web", |name| {
        spec.servers.contains_key(name)
            || spec.pools.contains_key(name)
            || spec.servers.values().any(|server| server.daemon() == name)
    })
}

fn write_request(document: &mut Document, kind: &RequestType) {
    let span = |micros: f64| Span::from_nanos(micros * 1e3).min(Span::YEAR);
    let service = match &kind.service.0[..] {
        [(_, shortest), .., (_, longest)] if shortest == longest => span(*longest).into(),
        points => {
            let points = points.iter().map(|&(share, micros)| Literal::List(vec![share.into(), span(micros).into()]));
            Literal::table([("dist", "empirical".into()), ("quantiles", Literal::Rows(5, points.collect()))])
        }
    };
    let mean = format!("mean {}", span(significant(kind.durations.mean(), 3)));
    let request = document.table(&TablePath::new(["requests", &kind.name]));
    request.comment_beside(&mean).put("url", kind.url.as_str()).put("service", service);
}
