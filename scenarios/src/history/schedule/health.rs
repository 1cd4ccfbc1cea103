//! What the faults have done to each worker and its messages, by the simulator's facts.

use std::collections::BTreeSet;

use wavetank_engine::Setup;
use wavetank_engine::cluster::{Cluster, Role};
use wavetank_engine::ids::{IdVec, JobId, WorkerId};
use wavetank_sim::{Disturbance, Fact, Incarnation, Term, Time};

use crate::history::{Event, FaultEvent, FaultKind};

#[derive(Clone, Copy, Default)]
pub(crate) struct WorkerHealth {
    pub running: Option<Incarnation>,
    pub is_paused: bool,
    /// When it first died, stood still or had a message lost or held back.
    pub first_trouble: Option<Time>,
    /// When the last such pause or message was over.
    pub troubled_until: Option<Time>,
}

#[derive(Default)]
pub(crate) struct Health {
    pub workers: IdVec<WorkerId, WorkerHealth>,
    /// The term of the last driver that was started. Users' requests go to that one.
    pub newest_driver: Term,
    pub asked_to_stop: BTreeSet<JobId>,
    fired: BTreeSet<FaultKind>,
}

impl Health {
    pub(super) fn new(cluster: &Cluster) -> Health {
        Health { workers: cluster.workers.map(|_| WorkerHealth::default()), ..Health::default() }
    }

    pub fn has_fired(&self, kinds: &[FaultKind]) -> bool {
        kinds.iter().any(|kind| self.fired.contains(kind))
    }

    pub(super) fn observe_fault(&mut self, event: &FaultEvent) {
        if let FaultEvent::FaultFired(fired) = event {
            self.fired.insert(fired.kind);
            if fired.kind == FaultKind::Stop {
                self.asked_to_stop.extend(fired.victim.job);
            }
        }
    }

    pub(super) fn observe_fact(&mut self, fact: &Fact, event: &Event, setup: &Setup) {
        let worker = match (fact, event.worker(setup)) {
            (_, Some(worker)) => worker,
            (&Fact::MessageDisturbed { sender, .. }, _) if let Role::Worker(worker) = setup.cluster.role(sender) => {
                worker
            }
            (Fact::ProcessStarted { .. }, _) if let Some(term) = event.driver(setup) => {
                return self.newest_driver = term;
            }
            _ => return,
        };
        let health = &mut self.workers[worker];
        let mut trouble_ends = event.at;
        match *fact {
            Fact::ProcessStarted { incarnation } => return health.running = Some(incarnation),
            Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. } => {
                health.running = None;
                health.is_paused = false;
            }
            Fact::ProcessPaused => health.is_paused = true,
            Fact::ProcessResumed => health.is_paused = false,
            Fact::MessageDisturbed { mishap: Disturbance::Drop, .. } => {}
            Fact::MessageDisturbed { mishap: Disturbance::Delay(delay), .. } => trouble_ends += delay,
            _ => return,
        }
        health.first_trouble.get_or_insert(event.at);
        health.troubled_until = health.troubled_until.max(Some(trouble_ends));
    }
}
