//! A fit, written as a scenario.

use super::{
    Base, Fit, RequestType,
    base::TRAFFIC,
    busy::Split,
    measurements::{Mix, rate},
};
use crate::{
    error::Result,
    scenario::document::{Document, Literal, TablePath},
    text::{free_name, significant},
    units::Span,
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
        if !unserved.is_empty() {
            base.serve_the_rest(&mut document, &unserved, &mut about_base);
        }
        if !base.site.has_containers() {
            self.write_server(&mut document, base);
        }
        self.write_traffic(&mut document);
        self.types.iter().for_each(|kind| write_request(&mut document, kind, &split));
        self.write_measurements(&mut document, base);
        self.warnings.extend(about_base);
        Ok(document.to_string())
    }

    fn write_measurements(&self, document: &mut Document, base: &Base) {
        let types = self.types.iter().map(|kind| Some((kind.name.as_str(), kind.count as f64))).collect();
        let all = self.measurements(&base.spec, Some(&Mix { traffic: TRAFFIC, types }));
        let is_alone = all.len() == 1;
        for (number, keys) in (1..).zip(all) {
            let name = if is_alone { TRAFFIC.into() } else { format!("{TRAFFIC}_{number}") };
            let table = document.table(&TablePath::new(["measurements", &name]));
            if number == 1 {
                table.comment_above("What the log shows at each level of load. These change no simulation.");
            }
            keys.into_iter().for_each(|(key, value)| _ = table.put(key, value));
        }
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

    fn write_server(&self, document: &mut Document, base: &Base) {
        let server = document.table(&TablePath::new(["servers", &new_server_name(base)]));
        let assumed = "assumed: enough that nothing waits. Write your own limit.";
        match self.threads {
            Some(threads) => server.put("max_threads", i64::from(threads)),
            None => server.put_with_comment("max_threads", i64::from(self.ample_threads()), assumed),
        };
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
        let (path, cv) = (TablePath::new(["traffic", TRAFFIC]), (self.arrivals.cv * 100.0).round() / 100.0);
        let traffic = document.table(&path).comment_above(&source);
        traffic.put_with_comment("rate", rate(per_second), "the mean");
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

fn write_request(document: &mut Document, kind: &RequestType, split: &Split) {
    let span = |micros: f64| Span::from_nanos((micros * split.stretch).round() * 1e3).min(Span::YEAR);
    let service = match &kind.service.0[..] {
        [(_, shortest), .., (_, longest)] if shortest == longest => span(*longest).into(),
        points => {
            let points = points.iter().map(|&(share, micros)| Literal::List(vec![share.into(), span(micros).into()]));
            Literal::table([("dist", "empirical".into()), ("quantiles", Literal::Rows(5, points.collect()))])
        }
    };
    let mean =
        format!("mean {}", Span::from_nanos(significant(kind.quiet.mean() * split.stretch, 3) * 1e3).min(Span::YEAR));
    let request = document.table(&TablePath::new(["requests", &kind.name]));
    request.comment_beside(&mean).put("url", kind.url.as_str()).put("service", service);
    let percent = |(name, share): &(String, f64)| (name.clone(), format!("{}%", significant(100.0 * share, 3)).into());
    if !split.shares.is_empty() {
        request.put("split", Literal::Table(split.shares.iter().map(percent).collect()));
    }
}
