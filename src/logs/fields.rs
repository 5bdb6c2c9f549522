//! JSON lines: which keys hold a request's time, URL, duration, status and host.

use super::{
    entry::{Doubt, Entry, Miss, Note, Skip},
    json::{Kind, Picker, Value},
    stamp::{Clock, Instant, Marks, Reading, Stamp},
    unit::Unit,
    url,
};
use std::str::FromStr;

const TIME: usize = 0;
const URL: usize = 1;
const DURATION: usize = 2;
const STATUS: usize = 3;
const HOST: usize = 4;
/// The values from this one on are those of `Keys::more`.
const MORE: usize = 5;

/// The keys that one program writes.
pub(super) struct Keys {
    /// The time, the URL, the duration, the status and the host, each with its alternatives.
    pub paths: [&'static [&'static str]; MORE],
    pub marks: Marks,
    pub unit: Option<Unit>,
    /// Further keys that the format looks at.
    pub more: &'static [&'static str],
}

/// For a program that is not known. Most write a line when the request has ended.
pub(super) const PLAIN: Keys =
    Keys { paths: [&["time"], &["url"], &["duration"], &["status"], &[]], marks: Marks::End, unit: None, more: &[] };

/// The user's own key for one of the values, from text such as `duration=took:ms`.
#[derive(Debug, Clone)]
pub(crate) struct KeyChoice {
    value: usize,
    path: String,
    marks: Option<Marks>,
    unit: Option<Unit>,
}

