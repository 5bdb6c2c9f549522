//! `threadsim fit`.

use super::{
    Reply, console,
    files::{Draft, keep_apart},
    folder::Folder,
    logs::LogOptions,
    manifest::Kind,
    output::{SUMMARY, stem},
};
use crate::{
    error::{Error, Result},
    fit::{Base, Fit},
    logs::{Format, LogFile},
    report::shell_word,
    study::to_json,
};
use std::path::{Path, PathBuf};

/// Write a scenario with the request types, service times and rate of an access log
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  threadsim fit access.log* --format tomcat10 --threads 200 --out site.toml
  threadsim fit access.log --format tomcat10 --base limits.toml --busy cpu=0.21 --busy db=1.09 --out site.toml
  threadsim fit access.log --format httpd --pattern '%h %t "%r" %>s %D' --base limits.toml --out site.toml"#)]
pub(super) struct Args {
    /// The logs, plain or gzipped, in any order
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// What wrote them
    #[arg(long, ignore_case = true)]
    format: Format,
    #[command(flatten)]
    reading: LogOptions,
    /// Add the traffic to this scenario, such as one from `import`
    #[arg(long, value_name = "FILE")]
    base: Option<PathBuf>,
    /// Also write the arrivals as a trace for replay
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The scenario to write. The plots go to output/STEM/fit beside it
    #[arg(long, value_name = "FILE", default_value = "scenario.toml")]
    out: PathBuf,
    /// Replace the scenario and the trace if they exist
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Skip the plots
    #[arg(long)]
    no_plots: bool,
    /// Accepted as by the other commands. A log is read by one thread.
    #[arg(long, hide = true)]
    jobs: Option<u16>,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let options = args.reading.for_format(args.format, args.trace.is_some())?;
    let logs = args.logs.iter().map(|path| LogFile::find(path)).collect::<Result<_>>()?;
    let base = args.base.as_deref().map(Base::load).transpose()?.unwrap_or_default();
    keep_apart(&args.logs, &[Some(&args.out), args.trace.as_ref()].into_iter().flatten().collect::<Vec<_>>())?;
    keep_apart(args.base.as_slice(), args.trace.as_ref().as_slice())?;
    let scenario_draft = Draft::begin(&args.out, args.force)?;
    let trace_draft = args.trace.as_deref().map(|path| Draft::begin(path, args.force)).transpose()?;
    let beside = args.out.parent().unwrap_or(Path::new(""));
    let folder_path = beside.join("output").join(stem(&args.out)).join("fit");
    let mut folder = Folder::open(&folder_path, Kind::Fit, &[&args.logs, args.base.as_slice()].concat())?;
    folder.expect(SUMMARY)?;

    let mut fit = Fit::of(logs, &options, &base)?;
    let scenario = fit.scenario(&base, &args.out)?;
    let overview = fit.overview();
    let json = to_json(&overview);
    folder.add(SUMMARY, &json)?;
    if !args.no_plots {
        folder.add_all(fit.plots()?)?;
    }
    if let Some(mut draft) = trace_draft {
        fit.write_trace(&mut draft).map_err(|why| Error::unwritable(draft.path(), why))?;
        draft.finish(b"")?;
    }
    scenario_draft.finish(scenario.as_bytes())?;
    folder.commit()?;

    if args.json { console::print_raw(json.as_bytes()) } else { console::print(&overview.text()) }?;
    console::warnings(&fit.warnings);
    let out = shell_word(&args.out.to_string_lossy());
    console::note(&format!("Wrote {out} and {}.", folder_path.display()));
    if let Some(trace) = &args.trace {
        console::note(&format!(
            "To replay {}, name it as trace in [traffic.logged], in place of rate, cv and profile.",
            trace.display()
        ));
    }
    let questions: String = fit.questions(&base).iter().map(|value| format!(" --set {}", shell_word(value))).collect();
    if fit.has_several_levels() {
        console::note(&format!(
            "To find where the server saturates from these levels of load: threadsim calibrate {out}"
        ));
    } else if options.busy.is_empty() {
        console::note(
            "One level of load cannot show where the server saturates. To go beyond it, give the base its cores and pools, \
             and add --busy cpu=CORES --busy POOL=SLOTS.",
        );
    }
    console::note(&format!("Next, with a target of your own: threadsim size {out}{questions}"));
    Ok(Reply::Done)
}
