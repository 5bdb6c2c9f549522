//! What the user takes away: flags, a scenario or a report. Each gives the figures of the page.

use super::pages::Pages;
use crate::{
    cli::output::stem,
    error::Result,
    report::{self, Answer, Cover, harmless, shell_word},
    scenario::{Key, Portable, Scenario},
    study::{
        DEFAULT_MAX_IN_FLIGHT,
        explore::{Finding, Setup},
    },
    units::hash,
};
use std::path::{self, Path};
use toml::Value;

pub(super) struct Takeaway<'a> {
    file: &'a Path,
    max_in_flight: u32,
    setup: &'a Setup,
}

fn text(scenario: &Scenario, key: Key) -> Option<String> {
    scenario.get(key).and_then(Value::as_str).map(String::from)
}

/// `word` for a POSIX shell, in characters that are safe to show and to paste. The shell makes the others itself.
fn pasteable(word: &str) -> String {
    let is_safe = |c: char| c == '\n' || harmless(&c.to_string()).starts_with(c);
    let chars: Vec<char> = word.chars().collect();
    let runs = chars.chunk_by(|a, b| is_safe(*a) == is_safe(*b)).map(String::from_iter);
    let quoted = |run: String| match run.starts_with(is_safe) {
        true => shell_word(&run),
        false => format!("\"$(printf '{}')\"", String::from_iter(run.bytes().map(|byte| format!("\\{byte:03o}")))),
    };
    runs.map(quoted).reduce(|all, run| all + &run).unwrap_or_else(|| shell_word(""))
}

fn set_flags(assignments: &[(String, String)]) -> impl Iterator<Item = String> {
    assignments.iter().map(|(path, value)| format!("--set {}", pasteable(&format!("{path}={value}"))))
}

impl<'a> Takeaway<'a> {
    pub fn new(pages: &'a Pages, setup: &'a Setup) -> Self {
        Self { file: &pages.file, max_in_flight: pages.max_in_flight, setup }
    }

    pub fn title(file: &Path, scenario: &Scenario) -> String {
        text(scenario, Key::Name).unwrap_or_else(|| stem(file))
    }

    /// Ready for a shell.
    pub fn flags(&self) -> String {
        // With a space between, a name that begins with a dash would be read as a flag.
        let variant = self.setup.variant.iter().map(|name| format!("--variant={}", pasteable(name)));
        variant.chain(set_flags(&self.setup.assignments)).collect::<Vec<_>>().join(" ")
    }

    /// For the user's own file.
    pub fn command(&self) -> Result<String> {
        self.command_for(&self.file.to_string_lossy(), self.flags())
    }

    fn command_for(&self, file: &str, flags: String) -> Result<String> {
        let name = if self.setup.stress.is_some() { "stress" } else { "run" };
        let (start, one_cell) = (format!("threadsim {name} {}", pasteable(file)), self.setup.one_cell()?);
        let words = [start, flags].into_iter().filter(|it| !it.is_empty()).chain(set_flags(&one_cell));
        let most =
            (self.max_in_flight != DEFAULT_MAX_IN_FLIGHT).then(|| format!("--max-in-flight {}", self.max_in_flight));
        Ok(words.chain(most).collect::<Vec<_>>().join(" "))
    }

    /// Other settings get another name, so that a report names the scenario that belongs to it.
    pub fn name(&self, ending: &str) -> String {
        let stem: String =
            stem(self.file).chars().take(60).map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
        format!("{}-{:06x}.{ending}", stem.trim_matches('-'), hash(self.scenario().as_bytes()) & 0xff_ffff)
            .trim_start_matches('-')
            .into()
    }

    /// One file for any folder. It names its traces where they are.
    pub fn scenario(&self) -> String {
        let Portable { text, traces } = self.setup.scenario.portable();
        traces.iter().fold(text, |text, (name, trace)| match trace.path().and_then(|it| path::absolute(it).ok()) {
            Some(path) => text.replace(
                &format!("= {}", Value::from(&**name)),
                &format!("= {}", Value::from(&*path.to_string_lossy())),
            ),
            None => text,
        })
    }

    pub fn report(&self, finding: &Finding) -> Result<String> {
        let cover = Cover {
            title: Self::title(self.file, &self.setup.scenario),
            description: text(&self.setup.scenario, Key::Description),
            command: self.command_for(&self.name("toml"), String::new())?,
            ..Cover::default()
        };
        Ok(report::html(finding.matrix.as_ref().map_or(Answer::Run(&finding.run), Answer::Stress), &cover))
    }
}
