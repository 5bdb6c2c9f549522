//! The command line: the only place that prints or exits.

mod check;
mod console;
mod files;
mod options;

use crate::error::{ErrorKind, Result};
use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// Simulates thread limits, queues and failures of application servers, with error bars.
#[derive(Parser)]
#[command(name = "threadsim", version, max_term_width = 100)]
#[command(after_help = "Example:\n  threadsim init\n  threadsim run scenario.toml")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Check(check::Args),
}

/// How a command that ran to its end answered.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reply {
    Done,
    No,
}

impl Command {
    fn execute(self) -> Result<Reply> {
        match self {
            Self::Check(args) => check::execute(args),
        }
    }
}

/// Runs the command that the process was given.
pub fn main() -> ExitCode {
    ExitCode::from(match Cli::parse().command.execute() {
        Ok(Reply::Done) => 0,
        Ok(Reply::No) => 1,
        Err(error) => {
            console::error(&error);
            if error.kind() == ErrorKind::Input { 2 } else { 3 }
        }
    })
}
