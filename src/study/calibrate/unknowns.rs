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

pub(super) struct Setting {
    pub path: String,
    pub value: Value,
    /// The value as a number. For a distribution, its mean.
    pub number: f64,
    pub unit: SettingUnit,
}

pub(super) trait Unknowns: Sync {
    fn all(&self) -> &[Unknown];

    /// Points to search from. Different explanations of the same measurements lie in different valleys.
    fn starts(&self) -> Vec<Vec<f64>>;

    /// The same paths at every point, in the same order.
    fn settings(&self, point: &[f64]) -> Vec<Setting>;

    fn changes(&self, point: &[f64]) -> Vec<(String, Value)> {
        self.settings(point).into_iter().map(|setting| (setting.path, setting.value)).collect()
    }
}
