//! The load balancer in front of the Web containers.

use crate::{
    engine::min_tree::MinTree,
    model::{Route, Routing},
    scenario::spec::BalancerPolicy,
    units::Stream,
};

pub(crate) struct Balancer<'a> {
    routing: &'a Routing,
    policy: BalancerPolicy,
    /// By context: the member whose turn it is.
    turns: Vec<usize>,
    /// By farm: each member's connections under `least_connections`, otherwise zero; `OUT` if known to be down.
    loads: Vec<MinTree>,
    /// By farm: the members that are not known to be down.
    live: Vec<Vec<usize>>,
    /// By instance: its farms, and its place in each.
    memberships: Vec<Vec<(usize, usize)>>,
    is_known_down: Vec<bool>,
}

impl<'a> Balancer<'a> {
    pub fn new(routing: &'a Routing, policy: BalancerPolicy, instances: usize) -> Self {
        let mut memberships = vec![Vec::new(); instances];
        for (index, farm) in routing.farms.iter().enumerate() {
            farm.members
                .iter()
                .enumerate()
                .for_each(|(member, &(instance, _))| memberships[instance as usize].push((index, member)));
        }
        Self {
            routing,
            policy,
            turns: vec![0; routing.contexts.len()],
            loads: routing.farms.iter().map(|farm| MinTree::new(farm.members.len())).collect(),
            live: routing.farms.iter().map(|farm| (0..farm.members.len()).collect()).collect(),
            memberships,
            is_known_down: vec![false; instances],
        }
    }

    /// An instance, and the level where the request waits on it. Nothing if all are known to be down.
    #[inline(always)]
    pub fn pick(&mut self, route: &Route, luck: Stream) -> Option<(u32, u32)> {
        let farm = route.farm as usize;
        if let [(only, _)] = self.routing.farms[farm].members[..] {
            return (!self.is_known_down[only as usize]).then(|| (only, route.levels[0]));
        }
        let member = if self.policy == BalancerPolicy::Random {
            *self.live[farm].get(luck.below(self.live[farm].len()))?
        } else {
            let turn = &mut self.turns[route.context as usize];
            let member = self.loads[farm].least_from(*turn)?;
            *turn = member + 1;
            member
        };
        let (instance, server) = self.routing.farms[farm].members[member];
        Some((instance, route.levels[server as usize]))
    }

    #[inline(always)]
    pub fn counts_connections(&self) -> bool {
        self.policy == BalancerPolicy::LeastConnections
    }

    pub fn set_connections(&mut self, instance: usize, connections: u32) {
        let load = if self.is_known_down[instance] { MinTree::OUT } else { connections.into() };
        self.memberships[instance].iter().for_each(|&(farm, member)| self.loads[farm].set(member, load));
    }

    /// An instance has no connections at either change.
    pub fn set_known_down(&mut self, instance: usize, is_down: bool) {
        self.is_known_down[instance] = is_down;
        self.set_connections(instance, 0);
        for &(farm, member) in &self.memberships[instance] {
            match self.live[farm].binary_search(&member) {
                Ok(at) if is_down => _ = self.live[farm].remove(at),
                Err(at) if !is_down => self.live[farm].insert(at, member),
                _ => {}
            }
        }
    }
}
