//! Choosing a few of many, where all would flood the reader.

use crate::sort::Sort;

/// The `most` items with the highest scores, highest first; on a tie, the earlier.
pub(super) fn ranked<T>(items: impl IntoIterator<Item = T>, most: usize, score: impl Fn(&T) -> f64) -> Vec<T> {
    let mut scored: Vec<_> = items.into_iter().map(|item| (score(&item), item)).collect();
    scored.order_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(most).map(|(_, item)| item).collect()
}

/// The first item with the highest score.
pub(super) fn top<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    items.into_iter().min_by(|a, b| score(b).total_cmp(&score(a)))
}

/// The `most` items with the highest scores, in their own order.
pub(super) fn leading<T>(items: impl IntoIterator<Item = T>, most: usize, score: impl Fn(&T) -> f64) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    let mut chosen = are_highest(&Vec::from_iter(items.iter().map(score)), most).into_iter();
    items.retain(|_| chosen.next() == Some(true));
    items
}

fn are_highest(scores: &[f64], most: usize) -> Vec<bool> {
    let mut chosen = vec![false; scores.len()];
    ranked(0..scores.len(), most, |&at| scores[at]).into_iter().for_each(|at| chosen[at] = true);
    chosen
}

/// Up to `most` evenly spaced indexes below `len`, from the first to the last.
pub(super) fn spread(len: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let taken = len.min(most);
    (0..taken).map(move |i| i * (len - 1) / (taken - 1).max(1))
}
