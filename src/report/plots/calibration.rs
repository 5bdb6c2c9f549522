//! Measured against predicted, over load.

use super::{axis, factor, heading, plot, scaled};
use crate::{
    measure::{Estimate, Metric},
    report::{
        chart::{Axis, Body, Lines, Scale, Series, Shade, bare},
        page::Plot,
    },
    study::{Calibration, Compared, Figure, Prediction},
};

/// The mean and the highest usual percentile, and errors where there were any.
pub(in crate::report) fn plots(calibration: &Calibration) -> Vec<Plot> {
    let Some(top) = calibration.measurements.values().last() else { return Vec::new() };
    let tail =
        [Metric::P95, Metric::P99, Metric::P90, Metric::P50].into_iter().find(|&metric| find(top, metric).is_some());
    let has_errors = |it: &Compared| find(it, Metric::ErrorRate).is_some_and(|errors| errors.measured > 0.0);
    let errors = calibration.measurements.values().any(has_errors).then_some(Metric::ErrorRate);
    let wanted = [("measured-tail", tail), ("measured-mean", Some(Metric::Mean)), ("measured-errors", errors)];
    let wanted =
        wanted.into_iter().filter_map(|(stem, metric)| Some((stem, metric.filter(|&it| find(top, it).is_some())?)));
    wanted.map(|(stem, metric)| against_load(calibration, top, stem, metric)).collect()
}

fn find(compared: &Compared, metric: Metric) -> Option<&Prediction> {
    compared.figures.iter().find(|prediction| prediction.figure == Figure::Metric(metric))
}

/// The line is of the system as it was at the highest load, so measurements of another system get marks of their own.
fn against_load(calibration: &Calibration, top: &Compared, stem: &str, metric: Metric) -> Plot {
    let top = &top.measurement;
    let on_axis =
        || calibration.measurements.values().filter(|it| it.measurement.load.is_closed() == top.load.is_closed());
    let is_alike = |it: &&Compared| (&it.measurement.set, it.measurement.seen_by) == (&top.set, top.seen_by);
    let point = |it: &Compared, value: fn(&Prediction) -> Estimate| {
        Some((it.measurement.load.amount(), scaled(value(find(it, metric)?), factor(metric))))
    };
    let marks = |name: &str, all: Vec<&Compared>, value: fn(&Prediction) -> Estimate| {
        // A gap after each point keeps them from being joined.
        let points = all.into_iter().filter_map(|it| point(it, value)).flat_map(|it| [it, (it.0, Estimate::default())]);
        Series { name: name.into(), points: points.collect() }
    };
    let (alike, others): (Vec<_>, Vec<_>) = on_axis().partition(is_alike);
    let mut series = vec![
        Series {
            name: "predicted".into(),
            points: calibration.curve.iter().filter_map(|it| point(it, |it| it.predicted)).collect(),
        },
        marks("measured", alike, |it| bare(it.measured)),
        marks("predicted from the lower loads alone", calibration.holdout.iter().collect(), |it| {
            bare(it.predicted.value)
        }),
        marks("measured in other conditions", others.clone(), |it| bare(it.measured)),
        marks("predicted for those", others, |it| it.predicted),
    ];
    series.retain(|series| !series.points.is_empty());
    let loads = || on_axis().map(|it| it.measurement.load.amount());
    let range = (0.99 * loads().fold(f64::INFINITY, f64::min), 1.01 * loads().fold(0.0, f64::max));
    let lines = Lines {
        x: Axis::new(if top.load.is_closed() { "Users" } else { "Requests per second" }, Scale::Linear),
        y: axis(metric),
        series,
        shades: vec![Shade { name: "measured range".into(), spans: vec![range] }],
        ..Lines::default()
    };
    plot(stem, format!("{}, measured against predicted", heading(metric)), Body::Lines(lines))
}
