//! From a URL to the instances that serve it, and to the level where it waits on each.

use super::{FarmId, Fleet, Hierarchies, InstanceId, LevelId, RouteId, ServerId, pattern::prefixes};
use crate::{
    scenario::Fault,
    text::list,
    units::{Id, IdVec},
};
use indexmap::{IndexMap, IndexSet};
use std::collections::BTreeMap;

#[derive(Debug, PartialEq)]
pub(crate) struct Routing {
    pub contexts: IndexMap<String, Context>,
    pub farms: IdVec<FarmId, Farm>,
    routes: IndexSet<Route>,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Context {
    pub farm: FarmId,
    /// Each server that deploys it, with the index of its application there.
    deployments: Vec<(ServerId, usize)>,
}

/// The instances that deploy a context. Contexts on the same servers have one farm.
#[derive(Debug, PartialEq)]
pub(crate) struct Farm {
    /// Each instance, with its server's position in `Route::levels`.
    pub members: Vec<(InstanceId, usize)>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Route {
    /// An index into `Routing::contexts`.
    pub context: usize,
    pub farm: FarmId,
    /// For each server that deploys the context, the level where this URL waits.
    pub levels: Vec<LevelId>,
    /// The instance and its level, if there is no other to pick.
    pub only: Option<(InstanceId, LevelId)>,
}

impl Routing {
    /// Long enough for any real URL, and keeps matching quick.
    const MAX_URL_BYTES: usize = 8192;

    pub(super) fn new(fleet: &Fleet, hierarchies: &Hierarchies) -> Self {
        let mut deployed: BTreeMap<&str, Vec<(ServerId, usize)>> = BTreeMap::new();
        for (server, hierarchy) in hierarchies.with_ids() {
            for (index, app) in hierarchy.iter().flat_map(|hierarchy| &hierarchy.apps).enumerate() {
                deployed.entry(&app.context).or_default().push((server, index));
            }
        }
        let mut server_lists: IndexSet<Vec<ServerId>> = IndexSet::new();
        let contexts = deployed.into_iter().map(|(context, deployments)| {
            let farm = FarmId::new(server_lists.insert_full(deployments.iter().map(|(server, _)| *server).collect()).0);
            (context.to_owned(), Context { farm, deployments })
        });
        let contexts = contexts.collect();
        let farms = server_lists.iter().map(|servers| {
            let of_server = |(position, &server): (usize, &ServerId)| {
                fleet.servers[server].instances.iter().map(move |instance| (instance, position))
            };
            Farm { members: (0..).zip(servers).flat_map(of_server).collect() }
        });
        Self { contexts, farms: farms.collect(), routes: IndexSet::new() }
    }

    #[inline(always)]
    pub fn route(&self, route: RouteId) -> &Route {
        &self.routes[route.index()]
    }

    /// The route of the URL written at `key_path`, and the servers that it can reach.
    pub(super) fn resolve(
        &mut self,
        hierarchies: &Hierarchies,
        key_path: &str,
        url: &str,
    ) -> Result<(RouteId, Vec<ServerId>), Fault> {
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
        let levels: Vec<LevelId> = apps.map(|app| app.level_for(&path[name.len()..])).collect();
        let members = &self.farms[context.farm].members;
        let only = (members.len() == 1).then(|| (members[0].0, levels[0]));
        let route = self.routes.insert_full(Route { context: index, farm: context.farm, levels, only }).0;
        Ok((RouteId::new(route), context.deployments.iter().map(|(server, _)| *server).collect()))
    }
}
