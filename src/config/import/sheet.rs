//! The scenario that an import fills in, where each value says what it came from.

use super::{OptionNames, setting::Setting};
use crate::{
    error::Result,
    scenario::document::{Document, Literal, TablePath},
    text::{free_name, list},
    warning::Warning,
};
use indexmap::IndexMap;

pub(super) struct Sheet {
    pub document: Document,
    pub names: OptionNames,
    pub assumed: Vec<String>,
    pub ignored: Vec<String>,
    /// The files of Spring Boot's profiles that do not apply.
    pub inactive_files: Vec<String>,
    pub warnings: Vec<Warning>,
    /// The paths whose values rest on a default that the vendor's manuals do not confirm.
    pub unconfirmed: Vec<String>,
}

/// What a value is when the file leaves it out.
#[derive(Clone)]
pub(super) enum Fallback {
    /// The value, and the product whose default it is.
    Known(Literal, &'static str),
    Unconfirmed(Literal),
    /// The scenario's own default is right.
    Omit,
}

impl Fallback {
    pub const fn unconfirmed(number: i64) -> Self {
        Self::Unconfirmed(Literal::Integer(number))
    }
}

impl Sheet {
    pub fn new(names: OptionNames) -> Self {
        let heading = format!("Imported limits, each with its source. `{}` adds traffic.", names.add_traffic);
        let [assumed, ignored, inactive_files, unconfirmed] = Default::default();
        let document = Document::with_heading(&heading);
        Self { document, names, assumed, ignored, inactive_files, warnings: Vec::new(), unconfirmed }
    }

    /// Begins a table below `parent`, with the nearest name to `wanted` that is allowed and free.
    pub fn table(&mut self, parent: &TablePath, wanted: &str) -> TablePath {
        let path = parent.join(&free_name(&table_name(wanted), |name| self.document.has_new_table(&parent.join(name))));
        self.document.table(&path);
        path
    }

    pub fn put(&mut self, table: &TablePath, key: &str, value: impl Into<Literal>, source: &str) {
        self.document.table(table).put_with_comment(key, value, source);
    }

    pub fn assume(&mut self, table: &TablePath, key: &str, value: impl Into<Literal>, why: &str) {
        let value = value.into();
        self.assumed.push(format!("{table}.{key} = {value}: {why}"));
        self.put(table, key, value, &format!("assumed: {why}"));
    }

    /// Writes the setting, as `read` converts it, or else the fallback. Returns the value, if it wrote one.
    pub fn take<'a, T: Into<Literal>>(
        &mut self,
        (table, key): (&TablePath, &str),
        setting: Option<Setting<'a>>,
        read: impl Fn(&Setting<'a>) -> Result<T>,
        fallback: Fallback,
    ) -> Result<Option<Literal>> {
        let Some(setting) = setting else {
            let (value, why) = match fallback {
                Fallback::Known(value, whose) => (value, format!("{whose}'s default")),
                Fallback::Unconfirmed(value) => {
                    self.unconfirmed.push(format!("{table}.{key}"));
                    (value, "the likely default, unconfirmed".into())
                }
                Fallback::Omit => return Ok(None),
            };
            self.assume(table, key, value.clone(), &why);
            return Ok(Some(value));
        };
        let value: Literal = read(&setting)?.into();
        if setting.is_placeholder() {
            self.assume(table, key, value.clone(), &format!("the default of the placeholder at {}", setting.origin()));
        } else {
            self.put(table, key, value.clone(), &setting.origin());
        }
        Ok(Some(value))
    }

    /// Lists the unused settings, those that bear on capacity first. No value is shown, and no key without one of
    /// `prefixes`, which could be the end of a password that was wrapped.
    pub fn ignore<'a>(&mut self, unused: impl IntoIterator<Item = Setting<'a>>, prefixes: &[&str]) {
        let words = ["thread", "queue", "timeout", "connections", "backlog", "pool", "keepalive", "keep-alive", "ctm"];
        let (mut others, mut foreign) = (IndexMap::<&str, Vec<String>>::new(), IndexMap::<&str, usize>::new());
        for setting in unused {
            let key = setting.key.to_lowercase();
            if !prefixes.iter().any(|prefix| key.starts_with(prefix)) {
                *foreign.entry(setting.file).or_default() += 1;
            } else if words.iter().any(|word| key.contains(word)) {
                self.ignored.push(setting.origin());
            } else {
                others.entry(setting.file).or_default().push(setting.key);
            }
        }
        self.ignored.extend(others.iter().map(|(file, keys)| format!("{file}: {}", list(keys, 12))));
        self.ignored
            .extend(foreign.iter().map(|(file, count)| format!("{file}: keys that are not the server's ({count})")));
    }
}

/// Paths and limit names give some signs a meaning, so a name may not hold them.
pub(super) fn table_name(wanted: &str) -> String {
    let name = wanted.trim_matches(['/', ' ']).replace(|c: char| "./@#".contains(c) || c.is_control(), "_");
    if name.is_empty() { "root".into() } else { name }
}
