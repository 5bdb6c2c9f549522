//! Trace-driven scenarios whose every request has a known end and outcome.

use crate::support::{Sandbox, project};

fn matches_row_for_row(name: &str) {
    let folder = project("tests/fixtures/timelines").join(name);
    let (_, rows) = Sandbox::new().requests(folder.join("scenario.toml").to_str().unwrap());
    let mut reader = csv::Reader::from_path(folder.join("expected.csv")).unwrap();
    let expected: Vec<(String, f64, f64, String)> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows.len(), expected.len());
    for (row, (request, arrival_s, end_s, outcome)) in rows.iter().zip(expected) {
        assert_eq!((&row.request, row.arrival_s, &row.outcome), (&request, arrival_s, &outcome), "{row:?}");
        assert!((row.end_s.unwrap() - end_s).abs() < 10e-6, "{row:?} should end at {end_s}");
    }
}

macro_rules! timelines {
    ($($name:ident),*) => { $(#[test] fn $name() { matches_row_for_row(stringify!($name)) })* };
}

timelines!(hierarchy, web_failure, retune, sharing, chain, locks, resources, retries);
