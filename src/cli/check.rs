//! `threadsim check`.

use super::{
    Reply, console,
    options::{ScenarioOptions, UnusedOptions},
    wording,
};
use crate::{
    error::{Remedy, Result},
    report,
    study::{self, to_json},
    warning::Code,
};

/// Validate a scenario, and show its effective limits and shared queues
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim check scenario.toml --set servers.web.max_threads=16")]
pub(super) struct Args {
    #[command(flatten)]
    scenario: ScenarioOptions,
    /// Print the result as JSON in place of the tree
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    _unused: UnusedOptions,
    /// A check writes no files.
    #[arg(long, hide = true)]
    out: Option<std::path::PathBuf>,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let mut layout = study::check(&args.scenario.load()?)?;
    for warning in layout.warnings.iter_mut().filter(|warning| warning.is(Code::NoTraffic)) {
        warning.message = format!("{}{}.", warning.message.trim_end_matches('.'), wording::remedy(Remedy::FitTraffic));
    }
    if args.json {
        console::print_raw(to_json(&layout).as_bytes())?;
    } else {
        console::print(&report::check_text(&layout, "--json"))?;
    }
    console::warnings(&layout.warnings);
    Ok(Reply::Done)
}
