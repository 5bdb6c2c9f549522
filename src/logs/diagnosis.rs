//! Why a file gives no request, and which format it seems to be in. This never decides how a file is read.

use super::{
    OptionNames, contains,
    entry::Skip,
    file::LogFile,
    format::Format,
    formats::gatling,
    ledger::{Account, Selection},
    reader::Reader,
};
use crate::error::Error;

impl LogFile {
    /// The format that its first lines show, if that is not `given`.
    pub fn likely_format(&self, given: Format) -> Option<Format> {
        guess(&self.head()).filter(|format| *format != given && !(format.is_common() && given.is_common()))
    }

    /// Makes the likely format, if there is one, the fix of `error`.
    pub fn with_likely_format(&self, error: Error, given: Format, names: &OptionNames) -> Error {
        let name = match self.likely_format(given) {
            None => return error,
            Some(format) if format.is_common() => "tomcat9, tomcat10, httpd or cosminexus, whichever wrote it".into(),
            Some(Format::Json) => format!("json, and name its keys with {}", names.field),
            Some(format) => format.name(),
        };
        error.fix(format!("this looks like another format: use {} {name}", names.format))
    }

    /// The error for a file that has lines of another kind and no request, if it is one.
    pub fn refusal(&self, account: &Account, reader: &Reader) -> Option<Error> {
        let is_foreign = || account.count(Skip::Unreadable) > 0 || self.likely_format(reader.format()).is_some();
        (!account.has_requests() && is_foreign()).then(|| self.explain(account, reader))
    }

    /// The error for a file that gives no request.
    pub fn explain(&self, account: &Account, reader: &Reader) -> Error {
        let format = reader.format();
        if gatling::is_binary(&self.head()) {
            return Error::input(format!("{} is Gatling's binary log, which only Gatling reads", self.name()))
                .fix("fit the server's access log of this test, or run the test with Gatling 3.11 or older, which writes text");
        }
        let error = match account.mismatch.as_ref().filter(|_| !account.has_requests()) {
            Some(mismatch) => {
                let cause = format!("this line is not in the format {}: expected {}", format.name(), mismatch.expected);
                Error::input(cause).at(mismatch.location.clone()).fix(advice(format, &reader.names))
            }
            None => {
                let reasons = account.skipped.iter().map(|(reason, count)| format!(", {}", reason.counted(*count)));
                let lines = format!("{} line{}", account.lines, if account.lines == 1 { "" } else { "s" });
                Error::input(format!("{} holds no requests: {lines}{}", self.name(), String::from_iter(reasons))).fix(
                    match account.count(Skip::TransactionTotal) {
                        0 => "give the log of a period with traffic",
                        _ => "save the single samples too; in JMeter, set jmeter.save.saveservice.subresults=true",
                    },
                )
            }
        };
        self.with_likely_format(error, format, &reader.names)
    }
}

impl Reader {
    /// What to check where lines do not match.
    pub fn advice(&self) -> String {
        advice(self.format(), &self.names)
    }
}

fn advice(format: Format, names: &OptionNames) -> String {
    let OptionNames { format: option, pattern, field, .. } = names;
    match format {
        Format::Iis => format!("check {option}; in IIS, select the W3C format with the field time-taken"),
        Format::Json => format!(
            "give one object on each line, and name its keys like {field} time=ts {field} url=request.uri {field} \
             duration=took:ms; the units are ns, us, ms and s"
        ),
        Format::Caddy | Format::Traefik => {
            format!("check {option}, and give {}; name keys that were changed with {field}", format.description())
        }
        Format::Haproxy => format!(
            "check {option}, and give HAProxy's log-format with {pattern}; `option tcplog` logs no requests, so use httplog"
        ),
        Format::Envoy => {
            format!("check {option}; give a text log's format with {pattern}, or JSON's keys with {field}")
        }
        Format::Alb | Format::Jmeter | Format::Gatling | Format::K6 => {
            format!("check {option}, and give {}, as the program saved it", format.description())
        }
        _ => format!(
            "check {option}, and give the server's own log pattern with {pattern}; it must include the duration"
        ),
    }
}

fn guess(head: &[u8]) -> Option<Format> {
    let reads = |format: &Format| {
        let reader = Reader::new(*format, None, &[], OptionNames::default());
        reader.is_ok_and(|reader| reader.read_bytes(head.into(), &Selection::default(), &mut |_| {}).has_requests())
    };
    let marks = [
        (Format::Otlp, "\"resourceSpans\""),
        (Format::Otlp, "\"scopeSpans\""),
        (Format::Jaeger, "\"spanID\""),
        (Format::Zipkin, "\"localEndpoint\""),
        (Format::Iis, "#Fields:"),
    ];
    let first_line = head.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or(head);
    (Format::ALL.into_iter().filter(|format| !format.is_of_traces()).find(reads))
        .or_else(|| marks.into_iter().find(|(_, mark)| contains(head, mark)).map(|(format, _)| format))
        .or_else(|| gatling::is_binary(head).then_some(Format::Gatling))
        .or_else(|| {
            let object = serde_json::from_slice::<serde_json::Value>(first_line).ok().filter(|it| it.is_object());
            object.map(|_| Format::Json)
        })
}
