//! A 4-ary min-heap of packed keys.

use std::hint::select_unpredictable;

/// Above every real key.
pub(crate) const EMPTY: u128 = u128::MAX;

/// The unused end is filled with `EMPTY`, so that picking the least child needs no branch.
#[derive(Clone)]
pub(crate) struct Heap {
    keys: Vec<u128>,
    len: usize,
}

impl Default for Heap {
    fn default() -> Self {
        Self { keys: vec![EMPTY; 8], len: 0 }
    }
}

impl Heap {
    #[inline(always)]
    pub fn top(&self) -> u128 {
        self.keys[0]
    }

    /// The keys of which one is the second least.
    #[inline(always)]
    pub fn runners_up(&self) -> &[u128] {
        &self.keys[1..5]
    }

    #[inline(always)]
    pub fn push(&mut self, key: u128) {
        if self.len + 5 > self.keys.len() {
            self.keys.resize(self.len + self.len / 2 + 5, EMPTY);
        }
        let mut at = self.len;
        self.len += 1;
        while at > 0 && key < self.keys[(at - 1) / 4] {
            self.keys[at] = self.keys[(at - 1) / 4];
            at = (at - 1) / 4;
        }
        self.keys[at] = key;
    }

    #[inline(always)]
    pub fn replace_top(&mut self, key: u128) {
        let (keys, mut at) = (&mut self.keys[..self.len + 3], 0);
        while let Some(&[a, b, c, d]) = keys.get(4 * at + 1..4 * at + 5) {
            let (least, child) = lesser(lesser((a, 1), (b, 2)), lesser((c, 3), (d, 4)));
            if key <= least {
                break;
            }
            keys[at] = least;
            at = 4 * at + child;
        }
        keys[at] = key;
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.len -= 1;
        let last = std::mem::replace(&mut self.keys[self.len], EMPTY);
        if self.len > 0 {
            self.replace_top(last);
        }
    }
}

/// Of two keys, each with its position.
#[inline(always)]
fn lesser((a, at_a): (u128, usize), (b, at_b): (u128, usize)) -> (u128, usize) {
    (select_unpredictable(b < a, b, a), select_unpredictable(b < a, at_b, at_a))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Stream;
    use std::{cmp::Reverse, collections::BinaryHeap};

    #[test]
    fn agrees_with_the_standard_heap() {
        let (mut heap, mut standard, mut stream) = (Heap::default(), BinaryHeap::new(), Stream::default());
        for _ in 0..20_000 {
            let (key, choice) = (u128::from(stream.bits() % 1000) << 60, stream.bits() % 5);
            if standard.is_empty() || choice < 2 {
                heap.push(key);
                standard.push(Reverse(key));
            } else if choice < 4 {
                heap.pop();
                standard.pop();
            } else {
                heap.replace_top(key);
                standard.pop();
                standard.push(Reverse(key));
            }
            assert_eq!(heap.top(), standard.peek().map_or(EMPTY, |top| top.0));
        }
    }
}
