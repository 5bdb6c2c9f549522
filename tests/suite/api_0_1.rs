//! A program that was written against version 0.1.0, and uses all of its API. Never change it to make it compile.

use serde::{Serialize, de::DeserializeOwned};
use std::{
    collections::BTreeMap,
    fmt::Debug,
    hash::Hash,
    panic::{RefUnwindSafe, UnwindSafe},
    path::Path,
    process::ExitCode,
};
use threadsim::{Error, ErrorKind, Estimate, LimitStats, Scenario, SloResult, Stats, Summary, Verdict, Warning};

/// One thread and no queue. A request arrives each second and takes 1.5 s, so every second one is rejected.
const SCENARIO: &str = "run = { duration = '100s', replications = 2 }
servers.web = { max_threads = 1, default_queue = 0 }
requests.page = { url = '/', service = '1.5s' }
traffic.users = { rate = '1/s', cv = 0 }
slos.all = { error_rate = '20%' }
variants.faster = { 'requests.page.service' = '250ms' }";

#[test]
fn every_function_keeps_its_signature_and_every_type_its_traits() {
    let _: fn(&'static Path) -> Result<Scenario, Error> = Scenario::load;
    let _: fn(&str) -> Result<Scenario, Error> = Scenario::parse;
    let _: fn(&mut Scenario, &str, &str) -> Result<(), Error> = Scenario::set;
    let _: fn(&mut Scenario, &str) -> Result<(), Error> = Scenario::apply_variant;
    let _: fn(&Scenario) -> Result<Summary, Error> = threadsim::run;
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: fn() -> ExitCode = threadsim::command_line;

    fn shareable<T: Debug + Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
    fn stored<T: PartialEq + Serialize + DeserializeOwned>() {}
    fn error<T: std::error::Error>() {}
    fn default<T: Default>() {}
    fn copy<T: Copy>() {}
    fn ordered<T: Ord>() {}
    fn equal<T: Eq>() {}
    fn hashed<T: Hash>() {}
    macro_rules! implement {
        ($($check:ident: $($kind:ty),*;)*) => { $($($check::<$kind>();)*)* };
    }
    implement! {
        shareable: Error, ErrorKind, Estimate, LimitStats, Scenario, SloResult, Stats, Summary, Verdict, Warning;
        stored: Estimate, LimitStats, SloResult, Stats, Summary, Verdict, Warning;
        error: Error;
        default: Estimate, LimitStats, Stats, Summary;
        copy: ErrorKind, Estimate, Verdict;
        ordered: Verdict;
        equal: ErrorKind, Warning;
        hashed: Warning;
    }
    assert!(Verdict::Met < Verdict::Unclear && Verdict::Unclear < Verdict::Missed);
}

#[test]
fn every_field_of_a_summary_keeps_its_name_type_and_meaning() -> Result<(), Error> {
    let summary = threadsim::run(&Scenario::parse(SCENARIO)?)?;
    assert_eq!(serde_json::from_str::<Summary>(&serde_json::to_string(&summary).unwrap()).unwrap(), summary);
    let Summary { format, version, seed, replications, total, requests, traffic, limits, slos, collapsed, .. } =
        summary;
    assert_eq!((format, seed, replications, collapsed), (1_u32, 1_u64, 2_u32, 0_u32));
    assert_eq!(version.into_bytes(), env!("CARGO_PKG_VERSION").as_bytes());
    assert_eq!(requests, BTreeMap::from([("page".to_owned(), total.clone())]));
    assert_eq!(traffic, BTreeMap::from([("users".to_owned(), total.clone())]));

    let counts: [u64; 7] =
        [total.offered, total.ok, total.rejected, total.failed, total.timed_out, total.unfinished, total.attempts];
    assert_eq!(counts, [200, 100, 100, 0, 0, 0, 200]);
    let value = |estimate: Estimate| -> f64 { estimate.value.unwrap() };
    // The last of the 50 requests that are served ends after the run's duration.
    let rates = [total.throughput_per_s, total.rejection_rate, total.error_rate, total.attempts_per_request];
    assert_eq!(rates.map(value), [0.49, 0.5, 0.5, 1.0]);
    for Estimate { value, low, high, .. } in
        [total.mean_ms, total.p50_ms, total.p90_ms, total.p95_ms, total.p99_ms, total.p999_ms]
    {
        assert_eq!([value, low, high], [Some(1500_f64); 3]);
    }

    let (limits, slos): (BTreeMap<String, LimitStats>, BTreeMap<String, SloResult>) = (limits, slos);
    let web = &limits["web-1"];
    // 49 requests of 1.5 s, and 1 s of the last.
    let averages = [web.busy_mean, web.utilization, web.queue_mean, web.wait_mean_ms, web.wasted_s];
    assert_eq!(averages.map(value), [0.745, 0.745, 0.0, 0.0, 0.0]);
    assert_eq!([web.busy_max, web.queue_max, web.rejected], [1_u64, 0, 100]);
    assert_eq!(slos["all"].verdict, Verdict::Missed);

    let warnings: Vec<Warning> = summary.warnings;
    let Warning { code, message, .. } = warnings.into_iter().next().unwrap();
    let (code, message): (String, String) = (code, message);
    assert!(code == "few_samples" && message.contains("p99"), "{code}: {message}");
    Ok(())
}

#[test]
fn a_scenario_is_loaded_overridden_and_refused_as_before() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("s.toml");
    assert_eq!(Scenario::load(&file).unwrap_err().kind(), ErrorKind::Input);
    std::fs::write(&file, SCENARIO)?;
    let mut scenario = Scenario::load(file)?;
    scenario.apply_variant("faster")?;
    scenario.set("run.replications", "3")?;
    let summary = threadsim::run(&scenario)?;
    assert_eq!((summary.total.ok, summary.total.p99_ms.value), (300, Some(250.0)));
    assert_eq!(summary.slos["all"].verdict, Verdict::Met);

    let mut endless = scenario.clone();
    endless.set("requests.page.service", "366d")?;
    endless.set("servers.web.default_queue", "99")?;
    assert_eq!(threadsim::run(&endless).unwrap_err().kind(), ErrorKind::Unfinished);
    scenario.set("servers.web.max_threads", "0")?;
    let error = threadsim::run(&scenario).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("servers.web.max_threads"), "{error}");
    Ok(())
}
