//! `threadsim export`.

use super::{
    Reply, console,
    folder::Folder,
    manifest::Kind,
    options::{ScenarioOptions, UnusedOptions},
    output::{SUMMARY, scenario_files, stem},
};
use crate::{
    config::export::{Export, Target},
    error::Result,
    study::to_json,
};
use std::path::{Path, PathBuf};

/// Write a scenario's limits as configuration to paste
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim export output/site/size/sized.toml --to tomcat --out rollout")]
pub(super) struct Args {
    #[command(flatten)]
    scenario: ScenarioOptions,
    /// The server to configure
    #[arg(long, value_name = "SERVER", ignore_case = true)]
    to: Target,
    /// The folder to write [default: output/STEM/export]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    _unused: UnusedOptions,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    let scenario = args.scenario.load()?;
    let export = Export::of(&scenario, args.to)?;
    let json = to_json(&export);
    let path = args.out.unwrap_or_else(|| Path::new("output").join(stem(&args.scenario.file)).join("export"));
    let mut folder = Folder::open(&path, Kind::Export, &scenario_files(&args.scenario.file, &scenario))?;
    export.files.iter().try_for_each(|file| folder.add(&file.name, &file.text))?;
    folder.add(SUMMARY, &json)?;
    folder.commit()?;

    if args.json { console::print_raw(json.as_bytes()) } else { console::print(&export.text()) }?;
    console::warnings(&export.warnings);
    console::note(&format!("Wrote {}.", path.display()));
    Ok(Reply::Done)
}
