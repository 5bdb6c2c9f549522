//! Requests' trees of steps, compiled to flat instructions.

use super::{
    Activity, Address, CallPolicy, ChoiceId, Covers, Fleet, Hierarchies, Limits, PartId, PoolId, QueueId, RouteId,
    Routing, ScheduleQueue, ServerId, Timeouts,
    finder::{BeanTarget, Finder, Target},
    fleet::Named,
    keys,
    limits::Usage,
};
use crate::{
    scenario::{
        Fault, Spec,
        spec::{Scope, Step},
    },
    units::{Distribution, Id, IdVec, hash},
};
use indexmap::IndexSet;
use std::collections::BTreeSet;

const MAX_DEPTH: usize = 16;
/// For one request, with every repetition and every attempt taken.
const MAX_STEPS: f64 = 1e7;

/// A `salt` is a hash of the step's path. It gives each step its own random draws, whatever else the request does.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Instruction {
    Delay {
        time: Distribution,
        salt: u64,
        part: PartId,
    },
    Cpu {
        time: Distribution,
        salt: u64,
    },
    /// The delay that the request's row in a trace gives.
    Replay,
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
    /// Where a request begins whose steps a trace replaces.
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

/// Where a request type begins.
pub(super) struct Entry {
    pub start: Address,
    pub route: Option<RouteId>,
    /// Without steps, only a trace's `service_ms` can give it work.
    pub has_steps: bool,
    /// Its mean time with nothing in its way, in nanoseconds.
    pub mean_time: f64,
}

/// What surrounds a step.
#[derive(Clone, Copy)]
struct Context<'a> {
    /// The servers that it can run on; none for a client.
    servers: &'a [ServerId],
    depth: usize,
    /// The part that its delays count towards.
    delay_part: PartId,
    /// How often one request can take the step at most, and how often on average.
    max_times: f64,
    mean_times: f64,
}

pub(super) struct Compiler<'a> {
    spec: &'a Spec,
    fleet: &'a Fleet,
    hierarchies: &'a Hierarchies,
    routing: &'a mut Routing,
    limits: &'a mut Limits,
    finder: Finder<'a>,
    program: Program,
    usage: Usage,
    /// Of the request type being compiled.
    prefix_length: usize,
    max_steps: f64,
    mean_time: f64,
}

impl<'a> Compiler<'a> {
    pub fn new(
        spec: &'a Spec,
        fleet: &'a Fleet,
        hierarchies: &'a Hierarchies,
        queues: &'a IdVec<QueueId, ScheduleQueue>,
        routing: &'a mut Routing,
        limits: &'a mut Limits,
    ) -> Self {
        let instructions = IdVec::from_iter([Instruction::Replay, Instruction::End]);
        let program = Program { instructions, choices: IndexSet::new(), timeouts: Timeouts::default() };
        let usage = Usage { cpus: BTreeSet::new(), pools: spec.pools.keys().map(|_| BTreeSet::new()).collect() };
        let finder = Finder::new(fleet, queues);
        let (prefix_length, max_steps, mean_time) = (0, 0.0, 0.0);
        Self { spec, fleet, hierarchies, routing, limits, finder, program, usage, prefix_length, max_steps, mean_time }
    }

    pub fn finish(self) -> (Program, Usage) {
        (self.program, self.usage)
    }

    pub fn requests(&mut self) -> Result<Vec<Entry>, Fault> {
        let mut entries = Vec::new();
        for (name, request) in &self.spec.requests {
            let path = format!("requests.{name}");
            (self.prefix_length, self.max_steps, self.mean_time) = (path.len(), 0.0, 0.0);
            let routed =
                request.url.as_ref().map(|url| self.routing.resolve(self.hierarchies, &format!("{path}.url"), url));
            let (route, servers) = routed.transpose()?.unzip();
            let servers = servers.unwrap_or_default();
            let context =
                Context { servers: &servers, depth: 1, delay_part: PartId::DELAY, max_times: 1.0, mean_times: 1.0 };
            let start = self.here();
            self.body(&path, request.service.as_ref(), request.steps.as_deref(), context)?;
            self.push(Instruction::End);
            let has_steps = request.service.is_some() || request.steps.is_some();
            entries.push(Entry { start, route, has_steps, mean_time: self.mean_time });
        }
        Ok(entries)
    }

    fn here(&self) -> Address {
        self.program.instructions.next_id()
    }

    fn push(&mut self, instruction: Instruction) -> Address {
        self.program.instructions.push(instruction)
    }

    /// From the step's place in its request, so that other request types cannot change its draws.
    fn salt(&self, path: &str, purpose: &str) -> u64 {
        hash(format!("{}.{purpose}", &path[self.prefix_length..]).as_bytes())
    }

    fn body(
        &mut self,
        path: &str,
        service: Option<&Distribution>,
        steps: Option<&[Step]>,
        context: Context,
    ) -> Result<(), Fault> {
        match (service, steps) {
            (Some(_), Some(_)) => Err(Fault::new(
                format!("{path}.service"),
                "service stands for a list of steps, and there is one already",
                "move it into steps, as { delay = … }",
            )),
            (Some(time), None) => {
                self.delay(&format!("{path}.steps.0"), time, context);
                Ok(())
            }
            (None, steps) => {
                let mut steps = steps.unwrap_or_default().iter().enumerate();
                steps.try_for_each(|(index, step)| self.step(&format!("{path}.steps.{index}"), step, context))
            }
        }
    }

