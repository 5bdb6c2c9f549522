//! The work for one viewer. It always serves the latest settings, and drops whatever was begun for earlier ones.

use super::{
    baseline::Baseline,
    controls::Control,
    finding::{self, Finding, Stage},
    setup::{Origin, Setup},
    tracks::{self, Mark, Marks},
};
use crate::{
    error::{Error, Result},
    study::{Progress, Runner},
};
use indexmap::IndexMap;
use std::{
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// After a change, this many requests are simulated for the tracks of controls that are not in use: about a minute.
const TRACK_BUDGET: u64 = 150_000_000;
/// What a stop counts for at least, so that cheap and refused ones use the budget up too.
const STOP_COST: u64 = 100_000;
/// In place of a task's number.
const CLOSED: u64 = u64::MAX;

/// No two tasks or revisions have the same number, even in different sessions, so none is taken for another.
fn next_number() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

pub(crate) struct Task {
    pub setup: Setup,
    pub baseline: Option<Result<Setup>>,
    pub controls: Vec<Control>,
}

/// What is known at one moment.
#[derive(Clone, Default)]
pub(crate) struct View {
    /// Changes whenever anything else here does.
    pub revision: u64,
    /// The number of the task that all of this is about.
    pub task: u64,
    /// With the revision at which it came.
    pub finding: Option<(u64, Arc<Finding>)>,
    pub failure: Option<Error>,
    pub tracks: IndexMap<String, Vec<Option<Mark>>>,
    pub is_busy: bool,
}

#[derive(Default)]
struct State {
    task: Option<Arc<Task>>,
    /// The control in use, and those that are in sight.
    attention: (Option<String>, Vec<String>),
    view: View,
}

#[derive(Default)]
pub(crate) struct Session {
    state: Mutex<State>,
    changed: Condvar,
    /// The number of the latest task, which replications read without the lock.
    latest: AtomicU64,
}

/// One task being worked on.
struct Turn<'a> {
    session: &'a Session,
    number: u64,
    task: Arc<Task>,
}

impl Progress for Turn<'_> {
    fn is_cancelled(&self) -> bool {
        self.session.latest.load(Relaxed) != self.number
    }
}

impl Session {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_while(&self, condition: impl FnMut(&mut State) -> bool) -> MutexGuard<'_, State> {
        self.changed.wait_while(self.state(), condition).unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes `task` the one to work on, unless it is that already. Returns its number.
    pub fn assign(&self, task: Task) -> u64 {
        let settings = |task: &Task| {
            let pinned =
                task.baseline.as_ref().map(|it| it.as_ref().map(|it| it.settings.clone()).map_err(Error::to_string));
            (task.setup.settings.clone(), pinned)
        };
        let mut state = self.state();
        if self.latest.load(Relaxed) != CLOSED && state.task.as_deref().map(settings) != Some(settings(&task)) {
            let number = next_number();
            self.latest.store(number, Relaxed);
            state.task = Some(Arc::new(task));
            state.view = View { revision: number, task: number, is_busy: true, ..View::default() };
            self.changed.notify_all();
        }
        state.view.task
    }

    /// Says whose tracks are wanted: all of that of `in_use`, and of those `in_sight` as much as the budget allows.
    pub fn attend(&self, in_use: Option<String>, in_sight: Vec<String>) {
        self.state().attention = (in_use, in_sight);
        self.changed.notify_all();
    }

    /// Ends the work, and all waiting.
    pub fn close(&self) {
        let _state = self.state();
        self.latest.store(CLOSED, Relaxed);
        self.changed.notify_all();
    }

    /// The view, once its revision is no longer `seen` or `patience` is over. `None` if the session is closed.
    pub fn view(&self, seen: u64, patience: Duration) -> Option<View> {
        let is_open = || self.latest.load(Relaxed) != CLOSED;
        let waited =
            self.changed.wait_timeout_while(self.state(), patience, |it| it.view.revision == seen && is_open());
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        is_open().then(|| state.view.clone())
    }

    /// The latest task and its result, once that is settled.
    pub fn settled(&self) -> Option<(Arc<Task>, Arc<Finding>)> {
        let state = self.state();
        state.task.clone().zip(state.view.finding.clone().map(|it| it.1).filter(|it| it.stage == Stage::Settled))
    }

