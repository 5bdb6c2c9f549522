//! The parts of a server. Each is a small state machine that knows jobs by number, and nothing of the agenda.

mod balancer;
mod container;
mod cpu;
mod domain;
mod pool;
mod schedule_queue;

pub(super) use balancer::Balancer;
pub(super) use container::{Admission, Container, Move};
pub(super) use cpu::Cpu;
pub(super) use domain::Domain;
pub(super) use pool::{Grant, Pool};
pub(super) use schedule_queue::{Offer, ScheduleQueue};
