//! Brings jobs and meters up to date with what a container decides.

use crate::{
    engine::{
        kernel::{Failure, Job, Kernel, Owner, State, Thread},
        mechanism::{Admission, Container, Gate, JobId, Move},
        subsystem::Grant,
    },
    model::{LevelId, LimitId, LimitKind},
    units::Span,
};
use std::mem;

#[inline(always)]
pub(super) fn move_waiting(container: &mut Container, kernel: &mut Kernel) {
    while let Some(next) = container.next_move(kernel.now()) {
        match next {
            Move::Started(id, level) => {
                let wait = kernel.end_wait(id);
                start(container, kernel, id, level, wait);
                kernel.make_ready(id);
            }
            Move::LetIn(id, level, gate, admission) => let_in(container, kernel, id, level, gate, admission),
        }
    }
}

/// Brings a job up to date with what its container decided. It may have `waited` at a gate. The error is the
/// limit that rejected it.
#[inline(always)]
pub(super) fn follow(
    container: &mut Container,
    kernel: &mut Kernel,
    id: JobId,
    level: LevelId,
    admission: Admission,
    waited: Option<(Gate, Span)>,
) -> Result<Grant, LimitId> {
    if container.has_gates() && !admission.is_rejected() {
        count_gates(container, &kernel.jobs[id], admission, waited);
    }
    match admission {
        Admission::Started(()) => {
            start(container, kernel, id, level, Span::ZERO);
            Ok(Grant::Now)
        }
        Admission::Queued(limit, position) => {
            kernel.wait_in_queue(id, limit, position);
            Ok(Grant::Later)
        }
        Admission::Rejected(limit) => {
            if let LimitKind::Threads { level, .. } = kernel.model.limits.all[limit].kind {
                kernel.jobs[id].count_rejection(container.meter(level));
            }
            Err(limit)
        }
    }
}

/// Counts a start at each gate that the job has just passed.
#[inline(always)]
fn count_gates(container: &mut Container, job: &Job, admission: Admission, waited: Option<(Gate, Span)>) {
    let (first, mut wait) = waited.unwrap_or((Gate::Connections, Span::ZERO));
    for &gate in &Gate::ALL[first as usize..] {
        let Some(station) = container.gate(gate) else { continue };
        if matches!(admission, Admission::Queued(limit, _) if limit == station.limit) {
            return;
        }
        job.count_start(&mut station.meter, mem::take(&mut wait));
    }
}

#[inline(always)]
fn start(container: &mut Container, kernel: &mut Kernel, id: JobId, level: LevelId, wait: Span) {
    let (since, job) = (kernel.now(), &mut kernel.jobs[id]);
    (job.thread, job.thread_since) = (Some(Thread::Web { level }), since);
    job.count_start(container.meter(level), wait);
}

/// A job has come out of the queue of a gate.
#[inline(never)]
fn let_in(container: &mut Container, kernel: &mut Kernel, id: JobId, level: LevelId, gate: Gate, admission: Admission) {
    let waited = Some((gate, kernel.end_wait(id)));
    let grant = follow(container, kernel, id, level, admission, waited);
    go_on(container, kernel, id, level, grant.map_err(Failure::rejected));
}

/// For a job that has reached a container after a wait, so that no caller takes it further.
pub(super) fn go_on(
    container: &mut Container,
    kernel: &mut Kernel,
    id: JobId,
    level: LevelId,
    grant: Result<Grant, Failure>,
) {
    match grant {
        Ok(Grant::Now) => kernel.make_ready(id),
        Ok(Grant::Later) => drop_if_abandoned(container, kernel, id, level),
        Err(failure) => kernel.refuse_soon(id, failure),
    }
}

/// For a job that has reached its queue only after a wait elsewhere, during which its owner may have left.
fn drop_if_abandoned(container: &mut Container, kernel: &mut Kernel, id: JobId, level: LevelId) {
    if let Job { owner: Owner::Nobody, state: State::Queued { limit, position, .. }, is_counted, .. } = kernel.jobs[id]
        && kernel.model.limits.all[limit].queue.drops_abandoned
    {
        container.leave_queue(kernel.now(), level, position);
        kernel.end_wait(id);
        kernel.jobs.remove(id);
        if is_counted {
            container.meter(level).count_drop();
        }
    }
}
