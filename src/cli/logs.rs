//! The flags with which `fit` and `calibrate` read logs.

use super::wording;
use crate::{
    error::{Error, Result},
    fit::{Options, traces},
    logs::{Bound, Format, KeyChoice, LogFile, Period, Reader, host_named},
    scenario::path::read_value,
    units::{Busy, Share},
};
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

const STANDARD_INPUT: &str = "standard input";

#[derive(clap::Args)]
#[group(requires = "logs", multiple = true)]
pub(super) struct LogOptions {
    /// The server's own log pattern [default: common or combined, with the duration last]
    #[arg(long, allow_hyphen_values = true)]
    pattern: Option<String>,
    /// The JSON key that holds the time, url, duration, status or host, such as url=request.uri or duration=took:ms; repeatable
    #[arg(long, value_name = "NAME=KEY")]
    field: Vec<KeyChoice>,
    /// Use only the requests for this host, or this backend of HAProxy; repeatable
    #[arg(long, value_name = "NAME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    host: Vec<String>,
    /// Fit a rate, even where a load test had a fixed set of users
    #[arg(long)]
    open: bool,
    /// The thread limit while the log was written, over all instances in it
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    threads: Option<u32>,
    /// Use the lines from this time on: 2026-04-03T09:30 on the log's clock, or with an offset
    #[arg(long, value_name = "TIME")]
    from: Option<Bound>,
    /// Use the lines before this time
    #[arg(long, value_name = "TIME")]
    to: Option<Bound>,
    /// The mean cores or pool slots in use on an instance during the log, such as cpu=0.21 or db=27%; repeatable
    #[arg(long, value_name = "NAME=MEAN")]
    busy: Vec<String>,
    /// The share of all traces that was recorded, such as 10%, where the spans do not say it
    #[arg(long, value_name = "SHARE", value_parser = share)]
    sampled: Option<f64>,
    /// The most request types, and with traces for each service; rarer URLs are pooled
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u16).range(1..=200))]
    types: u16,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = Share::try_from(read_value(text)).ok().map(|share| share.0);
    share.filter(|share| *share >= 1e-7).ok_or("write a share from 0.00001% to 100%, such as 10% or 0.1")
}

/// The files at `paths`, where `-` is standard input.
pub(super) fn find(paths: &[PathBuf]) -> Result<Vec<LogFile>> {
    let is_input = |path: &&PathBuf| path.as_os_str() == "-";
    if paths.iter().filter(is_input).count() > 1 {
        return Err(Error::input("standard input can be read only once").fix("give - once"));
    }
    paths.iter().map(|path| if is_input(&path) { standard_input() } else { LogFile::find(path) }).collect()
}

/// A log is read several times, so it is copied to a file that has no name and goes with the process.
fn standard_input() -> Result<LogFile> {
    if io::stdin().is_terminal() {
        return Err(Error::input("- reads standard input, which is a terminal").fix("pipe a log in, or name its file"));
    }
    let copied = tempfile::tempfile().and_then(|mut copy| Ok((io::copy(&mut io::stdin().lock(), &mut copy)?, copy)));
    let (size, copy) = copied.map_err(|why| {
        Error::input(format!("cannot copy {STANDARD_INPUT} to a temporary file: {why}"))
            .fix("set TMPDIR to a folder with room for the log, or name the log's file")
    })?;
    Ok(LogFile::of_stream(STANDARD_INPUT, copy, size))
}

/// Refuses the first of `flags` that was given.
pub(super) fn refuse(format: Format, flags: &[(&str, bool)]) -> Result<()> {
    match flags.iter().find(|(_, is_given)| *is_given) {
        Some((flag, _)) => Err(Error::input(format!("{flag} does not apply to the format {}", format.name())).fix(
            if format.is_of_traces() { "remove it; give limits with --base" } else { "remove it, or check --format" },
        )),
        None => Ok(()),
    }
}

impl LogOptions {
    pub fn for_traces(&self, format: Format) -> Result<traces::Options> {
        let (pattern, threads, busy) = (self.pattern.is_some(), self.threads.is_some(), !self.busy.is_empty());
        refuse(format, &[("--pattern", pattern), ("--threads", threads), ("--busy", busy)])?;
        refuse(
            format,
            &[("--field", !self.field.is_empty()), ("--host", !self.host.is_empty()), ("--open", self.open)],
        )?;
        Ok(traces::Options {
            format,
            period: Period { from: self.from, to: self.to },
            sampled: self.sampled,
            max_types: self.types.into(),
            names: wording::LOG_OPTIONS,
            sampled_option: "--sampled",
            base_option: "--base",
        })
    }

    pub fn for_format(&self, format: Format, wants_trace: bool) -> Result<Options> {
        let pattern = self.pattern.is_some() && !format.takes_pattern();
        let field = !self.field.is_empty() && !format.takes_keys();
        refuse(format, &[("--sampled", self.sampled.is_some()), ("--pattern", pattern), ("--field", field)])?;
        let busy = self.busy.iter().map(|given| {
            let refuse = |cause: &str| {
                Error::input(format!("--busy {given}{cause}")).fix("write it like --busy cpu=0.21 or --busy db=27%")
            };
            let (name, value) = given.split_once('=').ok_or_else(|| refuse(" has no value"))?;
            let busy = Busy::try_from(read_value(value)).map_err(|bad| refuse(&format!(": {}", bad.cause)))?;
            Ok((name.trim().into(), busy))
        });
        Ok(Options {
            reader: Reader::new(format, self.pattern.as_deref(), &self.field, wording::LOG_OPTIONS)?,
            period: Period { from: self.from, to: self.to },
            hosts: self.host.iter().map(|host| host_named(host)).collect(),
            wants_open: self.open,
            threads: self.threads,
            busy: busy.collect::<Result<_>>()?,
            max_types: self.types.into(),
            wants_trace,
        })
    }
}
