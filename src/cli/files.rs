//! Files that appear whole or not at all.

use crate::error::{Error, Result};
use std::{
    fs,
    io::{self, BufWriter, Write},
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
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // `File::create_new` gives the usual permissions, where a temporary file would be private.
        let file = fs::create_dir_all(folder)
            .and_then(|()| {
                tempfile::Builder::new().prefix(".threadsim-").make_in(folder, |at| fs::File::create_new(at))
            })
            .map_err(|why| Error::unwritable(path, why))?;
        Ok(Self { file: BufWriter::new(file), path: path.into(), replace })
    }

    pub fn path(&self) -> &Path {
        &self.path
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

/// Refuses outputs that are also inputs, or each other: not even `--force` may lose those.
pub(super) fn keep_apart(inputs: &[PathBuf], outputs: &[&PathBuf]) -> Result<()> {
    let place = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    for (index, &output) in outputs.iter().enumerate() {
        if inputs.iter().chain(outputs[..index].iter().copied()).any(|other| place(other) == place(output)) {
            let cause = format!("{} would be written over, but this command also needs it", output.display());
            return Err(Error::input(cause).fix("give the output another name"));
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
