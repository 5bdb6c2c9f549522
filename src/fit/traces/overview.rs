//! What `fit` shows of its work on traces: JSON, a table, and the plot of the rate.

use super::{Fit, sample::Skip};
use crate::{
    error::Result,
    fit::{counted, overview::Figures, traffic},
    logs::wall_clock,
    report::{Listing, OutputFile},
    text::significant,
    warning::Warning,
};
use indexmap::IndexMap;
use serde::Serialize;
use std::collections::BTreeMap;

/// The JSON of `fit`.
#[derive(Serialize)]
pub(crate) struct Overview<'a> {
    #[serde(skip)]
    account: String,
    spans: u64,
    used: u64,
    skipped: &'a BTreeMap<Skip, u64>,
    traces: u64,
    /// The share of all real requests that the fit rests on.
    sampled: f64,
    from: String,
    to: String,
    duration_s: i64,
    rate_per_s: f64,
    peak_rate_per_s: f64,
    cv: f64,
    total: Figures,
    services: IndexMap<&'a str, ServiceOverview<'a>>,
    requests: IndexMap<&'a str, TypeOverview<'a>>,
    warnings: &'a [Warning],
}

#[derive(Serialize)]
struct ServiceOverview<'a> {
    server: &'a str,
    instances: usize,
}

#[derive(Serialize)]
struct TypeOverview<'a> {
    server: &'a str,
    url: &'a str,
    /// The part of it that no other request called.
    traffic_per_s: f64,
    #[serde(flatten)]
    figures: Figures,
}

impl Fit {
    pub fn overview(&self) -> Overview<'_> {
        let (reading, load) = (&self.reading, &self.load);
        let types = self.types.iter().zip(&self.endpoints.all).map(|(kind, endpoint)| {
            let overview = TypeOverview {
                server: &self.services[&endpoint.service].server,
                url: &endpoint.url,
                traffic_per_s: endpoint.traffic / load.counts.seconds() as f64,
                figures: Figures::of(endpoint.visits.len() as u64, &endpoint.durations),
            };
            (kind.name.as_str(), overview)
        });
        let services = self.services.iter();
        Overview {
            account: reading.account(),
            spans: reading.spans,
            used: reading.used(),
            skipped: &reading.visits.skipped,
            traces: reading.traces,
            sampled: significant(1.0 / load.weight, 6),
            from: wall_clock(load.counts.period.start, 0),
            to: wall_clock(load.counts.period.end, 0),
            duration_s: load.counts.seconds(),
            rate_per_s: load.per_second(),
            peak_rate_per_s: load.weight * load.arrivals.peak_per_second(),
            cv: load.arrivals.cv,
            total: Figures::of(load.requests, &load.durations),
            services: services
                .map(|(name, it)| (&**name, ServiceOverview { server: &it.server, instances: it.instances }))
                .collect(),
            requests: types.collect(),
            warnings: &self.warnings,
        }
    }

    pub fn plots(&self) -> Result<Vec<OutputFile>> {
        let (load, start) = (&self.load, wall_clock(self.load.counts.period.start, 0));
        Ok(traffic::chart(&load.counts, &load.arrivals, &start, load.weight).files("rate")?.into())
    }
}

impl Overview<'_> {
    pub fn text(&self) -> String {
        let [mean, peak] = [self.rate_per_s, self.peak_rate_per_s].map(|rate| significant(rate, 3));
        let facts = [
            self.account.clone(),
            format!("{}, taken as {}% of all", counted(self.traces, "trace"), significant(100.0 * self.sampled, 3)),
            format!("From {} to {} in UTC", self.from, self.to),
            format!("{mean}/s on average, and {peak}/s at the peak; cv {:.2}", self.cv),
        ];
        let rows = self.requests.iter().map(|(name, kind)| {
            let counts = [kind.figures.count.to_string(), significant(kind.traffic_per_s, 3).to_string()];
            (vec![name.to_string(), kind.url.into()], counts.into_iter().chain(kind.figures.times()).collect())
        });
        let head = ["Request", "URL", "Count", "Traffic/s", "Mean ms", "p50 ms", "p95 ms", "p99 ms"];
        let [services, types] = [(self.services.len(), "service"), (self.requests.len(), "request type")]
            .map(|(count, noun)| counted(count as u64, noun));
        let listing = Listing::new(format!("Fitted {services} and {types} at {mean}/s."));
        listing.list("The traces", facts).table("Traced durations", &head, rows).text()
    }
}
