//! The scenario that an import fills in, where each value says what it came from.

use super::setting::Setting;
use crate::{
    error::{Result, Warning, list},
    interop::text::{free_name, one_line, toml_key},
};
use indexmap::IndexMap;

#[derive(Default)]
pub(super) struct Sheet {
    /// The lines of each table, by its path.
    tables: IndexMap<String, Vec<String>>,
    pub assumed: Vec<String>,
    pub ignored: Vec<String>,
    /// The files of Spring Boot's profiles that do not apply.
    pub inactive_files: Vec<String>,
    pub warnings: Vec<Warning>,
    /// The paths whose values rest on a default that the vendor's manuals do not confirm.
    pub unconfirmed: Vec<String>,
}

/// What a value is when the file leaves it out.
#[derive(Clone, Copy)]
pub(super) enum Fallback<'a> {
    /// The value, and whose default it is.
    Known(&'a str, &'a str),
    Unconfirmed(&'a str),
    /// The scenario's own default is right.
    Omit,
}

impl Sheet {
    /// Begins a table below `parent`, named as near to `wanted` as names may be, and gives its path.
    pub fn table(&mut self, parent: &str, wanted: &str) -> String {
        let path_of = |name: &str| format!("{parent}.{}", toml_key(name));
        let path = path_of(&free_name(&table_name(wanted), |name| self.tables.contains_key(&path_of(name))));
        self.tables.insert(path.clone(), Vec::new());
        path
    }

    /// `value` is TOML already.
    pub fn put(&mut self, table: &str, key: &str, value: &str, comment: &str) {
        let line = if comment.is_empty() {
            format!("{key} = {value}")
        } else {
            format!("{key} = {value}  # {}", one_line(comment))
        };
        self.tables[table].push(line);
    }

    pub fn assume(&mut self, table: &str, key: &str, value: &str, why: &str) {
        self.put(table, key, value, &format!("assumed: {why}"));
        self.assumed.push(format!("{table}.{key} = {value}: {why}"));
    }

    /// Writes the setting, as `read` gives it, or else the fallback. Gives what was written.
    pub fn take<'a>(
        &mut self,
        (table, key): (&str, &str),
        setting: Option<Setting<'a>>,
        read: impl Fn(&Setting<'a>) -> Result<String>,
        fallback: Fallback,
    ) -> Result<String> {
        let Some(setting) = setting else {
            let (value, why) = match fallback {
                Fallback::Known(value, whose) => (value, format!("{whose}'s default")),
                Fallback::Unconfirmed(value) => {
                    self.unconfirmed.push(format!("{table}.{key}"));
                    (value, "the likely default, unconfirmed".into())
                }
                Fallback::Omit => return Ok(String::new()),
            };
            self.assume(table, key, value, &why);
            return Ok(value.into());
        };
        let value = read(&setting)?;
        if setting.is_placeholder() {
            self.assume(table, key, &value, &format!("the default of the placeholder at {}", setting.origin()));
        } else {
            self.put(table, key, &value, &setting.origin());
        }
        Ok(value)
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

    pub fn text(&self) -> String {
        let tables = self.tables.iter().map(|(path, lines)| {
            format!("\n[{path}]\n{}", lines.iter().map(|line| format!("{line}\n")).collect::<String>())
        });
        let head = "# Imported limits, each with its source. `threadsim fit LOG --base THIS_FILE` adds traffic.\n";
        head.to_owned() + &tables.collect::<String>()
    }
}

/// Paths and limit names give some signs a meaning, so a name may not hold them.
pub(super) fn table_name(wanted: &str) -> String {
    let name = wanted.trim_matches(['/', ' ']).replace(|c: char| "./@#".contains(c) || c.is_control(), "_");
    if name.is_empty() { "root".into() } else { name }
}
