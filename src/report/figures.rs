//! Numbers as a reader wants them: few digits, a unit, and an interval beside them.

/// `x` to `digits` significant digits, or to the unit if it has more before the point. No trailing zeros.
pub(super) fn rounded(x: f64, digits: i32) -> String {
    if x == 0.0 {
        return "0".into();
    }
    if !(1e-7..1e13).contains(&x.abs()) {
        return format!("{x:.0e}");
    }
    let decimals = (digits - 1 - x.abs().log10().floor() as i32).max(0) as usize;
    let text = format!("{:.decimals$}", x.abs());
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    let fraction = fraction.trim_end_matches('0');
    let (sign, point) = (if x < 0.0 { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    format!("{sign}{}{point}{fraction}", grouped(whole))
}

fn grouped(digits: &str) -> String {
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}
