//! `threadsim sweep`.

use super::{
    Reply, console,
    delivery::{self, Delivery, SUMMARY},
    journal::{Header, Journal, PARTIAL, POINTS, Shard},
    options::StudyOptions,
    progress::Bar,
};
use crate::{
    error::{Error, Result},
    report::Answer,
    study::{OverviewBuilder, Sweep},
};
use std::{
    fs,
    io::Write,
    path::Path,
    sync::{Mutex, PoisonError},
};

/// Run every combination in [sweep], for each variant, and plot latency and rejections
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim sweep scenario.toml --set 'sweep.run.load=[0.5, 1.0, 1.5]'")]
pub(super) struct Args {
    #[command(flatten)]
    study: StudyOptions,
    /// Keep the points that an interrupted sweep left in the result folder
    #[arg(long)]
    resume: bool,
    /// Run only part I of N (I from 0), for `merge` to join
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub(super) fn execute(mut args: Args) -> Result<Reply> {
    let mut scenario = delivery::load(&args.study)?;
    if let Some(name) = &args.study.scenario.variant {
        scenario.keep_only_variant(name);
    }
    let (sweep, shard) = (Sweep::plan(&scenario)?, args.shard.unwrap_or(Shard::WHOLE));
    let mut indexes = shard.points(sweep.len());
    sweep.check(&indexes)?;
    let header = Header::new(&scenario, args.study.max_in_flight, delivery::stem(&args.study.scenario.file), shard)?;
    if shard != Shard::WHOLE {
        let own_folder =
            Path::new("output").join(&header.stem).join(format!("sweep-{}-of-{}", shard.index, shard.count));
        args.study.output.out.get_or_insert(own_folder);
    }
    let delivery = Delivery::open(&args.study, scenario, "sweep", Bar::counting("points"))?;

    let partial = delivery.folder.path().join(PARTIAL);
    let earlier = if args.resume { resume(delivery.folder.path(), &header, indexes.len())? } else { None };
    let journal = earlier.map_or_else(|| Journal::create(&partial, header.clone()), Ok)?;
    indexes.retain(|&index| !journal.has(index));
    let journal = Mutex::new(journal);
    sweep.run(delivery.lab(), &indexes, |index, point| {
        journal.lock().unwrap_or_else(PoisonError::into_inner).append(index, point)
    })?;
    publish(delivery, &sweep, &header, &[journal.into_inner().unwrap_or_else(PoisonError::into_inner)])?;
    fs::remove_file(&partial).map_err(|why| Error::unwritable(&partial, why))?;
    Ok(Reply::Done)
}

/// The journal that an earlier run of the same sweep left, finished or not.
fn resume(folder: &Path, header: &Header, points: usize) -> Result<Option<Journal>> {
    let partial = folder.join(PARTIAL);
    let Some(path) = [partial.clone(), folder.join(POINTS)].into_iter().find(|path| path.is_file()) else {
        console::note("There is nothing to resume, so the sweep starts afresh.");
        return Ok(None);
    };
    let found = Journal::open(&path)?.header;
    if let Some(why) =
        header.conflict(&found).or((found.shard != header.shard).then(|| format!("it is shard {}", found.shard)))
    {
        let cause = format!("cannot resume the sweep in {}: {why}", folder.display());
        return Err(Error::input(cause).fix("undo the change, or leave out --resume to start afresh"));
    }
    if path != partial {
        fs::copy(&path, &partial).map_err(|why| Error::unwritable(&partial, why))?;
    }
    let journal = Journal::open(&partial)?;
    console::note(&format!("Resuming with {} of {points} points done.", journal.len()));
    Ok(Some(journal))
}

/// Writes the result from the journals of all shards in order, or from a single one. It holds one point at a time.
pub(super) fn publish(mut delivery: Delivery, sweep: &Sweep, header: &Header, journals: &[Journal]) -> Result<()> {
    let indexes = header.shard.points(sweep.len());
    let points = || indexes.iter().map(|&index| (index, &journals[index % journals.len()]));
    delivery.folder.add_with(POINTS, |out| Journal::write_in_order(out, header, points()))?;
    let mut overview = OverviewBuilder::new(sweep);
    delivery.folder.add_with(SUMMARY, |out| {
        out.write_all(b"{\n  \"points\": [")?;
        for (place, (index, journal)) in points().enumerate() {
            let point = journal.point(index)?;
            let indented = console::json(&point).trim_end().replace('\n', "\n    ");
            write!(out, "{}\n    {indented}", if place == 0 { "" } else { "," })?;
            overview.add(index, point);
        }
        out.write_all(b"\n  ]\n}\n")
    })?;
    if header.shard != Shard::WHOLE {
        return delivery.finish(None, &overview.warnings());
    }
    let overview = overview.finish()?;
    delivery.finish(Some(Answer::Sweep(&overview)), &overview.warnings)
}
