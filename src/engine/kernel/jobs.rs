//! All jobs of a replication: the trees that they form, and the frames that each has open.

use super::job::{Frame, FrameId, Job, Owner, Slot, State};
use crate::{
    engine::{collections::Slab, mechanism::JobId},
    sort::Sort,
};
use std::{
    iter::successors,
    ops::{Index, IndexMut},
};

#[derive(Default)]
pub(crate) struct Jobs {
    jobs: Slab<JobId, Job>,
    /// Each with the frame around it.
    frames: Slab<FrameId, (Frame, Option<FrameId>)>,
}

impl Jobs {
    #[inline(always)]
    pub fn insert(&mut self, job: Job) -> JobId {
        self.jobs.insert(job)
    }

    /// A job may have any number of children. The work of a wasted job's child is wasted too.
    #[inline(always)]
    pub fn insert_child(&mut self, parent: JobId, job: Job) -> JobId {
        let Job { last_child: older, is_wasted, ledger, .. } = self[parent];
        let child = self.insert(Job {
            owner: Owner::Parent { job: parent, older, younger: None },
            is_wasted,
            ledger: job.ledger.or(ledger),
            ..job
        });
        self[parent].last_child = Some(child);
        if let Some(older) = older
            && let Owner::Parent { younger, .. } = &mut self[older].owner
        {
            *younger = Some(child);
        }
        child
    }

    /// Parts a job from its owner, and returns that owner.
    #[inline(always)]
    pub fn disown(&mut self, id: JobId) -> Owner {
        self[id].deadline = None;
        let owner = std::mem::replace(&mut self[id].owner, Owner::Nobody);
        let Owner::Parent { job: parent, older, younger } = owner else { return owner };
        if let Some(Owner::Parent { younger: link, .. }) = older.map(|older| &mut self[older].owner) {
            *link = younger;
        }
        match younger.map(|younger| &mut self[younger].owner) {
            Some(Owner::Parent { older: link, .. }) => *link = older,
            _ => self[parent].last_child = older,
        }
        owner
    }

    /// The youngest child of a job. `older_sibling` leads to the others.
    pub fn last_child(&self, id: JobId) -> Option<JobId> {
        self[id].last_child
    }

    pub fn older_sibling(&self, id: JobId) -> Option<JobId> {
        if let Owner::Parent { older, .. } = self[id].owner { older } else { None }
    }

    /// The job must hold nothing, and have no parent and no children.
    #[inline(always)]
    pub fn remove(&mut self, id: JobId) {
        let job = &mut self[id];
        debug_assert!(job.thread.is_none() && job.frame.is_none() && job.parent().or(job.last_child).is_none());
        (job.state, job.deadline) = (State::Free, None);
        self.jobs.remove(id);
    }

    pub fn iter(&self) -> impl Iterator<Item = (JobId, &Job)> {
        self.jobs.iter().filter(|(_, job)| job.state != State::Free)
    }

    /// The jobs that pass `test`, oldest request first.
    pub fn select(&self, test: impl Fn(&Job) -> bool) -> Vec<JobId> {
        let mut ids: Vec<JobId> = self.iter().filter(|(_, job)| test(job)).map(|(id, _)| id).collect();
        ids.order_by_key(|&id| self[id].request.arrival);
        ids
    }

    /// The most jobs that there have been at once.
    #[inline(always)]
    pub fn peak(&self) -> usize {
        self.jobs.peak()
    }

    /// Makes room for `count` jobs in all, and returns whether there was the memory.
    pub fn try_reserve(&mut self, count: usize) -> bool {
        self.jobs.try_reserve(count)
    }

    #[inline(always)]
    pub fn push_frame(&mut self, id: JobId, frame: Frame) {
        let job = &mut self.jobs[id];
        job.frame = Some(self.frames.insert((frame, job.frame)));
    }

    #[inline(always)]
    pub fn pop_frame(&mut self, id: JobId) -> Option<Frame> {
        let job = &mut self.jobs[id];
        let innermost = job.frame?;
        let (frame, outer) = self.frames[innermost];
        job.frame = outer;
        self.frames.remove(innermost);
        Some(frame)
    }

    #[inline(always)]
    pub fn innermost_frame(&mut self, id: JobId) -> Option<&mut Frame> {
        self.jobs[id].frame.map(|frame| &mut self.frames[frame].0)
    }

    /// Innermost first.
    pub fn frames(&self, id: JobId) -> impl Iterator<Item = Frame> {
        successors(self[id].frame, |&frame| self.frames[frame].1).map(|frame| self.frames[frame].0)
    }

    /// The pool slots that a job holds, innermost first.
    pub fn slots(&self, id: JobId) -> impl Iterator<Item = Slot> {
        self.frames(id).filter_map(|frame| if let Frame::Slot(slot) = frame { Some(slot) } else { None })
    }

    /// The same, and for a branch also those of the job that waits for it.
    pub fn slots_around(&self, id: JobId) -> impl Iterator<Item = Slot> {
        successors(Some(id), |&id| self[id].parent().filter(|_| self[id].is_branch)).flat_map(|id| self.slots(id))
    }
}

impl Index<JobId> for Jobs {
    type Output = Job;

    #[inline(always)]
    fn index(&self, id: JobId) -> &Job {
        &self.jobs[id]
    }
}

impl IndexMut<JobId> for Jobs {
    #[inline(always)]
    fn index_mut(&mut self, id: JobId) -> &mut Job {
        &mut self.jobs[id]
    }
}
