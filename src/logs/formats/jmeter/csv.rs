//! JMeter's CSV. A sample with redirects or embedded resources has a row for the whole, and then one for each part.

use super::sample::{Sample, Written};
use crate::logs::{
    MILLISECOND,
    cells::{Cells, Header},
    entry::{Doubt, Miss, Skip},
    leading_digits,
    ledger::Ledger,
    lines::Lines,
    stamp::{Clock, Marks, Stamp},
    url::host_of,
};
use std::collections::VecDeque;

/// What JMeter saves unless it is told otherwise, for a file without a header.
const USUAL_HEADER: &str = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,\
                            failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect";
/// Rows wait this long for their parts, since other threads write in between.
const WAITING_ROWS: usize = 64;
/// The default names of samplers that send nothing, by which a file without URLs shows them.
const SCRIPTS: [&str; 3] = ["Debug Sampler", "JSR223 Sampler", "BeanShell Sampler"];

#[derive(Debug, Clone)]
pub(in crate::logs) struct Rows {
    columns: Columns,
    cells: Cells,
    clock: Stamp,
}

#[derive(Debug, Clone, Copy)]
struct Columns {
    /// The fewest cells of a whole row.
    count: usize,
    stamp: usize,
    elapsed: usize,
    others: [Option<usize>; 7],
}

impl Rows {
    /// `header` stands in for the file's own. `None` if it lacks the columns that are needed.
    pub fn new(header: Option<&str>) -> Option<Self> {
        let mut rows = Self::with_header(header.unwrap_or(USUAL_HEADER).as_bytes())?;
        if header.is_none() {
            // Older versions save fewer columns, and agree only on the first five.
            rows.columns.count = 5;
        }
        Some(rows)
    }

    fn with_header(line: &[u8]) -> Option<Self> {
        let header = Header::with("timeStamp", line)?;
        let others = ["label", "responseCode", "responseMessage", "threadName", "SampleCount", "dataType", "URL"];
        let columns = Columns {
            count: header.count(),
            stamp: header.column("timeStamp")?,
            elapsed: header.column("elapsed")?,
            others: others.map(|name| header.column(name)),
        };
        Some(Self { columns, cells: Cells::new(header.delimiter), clock: Stamp::new(Clock::Any, Marks::Start) })
    }

    pub(super) fn read(mut self, lines: Lines, ledger: &mut Ledger) {
        let mut waiting: VecDeque<Sample> = VecDeque::new();
        ledger.take_lines(lines, |line, ledger| {
            let mut sample = self.sample(line)?;
            if let Some(before) = row_before(&waiting, &sample) {
                relate(&mut waiting[before], &mut sample);
            }
            waiting.push_back(sample);
            waiting.drain(..waiting.len().saturating_sub(WAITING_ROWS)).for_each(|sample| sample.enter(ledger));
            Ok(())
        });
        waiting.into_iter().for_each(|sample| sample.enter(ledger));
    }

    fn sample(&mut self, line: &[u8]) -> Result<Sample, Miss> {
        // A quote that is never closed must not swallow the samples after it.
        self.cells.is_unfinished &= !matches!(leading_digits(line), Some((_, 13)));
        let may_be_header = !self.cells.is_unfinished && !line.first().is_some_and(u8::is_ascii_digit);
        if let Some(rows) = may_be_header.then(|| Self::with_header(line)).flatten() {
            *self = rows;
            return Err(Skip::Header.into());
        }
        let Self { columns, cells, clock } = self;
        cells.add(line)?;
        let [label, code, message, thread, count, data_type, url] = columns.others.map(|column| cells.get(column));
        let [stamp, elapsed] = [columns.stamp, columns.elapsed].map(|column| cells.with_point(column));
        let written = Written { stamp: &stamp, elapsed: &elapsed, label, code, message, thread, count };
        let mut sample = written.sample(clock, line)?;
        if cells.count < columns.count {
            return Err(Miss::expected("as many cells as the header has", line, &[]));
        }
        let [_, _, has_message, .., has_url] = columns.others.map(|column| column.is_some_and(|at| at < cells.count));
        sample.entry.doubt = (!has_url && !has_message).then_some(Doubt::MayBeASum);
        if !has_url && SCRIPTS.iter().any(|name| label.starts_with(name.as_bytes())) {
            sample.set_aside();
        } else if url == b"null" {
            sample.set_aside();
            sample.is_sum |= sample.entry.is_aside && columns.others[5].is_some() && data_type.is_empty();
        }
        (sample.url, sample.record) = (url.into(), cells.record().into());
        Ok(sample)
    }
}

/// The row that `sample` may belong to: the last of its thread, or else a whole that it begins together with.
fn row_before(waiting: &VecDeque<Sample>, sample: &Sample) -> Option<usize> {
    let own = waiting.iter().rposition(|other| other.thread == sample.thread);
    let Some((whole, 0)) = numbered(&sample.label) else { return own };
    let is_whole = |other: &Sample| !other.is_sum && other.label == whole && other.entry.stamp == sample.entry.stamp;
    own.filter(|&own| waiting[own].label == whole).or_else(|| waiting.iter().rposition(is_whole))
}

/// Finds out whether `sample` is a part of the thread's row `before`, or a later part of the same whole.
fn relate(before: &mut Sample, sample: &mut Sample) {
    let apart = (sample.entry.stamp - before.entry.stamp).abs();
    let is_first_part = match numbered(&sample.label) {
        Some((whole, 0)) => whole == before.label && apart < before.entry.duration.max(MILLISECOND),
        // With `subresults.disable_renaming`, a part's label is its URL.
        _ => {
            let is_within = apart == 0 && sample.entry.duration < before.entry.duration;
            is_within && sample.entry.user.is_some() && sample.label == sample.url && host_of(&before.label).is_empty()
        }
    };
    if is_first_part {
        before.adopt(sample);
        sample.entry.is_embedded = before.entry.is_embedded;
    } else if let Some((whole, 1..)) = numbered(&sample.label) {
        let is_of_same_whole = before.label.strip_prefix(whole).is_some_and(|rest| rest.starts_with(b"-"));
        let is_in_page = before.entry.is_embedded || before.label.ends_with(b"-0");
        sample.entry.is_embedded = is_of_same_whole && is_in_page;
    }
}

/// `Page-2` as `Page` and 2.
fn numbered(label: &[u8]) -> Option<(&[u8], i64)> {
    let dash = label.iter().rposition(|&byte| byte == b'-')?;
    let (number, _) = leading_digits(&label[dash + 1..]).filter(|(_, length)| dash + 1 + length == label.len())?;
    Some((&label[..dash], number))
}
