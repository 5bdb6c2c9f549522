//! Recorded arrivals, read from CSV files as programs and spreadsheets save them.

mod dates;
mod numbers;

use crate::{
    error::{Error, Location, Result},
    units::{BadValue, Span},
};
use dates::Dates;
use indexmap::IndexMap;
use numbers::Numbers;
use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
    sync::Arc,
};

const MAX_BYTES: u64 = 500_000_000;
const MAX_ROWS: usize = 10_000_000;
/// How far down the header may be, below a title and notes.
const MAX_TITLE_LINES: usize = 100;

/// Arrivals in order of time.
#[derive(Debug, PartialEq)]
pub(crate) struct Trace {
    pub rows: Vec<Row>,
    /// The request types that the rows name, each with its first use.
    pub requests: IndexMap<String, Location>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Row {
    pub at: Span,
    pub service: Option<Span>,
    /// An index into `Trace::requests`.
    pub request: Option<u32>,
}

/// Where the bytes of a trace are.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum TraceSource {
    File(PathBuf),
    Memory(Arc<[u8]>),
}

impl TraceSource {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::File(path) => Some(path),
            Self::Memory(_) => None,
        }
    }

    pub fn open(&self) -> Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::File(path) => Box::new(File::open(path).map_err(|why| Error::unreadable(path, why))?),
            Self::Memory(bytes) => Box::new(&bytes[..]),
        })
    }
}

/// A CSV file from its header on.
struct Sheet<'a> {
    file: &'a str,
    text: &'a str,
    header_at: usize,
    delimiter: u8,
    header: Vec<String>,
}

impl Trace {
    pub fn load(path: &Path) -> Result<Self> {
        if path.metadata().is_ok_and(|file| file.len() > MAX_BYTES) {
            let cause = format!("{} is over the limit of 500 MB for a trace", path.display());
            return Err(Error::input(cause).fix("keep a shorter period, or only the columns that are read"));
        }
        let bytes = std::fs::read(path).map_err(|why| Error::unreadable(path, why))?;
        Self::decode(&path.display().to_string(), &bytes)
    }

    /// `name` is what messages call the trace.
    pub fn decode(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::parse(name, &encoding_rs::UTF_8.decode(bytes).0)
    }

    fn parse(file: &str, text: &str) -> Result<Self> {
        let sheet = Sheet::find_header(file, text)?;
        let (seconds, request, service) =
            (sheet.column("time_s")?, sheet.column("request")?, sheet.column("service_ms")?);
        let stamp = sheet.column("timestamp")?.filter(|_| seconds.is_none());

        // One cell cannot always tell 1,234 from 1.234, or March from April, but the whole file often can.
        let (mut numbers, mut dates) = (Numbers::new(sheet.delimiter), Dates::default());
        let mut count = 0;
        sheet.each_row(|row| {
            count += 1;
            if count > MAX_ROWS {
                let error = Error::input("this row is over the limit of 10 million in a trace");
                return Err(error.at(row.location(0)).fix("keep a shorter period"));
            }
            [seconds, service].into_iter().flatten().for_each(|column| numbers.learn(&row.cells[column]));
            stamp.into_iter().for_each(|column| dates.learn(&row.cells[column]));
            Ok(())
        })?;

        let mut trace = Self { rows: Vec::with_capacity(count), requests: IndexMap::new() };
        let mut stamps = Vec::new();
        sheet.each_row(|row| {
            if let Some(column) = stamp {
                stamps.push(row.read(column, |cell| dates.read(cell))?);
            }
            let at = seconds.map(|column| row.read(column, |cell| numbers.read_span(cell, 1e9))).transpose()?;
            let filled = |column: &usize| !row.cells[*column].is_empty();
            let service = service.filter(filled).map(|column| row.read(column, |cell| numbers.read_span(cell, 1e6)));
            let request = request.filter(filled).map(|column| {
                let name = &row.cells[column];
                let known = trace.requests.get_index_of(name);
                known.unwrap_or_else(|| trace.requests.insert_full(name.into(), row.location(column)).0) as u32
            });
            trace.rows.push(Row { at: at.unwrap_or_default(), service: service.transpose()?, request });
            Ok(())
        })?;

        let earliest = stamps.iter().copied().min().unwrap_or(0);
        for (row, stamp) in trace.rows.iter_mut().zip(stamps) {
            if stamp - earliest > Span::YEAR.0.into() {
                let cause = format!("the timestamps of {file} span more than the limit of a simulated year");
                return Err(
                    Error::input(cause).fix("sort the rows, and correct or remove the stray ones at either end")
                );
            }
            row.at = Span((stamp - earliest) as u64);
        }
        if trace.rows.is_empty() {
            return Err(Error::input(format!("{file} has a header but no rows")).fix("add a row for each arrival"));
        }
        trace.rows.sort_by_key(|row| row.at);
        Ok(trace)
    }
}

