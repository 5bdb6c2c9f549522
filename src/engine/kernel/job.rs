//! The record of one piece of work: a client's request, a call that a step made, or a parallel branch.

use super::{event_queue::Ticket, ledgers::LedgerId};
use crate::{
    engine::mechanism::{ClockId, JobId, Position, StepNumber},
    measure::{Ended, Meter, Outcome, StoppedBy},
    model::{Address, FlowId, InstanceId, LevelId, LimitId, Model, PartId, PoolCopyId, PoolId, QueueId, SharerId},
    units::{Span, Stream, Time, ids},
};

ids! {
    FrameId,
    /// A row of a trace, or a closed user, counted within its source.
    OriginId,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Job {
    pub request: Request,
    pub owner: Owner,
    pub state: State,
    /// When it entered its state.
    pub since: Time,
    /// Whether the request arrived after the warm-up, and so is in the figures.
    pub is_counted: bool,
    /// Whether the client, or a caller between the client and this job, has stopped waiting.
    pub is_wasted: bool,
    /// Whether a fallback has run for it, or for a child that it waited for.
    pub is_degraded: bool,
    /// A branch runs on its parent's instance, and holds no thread.
    pub is_branch: bool,
    /// That of the innermost branch that it is, or works for. With `None`, its time goes straight into the figures.
    pub(super) ledger: Option<LedgerId>,
    /// The ticket of the timeout within which its owner expects an answer.
    pub deadline: Option<Ticket>,
    /// The next instruction. While it makes a call, the call itself.
    pub next: Address,
    /// The random stream of its present attempt and repetition.
    pub draws: Stream,
    /// Where it runs, or waits for a Web thread. `None` in a schedule queue or the balancer's, and for a client outside any server.
    pub instance: Option<InstanceId>,
    pub thread: Option<Thread>,
    /// When it took that thread.
    pub thread_since: Time,
    /// Its innermost loop or pool slot.
    pub(super) frame: Option<FrameId>,
    /// Its youngest child, which leads to the others.
    pub(super) last_child: Option<JobId>,
}

const _: () = assert!(size_of::<Job>() <= 128, "a job that outgrows two cache lines slows every request");

/// The client's request that a job works for.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Request {
    pub flow: FlowId,
    /// The row of a trace whose service time replaces the request's steps, or the closed user who sent it.
    pub origin: Option<OriginId>,
    /// Of its first attempt.
    pub arrival: Time,
}

impl Request {
    /// Its first instruction.
    #[inline(always)]
    fn start(&self, model: &Model) -> Address {
        let flow = &model.flows[self.flow];
        if self.origin.is_some() { flow.replay } else { flow.start }
    }
}

/// Who waits for a job's outcome.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Owner {
    /// One job carries a client through all its attempts, unless a timeout makes it leave that job behind.
    Client(Client),
    /// The job whose step started it. The children of one parent form a list.
    Parent { job: JobId, older: Option<JobId>, younger: Option<JobId> },
    /// It has been abandoned, and runs on to its end.
    Nobody,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Client {
    /// The request's own random stream.
    pub key: Stream,
    pub attempts: u16,
    /// For a client outside any server, the instance that took its latest call to a bean. Between two attempts of any
    /// client, the instance that the next one avoids.
    pub served_by: Option<InstanceId>,
}

impl Client {
    #[inline(always)]
    pub fn new(key: Stream) -> Self {
        Self { key, attempts: 1, served_by: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    /// The record is not in use.
    Free,
    /// It takes its next step at this instant.
    Ready,
    /// It ends at this instant, before it ever had a thread.
    Refused(Failure),
    Delaying {
        ticket: Ticket,
        part: PartId,
    },
    /// A delay inside a pool with contention.
    Contending {
        clock: ClockId,
        step: StepNumber,
        part: PartId,
    },
    Computing {
        /// `None` where the CPU has no limit, but can be paused.
        cpu: Option<LimitId>,
        demand: Span,
    },
    /// `deadline` is the ticket of the queue's timeout.
    Queued {
        limit: LimitId,
        position: Position,
        deadline: Option<Ticket>,
    },
    /// It waits for the child that makes this attempt of its call.
    Calling {
        attempt: u16,
    },
    /// It waits for its branches. `needed` more must end ok, and `spare` more may fail.
    Joining {
        needed: u16,
        spare: u16,
    },
    /// It waits to try again after this attempt.
    Backoff {
        ticket: Ticket,
        sender: Sender,
        attempt: u16,
    },
    /// It found the backlog full, and waits to knock again. It has done so `knocks` times.
    Knocking {
        ticket: Ticket,
        level: LevelId,
        knocks: u8,
    },
    /// It would go on, but its instance is paused.
    Paused,
    /// A closed user between two requests.
    Thinking {
        ticket: Ticket,
    },
    /// Its instance is crashing at this instant.
    Doomed,
}

/// Who makes an attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sender {
    /// A client sends its request.
    Client,
    /// A step makes a call.
    Step,
}

/// A thread that a job holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thread {
    Web { level: LevelId },
    Scheduled { queue: QueueId, sharer: SharerId },
}