    /// Does the tasks, until the session is closed. It blocks one thread of a rayon pool, and simulates on that pool.
    pub fn work(&self, origin: &Origin, max_in_flight: u32) {
        let (mut baseline, mut marks, mut done) = (Baseline::default(), Marks::default(), 0);
        loop {
            let state = self.wait_while(|_| self.latest.load(Relaxed) == done);
            done = self.latest.load(Relaxed);
            let Some(task) = state.task.clone().filter(|_| done != CLOSED) else { return };
            drop(state);
            let turn = Turn { session: self, number: done, task };
            let runner = Runner::new(max_in_flight, &turn);
            turn.show_tracks(&marks);
            match turn.answer(&runner, &mut baseline) {
                Ok(None) => turn.publish(|view| view.is_busy = false),
                Ok(Some(mark)) => {
                    marks.insert(&turn.task.setup.settings, mark);
                    turn.fill_tracks(&runner, origin, &mut marks);
                }
                Err(error) => turn.publish(|view| (view.failure, view.is_busy) = (Some(error), false)),
            }
        }
    }
}

impl Turn<'_> {
    fn publish(&self, change: impl FnOnce(&mut View)) {
        let mut state = self.session.state();
        if !self.is_cancelled() {
            state.view.revision = next_number();
            change(&mut state.view);
            self.session.changed.notify_all();
        }
    }

    /// Publishes each stage of the result. Returns its mark, if there are SLOs.
    fn answer(&self, runner: &Runner, baseline: &mut Baseline) -> Result<Option<Mark>> {
        let (mut mark, mut failure) = (None, None);
        finding::find(runner, &self.task.setup, &mut |mut finding, model, pooled| {
            let pinned = self.task.baseline.as_ref().filter(|_| finding.stage != Stage::Glimpse);
            finding.comparison = pinned.map(|pinned| match (pinned, &failure) {
                (Err(error), _) | (_, Some(error)) => Err(error.clone()),
                (Ok(setup), None) => baseline.compare(runner, setup, &finding.run, model, pooled),
            });
            failure = finding.comparison.as_ref().and_then(|it| it.as_ref().err().cloned());
            mark = Mark::of(&finding.run.summary);
            self.publish(|view| view.finding = Some((view.revision, Arc::new(finding))));
            runner.check_cancelled()
        })?;
        Ok(mark)
    }

    /// Publishes what is known of the tracks that are wanted, and returns them with the one in use first.
    fn show_tracks(&self, marks: &Marks) -> Vec<(&Control, Vec<Option<Mark>>)> {
        let (in_use, in_sight) = self.session.state().attention.clone();
        let by_id = |id: &String| self.task.controls.iter().find(|it| it.id == *id && it.has_track);
        let wanted = in_use.iter().chain(&in_sight).filter_map(by_id);
        let tracks: Vec<_> = wanted.map(|it| (it, marks.track(&self.task.setup.settings, it))).collect();
        self.publish(|view| view.tracks.extend(tracks.iter().map(|(it, track)| (it.id.clone(), track.clone()))));
        tracks
    }

    /// Returns only when the task is cancelled, since other tracks may be wanted at any time.
    fn fill_tracks(&self, runner: &Runner, origin: &Origin, marks: &mut Marks) {
        let mut spent = runner.simulated();
        while !self.is_cancelled() {
            let attention = self.session.state().attention.clone();
            let next = self.show_tracks(marks).into_iter().filter_map(|(control, track)| {
                let is_in_use = attention.0.as_ref() == Some(&control.id);
                let (stop, is_telling) = tracks::next_stop(&track).filter(|_| is_in_use || spent < TRACK_BUDGET)?;
                Some(((!is_in_use, !is_telling, track.iter().flatten().count()), control, stop))
            });
            let Some((_, control, stop)) = next.min_by_key(|(rank, ..)| *rank) else {
                self.publish(|view| view.is_busy = false);
                drop(self.session.wait_while(|state| state.attention == attention && !self.is_cancelled()));
                self.publish(|view| view.is_busy = true);
                spent = 0;
                continue;
            };
            let (settings, before) = (tracks::moved(&self.task.setup.settings, control, stop), runner.simulated());
            let mark = Mark::simulate(runner, origin, &settings);
            if !self.is_cancelled() {
                marks.insert(&settings, mark);
            }
            spent += (runner.simulated() - before).max(STOP_COST);
        }
    }
}
