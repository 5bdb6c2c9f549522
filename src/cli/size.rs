//! `threadsim size`.

use super::{
    Reply,
    options::StudyOptions,
    output::{self, StudyOutput},
    progress::Bar,
};
use crate::{config, error::Result, report::Answer, study};

const SIZED: &str = "sized.toml";

/// Find the cheapest settings in [size] that meet every SLO
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim size scenario.toml --set slos.all.p99=300ms")]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyOptions,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let mut output = StudyOutput::open(&args.study, output::load(&args.study)?, "size", Bar::searching())?;
    output.folder.expect(SIZED)?;
    let (sizing, sized) = study::size(&output.runner(), &output.scenario)?;
    if sizing.feasible {
        output.folder.add(SIZED, sized.portable().text)?;
        output.cover.fragments = config::fragments(&output.scenario, &sized);
    }
    output.deliver(Answer::Size(&sizing), &sizing, &sizing.all_warnings())?;
    Ok(if sizing.feasible { Reply::Done } else { Reply::No })
}
