//! A scenario with the values of its controls applied, as the overrides that give the same on a command line.

use super::controls::{self, Control, SCENARIO};
use crate::{
    error::{Error, Result},
    model::Stress,
    scenario::Scenario,
    study::{case::Case, runnable, sides::Sides, trial::require_slos},
    text::suggest,
};
use indexmap::IndexSet;
use std::collections::BTreeMap;
use toml::Value;

/// By control, the values that differ from the scenario's own, as they were typed.
pub(crate) type Settings = BTreeMap<String, String>;

const VARIANT: &str = "variant";
const SHARING: &str = "sharing";
const STRESS: &str = "stress";
/// In the order of `Sides::apply`.
const SIDES: [[&str; 2]; 2] =
    [["shared", "The instances take requests from one queue"], ["separate", "Each instance has a queue of its own"]];
/// The tables that sharing changes.
const SHARED_IN: [&str; 2] = ["servers", "balancer"];

/// The file as it was read, and the overrides that the user began with.
pub(crate) struct Origin {
    pub scenario: Scenario,
    pub variant: Option<String>,
    /// Paths and values, which apply after the variant.
    pub assignments: Vec<(String, String)>,
    /// What messages call the place where a value was given.
    pub given_in: &'static str,
}

/// Valid settings.
pub(crate) struct Setup {
    pub settings: Settings,
    pub scenario: Scenario,
    pub variant: Option<String>,
    /// Paths and values that turn the file, under that variant, into `scenario`.
    pub assignments: Vec<(String, String)>,
    pub stress: Option<String>,
}

fn choice(id: &str, label: &str, base: &str, none: &str, options: Vec<[String; 2]>) -> Option<Control> {
    let stops = [String::new()].into_iter().chain(options.iter().map(|[name, _]| name.clone())).collect();
    let choices: Vec<_> = [[none.into(), String::new()]].into_iter().chain(options).collect();
    let (id, group, label, base) = (id.into(), SCENARIO.into(), label.into(), base.into());
    (choices.len() > 1).then_some(Control { id, group, label, base, stops, choices, has_track: true })
}

/// The overrides that turn `old` into `new`. None can remove a key, so a table that loses one is given whole.
fn differences(path: String, old: Option<&Value>, new: Option<&Value>) -> Vec<(String, String)> {
    match (old, new) {
        _ if old == new => Vec::new(),
        (Some(Value::Table(old)), Some(Value::Table(new)))
            if old.keys().all(|key| new.contains_key(key)) && new.keys().all(|key| !key.contains('.')) =>
        {
            new.iter().flat_map(|(key, new)| differences(format!("{path}.{key}"), old.get(key), Some(new))).collect()
        }
        (_, new) => vec![(path, new.map_or("{}".into(), Value::to_string))],
    }
}

fn with_sharing(scenario: &Scenario, name: &str) -> Result<Scenario> {
    let unknown = || Error::input(format!("{name:?} is no way to share")).fix(suggest(name, SIDES.map(|it| it[0])));
    let side = SIDES.iter().position(|[own, _]| *own == name).ok_or_else(unknown)?;
    Ok(Sides::of(scenario)?.apply(scenario)?[side].clone())
}

fn sharing_overrides(old: &Scenario, new: &Scenario) -> Vec<(String, String)> {
    SHARED_IN.into_iter().flat_map(|top| differences(top.into(), old.get_path(top), new.get_path(top))).collect()
}

impl Origin {
    /// The scenario before any control but the variant.
    fn base(&self, settings: &Settings) -> Result<Setup> {
        let variant = settings.get(VARIANT).or(self.variant.as_ref()).filter(|name| !name.is_empty()).cloned();
        let mut scenario = self.scenario.clone();
        variant.iter().try_for_each(|name| scenario.apply_variant(name))?;
        let mut setup = Setup { settings: settings.clone(), scenario, variant, assignments: Vec::new(), stress: None };
        self.assignments.iter().try_for_each(|(path, value)| setup.assign(self.given_in, path, value))?;
        Ok(setup)
    }

