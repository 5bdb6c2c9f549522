//! The scenario's file and its traces, which are only ever read, and read again when they change.

use crate::{
    cli::{options::ScenarioOptions, output::scenario_files},
    error::Result,
    scenario::Scenario,
    study::{self, explore::Origin},
};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

/// `None` for what is missing, and for a pipe, which can be read only once.
type Stamp = Option<(SystemTime, u64)>;

pub(super) struct Source {
    options: ScenarioOptions,
    stamps: BTreeMap<PathBuf, Stamp>,
}

fn stamp(path: &Path) -> Stamp {
    let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some((metadata.modified().ok()?, metadata.len()))
}

impl Source {
    pub fn new(options: ScenarioOptions) -> Self {
        Self { stamps: [(options.file.clone(), None)].into(), options }
    }

    pub fn file(&self) -> &Path {
        &self.options.file
    }

    pub fn has_changed(&self) -> bool {
        self.stamps.iter().any(|(path, known)| stamp(path) != *known)
    }

    /// Each file is stamped before it is read, so that no later change is missed.
    pub fn read(&mut self) -> Result<Origin> {
        self.stamps.iter_mut().for_each(|(path, known)| *known = stamp(path));
        let scenario = Scenario::load(self.file())?;
        let changed = self.options.apply(scenario.clone())?;
        for path in scenario_files(&self.options.file, &scenario).into_iter().chain(changed.trace_paths()) {
            self.stamps.entry(path).or_insert_with_key(|path| stamp(path));
        }
        study::check_questions(&changed)?;
        study::runnable(&changed)?;
        let assignments = self.options.set.iter().filter_map(|assignment| assignment.split_once('='));
        let assignments = assignments.map(|(path, value)| (path.into(), value.into())).collect();
        Ok(Origin { scenario, variant: self.options.variant.clone(), assignments, given_in: "--set" })
    }
}
