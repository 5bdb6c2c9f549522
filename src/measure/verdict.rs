//! SLOs against what was measured.

use super::{Estimate, Metric, SloResult, Summary, TargetResult, Verdict};
use crate::{
    model::{Model, Slo},
    sort::map_of,
};
use std::collections::BTreeMap;

fn verdict(measured: Estimate, target: f64, is_in_doubt: bool) -> Verdict {
    match measured.low.zip(measured.high) {
        Some((low, _)) if low > target => Verdict::Missed,
        Some((_, high)) if high <= target && !is_in_doubt => Verdict::Met,
        _ => Verdict::Unclear,
    }
}

/// `unseen` is the share of time under random events whose effect is not yet known.
pub(super) fn judge(model: &Model, summary: &Summary, unseen: f64) -> BTreeMap<String, SloResult> {
    let is_too_good = summary.is_too_good();
    let judge_one = |slo: &Slo| {
        let request = slo.request.map(|request| model.request_names[request].clone());
        let stats = request.as_ref().map_or(&summary.total, |name| &summary.requests[name]);
        let targets = slo.targets.iter().map(|&(metric, target)| {
            let measured = stats.get(metric);
            // The error rate's interval allows for them, but no interval can say how slow they would be.
            // They are ignored only while they cover under a tenth of the share that the percentile leaves out.
            let is_blind = metric != Metric::ErrorRate && unseen > 0.1 * metric.share_beyond().unwrap_or(0.01);
            TargetResult { metric, target, measured, verdict: verdict(measured, target, is_too_good || is_blind) }
        });
        let targets: Vec<TargetResult> = targets.collect();
        let verdict = targets.iter().map(|target| target.verdict).max().unwrap_or(Verdict::Unclear);
        (slo.name.clone(), SloResult { verdict, request, targets })
    };
    map_of(model.slos.iter().map(judge_one))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_interval_decides() {
        let measured = Estimate::around(100.0, Some(10.0));
        let verdicts = [89.0, 90.0, 109.0, 110.0].map(|target| verdict(measured, target, false));
        assert_eq!(verdicts, [Verdict::Missed, Verdict::Unclear, Verdict::Unclear, Verdict::Met]);
        assert_eq!(verdict(measured, 500.0, true), Verdict::Unclear);
        assert_eq!(verdict(measured, 50.0, true), Verdict::Missed);
        assert_eq!(verdict(Estimate::around(100.0, None), 50.0, false), Verdict::Unclear);
    }
}
