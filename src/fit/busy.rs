//! From the cores and slots in use to the shares of a request's time, by the utilization law.

use super::{Fit, Options};
use crate::{
    error::{Error, Result},
    model::Resource,
    scenario::{Spec, spec::MAX_SPLIT},
    text::significant,
    units::Busy,
    warning::{Code, Warning},
};

/// Work that is twice the requests' whole time is a mistake in the figures, not an overlap.
const MAX_OVERLAP: f64 = 2.0;

/// What the service times are spent on.
pub(super) struct Split {
    /// By `cpu` or pool.
    pub shares: Vec<(String, f64)>,
    /// What the service times are multiplied by, to have room for the shares.
    pub stretch: f64,
}

/// Checks the names against the scenario that the log is fitted to.
pub(super) fn resolve(options: &Options, spec: &Spec) -> Result<Vec<(Resource, Busy)>> {
    let mut resolved: Vec<(Resource, Busy)> = Vec::new();
    for (name, busy) in &options.busy {
        let refuse =
            |cause: &str, fix: &str| Error::input(format!("{} {name}: {cause}", options.reader.names.busy)).fix(fix);
        let resource = Resource::parse("", name, spec).map_err(|fault| refuse(&fault.cause, &fault.fix))?;
        if resolved.iter().any(|(known, _)| *known == resource) {
            return Err(refuse("it is given twice", "give its mean over the whole log once"));
        }
        match (resource.sizes(spec).into_iter().max(), *busy) {
            (None, Busy::Share(_)) => {
                return Err(refuse(
                    "the server has no cores to take a share of",
                    "add them, or give a number of cores",
                ));
            }
            (Some(size), Busy::Count(count)) if count > MAX_SPLIT * f64::from(size) => {
                let cause = format!("{count} cannot be in use where an instance has {size}");
                return Err(refuse(&cause, "give the mean on one instance; where top shows 48%, that is 0.48 cores"));
            }
            _ => resolved.push((resource, *busy)),
        }
    }
    Ok(resolved)
}

impl Fit {
    /// The mean in use over all instances. `instances` stands in where the servers have no `cores`.
    fn in_use(spec: &Spec, resource: &Resource, busy: Busy, instances: usize) -> f64 {
        match &resource.sizes(spec)[..] {
            [] => busy.count(1.0) * instances as f64,
            sizes => sizes.iter().map(|&size| busy.count(size.into())).sum(),
        }
    }

    /// Empty without figures. A warning is added where they need more time than the requests took.
    pub(super) fn split(&mut self, spec: &Spec) -> Result<Split> {
        let flag = self.names.busy;
        let served = self.all_durations.count as f64 / self.covered_s;
        let service: f64 = self.types.iter().map(|kind| kind.count as f64 * kind.quiet.mean()).sum();
        let in_progress = served * service / 1e6 / self.survey.used() as f64;
        let web = spec.servers.values().filter(|server| server.max_threads.is_some());
        let instances = web.map(|server| server.count.0 as usize).sum::<usize>().max(1);
        let mut shares: Vec<(String, f64)> = Vec::new();
        for (resource, busy) in &self.busy {
            let share = Self::in_use(spec, resource, *busy, instances) / in_progress.max(1e-12);
            match shares.iter_mut().find(|(name, _)| *name == resource.name) {
                Some((_, known)) => *known += share,
                None => shares.push((resource.name.clone(), share)),
            }
        }
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        let figures = format!(
            "{flag} gives {} cores and slots in use in all, but the log shows only {} requests at work on average",
            significant(total * in_progress, 3),
            significant(in_progress, 3)
        );
        if total > MAX_OVERLAP {
            let fix =
                "give means over the log's own period, and the logs of all instances; leave out other programs' use";
            return Err(Error::input(figures).fix(fix));
        }
        // Rounding the shares must not take them over the limit.
        let fits = total < 0.99 * MAX_SPLIT && shares.iter().all(|(_, share)| *share <= 1.0);
        let stretch = if fits { 1.0 } else { total };
        if total > MAX_SPLIT {
            let message = format!(
                "{figures}. Requests may compute while they hold a slot, or other work may be in the figures. The service \
                 times were made {:.0}% longer to hold both, so latencies are too high. Calibrate to correct that.",
                100.0 * (total - 1.0)
            );
            self.warnings.push(Warning::new(Code::BusyExceedsTime, message));
        }
        Ok(Split { shares: shares.into_iter().map(|(name, share)| (name, share / stretch)).collect(), stretch })
    }
}
