//! `threadsim check`.

use super::{Reply, options::ScenarioOptions};
use crate::error::Result;

/// Validate a scenario, and show its effective limits and shared queues
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim check scenario.toml --set servers.web.max_threads=16")]
pub(super) struct Args {
    #[command(flatten)]
    scenario: ScenarioOptions,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let scenario = args.scenario.load()?;
    scenario.spec().map_err(|fault| scenario.explain(fault))?;
    Ok(Reply::Done)
}
