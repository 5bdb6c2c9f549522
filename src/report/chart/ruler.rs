//! An axis fitted to its data: where each value falls, and round ticks.

use super::Scale;
use crate::report::figures::rounded;

/// Data is held to this size and its reciprocal, so that no range overflows or vanishes.
const HUGE: f64 = 1e30;

/// What an axis spans.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// From the least value to the greatest.
    Data,
    /// Between the round numbers that enclose the data.
    Around,
    /// From zero, to a round number at or beyond the data.
    FromZero,
}

pub(super) struct Ruler {
    warp: Warp,
    /// The ends, after warping.
    ends: (f64, f64),
    pub ticks: Vec<(f64, String)>,
}

#[derive(Clone, Copy)]
enum Warp {
    None,
    Log,
    Nines,
}

impl Warp {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::None => value,
            Self::Log => value.max(0.0).log10(),
            Self::Nines => -(1.0 - value.clamp(0.0, 1.0 - 1e-9)).log10(),
        }
    }
}

impl Ruler {
    /// Fits `values`, with at most about `steps` steps between ticks.
    pub fn fit(scale: &Scale, values: impl IntoIterator<Item = f64>, reach: Reach, steps: f64) -> Self {
        let tamed = |x: f64| if x.abs() < 1.0 / HUGE { 0.0 } else { x.clamp(-HUGE, HUGE) };
        let values: Vec<f64> = values.into_iter().filter(|x| x.is_finite()).map(tamed).collect();
        let (least, most) = extent(values.iter().copied()).unwrap_or((0.0, 0.0));
        let steps = steps.max(2.0);
        match (scale, extent(values.iter().copied().filter(|&x| x > 0.0))) {
            (Scale::Names(names), _) => {
                let ticks = names.iter().enumerate().map(|(i, name)| (i as f64, name.clone())).collect();
                Self { warp: Warp::None, ends: (-0.5, names.len().max(1) as f64 - 0.5), ticks }
            }
            (Scale::Percentile, _) => Self::percentiles(most),
            (Scale::Auto, Some(positive)) if least >= 0.0 && most > 30.0 * positive.0 => {
                Self::log(positive, least == 0.0, steps)
            }
            _ if reach == Reach::FromZero => Self::linear(least.min(0.0), most.max(0.0), reach, steps, 0.0),
            _ => {
                let finest = if values.iter().all(|x| x.fract() == 0.0) { 1.0 } else { 0.0 };
                Self::linear(least, most, reach, steps, finest)
            }
        }
    }

    fn linear(least: f64, most: f64, reach: Reach, steps: f64, finest: f64) -> Self {
        let (least, most) = match most - least > 1e-9 * most.abs() {
            true => (least, most),
            false if most == 0.0 => (0.0, 1.0),
            false => (least - least.abs() / 2.0, most + most.abs() / 2.0),
        };
        let rough = ((most - least) / steps).max(finest);
        let decade = 10f64.powf(rough.log10().floor());
        let step = [1.0, 2.0, 5.0].into_iter().find(|m| m * decade >= rough).unwrap_or(10.0) * decade;
        let (from, to) = (least / step, most / step);
        let (first, last) = match reach {
            Reach::Data => ((from - 1e-6).ceil(), (to + 1e-6).floor()),
            Reach::Around | Reach::FromZero => ((from + 1e-6).floor(), (to - 1e-6).ceil()),
        };
        let ticks = (first as i64..=last as i64).map(|i| tick(i as f64 * step)).collect();
        Self { warp: Warp::None, ends: (least.min(first * step), most.max(last * step)), ticks }
    }

    fn log((least, most): (f64, f64), with_zero: bool, steps: f64) -> Self {
        let decades = (most / least).log10();
        let within: &[f64] = match decades / steps {
            ..0.34 => &[1.0, 2.0, 5.0],
            ..0.5 => &[1.0, 3.0],
            _ => &[1.0],
        };
        let stride = (decades / steps).ceil().max(1.0);
        let (first, last) = ((least.log10() / stride).floor() as i32, (most.log10() / stride).ceil() as i32);
        let all = (first - 1..=last + 1).flat_map(|i| within.iter().map(move |m| m * 10f64.powf(i as f64 * stride)));
        let all: Vec<f64> = all.collect();
        let from = all.iter().rposition(|&x| x <= least * (1.0 + 1e-9)).unwrap_or(0);
        let to = all.iter().position(|&x| x >= most * (1.0 - 1e-9)).unwrap_or(0).max(from + 1);
        let (low, high) = (all[from].log10(), all[to].log10());
        let zero = with_zero.then_some(0.0);
        let ticks = zero.into_iter().chain(all[from..=to].iter().copied()).map(tick).collect();
        let room_for_zero = if with_zero { (high - low) / (to - from) as f64 } else { 0.0 };
        Self { warp: Warp::Log, ends: (low - room_for_zero, high), ticks }
    }

    fn percentiles(most: f64) -> Self {
        let end = Warp::Nines.apply(most).max(1.0);
        let shares = [0.0, 0.5].into_iter().chain((1..=(end + 1e-6) as i32).map(|nines| 1.0 - 0.1f64.powi(nines)));
        let ticks = shares.map(|share| (share, rounded(share * 100.0, 10))).collect();
        Self { warp: Warp::Nines, ends: (0.0, end), ticks }
    }

    /// Where `value` falls, from 0 to 1. What lies beyond an end is held to it.
    pub fn share(&self, value: f64) -> f64 {
        ((self.warp.apply(value) - self.ends.0) / (self.ends.1 - self.ends.0)).clamp(0.0, 1.0)
    }

    /// `label`, saying so if the scale is logarithmic.
    pub fn caption(&self, label: &str) -> String {
        if matches!(self.warp, Warp::Log) { format!("{label}, log scale") } else { label.into() }
    }
}

fn tick(value: f64) -> (f64, String) {
    (value, rounded(value, 12))
}

fn extent(values: impl Iterator<Item = f64>) -> Option<(f64, f64)> {
    values.map(|x| (x, x)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(scale: Scale, values: &[f64], reach: Reach) -> Vec<String> {
        Ruler::fit(&scale, values.iter().copied(), reach, 5.0).ticks.into_iter().map(|(_, text)| text).collect()
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(ticks(Scale::Auto, &[410.0, 1730.0], Reach::FromZero), ["0", "500", "1,000", "1,500", "2,000"]);
        assert_eq!(ticks(Scale::Linear, &[0.1, 0.3], Reach::Data), ["0.1", "0.15", "0.2", "0.25", "0.3"]);
        assert_eq!(ticks(Scale::Linear, &[1.0, 2.0, 3.0], Reach::Data), ["1", "2", "3"]);
        assert_eq!(ticks(Scale::Auto, &[0.0, 0.02, 40.0], Reach::FromZero), ["0", "0.01", "0.1", "1", "10", "100"]);
        assert_eq!(ticks(Scale::Percentile, &[0.0, 0.999], Reach::Data), ["0", "50", "90", "99", "99.9"]);
    }

    #[test]
    fn values_fall_in_proportion() {
        let log = Ruler::fit(&Scale::Auto, [0.0, 1.0, 1000.0], Reach::FromZero, 5.0);
        assert_eq!([0.0, 1.0, 10.0, 1000.0].map(|x| log.share(x)), [0.0, 0.25, 0.5, 1.0]);
        let linear = Ruler::fit(&Scale::Linear, [37.0], Reach::FromZero, 5.0);
        assert_eq!([-1.0, 10.0, 99.0].map(|x| linear.share(x)), [0.0, 0.25, 1.0]);
    }
}
