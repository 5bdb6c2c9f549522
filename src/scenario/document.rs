//! Writes scenario files for people to read and edit: typed values, with comments beside them.

use super::Scenario;
use crate::{
    text::one_line,
    units::{QueueSize, Span},
};
use indexmap::IndexMap;
use std::{fmt, path::Path};
use toml_edit::{DocumentMut, Item, Key, KeyMut, Table, visit_mut::VisitMut};

/// The text of an existing file, with its layout and comments kept, followed by new tables.
#[derive(Clone, Default)]
pub(crate) struct Document {
    existing: DocumentMut,
    added: IndexMap<TablePath, NewTable>,
}

/// The keys that lead to a table. It displays as a table's header spells them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct TablePath(Vec<String>);

/// A table at the end of a document.
#[derive(Clone, Default)]
pub(crate) struct NewTable {
    comment_above: Option<String>,
    comment_beside: Option<String>,
    /// Each key, its value and its comment.
    entries: Vec<(String, Literal, Option<String>)>,
}

/// A value. It displays as TOML, so users' text always gets its quotes and escapes.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Literal {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<Self>),
    /// A long list, with this many items on each line.
    Rows(usize, Vec<Self>),
    Table(Vec<(String, Self)>),
}

impl Document {
    pub fn with_heading(comment: &str) -> Self {
        let mut document = Self::default();
        document.existing.set_trailing(format!("# {}", one_line(comment)));
        document
    }

    /// The scenario's file as it was written, without overrides.
    pub fn of(scenario: &Scenario) -> Result<Self, toml_edit::TomlError> {
        Ok(Self { existing: scenario.file.text.parse()?, added: IndexMap::new() })
    }

    /// Sets a value in the existing text.
    pub fn set(&mut self, table: &TablePath, key: &str, value: impl Into<Literal>) {
        let value: toml_edit::Value = value.into().to_string().parse().expect("a literal displays as TOML");
        self.existing_table(table).insert(key, value.into());
    }

    /// Removes a value or a table from the existing text.
    pub fn remove(&mut self, table: &TablePath, key: &str) {
        self.existing_table(table).remove(key);
    }

    /// Makes the paths of traces start from `folder`, for a copy of the file that is saved elsewhere.
    pub fn anchor_traces(&mut self, folder: &Path) {
        AnchorTraces(folder).visit_document_mut(&mut self.existing);
    }

    /// The new table at `path`. The first call for a path adds it at the end.
    pub fn table(&mut self, path: &TablePath) -> &mut NewTable {
        self.added.entry(path.clone()).or_default()
    }

    pub fn has_new_table(&self, path: &TablePath) -> bool {
        self.added.contains_key(path)
    }

    /// The table is made if it is missing. An inline one is opened up, because TOML lets nothing be added to those.
    fn existing_table(&mut self, path: &TablePath) -> &mut Table {
        path.0.iter().fold(self.existing.as_table_mut(), |parent, key| {
            let item = parent.entry(key).or_insert(Item::None);
            let table = std::mem::take(item).into_table().unwrap_or_default();
            *item = Item::Table(table);
            let table = item.as_table_mut().expect("a table was just put here");
            table.set_implicit(true);
            table
        })
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut existing = self.existing.clone();
        existing.retain(|_, item| item.as_table().is_none_or(|table| !table.is_empty()));
        writeln!(f, "{}", existing.to_string().trim())?;
        let beside = |comment: &Option<String>| comment.as_ref().map_or(String::new(), |text| format!("  # {text}"));
        for (path, table) in &self.added {
            writeln!(f)?;
            if let Some(comment) = &table.comment_above {
                writeln!(f, "# {comment}")?;
            }
            writeln!(f, "[{path}]{}", beside(&table.comment_beside))?;
            for (key, value, comment) in &table.entries {
                writeln!(f, "{} = {value}{}", Key::new(key), beside(comment))?;
            }
        }
        Ok(())
    }
}

impl NewTable {
    pub fn comment_above(&mut self, comment: &str) -> &mut Self {
        self.comment_above = Some(one_line(comment));
        self
    }

    pub fn comment_beside(&mut self, comment: &str) -> &mut Self {
        self.comment_beside = Some(one_line(comment));
        self
    }

