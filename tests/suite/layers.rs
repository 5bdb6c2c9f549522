//! Imports go one way, and only the command line prints, exits or knows flags.

use crate::support::project;
use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

const LAYERS: [&str; 16] = [
    "text", "sort", "error", "warning", "units", "scenario", "model", "measure", "engine", "study", "api", "report",
    "logs", "fit", "config", "cli",
];

/// A file's path as a list of modules, and its code without comments and tests.
struct Module {
    path: Vec<String>,
    code: String,
}

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&ending| ending == "rs").map(|_| path.into())),
    }
}

fn modules() -> Vec<Module> {
    let module = |file: PathBuf| {
        let relative = file.strip_prefix(project("src")).unwrap().with_extension("");
        let path = relative.iter().map(|part| part.to_str().unwrap().into()).filter(|part| part != "mod").collect();
        let text = fs::read_to_string(file).unwrap();
        let lines =
            text.lines().take_while(|line| *line != "mod tests {").filter(|line| !line.trim().starts_with("//"));
        Module { path, code: lines.collect::<Vec<_>>().join("\n") }
    };
    let all = files(&project("src")).into_iter().map(module);
    all.filter(|module| !["lib", "main"].contains(&&*module.path[0])).collect()
}

/// The paths that the `use` tree or the path at the start of `code` names.
fn paths(code: &mut &str) -> Vec<Vec<String>> {
    *code = code.trim_start();
    if let Some(inside) = code.strip_prefix('{') {
        *code = inside;
        let mut found = Vec::new();
        while !code.starts_with('}') {
            found.extend(paths(code));
            *code = code[code.find([',', '}']).unwrap()..].trim_start_matches([',', ' ', '\n']);
        }
        *code = &code[1..];
        return found;
    }
    let (name, rest) = code.split_at(code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap());
    *code = rest.strip_prefix("::").unwrap_or(rest);
    let tails = if rest.starts_with("::") { paths(code) } else { vec![Vec::new()] };
    tails.into_iter().map(|tail| [vec![name.into()], tail].concat()).collect()
}

/// Everything that a module names through `crate::` or `super::`, as paths from the root.
fn imports(module: &Module) -> Vec<Vec<String>> {
    let starts = module.code.match_indices("crate::").chain(module.code.match_indices("super::"));
    let written =
        starts.filter(|(at, _)| !module.code[..*at].ends_with("::")).flat_map(|(at, _)| paths(&mut &module.code[at..]));
    let absolute = |path: Vec<String>| match path.iter().take_while(|part| *part == "super").count() {
        0 => path[1..].to_vec(),
        up => [&module.path[..module.path.len() - up], &path[up..]].concat(),
    };
    written.map(absolute).collect()
}

/// Turns `model::Limits` into `model::limits::Limits`, if that is where `model` takes it from.
fn through_reexports(mut path: Vec<String>, modules: &[Module]) -> Vec<String> {
    for depth in 1..6 {
        let Some(parent) = modules.iter().find(|module| path.len() > depth && module.path == path[..depth]) else {
            break;
        };
        let defines = |child: &&Module| {
            let is_child = child.path.len() > depth && child.path.starts_with(&parent.path);
            let is_exported = |rest: &str| {
                paths(&mut &*rest).iter().any(|own| {
                    own[0] == child.path[depth]
                        && (own.last() == Some(&path[depth])
                            || own[1..] == [""] && child.code.contains(&format!("struct {} ", path[depth])))
                })
            };
            is_child && parent.code.split("use ").skip(1).any(is_exported)
        };
        if let Some(child) = modules.iter().find(defines).filter(|child| child.path[depth] != path[depth]) {
            path.insert(depth, child.path[depth].clone());
        }
    }
    path
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let rank =
        |layer: &str| LAYERS.iter().position(|known| *known == layer).unwrap_or_else(|| panic!("{layer} is no layer"));
    for module in modules() {
        for path in imports(&module) {
            assert!(rank(&path[0]) <= rank(&module.path[0]), "{:?} imports {path:?}", module.path);
        }
    }
}

#[test]
fn no_modules_of_one_folder_import_each_other_in_a_circle() {
    let modules = modules();
    // From a file or folder to those beside it that it imports.
    let mut edges: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for module in &modules {
        for path in imports(module).into_iter().map(|path| through_reexports(path, &modules)) {
            let shared = module.path.iter().zip(&path).take_while(|(own, other)| own == other).count();
            if let Some((from, to)) = module.path.get(..=shared).zip(path.get(..=shared)) {
                edges.entry(from.join("/")).or_default().insert(to.join("/"));
            }
        }
    }
    assert!(edges["measure/pooled"].contains("measure/summary"), "imports must be followed through mod.rs");
    while let Some(leaf) = edges
        .keys()
        .find(|&from| {
            !edges[from].iter().any(|to| edges.contains_key(to)) || !edges.values().any(|to| to.contains(from))
        })
        .cloned()
    {
        edges.remove(&leaf);
    }
    assert!(edges.is_empty(), "these import each other: {edges:#?}");
}

#[test]
fn only_the_command_line_prints_exits_writes_files_or_knows_flags() {
    for Module { path, code } in modules().into_iter().filter(|module| module.path[0] != "cli") {
        for call in ["println!", "process::exit", "stdout()", "stderr()", "clap", "File::create", "fs::write"] {
            assert!(!code.contains(call), "{path:?} uses {call}");
        }
        let is_flag =
            |at: usize| code[..at].ends_with([' ', '"', '(']) && code[at + 2..].starts_with(char::is_lowercase);
        let flag = code.match_indices("--").find(|(at, _)| is_flag(*at)).and_then(|(at, _)| code[at..].lines().next());
        assert_eq!(flag, None, "{path:?} names a flag");
    }
}
