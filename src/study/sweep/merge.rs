//! Checks that some journals are the shards of one sweep, each exactly once.

use super::{
    journal::{Journal, Store},
    plan::Sweep,
    results::Results,
    shard::{Header, Mismatch, Shard},
};
use std::collections::BTreeMap;

/// Why journals cannot be merged, with the stores that are at fault. The front end says how to fix it.
#[derive(Debug, PartialEq)]
pub(crate) enum MergeFault<S> {
    Foreign {
        store: S,
        first: S,
        mismatch: Mismatch,
    },
    Repeated {
        shard: Shard,
        stores: [S; 2],
    },
    /// At most `MAX_LISTED` of them.
    Missing(Vec<Shard>),
    BeyondCount,
    LacksPoint {
        store: S,
        shard: Shard,
        point: usize,
    },
}

const MAX_LISTED: usize = 1000;

/// The journals so far, by the index of their shard.
pub(crate) struct Merge<S>(BTreeMap<usize, Journal<S>>);

impl<S: Store + Clone> Merge<S> {
    pub fn new() -> Self {
        Self(BTreeMap::new())
    }

    pub fn add(&mut self, journal: Journal<S>) -> Result<(), MergeFault<S>> {
        let (shard, store) = (journal.header.shard, journal.store.clone());
        if let Some(first) = self.0.values().next()
            && let Some(mismatch) = first.header.mismatch_for_merging(&journal.header)
        {
            return Err(MergeFault::Foreign { store, first: first.store.clone(), mismatch });
        }
        match self.0.insert(shard.index, journal) {
            Some(earlier) => Err(MergeFault::Repeated { shard, stores: [earlier.store, store] }),
            None => Ok(()),
        }
    }

    /// The journal of shard 0, once every shard has been added.
    pub fn first_of_all(&self) -> Result<&Journal<S>, MergeFault<S>> {
        let first = self.0.values().next().ok_or(MergeFault::Missing(vec![Shard::WHOLE]))?;
        let count = first.header.shard.count;
        let missing = (0..count).filter(|index| !self.0.contains_key(index)).map(|index| Shard { index, count });
        match missing.take(MAX_LISTED).collect::<Vec<_>>() {
            missing if !missing.is_empty() => Err(MergeFault::Missing(missing)),
            _ if self.0.len() != count => Err(MergeFault::BeyondCount),
            _ => Ok(first),
        }
    }

    /// The results of the whole of `sweep`, under the name `stem`.
    pub fn finish(self, sweep: &Sweep, stem: String) -> Result<Results<'_, S>, MergeFault<S>> {
        let header = Header { shard: Shard::WHOLE, stem, ..self.first_of_all()?.header.clone() };
        for journal in self.0.values() {
            if let Some(&point) = journal.missing(sweep.len()).first() {
                return Err(MergeFault::LacksPoint {
                    store: journal.store.clone(),
                    shard: journal.header.shard,
                    point,
                });
            }
        }
        Ok(Results::new(sweep, header, self.0.into_values().collect()))
    }
}
