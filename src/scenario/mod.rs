//! The scenario file as written: its keys, its overrides, and where in the text each value stands.

mod fault;
pub(crate) mod path;
pub(crate) mod spec;
pub(crate) mod trace;

pub(crate) use fault::{Fault, FaultKind};
pub(crate) use spec::Spec;

use crate::error::{Error, Place, Result, Warning, nearest, suggest};
use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use toml::{Table, Value};
use trace::Trace;

/// The newest scenario and result format that this version reads and the one that it writes.
pub(crate) const FORMAT: u32 = 1;
const MOST_BYTES: u64 = 10_000_000;

/// A scenario, with any overrides. Cloning one is cheap, and clones share the traces that were read.
#[derive(Debug, Clone)]
pub struct Scenario {
    file: Arc<SourceFile>,
    table: Arc<Table>,
    overrides: Vec<Override>,
    warnings: Vec<Warning>,
}

#[derive(Debug)]
struct SourceFile {
    /// How messages name the file.
    name: String,
    /// Where relative trace paths start.
    folder: PathBuf,
    text: String,
    traces: Mutex<BTreeMap<String, Arc<Trace>>>,
}

#[derive(Debug, Clone)]
struct Override {
    path: String,
    origin: Origin,
}

/// Where an override was written, so that a fault in it points there.
#[derive(Debug, Clone)]
enum Origin {
    /// The whole argument of `--set`.
    Flag(String),
    /// A table of the file whose keys are paths, such as `variants.peak`.
    Table(String),
}

