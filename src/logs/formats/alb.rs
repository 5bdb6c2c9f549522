//! AWS's load balancers. An application load balancer's line has its type first, and is otherwise like a classic one's.

use super::words::words;
use crate::logs::{
    MILLISECOND,
    entry::{Entry, Miss, Skip},
    number,
    stamp::{Clock, Marks, Stamp},
    unit::Unit,
    url,
};

/// The places of the fields, counted from the time.
const TIMES: usize = 4;
const STATUS: usize = 7;
const REQUEST: usize = 11;
const TARGET_GROUP: usize = 15;
const CREATED: usize = 20;

#[derive(Debug, Clone)]
pub(in crate::logs) struct Balancer {
    time: Stamp,
    created: Stamp,
}

impl Balancer {
    pub fn new() -> Self {
        let stamp = Stamp::new(Clock::Any, Marks::Start);
        Self { time: stamp.clone(), created: stamp }
    }

    pub fn read<'a>(&mut self, line: &'a [u8]) -> Result<Entry<'a>, Miss> {
        let is_classic = line.first().is_some_and(u8::is_ascii_digit);
        let mut fields: [&[u8]; CREATED + 1] = [&[]; _];
        fields.iter_mut().zip(words(line).skip(usize::from(!is_classic))).for_each(|(field, word)| *field = word);
        let expected = |what, field: usize| Miss::expected(what, line, fields[field]);

        let instant = self.time.instant(fields[0]).ok_or_else(|| expected("the time in ISO 8601", 0))?;
        // Receiving the request, waiting for the target, and answering. All are -1 if the target did not answer.
        let mut times = [None; 3];
        for (field, time) in (TIMES..).zip(&mut times).filter(|(field, _)| fields[*field] != b"-1") {
            let read = number(fields[field]).and_then(|seconds| Unit::Seconds.duration(seconds));
            *time = Some(read.ok_or_else(|| expected("a processing time in seconds", field))?.0);
        }
        if fields[REQUEST].is_empty() || fields[REQUEST].starts_with(b"\"") {
            return Err(expected("the request line in quotes", REQUEST));
        }
        let (target, _) = url::of_request_line(fields[REQUEST]).ok_or(Skip::NotARequest)?;
        let mut entry = instant.entry((times[1].unwrap_or(0), if is_classic { 1 } else { MILLISECOND }), target);
        match number(fields[STATUS]) {
            Some(status @ ..1000.0) => entry.status = status as u16,
            _ if fields[STATUS] == b"-" => entry.set_status(0),
            _ => return Err(expected("the status", STATUS)),
        }
        entry.no_work = times[1].is_none().then_some(Skip::AnsweredByProxy);
        // A classic load balancer stamps the arrival, and the other kind the answer.
        if !is_classic {
            // Its ARN ends with targetgroup/NAME/ID.
            entry.group = fields[TARGET_GROUP].split(|&byte| byte == b'/').nth(1).unwrap_or_default();
            let since = self.created.instant(fields[CREATED]).map(|created| instant.utc - created.utc);
            let since = since.filter(|micros| (0..crate::logs::DAY).contains(micros));
            entry.lag = since.unwrap_or_else(|| times.iter().flatten().sum());
        }
        Ok(entry)
    }
}
