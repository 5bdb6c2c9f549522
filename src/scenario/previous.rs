//! The values that a scenario had before `size` changed them. They are what its servers still run.

use super::{Key, Scenario, path};
use crate::error::Result;
use std::sync::Arc;
use toml::{Table, Value};

/// For a key that the scenario left out.
const UNSET: &str = "unset";

impl Scenario {
    pub(crate) fn remember_previous<'a>(&mut self, old: &Self, paths: impl Iterator<Item = &'a str>) -> Result<()> {
        // A missing value or a placeholder, which only the search fills in, was never in force.
        if old.spec().is_err() {
            return Ok(());
        }
        let values = paths.map(|path| (path.to_owned(), old.get_path(path).cloned().unwrap_or(UNSET.into())));
        self.set_key(Key::Previous, Table::from_iter(values))
    }

    /// `None` if it was never sized.
    pub(crate) fn previous(&self) -> Result<Option<Self>> {
        let Some(values) = self.get(Key::Previous).and_then(Value::as_table) else { return Ok(None) };
        let mut old = self.clone();
        for (path, value) in path::entries(values) {
            if value.as_str() != Some(UNSET) {
                old.set_from("size.previous", &path, value.clone())?;
            } else if let Some((key, parents)) = path::segments(&path).collect::<Vec<_>>().split_last() {
                let parent = parents
                    .iter()
                    .try_fold(Arc::make_mut(&mut old.table), |table, key| table.get_mut(*key)?.as_table_mut());
                parent.and_then(|parent| parent.remove(*key));
            }
        }
        Ok(Some(old))
    }
}
