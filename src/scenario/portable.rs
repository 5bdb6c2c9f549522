//! A scenario as a file for another folder.

use super::{FORMAT, Scenario, path};
use std::path::PathBuf;
use toml::{Table, Value};

impl Scenario {
    /// The scenario with all overrides applied, and the traces to copy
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
}
