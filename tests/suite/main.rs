//! The integration tests: one binary, with a module for each behaviour.

mod api_0_1;
mod bad_input;
mod check;
mod decisions;
mod demands;
mod export;
mod export_tomcat;
mod fit;
mod fit_files;
mod folders;
mod formulas;
mod guides;
mod import;
mod intervals;
mod layers;
mod queue_order;
mod report;
mod report_safety;
mod stories;
mod support;
mod sweeps;
mod theory;
mod timelines;
mod warnings;