/// What a job has begun and not yet ended. These nest.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Frame {
    Loop {
        repetitions_left: u32,
    },
    Slot(Slot),
    /// A step that goes on at this instruction if it ends badly.
    Fallback(Address),
    Call(CallFrame),
}

/// A call that `Call::is_tracked`, from its first attempt to its last.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct CallFrame {
    pub began: Time,
    /// The latest attempt.
    pub attempt: u16,
    /// False between two attempts.
    pub is_under_way: bool,
    /// The instance that the next attempt avoids.
    pub avoid: Option<InstanceId>,
}

/// A pool's slot that a job holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Slot {
    pub pool: PoolId,
    pub copy: PoolCopyId,
    pub since: Time,
}

/// How a job or an attempt ended.
pub(crate) type Ending = Result<(), Failure>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Failure {
    /// Never `Ok`.
    pub outcome: Outcome,
    pub stopped_by: StoppedBy,
}

/// What the figures keep of an ending.
#[inline(always)]
pub(crate) fn ended(ending: Ending, latency: Span, attempts: u16, is_degraded: bool) -> Ended {
    let (outcome, stopped_by) =
        ending.map_or_else(|it| (it.outcome, it.stopped_by), |()| (Outcome::Ok, StoppedBy::Nothing));
    Ended { outcome, stopped_by, latency, attempts, is_degraded }
}

impl Failure {
    pub fn rejected(limit: LimitId) -> Self {
        Self { outcome: Outcome::Rejected, stopped_by: StoppedBy::Limit(limit) }
    }

    pub fn failed(stopped_by: StoppedBy) -> Self {
        Self { outcome: Outcome::Failed, stopped_by }
    }
}

impl Job {
    /// A job that is ready for the instruction `next`, and holds nothing.
    #[inline(always)]
    pub fn new(request: Request, is_counted: bool, next: Address, draws: Stream, now: Time) -> Self {
        Self {
            request,
            owner: Owner::Nobody,
            state: State::Ready,
            since: now,
            is_counted,
            is_wasted: false,
            is_degraded: false,
            is_branch: false,
            ledger: None,
            deadline: None,
            next,
            draws,
            instance: None,
            thread: None,
            thread_since: now,
            frame: None,
            last_child: None,
        }
    }

    /// The first attempt of a request that arrives, whose own random stream is `key`.
    #[inline(always)]
    pub fn of_client(model: &Model, request: Request, key: Stream) -> Self {
        let job = Self::new(request, request.arrival >= model.plan.warmup, request.start(model), key, request.arrival);
        Self { owner: Owner::Client(Client::new(key)), ..job }
    }

    /// Takes a client's job back to its first step, with new draws. Returns the instance to avoid.
    pub fn start_next_attempt(&mut self, model: &Model) -> Option<InstanceId> {
        let Owner::Client(client) = &mut self.owner else { unreachable!("only a client repeats its request") };
        (self.next, self.draws) = (self.request.start(model), client.key.fork(client.attempts.into()));
        (client.attempts, self.is_degraded) = (client.attempts + 1, false);
        client.served_by.take()
    }

    #[inline(always)]
    pub fn client(&self) -> Option<Client> {
        if let Owner::Client(client) = self.owner { Some(client) } else { None }
    }

    #[inline(always)]
    pub fn has_frames(&self) -> bool {
        self.frame.is_some()
    }

    #[inline(always)]
    pub fn parent(&self) -> Option<JobId> {
        if let Owner::Parent { job, .. } = self.owner { Some(job) } else { None }
    }

    /// It takes a slot of the meter's limit, after waiting this long.
    #[inline(always)]
    pub fn count_start(&self, meter: &mut Meter, wait: Span) {
        if self.is_counted {
            meter.count_start(wait);
        } else {
            meter.count_warmup_start(wait);
        }
    }

    /// It gives back a slot of the meter's limit, after holding it this long.
    #[inline(always)]
    pub fn count_release(&self, meter: &mut Meter, held: Span) {
        if self.is_wasted && self.is_counted {
            meter.count_waste(held);
        }
    }

    pub fn count_rejection(&self, meter: &mut Meter) {
        if self.is_counted {
            meter.count_rejection();
        }
    }
}
