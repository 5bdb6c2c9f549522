//! `threadsim fit`.

use super::{
    Reply, console,
    files::{Draft, keep_apart},
    folder::Folder,
    logs::{self, LogOptions, refuse},
    manifest::Kind,
    output::{SUMMARY, stem},
};
use crate::{
    error::{Error, Result},
    fit::{Base, Fit, traces},
    logs::{Format, LogFile},
    report::{OutputFile, shell_word},
    study::to_json,
    warning::{Code, Warning},
};
use std::path::{Path, PathBuf};

/// Write a scenario with the request types, service times and rate of access logs, load tests or traces
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  threadsim fit access.log* --format tomcat10 --threads 200 --out site.toml
  threadsim fit access.log --format tomcat10 --base limits.toml --busy cpu=0.21 --busy db=1.09 --out site.toml
  threadsim fit access.log --format httpd --pattern '%h %t "%r" %>s %D' --base limits.toml --out site.toml
  kubectl logs deploy/shop | threadsim fit - --format json --field time=ts --field url=path --field duration=took:ms
  threadsim fit spans.jsonl --format otlp --sampled 10% --base limits.toml --out shop.toml"#)]
pub(super) struct Args {
    /// The logs or traces, plain or gzipped, in any order; - is standard input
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

/// What a fit gives, whatever it was fitted to.
struct Fitted {
    scenario: String,
    json: String,
    text: String,
    plots: Vec<OutputFile>,
    warnings: Vec<Warning>,
    /// What to do next.
    notes: Vec<String>,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let base = args.base.as_deref().map(Base::load).transpose()?.unwrap_or_default();
    keep_apart(&args.logs, &[Some(&args.out), args.trace.as_ref()].into_iter().flatten().collect::<Vec<_>>())?;
    keep_apart(args.base.as_slice(), args.trace.as_ref().as_slice())?;
    let logs = logs::find(&args.logs)?;
    let scenario_draft = Draft::begin(&args.out, args.force)?;
    let mut trace_draft = args.trace.as_deref().map(|path| Draft::begin(path, args.force)).transpose()?;
    let beside = args.out.parent().unwrap_or(Path::new(""));
    let folder_path = beside.join("output").join(stem(&args.out)).join("fit");
    let mut folder = Folder::open(&folder_path, Kind::Fit, &[&args.logs, args.base.as_slice()].concat())?;
    folder.expect(SUMMARY)?;

    let out = shell_word(&args.out.to_string_lossy());
    let fitted = match args.format.is_of_traces() {
        true => fit_traces(&args, &logs, &base, &out)?,
        false => fit_logs(&args, logs, &base, &out, trace_draft.as_mut())?,
    };
    folder.add(SUMMARY, &fitted.json)?;
    folder.add_all(fitted.plots)?;
    trace_draft.map(|draft| draft.finish(b"")).transpose()?;
    scenario_draft.finish(fitted.scenario.as_bytes())?;
    folder.commit()?;

    if args.json { console::print_raw(fitted.json.as_bytes()) } else { console::print(&fitted.text) }?;
    console::warnings(&fitted.warnings);
    console::note(&format!("Wrote {out} and {}.", folder_path.display()));
    fitted.notes.iter().for_each(|note| console::note(note));
    Ok(Reply::Done)
}

fn fit_traces(args: &Args, files: &[LogFile], base: &Base, out: &str) -> Result<Fitted> {
    refuse(args.format, &[("--trace", args.trace.is_some())])?;
    let mut fit = traces::Fit::of(files, args.reading.for_traces(args.format)?, base)?;
    let scenario = fit.scenario(base, &args.out);
    let overview = fit.overview();
    let plots = if args.no_plots { Vec::new() } else { fit.plots()? };
    let notes = vec![format!("Next, to see it at twice the load: threadsim run {out} --set run.load=2")];
    Ok(Fitted { scenario, json: to_json(&overview), text: overview.text(), plots, warnings: fit.warnings, notes })
}

fn fit_logs(args: &Args, logs: Vec<LogFile>, base: &Base, out: &str, trace: Option<&mut Draft>) -> Result<Fitted> {
    let options = args.reading.for_format(args.format, trace.is_some())?;
    let mut fit = Fit::of(logs, &options, base)?;
    let (scenario, mut notes) = (fit.scenario(base, &args.out)?, Vec::new());
    if let Some(draft) = trace {
        fit.write_trace(&mut *draft).map_err(|why| Error::unwritable(draft.path(), why))?;
        let trace = draft.path().display();
        notes.push(format!(
            "To replay {trace}, name it as trace in [traffic.logged], in place of the other keys but mix."
        ));
    }
    if fit.has_several_levels() {
        notes.push(format!("To find where the server saturates from these levels of load: threadsim calibrate {out}"));
    } else if options.busy.is_empty() {
        notes.push(
            "One level of load cannot show where the server saturates. To go beyond it, give the base its cores and pools, \
             and add --busy cpu=CORES --busy POOL=SLOTS."
                .into(),
        );
    }
    notes.extend(fit.about_peak());
    let questions = fit.questions(base);
    let target = if questions.iter().any(|it| it.starts_with("slos.")) { ", with a target of your own" } else { "" };
    let flags: String = questions.iter().map(|value| format!(" --set {}", shell_word(value))).collect();
    if fit.warnings.iter().any(|warning| warning.is(Code::UnlikelyUnit)) {
        notes.push("Check the unit of the durations first: see warning[unlikely_unit].".into());
    } else if fit.warnings.iter().any(|warning| warning.is(Code::SaturatedLog)) {
        notes.push(
            "These service times include waiting, so fit a quieter log first: see warning[saturated_log].".into(),
        );
    }
    notes.push(format!("Next{target}: threadsim size {out}{flags}"));
    let (overview, plots) = (fit.overview(), if args.no_plots { Vec::new() } else { fit.plots()? });
    Ok(Fitted { scenario, json: to_json(&overview), text: overview.text(), plots, warnings: fit.warnings, notes })
}
