//! Whether anything in a model is left to chance.

use super::{Arrivals, Flow, Instruction, Model, Source, When};
use crate::{scenario::spec::Retry, units::Distribution};

fn is_constant(time: &Distribution) -> bool {
    matches!(time, Distribution::Constant(_))
}

fn has_jitter(retry: Option<Retry>) -> bool {
    retry.is_some_and(|retry| retry.jitter)
}

impl Model {
    /// Whether every replication is the same, so that its figures are exact.
    pub fn is_deterministic(&self) -> bool {
        let is_fixed_source = |source: &Source| match &source.arrivals {
            Arrivals::Open { gaps: time, .. } | Arrivals::Closed { think: time, .. } => {
                is_constant(time) && source.mix.len() == 1
            }
            Arrivals::Trace { .. } => source.mix.len() <= 1,
        };
        let is_fixed_step = |step: &Instruction| match step {
            Instruction::Delay { time, .. } => is_constant(time),
            Instruction::Work(work) => work.time.as_ref().is_none_or(is_constant),
            Instruction::Call(call) => !has_jitter(call.policy.retry) && !call.picks_instance(),
            Instruction::Maybe { probability, .. } => *probability == 0.0,
            Instruction::Acquire { .. } | Instruction::Release | Instruction::End => true,
            Instruction::Repeat { .. } | Instruction::Again { .. } => true,
            Instruction::Parallel(_) | Instruction::TakeToken { .. } | Instruction::Fail => true,
            Instruction::Try { .. } | Instruction::EndTry { .. } => true,
        };
        let is_fixed_flow = |flow: &Flow| !has_jitter(flow.policy.retry);
        let has_fixed_times = |event: &super::Event| {
            event.lasts.as_ref().is_none_or(is_constant)
                && !matches!(&event.when, When::Every(gap) if !is_constant(gap))
        };
        self.sources.iter().all(is_fixed_source)
            && self.program.instructions.iter().all(is_fixed_step)
            && self.flows.iter().all(is_fixed_flow)
            && self.events.iter().all(has_fixed_times)
            && self
                .balancing
                .farms
                .iter()
                .zip(&self.routing.farms)
                .all(|(rules, farm)| rules.policy.is_in_turn() || farm.members.len() == 1)
    }
}
