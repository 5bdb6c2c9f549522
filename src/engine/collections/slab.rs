//! Records by id. A removed record's room is reused, so that a request allocates nothing.

use crate::units::Id;
use std::ops::{Index, IndexMut};

pub(crate) struct Slab<I, T> {
    items: Vec<T>,
    free: Vec<I>,
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { items: Vec::new(), free: Vec::new() }
    }
}

impl<I: Id, T> Slab<I, T> {
    #[inline(always)]
    pub fn insert(&mut self, item: T) -> I {
        match self.free.pop() {
            Some(id) => {
                self[id] = item;
                id
            }
            None => {
                self.items.push(item);
                I::new(self.items.len() - 1)
            }
        }
    }

    /// The record stays readable until its id is given out again.
    #[inline(always)]
    pub fn remove(&mut self, id: I) {
        self.free.push(id);
    }

    /// Makes room for `count` in all, and returns whether there was the memory.
    pub fn try_reserve(&mut self, count: usize) -> bool {
        self.items.try_reserve_exact(count.saturating_sub(self.items.len())).is_ok()
    }

    /// The most that it has held at once.
    #[inline(always)]
    pub fn peak(&self) -> usize {
        self.items.len()
    }

    /// Every record, removed ones included.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (I::new(index), item))
    }
}

impl<I: Id, T> Index<I> for Slab<I, T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}

impl<I: Id, T> IndexMut<I> for Slab<I, T> {
    #[inline(always)]
    fn index_mut(&mut self, id: I) -> &mut T {
        &mut self.items[id.index()]
    }
}
