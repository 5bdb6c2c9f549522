//! A rate that changes over time. Arrivals come from inverting its integral, so it may start at zero.

use crate::units::{Span, Time};

/// The stretches with any load, in order. Times are in nanoseconds, and counts in expected arrivals.
#[derive(Debug, PartialEq)]
pub(crate) struct Profile(Vec<Stretch>);

#[derive(Debug, PartialEq)]
struct Stretch {
    start: f64,
    count_before: f64,
    count_after: f64,
    /// Arrivals a nanosecond at `start`, and their change a nanosecond.
    rate: f64,
    slope: f64,
    /// The mean gap where the rate is constant.
    gap: f64,
}

impl Profile {
    /// `points` are times and loads in order of time, and the profile ends at `end`.
    pub(super) fn new(per_second: f64, points: &[(Span, f64)], ramp: bool, end: Time) -> Self {
        let end = Span(end.0).nanos();
        let mut stretches = Vec::new();
        let (mut start, mut load, mut count_before) = (0.0, 1.0, 0.0);
        for index in 0..=points.len() {
            let (until, next_load) = points.get(index).map_or((f64::INFINITY, load), |(at, load)| (at.nanos(), *load));
            // One nanosecond more keeps rounding from dropping an arrival that is due at the very end.
            let length = until.min(end + 1.0) - start;
            let rate = per_second * load / 1e9;
            let slope = if ramp && index > 0 { per_second * (next_load - load) / 1e9 / (until - start) } else { 0.0 };
            let count = length * (rate + slope * length / 2.0);
            if length > 0.0 && count > 0.0 {
                let gap = 1e9 / (per_second * load);
                stretches.push(Stretch { start, count_before, count_after: count_before + count, rate, slope, gap });
                count_before += count;
            }
            (start, load) = (until, next_load);
        }
        Self(stretches)
    }

    pub(super) fn expected(&self) -> f64 {
        self.0.last().map_or(0.0, |last| last.count_after)
    }

    /// The rate at each end of the stretches that last `min_s` seconds, in requests a second.
    pub(super) fn rates(&self, min_s: f64) -> impl Iterator<Item = f64> {
        self.0.iter().flat_map(move |stretch| {
            let count = stretch.count_after - stretch.count_before;
            let ends =
                [stretch.rate, (stretch.rate.powi(2) + 2.0 * stretch.slope * count).max(0.0).sqrt()].map(|it| 1e9 * it);
            ends.into_iter().filter(move |_| count / ends[0].midpoint(ends[1]) >= min_s)
        })
    }

    pub fn is_constant(&self) -> bool {
        matches!(&self.0[..], [only] if only.start == 0.0 && only.slope == 0.0)
    }

    /// When each of the rising `counts` of arrivals is expected to have come. The times of those past the profile's end
    /// stay as they are. `cursor` remembers the stretch from one call to the next.
    pub fn times_of(&self, mut counts: &[f64], cursor: &mut usize, mut times: &mut [Time]) {
        while let Some(stretch) = self.0.get(*cursor) {
            // The tolerance keeps an evenly spaced arrival on the edge where a stretch ends.
            let inside = counts.partition_point(|&count| count <= stretch.count_after * (1.0 + 1e-15));
            for (time, &count) in times.iter_mut().zip(&counts[..inside]) {
                *time = stretch.time_of(count);
            }
            (counts, times) = (&counts[inside..], &mut times[inside..]);
            if counts.is_empty() {
                return;
            }
            *cursor += 1;
        }
    }
}

impl Stretch {
    #[inline(always)]
    fn time_of(&self, count: f64) -> Time {
        let more = (count - self.count_before).max(0.0);
        let elapsed = if self.slope == 0.0 {
            more * self.gap
        } else {
            let speed = self.rate + (self.rate.powi(2) + 2.0 * self.slope * more).max(0.0).sqrt();
            if speed > 0.0 { 2.0 * more / speed } else { 0.0 }
        };
        Time(Span::from_nanos(self.start + elapsed).0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arrivals(points: &[(f64, f64)], ramp: bool) -> Vec<f64> {
        let points: Vec<_> = points.iter().map(|&(at, load)| (Span::from_seconds(at), load)).collect();
        let (profile, mut cursor) = (Profile::new(1.0, &points, ramp, Time(6_000_000_000)), 0);
        let (counts, mut times): (Vec<f64>, _) = ((1..=12).map(f64::from).collect(), [Time::NEVER; 12]);
        for (counts, times) in counts.chunks(3).zip(times.chunks_mut(3)) {
            profile.times_of(counts, &mut cursor, times);
        }
        let times = times.into_iter().take_while(|&time| time != Time::NEVER);
        times.map(|time| (time.seconds() * 1e3).round() / 1e3).collect()
    }

    #[test]
    fn steps_hold_each_load_and_one_before_the_first() {
        assert_eq!(arrivals(&[(2.0, 0.0), (5.0, 2.0)], false), [1.0, 2.0, 5.5, 6.0]);
    }

    #[test]
    fn a_ramp_from_zero_follows_the_square_root() {
        // The load is t / 2 up to 4 s, so t² / 4 have arrived; then it stays at 2.
        assert_eq!(arrivals(&[(0.0, 0.0), (4.0, 2.0)], true), [2.0, 2.828, 3.464, 4.0, 4.5, 5.0, 5.5, 6.0]);
        assert_eq!(arrivals(&[(0.0, 2.0), (4.0, 0.0)], true), [0.536, 1.172, 2.0, 4.0]);
    }
}
