//! The parts of a sweep, and how to tell that two parts belong to the same one.

use crate::{
    error::Result,
    scenario::{FORMAT, Scenario},
};
use serde::{Deserialize, Serialize};
use std::str::FromStr;

/// One of `count` parts of a sweep: the points whose number leaves the remainder `index`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn points(self, total: usize) -> Vec<usize> {
        (self.index..total).step_by(self.count).collect()
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        let shard = numbers
            .map(|(index, count)| Self { index, count })
            .filter(|shard| shard.index < shard.count && shard.count <= 1_000_000);
        shard.ok_or("write I/N, with I from 0 to N - 1 and N at most a million, such as 0/4")
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Says which sweep the points belong to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub format: u32,
    pub version: String,
    /// Of the scenario with its overrides, and of its traces.
    pub fingerprint: String,
    pub max_in_flight: u32,
    /// The scenario file's stem, which names the result.
    pub stem: String,
    pub shard: Shard,
}

/// How another journal differs, with the value that the other one has.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Mismatch {
    Version { other: String, own: String },
    Scenario,
    MaxInFlight(u32),
    ShardCount { other: usize, own: usize },
    Shard(Shard),
}

impl Header {
    pub fn new(scenario: &Scenario, max_in_flight: u32, stem: String, shard: Shard) -> Result<Self> {
        let (version, fingerprint) = (env!("CARGO_PKG_VERSION").into(), scenario.portable().fingerprint()?);
        Ok(Self { format: FORMAT, version, fingerprint, max_in_flight, stem, shard })
    }

    /// Why this shard cannot go on from the points of `other`, if it cannot.
    pub fn mismatch_for_resuming(&self, other: &Self) -> Option<Mismatch> {
        self.mismatch(other).or((self.shard != other.shard).then_some(Mismatch::Shard(other.shard)))
    }

    /// Why `other` is no shard of the same sweep, if it is not.
    pub(super) fn mismatch_for_merging(&self, other: &Self) -> Option<Mismatch> {
        let (own, count) = (self.shard.count, other.shard.count);
        self.mismatch(other).or((own != count).then_some(Mismatch::ShardCount { other: count, own }))
    }

    /// The numbers for a seed may change between versions, so points of two versions never mix.
    fn mismatch(&self, other: &Self) -> Option<Mismatch> {
        if self.version != other.version {
            Some(Mismatch::Version { other: other.version.clone(), own: self.version.clone() })
        } else if self.fingerprint != other.fingerprint {
            Some(Mismatch::Scenario)
        } else {
            (self.max_in_flight != other.max_in_flight).then_some(Mismatch::MaxInFlight(other.max_in_flight))
        }
    }
}
