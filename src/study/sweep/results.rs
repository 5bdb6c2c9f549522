//! The points of a finished sweep or shard, written out one at a time so that memory does not grow with them.

use super::{
    journal::{Journal, Store},
    overview::OverviewBuilder,
    plan::Sweep,
    shard::Header,
};
use crate::study::json::{to_json, to_json_line};
use std::io::{self, Write};

pub(crate) struct Results<'a, S> {
    sweep: &'a Sweep,
    pub header: Header,
    journals: Vec<Journal<S>>,
}

impl<'a, S: Store> Results<'a, S> {
    /// `journals` are those of all shards in order, or the one that holds every point of the header's shard.
    pub fn new(sweep: &'a Sweep, header: Header, journals: Vec<Journal<S>>) -> Self {
        Self { sweep, header, journals }
    }

    /// Each point's index in order, with the journal that holds it.
    fn points(&self) -> impl Iterator<Item = (usize, &Journal<S>)> {
        let indexes = self.header.shard.points(self.sweep.len()).into_iter();
        indexes.map(|index| (index, &self.journals[index % self.journals.len()]))
    }

    /// Writes one journal with the points in order, whatever order they finished in.
    pub fn write_journal(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&to_json_line(&self.header))?;
        self.points().try_for_each(|(index, journal)| out.write_all(&journal.line(index)?))
    }

    /// Writes the sweep's JSON, and returns what its tables and plots need.
    pub fn write_json(&self, out: &mut impl Write) -> io::Result<OverviewBuilder<'a>> {
        let mut overview = OverviewBuilder::new(self.sweep);
        out.write_all(b"{\n  \"points\": [")?;
        for (position, (index, journal)) in self.points().enumerate() {
            let point = journal.point(index)?;
            let indented = to_json(&point).trim_end().replace('\n', "\n    ");
            write!(out, "{}\n    {indented}", if position == 0 { "" } else { "," })?;
            overview.add(index, point);
        }
        out.write_all(b"\n  ]\n}\n")?;
        Ok(overview)
    }
}
