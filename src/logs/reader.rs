//! From one line to one request, by format.

use super::{Entry, Format, Miss, OptionNames, Skip, directives, jmeter, pattern::Pattern};
use crate::error::{Error, Result};

/// Reads the lines of one file in order. Each file starts from a fresh clone.
#[derive(Debug, Clone)]
pub(crate) struct Reader {
    format: Format,
    layout: Layout,
    pub names: OptionNames,
}

#[derive(Debug, Clone)]
enum Layout {
    /// Any one of these, with the last that matched in front.
    Patterns(Vec<Pattern>),
    Results(Box<jmeter::Results>),
}

impl Reader {
    pub fn new(format: Format, pattern: Option<&str>, names: OptionNames) -> Result<Self> {
        let layout = match (format, pattern) {
            (Format::Jmeter, header) => Layout::Results(Box::new(jmeter::Results::new(header).ok_or_else(|| {
                Error::input(format!("for jmeter, {} is the header that the file lacks", names.pattern))
                    .fix("name the columns in order, such as timeStamp,elapsed,label,responseCode")
            })?)),
            (_, Some(pattern)) => Layout::Patterns(vec![directives::compile(format, pattern, &names)?]),
            (_, None) => {
                let patterns =
                    directives::usual(format).iter().map(|pattern| directives::compile(format, pattern, &names));
                Layout::Patterns(patterns.collect::<Result<_>>()?)
            }
        };
        Ok(Self { format, layout, names })
    }

    pub fn format(&self) -> Format {
        self.format
    }

    pub(super) fn read<'a>(&'a mut self, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
        if line.is_empty() {
            return Err(Skip::Blank.into());
        }
        let entry = match &mut self.layout {
            Layout::Results(results) => results.read(line),
            Layout::Patterns(patterns) if line[0] == b'#' => {
                if self.format == Format::Iis && line.starts_with(b"#Fields:") {
                    patterns.clear();
                    let pattern = directives::compile(self.format, &String::from_utf8_lossy(line), &self.names);
                    patterns.push(pattern.map_err(|_| lacks_fields(line))?);
                }
                Err(Skip::Header.into())
            }
            Layout::Patterns(patterns) if self.format == Format::Haproxy => read_haproxy(patterns, line),
            Layout::Patterns(patterns) => read_any(patterns, line),
        }?;
        // An application's own 502 comes after its work, but a proxy's in place of it.
        let is_rejected = entry.is_rejected || entry.status == 503 || entry.status == 502 && self.format.is_in_front();
        if entry.status == 101 { Err(Skip::Websocket.into()) } else { Ok(Entry { is_rejected, ..entry }) }
    }
}

fn lacks_fields(line: &[u8]) -> Miss {
    let expected = "a line #Fields with date, time, cs-uri-stem and time-taken".into();
    Miss::Failed { span: 0..line.len(), expected, reason: Skip::Unreadable }
}

/// If all fail, the pattern that came furthest explains it best.
fn read_any<'a>(patterns: &mut [Pattern], line: &'a [u8]) -> Result<Entry<'a>, Miss> {
    let mut furthest: Option<(usize, Miss)> = None;
    for index in 0..patterns.len() {
        match patterns[index].read(line) {
            Err(Miss::Failed { span, expected, reason }) => {
                let reach = span.start;
                furthest = furthest
                    .filter(|known| known.0 >= reach)
                    .or(Some((reach, Miss::Failed { span, expected, reason })));
            }
            outcome => {
                patterns.swap(0, index);
                return outcome;
            }
        }
    }
    Err(furthest.map_or_else(|| lacks_fields(line), |(_, miss)| miss))
}

/// Syslog puts its own words first, and HAProxy's notices share the file.
fn read_haproxy<'a>(patterns: &mut [Pattern], line: &'a [u8]) -> Result<Entry<'a>, Miss> {
    let head = &line[..line.iter().position(|&byte| byte == b'"').unwrap_or(line.len())];
    let start = memchr::memmem::find(head, b"]: ").map_or(0, |at| at + 3);
    read_any(patterns, &line[start..]).map_err(|miss| match miss {
        Miss::Failed { span, expected, reason } => {
            let reason = if head.len() == line.len() { Skip::NotARequest } else { reason };
            Miss::Failed { span: start + span.start..start + span.end, expected, reason }
        }
        skipped => skipped,
    })
}
