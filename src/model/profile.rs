//! A rate that changes over time. Arrivals come from inverting its integral, so it may start at zero.

use crate::units::{Span, Time};

/// Times are in nanoseconds, and counts in expected arrivals.
#[derive(Debug, PartialEq)]
pub(crate) struct Profile {
    /// From time 0 on for ever, whatever the run's duration.
    whole: Vec<Stretch>,
    /// The stretches of the run with any load, in order.
    stretches: Vec<Stretch>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Stretch {
    start: f64,
    end: f64,
    count_before: f64,
    count_after: f64,
    /// Arrivals a nanosecond at `start`, and their change a nanosecond.
    rate: f64,
    slope: f64,
    /// The mean gap where the rate is constant.
    gap: f64,
}

/// The parts of `stretches` from `from` to `until`, with their counts from zero.
fn cut(stretches: impl IntoIterator<Item = Stretch>, from: f64, until: f64) -> Vec<Stretch> {
    let mut count_before = 0.0;
    let parts = stretches.into_iter().filter_map(|whole| {
        let (start, end) = (whole.start.max(from), whole.end.min(until));
        let mut part =
            Stretch { start, end, count_before, rate: whole.rate + whole.slope * (start - whole.start), ..whole };
        (start < end).then(|| {
            part.count_after = part.count_at(end);
            count_before = part.count_after;
            part
        })
    });
    parts.collect()
}

impl Profile {
    /// `points` are times and loads in order of time, and the profile ends at `end`.
    pub(super) fn new(per_second: f64, points: &[(Span, f64)], ramp: bool, end: Time) -> Self {
        let (mut start, mut load) = (0.0, 1.0);
        let stretches = (0..=points.len()).map(|index| {
            let (end, next_load) = points.get(index).map_or((f64::INFINITY, load), |(at, load)| (at.nanos(), *load));
            let is_ramp = ramp && index > 0 && end > start;
            let slope = if is_ramp { per_second * (next_load - load) / 1e9 / (end - start) } else { 0.0 };
            let (rate, gap) = (per_second * load / 1e9, 1e9 / (per_second * load));
            let stretch = Stretch { start, end, count_before: 0.0, count_after: 0.0, rate, slope, gap };
            (start, load) = (end, next_load);
            stretch
        });
        Self::of(stretches.collect(), end)
    }

    fn of(stretches: Vec<Stretch>, end: Time) -> Self {
        let whole = cut(stretches, 0.0, Span(Time::HORIZON.0).nanos());
        // One nanosecond more keeps rounding from dropping an arrival that is due at the very end.
        let mut stretches = cut(whole.iter().copied(), 0.0, Span(end.0).nanos() + 1.0);
        stretches.retain(|stretch| stretch.count_after > stretch.count_before);
        Self { whole, stretches }
    }

    /// The same, begun `nanos` later. Before time 0 the first rate holds.
    pub(super) fn skip(&self, nanos: f64, end: Time) -> Self {
        let lead = Stretch { start: nanos, end: 0.0, slope: 0.0, ..self.whole[0] };
        let lead = Stretch { gap: 1.0 / lead.rate, ..lead };
        let earlier = |it: Stretch| Stretch { start: it.start - nanos, end: it.end - nanos, ..it };
        Self::of([lead].into_iter().chain(self.whole.iter().copied()).map(earlier).collect(), end)
    }

    /// The rate times `factor` from `from` to `until`, and nothing at other times.
    pub(super) fn part(&self, [from, until]: [Time; 2], factor: f64) -> Self {
        let scaled =
            |it: &Stretch| Stretch { rate: it.rate * factor, slope: it.slope * factor, gap: it.gap / factor, ..*it };
        Self::of(cut(self.whole.iter().map(scaled), Span(from.0).nanos(), Span(until.0).nanos()), until)
    }

    pub(super) fn expected(&self) -> f64 {
        self.stretches.last().map_or(0.0, |last| last.count_after)
    }

    /// The arrivals that are expected before `time`, whatever the run's duration.
    pub(super) fn count_before(&self, time: Time) -> f64 {
        let time = Span(time.0).nanos();
        let begun = &self.whole[..self.whole.partition_point(|stretch| stretch.start <= time)];
        begun.last().map_or(0.0, |stretch| stretch.count_at(time.min(stretch.end)))
    }

    /// In requests a second, whatever the run's duration.
    pub(super) fn highest_rate(&self) -> f64 {
        let ends = self.whole.iter().flat_map(|it| [it.rate, it.rate + it.slope * (it.end - it.start)]);
        1e9 * ends.fold(0.0, f64::max)
    }

