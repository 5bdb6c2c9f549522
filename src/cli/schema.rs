//! `threadsim schema`.

use super::{Reply, console};
use crate::{error::Result, scenario::Spec, study::to_json};
use schemars::{Schema, generate::SchemaSettings, transform::RecursiveTransform};
use serde_json::Value;

/// Print the scenario format's JSON Schema, which gives editors completion and help
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim schema > threadsim.schema.json\n\n\
                        Then begin a scenario with the line: #:schema ./threadsim.schema.json")]
pub(super) struct Args {}

pub(super) fn execute(_: Args) -> Result<Reply> {
    // TOML has no null, and an editor would offer it as the default of every optional key.
    let without_null = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("default").is_some_and(Value::is_null) {
            schema.remove("default");
        }
    });
    let schema = SchemaSettings::draft07().with_transform(without_null).into_generator().into_root_schema_for::<Spec>();
    console::print_raw(to_json(&schema).as_bytes())?;
    Ok(Reply::Done)
}
