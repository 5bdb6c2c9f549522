//! The tables that only some commands use. Every command checks their keys, so that no typo lies in wait.

use super::{Sweep, space::Space};
use crate::{
    error::{Result, Warning},
    model::{Layout, Model},
    scenario::{FaultKind, Scenario},
};

/// Refuses only what no override could make right.
pub(super) fn reject_unknown_keys(scenario: &Scenario) -> Result<()> {
    match scenario.spec() {
        Err(fault) if fault.kind == FaultKind::UnknownKey => Err(scenario.explain(fault)),
        _ => Ok(()),
    }
}

pub(crate) fn check_questions(scenario: &Scenario) -> Result<()> {
    if scenario.get("sweep").and_then(toml::Value::as_table).is_some_and(|sweep| !sweep.is_empty()) {
        Sweep::plan(scenario)?;
    } else {
        scenario.variants()?.iter().try_for_each(|(_, variant)| reject_unknown_keys(variant))?;
    }
    if scenario.get("size").is_some() {
        Space::read(scenario)?;
    }
    Ok(())
}

/// Validates a scenario and each of its variants, and gives its effective limits.
pub(crate) fn check(scenario: &Scenario) -> Result<Layout> {
    let model = Model::build(scenario)?;
    check_questions(scenario)?;
    for (_, variant) in scenario.variants()? {
        Model::build(&variant)?;
    }
    let mut layout = model.layout();
    if model.sources.is_empty() {
        let message =
            "The scenario has no traffic yet. Add some, or let `threadsim fit --base` add it from an access log.";
        layout.warnings.push(Warning::new("no_traffic", message));
    } else {
        super::runnable(scenario)?;
    }
    Ok(layout)
}
