//! The file of `run --requests`, written as the requests end.

use super::files::{Draft, links, place};
use crate::{
    engine::RequestRow,
    error::{Error, Result},
    report::csv_text,
    units::Time,
};
use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
};

const COLUMNS: [&str; 9] =
    ["replication", "traffic", "request", "arrival_s", "end_s", "outcome", "attempts", "server", "stopped_by"];

pub(super) struct RequestsFile {
    path: PathBuf,
    writer: csv::Writer<Sink>,
    /// The first failure, after which nothing more is written.
    status: csv::Result<()>,
}

enum Sink {
    Draft(Draft),
    /// A pipe or a device, which cannot be replaced.
    Stream(File),
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Draft(draft) => draft.write(bytes),
            Self::Stream(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// As `/dev/stdout` does. If that leads to an ordinary file, the shell has it open, so it must stay in place.
fn names_a_descriptor(path: &Path) -> bool {
    links(path).any(|link| link.starts_with("/dev/fd") || link.starts_with("/proc"))
}

impl RequestsFile {
    pub fn create(path: &Path) -> Result<Self> {
        let sink = if names_a_descriptor(path) || path.exists() && !path.is_file() {
            Sink::Stream(File::options().append(true).open(path).map_err(|why| Error::unwritable(path, why))?)
        } else if path.is_symlink() {
            Sink::Draft(Draft::begin(&place(path), true)?)
        } else {
            Sink::Draft(Draft::begin(path, true)?)
        };
        let mut writer = csv::Writer::from_writer(sink);
        Ok(Self { path: path.into(), status: writer.write_record(COLUMNS), writer })
    }

    pub fn write(&mut self, replication: u32, row: RequestRow) {
        if self.status.is_ok() {
            let seconds = |Time(nanos)| format!("{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
            let [traffic, request, server, stopped_by] =
                [row.traffic, row.request, row.server, row.stopped_by].map(csv_text);
            let (arrival, end) = (seconds(row.arrival), row.end.map(seconds));
            let record =
                (replication, traffic, request, arrival, end, row.outcome.name(), row.attempts, server, stopped_by);
            self.status = self.writer.serialize(record);
        }
    }

    pub fn finish(self) -> Result<()> {
        let Self { path, writer, status } = self;
        match status.and_then(|()| writer.into_inner().map_err(|failed| failed.into_error().into())) {
            Ok(Sink::Draft(draft)) => draft.finish(&[]),
            Ok(Sink::Stream(_)) => Ok(()),
            Err(why) if matches!(why.kind(), csv::ErrorKind::Io(why) if why.kind() == io::ErrorKind::BrokenPipe) => {
                Ok(())
            }
            Err(why) => Err(Error::unwritable(&path, why)),
        }
    }
}
