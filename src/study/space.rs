//! The settings that `size` may vary, as a grid.

use super::{BASE, search::GridPoint};
use crate::{
    error::Result,
    scenario::{
        Fault, Key, LimitField, LimitPath, LimitTable, Scenario, path,
        spec::{self, Vary},
    },
    sort::Sort,
    units::Stream,
};
use indexmap::IndexMap;

/// Each step of the search tries every pair of them.
const MAX_SETTINGS: usize = 32;

/// The `[size]` table.
pub(super) struct Space {
    /// By path, so that their order in the file cannot matter.
    pub settings: Vec<(String, Vary)>,
    pub under: Vec<String>,
}

impl Space {
    pub fn read(scenario: &Scenario) -> Result<Self> {
        let space = Self::read_keys(scenario).map_err(|fault| scenario.explain(fault))?;
        space.apply(scenario, &space.settings.iter().map(|(_, vary)| vary.last()).collect())?.reject_unknown_keys()?;
        Ok(space)
    }

    fn read_keys(scenario: &Scenario) -> Result<Self, Fault> {
        let size: Option<spec::Size> =
            scenario.get(Key::Size).map(|table| Fault::deserialize("size", table.clone())).transpose()?;
        let spec::Size { mut under, vary } = size.unwrap_or_default();
        let mut settings = Vec::new();
        for (path, range) in path::entries(&vary) {
            let at = format!("size.vary.{path}");
            let range: Vary = Fault::deserialize(&at, range.clone())?;
            if range.to.0 < range.from.0 {
                return Err(Fault::new(at + ".to", "the range ends before it begins", "swap from and to"));
            }
            settings.push((path, range));
        }
        if settings.len() > MAX_SETTINGS {
            let cause = format!("{} settings are over the limit of {MAX_SETTINGS}", settings.len());
            return Err(Fault::new("size.vary", cause, "size the parts that do not affect each other one at a time"));
        }
        settings.order_by(|a, b| a.0.cmp(&b.0));
        let known = scenario.variant_names();
        if let Some(index) = under.iter().position(|name| !known.contains(name) && name != BASE) {
            return Err(Fault::unknown(format!("size.under.{index}"), "variant", &under[index], known));
        }
        if under.is_empty() {
            under.push(BASE.into());
        }
        Ok(Self { settings, under: under.into_iter().collect::<indexmap::IndexSet<_>>().into_iter().collect() })
    }

    pub fn values(&self, point: &GridPoint) -> IndexMap<String, u32> {
        self.settings
            .iter()
            .zip(point)
            .map(|((path, vary), steps)| (path.clone(), vary.from.0 + steps * vary.step.0))
            .collect()
    }

    pub fn apply(&self, scenario: &Scenario, point: &GridPoint) -> Result<Scenario> {
        let mut sized = scenario.clone();
        for (path, value) in self.values(point) {
            sized.set_from("size.vary", &path, value.into())?;
        }
        Ok(sized)
    }

    /// Where to look first: plenty of everything, the file's own values, and then points at random.
    pub fn starts(&self, scenario: &Scenario) -> Vec<GridPoint> {
        let each = |pick: &dyn Fn(&str, &Vary) -> u32| {
            self.settings.iter().map(|(path, vary)| pick(path, vary)).collect::<GridPoint>()
        };
        let written = |path: &str, vary: &Vary| {
            let value = scenario.get_path(path).and_then(toml::Value::as_integer)?;
            Some(
                ((value.clamp(vary.from.0.into(), vary.to.0.into()) as u32 - vary.from.0) / vary.step.0)
                    .min(vary.last()),
            )
        };
        // Dedicated threads take from the neighbours, so plenty of them is not generous.
        let is_dedicated =
            |path: &str| LimitPath::parse(path).is_some_and(|limit| limit.field == LimitField::Dedicated);
        // A long queue adds latency. A backlog is only used once the server is full, so it is left out.
        let is_queue = |path: &str| {
            LimitPath::parse(path).is_some_and(|limit| {
                limit.field == LimitField::Capacity && !matches!(limit.table, LimitTable::Connections { .. })
            })
        };
        let generous =
            |path: &str, vary: &Vary| if is_dedicated(path) { written(path, vary).unwrap_or(0) } else { vary.last() };
        let mut starts = vec![
            each(&|path, vary| written(path, vary).unwrap_or_else(|| generous(path, vary))),
            each(&generous),
            each(&|path, vary| {
                if is_queue(path) || is_dedicated(path) { vary.last() / 8 } else { vary.last() }
            }),
            each(&|path, vary| if is_dedicated(path) { 0 } else { vary.last() / 2 }),
        ];
        let random = |n: u64| each(&|path, vary| Stream::new(0, n, path).below(vary.last() as usize + 1) as u32);
        starts.extend((0..2 * self.settings.len() as u64).map(random));
        starts
    }
}

impl Vary {
    /// The number of steps to its highest value.
    pub(super) fn last(&self) -> u32 {
        (self.to.0 - self.from.0) / self.step.0
    }

    pub(super) fn unit_cost(&self) -> f64 {
        self.cost.map_or(1.0, |cost| cost.0)
    }
}
