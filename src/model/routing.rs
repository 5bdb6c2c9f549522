//! From a URL to the instances that serve it, and to the level where it waits on each.

use super::{Fleet, Hierarchy, hierarchy::App};
use crate::{scenario::Fault, text::list};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;

/// A servlet mapping.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pattern {
    Exact(String),
    /// Without its closing `/*`.
    Prefix(String),
    /// With its dot.
    Extension(String),
}

impl Pattern {
    pub(super) fn parse(text: &str) -> Option<Self> {
        let stars = text.matches('*').count();
        match (text.strip_suffix("/*"), text.strip_prefix('*')) {
            (Some(prefix), _) if stars == 1 && text.starts_with('/') => Some(Self::Prefix(prefix.into())),
            (_, Some(end)) if stars == 1 && end.starts_with('.') && !end.contains('/') => {
                Some(Self::Extension(end.into()))
            }
            _ => (stars == 0 && text.starts_with('/')).then(|| Self::Exact(text.into())),
        }
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Exact(path) => f.write_str(path),
            Self::Prefix(prefix) => write!(f, "{prefix}/*"),
            Self::Extension(end) => write!(f, "*{end}"),
        }
    }
}

/// `path`, then each shorter run of its whole segments, down to the empty one.
fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices('/').map(|(at, _)| &path[..at]))
}

impl App {
    /// The level for `path`, the part of a URL below the context.
    pub fn level_for(&self, path: &str) -> usize {
        let path = if path.is_empty() { "/" } else { path };
        let file = path.rsplit('/').next().unwrap_or("");
        let exact = [Pattern::Exact(path.into())].into_iter();
        let by_prefix = prefixes(path).map(|prefix| Pattern::Prefix(prefix.into()));
        let by_extension = file.match_indices('.').map(|(at, _)| Pattern::Extension(file[at..].into()));
        let found = exact.chain(by_prefix).chain(by_extension).find_map(|pattern| self.patterns.get(&pattern));
        found.copied().unwrap_or(self.level)
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Routing {
    pub contexts: IndexMap<String, Context>,
    pub farms: Vec<Farm>,
    pub routes: IndexSet<Route>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Context {
    pub farm: u32,
    /// Each server that deploys it, with the index of its application there.
    deployments: Vec<(usize, usize)>,
}

/// The instances that deploy a context. Contexts on the same servers have one farm.
#[derive(Debug, PartialEq)]
pub(crate) struct Farm {
    /// Each instance, with its server's place in `Route::levels`.
    pub members: Vec<(u32, u32)>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    pub context: u32,
    pub farm: u32,
    /// For each server that deploys the context, the level where this URL waits.
    pub levels: Vec<u32>,
}

impl Routing {
    /// Long enough for any real URL, and keeps matching quick.
    const MAX_URL_BYTES: usize = 8192;

    pub(super) fn new(fleet: &Fleet, hierarchies: &[Option<Hierarchy>]) -> Self {
        let mut deployed: BTreeMap<&str, Vec<(usize, usize)>> = BTreeMap::new();
        for (server, hierarchy) in hierarchies.iter().enumerate() {
            for (index, app) in hierarchy.iter().flat_map(|hierarchy| &hierarchy.apps).enumerate() {
                deployed.entry(&app.context).or_default().push((server, index));
            }
        }
        let mut server_lists: IndexSet<Vec<usize>> = IndexSet::new();
        let contexts = deployed.into_iter().map(|(context, deployments)| {
            let farm = server_lists.insert_full(deployments.iter().map(|(server, _)| *server).collect()).0 as u32;
            (context.to_owned(), Context { farm, deployments })
        });
        let contexts = contexts.collect();
        let farms = server_lists.iter().map(|servers| {
            let of_server = |(place, &server): (u32, &usize)| {
                fleet.servers[server].instances.clone().map(move |instance| (instance as u32, place))
            };
            Farm { members: (0..).zip(servers).flat_map(of_server).collect() }
        });
        Self { contexts, farms: farms.collect(), routes: IndexSet::new() }
    }

    /// The route of the URL written at `key_path`, and the servers that it can reach.
    pub(super) fn resolve(
        &mut self,
        hierarchies: &[Option<Hierarchy>],
        key_path: &str,
        url: &str,
    ) -> Result<(u32, Vec<usize>), Fault> {
        if !url.starts_with('/') || url.len() > Self::MAX_URL_BYTES {
            let fix = r#"write the path alone, in at most 8192 bytes, like "/shop/cart""#;
            return Err(Fault::new(key_path, "this is not a URL's path", fix));
        }
        let path = url.split('?').next().unwrap_or(url);
        let Some((index, name, context)) = prefixes(path).find_map(|prefix| self.contexts.get_full(prefix)) else {
            let fix = match self.contexts.keys().collect::<Vec<_>>() {
                known if known.is_empty() => "add a server with max_threads, which gives it a Web container".into(),
                known => format!("begin it with a context ({}), or add an application", list(&known, 10)),
            };
            return Err(Fault::new(key_path, format!("no application serves {url}"), fix));
        };
        let apps =
            context.deployments.iter().filter_map(|&(server, app)| Some(&hierarchies[server].as_ref()?.apps[app]));
        let levels = apps.map(|app| app.level_for(&path[name.len()..]) as u32).collect();
        let route = self.routes.insert_full(Route { context: index as u32, farm: context.farm, levels }).0;
        Ok((route as u32, context.deployments.iter().map(|(server, _)| *server).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_beats_the_longest_prefix_which_beats_an_extension() {
        let patterns = ["/a/b.pdf", "/a/*", "/a/b/*", "*.pdf"].map(|text| Pattern::parse(text).unwrap());
        let app = App {
            name: String::new(),
            context: String::new(),
            level: 9,
            patterns: patterns.into_iter().zip(0..).collect(),
        };
        for (path, level) in
            [("/a/b.pdf", 0), ("/a", 1), ("/a/bc.pdf", 1), ("/a/b/c", 2), ("/ab/c.pdf", 3), ("/c.pdf/d", 9), ("", 9)]
        {
            assert_eq!(app.level_for(path), level, "{path}");
        }
        for text in ["a", "/a*", "/a/*.pdf", "*", "*pdf", "/*/a/*", ""] {
            assert_eq!(Pattern::parse(text), None, "{text}");
        }
    }
}