    /// When the rate begins to change, or stops, whatever the run's duration.
    pub(super) fn changes(&self) -> impl Iterator<Item = Time> {
        self.whole.iter().skip(1).map(|stretch| Time(stretch.start as u64))
    }

    /// The rate at each end of the stretches that last `min_s` seconds, in requests a second.
    pub(super) fn rates(&self, min_s: f64) -> impl Iterator<Item = f64> {
        self.stretches.iter().flat_map(move |stretch| {
            let count = stretch.count_after - stretch.count_before;
            let ends =
                [stretch.rate, (stretch.rate.powi(2) + 2.0 * stretch.slope * count).max(0.0).sqrt()].map(|it| 1e9 * it);
            ends.into_iter().filter(move |_| count / ends[0].midpoint(ends[1]) >= min_s)
        })
    }

    pub fn is_constant(&self) -> bool {
        matches!(&self.stretches[..], [only] if only.start == 0.0 && only.slope == 0.0)
    }

    /// When each of the rising `counts` of arrivals is expected to have come. The times of those past the profile's end
    /// stay as they are. `cursor` remembers the stretch from one call to the next.
    pub fn times_of(&self, mut counts: &[f64], cursor: &mut usize, mut times: &mut [Time]) {
        while let Some(stretch) = self.stretches.get(*cursor) {
            // The tolerance keeps an evenly spaced arrival on the edge where a stretch ends.
            let inside = counts.partition_point(|&count| count <= stretch.count_after * (1.0 + 1e-15));
            let pairs = times.iter_mut().zip(&counts[..inside]);
            if stretch.slope == 0.0 {
                pairs.for_each(|(time, &count)| *time = stretch.time_of(count, |more| more * stretch.gap));
            } else {
                pairs.for_each(|(time, &count)| *time = stretch.time_of(count, |more| stretch.time_on_ramp(more)));
            }
            (counts, times) = (&counts[inside..], &mut times[inside..]);
            if counts.is_empty() {
                return;
            }
            *cursor += 1;
        }
    }
}

/// A number of closed users that changes over time. The users with the lowest numbers come first and leave last.
#[derive(Debug, PartialEq)]
pub(crate) struct UserProfile {
    /// The rate that they would send if they never had to wait.
    pub(super) rate: Profile,
    /// One user's part of that, in requests a second.
    pub(super) each: f64,
}

impl UserProfile {
    /// When a user that thinks from `now` on sends its request. One that is away, or leaves meanwhile, thinks anew when
    /// it comes back. `think` gives the length of each try, counted from 0. `None` if that is after `end`.
    pub fn wakes(&self, user: u64, now: Time, end: Time, think: impl Fn(u64) -> Span) -> Option<Time> {
        let (needed, now, end) = ((user as f64 + 0.5) * self.each / 1e9, Span(now.0), Span(end.0).nanos());
        let ahead = &self.rate.whole[self.rate.whole.partition_point(|stretch| stretch.end <= now.nanos())..];
        let stays =
            ahead.iter().take_while(|stretch| stretch.start <= end).filter_map(|stretch| stretch.at_least(needed));
        let (mut tries, mut due, mut left) = (0, Time::NEVER, None);
        for [from, until] in stays.map(|stay| stay.map(|at| Time(Span::from_nanos(at).0))) {
            if left != Some(from) {
                (due, tries) = (from.max(Time(now.0)) + think(tries), tries + 1);
            }
            if due < until {
                return Some(due);
            }
            left = Some(until);
        }
        None
    }
}

impl Stretch {
    /// The part of it in which the rate is `needed` or more.
    fn at_least(&self, needed: f64) -> Option<[f64; 2]> {
        let crossing = self.start + (needed - self.rate) / self.slope;
        let [from, until] = match self.slope {
            0.0 => [self.start, if self.rate >= needed { self.end } else { self.start }],
            ..0.0 => [self.start, self.end.min(crossing)],
            _ => [self.start.max(crossing), self.end],
        };
        (from < until).then_some([from, until])
    }

    fn count_at(&self, time: f64) -> f64 {
        let length = time - self.start;
        self.count_before + length * (self.rate + self.slope * length / 2.0)
    }

    /// `elapsed` gives the time from its start until so many more arrivals.
    #[inline(always)]
    fn time_of(&self, count: f64, elapsed: impl Fn(f64) -> f64) -> Time {
        let more = if count > self.count_before { count - self.count_before } else { 0.0 };
        Time(Span::from_nanos(self.start + elapsed(more)).0)
    }

    #[inline(always)]
    fn time_on_ramp(&self, more: f64) -> f64 {
        let speed = self.rate + (self.rate.powi(2) + 2.0 * self.slope * more).max(0.0).sqrt();
        if speed > 0.0 { 2.0 * more / speed } else { 0.0 }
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
