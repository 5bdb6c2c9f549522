//! The scenario that a fit is added to, with its comments kept.

use super::site::Site;
use crate::{
    error::{Error, Result},
    measure::AMPLE,
    model::{Contention, Model},
    scenario::{
        Scenario, Spec,
        document::{Document, Literal, TablePath},
    },
    text::{free_name, list, significant},
    units::Span,
    warning::{Code, Warning},
};
use std::path::{Path, PathBuf};

/// The name of the fitted traffic and measurements. A later fit replaces them.
pub(super) const TRAFFIC: &str = "logged";

#[derive(Default)]
pub(crate) struct Base {
    document: Document,
    folder: PathBuf,
    pub(super) spec: Spec,
    pub(super) site: Site,
}

impl Base {
    pub fn load(path: &Path) -> Result<Self> {
        Self::of(&Scenario::load(path)?, path)
    }

    /// `path` is the scenario's file.
    pub fn of(scenario: &Scenario, path: &Path) -> Result<Self> {
        let model = Model::build(scenario)?;
        let spec = scenario.spec().map_err(|fault| scenario.explain(fault))?;
        let document = Document::of(scenario).map_err(|why| Error::unreadable(path, why))?;
        Ok(Self { document, folder: absolute_folder(path), site: Site::of(&model, &spec), spec })
    }

    /// Whether the base has a request type of this name that no earlier fit gave it, or that has steps by now.
    pub(super) fn keeps_request(&self, name: &str) -> bool {
        let was_fitted =
            self.spec.traffic.get(TRAFFIC).and_then(|old| old.mix.as_ref()).is_some_and(|mix| mix.contains_key(name));
        self.spec.requests.get(name).is_some_and(|request| !was_fitted || request.steps.is_some())
    }

    /// Whether an earlier fit to traces seems to have written the base's request type of this name.
    pub(super) fn was_traced(&self, name: &str, url: &str) -> bool {
        self.spec.traffic.contains_key(TRAFFIC) && self.spec.requests[name].url.as_deref() == Some(url)
    }

    pub(super) fn first_web_server(&self) -> Option<&str> {
        self.spec.servers.iter().find(|(_, server)| server.max_threads.is_some()).map(|(name, _)| name.as_str())
    }

    /// The base as a file at `out`, ready for the tables `requests` and the traffic to follow it.
    pub(super) fn make_room(
        &self,
        requests: &[&str],
        length: Span,
        out: &Path,
        warnings: &mut Vec<Warning>,
    ) -> Document {
        let mut document = self.document.clone();
        if self.folder != absolute_folder(out) {
            document.anchor_traces(&self.folder);
        }
        for name in requests {
            document.remove(&TablePath::new(["requests"]), name);
        }
        document.remove(&TablePath::new(["traffic"]), TRAFFIC);
        let is_fitted = |name: &&String| match name.strip_prefix(TRAFFIC) {
            Some(rest) => rest.is_empty() || rest.strip_prefix('_').is_some_and(|it| it.parse::<u32>().is_ok()),
            None => false,
        };
        for name in self.spec.measurements.keys().filter(is_fitted) {
            document.remove(&TablePath::new(["measurements"]), name);
        }
        // These are findings about the service times that are being replaced.
        for key in ["capacity_known", "warnings"] {
            document.remove(&TablePath::new(["calibrate"]), key);
        }

        let others: Vec<&String> = self.spec.traffic.keys().filter(|name| *name != TRAFFIC).collect();
        for &name in
            others.iter().filter(|&&name| self.spec.traffic[name].mix.is_none() && self.spec.requests.len() == 1)
        {
            // Traffic needs no mix while there is one request type, but the log adds more.
            let mix = Literal::table(self.spec.requests.keys().map(|request| (request.as_str(), 1.into())));
            document.set(&TablePath::new(["traffic", name]), "mix", mix);
        }
        if !others.is_empty() {
            let message = format!(
                "The log's traffic comes on top of the base's: {}. Remove what the log holds already.",
                list(&others, 5)
            );
            warnings.push(Warning::new(Code::OtherTraffic, message));
        }

        let contended = self.spec.pools.iter().filter(|(_, pool)| Contention::of(pool).is_some());
        let slowing = contended.map(|(name, _)| format!("contention in pools.{name}"));
        let slowing: Vec<String> =
            slowing.chain((self.spec.run.demand() != 1.0).then(|| "run.demand".into())).collect();
        if !slowing.is_empty() {
            let message = format!(
                "The base has {}, which comes on top of the logged durations. Remove it if it is from an earlier calibration.",
                list(&slowing, 5)
            );
            warnings.push(Warning::new(Code::BaseSlowsRequests, message));
        }

        match self.spec.run.duration.filter(|_| !self.spec.traffic.contains_key(TRAFFIC)) {
            Some(duration) if duration < length => {
                let message = format!(
                    "The base runs for {duration}, but the log covers {length}. Raise run.duration to simulate all of it."
                );
                warnings.push(Warning::new(Code::ShortRun, message));
            }
            Some(_) => {}
            None => {
                let duration =
                    if self.spec.run.warmup < length { length } else { Span(self.spec.run.warmup.0 + length.0) };
                document.set(&TablePath::new(["run"]), "duration", duration);
            }
        }
        document
    }

    /// Gives the server `name` an application at `/`.
    pub(super) fn serve_the_rest(
        &self,
        document: &mut Document,
        name: &str,
        urls: &[&str],
        warnings: &mut Vec<Warning>,
    ) {
        let server = &self.spec.servers[name];
        let app = free_name("other", |app| server.apps.contains_key(app));
        document.set(&TablePath::new(["servers", name, "apps", &app]), "context", "/");
        let message = format!(
            "No application of the base serves {}, so servers.{name}.apps.{app} was added at / without limits. If another \
             server answers these, remove them from the mix.",
            list(urls, 5)
        );
        warnings.push(Warning::new(Code::UnservedUrls, message));
    }
}

fn absolute_folder(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    file.parent().map(Path::to_path_buf).unwrap_or_default()
}

/// A limit that the base does not give: enough that nothing waits while `peak` are in use.
pub(super) fn ample(peak: f64) -> u32 {
    significant(4.0 * peak, 2).clamp(AMPLE.into(), 1e6) as u32
}
