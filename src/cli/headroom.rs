//! `threadsim headroom`.

use super::{
    Reply,
    delivery::{self, Delivery},
    options::StudyOptions,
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
    let delivery = Delivery::open(&args.study, delivery::load(&args.study)?, "headroom", Bar::searching())?;
    let headroom = study::headroom(delivery.lab(), &delivery.scenario)?;
    delivery.deliver(
        Answer::Headroom(&headroom),
        &headroom,
        headroom.warnings.iter().chain(&headroom.result.warnings),
    )?;
    Ok(if headroom.load.is_some() { Reply::Done } else { Reply::No })
}
