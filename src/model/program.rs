//! The flat instructions that requests follow.

use super::{Address, BeanTarget, CallPolicy, ChoiceId, PartId, PoolId, QueueId, Target, Timeouts};
use crate::units::{Distribution, Id, IdVec};
use indexmap::IndexSet;

/// A `salt` is a hash of the step's path. It gives each step its own random draws, whatever else the request does.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Instruction {
    Delay {
        time: Distribution,
        salt: u64,
        part: PartId,
    },
    /// Any other step that takes time. A plain delay is apart from these because it is the most common step.
    Work(Box<Work>),
    Acquire {
        pool: PoolId,
    },
    Release,
    /// The callee's instructions follow, up to their own `End`.
    Call(Box<Call>),
    /// Goes on with this probability, and else jumps.
    Maybe {
        probability: f64,
        salt: u64,
        otherwise: Address,
    },
    /// Begins a loop.
    Repeat {
        times: u32,
    },
    /// Jumps back to the start of the loop, while repetitions are left.
    Again {
        from: Address,
    },
    End,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Work {
    /// `None` for the service time in the request's row of its trace.
    pub time: Option<Distribution>,
    /// The parts of a split have the same salt, and so share one draw.
    pub salt: u64,
    /// The step's share of `time`, times `run.demand`.
    pub factor: f64,
    pub uses: Uses,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Uses {
    Cpu,
    /// A delay that counts towards this part.
    Nothing(PartId),
    /// The same, inside a pool with contention.
    ContendedPool(PartId),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Call {
    pub target: Target,
    pub policy: CallPolicy,
    pub salt: u64,
    /// Where the caller goes on.
    pub next: Address,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Program {
    pub instructions: IdVec<Address, Instruction>,
    pub choices: IndexSet<Vec<QueueId>>,
    pub timeouts: Timeouts,
}

impl Program {
    /// Where a request without a split begins whose steps a trace replaces.
    pub const REPLAY: Address = Address::at(0);

    #[inline]
    pub fn candidates(&self, choice: ChoiceId) -> &[QueueId] {
        &self.choices[choice.index()]
    }

    /// Whether any call has several daemons to choose from.
    pub fn spans_daemons(&self) -> bool {
        self.instructions
            .iter()
            .any(|step| matches!(step, Instruction::Call(call) if matches!(call.target, Target::Bean(BeanTarget::AnyDaemon(_)))))
    }
}
