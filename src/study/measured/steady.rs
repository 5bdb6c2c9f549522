//! A scenario's traffic, scaled to a measurement's load and held steady.

use crate::{
    error::Result,
    model::{Arrivals, Load, Measurement, Metric, Source},
    scenario::{Fault, Key, Scenario},
    study::runnable,
};
use std::collections::BTreeMap;
use toml::{Table, Value};

/// Replaces the traffic, and returns about how many requests a second it sends. Each source keeps its share.
pub(super) fn hold(scenario: &mut Scenario, measurement: &Measurement, think: Option<&Value>) -> Result<f64> {
    let model = runnable(scenario)?;
    let (users, expected) = (model.users() as f64, model.expected_requests());
    if measurement.load.is_closed() && users == 0.0 && think.is_none() {
        let (at, cause) =
            (Key::Measurement(&measurement.name), "the traffic has no users, so their think time is unknown");
        return Err(scenario.explain(Fault::new(at.to_string(), cause, r#"add it here, such as think = "1s""#)));
    }
    let (mut traffic, mut per_second) = (Table::new(), 0.0);
    for source in model.sources.iter().filter(|source| source.expected > 0.0) {
        let written = scenario.get(Key::Traffic).and_then(|all| all.get(&source.name)?.as_table());
        let mut table = written.cloned().unwrap_or_default();
        table.retain(|key, _| !["rate", "profile", "ramp", "users", "trace"].contains(&key));
        if let Some(mix) = mix_of_trace(source, &table) {
            table.insert("mix".into(), mix.into());
        }
        let (share, amount) = (source.expected / expected, measurement.load.amount());
        let (own_users, own_think) = match &source.arrivals {
            Arrivals::Closed { users, think, .. } => (*users as f64, Some(think)),
            _ => (0.0, None),
        };
        match &measurement.load {
            Load::Users(_, measured_think) if users == 0.0 || own_users > 0.0 => {
                let count = (amount * if users == 0.0 { share } else { own_users / users }).round().max(1.0);
                let pause = measured_think.as_ref().or(own_think).map_or(0.0, |think| think.mean().seconds());
                let latency = measurement.get(Metric::Mean).map_or(source.mean_time.seconds(), |ms| ms / 1e3);
                per_second += count / (pause + latency).max(1e-6);
                table.remove("cv");
                table.insert("users".into(), (count as i64).into());
                table.extend(think.map(|think| ("think".into(), think.clone())));
            }
            load => {
                // Open traffic beside closed users grows as they do.
                let rate = share
                    * if load.is_closed() { amount / users * expected / model.plan.duration.seconds() } else { amount };
                per_second += rate;
                table.retain(|key, _| !["think", "keep_alive"].contains(&key));
                table.insert("rate".into(), format!("{rate}/s").into());
            }
        }
        traffic.insert(source.name.clone(), table.into());
    }
    scenario.set_key(Key::Traffic, traffic)?;
    scenario.set_key(Key::Load, 1.0)?;
    // A trace may have given the duration. The caller sets the real one.
    scenario.set_key(Key::Warmup, "0s")?;
    scenario.set_key(Key::Duration, "1s")?;
    Ok(measurement.rate().filter(|_| measurement.load.is_closed()).unwrap_or(per_second).max(1e-9))
}

/// The request types of a trace's rows, as weights. `None` if it is no trace, or names none.
fn mix_of_trace(source: &Source, written: &Table) -> Option<Table> {
    let Arrivals::Trace { trace, .. } = &source.arrivals else { return None };
    let mut counts = vec![0.0; trace.requests.len()];
    trace.rows.iter().filter_map(|row| row.request).for_each(|request| counts[request as usize] += 1.0);
    let unnamed = trace.rows.len() as f64 - counts.iter().sum::<f64>();
    let mut weights: BTreeMap<&String, f64> = crate::sort::map_of(trace.requests.keys().zip(counts));
    let own = || written.get("mix").and_then(Value::as_table).into_iter().flatten();
    let weight = |value: &Value| value.as_float().or(value.as_integer().map(|count| count as f64)).unwrap_or(0.0);
    let total: f64 = own().map(|(_, value)| weight(value)).sum();
    own().for_each(|(name, value)| *weights.entry(name).or_default() += unnamed * weight(value) / total);
    (!trace.requests.is_empty()).then(|| weights.into_iter().map(|(name, it)| (name.clone(), it.into())).collect())
}
