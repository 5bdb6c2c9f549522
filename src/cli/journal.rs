//! A sweep's points on disk: a header line, then one JSON line for each point as it finishes.

use crate::{
    error::{Error, Result},
    scenario::{FORMAT, Scenario},
    study::Point,
    units::hash,
};
use serde::{Deserialize, Serialize};
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    str::FromStr,
};

/// The finished journal, in the order of the points.
pub(super) const POINTS: &str = "points.jsonl";
/// The journal of a sweep that is under way, or was interrupted.
pub(super) const PARTIAL: &str = ".threadsim-partial.jsonl";

/// One of `count` parts of a sweep: the points whose number leaves the remainder `index`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn points(self, total: usize) -> Vec<usize> {
        (self.index..total).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers
            .map(|(index, count)| Self { index, count })
            .filter(|shard| shard.index < shard.count && shard.count <= 1_000_000);
        shard.ok_or("write I/N, with I from 0 to N - 1 and N at most a million, such as 0/4")
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Says which sweep the points belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Header {
    pub format: u32,
    pub version: String,
    /// Of the scenario with its overrides, and of its traces.
    pub fingerprint: String,
    pub max_in_flight: u32,
    /// The scenario file's stem, which names the result.
    pub stem: String,
    pub shard: Shard,
}

impl Header {
    pub fn new(scenario: &Scenario, max_in_flight: u32, stem: String, shard: Shard) -> Result<Self> {
        let (text, traces) = scenario.portable();
        Ok(Self {
            format: FORMAT,
            version: env!("CARGO_PKG_VERSION").into(),
            fingerprint: fingerprint(text.as_bytes(), traces.iter().map(|(_, path)| path))?,
            max_in_flight,
            stem,
            shard,
        })
    }

    /// Why points under `other` cannot join these, if they cannot.
    pub fn conflict(&self, other: &Self) -> Option<String> {
        if self.version != other.version {
            Some(format!("it was run by threadsim {}, not {}", other.version, self.version))
        } else if self.fingerprint != other.fingerprint {
            Some("its scenario, overrides or traces differ".into())
        } else {
            (self.max_in_flight != other.max_in_flight)
                .then(|| format!("it was run with --max-in-flight {}", other.max_in_flight))
        }
    }
}

/// Of the bytes of a saved scenario and its traces, so that any version can check a shard's folder.
pub(super) fn fingerprint<'a>(scenario: &[u8], traces: impl Iterator<Item = &'a PathBuf>) -> Result<String> {
    let mut sum = hash(scenario);
    for path in traces {
        let bytes = fs::read(path).map_err(|why| Error::unreadable(path, why))?;
        sum = hash(&[sum.to_le_bytes(), hash(&bytes).to_le_bytes()].concat());
    }
    Ok(format!("{sum:016x}"))
}

#[derive(Serialize, Deserialize)]
struct Line {
    index: usize,
    point: Point,
}

/// Knows where each point's line is, and holds none of them in memory.
pub(super) struct Journal {
    pub header: Header,
    path: PathBuf,
    /// By point: the line's first byte, and its length.
    lines: BTreeMap<usize, (u64, usize)>,
    length: u64,
}

fn json_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("results have only text as keys");
    line.push(b'\n');
    line
}

impl Journal {
    pub fn create(path: &Path, header: Header) -> Result<Self> {
        let line = json_line(&header);
        super::files::Draft::begin(path, true)?.finish(&line)?;
        Ok(Self { header, path: path.into(), lines: BTreeMap::new(), length: line.len() as u64 })
    }

    /// Reads up to the first line that is cut off or damaged.
    pub fn open(path: &Path) -> Result<Self> {
        let unreadable = |why| Error::unreadable(path, why);
        let mut reader = BufReader::new(File::open(path).map_err(unreadable)?);
        let mut line = Vec::new();
        let mut length = reader.read_until(b'\n', &mut line).map_err(unreadable)? as u64;
        let first: serde_json::Value = serde_json::from_slice(&line).unwrap_or_default();
        if let Some(format) = first["format"].as_u64().filter(|&format| format > FORMAT.into()) {
            let cause = format!(
                "{} has format {format}, newer than this threadsim, which reads format {FORMAT}",
                path.display()
            );
            return Err(Error::input(cause).fix("install a newer threadsim"));
        }
        let header = serde_json::from_value(first).map_err(|_| {
            Error::input(format!("{} is not a sweep's list of points", path.display())).fix("run the sweep again")
        })?;
        let mut lines = BTreeMap::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(unreadable)?;
            match serde_json::from_slice(&line) {
                Ok(Line { index, .. }) if line.ends_with(b"\n") => lines.insert(index, (length, line.len())),
                _ => return Ok(Self { header, path: path.into(), lines, length }),
            };
            length += line.len() as u64;
        }
    }

    pub fn has(&self, index: usize) -> bool {
        self.lines.contains_key(&index)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    pub fn append(&mut self, index: usize, point: Point) -> Result<()> {
        let line = json_line(&Line { index, point });
        // At the end of the last whole line, over anything that a kill cut off.
        let write = |mut file: File| file.seek(SeekFrom::Start(self.length)).and_then(|_| file.write_all(&line));
        File::options()
            .write(true)
            .open(&self.path)
            .and_then(write)
            .map_err(|why| Error::unwritable(&self.path, why))?;
        self.lines.insert(index, (self.length, line.len()));
        self.length += line.len() as u64;
        Ok(())
    }

    /// A point's line, as it is stored.
    pub fn line(&self, index: usize) -> io::Result<Vec<u8>> {
        let &(start, length) = self.lines.get(&index).ok_or(io::ErrorKind::NotFound)?;
        let (mut file, mut line) = (File::open(&self.path)?, vec![0; length]);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut line)?;
        Ok(line)
    }

    pub fn point(&self, index: usize) -> io::Result<Point> {
        Ok(serde_json::from_slice::<Line>(&self.line(index)?)?.point)
    }

    /// Writes a finished journal of these points, each from the journal that holds it.
    pub fn write_in_order<'a>(
        out: &mut impl Write,
        header: &Header,
        mut points: impl Iterator<Item = (usize, &'a Self)>,
    ) -> io::Result<()> {
        out.write_all(&json_line(header))?;
        points.try_for_each(|(index, journal)| out.write_all(&journal.line(index)?))
    }
}
