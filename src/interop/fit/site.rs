//! The servers that wrote the log: where each URL waits, and under which thread limits.

use crate::model::{Hierarchy, Model};
use std::cmp::Reverse;

/// An index into `Site::spots`: an application or a URL group. `None` where no application serves the URL.
pub(super) type Spot = Option<u32>;

/// A thread limit that a log may have run into.
pub(super) struct Gate {
    /// Such as "web/shop".
    pub name: String,
    /// On each instance.
    pub threads: u32,
    pub instances: usize,
}

#[derive(Default)]
pub(super) struct Site {
    /// The longest context first.
    apps: Vec<Deployed>,
    spots: Vec<SpotDetails>,
    pub gates: Vec<Gate>,
}

struct Deployed {
    app: crate::model::App,
    /// The spot of each level that its URLs can wait at.
    spots: Vec<(usize, u32)>,
}

struct SpotDetails {
    /// A URL that leads here.
    url: String,
    gates: Vec<usize>,
}

impl Site {
    /// Of servers that deploy the same context, the first stands for all.
    pub fn of(model: &Model) -> Self {
        let (mut site, layout) = (Self::default(), model.layout());
        for (server, hierarchy) in layout.servers.iter().zip(&model.hierarchies) {
            let Some(hierarchy) = hierarchy else { continue };
            let farm_size = |app: &crate::model::App| {
                model.routing.farms[model.routing.contexts[&app.context].farm as usize].members.len()
            };
            let instances = hierarchy.apps.iter().map(farm_size).max().unwrap_or(1);
            let first_gate = site.gates.len();
            for level in &hierarchy.levels {
                let threads = layout.limits[&format!("{}{}", server.instances[0], level.suffix)].effective_threads;
                site.gates.push(Gate { name: format!("{}{}", server.name, level.suffix), threads, instances });
            }
            let shared = server.container.filter(|all| all.shared_threads < all.max_threads).map(|all| {
                site.gates.push(Gate {
                    name: format!("the shared threads of {}", server.name),
                    threads: all.shared_threads,
                    instances,
                });
                site.gates.len() - 1
            });
            hierarchy.apps.iter().for_each(|app| site.deploy(app, hierarchy, first_gate, shared));
        }
        site.apps.sort_by_key(|deployed| Reverse(deployed.app.context.len()));
        site
    }

    fn deploy(&mut self, app: &crate::model::App, hierarchy: &Hierarchy, first_gate: usize, shared: Option<usize>) {
        let patterns = app.patterns.iter().map(|(pattern, &level)| (level, pattern.to_string()));
        let mut spots: Vec<(usize, u32)> = Vec::new();
        for (level, pattern) in [(app.level, "/*".to_owned())].into_iter().chain(patterns) {
            if spots.iter().any(|(known, _)| *known == level) {
                continue;
            }
            let mut levels = vec![level, hierarchy.levels[level].parent, 0];
            levels.dedup();
            let gates =
                levels.into_iter().map(|level| first_gate + level).chain(shared.filter(|_| level == 0)).collect();
            spots.push((level, self.spots.len() as u32));
            self.spots.push(SpotDetails { url: format!("{}/{}", app.context, pattern.trim_start_matches('/')), gates });
        }
        self.apps.push(Deployed { app: app.clone(), spots });
    }

    pub fn has_containers(&self) -> bool {
        !self.gates.is_empty()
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

    /// A URL that no application serves still took a thread of the first container.
    pub fn gates_of(&self, spot: Spot) -> &[usize] {
        match spot {
            Some(spot) => &self.spots[spot as usize].gates,
            None => &[0][..self.gates.len().min(1)],
        }
    }
}