fn reader(text: &str, delimiter: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).trim(csv::Trim::All).delimiter(delimiter).from_reader(text.as_bytes())
}

/// `Service (ms)`, `service-ms` and `SERVICE_MS` all name one column.
fn column_name(cell: &str) -> String {
    let words: Vec<&str> = cell.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_").to_lowercase();
    let known = ["time_s", "timestamp", "service_ms"]
        .into_iter()
        .find(|known| known.replace('_', "") == words.concat().to_lowercase());
    known.filter(|_| name != "times").map_or(name, String::from)
}

impl<'a> Sheet<'a> {
    fn find_header(file: &'a str, text: &'a str) -> Result<Self> {
        let mut header_at = 0;
        for line in text.split_inclusive(['\n', '\r']).take(2 * MAX_TITLE_LINES) {
            let split = |delimiter: u8| {
                let cells = reader(line, delimiter).records().next()?.ok()?;
                let header: Vec<String> = cells.iter().map(column_name).collect();
                let has_time = header.iter().any(|name| name == "time_s" || name == "timestamp");
                has_time.then_some(Self { file, text, header_at, delimiter, header })
            };
            // With one column, the last of these wins, and leaves a decimal comma in its cell.
            if let Some(sheet) = b",|;\t".iter().copied().filter_map(split).max_by_key(|sheet| sheet.header.len()) {
                return Ok(sheet);
            }
            header_at += line.len();
        }
        Err(Error::input("this trace has no column time_s or timestamp")
            .at(Location::in_source(file, text, 0..text.len()))
            .fix("name the column of arrivals time_s (seconds from the start) or timestamp (date and time)"))
    }

    fn column(&self, name: &str) -> Result<Option<usize>> {
        let mut found = (0..self.header.len()).filter(|&i| self.header[i] == name);
        match (found.next(), found.next()) {
            (first, None) => Ok(first),
            _ => Err(Error::input(format!("this trace has two columns named {name}"))
                .at(Location::in_source(self.file, self.text, self.header_at..self.text.len()))
                .fix("rename or remove one of them")),
        }
    }

    /// Visits each row below the header, but for empty ones, comments and repeats of the header.
    fn each_row(&self, mut visit: impl FnMut(&SheetRow) -> Result<()>) -> Result<()> {
        let mut reader = reader(&self.text[self.header_at..], self.delimiter);
        let mut row = SheetRow { sheet: self, cells: csv::StringRecord::new() };
        let read = ["time_s", "timestamp", "request", "service_ms"];
        let needed = self.header.iter().rposition(|name| read.contains(&name.as_str())).map_or(0, |last| last + 1);
        while reader.read_record(&mut row.cells).map_err(|why| Error::unreadable(Path::new(self.file), why))? {
            let cells = &row.cells;
            let is_header = || cells.iter().zip(&self.header).all(|(cell, name)| column_name(cell) == *name);
            let is_comment = cells[0].starts_with("# ");
            let starts_with_digit = cells[0].starts_with(|c: char| c.is_ascii_digit());
            if cells.iter().all(|cell| cell.is_empty() || cell == "\u{1a}")
                || is_comment
                || !starts_with_digit && is_header()
            {
                continue;
            }
            if cells.len() < needed || cells.iter().skip(self.header.len()).any(|cell| !cell.is_empty()) {
                let cause = format!("this row has {} cells, but the header has {}", cells.len(), self.header.len());
                let fix = "complete or remove the row, and put quotes around a cell that holds the separator";
                return Err(Error::input(cause).at(row.location(0)).fix(fix));
            }
            let start = cells.position().map_or(0, |at| at.byte() as usize);
            let written = &self.text[self.header_at..][start..reader.position().byte() as usize];
            if cells.as_slice().contains('\n') && written.matches('"').count() % 2 == 1 {
                return Err(Error::input("a quote in this row is never closed")
                    .at(row.location(0))
                    .fix("close or remove it"));
            }
            visit(&row)?;
        }
        Ok(())
    }
}

struct SheetRow<'a> {
    sheet: &'a Sheet<'a>,
    cells: csv::StringRecord,
}

