//! The whole route, from load-test files to headroom, on random servers whose demands are known.

use crate::support::{Sandbox, value, warning_codes};
use std::fmt::Write;

/// Shares of the capacity.
const LOADS: [f64; 3] = [0.25, 0.55, 0.8];
const REQUESTS_IN_A_RUN: f64 = 6000.0;

struct Server {
    /// What its operator knows: the limits and the SLO.
    limits: String,
    /// The rest of the scenario, with traffic at about its capacity.
    truth: String,
    capacity: f64,
}

/// In turn bound by its CPU, by its pool, and by a pool with contention. Each step has a draw of its own, and the two
/// request types have other proportions, so no common split is exactly right.
fn random_server(seed: u64) -> Server {
    let mut state = seed;
    // SplitMix64.
    let mut between = |low: f64, high: f64| {
        state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + (high - low) * (mixed ^ mixed >> 31) as f64 / u64::MAX as f64
    };
    let [count, cores] = [0; 2].map(|_| between(0.0, 3.0).floor().exp2());
    let (is_global, each) = (between(0.0, 1.0) < 0.4, between(3.0, 13.0).floor());
    let (size, scope) = if is_global { (each * count, "global") } else { (each, "instance") };
    let (capacity, other) = (count * between(40.0, 120.0), between(0.2, 0.7));
    let (slowdown, linear) = (if seed % 3 == 2 { between(0.3, 1.2) } else { 0.0 }, between(0.0, 1.0));
    let [cpu_load, db_load] = if seed.is_multiple_of(3) { [1.0, other] } else { [other, 1.0] };
    let (cpu, db) = (cpu_load * count * cores / capacity, db_load * count * each / capacity / (1.0 + slowdown));
    let delay = (cpu + db) * between(0.01, 0.5);
    let p95 = (cpu + db + delay) * between(6.0, 12.0);
    let limits = format!(
        "servers.web = {{ count = {count}, cores = {cores}, max_threads = 200 }}\nslos.all.p95 = '{p95:.3}s'
        [pools.db]\nsize = {size}\nscope = '{scope}'\n"
    );
    let (contention, coherency) = (slowdown * linear / (size - 1.0), slowdown * (1.0 - linear) / size / (size - 1.0));
    let mut truth = format!("contention = {contention}\ncoherency = {coherency}\n");
    for (name, of_cpu, of_db) in [("a", 1.3, 0.6), ("b", 0.7, 1.4)] {
        let [cpu, db, delay] = [cpu * of_cpu, db * of_db, delay]
            .map(|mean| format!("{{ dist = 'lognormal', mean = '{mean:.6}s', cv = {:.2} }}", between(0.5, 1.2)));
        let steps = format!("[{{ cpu = {cpu} }}, {{ pool = 'db', service = {db} }}, {{ delay = {delay} }}]");
        writeln!(truth, "[requests.{name}]\nurl = '/{name}'\nsteps = {steps}").unwrap();
    }
    writeln!(truth, "[traffic.t]\nrate = '{capacity}/s'\nmix = {{ a = 1, b = 1 }}").unwrap();
    Server { limits, truth, capacity }
}

/// Six instances of two cores, and one database of 24 sessions. The cores serve 480 a second.
fn estate() -> Server {
    let limits = "servers.web = { count = 6, cores = 2, max_threads = 150 }\nslos.all.p99 = '800ms'
        [pools.db]\nsize = 24\nscope = 'global'\n";
    let truth = "[traffic.t]\nrate = '480/s'\n[requests.page]\nurl = '/app/page'\nsteps = [
        { cpu = { dist = 'lognormal', mean = '25ms', cv = 1 } },
        { pool = 'db', service = { dist = 'lognormal', mean = '40ms', cv = 1 } }]\n";
    Server { limits: limits.into(), truth: truth.into(), capacity: 480.0 }
}

/// The calibrated headroom over the true one, and whether the calibration warned of it.
/// `number` gives each server runs of its own, so that one lucky run does not flatter them all.
fn calibrated_over_true(Server { limits, truth, capacity }: &Server, number: u64) -> (f64, bool) {
    let sandbox = Sandbox::with(limits);
    for (run, load) in (0_u64..).zip(LOADS) {
        let seconds = 10.0 + REQUESTS_IN_A_RUN / capacity / load;
        let plan = format!(
            "duration = '{seconds:.0}s'\nwarmup = '10s'\nreplications = 1\nload = {load}\nseed = {}",
            10 * number + run
        );
        sandbox.write("true.toml", format!("{limits}{truth}[run]\n{plan}"));
        let mut file = "timeStamp,elapsed,label,responseCode\n".to_owned();
        for row in sandbox.requests("true.toml").1 {
            let (stamp, elapsed) = (
                1_800_000_000_000 + 3_600_000 * run + (1e3 * row.arrival_s) as u64,
                row.end_s.unwrap() - row.arrival_s,
            );
            writeln!(file, "{stamp},{:.0},{},200", 1e3 * elapsed, row.request).unwrap();
        }
        sandbox.write(&format!("{run}.csv"), file);
    }
    sandbox.json("fit 0.csv --format jmeter --base s.toml --out fitted.toml");
    let calibration = sandbox.json("calibrate fitted.toml 1.csv 2.csv --format jmeter --out c");
    let run = format!("duration='{:.0}s',warmup='10s',max_replications=20", 10.0 + 20_000.0 / capacity);
    let [calibrated, exact] = [("c/calibrated.toml", 3.2), ("true.toml", 0.8)].map(|(file, load)| {
        let headroom = sandbox.json(&format!("headroom {file} --set run={{{run},load={load}}}"));
        value(&headroom["result"]["total"]["throughput_per_s"])
    });
    (calibrated / exact, warning_codes(&calibration).iter().any(|code| ["unidentified", "poor_fit"].contains(code)))
}

#[test]
#[ignore = "twenty calibrations, which take about five minutes"]
fn the_calibrated_headroom_is_within_a_tenth_or_warns() {
    let servers = (0..19).map(random_server).chain([estate()]);
    let results: Vec<(f64, bool)> =
        (0..).zip(servers).map(|(number, server)| calibrated_over_true(&server, number)).collect();
    results.iter().for_each(|(ratio, warned)| println!("{:+.1}%, warned: {warned}", 100.0 * (ratio - 1.0)));
    let misses: Vec<_> = results.iter().filter(|(ratio, _)| (ratio - 1.0).abs() > 0.1).collect();
    assert!(misses.len() <= 2 && misses.iter().all(|(_, warned)| *warned), "{misses:?}");
}
