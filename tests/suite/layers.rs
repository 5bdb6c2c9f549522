//! Imports go one way, and only the command line prints or exits.

use crate::support::project;
use std::{fs, path::Path};

const LAYERS: [&str; 10] =
    ["error", "units", "scenario", "model", "measure", "engine", "study", "report", "interop", "cli"];

/// The code of every file at or below `path`, without its tests.
fn sources(path: &Path) -> Vec<(String, String)> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = fs::read_to_string(path).unwrap();
            vec![(path.display().to_string(), text.split("#[cfg(test)]\nmod tests").next().unwrap().into())]
        }
    }
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    for (index, layer) in LAYERS.iter().enumerate() {
        for (file, code) in sources(&project(&format!("src/{layer}{}", if index == 0 { ".rs" } else { "" }))) {
            for rest in code.split("crate::").skip(1) {
                let import = if rest.starts_with('{') {
                    rest.split("};").next().unwrap()
                } else {
                    rest.split("::").next().unwrap()
                };
                let roots =
                    import.lines().flat_map(|line| line.split(", ")).map(|item| item.trim_start_matches(['{', ' ']));
                for root in roots.map(|item| item.split(|c: char| !c.is_alphabetic()).next().unwrap()) {
                    assert!(!LAYERS[index + 1..].contains(&root), "{file} imports {root}");
                }
            }
            for call in ["println!", "process::exit", "stdout()", "stderr()"] {
                assert!(*layer == "cli" || !code.contains(call), "{file} calls {call}");
            }
        }
    }
}
