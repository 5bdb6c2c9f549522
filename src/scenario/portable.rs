//! A scenario as a file for another folder.

use super::{FORMAT, Scenario, path, trace::TraceSource};
use crate::{
    error::{Error, Result},
    units::hash,
};
use std::path::Path;
use toml::{Table, Value};

/// A scenario with all its overrides applied, which needs nothing from its original folder.
pub(crate) struct Portable {
    pub text: String,
    /// The traces to save beside it, each with the name that the text gives it.
    pub traces: Vec<(String, TraceSource)>,
}

impl Portable {
    /// A hash of the bytes as they are saved, so that any version can check a folder that another one wrote.
    pub fn fingerprint(&self) -> Result<String> {
        let mut sum = hash(self.text.as_bytes());
        for (name, trace) in &self.traces {
            let mut bytes = Vec::new();
            let path = trace.path().map_or(Path::new(name), |path| path);
            trace.open()?.read_to_end(&mut bytes).map_err(|why| Error::unreadable(path, why))?;
            sum = hash(&[sum.to_le_bytes(), hash(&bytes).to_le_bytes()].concat());
        }
        Ok(format!("{sum:016x}"))
    }
}

impl Scenario {
    pub(crate) fn portable(&self) -> Portable {
        let mut table = Table::from_iter([("format".into(), FORMAT.into())]);
        table.extend(Table::clone(&self.table));
        let mut traces = Vec::new();
        for (key, value) in &mut table {
            self.rename_traces(key, value, &mut traces);
        }
        Portable { text: table.to_string(), traces }
    }

    fn rename_traces(&self, key: &str, value: &mut Value, traces: &mut Vec<(String, TraceSource)>) {
        match value {
            Value::Table(table) => table.iter_mut().for_each(|(key, value)| self.rename_traces(key, value, traces)),
            Value::Array(items) => items.iter_mut().for_each(|item| self.rename_traces(key, item, traces)),
            Value::String(written) if path::segments(key).last() == Some("trace") => {
                let Some(source) = self.trace_source(written) else { return };
                let index = traces.iter().position(|(_, known)| *known == source).unwrap_or_else(|| {
                    traces.push((format!("trace-{}.csv", traces.len() + 1), source));
                    traces.len() - 1
                });
                written.clone_from(&traces[index].0);
            }
            _ => {}
        }
    }

    fn trace_source(&self, written: &str) -> Option<TraceSource> {
        match self.traces_in_memory.get(written) {
            Some((source, _)) => Some(source.clone()),
            None => Some(self.trace_path(written)).filter(|path| path.is_file()).map(TraceSource::File),
        }
    }
}
