//! Each server's own pattern language, translated into fields.

use super::{
    Format, MILLISECOND, OptionNames, SECOND,
    pattern::{Field, Item, Pattern, Phase, Unit},
    quoting::unescaped,
    stamp::{self, Clock, Stamp},
};
use crate::error::{Error, Location, Result};
use std::ops::Range;

const COMMON_TIME: &str = "%d/%b/%Y:%H:%M:%S %z";
const ISO_TIME: &str = "%Y-%m-%dT%H:%M:%S%:z";

/// The patterns that are tried where the user gives none: common and combined, with the duration last.
pub(super) fn usual(format: Format) -> &'static [&'static str] {
    match format {
        Format::Nginx => &[
            r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent $request_time"#,
            r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" $request_time"#,
            r#"$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent "$http_referer" "$http_user_agent" "$http_x_forwarded_for" $request_time"#,
        ],
        Format::Haproxy => &[
            "%ci [%tr] %ft %b %TR/%Tw/%Tc/%Tr/%Ta %ST %B %{+Q}r",
            "%ci [%tr] %ft %b %TR/%Tw/%Tc/%Tr/%Ta %ST %B %{+Q}r %sslv",
        ],
        Format::Iis | Format::Jmeter => &[],
        _ => &[r#"%h %l %u %t "%r" %s %b %D"#, r#"%h %l %u %t "%r" %s %b "%{Referer}i" "%{User-Agent}i" %D"#],
    }
}

/// The pattern `written` as it stands in the server's configuration, or in IIS's `#Fields` line.
pub(super) fn compile(format: Format, written: &str, names: &OptionNames) -> Result<Pattern> {
    let text = unescaped(format, written);
    let mut builder = Builder { text: &text, option: names.pattern, format, items: Vec::new() };
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        at = match (format, first) {
            (Format::Iis, ' ') => builder.literal(at, " "),
            (Format::Iis, _) => builder.w3c_column(at)?,
            (Format::Nginx, '$') => builder.variable(at)?,
            (Format::Nginx, _) => builder.literal(at, &text[at..at + first.len_utf8()]),
            (_, '%') if text[at..].starts_with("%%") => builder.literal(at + 1, "%"),
            (Format::Haproxy, '%') => builder.alias(at)?,
            (_, '%') => builder.directive(at)?,
            _ => builder.literal(at, &text[at..at + first.len_utf8()]),
        };
    }
    builder.finish()
}

struct Builder<'a> {
    text: &'a str,
    /// The option that gave the pattern, where messages would name a file.
    option: &'static str,
    format: Format,
    items: Vec<Item>,
}

