//! Every command in the README and the docs runs as it is written.
#![cfg(unix)]

use crate::support::{Sandbox, project};
use std::{fs, path::Path, process::Command};

/// Runs a page's `sh` blocks in order in one folder, and returns how many there were. A `toml` block that
/// begins with `# FILE` is saved there first, and one that begins with `# add to FILE` is appended.
/// Commands that build, install or take minutes are in `bash` blocks, and `.ci/run` runs those.
fn follow(page: &Path) -> usize {
    let (sandbox, text) = (Sandbox::new(), fs::read_to_string(page).unwrap());
    fs::create_dir(sandbox.path("tests")).unwrap();
    for shipped in ["scenarios", "tests/fixtures"] {
        std::os::unix::fs::symlink(project(shipped), sandbox.path(shipped)).unwrap();
    }
    let binaries = Path::new(env!("CARGO_BIN_EXE_threadsim")).parent().unwrap();
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut count = 0;
    for (language, body) in text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        let heading = body.lines().next().unwrap_or("").strip_prefix("# ").filter(|name| name.ends_with(".toml"));
        match (language, heading.map(|heading| heading.strip_prefix("add to ").ok_or(heading))) {
            ("toml", Some(Ok(name))) => sandbox.write(name, format!("{}\n{body}\n", sandbox.read(name))),
            ("toml", Some(Err(name))) => sandbox.write(name, format!("{body}\n")),
            ("sh", _) => {
                let output = Command::new("sh")
                    .args(["-ec", body])
                    .current_dir(sandbox.path(""))
                    .env("PATH", &path)
                    .output()
                    .unwrap();
                assert!(
                    output.status.success(),
                    "{}:\n{body}\n{}",
                    page.display(),
                    String::from_utf8_lossy(&output.stderr)
                );
                count += 1;
            }
            _ => {}
        }
    }
    count
}

#[test]
#[ignore = "runs the manual's studies at full size, which takes up to a minute"]
fn every_page_can_be_followed() {
    let pages = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path()).chain([project("README.md")]);
    let blocks: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = pages.map(|page| scope.spawn(move || follow(&page))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert!(blocks >= 20, "only {blocks} blocks were found");
}