impl SheetRow<'_> {
    fn read<T>(&self, column: usize, parse: impl FnOnce(&str) -> Result<T, BadValue>) -> Result<T> {
        parse(&self.cells[column]).map_err(|bad| {
            Error::input(format!("{}: {}", self.sheet.header[column], bad.cause)).fix(bad.fix).at(self.location(column))
        })
    }

    fn location(&self, column: usize) -> Location {
        let Sheet { file, text, header_at, .. } = self.sheet;
        let (byte, line) = self.cells.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
        let rest = &text[header_at + byte..];
        let row = rest.trim_start_matches(['\r', '\n']);
        let skipped = text[..*header_at].matches('\n').count() + rest[..rest.len() - row.len()].matches('\n').count();
        let row = row.split(['\r', '\n']).next().unwrap_or("");
        let start = row.find(&self.cells[column]).unwrap_or(0);
        Location::in_line(file, line + skipped, row, start..start + self.cells[column].len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(text: &str) -> Vec<(f64, Option<f64>)> {
        let trace = Trace::parse("t.csv", text).unwrap_or_else(|error| panic!("{text}\n{error}"));
        trace.rows.iter().map(|row| (row.at.seconds(), row.service.map(Span::millis))).collect()
    }

    fn message(text: &str) -> String {
        Trace::parse("t.csv", text).unwrap_err().to_string()
    }

    #[test]
    fn spreadsheet_forms_give_the_clean_result() {
        for text in [
            "time_s,service_ms\n0,1250.5\n1.5,20\n",
            "Time_S,SERVICE_MS,note\r\n1.5,20,\"a, b\"\r\n\r\n,,\r\n0,1250.5,\r\n",
            "time_s;service_ms\n0;1.250,5\n1,5;20\n",
            "Monday's arrivals;;\n;;\nsep=;\ntime_s;service_ms;\n0;1 250,5;\n1,5;20;\n",
            "\"time_s\",\"service_ms\"\n\"0\",\"1,250.5\"\n\"1.5\",\"2.0E+01\"\n",
            "Time (s)\tService (ms)\r0\t1250,5\r1,5\t20",
            "time_s,service_ms\n0,1250.5\ntime_s,service_ms\n1.5,20\n",
            "timestamp,service_ms\n2026-03-04 23:59:59.5,1250.5\n2026-03-05T00:00:01,20\n",
            "timestamp,service_ms\n2026-03-04T10:00:00Z,1250.5\n2026-03-04T19:00:01.5+09:00,20\n",
            "timestamp;service_ms\n04.03.2026 23:59:59,5;1250,5\n05.03.2026 00:00:01;20\n",
            "timestamp,service_ms\n3/12/2026 11:59:59.5 PM,1250.5\n3/13/2026 12:00:01 AM,20\n",
            "timestamp,service_ms\n2026/3/4 9:00:00,1250.5\n2026/3/4 9:00:01.5,20\n",
        ] {
            assert_eq!(rows(text), [(0.0, Some(1250.5)), (1.5, Some(20.0))], "{text}");
        }
        assert_eq!(rows("time_s\n1,5\n"), [(1.5, None)]);
    }

    #[test]
    fn what_cannot_be_known_gets_a_message_with_its_line() {
        for (text, line, cause) in [
            ("timestamp\n03/04/2026 10:00:00\n", 2, "day or the month"),
            ("timestamp\n1700000000\n", 2, "time_s"),
            ("timestamp\n2026-03-04T10:00:00Z\n2026-03-04T10:00:01\n", 3, "time zone"),
            ("time_s;service_ms\n1;1.250\n", 2, "1250 or"),
            ("time_s,service_ms\n1,\"1,250\"\n", 2, "1250 or"),
            ("title\r\n\r\ntime_s,service_ms\r\n1,2\r\n\r\n1,5,20\r\n", 6, "3 cells"),
            ("time_s,service_ms\n1,2\n3", 3, "1 cells"),
            ("time_s,note\n1,\"a\n2,b\n3,c\n", 2, "never closed"),
            ("time_s\n1\n-2\n", 3, "negative"),
            ("time_s\nNaN\n", 2, "not a number"),
            ("time_s\n1700000000\n", 2, "simulated year"),
            ("when,what\n1,2\n", 1, "no column time_s"),
        ] {
            let message = message(text);
            assert!(message.contains(cause) && message.contains(&format!("t.csv:{line}:")), "{message}");
        }
    }
}
