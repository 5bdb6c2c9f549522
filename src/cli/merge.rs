//! `threadsim merge`.

use super::{
    Reply,
    delivery::{self, Delivery, SCENARIO},
    journal::{self, Header, Journal, POINTS, Shard},
    options::OutputOptions,
    progress::Bar,
    sweep::publish,
};
use crate::{
    error::{Error, Result, list},
    scenario::Scenario,
    study::Sweep,
};
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

/// Join the folders that `sweep --shard` wrote into the whole sweep
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim merge output/scenario/sweep-0-of-2 output/scenario/sweep-1-of-2")]
pub(super) struct Args {
    /// One folder for each shard, in any order
    #[arg(required = true, value_name = "DIR")]
    folders: Vec<PathBuf>,
    #[command(flatten)]
    output: OutputOptions,
}

pub(super) fn execute(mut args: Args) -> Result<Reply> {
    args.output.start_workers()?;
    let shards = gather(&args.folders)?;
    let (first_folder, first) = &shards[0];
    let stem = delivery::stem(Path::new(&format!("{}.toml", first.header.stem)));
    let header = Header { shard: Shard::WHOLE, stem, ..first.header.clone() };
    let scenario = saved_scenario(first_folder, &header)?;
    let sweep = Sweep::plan(&scenario)?;
    for (folder, journal) in &shards {
        let shard = journal.header.shard;
        if let Some(index) = shard.points(sweep.len()).into_iter().find(|&index| !journal.has(index)) {
            let cause = format!("{} is damaged: it lacks point {index}", folder.join(POINTS).display());
            return Err(Error::input(cause).fix(format!("run `sweep --shard {shard} --resume` there again")));
        }
    }
    args.output.out.get_or_insert_with(|| Path::new("output").join(&header.stem).join("merge"));
    let files_of = |folder: &PathBuf| [folder.join(POINTS), folder.join(SCENARIO)];
    let mut inputs = delivery::scenario_files(&first_folder.join(SCENARIO), &scenario);
    inputs.extend(args.folders.iter().flat_map(files_of));
    let delivery = Delivery::open_for(
        &args.output,
        header.max_in_flight,
        scenario,
        inputs,
        &header.stem,
        "sweep",
        Bar::counting("points"),
    )?;
    publish(delivery, &sweep, &header, &shards.into_iter().map(|(_, journal)| journal).collect::<Vec<_>>())?;
    Ok(Reply::Done)
}

/// Each shard of one sweep exactly once, in order.
fn gather(folders: &[PathBuf]) -> Result<Vec<(&PathBuf, Journal)>> {
    let mut shards: BTreeMap<usize, (&PathBuf, Journal)> = BTreeMap::new();
    for folder in folders {
        if !folder.join(POINTS).is_file() {
            let cause = format!("{} holds no finished shard", folder.display());
            return Err(
                Error::input(cause).fix("name the folders that `sweep --shard` wrote, and finish any with --resume")
            );
        }
        let journal = Journal::open(&folder.join(POINTS))?;
        let shard = journal.header.shard;
        if let Some((first_folder, Journal { header: first, .. })) = shards.values().next() {
            let other_split = (first.shard.count != shard.count)
                .then(|| format!("it is one of {} shards, not {}", shard.count, first.shard.count));
            if let Some(why) = first.conflict(&journal.header).or(other_split) {
                let cause =
                    format!("{} is foreign to the sweep in {}: {why}", folder.display(), first_folder.display());
                return Err(Error::input(cause).fix("run every shard with the same scenario, flags and version"));
            }
        }
        if let Some((earlier, _)) = shards.insert(shard.index, (folder, journal)) {
            let cause = format!("shard {shard} is repeated, in {} and in {}", earlier.display(), folder.display());
            return Err(Error::input(cause).fix("name each shard once"));
        }
    }
    let count = shards.values().next().map_or(0, |(_, journal)| journal.header.shard.count);
    let missing: Vec<String> = (0..count)
        .filter(|index| !shards.contains_key(index))
        .take(1000)
        .map(|index| format!("{index}/{count}"))
        .collect();
    if !missing.is_empty() {
        return Err(Error::input(format!("shards are missing: {}", list(&missing, 10)))
            .fix("run each with `sweep --shard`, and name its folder too"));
    }
    if shards.len() != count {
        return Err(Error::input("a shard's number is beyond the number of shards").fix("run that shard again"));
    }
    Ok(shards.into_values().collect())
}

/// The scenario that a shard saved, if it is still the one that was run.
fn saved_scenario(folder: &Path, header: &Header) -> Result<Scenario> {
    let path = folder.join(SCENARIO);
    let scenario = Scenario::load(&path)?;
    let bytes = fs::read(&path).map_err(|why| Error::unreadable(&path, why))?;
    if journal::fingerprint(&bytes, scenario.portable().1.iter().map(|(_, trace)| trace))? != header.fingerprint {
        let cause = format!("{} or one of its traces has changed since the shard was run", path.display());
        return Err(Error::input(cause).fix("restore it, or run that shard again"));
    }
    Ok(scenario)
}
