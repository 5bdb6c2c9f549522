//! The scenario file as written: its keys, its overrides, and where in the text each value stands.

#[cfg(feature = "cli")]
pub(crate) mod document;
mod fault;
mod key;
mod locate;
mod measured;
mod overrides;
pub(crate) mod path;
mod portable;
mod previous;
pub(crate) mod spec;
pub(crate) mod trace;

pub(crate) use fault::{Fault, FaultKind};
pub(crate) use key::{Key, LimitField, LimitPath, LimitTable};
pub(crate) use portable::Portable;
pub(crate) use spec::Spec;

use crate::{
    error::{Error, Location, Result},
    warning::Warning,
};
use overrides::Override;
use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};
use toml::{Table, Value};
use trace::{Trace, TraceSource};

/// The newest scenario and result format that this version reads and the one that it writes.
pub(crate) const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 10_000_000;

/// A scenario, with any overrides. Cloning one is cheap, and clones share the traces that were read.
#[derive(Debug, Clone)]
pub struct Scenario {
    file: Arc<SourceFile>,
    table: Arc<Table>,
    overrides: Vec<Override>,
    /// Whether overrides also hold for the system that the measurements were taken on.
    corrects_the_system: bool,
    warnings: Vec<Warning>,
    /// By the name that the scenario gives them. They take the place of files.
    traces_in_memory: BTreeMap<String, (TraceSource, Arc<Trace>)>,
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

impl Scenario {
    /// Reads a scenario file. Its keys and values are checked when it is run.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|why| Error::unreadable(path, why))?;
        let name = path.display().to_string();
        if bytes.len() as u64 > MAX_BYTES {
            let cause = format!("{name} is over the limit of 10 MB for a scenario");
            return Err(Error::input(cause).fix("move recorded requests into a trace file"));
        }
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
            let location = Location::in_source(&name, &text, at..at + 3);
            return Err(Error::input("the file is not in UTF-8").at(location).fix("save it with the encoding UTF-8"));
        }
        Self::from_text(name, path.parent().unwrap_or(Path::new("")).into(), text.into_owned())
    }

    /// Reads a scenario from TOML text. Traces are relative to the working folder.
    pub fn parse(text: &str) -> Result<Self> {
        Self::from_text("scenario".into(), PathBuf::new(), text.into())
    }

    pub(crate) fn from_text(name: String, folder: PathBuf, text: String) -> Result<Self> {
        let table: Table = text.parse().map_err(|error: toml::de::Error| {
            let location = Location::in_source(&name, &text, error.span().unwrap_or(0..0));
            let fix = match error.message() {
                cause if cause.contains("duplicate") => "give each key and each table once",
                cause if cause.contains("escape") || cause.contains("unicode") => "write / in place of each \\",
                cause if cause.contains("recurs") => "nest steps at most 16 deep",
                _ => r#"write each line as key = value, with text and durations in straight quotes: "100ms""#,
            };
            Error::input(format!("this is not valid TOML: {}", error.message())).at(location).fix(fix)
        })?;
        let file = Arc::new(SourceFile { name, folder, text, traces: Mutex::default() });
        let scenario = Self {
            file,
            table: Arc::new(table),
            overrides: Vec::new(),
            corrects_the_system: false,
            warnings: Vec::new(),
            traces_in_memory: BTreeMap::new(),
        };
        match scenario.get(Key::Format).and_then(Value::as_integer) {
            Some(format) if format > FORMAT.into() => {
                let cause = format!("format {format} is newer than this threadsim, which reads format {FORMAT}");
                Err(scenario.explain(Fault::new("format", cause, "install a newer threadsim")))
            }
            _ => Ok(scenario),
        }
    }

    pub(crate) fn get(&self, key: Key) -> Option<&Value> {
        self.get_path(&key.to_string())
    }

    /// The value at a path that the user wrote.
    pub(crate) fn get_path(&self, path: &str) -> Option<&Value> {
        path::get(&self.table, path)
    }

    /// The typed keys. This checks each value alone; the model checks them together.
    pub(crate) fn spec(&self) -> Result<Spec, Fault> {
        Fault::deserialize("", Table::clone(&self.table))
    }

    /// Refuses only what no override could make right.
    pub(crate) fn reject_unknown_keys(&self) -> Result<()> {
        match self.spec() {
            Err(fault) if fault.kind == FaultKind::UnknownKey => Err(self.explain(fault)),
            _ => Ok(()),
        }
    }

    pub(crate) fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// How messages name the file.
    pub(crate) fn file_name(&self) -> &str {
        &self.file.name
    }

    /// Gives the CSV text of a trace that the scenario calls `name`. No file of that name is then read.
    ///
    /// ```
    /// let mut scenario = threadsim::Scenario::parse("requests.job.service = '1s'\ntraffic.jobs.trace = 'monday'")?;
    /// scenario.add_trace("monday", "time_s\n0.5\n2\n")?;
    /// scenario.set("run.replications", "1")?;
    /// assert_eq!(threadsim::run(&scenario)?.total.ok, 2);
    /// # Ok::<(), threadsim::Error>(())
    /// ```
    pub fn add_trace(&mut self, name: &str, csv: impl AsRef<[u8]>) -> Result<()> {
        let trace = Arc::new(Trace::decode(name, csv.as_ref())?);
        self.traces_in_memory.insert(name.into(), (TraceSource::Memory(csv.as_ref().into()), trace));
        Ok(())
    }

    /// The trace that the scenario writes as `written`, read once for all clones.
    pub(crate) fn trace(&self, key_path: &str, written: &str) -> Result<Arc<Trace>> {
        if let Some((_, trace)) = self.traces_in_memory.get(written) {
            return Ok(Arc::clone(trace));
        }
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

    /// Where the traffic's traces are looked for, whether they are there or not.
    pub(crate) fn trace_paths(&self) -> Vec<PathBuf> {
        let traffic = self.spec().map(|spec| spec.traffic).unwrap_or_default();
        traffic.values().filter_map(|it| Some(self.trace_path(it.trace.as_ref()?))).collect()
    }

    fn trace_path(&self, written: &str) -> PathBuf {
        // Scenarios that were written on Windows have backslashes.
        self.file.folder.join(written.replace('\\', "/"))
    }
}
