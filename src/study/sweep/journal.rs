//! A sweep's finished points: a header line, then one JSON line for each point as it finishes.

use super::shard::Header;
use crate::{
    error::{Error, Result},
    scenario::FORMAT,
    study::{Point, json::to_json_line},
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read},
    path::PathBuf,
};

/// Where a journal's bytes are kept. A merge may have thousands, so none has to stay open.
pub(crate) trait Store: Send {
    /// What messages call it.
    fn name(&self) -> PathBuf;

    fn read_from(&self, offset: u64) -> io::Result<impl Read>;

    /// Replaces all that it holds.
    fn reset(&mut self, bytes: &[u8]) -> Result<()>;

    /// Writes over any bytes that are at `offset` already.
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()>;
}

#[derive(Serialize, Deserialize)]
struct Line {
    index: usize,
    point: Point,
}

/// Knows where each point's line is, and holds none of them in memory.
pub(crate) struct Journal<S> {
    pub header: Header,
    pub store: S,
    /// By point: the line's first byte, and its length.
    lines: BTreeMap<usize, (u64, usize)>,
    /// The end of the last whole line.
    length: u64,
}

impl<S: Store> Journal<S> {
    pub fn create(mut store: S, header: Header) -> Result<Self> {
        let line = to_json_line(&header);
        store.reset(&line)?;
        Ok(Self { header, store, lines: BTreeMap::new(), length: line.len() as u64 })
    }

    /// Reads up to the first line that is cut off or damaged.
    pub fn open(store: S) -> Result<Self> {
        let name = store.name();
        let unreadable = |why| Error::unreadable(&name, why);
        let mut reader = BufReader::new(store.read_from(0).map_err(unreadable)?);
        let mut line = Vec::new();
        let mut length = reader.read_until(b'\n', &mut line).map_err(unreadable)? as u64;
        let first: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
        if let Some(format) = first["format"].as_u64().filter(|&format| format > FORMAT.into()) {
            let cause = format!(
                "{} has format {format}, newer than this threadsim, which reads format {FORMAT}",
                name.display()
            );
            return Err(Error::input(cause).fix("install a newer threadsim"));
        }
        let header = serde_json::from_value(first).map_err(|_| {
            Error::input(format!("{} is not a sweep's list of points", name.display())).fix("run the sweep again")
        })?;
        let mut lines = BTreeMap::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(unreadable)?;
            match serde_json::from_slice(&line) {
                Ok(Line { index, .. }) if line.ends_with(b"\n") => lines.insert(index, (length, line.len())),
                _ => break,
            };
            length += line.len() as u64;
        }
        drop(reader);
        Ok(Self { header, store, lines, length })
    }

    /// The number of points that it holds.
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// The points of its shard that it does not hold yet, in a sweep of `total` points.
    pub(super) fn missing(&self, total: usize) -> Vec<usize> {
        self.header.shard.points(total).into_iter().filter(|index| !self.lines.contains_key(index)).collect()
    }

    /// Writes over any line that was cut off when an earlier run was killed.
    pub(super) fn append(&mut self, index: usize, point: Point) -> Result<()> {
        let line = to_json_line(&Line { index, point });
        self.store.write_at(self.length, &line).map_err(|why| Error::unwritable(&self.store.name(), why))?;
        self.lines.insert(index, (self.length, line.len()));
        self.length += line.len() as u64;
        Ok(())
    }

    /// A point's line, as it is stored.
    pub(super) fn line(&self, index: usize) -> io::Result<Vec<u8>> {
        let &(start, length) = self.lines.get(&index).ok_or(io::ErrorKind::NotFound)?;
        let mut line = vec![0; length];
        self.store.read_from(start)?.read_exact(&mut line)?;
        Ok(line)
    }

    pub(super) fn point(&self, index: usize) -> io::Result<Point> {
        Ok(serde_json::from_slice::<Line>(&self.line(index)?)?.point)
    }
}
