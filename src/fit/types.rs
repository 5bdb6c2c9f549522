//! Request types: the common templates, and pools of the rare ones.
//!
//! A first reading finds, in fixed memory, which templates and folders may be common. The second
//! counts those exactly, so the result depends neither on the order of the lines nor on the sketch.

use super::{service::Durations, site::Spot};
use crate::sort::{Sort, map_of};
use std::collections::BTreeMap;

/// Requests, and the microseconds that they held a thread.
#[derive(Debug, Clone, Copy, Default)]
struct Weight {
    count: u64,
    time: u64,
}

impl Weight {
    fn add(&mut self, more: Self) {
        (self.count, self.time) = (self.count + more.count, self.time.saturating_add(more.time));
    }

    /// A slow request matters though it is rare, once it has been seen often enough to fit.
    fn reaches(self, share: f64, total: Self) -> bool {
        self.count as f64 >= share * total.count as f64
            || self.count >= 5 && self.time as f64 > share * total.time as f64
    }
}

/// A count-min sketch of templates and their folders: it may overstate a weight, and never understates one.
pub(super) struct Sketch {
    cells: Vec<Weight>,
    total: Weight,
}

const ROW_BITS: u32 = 14;
const ROWS: u32 = 3;

fn cells_of(hash: u64) -> impl Iterator<Item = usize> {
    let mixed = (hash ^ (hash >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..ROWS).map(move |row| ((row << ROW_BITS) as u64 + (mixed << (row * ROW_BITS) >> (64 - ROW_BITS))) as usize)
}

/// The length and hash of each folder of `template` from `/` down, and last of the template itself.
fn stems(template: &[u8]) -> impl Iterator<Item = (usize, u64)> {
    let (mut hash, mut length) = (0xcbf2_9ce4_8422_2325_u64, 0);
    std::iter::from_fn(move || {
        for &byte in template.get(length..)? {
            (hash, length) = ((hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3), length + 1);
            if byte == b'/' {
                return Some((length, hash));
            }
        }
        length += 1;
        Some((template.len(), !hash))
    })
}

impl Sketch {
    pub fn new() -> Self {
        Self { cells: vec![Weight::default(); (ROWS << ROW_BITS) as usize], total: Weight::default() }
    }

    pub fn add(&mut self, template: &[u8], service: Option<i64>) {
        let weight = Weight { count: 1, time: service.unwrap_or(0) as u64 };
        self.total.add(weight);
        stems(template).flat_map(|(_, hash)| cells_of(hash)).for_each(|cell| self.cells[cell].add(weight));
    }
}

/// Exact counts for whatever the sketch holds to be common.
pub(super) struct Census {
    may_be_common: Vec<bool>,
    total: Weight,
    max_types: usize,
    by_stem: BTreeMap<(u64, Spot), usize>,
    tallies: Vec<(Stem, Tally)>,
}

/// A template, or a folder with all that is rare below it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Stem {
    /// The number of its segments. A folder's text has one slash more, at its end.
    depth: usize,
    pub text: Vec<u8>,
    /// Requests under different limits never pool.
    pub spot: Spot,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Tally {
    /// With the rejected, which have no duration.
    pub count: u64,
    pub durations: Durations,
    /// What `Census::add` answered for its requests.
    pub members: Vec<usize>,
}

impl Stem {
    pub fn is_folder(&self) -> bool {
        self.text.iter().filter(|&&byte| byte == b'/').count() > self.depth
    }

    fn parent(&self) -> Self {
        let text = self.text.split_inclusive(|&byte| byte == b'/').take(self.depth).flatten().copied().collect();
        Self { depth: self.depth - 1, text, spot: self.spot }
    }
}

impl Tally {
    fn weight(&self) -> Weight {
        Weight { count: self.count, time: self.durations.sum.try_into().unwrap_or(u64::MAX) }
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.durations.merge(&other.durations);
        self.members.extend(&other.members);
    }
}

/// 1% for the usual 20 types.
fn least_share(max_types: usize) -> f64 {
    0.2 / max_types as f64
}

impl Census {
    pub fn new(sketch: &Sketch, max_types: usize) -> Self {
        let may_be_common =
            sketch.cells.iter().map(|cell| cell.reaches(least_share(max_types), sketch.total)).collect();
        Self { may_be_common, total: sketch.total, max_types, by_stem: BTreeMap::new(), tallies: Vec::new() }
    }

    /// The depth, length and hash of the longest stem of `template` that may be common.
    fn stem_of(&self, template: &[u8]) -> (usize, (usize, u64)) {
        let is_common = |(depth, (_, hash)): &(usize, (usize, u64))| {
            *depth == 0 || cells_of(*hash).all(|cell| self.may_be_common[cell])
        };
        stems(template).enumerate().take_while(is_common).last().unwrap_or_default()
    }

    /// What `add` answered for such a request.
    pub fn find(&self, template: &[u8], spot: Spot) -> Option<usize> {
        self.by_stem.get(&(self.stem_of(template).1.1, spot)).copied()
    }

    pub fn add(&mut self, template: &[u8], spot: Spot, service: Option<i64>) -> usize {
        let (depth, (length, hash)) = self.stem_of(template);
        let index = *self.by_stem.entry((hash, spot)).or_insert_with(|| {
            let tally = Tally { members: vec![self.tallies.len()], ..Tally::default() };
            self.tallies.push((Stem { depth, text: template[..length].into(), spot }, tally));
            self.tallies.len() - 1
        });
        let tally = &mut self.tallies[index].1;
        tally.count += 1;
        service.into_iter().for_each(|micros| tally.durations.add(micros));
        index
    }

    /// The most frequent first. There are more than were asked for only where the limits keep them apart.
    pub fn types(&self) -> Vec<(Stem, Tally)> {
        let mut share = least_share(self.max_types);
        loop {
            let mut types = self.pooled(share);
            if types.len() <= self.max_types || share > 1.0 {
                types.order_by(|a, b| b.1.count.cmp(&a.1.count).then_with(|| a.0.cmp(&b.0)));
                return types;
            }
            share *= 1.1;
        }
    }

    /// From the deepest up, whatever is below `share` joins its folder.
    fn pooled(&self, share: f64) -> Vec<(Stem, Tally)> {
        let (mut open, mut types) = (map_of(self.tallies.iter().cloned()), Vec::new());
        while let Some((stem, tally)) = open.pop_last() {
            if stem.depth == 0 || tally.weight().reaches(share, self.total) {
                types.push((stem, tally));
            } else {
                open.entry(stem.parent()).or_default().merge(&tally);
            }
        }
        types
    }
}