    fn delay(&mut self, path: &str, time: &Distribution, context: Context) {
        self.mean_time += context.mean_times * time.mean().nanos();
        self.push(Instruction::Delay { time: time.clone(), salt: self.salt(path, "time"), part: context.delay_part });
    }

    /// Wraps a step's action in its `repeat` and, inside that, its `probability`.
    fn step(&mut self, path: &str, step: &Step, mut context: Context) -> Result<(), Fault> {
        check_keys(path, step)?;
        if context.depth > MAX_DEPTH {
            let cause = format!("steps are nested past the limit of {MAX_DEPTH} deep");
            return Err(Fault::new(path, cause, "merge the innermost ones"));
        }
        let times = step.repeat.map_or(1, |count| count.0);
        let probability = if times == 0 { 0.0 } else { step.probability.map_or(1.0, |share| share.0) };
        context.mean_times *= f64::from(times) * probability;
        context.max_times *= f64::from(times.max(1)) * step.retry.map_or(1.0, |retry| retry.attempts.0.into());
        self.max_steps += context.max_times;
        if self.max_steps > MAX_STEPS {
            let cause = "with every repeat and retry, one request passes the limit of 10 million steps";
            return Err(Fault::new(path, cause, "lower repeat or attempts"));
        }
        let from = (times > 1).then(|| self.push(Instruction::Repeat { times }).next());
        let maybe = (probability < 1.0).then(|| self.push(Instruction::End));
        self.action(path, step, context)?;
        if let Some(at) = maybe {
            let (salt, otherwise) = (self.salt(path, "probability"), self.here());
            self.program.instructions[at] = Instruction::Maybe { probability, salt, otherwise };
        }
        if let Some(from) = from {
            self.push(Instruction::Again { from });
        }
        Ok(())
    }

    fn action(&mut self, path: &str, step: &Step, context: Context) -> Result<(), Fault> {
        let outside = |key: &str, what: &str, fix: &str| {
            let fix = format!("give the request a url, or move this step into a call{fix}");
            Err(Fault::new(format!("{path}.{key}"), format!("this step runs on no server, so it has no {what}"), fix))
        };
        let inner = Context { depth: context.depth + 1, ..context };
        if let Some(time) = &step.delay {
            self.delay(path, time, context);
        } else if let Some(time) = &step.cpu {
            if context.servers.is_empty() {
                return outside("cpu", "CPU", "");
            }
            self.usage.cpus.extend(context.servers);
            self.mean_time += context.mean_times * time.mean().nanos();
            self.push(Instruction::Cpu { time: time.clone(), salt: self.salt(path, "time") });
        } else if let Some(name) = &step.pool {
            let Some(Named::Pool(pool)) = self.fleet.find(name) else {
                return Err(Fault::unknown(format!("{path}.pool"), "pool", name, self.spec.pools.keys()));
            };
            if context.servers.is_empty() && self.spec.pools[name].scope == Scope::Instance {
                return outside("pool", "pool of its own", r#", or give the pool scope = "global""#);
            }
            self.usage.pools[pool].extend(context.servers);
            self.push(Instruction::Acquire { pool });
            let delay_part = self.limits.part(Activity::Delay, name.clone());
            self.body(path, step.service.as_ref(), step.steps.as_deref(), Context { delay_part, ..inner })?;
            self.push(Instruction::Release);
        } else {
            let (target, servers) = match (&step.call, &step.url) {
                (Some(bean), _) => self.finder.find(path, bean, step.server.as_deref(), &mut self.program.choices)?,
                (None, url) => {
                    let url = url.as_deref().unwrap_or("");
                    let (route, servers) = self.routing.resolve(self.hierarchies, &format!("{path}.url"), url)?;
                    (Target::Route(route), servers)
                }
            };
            let policy = CallPolicy {
                timeout: self.program.timeouts.add(path, step.timeout, Covers::Attempt)?,
                retry: step.retry,
            };
            let at = self.push(Instruction::End);
            let callee = Context { servers: &servers, delay_part: PartId::DELAY, ..inner };
            self.body(path, step.service.as_ref(), step.steps.as_deref(), callee)?;
            self.push(Instruction::End);
            let call = Call { target, policy, salt: self.salt(path, "call"), next: self.here() };
            self.program.instructions[at] = Instruction::Call(Box::new(call));
        }
        Ok(())
    }
}

/// A step has one action, and only the keys that go with it.
fn check_keys(path: &str, step: &Step) -> Result<(), Fault> {
    let actions = [
        ("delay", step.delay.is_some()),
        ("cpu", step.cpu.is_some()),
        ("call", step.call.is_some()),
        ("url", step.url.is_some()),
        ("pool", step.pool.is_some()),
    ];
    let action = keys::one_of(path, "a step", &actions)?;
    let holders: &[&str] = &["call", "url", "pool"];
    keys::check_companions(
        path,
        action,
        &[
            ("service", step.service.is_some(), holders),
            ("steps", step.steps.is_some(), holders),
            ("server", step.server.is_some(), &["call"]),
            ("timeout", step.timeout.is_some(), &["call", "url"]),
            ("retry", step.retry.is_some(), &["call", "url"]),
        ],
    )
}
