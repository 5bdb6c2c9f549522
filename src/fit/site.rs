//! The servers that wrote the log: where each URL waits, and under which thread limits.

use crate::{
    model::{App, Level, LevelId, Model, ServerId},
    scenario::Spec,
    sort::Sort,
    units::{Id, IdVec},
};
use std::cmp::Reverse;

/// An index into `Site::spots`: an application or a URL group. `None` where no application serves the URL.
pub(super) type Spot = Option<u32>;

/// A thread limit that a log may have run into.
pub(super) struct ThreadLimit {
    /// Such as "web/shop".
    pub name: String,
    /// On each instance.
    pub threads: u32,
    /// The fewest and the most that serve it.
    pub instances: [usize; 2],
}

#[derive(Default)]
pub(super) struct Site {
    /// The longest context first.
    apps: Vec<Deployed>,
    spots: Vec<SpotDetails>,
    pub limits: Vec<ThreadLimit>,
}

struct Deployed {
    app: App,
    /// The spot of each level that its URLs can wait at.
    spots: Vec<(LevelId, u32)>,
}

struct SpotDetails {
    /// A URL that leads here.
    url: String,
    limits: Vec<usize>,
    /// The server that stands for it, where others run another application under the same context.
    assumed_server: Option<String>,
}

impl Site {
    /// Of servers that deploy the same context, the first stands for all.
    pub fn of(model: &Model, spec: &Spec) -> Self {
        let (mut site, layout) = (Self::default(), model.layout());
        let application = |id: ServerId| &spec.servers[&model.fleet.servers[id].name].application;
        let serving = |app: &App| model.routing.servers_of(model.routing.contexts[&app.context].farm);
        for (server, (id, hierarchy)) in layout.servers.iter().zip(model.hierarchies.with_ids()) {
            let Some(hierarchy) = hierarchy else { continue };
            let is_contested = |app: &App| serving(app).iter().any(|&other| application(other) != application(id));
            let replicas = |app: &App| if is_contested(app) { std::slice::from_ref(&id) } else { serving(app) };
            let instances = hierarchy.apps.iter().map(|app| instances_of(model, replicas(app))).max().unwrap_or([1, 1]);
            // For each level, the limits of a request that waits there.
            let (mut limits, first): (IdVec<LevelId, Vec<usize>>, _) = (IdVec::default(), site.limits.len());
            let effective =
                |level: &Level| layout.limits[&format!("{}{}", server.instances[0], level.suffix)].effective_threads;
            for (index, level) in hierarchy.levels.iter().enumerate() {
                site.limits.push(ThreadLimit {
                    name: format!("{}{}", server.name, level.suffix),
                    threads: effective(level),
                    instances,
                });
                limits.push(
                    level.parent.iter().flat_map(|&parent| &limits[parent]).copied().chain([first + index]).collect(),
                );
            }
            for (level, &held) in hierarchy.held_back().with_ids().filter(|(_, held)| **held > 0) {
                let ThreadLimit { name, threads, .. } = &site.limits[first + level.index()];
                let (name, threads) = (format!("the shared threads of {name}"), threads.saturating_sub(held as u32));
                limits[level].push(site.limits.len());
                site.limits.push(ThreadLimit { name, threads, instances });
            }
            hierarchy.apps.iter().for_each(|app| site.deploy(app, &limits, is_contested(app).then_some(&server.name)));
        }
        site.apps.order_by_key(|deployed| Reverse(deployed.app.context.len()));
        site
    }

    fn deploy(&mut self, app: &App, limits: &IdVec<LevelId, Vec<usize>>, assumed_server: Option<&String>) {
        let patterns = app.patterns.iter().map(|(pattern, &level)| (level, pattern.to_string()));
        let mut spots: Vec<(LevelId, u32)> = Vec::new();
        for (level, pattern) in [(app.level, "/*".to_owned())].into_iter().chain(patterns) {
            if spots.iter().all(|(known, _)| *known != level) {
                spots.push((level, self.spots.len() as u32));
                let url = format!("{}/{}", app.context, pattern.trim_start_matches('/'));
                self.spots.push(SpotDetails {
                    url,
                    limits: limits[level].clone(),
                    assumed_server: assumed_server.cloned(),
                });
            }
        }
        self.apps.push(Deployed { app: app.clone(), spots });
    }

    pub fn has_containers(&self) -> bool {
        !self.limits.is_empty()
    }

    pub fn spot(&self, path: &[u8]) -> Spot {
        self.apps.iter().find_map(|Deployed { app, spots }| {
            let below = path.strip_prefix(app.context.as_bytes()).filter(|below| matches!(below, [] | [b'/', ..]))?;
            let level =
                if app.patterns.is_empty() { app.level } else { app.level_for(&String::from_utf8_lossy(below)) };
            spots.iter().find(|(known, _)| *known == level).map(|(_, spot)| *spot)
        })
    }

    /// `wanted` if it leads to `spot`. A folded id or a pooled folder may not.
    pub fn url_at(&self, spot: Spot, wanted: String) -> String {
        if self.spot(wanted.as_bytes()) == spot {
            return wanted;
        }
        spot.map_or("/*".into(), |spot| self.spots[spot as usize].url.clone())
    }

    pub fn assumed_server(&self, spot: Spot) -> Option<&str> {
        self.spots[spot? as usize].assumed_server.as_deref()
    }

    /// A URL that no application serves still took a thread of the first container.
    pub fn limits_of(&self, spot: Spot) -> &[usize] {
        match spot {
            Some(spot) => &self.spots[spot as usize].limits,
            None => &[0][..self.limits.len().min(1)],
        }
    }
}

fn instances_of(model: &Model, servers: &[ServerId]) -> [usize; 2] {
    servers.iter().map(|&id| &model.fleet.servers[id]).fold([0, 0], |[fewest, most], server| {
        let count = server.instances.len();
        [fewest + server.machine.autoscale.map_or(count, |it| it.min as usize), most + count]
    })
}
