//! The list of the files that threadsim wrote in a folder, each with a hash that shows a later edit.

use super::files::Draft;
use crate::{error::Result, units::hash};
use std::{
    collections::BTreeSet,
    fs,
    io::{self, Read},
    path::{Component, Path},
};

pub(super) const MANIFEST: &str = ".threadsim-files";
/// The copy of the scenario in a study's folder.
pub(super) const SCENARIO: &str = "scenario.toml";

/// What a folder is for. A result replaces only one of its own kind.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Study,
    Export,
    Fit,
}

impl Kind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Study => "a simulation's results",
            Self::Export => "exported configuration",
            Self::Fit => "a fit's results",
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Study => "# study",
            Self::Export => "# export",
            Self::Fit => "# fit",
        }
    }
}

/// A file's name and hash. A list may leave the hash out, and the file then counts as unchanged.
pub(super) type Entry = (String, Option<u64>);

pub(super) struct Manifest {
    pub kind: Option<Kind>,
    /// While a file is being replaced, it has an entry for each version.
    pub entries: BTreeSet<Entry>,
}

impl Manifest {
    /// With only the files that are still there.
    pub fn read(folder: &Path) -> Self {
        let text = fs::read_to_string(folder.join(MANIFEST)).unwrap_or_default();
        let entry = |line: &str| match line.split_once('\t') {
            Some((name, sum)) => Some((name.into(), Some(u64::from_str_radix(sum, 16).ok()?))),
            None => Some((line.into(), None)),
        };
        let is_there = |(name, _): &Entry| {
            Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) && folder.join(name).is_file()
        };
        let entries: BTreeSet<Entry> = text.lines().filter_map(entry).filter(is_there).collect();
        let headed =
            [Kind::Study, Kind::Export, Kind::Fit].into_iter().find(|kind| text.lines().next() == Some(kind.heading()));
        let kind = headed.or(entries.iter().any(|(name, _)| name == SCENARIO).then_some(Kind::Study));
        Self { kind: kind.filter(|_| !entries.is_empty()), entries }
    }

    pub fn write<'a>(folder: &Path, kind: Kind, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        let lines = entries.into_iter().map(|(name, sum)| match sum {
            Some(sum) => format!("{name}\t{sum:016x}\n"),
            None => format!("{name}\n"),
        });
        let text = format!("{}\n{}", kind.heading(), lines.collect::<String>());
        Draft::begin(&folder.join(MANIFEST), true)?.finish(text.as_bytes())
    }

    pub fn lists(&self, name: &str) -> bool {
        self.entries.iter().any(|(listed, _)| listed == name)
    }

    /// Whether `sum` is the hash of a version that threadsim wrote.
    pub fn vouches_for(&self, name: &str, sum: u64) -> bool {
        self.entries.iter().any(|(listed, known)| listed == name && known.is_none_or(|known| known == sum))
    }
}

/// In chunks, because a summary can be larger than the rest of the command's memory.
pub(super) fn digest(mut source: impl Read) -> io::Result<u64> {
    let (mut sum, mut chunk) = (0_u64, Vec::new());
    while source.by_ref().take(1 << 16).read_to_end(&mut chunk)? > 0 {
        sum = hash(&[sum.to_le_bytes(), hash(&chunk).to_le_bytes()].concat());
        chunk.clear();
    }
    Ok(sum)
}
