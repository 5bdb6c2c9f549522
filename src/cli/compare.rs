//! `threadsim compare`.

use super::{
    Reply,
    options::StudyOptions,
    output::{self, StudyOutput},
    progress::Bar,
};
use crate::{error::Result, report::Answer, study};

/// Run a scenario's variants on identical requests, and say how they differ
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim compare scenario.toml --sharing")]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyOptions,
    /// Compare shared schedule queues (every alias on) with separate ones, in place of the variants
    #[arg(long)]
    sharing: bool,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let command = if args.sharing { "compare --sharing" } else { "compare" };
    let output = StudyOutput::open(&args.study, output::load(&args.study)?, command, Bar::counting("replications"))?;
    let compare = if args.sharing { study::compare_sharing } else { study::compare };
    let comparison = compare(&output.runner(), &output.scenario)?;
    output.deliver(Answer::Compare(&comparison), &comparison, &comparison.all_warnings())?;
    Ok(Reply::Done)
}
