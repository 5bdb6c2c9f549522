//! What a calibration may change, as numbers for the optimiser and as settings for the scenario.

use crate::study::SettingUnit;
use toml::Value;

/// One number that the optimiser moves.
#[derive(Debug, Clone, Copy)]
pub(super) struct Unknown {
    pub low: f64,
    pub high: f64,
    /// For a slope: large enough to rise above the roughness of a simulation, and small beside the range.
    pub step: f64,
    /// Held at its start unless moving it makes a clearly better model.
    pub is_optional: bool,
}

pub(super) struct Start {
    pub point: Vec<f64>,
    /// The unknowns that stay where they are at first, so that the search cannot slide into another valley.
    pub held: Vec<usize>,
    /// The optional unknown that this start tries.
    pub adds: Option<usize>,
}

impl From<Vec<f64>> for Start {
    fn from(point: Vec<f64>) -> Self {
        Self { point, held: Vec::new(), adds: None }
    }
}

pub(super) struct Setting {
    pub path: String,
    pub value: Value,
    /// The value as a number. For a distribution, its mean.
    pub number: f64,
    pub unit: SettingUnit,
}

pub(super) trait Unknowns: Sync {
    fn all(&self) -> &[Unknown];

    /// Different explanations of the same measurements lie in different valleys, and each needs a start.
    fn starts(&self) -> Vec<Start>;

    /// Moves a point that lies where some unknown has no effect to the edge of that region. It means the same there.
    fn tidy(&self, _point: &mut [f64]) {}

    /// The same paths at every point, in the same order.
    fn settings(&self, point: &[f64]) -> Vec<Setting>;

    fn changes(&self, point: &[f64]) -> Vec<(String, Value)> {
        self.settings(point).into_iter().map(|setting| (setting.path, setting.value)).collect()
    }
}
