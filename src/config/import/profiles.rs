//! Which of Spring Boot's files and documents apply, and which wins.

use super::{files::File, setting::Setting, sheet::Sheet};
use crate::{
    error::Result,
    sort::Sort,
    warning::{Code, Warning},
};
use indexmap::{IndexMap, IndexSet};

/// Spring takes `max-connections`, `maxConnections` and `max_connections` for one key.
pub(super) fn relaxed(key: &str) -> String {
    key.to_lowercase().replace(['-', '_'], "")
}

/// The settings of a document that belong to the list `key`, also as `key[0]`.
fn items<'a>(document: &'a [Setting<'a>], key: &str) -> Vec<&'a Setting<'a>> {
    let key = relaxed(key);
    document.iter().filter(|setting| relaxed(&setting.key).split('[').next() == Some(&key)).collect()
}

/// The names in a list, or in the default of its placeholder.
fn names(items: &[&Setting]) -> Vec<String> {
    let lists = items.iter().filter_map(|item| item.text().ok());
    lists.flat_map(|list| list.split(',')).map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

fn conditions(document: &[Setting]) -> Vec<String> {
    ["spring.config.activate.on-profile", "spring.profiles"]
        .iter()
        .flat_map(|key| items(document, key))
        .flat_map(|item| item.text().unwrap_or(&item.value).split(','))
        .map(String::from)
        .collect()
}

/// A profile's name, or names joined by `|` or `&`, each with or without `!`.
fn holds(condition: &str, profiles: &[String]) -> bool {
    let is_met = |term: &str| {
        let term = term.trim_matches([' ', '(', ')']);
        profiles.iter().any(|profile| profile == term.trim_start_matches('!')) != term.starts_with('!')
    };
    condition.split('|').any(|all| all.split('&').all(is_met))
}

/// As Spring ranks the files of one profile: `config/` over the folder above it, then properties over YAML.
fn precedence(file: &File) -> (usize, bool) {
    (file.folder().iter().rev().take_while(|&part| part == "config").count(), file.extension() == "properties")
}

/// The active profiles, each followed by the members of its group. Later ones win.
fn active(documents: &[Vec<Setting>], chosen: &[String], sheet: &mut Sheet) -> Vec<String> {
    let last = |key: &str| {
        documents.iter().map(|document| items(document, key)).rfind(|items| !items.is_empty()).unwrap_or_default()
    };
    let mut wanted: Vec<String> =
        documents.iter().flat_map(|document| names(&items(document, "spring.profiles.include"))).collect();
    if chosen.is_empty() {
        let written = last("spring.profiles.active");
        if let Some(unknown) = written.iter().find(|item| item.text().is_err()) {
            let message = format!(
                "{} is a placeholder, so the profile is unknown and its settings are left out. Name it with {}.",
                unknown.origin(),
                sheet.names.profile
            );
            sheet.warnings.push(Warning::new(Code::UnknownProfile, message));
        }
        wanted.extend(names(&written));
    }
    wanted.extend_from_slice(chosen);
    if wanted.is_empty() {
        wanted = names(&last("spring.profiles.default"));
    }
    if wanted.is_empty() {
        wanted.push("default".into());
    }
    wanted.reverse();
    let mut profiles = IndexSet::new();
    while let Some(profile) = wanted.pop() {
        if profiles.insert(profile.clone()) {
            wanted.extend(names(&last(&format!("spring.profiles.group.{profile}"))).into_iter().rev());
        }
    }
    profiles.into_iter().collect()
}

/// The settings that are in force, by their relaxed keys. `chosen` stands in for `spring.profiles.active`.
pub(super) fn in_force<'a>(
    files: &[&'a File],
    chosen: &[String],
    sheet: &mut Sheet,
) -> Result<IndexMap<String, Setting<'a>>> {
    let mut files = files.to_vec();
    files.order_by_key(|file| (file.profile().is_some(), precedence(file)));
    let always_applies = |file: &File| file.is_named || file.profile().is_none();
    let mut unconditional = Vec::new();
    for file in files.iter().filter(|file| always_applies(file)) {
        unconditional.extend(file.documents()?.into_iter().filter(|document| conditions(document).is_empty()));
    }
    let profiles = active(&unconditional, chosen, sheet);
    let rank = |file: &File| file.profile().and_then(|own| profiles.iter().position(|profile| profile == own));
    files.order_by_key(|file| rank(file));

    let mut settings = IndexMap::new();
    for file in files {
        if !always_applies(file) && rank(file).is_none() {
            sheet.ignored.push(format!("{}: its profile is not active; {} picks it", file.name, sheet.names.profile));
            sheet.inactive_files.push(file.name.clone());
            continue;
        }
        for document in file.documents()? {
            let conditions = conditions(&document);
            if conditions.is_empty() || conditions.iter().any(|condition| holds(condition, &profiles)) {
                settings.extend(document.into_iter().map(|setting| (relaxed(&setting.key), setting)));
            } else {
                let Setting { file, line, .. } = document[0];
                sheet.ignored.push(format!(
                    "{file}:{line}: a document for a profile that is not active; {} picks it",
                    sheet.names.profile
                ));
            }
        }
    }
    Ok(settings)
}
