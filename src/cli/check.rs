//! `threadsim check`.

use super::{
    Reply, console,
    options::{ScenarioOptions, UnusedOptions},
};
use crate::{error::Result, report, study};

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
    let layout = study::check(&args.scenario.load()?)?;
    if args.json {
        console::print_raw(console::json(&layout).as_bytes())?;
    } else {
        console::print(&report::check_text(&layout))?;
    }
    console::warnings(&layout.warnings);
    Ok(Reply::Done)
}
