//! What a log hides or distorts, as warnings.

use super::{Fit, Options, counted, levels::ENOUGH_SAMPLES, occupancy::Occupancy, site::Site};
use crate::{
    logs::{Doubt, Format, MILLISECOND, OptionNames, SECOND, Skip},
    text::significant,
    warning::{Code, Warning},
};

impl Fit {
    pub(super) fn warnings(&self, options: &Options, site: &Site, by_limit: &[Occupancy]) -> Vec<Warning> {
        let mut warnings = self.about_files(options);
        warnings.extend_from_slice(&self.survey.warnings);
        warnings.extend(self.about_doubts());
        warnings.extend(self.about_users(options.wants_open));
        match options.threads {
            Some(threads) => warnings.extend(self.saturated("the server", threads.into(), &self.in_progress)),
            None => warnings.extend(self.about_instances(site)),
        }
        // The container's limit that the user gave replaces the base's, but not those of its applications.
        for (limit, occupancy) in site.limits.iter().zip(by_limit).skip(usize::from(options.threads.is_some())) {
            let threads = u64::from(limit.threads) * self.instances_logged(limit.instances[1]) as u64;
            warnings.extend(self.saturated(&limit.name, threads, occupancy).filter(|_| threads > 0));
        }
        warnings.extend(
            [self.about_waiting(), self.about_rejections(), self.about_units(), self.about_size(), self.about_bursts()]
                .into_iter()
                .flatten(),
        );
        warnings
    }

    /// A proxy sees all instances, but each application server or sidecar writes a log of its own.
    fn instances_logged(&self, instances: usize) -> usize {
        let sees_all = self.format.is_in_front() && self.format != Format::Json && !self.survey.is_of_sidecar;
        if sees_all { instances } else { instances.min(self.survey.writers()) }
    }

