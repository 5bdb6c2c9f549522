//! The logged requests as a trace.

use crate::{
    logs::{Entry, SECOND},
    units::{Distribution, Stream},
};
use std::io::{self, Write};

/// Keeps the file within the size that a trace may have.
pub(super) const MAX_ROWS: u64 = 10_000_000;

/// Times are in microseconds.
pub(super) struct Row {
    /// The stamp at first, and the arrival once it is spread.
    time: i64,
    lag: i64,
    service: Option<f32>,
    is_whole_second: bool,
    /// At first the tally that it went to, and then its request type.
    pub kind: u32,
}

impl Row {
    pub fn new(entry: &Entry, tally: usize) -> Self {
        let service = entry.service().map(|micros| micros as f32);
        Self { time: entry.stamp, lag: entry.lag, service, is_whole_second: entry.grain == SECOND, kind: tally as u32 }
    }
}

/// Gives the requests of each second instants within it, in the log's order, and sorts them by arrival.
/// The gaps are as even as the log's `cv` says, but never burstier than chance: a log shows no such bursts.
pub(super) fn spread(rows: &mut [Row], cv: f64) {
    let cv = cv.min(1.0);
    let gap = Distribution::with_cv(1e9, cv);
    rows.sort_by_key(|row| row.time);
    for second in rows.chunk_by_mut(|a, b| a.time == b.time).filter(|second| second[0].is_whole_second) {
        let (stream, count) = (Stream::new(1, second[0].time as u64, "replay"), second.len() as u64);
        // The edges of a second cut a gap in two. Only with Poisson arrivals is each part as long as a whole one.
        let length = |n: u64| gap.draw(stream.nth(n)) * if n == 0 || n == count { (1.0 + cv * cv) / 2.0 } else { 1.0 };
        let (total, mut passed) = ((0..=count).map(length).sum::<f64>(), 0.0);
        for (n, row) in (0..).zip(second) {
            passed += length(n);
            row.time += (passed / total * SECOND as f64) as i64;
        }
    }
    rows.iter_mut().for_each(|row| row.time -= row.lag);
    rows.sort_by_key(|row| row.time);
}

/// The names hold only letters, digits and `_`, so no cell needs quotes.
pub(super) fn write(rows: &[Row], names: &[&str], mut out: impl Write) -> io::Result<()> {
    writeln!(out, "time_s,request,service_ms")?;
    for row in rows {
        let time = row.time - rows[0].time;
        write!(out, "{}.{:06},{},", time / SECOND, time % SECOND, names[row.kind as usize])?;
        match row.service {
            Some(micros) => writeln!(out, "{}", f64::from(micros) / 1e3),
            None => writeln!(out),
        }?;
    }
    Ok(())
}
