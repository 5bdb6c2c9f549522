//! `threadsim size`.

use super::{
    Reply,
    delivery::{self, Delivery},
    options::StudyOptions,
    progress::Bar,
};
use crate::{error::Result, interop, report::Answer, study};

const SIZED: &str = "sized.toml";

/// Find the cheapest settings in [size] that meet every SLO
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim size scenario.toml --set slos.all.p99=300ms")]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyOptions,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let mut delivery = Delivery::open(&args.study, delivery::load(&args.study)?, "size", Bar::searching())?;
    delivery.folder.expect(SIZED)?;
    let (sizing, sized) = study::size(delivery.lab(), &delivery.scenario)?;
    if sizing.feasible {
        delivery.folder.add(SIZED, sized.portable().0)?;
        delivery.cover.fragments = interop::fragments(&delivery.scenario, &sized);
    }
    delivery.deliver(
        Answer::Size(&sizing),
        &sizing,
        sizing.warnings.iter().chain(&delivery::by_variant(&sizing.results)),
    )?;
    Ok(if sizing.feasible { Reply::Done } else { Reply::No })
}
