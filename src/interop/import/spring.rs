//! Spring Boot's `application.properties` and `application.yml`.

use super::{
    setting::Setting,
    sheet::{Fallback, Sheet},
    tomcat::Connector,
};
use crate::{
    error::{Result, Warning},
    units::Span,
};
use indexmap::IndexMap;
use std::path::Path;

/// Spring takes `max-connections`, `maxConnections` and `max_connections` for one key.
fn relaxed(key: &str) -> String {
    key.to_lowercase().replace(['-', '_'], "")
}

/// The names that a document lists under any of `keys`.
fn names_under(document: &[Setting], keys: &[&str]) -> Vec<String> {
    let lists = document.iter().filter(|setting| keys.contains(&relaxed(&setting.key).as_str()));
    let default = |list: &str| {
        list.strip_suffix('}').and_then(|list| list.split_once(':')).map_or(list, |(_, default)| default).to_owned()
    };
    lists
        .flat_map(|list| default(&list.value).split(',').map(|name| name.trim().to_owned()).collect::<Vec<_>>())
        .collect()
}

fn conditions(document: &[Setting]) -> Vec<String> {
    names_under(document, &["spring.config.activate.onprofile", "spring.profiles"])
}

/// A profile's name, or names joined by `|` or `&`, each with or without `!`.
fn holds(condition: &str, profiles: &[String]) -> bool {
    let is_met = |term: &str| {
        let term = term.trim_matches([' ', '(', ')']);
        profiles.iter().any(|profile| profile == term.trim_start_matches('!')) != term.starts_with('!')
    };
    condition.split('|').any(|all| all.split('&').all(is_met))
}

/// As Spring ranks them: a profile's file over the plain one, and properties over YAML.
fn precedence(document: &[Setting]) -> (bool, bool) {
    let path = Path::new(document.first().map_or("", |setting| setting.file));
    let is_of_profile = path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("application-"));
    (is_of_profile, path.extension().is_some_and(|extension| extension == "properties"))
}

/// The settings that are in force, by their relaxed keys.
fn in_force<'a>(
    mut documents: Vec<Vec<Setting<'a>>>,
    profiles: &[String],
    sheet: &mut Sheet,
) -> IndexMap<String, Setting<'a>> {
    documents.sort_by_key(|document| precedence(document));
    let active = documents
        .iter()
        .map(|document| names_under(document, &["spring.profiles.active"]))
        .rfind(|names| !names.is_empty());
    let profiles = if profiles.is_empty() { active.unwrap_or(vec!["default".into()]) } else { profiles.to_vec() };
    let mut settings = IndexMap::new();
    for document in documents {
        let conditions = conditions(&document);
        if conditions.is_empty() || conditions.iter().any(|condition| holds(condition, &profiles)) {
            settings.extend(document.into_iter().map(|setting| (relaxed(&setting.key), setting)));
        } else {
            let Setting { file, line, .. } = document[0];
            sheet
                .ignored
                .push(format!("{file}:{line}: a document for a profile that is not active; --profile picks it"));
        }
    }
    settings
}

pub(super) fn read(documents: Vec<Vec<Setting>>, profiles: &[String], sheet: &mut Sheet, server: &str) -> Result<()> {
    let mut settings = in_force(documents, profiles, sheet);
    let has_database = settings.keys().any(|key| key.starts_with("spring.datasource."));
    if let Some((_, other)) = settings.iter().find(|(key, _)| {
        ["server.jetty.", "server.undertow.", "server.netty."].iter().any(|prefix| key.starts_with(prefix))
    }) {
        let message = format!(
            "{}:{} configures a server other than Tomcat, and only Tomcat's keys are read. Correct the limits.",
            other.file, other.line
        );
        sheet.warnings.push(Warning::new("not_tomcat", message));
    }
    let mut take = |key: &str| settings.shift_remove(&relaxed(key));
    let connector = Connector {
        threads: take("server.tomcat.threads.max").or(take("server.tomcat.max-threads")),
        // Spring Boot ignores a capacity below 1.
        queue: take("server.tomcat.threads.max-queue-capacity").filter(|places| places.number(i64::MIN..=0).is_err()),
        connections: take("server.tomcat.max-connections"),
        accept_count: take("server.tomcat.accept-count"),
        virtual_threads: match take("spring.threads.virtual.enabled") {
            Some(switch) => switch.flag()?.then_some(switch),
            None => None,
        },
    };
    connector.write(sheet, server)?;

    if has_database {
        let pool = sheet.table("pools", "db");
        let default = |value| Fallback::Known(value, "HikariCP");
        sheet.take(
            (&pool, "size"),
            take("spring.datasource.hikari.maximum-pool-size"),
            Setting::threads,
            default("10"),
        )?;
        let timeout = take("spring.datasource.hikari.connection-timeout");
        // Zero is HikariCP's word for no limit.
        if timeout.as_ref().is_none_or(|timeout| timeout.number(0..=0).is_err()) {
            let read = |timeout: &Setting| {
                let span = timeout.number(1..=i32::MAX.into()).map(|millis| Span::from_nanos(millis as f64 * 1e6));
                Ok(format!("\"{}\"", span.or_else(|error| timeout.value.parse::<Span>().map_err(|_| error))?))
            };
            sheet.take((&pool, "timeout"), timeout, read, default("\"30s\""))?;
        }
    }
    sheet.ignore(settings.into_values(), &["server.", "spring."]);
    Ok(())
}