impl Scenario {
    /// Reads a scenario file. Its keys and values are checked when it is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|why| Error::unreadable(path, why))?;
        let name = path.display().to_string();
        if bytes.len() as u64 > MOST_BYTES {
            let cause = format!("{name} is over the limit of 10 MB for a scenario");
            return Err(Error::input(cause).fix("move recorded requests into a trace file"));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            let place = Place::in_source(&name, &text, at..at + 3);
            return Err(Error::input("the file is not in UTF-8").at(place).fix("save it with the encoding UTF-8"));
        }
        Self::from_text(name, path.parent().unwrap_or(Path::new("")).into(), text.into_owned())
    }

    /// Reads a scenario from TOML text. Traces are relative to the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_text("scenario".into(), PathBuf::new(), text.into())
    }

    pub(crate) fn from_text(name: String, folder: PathBuf, text: String) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let place = Place::in_source(&name, &text, error.span().unwrap_or(0..0));
            let fix = match error.message() {
                cause if cause.contains("duplicate") => "give each key and each table once",
                cause if cause.contains("escape") || cause.contains("unicode") => "write / in place of each \\",
                cause if cause.contains("recurs") => "nest steps at most 16 deep",
                _ => r#"write each line as key = value, with text and durations in straight quotes: "100ms""#,
            };
            Error::input(format!("this is not valid TOML: {}", error.message())).at(place).fix(fix)
        })?;
        let file = Arc::new(SourceFile { name, folder, text, traces: Mutex::default() });
        let scenario = Self { file, table: Arc::new(table), overrides: Vec::new(), warnings: Vec::new() };
        match scenario.get("format").and_then(Value::as_integer) {
            Some(format) if format > FORMAT.into() => {
                let cause = format!("format {format} is newer than this threadsim, which reads format {FORMAT}");
                Err(scenario.explain(Fault::new("format", cause, "install a newer threadsim")))
            }
            _ => Ok(scenario),
        }
    }

    /// Overrides the value at a dotted path, as `--set PATH=VALUE` does. Text needs no quotes.
    pub fn set(&mut self, path: &str, value: &str) -> Result<()> {
        let path = path.trim();
        // A title such as 2026 is text, though it reads as a number.
        let is_name = ["name", "description"].contains(&path);
        let parsed = path::read_value(value);
        let parsed = if is_name && !parsed.is_str() { value.into() } else { parsed };
        self.apply(path, parsed, Origin::Flag(format!("{path}={value}")))
    }

    /// Applies the overrides of one of the file's `[variants]`.
    pub fn apply_variant(&mut self, name: &str) -> Result<()> {
        self.apply_variant_of(&self.clone(), name)
    }

    fn apply_variant_of(&mut self, original: &Self, name: &str) -> Result<()> {
        let Some(variant) = original.table.get("variants").and_then(|variants| variants.get(name)) else {
            let cause = format!("{} has no variant named {name:?}", self.file.name);
            return Err(Error::input(cause).fix(suggest(name, self.variant_names())));
        };
        let at = format!("variants.{name}");
        let table: Table = Fault::deserialize(&at, variant.clone()).map_err(|fault| self.explain(fault))?;
        // Shorter paths first, so that the order of the lines cannot matter.
        let mut entries = path::entries(&table);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.into_iter().try_for_each(|(path, value)| self.set_from(&at, &path, value.clone()))
    }

    /// Overrides `path` on behalf of the file's table `origin`, such as `sweep`.
    pub(crate) fn set_from(&mut self, origin: &str, path: &str, value: Value) -> Result<()> {
        self.apply(path, value, Origin::Table(origin.into()))
    }

    fn apply(&mut self, path: &str, value: Value, origin: Origin) -> Result<()> {
        self.warn_of_misspelt_table(path);
        self.overrides.push(Override { path: path::segments(path).collect::<Vec<_>>().join("."), origin });
        path::set(Arc::make_mut(&mut self.table), path, value).map_err(|fault| {
            let error = self.explain(fault);
            self.overrides.pop();
            error
        })
    }

    /// An override may add a table, so a misspelt name would otherwise change nothing, silently.
    fn warn_of_misspelt_table(&mut self, path: &str) {
        let keys: Vec<&str> = path::segments(path).collect();
        for depth in 1..keys.len().saturating_sub(1) {
            let Some(Value::Table(siblings)) = self.get(&keys[..depth].join(".")) else { return };
            if siblings.contains_key(keys[depth]) {
                continue;
            }
            let is_server_part = ["servers", "apps"].contains(&keys[depth - 1]);
            if let Some(meant) = nearest(keys[depth], siblings.keys().map(String::as_str)).filter(|_| is_server_part) {
                let added = keys[..=depth].join(".");
                let message = format!("{path} adds the new table {added}. If you meant {meant}, correct the path.");
                self.warnings.push(Warning::new("new_table", message));
            }
            return;
        }
    }

    pub(crate) fn get(&self, path: &str) -> Option<&Value> {
        path::get(&self.table, path)
    }

    /// The variants' names in the file's order.
    pub(crate) fn variant_names(&self) -> Vec<String> {
        self.get("variants").and_then(Value::as_table).map_or(Vec::new(), |table| table.keys().cloned().collect())
    }

    /// Each variant's name, and the scenario with that variant applied.
    pub(crate) fn variants(&self) -> Result<Vec<(String, Self)>> {
        // Without the other variants, so that a thousand of them do not make a million copies.
        let mut bare = self.clone();
        Arc::make_mut(&mut bare.table).remove("variants");
        let apply = |name: String| {
            let mut variant = bare.clone();
            variant.apply_variant_of(self, &name).map(|()| (name, variant))
        };
        self.variant_names().into_iter().map(apply).collect()
    }

    /// Leaves `name` as the only variant, and an empty one, after it has been applied.
    pub(crate) fn keep_only_variant(&mut self, name: &str) {
        let only = Table::from_iter([(name.into(), Table::new().into())]);
        Arc::make_mut(&mut self.table).insert("variants".into(), only.into());
    }

    /// The typed keys. This checks each value alone; the model checks them together.
    pub(crate) fn spec(&self) -> Result<Spec, Fault> {
        Fault::deserialize("", Table::clone(&self.table))
    }

    pub(crate) fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The file as it was written, without overrides.
    pub(crate) fn text(&self) -> &str {
        &self.file.text
    }

    /// How messages name the file.
    pub(crate) fn file_name(&self) -> &str {
        &self.file.name
    }

    /// The trace that the scenario writes as `written`, read once for all clones.
    pub(crate) fn trace(&self, key_path: &str, written: &str) -> Result<Arc<Trace>> {
        let mut traces = self.file.traces.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if !traces.contains_key(written) {
            let path = self.trace_path(written);
            if !path.is_file() {
                let cause = format!("there is no file {}", path.display());
                return Err(self.explain(Fault::new(key_path, cause, "give its path from the scenario's folder")));
            }
            traces.insert(written.into(), Arc::new(Trace::load(&path)?));
        }
        Ok(Arc::clone(&traces[written]))
    }

    fn trace_path(&self, written: &str) -> PathBuf {
        // Scenarios that were written on Windows have backslashes.
        self.file.folder.join(written.replace('\\', "/"))
    }

    /// The scenario with all overrides applied, as a file for another folder, and the traces to copy
    /// beside it: each one's new name and present path.
    pub(crate) fn portable(&self) -> (String, Vec<(String, PathBuf)>) {
        let mut table = Table::from_iter([("format".into(), FORMAT.into())]);
        table.extend(Table::clone(&self.table));
        let mut traces = Vec::new();
        for (key, value) in &mut table {
            self.rename_traces(key, value, &mut traces);
        }
        (table.to_string(), traces)
    }

    fn rename_traces(&self, key: &str, value: &mut Value, traces: &mut Vec<(String, PathBuf)>) {
        match value {
            Value::Table(table) => table.iter_mut().for_each(|(key, value)| self.rename_traces(key, value, traces)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.rename_traces(key, item, traces)),
            Value::String(written) if path::segments(key).last() == Some("trace") => {
                let path = self.trace_path(written);
                if path.is_file() {
                    let index = traces.iter().position(|(_, known)| *known == path).unwrap_or_else(|| {
                        traces.push((format!("trace-{}.csv", traces.len() + 1), path));
                        traces.len() - 1
                    });
                    written.clone_from(&traces[index].0);
                }
            }
            _ => {}
        }
    }

    /// Turns a fault into an error that shows the line, or the override, where it was written.
    pub(crate) fn explain(&self, mut fault: Fault) -> Error {
        let cause =
            if fault.path.is_empty() { fault.cause.clone() } else { format!("{}: {}", fault.path, fault.cause) };
        let error = Error::input(cause).fix(&fault.fix);
        let within = |inner: &str, outer: &str| {
            inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let in_file = || self.file.text.parse().is_ok_and(|table: Table| path::get(&table, &fault.path).is_some());
        let culprit = self.overrides.iter().rev().find(|by| within(&fault.path, &by.path));
        let culprit = culprit.or_else(|| self.overrides.iter().find(|by| within(&by.path, &fault.path) && !in_file()));
        match culprit {
            Some(Override { origin: Origin::Flag(text), path }) => {
                let on_key = fault.kind == FaultKind::UnknownKey || fault.path.len() < path.len();
                let equals = text.find('=').unwrap_or(0);
                let span = if on_key { 0..equals } else { equals + 1..text.len() };
                return error.at(Place::in_source("--set", text, span));
            }
            Some(Override { origin: Origin::Table(origin), path }) => fault.path = format!("{origin}.{path}"),
            None => {}
        }
        match fault.span_in(&self.file.text) {
            Some(span) => error.at(Place::in_source(&self.file.name, &self.file.text, span)),
            None => error.at(Place::in_line(&self.file.name, 0, "", 0..0)),
        }
    }
}
