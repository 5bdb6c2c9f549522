//! Files that appear whole or not at all.

use crate::{
    error::{Error, Result},
    units::hash,
};
use std::{
    fs,
    io::{self, BufWriter, Read, Seek, Write},
    path::{Path, PathBuf},
};
use tempfile::NamedTempFile;

/// A file being written beside its destination. Dropping it leaves the destination as it was.
pub(super) struct Draft {
    file: BufWriter<NamedTempFile>,
    path: PathBuf,
    replace: bool,
}

impl Draft {
    /// Fails now, before any work is done, if `path` cannot be written, or exists and may not be replaced.
    pub fn begin(path: &Path, replace: bool) -> Result<Self> {
        if !replace && path.symlink_metadata().is_ok() {
            let cause = format!("{} exists already", path.display());
            return Err(Error::input(cause).fix("choose another name, or add --force to replace it"));
        }
        if path.exists() && !path.is_file() {
            return Err(Error::unwritable(path, "it is not an ordinary file"));
        }
        let folder = folder_of(path);
        let prefix = format!(".threadsim-{:016x}-", hash(path.file_name().unwrap_or_default().as_encoded_bytes()));
        clear_abandoned(folder, &prefix);
        // `File::create_new` gives the usual permissions, where a temporary file would be private.
        let file = fs::create_dir_all(folder)
            .and_then(|()| tempfile::Builder::new().prefix(&prefix).make_in(folder, |at| fs::File::create_new(at)))
            .map_err(|why| Error::unwritable(path, why))?;
        // The lock shows that the draft is in use. Where there are no locks, no draft is cleared.
        _ = file.as_file().try_lock();
        Ok(Self { file: BufWriter::new(file), path: path.into(), replace })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads back all that was written. Nothing may be added afterwards.
    pub fn written(&mut self) -> io::Result<impl Read> {
        self.file.rewind()?;
        Ok(self.file.get_ref().as_file())
    }

    /// Adds `bytes`, then puts the file in its place.
    pub fn finish(mut self, bytes: &[u8]) -> Result<()> {
        let written = self.file.write_all(bytes).and_then(|()| Ok(self.file.into_inner()?));
        let placed = written.and_then(|file| {
            Ok(if self.replace { file.persist(&self.path) } else { file.persist_noclobber(&self.path) }?)
        });
        placed.map(drop).map_err(|why| Error::unwritable(&self.path, why))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Removes the drafts that killed commands left for one destination.
fn clear_abandoned(folder: &Path, prefix: &str) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(prefix)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && fs::File::options().write(true).open(entry.path()).is_ok_and(|file| file.try_lock().is_ok())
        {
            _ = fs::remove_file(entry.path());
        }
    }
}

/// `path`, then each path that its symbolic links lead to, up to the system's limit. The last need not exist.
pub(super) fn links(path: &Path) -> impl Iterator<Item = PathBuf> {
    let resolved = |path: &Path| match (folder_of(path).canonicalize(), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => std::path::absolute(path).unwrap_or_else(|_| path.into()),
    };
    let next = move |link: &PathBuf| Some(resolved(&folder_of(link).join(link.read_link().ok()?)));
    std::iter::successors(Some(resolved(path)), next).take(40)
}

/// Where `path` leads, however it is spelled.
pub(super) fn place(path: &Path) -> PathBuf {
    path.canonicalize().ok().or_else(|| links(path).last()).unwrap_or_else(|| path.into())
}

pub(super) fn needed(output: &Path) -> Error {
    Error::input(format!("{} would be written over, but this command also needs it", output.display()))
}

/// Refuses outputs that are also inputs, or each other: not even `--force` may lose those.
pub(super) fn keep_apart(inputs: &[PathBuf], outputs: &[&PathBuf]) -> Result<()> {
    for (index, &output) in outputs.iter().enumerate() {
        if inputs.iter().chain(outputs[..index].iter().copied()).any(|other| place(other) == place(output)) {
            return Err(needed(output).fix("give the output another name"));
        }
    }
    Ok(())
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