impl FromStr for KeyChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, path) = text.split_once('=').ok_or("write NAME=KEY, such as url=request.uri or duration=took:ms")?;
        let (value, marks) = match name.trim() {
            "time" => (TIME, None),
            "start" => (TIME, Some(Marks::Start)),
            "end" => (TIME, Some(Marks::End)),
            "url" => (URL, None),
            "duration" => (DURATION, None),
            "status" => (STATUS, None),
            "host" => (HOST, None),
            _ => return Err("the name before = is time, start, end, url, duration, status or host"),
        };
        let (path, unit) = match path.rsplit_once(':').map(|(path, unit)| (path, Unit::named(unit))) {
            Some((path, Some(unit))) if value == DURATION || value == TIME => (path, Some(unit)),
            Some(_) if value == DURATION => return Err("the unit after the colon is ns, us, ms or s"),
            _ => (path, None),
        };
        if path.is_empty() {
            Err("a key must follow the =")
        } else {
            Ok(Self { value, path: path.into(), marks, unit })
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct JsonLines {
    picker: Picker,
    marks: Marks,
    stamp: Stamp,
    unit: Option<Unit>,
    /// Whether the user named the key of the status, so that each line must have it.
    needs_status: bool,
    /// Whether any text will do for a URL.
    pub takes_names: bool,
}

impl JsonLines {
    pub fn new(keys: &Keys, choices: &[KeyChoice]) -> Self {
        let (mut picker, chosen) = (Picker::default(), |value| choices.iter().rfind(|choice| choice.value == value));
        for (value, paths) in keys.paths.into_iter().enumerate() {
            match chosen(value) {
                Some(choice) => picker.add(&[&choice.path]),
                None => picker.add(paths),
            }
        }
        keys.more.iter().for_each(|path| picker.add(&[path]));
        let marks = chosen(TIME).and_then(|choice| choice.marks).unwrap_or(keys.marks);
        // Another key may have another unit.
        let unit = chosen(DURATION).map_or(keys.unit, |choice| choice.unit);
        let (stamp, needs_status) = (Stamp::new(Clock::Any, marks), chosen(STATUS).is_some());
        Self { picker, marks, stamp, unit, needs_status, takes_names: false }
    }

    pub fn pick(&mut self, line: &[u8]) -> Result<(), Miss> {
        self.picker.pick(line).map_err(|why| {
            let at = why.column().saturating_sub(1).min(line.len());
            Miss::expected("one whole JSON object on the line", line, &line[at..line.len().min(at + 1)])
        })
    }

    /// The values of `Keys::more` in the line that was picked.
    pub fn more(&self) -> &[Value] {
        &self.picker.values[MORE..]
    }

    pub fn instant(&mut self, line: &[u8]) -> Result<Instant, Miss> {
        let time = &self.picker.values[TIME];
        let instant = match time.kind {
            Kind::Whole(count) => Reading::of_number(count, true, self.marks).and_then(Reading::alone),
            Kind::Decimal(count) => Reading::of_number(count, false, self.marks).and_then(Reading::alone),
            _ => self.stamp.instant(time.bytes()),
        };
        instant.ok_or_else(|| self.expected("the time, in ISO 8601 or as a number since 1970,", TIME, line))
    }

    /// The value that is named as the duration, as it stands.
    pub fn amount(&self) -> Option<f64> {
        self.picker.values[DURATION].number()
    }

    /// The request in the line that was picked. `notes` take the first values of `Keys::more`, where the line has them.
    pub fn entry(&mut self, line: &[u8], notes: &[Note]) -> Result<(Entry<'_>, &[Value]), Miss> {
        let [url, duration] = [URL, DURATION].map(|value| self.picker.values[value].kind);
        if url == Kind::Missing && duration == Kind::Missing {
            return Err(self.expected("the URL", URL, line).into_notice());
        }
        let (instant, duration) = (self.instant(line)?, self.duration(line)?);
        let values = &self.picker.values;
        let text = values[URL].bytes();
        let target = match url::of_request_line(text).filter(|_| !url::is_url(text)) {
            _ if values[URL].is_void() => return Err(Skip::NotARequest.into()),
            _ if url != Kind::Text => return Err(self.expected("the URL", URL, line)),
            Some((url, _)) => url,
            None if url::is_url(text) || self.takes_names => text,
            None => return Err(Skip::NotARequest.into()),
        };
        let mut entry = instant.entry(duration.unwrap_or((0, 1)), target);
        (entry.host, entry.no_work) = (values[HOST].bytes(), duration.is_none().then_some(Skip::NoDuration));
        let status = &values[STATUS];
        match status.number().or_else(|| super::number(status.bytes().split(|&byte| byte == b' ').next()?)) {
            Some(number @ -1.0..1000.0) => entry.set_status(number as u16),
            _ if status.is_void() => {}
            _ if !self.needs_status => entry.doubt = Some(Doubt::NoStatus),
            _ => return Err(self.expected("the status as a number", STATUS, line)),
        }
        let noted = notes.iter().zip(self.more()).filter(|(_, value)| value.kind != Kind::Missing);
        noted.for_each(|(note, value)| note(value.bytes(), &mut entry));
        Ok((entry, self.more()))
    }

    /// With its grain. `None` where the line says that there is none.
    fn duration(&self, line: &[u8]) -> Result<Option<(i64, i64)>, Miss> {
        let value = &self.picker.values[DURATION];
        let found = match (value.number(), self.unit) {
            (Some(-1.0), _) => return Ok(None),
            (None, _) if value.is_void() => return Ok(None),
            (Some(count), Some(unit)) => unit.duration(count),
            (Some(_), None) => return Err(self.expected("a unit for the duration", DURATION, line)),
            (None, _) => {
                let spelt = value.text.parse::<jiff::SignedDuration>().ok().filter(|_| !value.text.contains(':'));
                spelt.and_then(|spelt| Unit::Microseconds.duration(spelt.as_secs_f64() * 1e6))
            }
        };
        found.map(Some).ok_or_else(|| self.expected("the duration", DURATION, line))
    }

    fn expected(&self, what: &str, value: usize, line: &[u8]) -> Miss {
        let path = self.picker.path(value);
        let key = format!("\"{}\"", path.rsplit('.').next().unwrap_or(path));
        let is_there = self.picker.values[value].kind != Kind::Missing;
        Miss::expected(
            &format!("{what} under the key {path}"),
            line,
            if is_there { key.as_bytes() } else { &line[..1] },
        )
    }
}
