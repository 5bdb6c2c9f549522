//! The flags that several commands share.

use crate::{
    error::{Error, Result},
    scenario::Scenario,
};
use std::path::PathBuf;

/// A scenario file and its overrides.
#[derive(clap::Args)]
pub(super) struct ScenarioOptions {
    /// The scenario, a TOML file
    pub file: PathBuf,
    /// Override a value, such as run.duration=5m; repeatable
    #[arg(long, value_name = "PATH=VALUE")]
    pub set: Vec<String>,
    /// Apply one of the scenario's variants first
    #[arg(long, value_name = "NAME")]
    pub variant: Option<String>,
}

impl ScenarioOptions {
    pub fn load(&self) -> Result<Scenario> {
        let mut scenario = Scenario::load(&self.file)?;
        if let Some(name) = &self.variant {
            scenario.apply_variant(name)?;
        }
        for assignment in &self.set {
            let (path, value) = assignment.split_once('=').ok_or_else(|| {
                Error::input(format!("--set {assignment} has no value")).fix("write it like --set run.duration=5m")
            })?;
            scenario.set(path, value)?;
        }
        Ok(scenario)
    }
}
