//! Cosminexus's Web side: the container from `usrconf.properties`, and each WAR's thread control.

use super::{
    setting::Setting,
    sheet::{Fallback, Sheet},
    syntax::Element,
};
use crate::{
    error::{Error, Result},
    scenario::document::{Literal, TablePath},
};
use indexmap::IndexMap;
use std::path::Path;

pub(super) const WAR_TAGS: &[&str] = &["war", "hitachi-war-property"];

/// Each connector's name, its key for threads, and its defaults for threads and connections.
const CONNECTORS: [(&str, &str, Fallback, Fallback); 3] = [
    ("nio_http", "max_servlet_execute_threads", Fallback::unconfirmed(10), Fallback::unconfirmed(1024)),
    ("inprocess_http", "max_execute_threads", Fallback::unconfirmed(10), Fallback::unconfirmed(100)),
    ("ajp13", "max_threads", Fallback::Known(Literal::Integer(10), "Cosminexus"), Fallback::Omit),
];

/// The keys of `usrconf.properties`, of which the last of a name counts.
pub(super) type Keys<'a> = IndexMap<String, Setting<'a>>;

/// The same keys from an Easy Setup definition file.
pub(super) fn parameters(root: Element) -> Result<Vec<Setting>> {
    let mut keys = Keys::new();
    for param in root.all(&["param"]) {
        let Some((name, value)) = param.child("param-name").zip(param.child("param-value")) else { continue };
        let setting = Setting { key: name.value, ..value };
        if setting.key.starts_with("webserver.")
            && keys.get(&setting.key).is_some_and(|known| known.value != setting.value)
        {
            return Err(setting.fault("is set twice, differently", "give a copy that holds one J2EE server"));
        }
        keys.insert(setting.key.clone(), setting);
    }
    Ok(keys.into_values().collect())
}

/// Returns what a WAR's maximum falls back to: the container's.
pub(super) fn read_container(keys: &mut Keys, sheet: &mut Sheet, server: &TablePath) -> Result<Fallback> {
    let switch =
        keys.shift_remove("webserver.connector.inprocess_http.enabled").map(|switch| switch.flag()).transpose()?;
    let is_used = |name: &str| {
        let is_named = keys.keys().any(|key| key.starts_with(&format!("webserver.connector.{name}.")));
        if name == "inprocess_http" { switch.unwrap_or(is_named) } else { is_named }
    };
    let unnamed = CONNECTORS[if switch == Some(false) { 2 } else { 0 }].clone();
    let (name, threads_key, threads, connections) =
        CONNECTORS.into_iter().find(|connector| is_used(connector.0)).unwrap_or(unnamed);

    let mut take = |key: &str| keys.shift_remove(&format!("webserver.{key}"));
    let threads = sheet.take(
        (server, "max_threads"),
        take(&format!("connector.{name}.{threads_key}")),
        Setting::threads,
        threads,
    )?;
    let queue = take("container.thread_control.queue_size");
    sheet.take((server, "default_queue"), queue, |size| size.capacity(0), Fallback::unconfirmed(8192))?;
    let switch = take("container.thread_control.enabled");
    sheet.take((server, "app_control"), switch, Setting::flag, Fallback::Unconfirmed(true.into()))?;
    if name != "ajp13" {
        sheet.take(
            (server, "max_connections"),
            take(&format!("connector.{name}.max_connections")),
            |most| most.capacity(1),
            connections,
        )?;
        sheet.take(
            (server, "backlog"),
            take(&format!("connector.{name}.backlog")),
            |size| size.capacity(0),
            Fallback::unconfirmed(511),
        )?;
    }
    Ok(threads.map_or(Fallback::Omit, Fallback::Unconfirmed))
}

pub(super) fn read_war(war: Element, parent_threads: &Fallback, sheet: &mut Sheet, server: &TablePath) -> Result<()> {
    let context = war.find("context-root");
    let file_stem = Path::new(war.file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name =
        war.child("module-name").or(war.child("display-name")).or(context.clone()).map_or(file_stem, |name| name.value);
    let name = name.strip_suffix(".war").unwrap_or(&name);
    let app = sheet.table(&server.join("apps"), name);
    let root = |context: &str| format!("/{}", context.trim_matches('/'));
    match context {
        Some(context) => sheet.put(&app, "context", root(&context.value), &context.origin()),
        None => sheet.assume(&app, "context", root(name), "the WAR's name, as the file gives no context-root"),
    }

    let has_limits = |element: Element, prefix: &str| limit_tags(element, prefix).iter().any(Option::is_some);
    let groups: Vec<Element> =
        war.all(&["urlgroup-thread-control"]).filter(|&group| has_limits(group, "urlgroup-")).collect();
    if !has_limits(war, "") && groups.is_empty() {
        return Ok(());
    }
    let threads = read_limits(war, "", parent_threads, sheet, &app)?;
    for group in groups {
        let patterns: Vec<String> =
            group.all(&["url-pattern"]).filter_map(Element::setting).map(|pattern| pattern.value).collect();
        if patterns.is_empty() {
            let cause = format!("{} has no url-pattern", group.origin());
            return Err(Error::input(cause).fix("add its urlgroup-thread-control-mapping, or remove the group"));
        }
        let name = group.find("urlgroup-thread-control-name").map_or("group".into(), |name| name.value);
        let table = sheet.table(&app.join("groups"), &name);
        sheet.put(&table, "patterns", Literal::list(patterns), &group.origin());
        read_limits(group, "urlgroup-", &threads, sheet, &table)?;
    }
    Ok(())
}

fn limit_tags<'a>(element: Element<'a>, prefix: &str) -> [Option<Setting<'a>>; 3] {
    ["max-threads", "exclusive-threads", "queue-size"].map(|tag| element.find(&format!("{prefix}thread-control-{tag}")))
}

/// Returns what the maximum of a level below falls back to: this one.
fn read_limits(
    element: Element,
    prefix: &str,
    parent_threads: &Fallback,
    sheet: &mut Sheet,
    table: &TablePath,
) -> Result<Fallback> {
    let [threads, dedicated, queue] = limit_tags(element, prefix);
    let threads = sheet.take((table, "max_threads"), threads, Setting::threads, parent_threads.clone())?;
    sheet.take((table, "dedicated_threads"), dedicated, |count| count.number(0..=1_000_000), Fallback::Omit)?;
    sheet.take((table, "queue"), queue, |size| size.capacity(0), Fallback::unconfirmed(8192))?;
    Ok(threads.map_or(Fallback::Omit, Fallback::Unconfirmed))
}