    pub fn put(&mut self, key: &str, value: impl Into<Literal>) -> &mut Self {
        self.entries.push((key.into(), value.into(), None));
        self
    }

    pub fn put_with_comment(&mut self, key: &str, value: impl Into<Literal>, comment: &str) -> &mut Self {
        self.entries.push((key.into(), value.into(), Some(one_line(comment))));
        self
    }
}

impl TablePath {
    pub fn new<const N: usize>(keys: [&str; N]) -> Self {
        Self(keys.map(String::from).into())
    }

    pub fn join(&self, key: &str) -> Self {
        Self(self.0.iter().cloned().chain([key.into()]).collect())
    }
}

impl fmt::Display for TablePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&joined(self.0.iter().map(Key::new), "."))
    }
}

fn joined(items: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

impl Literal {
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        Self::Table(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn to_value(&self) -> toml::Value {
        self.to_string().parse().expect("a literal displays as TOML")
    }
}

impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            // Debug keeps the decimal point of 1.0.
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "{}", toml_edit::Value::from(text)),
            Self::List(items) => write!(f, "[{}]", joined(items, ", ")),
            Self::Rows(across, items) => {
                write!(f, "[\n{}]", joined(items.chunks(*across).map(|row| format!("  {},\n", joined(row, ", "))), ""))
            }
            Self::Table(entries) => {
                let entries = entries.iter().map(|(key, value)| format!("{} = {value}", Key::new(key)));
                write!(f, "{{ {} }}", joined(entries, ", "))
            }
        }
    }
}

macro_rules! literals {
    ($($type:ty => $convert:expr,)*) => {
        $(impl From<$type> for Literal {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        })*
    };
}

literals! {
    bool => Self::Bool,
    i64 => Self::Integer,
    f64 => Self::Float,
    String => Self::Text,
    &str => |text: &str| Self::Text(text.into()),
    Span => |span: Span| Self::Text(span.to_string()),
    QueueSize => |size: QueueSize| size.0.map_or(Self::Text(size.to_string()), |count| Self::Integer(count.into())),
}

struct AnchorTraces<'a>(&'a Path);

impl VisitMut for AnchorTraces<'_> {
    fn visit_table_like_kv_mut(&mut self, key: KeyMut<'_>, item: &mut Item) {
        let is_trace = key.get().rsplit('.').next() == Some("trace");
        match item.as_str().map(|written| self.0.join(written.replace('\\', "/"))) {
            Some(path) if is_trace => *item = toml_edit::value(path.display().to_string()),
            _ => toml_edit::visit_mut::visit_table_like_kv_mut(self, key, item),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_stays_text_in_names_values_and_comments() {
        for text in ["plain", "a.b \"c\" 'd' \\", "x\n[run]\nseed = 1 # ]", "注文\u{1b}\r", ""] {
            let mut document = Document::with_heading(text);
            document.set(&TablePath::new(["old", text]), text, text);
            let list = Literal::Rows(1, vec![Literal::table([(text, Literal::list([text]))])]);
            let table = document.table(&TablePath::new(["new", text]));
            table.comment_above(text).comment_beside(text).put_with_comment(text, list, text);

            let read: toml::Table = document.to_string().parse().unwrap();
            assert_eq!(read.keys().collect::<Vec<_>>(), ["old", "new"]);
            assert_eq!(read["old"][text][text].as_str(), Some(text));
            assert_eq!(read["new"][text][text][0][text][0].as_str(), Some(text));
        }
    }

    #[test]
    fn an_inline_table_is_opened_up_and_comments_are_kept() {
        let scenario = Scenario::parse("requests = { a.url = '/a', b.url = '/b' }\n[run] # mine\nseed = 3\n").unwrap();
        let (mut document, requests) = (Document::of(&scenario).unwrap(), TablePath::new(["requests"]));
        document.remove(&requests, "b");
        document.table(&requests.join("c")).put("service", Span(5_000_000));
        let expected = "requests = { a.url = '/a', c.service = '5ms' }\nrun.seed = 3";
        assert_eq!(document.to_string().parse::<toml::Table>(), expected.parse());
        assert!(document.to_string().contains("[run] # mine"));
    }
}
