//! The W3C extended log format, as IIS, CloudFront and others write it: in UTC, and stamped at the end.

use super::words::words;
use crate::logs::{
    MILLISECOND, contains,
    entry::{Entry, Miss, Skip},
    number,
    stamp::{Clock, Marks, Moment, Stamp},
    unit::Unit,
    url::is_url,
};

const NO_HEADER: &str = "a line #Fields with date, time, cs-uri-stem and time-taken";

#[derive(Debug, Clone)]
pub(in crate::logs) struct Columns {
    places: Option<Places>,
    /// The unit of `time-taken`, where `#Software` or an earlier line has shown it.
    unit: Option<Unit>,
    date: Stamp,
    time: Stamp,
}

#[derive(Debug, Clone, Copy)]
struct Places {
    count: usize,
    date: usize,
    time: usize,
    url: usize,
    duration: usize,
    /// Where the header shows it.
    unit: Option<Unit>,
    status: Option<usize>,
    host: Option<usize>,
    /// CloudFront's three ways to say how it answered.
    results: [Option<usize>; 3],
}

impl Places {
    fn of(header: &[u8]) -> Option<Self> {
        let header = String::from_utf8_lossy(header).to_lowercase();
        let names: Vec<&str> = header.trim().trim_start_matches("#fields:").split_whitespace().collect();
        let place = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
        // Tomcat can name the unit.
        let duration = place(&["time-taken-ns", "time-taken-us", "time-taken-ms", "time-taken-fracsec", "time-taken"])?;
        let is_cloudfront = names.iter().any(|name| name.starts_with("x-edge-"));
        let named = names[duration].strip_prefix("time-taken-").map(|unit| Unit::named(unit).unwrap_or(Unit::Seconds));
        Some(Self {
            count: names.len(),
            date: place(&["date"])?,
            time: place(&["time"])?,
            url: place(&["cs-uri-stem", "cs-uri-path", "cs-uri"])?,
            duration,
            unit: named.or(is_cloudfront.then_some(Unit::SecondsWithDecimals)),
            status: place(&["sc-status"]),
            host: place(&["x-host-header", "cs-host", "cs(host)"]),
            results: ["x-edge-result-type", "x-edge-response-result-type", "x-edge-detailed-result-type"]
                .map(|name| place(&[name])),
        })
    }
}

impl Columns {
    /// `header` stands in for the file's own. `None` if it lacks the columns that are needed.
    pub fn new(header: Option<&str>) -> Option<Self> {
        let places = if let Some(header) = header { Some(Places::of(header.as_bytes())?) } else { None };
        let [date, time] = ["%Y-%m-%d", "%H:%M:%S%.f"].map(|it| Stamp::new(Clock::Written(it.into()), Marks::End));
        Some(Self { places, unit: None, date, time })
    }

    pub fn read<'a>(&mut self, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
        if line.starts_with(b"#") {
            return Err(self.directive(line));
        }
        let places = self.places.ok_or_else(|| Miss::expected(NO_HEADER, line, line))?;
        let cells =
            cells(line, places.count).ok_or_else(|| Miss::expected("as many fields as #Fields has", line, &[]))?;
        let cell = |place: Option<usize>| place.and_then(|place| cells.get(place).copied()).unwrap_or_default();
        let [date, time, url, taken] = [places.date, places.time, places.url, places.duration].map(Some).map(cell);

        let mut moment = Moment::default();
        for (stamp, text, what) in
            [(&mut self.date, date, "the date (date)"), (&mut self.time, time, "the time (time)")]
        {
            let reading = stamp.read(text).filter(|(_, length)| *length == text.len());
            moment.add(reading.ok_or_else(|| Miss::expected(what, line, text))?.0);
        }
        let instant = moment.instant().ok_or_else(|| Miss::expected("a date and a time", line, date))?;
        // The standard has seconds with decimals, but IIS writes whole milliseconds.
        if self.unit.is_none() && number(taken) > Some(0.0) {
            self.unit = Some(if taken.contains(&b'.') { Unit::SecondsWithDecimals } else { Unit::Milliseconds });
        }
        let unit = places.unit.or(self.unit).unwrap_or(Unit::Milliseconds);
        let duration = match number(taken).and_then(|count| unit.duration(count)) {
            _ if taken == b"-" => None,
            Some((1.., _)) if unit == Unit::Milliseconds && taken.contains(&b'.') => {
                return Err(Miss::expected("the duration in whole milliseconds (time-taken)", line, taken));
            }
            found => Some(found.ok_or_else(|| Miss::expected("the duration (time-taken)", line, taken))?),
        };
        if !is_url(url) {
            return Err(Skip::NotARequest.into());
        }
        let (micros, grain) = duration.unwrap_or((0, unit.grain()));
        let mut entry = instant.entry((micros, grain.max(unit.grain().min(MILLISECOND))), url);
        (entry.is_local, entry.host) = (false, cell(places.host));
        match number(cell(places.status)) {
            Some(status @ ..1000.0) => entry.set_status(status as u16),
            _ if matches!(cell(places.status), b"" | b"-") => {}
            _ => return Err(Miss::expected("the status (sc-status)", line, cell(places.status))),
        }
        let is_own = |result: &[u8]| {
            matches!(result, b"Hit" | b"OriginShieldHit" | b"Redirect" | b"ClientGeoBlocked")
                || result.ends_with(b"GeneratedResponse")
        };
        entry.no_work = match places.results.map(cell).into_iter().any(is_own) {
            true => Some(Skip::AnsweredByProxy),
            false => duration.is_none().then_some(Skip::NoDuration),
        };
        Ok(entry)
    }

    fn directive(&mut self, line: &[u8]) -> Miss {
        if line.get(.."#Fields:".len()).is_some_and(|name| name.eq_ignore_ascii_case(b"#Fields:")) {
            self.places = Places::of(line);
            if self.places.is_none() {
                return Miss::expected(NO_HEADER, line, line);
            }
        } else if line.starts_with(b"#Software:") {
            let units = [("Microsoft", Unit::Milliseconds), ("Tomcat", Unit::Seconds), ("WebLogic", Unit::Seconds)];
            self.unit = units.into_iter().find(|(maker, _)| contains(line, maker)).map(|(_, unit)| unit);
        }
        Skip::Header.into()
    }
}

/// `None` unless they are `count`, since a space in one field would shift the later ones. IIS does not treat quotes specially.
fn cells(line: &[u8], count: usize) -> Option<Vec<&[u8]>> {
    fn unquoted(cell: &[u8]) -> &[u8] {
        cell.strip_prefix(b"\"").and_then(|inside| inside.strip_suffix(b"\"")).unwrap_or(cell)
    }
    let split_at = |mark: u8| line.split(move |&byte| byte == mark).map(unquoted).collect::<Vec<_>>();
    let whole = |cells: Vec<_>| (cells.len() == count).then_some(cells);
    whole(words(line).collect()).or_else(|| whole(split_at(b'\t'))).or_else(|| whole(split_at(b' ')))
}
