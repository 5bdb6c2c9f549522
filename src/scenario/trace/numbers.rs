//! Numbers in a trace, with a decimal point or a decimal comma.

use crate::units::{BadValue, Span};

/// What a file's cells have shown about its decimal mark.
pub(super) struct Numbers {
    /// The mark that goes with the file's separator.
    usual: char,
    /// The first mark that could not have stood between thousands.
    proven: Option<char>,
}

fn other(mark: char) -> char {
    if mark == '.' { ',' } else { '.' }
}

/// Whether `digits` is a whole number with `mark` between its thousands.
fn is_grouped(digits: &str, mark: char) -> bool {
    let mut groups = digits.split(mark);
    let leads = groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    leads && groups.all(|group| group.len() == 3) && digits.chars().all(|c| c == mark || c.is_ascii_digit())
}

impl Numbers {
    pub fn new(delimiter: u8) -> Self {
        Self { usual: if delimiter == b';' { ',' } else { '.' }, proven: None }
    }

    pub fn learn(&mut self, cell: &str) {
        let last = cell.chars().rfind(|c| ['.', ','].contains(c));
        if let (None, Some(mark)) = (self.proven, last) {
            if !is_grouped(cell, mark) {
                self.proven = Some(mark);
            } else if cell.matches(mark).count() > 1 {
                self.proven = Some(other(mark));
            }
        }
    }

    /// Reads a cell that counts units of `unit_nanos`.
    pub fn read_span(&self, cell: &str, unit_nanos: f64) -> Result<Span, BadValue> {
        let bad = |cause: &str, fix: &str| Err(BadValue::new(format!("{cell:?} {cause}"), fix));
        let mark = self.proven.unwrap_or(self.usual);
        let (whole, fraction) = cell.split_once(mark).unwrap_or((cell, ""));
        let thousands = [other(mark), ' ', '\u{a0}', '\u{202f}', '\'', '’'].into_iter().find(|&c| whole.contains(c));
        let number = match thousands {
            None if mark == '.' => cell.parse().ok(),
            None => cell.replace(',', ".").parse().ok(),
            Some(between) if !is_grouped(whole, between) => None,
            Some(between) if between == other(mark) && self.proven.is_none() => {
                let cause = format!("could be {} or a number with decimals", cell.replace(between, ""));
                return bad(&cause, "save the file with commas between cells, decimal points and no thousands marks");
            }
            Some(between) => format!("{}.{fraction}", whole.replace(between, "")).parse().ok(),
        };
        match number.filter(|x: &f64| x.is_finite()) {
            None => bad("is not a number", &format!("write a plain number such as 12{mark}5, or remove the row")),
            Some(x) if x < 0.0 => bad("is negative", "write 0 or more"),
            Some(x) if x * unit_nanos > Span::YEAR.nanos() => bad(
                "is over the limit of a simulated year",
                "count time_s from the start of the trace, and check the unit",
            ),
            Some(x) => Ok(Span::from_nanos(x * unit_nanos)),
        }
    }
}