    fn about_files(&self, options: &Options) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let unreadable = self.survey.files.iter().filter(|file| file.account.count(Skip::Unreadable) > 0);
        if let Some((file, first)) =
            unreadable.filter_map(|file| Some((&file.file, file.account.mismatch.as_ref()?))).next()
        {
            let message = format!(
                "Unreadable lines were left out: {}, beside {} used. The first is line {} of {}, where {} was expected. If \
                 they are requests, the rate is too low: {}.",
                self.survey.count(Skip::Unreadable),
                self.survey.used(),
                first.line,
                file.name(),
                first.expected,
                options.reader.advice()
            );
            warnings.push(Warning::new(Code::UnreadableLines, message));
        }
        for file in &self.survey.files {
            warnings.extend(file.account.damage.iter().map(|why| {
                let (name, lines) = (file.file.name(), counted(file.account.lines, "line"));
                Warning::new(
                    Code::DamagedFile,
                    format!("{name} breaks off after {lines} ({why}). Copy it again to use the rest."),
                )
            }));
        }
        warnings
    }

    fn about_doubts(&self) -> impl Iterator<Item = Warning> {
        let OptionNames { field, pattern, .. } = self.names;
        let common = self.survey.doubts.iter().filter(|(_, count)| 100 * **count >= self.survey.used());
        common.map(move |(doubt, &count)| {
            let effect = match doubt {
                Doubt::NoUpstream => format!(
                    "nginx answered them itself, but they count as the server's work. To leave them out, write \
                     $other for $request_time in {pattern}."
                ),
                Doubt::LoggedEarly => String::from(
                    "`option logasap` logged them before the body was sent, so the service times are too short for \
                     large answers.",
                ),
                Doubt::HoldsIdleTime => String::from(
                    "%Tt holds the idle time of a kept connection, so the service times may be far too long. Log %Ta.",
                ),
                Doubt::NoStatus => format!(
                    "they have no status, so one that was turned away counts as a quick one. Name its key like \
                     {field} status=KEY."
                ),
                Doubt::MayBeASum => String::from(
                    "without the columns URL and responseMessage, transactions and scripts count as requests too. \
                     Save those columns.",
                ),
            };
            Warning::new(Code::DoubtfulLines, format!("For {}: {effect}", counted(count, "request")))
        })
    }

    fn about_instances(&self, site: &Site) -> Option<Warning> {
        let OptionNames { threads, .. } = self.names;
        let limit = site.limits.first()?;
        let [fewest, most] = limit.instances;
        let message = format!(
            "{} has {}{fewest} instances, but the files look like the logs of {}. The rate is only theirs: give every instance's log, \
             or raise run.load. If one file holds them all, give their total as {threads}.{}",
            limit.name,
            if fewest < most { "at least " } else { "" },
            self.survey.writers(),
            if self.busy.is_empty() {
                ""
            } else {
                " The split counts every instance, so it is too large without all logs."
            }
        );
        (self.instances_logged(fewest) < fewest).then(|| Warning::new(Code::MissingLogs, message))
    }

    fn saturated(&self, name: &str, threads: u64, occupancy: &Occupancy) -> Option<Warning> {
        let OptionNames { format, from, to, .. } = self.names;
        let found = occupancy.saturation(threads)?;
        let (peak, at) = found.peak;
        let effect = if self.format.is_in_front() {
            "The durations then include the wait for a thread, so the service times are too long."
        } else {
            "A server logs neither the requests that it rejects nor the wait for a thread, so the real demand was higher, and \
             replaying this log would make the old limit look sufficient."
        };
        let calm = if found.calm.end - found.calm.start >= 60 * SECOND {
            format!(" ({from} {} {to} {})", self.survey.clock(found.calm.start), self.survey.clock(found.calm.end))
        } else {
            String::new()
        };
        let beyond = if peak > 1.25 * threads as f64 && !self.format.is_in_front() {
            format!(
                " More were in progress than the limit allows, so also check the limit, the number of instances and {format}."
            )
        } else {
            String::new()
        };
        let message = format!(
            "Concurrency in {name} sat at or near the limit of {threads} threads for {} s of {} s. Over a few seconds it \
             averaged up to {peak:.1}, at {}. {effect} \
             Instead, take the rate from the log of a load balancer or proxy in front, and the service times from a quiet \
             period{calm}.{beyond}",
            (found.time / SECOND).min(self.seconds()),
            self.seconds(),
            self.survey.clock(at),
        );
        Some(Warning::new(Code::SaturatedLog, message))
    }

    fn about_waiting(&self) -> Option<Warning> {
        let OptionNames { from, to, .. } = self.names;
        let (name, http2) = (self.format.name(), self.survey.http2);
        let cause = match self.format {
            Format::Json => {
                "If a proxy wrote this log, its durations include any wait for a thread in the server behind it".into()
            }
            format if format.is_in_front() => {
                format!("The durations that {name} logs include any wait for a thread in the server behind it")
            }
            _ if http2 * 100 >= self.survey.used() => format!(
                "Under HTTP/2, which {} used, the duration includes the wait for a thread",
                counted(http2, "request")
            ),
            _ => return None,
        };
        let other = if self.format.is_in_front() { ", or fit the server's own log" } else { "" };
        let message = format!(
            "{cause}. They are service times only while that server is quiet: pick such a period with {from} and {to}{other}."
        );
        Some(Warning::new(Code::IncludesWaiting, message))
    }

    fn about_rejections(&self) -> Option<Warning> {
        let OptionNames { from, to, .. } = self.names;
        let failures = [
            (self.survey.rejected, "Turned away or not answered", "the rate but not the service times"),
            (self.survey.cut_short, "Cut short by a timeout or the client", "the rate and the service times"),
        ];
        let seen = failures.iter().filter(|(count, ..)| *count > 0);
        let sentences: String = seen
            .map(|(count, what, towards)| format!("{what}: {}, counted in {towards}. ", counted(*count, "request")))
            .collect();
        let message = format!(
            "{sentences}If the server was overloaded, clients' retries are in the rate too. Pick a period without failures \
             with {from} and {to}."
        );
        let all = self.survey.rejected + self.survey.cut_short;
        (all * 100 >= self.survey.used()).then(|| Warning::new(Code::LoggedFailures, message))
    }

    fn about_units(&self) -> Option<Warning> {
        let OptionNames { format, pattern, field, .. } = self.names;
        let (mean, median, grain) =
            (self.all_durations.mean(), self.all_durations.observed().at(0.5), self.survey.duration_grain);
        let other_version = match self.format {
            Format::Tomcat9 if grain == MILLISECOND && median > 5e6 => {
                Some(format!("microseconds, use {format} tomcat10"))
            }
            Format::Cosminexus if grain == MILLISECOND && median > 5e6 => {
                Some(format!("microseconds, write %{{us}}T for %D in {pattern}"))
            }
            Format::Tomcat10 if grain == 1 && mean < 1e3 => Some(format!("milliseconds, use {format} tomcat9")),
            Format::Json | Format::Caddy
                if median > 5e6 || self.format == Format::Json && mean > 0.0 && mean < 200.0 =>
            {
                Some(format!("another unit, name it like {field} duration=KEY:ms"))
            }
            _ => None,
        };
        if let Some(advice) = other_version {
            let message =
                format!("The mean duration reads as {} ms. If this server logs {advice}.", significant(mean / 1e3, 3));
            return Some(Warning::new(Code::UnlikelyUnit, message));
        }
        let unit = if grain == SECOND { "seconds" } else { "milliseconds" };
        let advice = match self.format {
            Format::Tomcat9 | Format::Tomcat10 | Format::Httpd | Format::Cosminexus if grain == SECOND => {
                "Log a finer unit, such as %D"
            }
            Format::Httpd | Format::Tomcat10 => "Log microseconds with %D",
            format if format.is_in_front() => "Fit a log with a finer unit, such as the server's own",
            _ => "Fit a log with a finer unit",
        };
        let message = format!(
            "The log cuts durations down to whole {unit}, and their mean is only {} ms, so the service times are too short. \
             {advice}.",
            significant(mean / 1e3, 3)
        );
        (grain > 1 && mean < 5.0 * grain as f64).then(|| Warning::new(Code::CoarseDurations, message))
    }

    fn about_size(&self) -> Option<Warning> {
        let (used, quiet) = (self.survey.used(), self.types.iter().map(|kind| kind.quiet.count).sum::<u64>());
        // Durations in the wrong unit move the arrivals, and so make up levels.
        let has_levels = self.has_several_levels() && self.about_units().is_none();
        let (count, which) =
            if used < ENOUGH_SAMPLES || !has_levels { (used, "in the log") } else { (quiet, "from a quiet time") };
        let message = format!(
            "The fit rests on only {} {which}, which says little about the slowest 1%. Fit a longer log before sizing for p99.",
            counted(count, "request")
        );
        (count < ENOUGH_SAMPLES).then(|| Warning::new(Code::FewRequests, message))
    }

    fn about_bursts(&self) -> Option<Warning> {
        let OptionNames { trace, .. } = self.names;
        let message = format!(
            "The arrivals come in bursts (cv {:.1}), which a rate and a cv describe only roughly. Write them out with {trace}, \
             and size against the replay too.",
            self.arrivals.cv
        );
        (self.arrivals.cv >= 2.0).then(|| Warning::new(Code::BurstyArrivals, message))
    }
}
