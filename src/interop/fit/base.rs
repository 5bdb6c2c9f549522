//! The scenario that a fit is added to, with its comments kept.

use super::site::Site;
use crate::{
    error::{Error, Result, Warning, list},
    interop::text::free_name,
    model::Model,
    scenario::{Scenario, Spec},
    units::Span,
};
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item, KeyMut, Table, Value, visit_mut::VisitMut};

/// The name of the fitted traffic. A later fit replaces it.
pub(super) const TRAFFIC: &str = "logged";

#[derive(Default)]
pub(crate) struct Base {
    document: DocumentMut,
    folder: PathBuf,
    pub(super) spec: Spec,
    pub(super) site: Site,
}

impl Base {
    pub fn load(path: &Path) -> Result<Self> {
        let scenario = Scenario::load(path)?;
        let site = Site::of(&Model::build(&scenario)?);
        let spec = scenario.spec().map_err(|fault| scenario.explain(fault))?;
        let document = scenario.text().parse().map_err(|why| Error::unreadable(path, why))?;
        Ok(Self { document, folder: absolute_folder(path), spec, site })
    }

    /// Whether the base has a request type of this name that no earlier fit gave it, or that has steps by now.
    pub(super) fn keeps_request(&self, name: &str) -> bool {
        let was_fitted =
            self.spec.traffic.get(TRAFFIC).and_then(|old| old.mix.as_ref()).is_some_and(|mix| mix.contains_key(name));
        self.spec.requests.get(name).is_some_and(|request| !was_fitted || request.steps.is_some())
    }

    /// The base as a file at `out`, ready for the tables `requests` and the traffic to follow it.
    pub(super) fn make_room(
        &self,
        requests: &[&str],
        length: Span,
        out: &Path,
        warnings: &mut Vec<Warning>,
    ) -> DocumentMut {
        let mut document = self.document.clone();
        if self.folder != absolute_folder(out) {
            AnchorTraces(&self.folder).visit_document_mut(&mut document);
        }
        for name in requests {
            table_at(&mut document, &["requests"]).remove(name);
        }
        table_at(&mut document, &["traffic"]).remove(TRAFFIC);

        let others: Vec<&String> = self.spec.traffic.keys().filter(|name| *name != TRAFFIC).collect();
        for &name in
            others.iter().filter(|&&name| self.spec.traffic[name].mix.is_none() && self.spec.requests.len() == 1)
        {
            // The only request type needed no mix, but is the only one no longer.
            let mix = toml_edit::InlineTable::from_iter(self.spec.requests.keys().map(|request| (request, 1)));
            table_at(&mut document, &["traffic", name]).insert("mix", mix.into());
        }
        if !others.is_empty() {
            let message = format!(
                "The log's traffic comes on top of the base's: {}. Remove what the log holds already.",
                list(&others, 5)
            );
            warnings.push(Warning::new("other_traffic", message));
        }

        match self.spec.run.duration.filter(|_| !self.spec.traffic.contains_key(TRAFFIC)) {
            Some(duration) if duration < length => {
                let message = format!(
                    "The base runs for {duration}, but the log covers {length}. Raise run.duration to simulate all of it."
                );
                warnings.push(Warning::new("short_run", message));
            }
            Some(_) => {}
            None => {
                let duration =
                    if self.spec.run.warmup < length { length } else { Span(self.spec.run.warmup.0 + length.0) };
                table_at(&mut document, &["run"]).insert("duration", duration.to_string().into());
            }
        }
        document
    }

    /// Gives the first Web server an application at `/`.
    pub(super) fn serve_the_rest(&self, document: &mut DocumentMut, urls: &[&str], warnings: &mut Vec<Warning>) {
        let Some((name, server)) = self.spec.servers.iter().find(|(_, server)| server.max_threads.is_some()) else {
            return;
        };
        let app = free_name("other", |app| server.apps.contains_key(app));
        table_at(document, &["servers", name, "apps", &app]).insert("context", "/".into());
        let message = format!(
            "No application of the base serves {}, so servers.{name}.apps.{app} was added at / without limits. If another \
             server answers these, remove them from the mix.",
            list(urls, 5)
        );
        warnings.push(Warning::new("unserved_urls", message));
    }
}

/// The table at `keys`. It is made if it is missing, and opened up if it is inline, so that tables can be added to it.
fn table_at<'a>(document: &'a mut DocumentMut, keys: &[&str]) -> &'a mut Table {
    keys.iter().fold(document.as_table_mut(), |parent, key| {
        let item = parent.entry(key).or_insert(Item::None);
        let table = std::mem::take(item).into_table().unwrap_or_default();
        *item = Item::Table(table);
        let table = item.as_table_mut().expect("a table was just put here");
        table.set_implicit(true);
        table
    })
}

fn absolute_folder(file: &Path) -> PathBuf {
    let file = std::path::absolute(file).unwrap_or_else(|_| file.into());
    file.parent().map(Path::to_path_buf).unwrap_or_default()
}

/// Traces are relative to the scenario, so they would be lost in another folder.
struct AnchorTraces<'a>(&'a Path);

impl VisitMut for AnchorTraces<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        let is_trace = key.get().rsplit('.').next() == Some("trace");
        match item.as_str().map(|written| self.0.join(written.replace('\\', "/"))) {
            Some(path) if is_trace => *item = Value::from(path.display().to_string()).into(),
            _ => toml_edit::visit_mut::visit_table_like_kv_mut(self, key, item),
        }
    }
}
