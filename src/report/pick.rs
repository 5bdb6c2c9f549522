//! Choosing a few of many, where all would flood the reader.

/// The `most` items with the highest scores, highest first; on a tie, the earlier.
pub(super) fn ranked<T>(items: impl IntoIterator<Item = T>, most: usize, score: impl Fn(&T) -> f64) -> Vec<T> {
    let mut scored: Vec<_> = items.into_iter().map(|item| (score(&item), item)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(most).map(|(_, item)| item).collect()
}

/// The first item with the highest score.
pub(super) fn top<T>(items: impl IntoIterator<Item = T>, score: impl Fn(&T) -> f64) -> Option<T> {
    ranked(items, 1, score).pop()
}

/// The `most` items with the highest scores, in their own order.
pub(super) fn leading<T>(items: impl IntoIterator<Item = T>, most: usize, score: impl Fn(&T) -> f64) -> Vec<T> {
    let mut chosen = ranked(items.into_iter().enumerate(), most, |(_, item)| score(item));
    chosen.sort_by_key(|(i, _)| *i);
    chosen.into_iter().map(|(_, item)| item).collect()
}

/// Up to `most` evenly spaced indexes below `len`, from the first to the last.
pub(super) fn spread(len: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    let taken = len.min(most);
    (0..taken).map(move |i| i * (len - 1) / (taken - 1).max(1))
}
