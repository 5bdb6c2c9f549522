//! The flat instructions that requests follow.

use super::{
    Address, BeanTarget, Budget, BudgetId, CallPolicy, CalledId, ChoiceId, Covers, LimiterId, PartId, PoolId, QueueId,
    Target, Timeouts,
};
use crate::{
    scenario::{Fault, spec::Retry},
    units::{Distribution, Id, IdVec, Span},
};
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
    Call(Box<Call>),
    Parallel(Box<Fork>),
    TakeToken {
        limiter: LimiterId,
    },
    Fail,
    /// Begins a step that has a fallback.
    Try {
        fallback: Address,
    },
    /// That step has ended well, so this jumps over its fallback.
    EndTry {
        next: Address,
    },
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
    /// The callee's first instruction. Unless it is a request type of its own, it follows this one.
    pub start: Address,
    pub called: Option<CalledId>,
    /// Where the caller goes on.
    pub next: Address,
}

impl Call {
    /// Whether it chooses at random among queues that have no alias.
    pub fn picks_instance(&self) -> bool {
        matches!(self.target, Target::Bean(BeanTarget::AnyInstance(_)))
    }

    /// Whether its caller must remember anything from one attempt to the next, or tell someone if it gives up.
    #[inline]
    pub fn is_tracked(&self) -> bool {
        let CallPolicy { retry, budget, breaker, .. } = &self.policy;
        self.called.is_some() || budget.is_some() || breaker.is_some() || retry.as_ref().is_some_and(|it| it.elsewhere)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Fork {
    /// The first instruction of each. They follow this one, each up to its own `End`.
    pub branches: Vec<Address>,
    /// How many must end ok.
    pub needed: u16,
    /// Where the request goes on.
    pub next: Address,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Program {
    pub instructions: IdVec<Address, Instruction>,
    pub choices: IndexSet<Vec<QueueId>>,
    pub timeouts: Timeouts,
    pub budgets: IdVec<BudgetId, Budget>,
    /// The mean time of each called type with nothing in its way.
    pub called_times: IdVec<CalledId, Span>,
}

impl Program {
    /// Where a request without a split begins whose steps a trace replaces.
    pub const REPLAY: Address = Address::at(0);

    /// For the step or the traffic at `path`.
    pub(super) fn add_policy(
        &mut self,
        path: &str,
        timeout: Option<Span>,
        retry: Option<Retry>,
    ) -> Result<CallPolicy, Fault> {
        let budget = retry.and_then(|retry| retry.budget).map(|budget| self.budgets.push(budget.into()));
        Ok(CallPolicy { timeout: self.timeouts.add(path, timeout, Covers::Attempt)?, retry, budget, breaker: None })
    }

    #[inline]
    pub fn candidates(&self, choice: ChoiceId) -> &[QueueId] {
        &self.choices[choice.index()]
    }

    /// Whether any call picks an instance at random.
    pub fn picks_instances(&self) -> bool {
        self.instructions.iter().any(|it| matches!(it, Instruction::Call(call) if call.picks_instance()))
    }

    /// Whether any call has several daemons to choose from.
    pub fn spans_daemons(&self) -> bool {
        self.instructions
            .iter()
            .any(|step| matches!(step, Instruction::Call(call) if matches!(call.target, Target::Bean(BeanTarget::AnyDaemon(_)))))
    }
}