impl Builder<'_> {
    fn fault(&self, span: Range<usize>, cause: &str, fix: &str) -> Error {
        Error::input(cause).at(Location::in_source(self.option, self.text, span)).fix(fix)
    }

    /// Like the other steps, this gives the position after what it took.
    fn literal(&mut self, at: usize, text: &str) -> usize {
        match self.items.last_mut() {
            _ if text.is_empty() => {}
            Some(Item { field: Field::Literal(bytes), .. }) => bytes.extend(text.bytes()),
            _ => self.items.push(Item { field: Field::Literal(text.into()), label: "".into() }),
        }
        at + text.len()
    }

    fn field(&mut self, span: Range<usize>, field: Field) -> Result<usize> {
        match (self.items.last().map(|item| &item.field), &field) {
            // As in %U%q: the query stays on the URL, and is dropped later.
            (Some(last), Field::Text) if last.is_open() => return Ok(span.end),
            // As in $host$request_uri.
            (Some(Field::Text), Field::Url) => {}
            (Some(last), _) if last.is_open() => {
                let cause = "nothing shows where the field before this one ends";
                return Err(self.fault(span, cause, "log a space or another mark between the two"));
            }
            _ => {}
        }
        let what = match &field {
            Field::Literal(_) | Field::Text => "a field".into(),
            Field::RequestLine => "the request line".into(),
            Field::Url => "the URL".into(),
            Field::Status => "the status".into(),
            Field::Stamp(_) => "the time".into(),
            Field::Duration(unit) => format!("the duration in {}", unit.words()),
            Field::UpstreamTimes => "the upstream times in seconds".into(),
            Field::Timer(_) => "a timer in milliseconds".into(),
        };
        self.items.push(Item { field, label: format!("{what} ({})", &self.text[span.clone()]).into() });
        Ok(span.end)
    }

    fn stamp(&self, clock: Clock) -> Field {
        let is_end = matches!(self.format, Format::Tomcat9 | Format::Tomcat10 | Format::Nginx | Format::Iis);
        Field::Stamp(Stamp::new(clock, is_end))
    }

    fn end_of(&self, from: usize, is_part: impl Fn(char) -> bool) -> usize {
        self.text[from..].find(|c| !is_part(c)).map_or(self.text.len(), |length| from + length)
    }

    /// The text in the braces at `at`, if there are any, and the position after them.
    fn braces(&self, at: usize, [open, close]: [char; 2]) -> Result<(Option<String>, usize)> {
        let Some(inside) = self.text[at..].strip_prefix(open) else { return Ok((None, at)) };
        let length = inside
            .find(close)
            .ok_or_else(|| self.fault(at..at + 1, "this is never closed", &format!("add {close}")))?;
        Ok((Some(inside[..length].into()), at + length + 2))
    }

    /// One of httpd's, Tomcat's or Cosminexus's, such as `%>s` or `%{Referer}i`.
    fn directive(&mut self, at: usize) -> Result<usize> {
        let (argument, letter_at) = self.braces(self.end_of(at + 1, |c| "<>!,0123456789".contains(c)), ['{', '}'])?;
        let Some(letter) = self.text[letter_at..].chars().next().filter(char::is_ascii_alphabetic) else {
            return Err(self.fault(at..letter_at, "a letter must follow here", "write %% for a percent sign"));
        };
        let span = at..letter_at + 1;
        let field = match (letter, argument.as_deref(), self.format) {
            ('r', None, Format::Cosminexus) if self.text[at..].starts_with("%rootap") => {
                return self.field(at..at + 7, Field::Text);
            }
            ('r', None, _) => Field::RequestLine,
            ('U', None, _) => Field::Url,
            ('s', None, _) => Field::Status,
            ('t', None, _) => return self.bracketed(span, self.stamp(Clock::Written(COMMON_TIME.into()))),
            ('d', None, Format::Cosminexus) => {
                return self.bracketed(span, self.stamp(Clock::Written("%d/%b/%Y:%H:%M:%S%.f %z".into())));
            }
            ('t', Some(layout), _) => return self.time_directive(span, layout),
            ('D', None, Format::Tomcat9 | Format::Cosminexus) | ('T', Some("ms"), _) => {
                Field::Duration(Unit::Milliseconds)
            }
            ('D', None, _) | ('T', Some("us"), _) => Field::Duration(Unit::Microseconds),
            ('T', Some("ns"), _) => Field::Duration(Unit::Nanoseconds),
            ('T', None, Format::Tomcat9) | ('T', Some("fracsec"), _) => Field::Duration(Unit::SecondsWithDecimals),
            ('T', None | Some("s"), _) => Field::Duration(Unit::Seconds),
            ('T', ..) => return Err(self.fault(span, "this unit is unknown", "use ns, us, ms, s or fracsec")),
            _ => Field::Text,
        };
        self.field(span, field)
    }

    fn bracketed(&mut self, span: Range<usize>, field: Field) -> Result<usize> {
        self.literal(0, "[");
        let end = self.field(span, field)?;
        self.literal(0, "]");
        Ok(end)
    }

    fn time_directive(&mut self, span: Range<usize>, argument: &str) -> Result<usize> {
        let (side, layout) = match argument.split_once(':').unwrap_or((argument, "")) {
            (side @ ("begin" | "end"), layout) => (side, layout),
            _ => ("", argument),
        };
        let clock = match layout {
            "" => Clock::Written(COMMON_TIME.into()),
            "sec" => Clock::Epoch(SECOND),
            "msec" => Clock::Epoch(MILLISECOND),
            "usec" => Clock::Epoch(1),
            "msec_frac" => Clock::Fraction(MILLISECOND),
            "usec_frac" => Clock::Fraction(1),
            _ if layout.contains('%') => Clock::Written(layout.into()),
            _ => Clock::Written(stamp::from_java(layout).ok_or_else(|| {
                let fix = "log the time with the letters y, M, d, H, m, s, SSS and Z, or as %{msec}t";
                self.fault(span.clone(), "this layout of the time cannot be read", fix)
            })?),
        };
        let field = if side.is_empty() { self.stamp(clock) } else { Field::Stamp(Stamp::new(clock, side == "end")) };
        if layout.is_empty() { self.bracketed(span, field) } else { self.field(span, field) }
    }

    /// One of nginx's, such as `$request` or `${status}`.
    fn variable(&mut self, at: usize) -> Result<usize> {
        let (name, end) = match self.braces(at + 1, ['{', '}'])? {
            (Some(name), end) => (name, end),
            (None, _) => {
                let end = self.end_of(at + 1, |c| c.is_ascii_alphanumeric() || c == '_');
                (self.text[at + 1..end].into(), end)
            }
        };
        let field = match name.as_str() {
            "request" => Field::RequestLine,
            "request_uri" | "uri" | "document_uri" => Field::Url,
            "status" => Field::Status,
            "time_local" => self.stamp(Clock::Written(COMMON_TIME.into())),
            "time_iso8601" => self.stamp(Clock::Written(ISO_TIME.into())),
            "msec" => self.stamp(Clock::EpochWithDecimals),
            "request_time" => Field::Duration(Unit::SecondsWithDecimals),
            "upstream_response_time" => Field::UpstreamTimes,
            _ => Field::Text,
        };
        self.field(at..end, field)
    }

    /// One of HAProxy's, such as `%Tw`, `%{+Q}r` or `%[ssl_fc_sni]`.
    fn alias(&mut self, at: usize) -> Result<usize> {
        let (flags, name_at) = self.braces(at + 1, ['{', '}'])?;
        let end = match self.braces(name_at, ['[', ']'])? {
            (Some(_), end) => end,
            (None, _) => self.end_of(name_at, |c| c.is_ascii_alphabetic()),
        };
        let field = match &self.text[name_at..end] {
            "r" => Field::RequestLine,
            "HU" | "HP" | "HPO" => Field::Url,
            "ST" => Field::Status,
            "t" | "tr" => self.stamp(Clock::Written("%d/%b/%Y:%H:%M:%S%.f".into())),
            "T" | "Tl" | "trg" | "trl" => self.stamp(Clock::Written(COMMON_TIME.into())),
            "Ts" => self.stamp(Clock::Epoch(SECOND)),
            "ms" => self.stamp(Clock::Fraction(MILLISECOND)),
            "TR" | "Tq" => Field::Timer(Phase::Receiving),
            "Tw" | "Tc" => Field::Timer(Phase::Waiting),
            "Tr" => Field::Timer(Phase::Responding),
            "Ta" | "Tt" => Field::Timer(Phase::Total),
            _ => Field::Text,
        };
        let quote = if flags.is_some_and(|flags| flags.contains("+Q")) && field.is_open() { "\"" } else { "" };
        self.literal(0, quote);
        self.field(at..end, field)?;
        self.literal(0, quote);
        Ok(end)
    }

    fn w3c_column(&mut self, at: usize) -> Result<usize> {
        let end = self.end_of(at, |c| c != ' ');
        let field = match self.text[at..end].to_lowercase().as_str() {
            "date" => self.stamp(Clock::Written("%Y-%m-%d".into())),
            "time" => self.stamp(Clock::Written("%H:%M:%S%.f".into())),
            "cs-uri-stem" | "cs-uri" => Field::Url,
            "sc-status" => Field::Status,
            "time-taken" => Field::Duration(Unit::Milliseconds),
            _ => Field::Text,
        };
        self.field(at..end, field)
    }

    fn finish(mut self) -> Result<Pattern> {
        let [time, url, duration] = match self.format {
            Format::Nginx => ["$time_local", "$request", "$request_time"],
            Format::Haproxy => ["%tr", "%r", "%Ta"],
            Format::Iis => ["date and time", "cs-uri-stem", "time-taken"],
            _ => ["%t", "%r", "%D"],
        };
        let has = |is_wanted: fn(&Field) -> bool| self.items.iter().any(|item| is_wanted(&item.field));
        let needs = [
            (
                "duration",
                duration,
                has(|field| matches!(field, Field::Duration(_) | Field::UpstreamTimes | Field::Timer(Phase::Total))),
            ),
            ("time", time, has(|field| matches!(field, Field::Stamp(_)))),
            ("URL", url, has(|field| matches!(field, Field::RequestLine | Field::Url))),
        ];
        if let Some((what, name, _)) = needs.iter().find(|(.., is_there)| !is_there) {
            let fix = format!(
                "give the whole pattern; if the server does not log {name}, add it there and collect a new log"
            );
            return Err(self.fault(0..self.text.len(), &format!("these fields hold no {what}"), &fix));
        }
        for index in 0..self.items.len() {
            let Field::Literal(bytes) = &self.items[index].field else { continue };
            let text = format!("`{}`", String::from_utf8_lossy(bytes));
            let label = match self.items[..index].last_mut() {
                // An open field fails only where this literal never comes.
                Some(before) if before.field.is_open() => {
                    before.label = format!("{} and then {text}", before.label).into();
                    text
                }
                Some(before) => format!("{text} after {}", before.label),
                None => text,
            };
            self.items[index].label = label.into();
        }
        Ok(Pattern(self.items))
    }
}
