//! `threadsim explore`.

mod api;
mod gate;
mod pages;
mod routes;
mod source;
mod takeaway;

use super::{
    Reply, console,
    options::{OutputOptions, ScenarioOptions},
};
use crate::{
    engine::MAX_JOBS,
    error::{Error, Result},
    study::DEFAULT_MAX_IN_FLIGHT,
};
use gate::Gate;
use pages::Pages;
use source::Source;
use std::{
    net::{Ipv4Addr, TcpListener},
    sync::Arc,
    thread,
    time::Duration,
};

/// A browser keeps six open. Each takes a thread.
const MAX_CONNECTIONS: usize = 128;
/// After this a connection gives its thread back.
const MAX_SILENCE: Duration = Duration::from_secs(10);

/// Move a scenario's limits in the browser, and see the answer at once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  threadsim explore scenario.toml")]
pub(super) struct Args {
    #[command(flatten)]
    scenario: ScenarioOptions,
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the URL, and open no browser
    #[arg(long)]
    no_open: bool,
    /// Worker threads, which never change a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// The most requests that one replication may hold at once, at about 150 bytes each
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_IN_FLIGHT, value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_JOBS)))]
    max_in_flight: u32,
}

pub(super) fn execute(args: Args) -> Result<Reply> {
    OutputOptions { out: None, json: false, no_plots: true, jobs: args.jobs }.start_workers()?;
    let mut source = Source::new(args.scenario);
    let pages = Arc::new(Pages::new(source.file().into(), source.read()?, args.max_in_flight));

    let wanted = (Ipv4Addr::LOCALHOST, args.port.unwrap_or(0));
    let refused = |why| {
        Error::unfinished(format!("cannot listen on {}:{}: {why}", wanted.0, wanted.1))
            .fix("choose another --port, or leave it out to get a free one")
    };
    // The server does not tell which port it was given, so a free one is found first.
    let address = TcpListener::bind(wanted).and_then(|listener| listener.local_addr()).map_err(refused)?;
    let (gate, served) = (Gate::new(address.port())?, Arc::clone(&pages));
    let url = gate.url();
    let server = oxhttp::Server::new(move |request| routes::respond(&gate, &served, request));
    let server = server.with_global_timeout(MAX_SILENCE);
    server.bind(address).with_max_concurrent_connections(MAX_CONNECTIONS).spawn().map_err(refused)?;

    console::print(&format!("{url}\n"))?;
    console::note(&format!("Exploring {}. Press Ctrl+C to stop.", source.file().display()));
    if !args.no_open {
        // Some browsers return only when they are closed.
        thread::spawn(move || {
            if let Err(why) = open::that(url) {
                console::note(&format!("No browser could be opened, so open the URL yourself. The cause: {why}"));
            }
        });
    }
    loop {
        thread::sleep(pages::TICK);
        if source.has_changed() {
            pages.reload(source.read());
        }
        pages.tick();
    }
}
