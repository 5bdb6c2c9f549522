//! The integration tests: one binary, with a module for each behaviour.

mod export;
mod export_tomcat;
mod fit;
mod fit_files;
mod import;
mod report;
mod report_safety;
mod support;
mod timelines;
