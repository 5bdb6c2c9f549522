//! A sweep's journal as a file in its result folder.

use super::files::Draft;
use crate::{
    error::Result,
    study::sweep::{Mismatch, Store},
};
use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub(super) struct JournalFile {
    pub folder: PathBuf,
    file_name: &'static str,
}

impl JournalFile {
    pub const FINISHED: &str = "points.jsonl";

    /// The journal of a finished sweep, in the order of the points.
    pub fn finished(folder: &Path) -> Self {
        Self { folder: folder.into(), file_name: Self::FINISHED }
    }

    /// The journal of a sweep that is under way, or was interrupted.
    pub fn partial(folder: &Path) -> Self {
        Self { folder: folder.into(), file_name: ".threadsim-partial.jsonl" }
    }
}

impl Store for JournalFile {
    fn name(&self) -> PathBuf {
        self.folder.join(self.file_name)
    }

    fn read_from(&self, offset: u64) -> io::Result<impl Read> {
        let mut file = File::open(self.name())?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(file)
    }

    fn reset(&mut self, bytes: &[u8]) -> Result<()> {
        Draft::begin(&self.name(), true)?.finish(bytes)
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::options().write(true).open(self.name())?;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }
}

pub(super) fn describe(mismatch: &Mismatch) -> String {
    match mismatch {
        Mismatch::Version { other, own } => format!("it was run by threadsim {other}, not {own}"),
        Mismatch::Scenario => "its scenario, overrides or traces differ".into(),
        Mismatch::MaxInFlight(other) => format!("it was run with --max-in-flight {other}"),
        Mismatch::ShardCount { other, own } => format!("it is one of {other} shards, not {own}"),
        Mismatch::Shard(other) => format!("it is shard {other}"),
    }
}
