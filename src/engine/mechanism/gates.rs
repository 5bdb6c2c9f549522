//! What a request passes before a container's own queues: `max_connections`, and then the connector's threads.

use super::{Admission, JobId, Position, Station};
use crate::{
    model::{InstanceId, LevelId, LimitId, Model},
    units::Time,
};

/// A job waits at a gate with the level that it is for.
type GateStation = Station<(JobId, LevelId)>;

/// In the order in which they are passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gate {
    /// Its queue is the backlog.
    Connections,
    Connector,
}

pub(super) struct Gates {
    stations: [Option<GateStation>; 2],
    rejection_threads: u32,
    /// A request that finds no connection counts as rejected by the container itself.
    container: LimitId,
}

impl Gate {
    pub const ALL: [Self; 2] = [Self::Connections, Self::Connector];
}

impl Gates {
    pub fn new(model: &Model, instance: InstanceId) -> Option<Self> {
        let (hierarchy, limits) = model.hierarchy_of(instance).zip(model.limits.containers[instance].as_ref())?;
        let stations = [limits.connections, limits.connector].map(|limit| Some(Station::new(&model.limits, limit?)));
        let (rejection_threads, container) = (hierarchy.rejection_threads, limits.levels[LevelId::CONTAINER]);
        stations.iter().any(Option::is_some).then_some(Self { stations, rejection_threads, container })
    }

    pub fn station(&mut self, gate: Gate) -> Option<&mut GateStation> {
        self.stations[gate as usize].as_mut()
    }

    /// Takes a job from outside, or out of the queue of the gate `from`, through the gates. `enter` asks for a thread.
    #[inline(always)]
    pub fn pass(
        &mut self,
        now: Time,
        item: (JobId, LevelId),
        from: Option<Gate>,
        enter: impl FnOnce() -> Admission,
    ) -> Admission {
        let [connections, connector] = &mut self.stations;
        if let (None, Some(connections)) = (from, &mut *connections)
            && connections.meter.busy().saturating_add(self.rejection_threads) >= connections.meter.limit()
        {
            let has_no_place = self.rejection_threads > 0 || connections.is_queue_full();
            return if has_no_place { Admission::Rejected(self.container) } else { connections.enqueue(now, item, 0) };
        }
        let admission = match connector {
            Some(connector) if !connector.has_free_slot() => connector.enqueue(now, item, 0),
            _ => {
                let admission = enter();
                connector.iter_mut().filter(|_| !admission.is_rejected()).for_each(|it| it.meter.take(now));
                admission
            }
        };
        match (connections, from == Some(Gate::Connector), admission.is_rejected()) {
            (Some(connections), false, false) => connections.meter.take(now),
            (Some(connections), true, true) => connections.meter.give_back(now),
            _ => {}
        }
        admission
    }

    /// For a job that had passed all of them.
    #[inline(always)]
    pub fn leave(&mut self, now: Time) {
        self.stations.iter_mut().flatten().for_each(|station| station.meter.give_back(now));
    }

    pub fn leave_queue(&mut self, now: Time, gate: Gate, position: Position) {
        let (passed, own) = self.stations.split_at_mut(gate as usize);
        passed.iter_mut().flatten().for_each(|station| station.meter.give_back(now));
        own[0].iter_mut().for_each(|station| station.remove(now, position));
    }

    /// Takes the next job out of the queue of a gate that has room, the inner one first.
    #[inline(always)]
    pub fn next_through(&mut self, now: Time) -> Option<(Gate, (JobId, LevelId))> {
        if self.waiting() == 0 { None } else { self.dequeue(now) }
    }

    #[inline(never)]
    fn dequeue(&mut self, now: Time) -> Option<(Gate, (JobId, LevelId))> {
        let mut gates = Gate::ALL.into_iter().zip(&mut self.stations).rev();
        gates.find_map(|(gate, station)| Some((gate, station.as_mut().filter(|it| it.has_free_slot())?.dequeue(now)?)))
    }

    #[inline(always)]
    pub fn waiting(&self) -> u32 {
        let [connections, connector] = self.stations.each_ref().map(|it| it.as_ref().map_or(0, Station::waiting));
        connections + connector
    }
}
