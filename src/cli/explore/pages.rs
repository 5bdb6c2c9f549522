//! The pages that are open. Each has a session of its own, which ends when the page or the file's version does.

use crate::{
    error::{Error, Result},
    study::explore::{Origin, Session},
};
use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

/// The time between two looks at the file and the pages.
pub(super) const TICK: Duration = Duration::from_millis(200);
/// An open page asks at least every two seconds.
const MAX_SILENT_TICKS: u32 = 50;
const MAX_PAGES: usize = 16;

pub(super) struct Pages {
    pub file: PathBuf,
    pub max_in_flight: u32,
    state: Mutex<State>,
}

struct State {
    version: Version,
    open: BTreeMap<String, Page>,
}

/// The last valid version of the file, and what is wrong with a later one.
#[derive(Clone)]
pub(super) struct Version {
    pub origin: Arc<Origin>,
    pub problem: Option<Error>,
}

struct Page {
    session: Arc<Session>,
    silent_ticks: u32,
}

impl Drop for Page {
    fn drop(&mut self) {
        self.session.close();
    }
}

impl Pages {
    pub fn new(file: PathBuf, origin: Origin, max_in_flight: u32) -> Self {
        let state = State { version: Version { origin: Arc::new(origin), problem: None }, open: BTreeMap::new() };
        Self { file, max_in_flight, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The session of a page that may be new, and the version that it works on.
    pub fn enter(&self, id: &str) -> Result<(Arc<Session>, Version)> {
        let State { version, open } = &mut *self.state();
        if !open.contains_key(id) {
            if open.len() >= MAX_PAGES {
                return Err(Error::unfinished(format!("{MAX_PAGES} pages are open already")).fix("close one of them"));
            }
            let page = Page { session: Arc::default(), silent_ticks: 0 };
            let (session, origin, most) = (Arc::clone(&page.session), Arc::clone(&version.origin), self.max_in_flight);
            // With workers of its own, a page never waits for the replications of another.
            let workers = rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads()).build();
            let workers = workers.map_err(|why| {
                Error::unfinished(format!("cannot start a thread: {why}")).fix("close other pages or programs")
            })?;
            workers.spawn(move || session.work(&origin, most));
            open.insert(id.into(), page);
        }
        Ok((Arc::clone(&open[id].session), version.clone()))
    }

    /// The session of a page that has one, which is then kept for longer.
    pub fn find(&self, id: &str) -> Option<Arc<Session>> {
        let mut state = self.state();
        let page = state.open.get_mut(id)?;
        page.silent_ticks = 0;
        Some(Arc::clone(&page.session))
    }

    pub fn leave(&self, id: &str) {
        self.state().open.remove(id);
    }

    /// Every page finds its session gone, and sends its settings again.
    pub fn reload(&self, read: Result<Origin>) {
        let mut state = self.state();
        match read {
            Ok(origin) => state.version = Version { origin: Arc::new(origin), problem: None },
            Err(error) => state.version.problem = Some(error),
        }
        state.open.clear();
    }

    /// Ends the work for pages that have gone without a word.
    pub fn tick(&self) {
        self.state().open.retain(|_, page| {
            page.silent_ticks += 1;
            page.silent_ticks <= MAX_SILENT_TICKS
        });
    }
}
