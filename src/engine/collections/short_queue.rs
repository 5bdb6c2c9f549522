//! A first-in, first-out queue that mostly holds one item or none.

use std::collections::VecDeque;

pub(crate) struct ShortQueue<T> {
    first: Option<T>,
    /// Empty if there is no first.
    rest: VecDeque<T>,
}

impl<T> Default for ShortQueue<T> {
    fn default() -> Self {
        Self { first: None, rest: VecDeque::new() }
    }
}

impl<T> ShortQueue<T> {
    #[inline(always)]
    pub fn push_back(&mut self, item: T) {
        match self.first {
            None => self.first = Some(item),
            Some(_) => self.rest.push_back(item),
        }
    }

    #[inline(always)]
    pub fn pop_front(&mut self) -> Option<T> {
        let first = self.first.take()?;
        self.first = self.rest.pop_front();
        Some(first)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_leave_in_the_order_in_which_they_came() {
        let mut queue = ShortQueue::default();
        (1..=3).for_each(|item| queue.push_back(item));
        assert_eq!(queue.pop_front(), Some(1));
        queue.push_back(4);
        assert_eq!([0; 4].map(|_| queue.pop_front()), [Some(2), Some(3), Some(4), None]);
    }
}
