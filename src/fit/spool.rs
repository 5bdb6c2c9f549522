//! The requests that the survey used, in a few bytes each. Going through them again is ten times as fast as parsing.

use super::site::Spot;
use crate::{
    error::{Error, Result},
    logs::{Entry, Fate},
};
use std::{
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
};
use tempfile::SpooledTempFile;

/// About a million requests. More go to a temporary file.
const BYTES_IN_MEMORY: usize = 1 << 24;
const FATES: [Fate; 3] = [Fate::Served, Fate::CutShort, Fate::Rejected];

pub(super) struct Spool {
    bytes: BufWriter<SpooledTempFile>,
    record: Vec<u8>,
    /// Of the file that is being added: its bytes so far, and its latest stamp.
    part: Range<u64>,
    last_stamp: i64,
    failure: Option<io::Error>,
}

impl Spool {
    pub fn new() -> Self {
        let bytes = BufWriter::with_capacity(1 << 16, SpooledTempFile::new(BYTES_IN_MEMORY));
        Self { bytes, record: Vec::new(), part: 0..0, last_stamp: 0, failure: None }
    }

    pub fn add(&mut self, entry: &Entry, template: &[u8], spot: Spot) {
        let gap = entry.stamp - std::mem::replace(&mut self.last_stamp, entry.stamp);
        let spot = spot.map_or(-1, i64::from);
        self.record.clear();
        for number in [gap, entry.grain, entry.lag, entry.duration, entry.fate as i64, spot, template.len() as i64] {
            push_number(&mut self.record, number);
        }
        self.record.extend_from_slice(template);
        self.part.end += self.record.len() as u64;
        if self.failure.is_none() {
            self.failure = self.bytes.write_all(&self.record).err();
        }
    }

    /// Ends one log file, and returns where its requests are.
    pub fn end_part(&mut self) -> Result<Range<u64>> {
        self.failure.take().map_or_else(|| self.bytes.flush(), Err).map_err(lost)?;
        let part = self.part.clone();
        (self.part.start, self.last_stamp) = (part.end, 0);
        Ok(part)
    }

    /// Each entry has its times and its fate, and its template as the target.
    pub fn read(&mut self, part: &Range<u64>, visit: impl FnMut(&Entry, Spot)) -> Result<()> {
        let bytes = self.bytes.get_mut();
        bytes.seek(SeekFrom::Start(part.start)).map_err(lost)?;
        read_records(BufReader::with_capacity(1 << 16, bytes.take(part.end - part.start)), visit).map_err(lost)
    }
}

fn read_records(mut input: impl BufRead, mut visit: impl FnMut(&Entry, Spot)) -> io::Result<()> {
    let (mut stamp, mut template, mut numbers) = (0, Vec::new(), [0; 7]);
    while !input.fill_buf()?.is_empty() {
        numbers.iter_mut().try_for_each(|number| read_number(&mut input).map(|found| *number = found))?;
        let [gap, grain, lag, duration, fate, spot, length] = numbers;
        template.resize(length as usize, 0);
        input.read_exact(&mut template)?;
        stamp += gap;
        let entry =
            Entry { stamp, grain, lag, duration, fate: FATES[fate as usize], target: &template, ..Entry::default() };
        visit(&entry, spot.try_into().ok());
    }
    Ok(())
}

/// Seven bits a byte, with the sign in the lowest bit, as in Protocol Buffers.
fn push_number(bytes: &mut Vec<u8>, number: i64) {
    let mut bits = (number << 1 ^ number >> 63) as u64;
    while bits >= 0x80 {
        bytes.push(bits as u8 | 0x80);
        bits >>= 7;
    }
    bytes.push(bits as u8);
}

#[inline]
fn read_number(input: &mut impl Read) -> io::Result<i64> {
    let (mut bits, mut shift, mut byte) = (0, 0, [0x80]);
    while byte[0] >= 0x80 {
        input.read_exact(&mut byte)?;
        (bits, shift) = (bits | u64::from(byte[0] & 0x7f) << shift, shift + 7);
    }
    Ok((bits >> 1) as i64 ^ -((bits & 1) as i64))
}

fn lost(why: io::Error) -> Error {
    Error::unfinished(format!("cannot keep the requests in {}: {why}", std::env::temp_dir().display()))
        .fix("set TMPDIR to a folder with room for about a quarter of the logs' text")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_come_back_whole_in_any_order_and_from_the_disk() {
        let long = vec![b'x'; 1000];
        let entry = |n: i64| Entry {
            stamp: 1_775_176_200_000_000 + (n % 7 - 3) * n,
            grain: 1000,
            lag: -n,
            duration: if n == 5 { i64::MAX } else { n * n },
            fate: FATES[n as usize % 3],
            target: &long[n as usize % 100..],
            ..Entry::default()
        };
        let (mut spool, spot) = (Spool::new(), |n: i64| (n % 2 == 0).then_some(n as u32));
        let parts = [0..20_000, 0..0, 20_000..20_010].map(|numbers| {
            numbers.clone().for_each(|n| spool.add(&entry(n), entry(n).target, spot(n)));
            (spool.end_part().unwrap(), numbers)
        });
        assert!(spool.bytes.get_ref().is_rolled());
        for (part, mut numbers) in parts.into_iter().rev() {
            let mut check = |found: &Entry, at| {
                let n = numbers.next().unwrap();
                assert_eq!((found, at), (&entry(n), spot(n)));
            };
            spool.read(&part, &mut check).unwrap();
            assert!(numbers.is_empty());
        }
    }
}
