//! One value of a configuration file. Its line is never shown, because a password may share it.

use crate::{
    config::UNLIMITED,
    error::{Error, Location, Result},
    units::QueueSize,
};
use std::ops::RangeInclusive;

#[derive(Debug, Clone)]
pub(super) struct Setting<'a> {
    pub file: &'a str,
    pub line: usize,
    pub key: String,
    pub value: String,
}

impl Setting<'_> {
    pub fn origin(&self) -> String {
        format!("{}:{} {}", self.file, self.line, self.key)
    }

    pub fn fault(&self, cause: &str, fix: &str) -> Error {
        // A broken line can run on into the next one, so only what looks like a lone number is repeated.
        let is_harmless = self.value.len() <= 12 && !self.value.contains(char::is_alphabetic);
        let text =
            format!("{} = {}", self.key, if is_harmless { &self.value } else { "…" }).replace(char::is_control, " ");
        let location = Location::in_line(self.file, self.line, &text, 0..text.len());
        Error::input(format!("{} {cause}", self.key)).at(location).fix(fix)
    }

    /// Whether it is a placeholder such as `${THREADS:200}`, whose default then stands for it.
    pub fn is_placeholder(&self) -> bool {
        self.value.starts_with("${")
    }

    /// The value, or its placeholder's default.
    pub fn text(&self) -> Result<&str> {
        let mut text = self.value.as_str();
        while let Some(inside) = text.strip_prefix("${").and_then(|text| text.strip_suffix('}')) {
            let (_, default) = inside.split_once(':').ok_or_else(|| {
                self.fault(
                    "is a placeholder without a default",
                    "write the value that the server gets into a copy of the file",
                )
            })?;
            // Tomcat writes `:-`, and Spring `:`.
            text = if self.key.contains('.') { default } else { default.strip_prefix('-').unwrap_or(default) };
        }
        if text.len() > 2 && text.starts_with('@') && text.ends_with('@') {
            return Err(self.fault("is a placeholder that Maven fills in", "give the built file, from target/classes"));
        }
        Ok(text.trim())
    }

    pub fn number(&self, range: RangeInclusive<i64>) -> Result<i64> {
        self.text()?.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let cause = format!("is not a whole number from {} to {}", range.start(), range.end());
            self.fault(&cause, "write the digits alone, with no quotes, unit, separator or comment")
        })
    }

    pub fn threads(&self) -> Result<i64> {
        self.number(1..=1_000_000)
    }

    /// Java's largest integer is how these servers say "unlimited".
    pub fn capacity(&self, least: i64) -> Result<QueueSize> {
        let number = self.number(least..=UNLIMITED.into())?;
        Ok(QueueSize(u32::try_from(number).ok().filter(|&capacity| capacity != UNLIMITED)))
    }

    pub fn flag(&self) -> Result<bool> {
        match self.text()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.fault("is neither true nor false", "write true or false, with no comment after it")),
        }
    }
}