    /// The controls, even where `settings` are not valid.
    pub fn controls(&self, settings: &Settings) -> Vec<Control> {
        let base = self.base(settings).map_or_else(|_| self.scenario.clone(), |setup| setup.scenario);
        let variants = self.scenario.variant_names().into_iter().map(|name| [name, String::new()]);
        // What can be shared, and which stresses there are, depends on other settings, such as the number of instances.
        let moved = self.with_sliders(settings).ok().map(|setup| setup.scenario);
        let either = || moved.iter().chain([&base]);
        let can_share = settings.contains_key(SHARING) || either().any(|it| Sides::of(it).is_ok());
        let sides = SIDES.into_iter().filter(|_| can_share).map(|side| side.map(String::from));
        let model = either().find_map(|it| runnable(it).ok()).filter(|model| !model.slos.is_empty());
        let stresses = model.iter().flat_map(|model| model.usual_stresses()).filter(|it| it.name != Stress::NONE);
        let choices = [
            choice(VARIANT, "Variant", self.variant.as_deref().unwrap_or(""), "as written", variants.collect()),
            choice(SHARING, "Sharing", "", "as written", sides.collect()),
            choice(STRESS, "Stress", "", Stress::NONE, stresses.map(|it| [it.name, it.description]).collect()),
        ];
        let mut controls = controls::sliders(&base, |path| settings.get(path).cloned());
        if let Some((before, side)) = moved.as_ref().zip(settings.get(SHARING))
            && let Ok(after) = with_sharing(before, side)
        {
            // A control that sharing overrides shows the value that holds.
            let is_overridden = |it: &Control| before.get_path(&it.id) != after.get_path(&it.id);
            for held in controls::sliders(&after, |_| None).into_iter().filter(is_overridden) {
                controls.iter_mut().filter(|it| it.id == held.id).for_each(|it| it.clone_from(&held));
            }
        }
        let at = controls.iter().take_while(|it| it.group == SCENARIO).count();
        controls.splice(at..at, choices.into_iter().flatten());
        let has_slos = base.get_path("slos").and_then(Value::as_table).is_some_and(|slos| !slos.is_empty());
        controls.iter_mut().for_each(|control| control.has_track &= has_slos);
        controls
    }

    /// Only a control's own path can be set, so no setting can name a file to be read.
    fn with_sliders(&self, settings: &Settings) -> Result<Setup> {
        let mut setup = self.base(settings)?;
        let paths: IndexSet<String> =
            controls::sliders(&setup.scenario, |_| None).into_iter().map(|it| it.id).collect();
        for (path, value) in settings.iter().filter(|(id, _)| ![VARIANT, SHARING, STRESS].contains(&id.as_str())) {
            if !paths.contains(path) {
                return Err(Error::input(format!("{path}: the scenario has no such control")).fix("remove this change"));
            }
            setup.assign(self.given_in, path, value)?;
        }
        Ok(setup)
    }

    pub fn resolve(&self, settings: &Settings) -> Result<Setup> {
        let mut setup = self.with_sliders(settings)?;
        if let Some(name) = settings.get(SHARING) {
            let shared = with_sharing(&setup.scenario, name)?;
            if let Some(path) = settings.keys().find(|path| setup.scenario.get_path(path) != shared.get_path(path)) {
                let cause = format!("{path}: with {name} queues, this value has no effect");
                return Err(Error::input(cause).fix("reset it, or set Sharing to \"as written\""));
            }
            let overrides = sharing_overrides(&setup.scenario, &shared);
            overrides.iter().try_for_each(|(path, value)| setup.assign(self.given_in, path, value))?;
        }
        let model = runnable(&setup.scenario)?;
        if let Some(name) = settings.get(STRESS) {
            require_slos(&setup.scenario, &model)?;
            let names: Vec<String> = model.usual_stresses().into_iter().map(|stress| stress.name).collect();
            if !names.contains(name) {
                return Err(Error::input(format!("these settings have no stress {name}")).fix(suggest(name, names)));
            }
            setup.stress = Some(name.clone());
        }
        Ok(setup)
    }

    /// `pinned` under the stress of `now`. Two results can be paired only if they meet the same requests.
    pub fn baseline(&self, pinned: &Settings, now: &Settings) -> Result<Setup> {
        let settings = pinned.iter().filter(|(id, _)| *id != STRESS).chain(now.get_key_value(STRESS));
        self.resolve(&settings.map(|(id, value)| (id.clone(), value.clone())).collect())
    }
}

impl Setup {
    fn assign(&mut self, given_in: &'static str, path: &str, value: &str) -> Result<()> {
        self.scenario.assign(given_in, path, value)?;
        // In PATH=VALUE the path ends at the first "=", so a name that has one is set with the table around it.
        let around = path.split_once('=').and_then(|(before, _)| before.rsplit_once('.')).map(|(table, _)| table);
        let whole = around.and_then(|table| Some((table.into(), self.scenario.get_path(table)?.to_string())));
        self.assignments.push(whole.unwrap_or((path.into(), value.into())));
        Ok(())
    }

    pub(super) fn case(&self) -> Case {
        Case { scenario: self.scenario.clone(), stress: self.stress.clone(), fresh: 0 }
    }

    /// The further overrides that leave only this one cell of the failure matrix. Empty without a stress.
    pub fn one_cell(&self) -> Result<Vec<(String, String)>> {
        let Some(chosen) = &self.stress else { return Ok(Vec::new()) };
        let others = runnable(&self.scenario)?.stresses().into_iter().map(|it| it.name).filter(|name| name != chosen);
        let pattern = |name: String| match name.split_once(':') {
            Some((kind, _)) if !chosen.starts_with(&format!("{kind}:")) => format!("{kind}:*"),
            _ => name,
        };
        let skip = Value::from(Vec::from_iter(others.map(pattern).collect::<IndexSet<_>>()));
        // `size.under` names variants.
        let size = self.scenario.get_path("size").map(|_| ("size", "{}".into()));
        let all = [("variants", "{}".into()), ("stress.loads", "[1]".into()), ("stress.skip", skip.to_string())];
        Ok(all.into_iter().chain(size).map(|(path, value)| (path.into(), value)).collect())
    }
}
