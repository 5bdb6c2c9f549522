//! JMeter's results, a CSV file in which a quoted message may run over several lines.

use super::{
    Entry, MILLISECOND, Miss, Skip, leading_digits,
    lines::MAX_LINE_BYTES,
    pattern::Unit,
    stamp::{Clock, Moment, Stamp},
};
use csv_core::ReadRecordResult;

/// What JMeter saves unless it is told otherwise, for a file without a header.
const USUAL_HEADER: &str = "timeStamp,elapsed,label,responseCode,responseMessage,threadName,dataType,success,\
                            failureMessage,bytes,sentBytes,grpThreads,allThreads,URL,Latency,IdleTime,Connect";
const MAX_COLUMNS: usize = 1000;

#[derive(Debug)]
pub(super) struct Results {
    columns: Columns,
    stamps: Vec<Stamp>,
    parser: csv_core::Reader,
    /// The cells of the record so far, end to end, and where each one ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    /// How much of `cells` and `ends` an unfinished record has filled.
    pending: Option<(usize, usize)>,
}

#[derive(Debug, Clone, Copy)]
struct Columns {
    delimiter: u8,
    /// The fewest cells of a whole row.
    count: usize,
    stamp: usize,
    elapsed: usize,
    label: Option<usize>,
    code: Option<usize>,
    message: Option<usize>,
    data_type: Option<usize>,
    url: Option<usize>,
}

impl Columns {
    fn from_header(line: &[u8]) -> Option<Self> {
        b",;\t|".iter().find_map(|&delimiter| {
            let names: Vec<&[u8]> = line.split(|&byte| byte == delimiter).collect();
            let column = |wanted: &str| {
                let is_wanted = |name: &str| name.trim_matches(['"', ' ']).eq_ignore_ascii_case(wanted);
                names.iter().position(|name| str::from_utf8(name).is_ok_and(is_wanted))
            };
            Some(Self {
                delimiter,
                count: names.iter().rposition(|name| !name.is_empty())? + 1,
                stamp: column("timeStamp")?,
                elapsed: column("elapsed")?,
                label: column("label"),
                code: column("responseCode"),
                message: column("responseMessage"),
                data_type: column("dataType"),
                url: column("URL"),
            })
        })
    }

    fn parser(&self) -> csv_core::Reader {
        csv_core::ReaderBuilder::new().delimiter(self.delimiter).build()
    }
}

/// A clone of csv-core's reader loses some of its tables, so a clone gets a new one.
impl Clone for Results {
    fn clone(&self) -> Self {
        Self::with(self.columns)
    }
}

impl Results {
    /// `header` stands in for the file's own. `None` if it lacks the columns that are needed.
    pub fn new(header: Option<&str>) -> Option<Self> {
        let mut columns = Columns::from_header(header.unwrap_or(USUAL_HEADER).as_bytes())?;
        if header.is_none() {
            // Older versions save fewer columns, and agree only on the first five.
            columns.count = 5;
        }
        Some(Self::with(columns))
    }

    fn with(columns: Columns) -> Self {
        let written = ["%Y/%m/%d %H:%M:%S%.f", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f"];
        let clocks = [Clock::Epoch(MILLISECOND)].into_iter().chain(written.map(|layout| Clock::Written(layout.into())));
        Self {
            columns,
            stamps: clocks.map(|clock| Stamp::new(clock, false)).collect(),
            parser: columns.parser(),
            cells: vec![0; MAX_LINE_BYTES + 1],
            ends: vec![0; MAX_COLUMNS],
            pending: None,
        }
    }

    pub fn read(&mut self, line: &[u8]) -> Result<Entry<'_>, Miss> {
        // A quote that is never closed must not swallow the samples after it.
        if self.pending.is_some() && matches!(leading_digits(line), Some((_, 13))) {
            self.pending = None;
            self.parser.reset();
        }
        let may_be_header = self.pending.is_none() && !line.first().is_some_and(u8::is_ascii_digit);
        if let Some(columns) = may_be_header.then(|| Columns::from_header(line)).flatten() {
            (self.columns, self.parser) = (columns, columns.parser());
            return Err(Skip::Header.into());
        }
        let count = self.split(line)?;
        let Self { columns, cells, ends, stamps, .. } = self;
        let cell = |column: Option<usize>| match column.filter(|&column| column < count) {
            Some(column) => cells[column.checked_sub(1).map_or(0, |left| ends[left])..ends[column]].trim_ascii(),
            None => &[],
        };
        if (0..count).all(|column| cell(Some(column)).is_empty()) {
            return Err(Skip::Blank.into());
        }

        let (stamp, elapsed) = (cell(Some(columns.stamp)), cell(Some(columns.elapsed)));
        let mut moment = Moment::default();
        let reading = stamps.iter_mut().find_map(|clock| clock.read(stamp).filter(|read| read.1 == stamp.len()));
        reading.into_iter().for_each(|(reading, _)| moment.add(reading));
        let instant = moment
            .instant()
            .ok_or_else(|| failure(line, stamp, "the time in whole milliseconds since 1970 (timeStamp)"))?;
        let duration = Unit::Milliseconds.read(elapsed).filter(|read| read.1 == elapsed.len());
        let (duration, _) =
            duration.ok_or_else(|| failure(line, elapsed, "the duration in whole milliseconds (elapsed)"))?;
        if count < columns.count {
            return Err(failure(line, &[], "as many cells as the header has"));
        }

        let (url, code) = (cell(columns.url), cell(columns.code));
        let has_no_data = url == b"null" && columns.data_type.is_some() && cell(columns.data_type).is_empty();
        if has_no_data || cell(columns.message).starts_with(b"Number of samples in transaction") {
            return Err(Skip::TransactionTotal.into());
        }
        Ok(Entry {
            stamp: instant.utc,
            grain: instant.grain,
            duration,
            duration_grain: MILLISECOND,
            target: if url.starts_with(b"http") || url.starts_with(b"/") { url } else { cell(columns.label) },
            status: leading_digits(code).and_then(|(status, _)| status.try_into().ok()).unwrap_or(0),
            // A full Tomcat closes the connection, and sends no status.
            is_rejected: code.starts_with(b"Non HTTP response code"),
            ..Entry::default()
        })
    }

    /// Adds `line` to the record, and gives the number of cells if that completes it.
    fn split(&mut self, line: &[u8]) -> Result<usize, Miss> {
        let (mut filled, mut count) = self.pending.take().unwrap_or_default();
        for input in [line, b"\n"] {
            let (outcome, _, bytes, cells) =
                self.parser.read_record(input, &mut self.cells[filled..], &mut self.ends[count..]);
            (filled, count) = (filled + bytes, count + cells);
            match outcome {
                ReadRecordResult::InputEmpty => {}
                ReadRecordResult::Record => return Ok(count),
                _ => {
                    self.parser.reset();
                    return Err(failure(line, &[], "a shorter row"));
                }
            }
        }
        self.pending = Some((filled, count));
        Err(Skip::Continued.into())
    }
}

fn failure(line: &[u8], cell: &[u8], expected: &str) -> Miss {
    let at = memchr::memmem::find(line, cell).filter(|_| !cell.is_empty()).unwrap_or(line.len());
    Miss::Failed { span: at..line.len().min(at + cell.len()), expected: expected.into(), reason: Skip::Unreadable }
}
