//! `threadsim headroom`.

use super::{
    Reply,
    options::StudyOptions,
    output::{self, StudyOutput},
    progress::Bar,
};
use crate::{error::Result, report::Answer, study};

/// Find how far run.load can rise before an SLO breaks
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim headroom scenario.toml --set servers.web.max_threads=16")]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyOptions,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let output = StudyOutput::open(&args.study, output::load(&args.study)?, "headroom", Bar::searching())?;
    let headroom = study::headroom(&output.runner(), &output.scenario)?;
    output.deliver(Answer::Headroom(&headroom), &headroom, &headroom.all_warnings())?;
    Ok(if headroom.load.is_some() { Reply::Done } else { Reply::No })
}
