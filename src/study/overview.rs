//! A sweep's points, reduced one at a time to what its tables and plots need.

use super::{Point, PointBrief, PointFigures, Sweep, SweepOverview};
use crate::{
    error::{Result, Warning},
    measure::{Stats, Summary, Verdict},
};
use indexmap::IndexMap;
use std::collections::BTreeMap;

impl From<&Summary> for PointFigures {
    fn from(summary: &Summary) -> Self {
        let brief = |stats: &Stats| Stats { time: Vec::new(), ..stats.clone() };
        let requests = summary.requests.iter().map(|(name, stats)| (name.clone(), brief(stats)));
        let mut warning_codes: Vec<String> = summary.warnings.iter().map(|warning| warning.code.clone()).collect();
        warning_codes.dedup();
        Self {
            replications: summary.replications,
            total: brief(&summary.total),
            requests: if (2..=8).contains(&summary.requests.len()) { requests.collect() } else { BTreeMap::new() },
            slos: summary.slos.clone(),
            collapsed: summary.collapsed,
            warning_codes,
        }
    }
}

pub(crate) struct OverviewBuilder<'a> {
    sweep: &'a Sweep,
    points: Vec<PointBrief>,
    featured: Option<(usize, Summary)>,
    /// By code: how many points have it, and the first one's settings and message.
    warnings: IndexMap<String, (usize, String, String)>,
}

impl<'a> OverviewBuilder<'a> {
    pub fn new(sweep: &'a Sweep) -> Self {
        Self { sweep, points: Vec::new(), featured: None, warnings: IndexMap::new() }
    }

    /// Points must come in the sweep's order.
    pub fn add(&mut self, index: usize, point: Point) {
        let label = || {
            let settings = point.settings.iter().map(|(path, value)| format!("{path} = {value}"));
            let variant = (self.sweep.variant_names().len() > 1).then(|| point.variant.clone());
            variant.into_iter().chain(settings).collect::<Vec<_>>().join(", ")
        };
        let mut found = IndexMap::new();
        for warning in point.result.iter().flat_map(|summary| &summary.warnings) {
            found.entry(warning.code.as_str()).or_insert(&warning.message);
        }
        found.extend(point.invalid.as_ref().map(|cause| ("invalid_point", cause)));
        for (code, message) in found {
            self.warnings.entry(code.into()).or_insert_with(|| (0, label(), message.clone())).0 += 1;
        }
        let (variant, at) = self.sweep.locate(index);
        let result = point
            .result
            .as_ref()
            .map(|summary| Box::new(summary.into()))
            .ok_or_else(|| point.invalid.unwrap_or_default());
        self.points.push(PointBrief { variant, at, result });
        if let Some(summary) = point.result
            && self.featured.as_ref().is_none_or(|(_, featured)| featured.verdict() != Some(Verdict::Met))
        {
            self.featured = Some((index, summary));
        }
    }

    /// One warning for each code.
    pub fn warnings(&self) -> Vec<Warning> {
        let of_code = |(code, (count, first, message)): (&String, &(usize, String, String))| {
            Warning::new(code, format!("At {count} of {} points, first at {first}: {message}", self.points.len()))
        };
        self.warnings.iter().map(of_code).collect()
    }

    pub fn finish(self) -> Result<SweepOverview> {
        let warnings = self.warnings();
        let featured = self
            .featured
            .map(|(index, summary)| self.sweep.model_at(index).map(|model| (index, summary, model.layout())));
        let (axes, variants) = (self.sweep.axes(), self.sweep.variant_names());
        Ok(SweepOverview { axes, variants, points: self.points, featured: featured.transpose()?, warnings })
    }
}
