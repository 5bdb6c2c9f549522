//! One measured figure, the scale on which it is compared, and how near a good model comes to it.

use crate::{
    measure::{Estimate, Metric},
    model::Resource,
    text::significant,
};

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Figure {
    Metric(Metric),
    /// The mean in use on an instance, with the mean number that it has.
    Busy(Resource, f64),
}

/// A figure as it was measured, and as the model gives it.
#[derive(Debug, Clone)]
pub(crate) struct Prediction {
    pub figure: Figure,
    pub measured: f64,
    /// The interval holds 95% of measurements of the same length.
    pub predicted: Estimate,
    /// Whether the two are over 20% apart, and further than chance can explain.
    pub differs: bool,
}

/// No latency in a log is finer than this, in milliseconds. It keeps the logarithm of zero finite.
const FINEST_MS: f64 = 1e-3;

impl Figure {
    /// Errors are relative, so most figures are compared as logarithms. A rate of errors is often zero, and its root
    /// has about the same noise at any size.
    pub(super) fn scaled(&self, value: f64) -> f64 {
        if *self == Self::Metric(Metric::ErrorRate) { value.sqrt() } else { (value + self.offset()).ln() }
    }

    pub(super) fn unscaled(&self, scaled: f64) -> f64 {
        match self {
            Self::Metric(Metric::ErrorRate) => scaled.clamp(0.0, 1.0).powi(2),
            _ => (scaled.exp() - self.offset()).max(0.0),
        }
    }

    fn offset(&self) -> f64 {
        match self {
            Self::Metric(Metric::Throughput) => 1e-9,
            Self::Metric(_) => FINEST_MS,
            Self::Busy(_, limit) => 0.01 * limit,
        }
    }

    /// The standard error, on that scale, that remains however long the measurement is. No model is exact: its
    /// shapes of service times are rough, and a process uses CPU in the background. These are our own choices.
    pub(super) fn model_error(&self) -> f64 {
        match self {
            Self::Metric(Metric::Mean | Metric::Throughput) => 0.02,
            Self::Metric(Metric::P99) => 0.08,
            Self::Metric(_) => 0.04,
            Self::Busy(resource, _) if resource.is_cpu() => 0.08,
            Self::Busy(..) => 0.03,
        }
    }

    /// Whether two values are over 20% apart, by an amount that matters.
    pub(super) fn are_far_apart(&self, measured: f64, predicted: f64) -> bool {
        let least = match self {
            Self::Metric(Metric::ErrorRate) => 0.01,
            Self::Metric(_) => 0.0,
            Self::Busy(_, limit) => 0.05 * limit,
        };
        (predicted - measured).abs() > least.max(0.2 * measured)
    }

    /// Its field in the JSON.
    pub fn key(&self) -> String {
        match self {
            Self::Metric(metric) => metric.field(),
            Self::Busy(resource, _) => format!("busy.{resource}"),
        }
    }

    pub fn label(&self) -> String {
        match self {
            Self::Metric(metric) => metric.label().into(),
            Self::Busy(resource, _) => format!("{resource} in use"),
        }
    }

    pub(super) fn words(&self, value: f64) -> String {
        match self {
            Self::Metric(Metric::ErrorRate) => format!("{}%", significant(100.0 * value, 3)),
            Self::Metric(Metric::Throughput) => format!("{}/s", significant(value, 3)),
            Self::Metric(_) => format!("{} ms", significant(value, 3)),
            Self::Busy(..) => significant(value, 3).to_string(),
        }
    }
}

impl Prediction {
    /// How far the prediction is off, in the figure's own model errors.
    pub(super) fn distance(&self) -> f64 {
        let off = |value| (self.figure.scaled(value) - self.figure.scaled(self.measured)).abs();
        self.predicted.value.map_or(f64::INFINITY, off) / self.figure.model_error()
    }
}
