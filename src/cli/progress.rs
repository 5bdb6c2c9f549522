//! A progress bar, drawn only on a terminal.

use crate::study::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub(super) struct Bar(ProgressBar);

impl Bar {
    /// For work whose amount is known, counted in `units`.
    pub fn counting(units: &str) -> Self {
        Self::styled(&format!("{{wide_bar}} {{pos}}/{{len}} {units}, {{eta}} left"))
    }

    /// For a search, which cannot know how long it will take.
    pub fn searching() -> Self {
        Self::styled("{spinner} searching: {pos} replications in {elapsed}")
    }

    fn styled(template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        Self(ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear))
    }

    /// Takes the bar away, and returns the seconds that it ran.
    pub fn finish(&self) -> f64 {
        self.0.finish_and_clear();
        self.0.elapsed().as_secs_f64()
    }
}

impl Progress for Bar {
    fn plan(&self, units: u64) {
        self.0.inc_length(units);
    }

    fn advance(&self) {
        self.0.inc(1);
    }
}
