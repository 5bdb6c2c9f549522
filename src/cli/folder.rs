//! A result folder. It replaces and removes only files that threadsim wrote there.

use super::files::Draft;
use crate::{
    error::{Error, Result},
    report::OutputFile,
};
use std::{
    collections::BTreeSet,
    fs, io,
    path::{Component, Path, PathBuf},
};

/// Lists the files that are ours, one to a line.
const MANIFEST: &str = ".threadsim-files";

/// New results wait as drafts until all are written, so a failure leaves the earlier ones whole.
pub(super) struct Folder {
    path: PathBuf,
    earlier: BTreeSet<String>,
    drafts: Vec<(String, Draft)>,
}

impl Folder {
    /// Fails before any work is done if the folder cannot be written, or one of `expected` is not ours to replace.
    pub fn open(path: &Path, expected: &[&str]) -> Result<Self> {
        Draft::begin(&path.join(MANIFEST), true).map_err(|_| match fs::create_dir_all(path) {
            Err(why) => Error::unwritable(path, why),
            Ok(()) => Error::unwritable(path, "no file can be made in it"),
        })?;
        let listed = fs::read_to_string(path.join(MANIFEST)).unwrap_or_default();
        let is_inside = |name: &&str| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let folder = Self {
            path: path.into(),
            earlier: listed.lines().filter(is_inside).map(String::from).collect(),
            drafts: Vec::new(),
        };
        expected.iter().try_for_each(|name| folder.check_is_ours(name))?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    fn check_is_ours(&self, name: &str) -> Result<()> {
        let path = self.path.join(name);
        if path.symlink_metadata().is_ok() && !self.earlier.contains(name) {
            let cause = format!("{} would be replaced, but threadsim did not write it", path.display());
            return Err(Error::input(cause).fix("choose another folder with --out, or move that file away"));
        }
        Ok(())
    }

    /// Writes the draft of one file.
    pub fn add_with(&mut self, name: &str, write: impl FnOnce(&mut Draft) -> io::Result<()>) -> Result<()> {
        self.check_is_ours(name)?;
        let mut draft = Draft::begin(&self.path.join(name), true)?;
        write(&mut draft)
            .and_then(|()| io::Write::flush(&mut draft))
            .map_err(|why| Error::unwritable(draft.path(), why))?;
        self.drafts.push((name.into(), draft));
        Ok(())
    }

    pub fn add(&mut self, name: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.add_with(name, |draft| io::Write::write_all(draft, bytes.as_ref()))
    }

    pub fn add_all(&mut self, files: Vec<OutputFile>) -> Result<()> {
        files.into_iter().try_for_each(|file| self.add(&file.name, file.bytes))
    }

    /// Puts the drafts in place, and removes what is left of the earlier result.
    pub fn commit(self) -> Result<()> {
        let Self { path, earlier, drafts } = self;
        let names: BTreeSet<String> = drafts.iter().map(|(name, _)| name.clone()).collect();
        let list = |names: &mut dyn Iterator<Item = &String>| {
            Draft::begin(&path.join(MANIFEST), true)?
                .finish(names.flat_map(|name| [name, "\n"]).collect::<String>().as_bytes())
        };
        // Both old and new are ours until the old are gone, wherever this is interrupted.
        list(&mut names.union(&earlier))?;
        drafts.into_iter().try_for_each(|(_, draft)| draft.finish(&[]))?;
        for stale in earlier.difference(&names).map(|name| path.join(name)).filter(|stale| stale.is_file()) {
            fs::remove_file(&stale).map_err(|why| Error::unwritable(&stale, why))?;
        }
        list(&mut names.iter())
    }
}
