//! Dates and times in a trace.

use crate::units::BadValue;
use jiff::{
    Timestamp,
    civil::DateTime,
    fmt::strtime,
    tz::{Offset, TimeZone},
};

/// What a file's cells have shown about its dates.
#[derive(Default)]
pub(super) struct Dates {
    /// Whether 03/04/2026 is in April, once a day above 12 has settled it.
    day_first: Option<bool>,
    /// Whether the first row has a time zone, which all must then have.
    zoned: Option<bool>,
}

/// The first two numbers of a date such as 03/04/2026, and the mark between them.
fn day_and_month(cell: &str) -> Option<(u8, u8, char)> {
    let mark = cell.chars().take(3).find(|c| ['/', '.', '-'].contains(c))?;
    let mut numbers = cell.split(mark).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?, mark))
}

impl Dates {
    pub fn learn(&mut self, cell: &str) {
        if let (None, Some((first, second, mark))) = (self.day_first, day_and_month(cell)) {
            // No country writes the month first with dots.
            self.day_first = (first > 12 || second > 12 || mark == '.').then_some(second <= 12);
        }
    }

    /// Nanoseconds since 1970.
    pub fn read(&mut self, cell: &str) -> Result<i128, BadValue> {
        let fix = "write dates as 2026-04-03 09:30:00.250, or give seconds from the start in a column time_s";
        let bad = |cause: &str| BadValue::new(format!("{cell:?} {cause}"), fix);
        let dates = match (day_and_month(cell), self.day_first) {
            (Some(_), None) => return Err(bad("is ambiguous: either the day or the month could come first")),
            (Some((.., mark)), Some(true)) => vec![format!("%d{mark}%m{mark}%Y")],
            (Some((.., mark)), Some(false)) => vec![format!("%m{mark}%d{mark}%Y")],
            (None, _) => Vec::new(),
        };
        let (local, offset) =
            iso(cell).or_else(|| spelt_out(cell, &dates)).ok_or_else(|| bad("is not a date with a time"))?;
        if *self.zoned.get_or_insert(offset.is_some()) != offset.is_some() {
            let cause = format!("{cell:?} and the first row differ in having a time zone");
            return Err(BadValue::new(cause, "give the offset, such as +09:00, in every row or in none"));
        }
        let instant = TimeZone::fixed(offset.unwrap_or(Offset::UTC)).to_timestamp(local);
        instant.map(Timestamp::as_nanosecond).map_err(|_| bad("is out of range"))
    }
}

fn iso(cell: &str) -> Option<(DateTime, Option<Offset>)> {
    let pieces = jiff::fmt::temporal::Pieces::parse(cell).ok()?;
    Some((pieces.date().to_datetime(pieces.time()?), pieces.to_numeric_offset()))
}

fn spelt_out(cell: &str, numeric: &[String]) -> Option<(DateTime, Option<Offset>)> {
    let others =
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d/%b/%Y", "%b %d. %Y", "%d %B %Y", "%B %d. %Y"];
    let dates = if numeric.is_empty() { others.to_vec() } else { numeric.iter().map(String::as_str).collect() };
    let times = ["%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M", "%I:%M %p", "%H:%M:%S%.f %z", "%H:%M:%S%.f %:z"];
    let cell = cell.replace(',', ".").replace(" UTC", " +0000").replace('\u{202f}', " ");
    let mut formats = dates.iter().flat_map(|date| times.iter().map(move |time| format!("{date} {time}")));
    let parsed = formats.find_map(|format| strtime::parse(format, &cell).ok())?;
    Some((parsed.to_datetime().ok()?, parsed.offset()))
}
