//! Sorting that is compiled once.
//!
//! The standard sort is compiled anew for each call, and so is the one inside `collect` for a `BTreeMap`. Used
//! everywhere, they are a fifth of the crate's code. They are faster, so lists of millions still use them.

use std::{cmp::Ordering, collections::BTreeMap};

/// Equal items keep their order.
pub(crate) trait Sort<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> Sort<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let mut ranks = ranks(self.len(), &|a, b| compare(&self[a], &self[b]));
        for at in 0..self.len() {
            while ranks[at] != at {
                let to = ranks[at];
                self.swap(at, to);
                ranks.swap(at, to);
            }
        }
    }
}

/// Where each item belongs.
fn ranks(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let (mut order, mut ranks) = (Vec::from_iter(0..len), vec![0; len]);
    order.sort_by(|&a, &b| compare(a, b));
    order.into_iter().enumerate().for_each(|(rank, item)| ranks[item] = rank);
    ranks
}

pub(crate) fn map_of<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut map = BTreeMap::new();
    map.extend(entries);
    map
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_sort_on_ties_too() {
        for len in 0..60_usize {
            let mut items: Vec<(usize, usize)> = (0..len).map(|at| ((at * at + len) % 7, at)).collect();
            let mut standard = items.clone();
            standard.sort_by_key(|item| item.0);
            items.order_by_key(|item| item.0);
            assert_eq!(items, standard);
        }
    }
}
