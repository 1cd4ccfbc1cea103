//! Faults at a rate. Each victim has a Poisson process of its own, keyed by the seed, the kind and the victim, so the
//! times do not depend on anything that happens in the run.

use wavetank_engine::Setup;
use wavetank_engine::ids::WorkerId;
use wavetank_sim::{Distribution, Stream, Time};

use super::Planned;
use crate::history::event::Subject;
use crate::spec::format::Scope;

pub(super) struct Hazard {
    pub fault: usize,
    pub victim: Subject,
    gaps: Distribution,
    dice: Stream,
}

impl Hazard {
    /// One for each worker that the fault may strike, or for each host, or one in all if it strikes no worker.
    pub fn all_of(index: usize, plan: &[Planned], setup: &Setup, seed: u64) -> Vec<Hazard> {
        let Planned { fault, victim, group, .. } = &plan[index];
        let Some(gaps) = fault.rate.and_then(|rate| rate.gaps()) else { return Vec::new() };
        let mut workers: Vec<Option<WorkerId>> = match group {
            Some(group) => group.iter().copied().map(Some).collect(),
            None if *victim != Subject::default() || !fault.kind.keys().contains(&"worker") => vec![victim.worker],
            None => setup.cluster.ordinary_workers().map(|(worker, _)| Some(worker)).collect(),
        };
        if fault.scope == Some(Scope::Host) {
            let host = |worker: &Option<WorkerId>| worker.map(|worker| setup.cluster.workers[worker].host);
            workers.sort_by_key(host);
            workers.dedup_by_key(|worker| host(worker));
        }
        let twins =
            plan[..index].iter().filter(|other| other.fault.rate.is_some() && other.fault.kind == fault.kind).count();
        let hazard = |worker| Hazard {
            fault: index,
            victim: Subject { worker, ..*victim },
            gaps: gaps.clone(),
            dice: Stream::new(seed, "hazard", (fault.kind, twins as u64, worker)),
        };
        workers.into_iter().map(hazard).collect()
    }

    pub fn next_gap(&mut self) -> Time {
        self.gaps.sample(&mut self.dice).max(Time::from_nanos(1))
    }
}
