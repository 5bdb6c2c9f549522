//! `threadsim completions`.

use super::{Cli, Reply, console};
use crate::error::Result;
use clap::CommandFactory;

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(threadsim completions bash)")]
pub(super) struct Args {
    /// The shell to write it for
    shell: clap_complete::Shell,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "threadsim", &mut script);
    console::print_raw(&script[..])?;
    Ok(Reply::Done)
}
