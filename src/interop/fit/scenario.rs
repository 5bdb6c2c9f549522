//! A fit, written as a scenario.

use super::{Base, Fit, Kind, base::TRAFFIC};
use crate::{
    interop::text::{free_name, significant, toml_key, toml_string},
    units::Span,
};
use std::path::Path;

impl Fit {
    /// The text of the file `out`. `threads` is the limit for a base that has no Web server.
    pub fn scenario(&mut self, base: &Base, threads: Option<u32>, out: &Path) -> String {
        let names: Vec<&str> = self.kinds.iter().map(|kind| kind.name.as_str()).collect();
        let mut document = base.make_room(&names, Span::from_seconds(self.seconds() as f64), out, &mut self.warnings);
        let unserved: Vec<&str> =
            self.kinds.iter().filter(|kind| kind.spot.is_none()).map(|kind| kind.url.as_str()).collect();
        if !unserved.is_empty() {
            base.serve_the_rest(&mut document, &unserved, &mut self.warnings);
        }
        document.as_table_mut().retain(|_, item| item.as_table().is_none_or(|table| !table.is_empty()));

        let mut parts = vec![document.to_string().trim().to_owned() + "\n"];
        if !base.site.has_containers() {
            parts.push(self.server(base, threads));
        }
        parts.push(self.traffic());
        parts.extend(self.kinds.iter().map(request));
        parts.join("\n")
    }

    /// The `--set` values that let `size` search the first Web server's threads, as far as the base lacks them.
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

    fn server(&self, base: &Base, threads: Option<u32>) -> String {
        let limit = match threads {
            Some(threads) => threads.to_string(),
            None => format!("{}  # assumed: enough that nothing waits. Write your own limit.", self.ample_threads()),
        };
        format!("[servers.{}]\nmax_threads = {limit}\n", new_server_name(base))
    }

    fn traffic(&self) -> String {
        let (survey, per_second) = (&self.survey, self.per_second());
        let (count, unit) = [(1.0, "s"), (60.0, "min"), (3600.0, "h")]
            .into_iter()
            .find(|(seconds, _)| per_second * seconds >= 1.0)
            .unwrap_or((86_400.0, "d"));
        let mut lines = vec![
            format!(
                "# Fitted to {} requests that {} logged from {} to {}.",
                survey.used(),
                self.format.name(),
                survey.clock(self.counts.period.start),
                survey.clock(self.counts.period.end)
            ),
            format!("[traffic.{TRAFFIC}]"),
            format!("rate = \"{}/{unit}\"  # the mean", significant(per_second * count, 4)),
            format!(
                "cv = {:?}  # of the gaps: 1 is random, and more is bursty",
                (self.arrivals.cv * 100.0).round() / 100.0
            ),
        ];
        if self.arrivals.steps.len() > 1 {
            let points = self.arrivals.steps.iter().map(|step| {
                let at = Span::from_nanos(step.span.start as f64 * 1e3);
                format!("{{ at = \"{at}\", load = {:?} }}", significant(step.per_second() / per_second, 3))
            });
            lines.push(format!("profile = [\n{}]", rows(points, 3)));
        }
        lines.push(format!("\n# The requests of each type in the log.\n[traffic.{TRAFFIC}.mix]"));
        lines.extend(self.kinds.iter().map(|kind| format!("{} = {}", toml_key(&kind.name), kind.count)));
        lines.join("\n") + "\n"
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

fn request(kind: &Kind) -> String {
    let span = |micros: f64| Span::from_nanos(micros * 1e3).min(Span::YEAR);
    let service = match &kind.service.0[..] {
        [(_, shortest), .., (_, longest)] if shortest == longest => format!("\"{}\"", span(*longest)),
        points => {
            let points = points.iter().map(|(share, micros)| format!("[{share:?}, \"{}\"]", span(*micros)));
            format!("{{ dist = \"empirical\", quantiles = [\n{}] }}", rows(points, 5))
        }
    };
    let mean = span(significant(kind.durations.mean(), 3));
    format!(
        "[requests.{}]  # mean {mean}\nurl = {}\nservice = {service}\n",
        toml_key(&kind.name),
        toml_string(&kind.url)
    )
}

/// The items of a TOML array, `across` to a line.
fn rows(items: impl Iterator<Item = String>, across: usize) -> String {
    items.collect::<Vec<_>>().chunks(across).map(|row| format!("  {},\n", row.join(", "))).collect()
}
