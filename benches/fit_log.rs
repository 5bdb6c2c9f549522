//! `fit` on logs of 1 GB: `cargo bench --bench fit_log`. It needs 1 GB in the temporary folder.
#![expect(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use std::{
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const BYTES: usize = 1_000_000_000;
const PER_SECOND: i64 = 150;

type Url = fn(&mut Xoshiro256PlusPlus) -> String;

fn shop_url(random: &mut Xoshiro256PlusPlus) -> String {
    match random.random_range(0..10) {
        0 => "/health".into(),
        1..4 => format!("/shop/search?q={}", word(random, 6)),
        _ => format!("/shop/item/{}", random.random_range(0..1_000_000)),
    }
}

/// Letters only, so that nothing is folded as an id.
fn unique_url(random: &mut Xoshiro256PlusPlus) -> String {
    format!("/{}/{}/{}", word(random, 1), word(random, 3), word(random, 12))
}

fn word(random: &mut Xoshiro256PlusPlus, letters: usize) -> String {
    (0..letters).map(|_| random.random_range('a'..='z')).collect()
}

/// Gives the number of lines.
fn write_log(path: &Path, url: Url) -> io::Result<i64> {
    let (mut file, mut random) = (BufWriter::new(File::create(path)?), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut bytes, mut lines, mut stamp) = (0, 0, String::new());
    while bytes < BYTES {
        if lines % PER_SECOND == 0 {
            let now = jiff::Timestamp::from_second(1_775_176_200 + lines / PER_SECOND).map_err(io::Error::other)?;
            stamp = now.strftime("%d/%b/%Y:%H:%M:%S %z").to_string();
        }
        let micros = (-80_000.0 * (1.0 - random.random::<f64>()).ln()) as u64;
        let line = format!("192.0.2.7 - - [{stamp}] \"GET {} HTTP/1.1\" 200 512 {micros}\n", url(&mut random));
        file.write_all(line.as_bytes())?;
        (bytes, lines) = (bytes + line.len(), lines + 1);
    }
    file.flush()?;
    Ok(lines)
}

/// The most memory that a running process has held, where the system tells.
fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kilobytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    Some(kilobytes * 1024.0 / 1e6)
}

fn main() -> io::Result<()> {
    for (name, url) in [("three request types", shop_url as Url), ("every URL differs", unique_url)] {
        let folder = tempfile::tempdir()?;
        let lines = write_log(&folder.path().join("access.log"), url)?;
        let (start, mut peak) = (Instant::now(), None);
        let mut fit = Command::new(env!("CARGO_BIN_EXE_threadsim"));
        fit.args(["fit", "access.log", "--format", "tomcat10"]).current_dir(&folder);
        let mut fit = fit.stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        while fit.try_wait()?.is_none() {
            peak = peak_megabytes(fit.id()).or(peak);
            thread::sleep(Duration::from_millis(5));
        }
        let seconds = start.elapsed().as_secs_f64();
        let summary: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.path().join("output/scenario/fit/summary.json"))?)?;
        assert_eq!(summary["used"], lines);
        let memory = peak.map_or("memory not measured".into(), |megabytes| format!("{megabytes:.0} MB"));
        println!("{name}: {lines} lines in {seconds:.1} s, {memory}");
    }
    Ok(())
}
