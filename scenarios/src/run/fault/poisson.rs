//! Faults at a rate. Each victim has a Poisson process of its own, keyed by the seed, the kind and the victim, so the
//! times do not depend on anything that happens in the run.

use wavetank_engine::Setup;
use wavetank_engine::ids::WorkerId;
use wavetank_sim::{Distribution, Stream, Time};

use super::plan::PlannedFault;
use crate::history::Subject;
use crate::spec::format::Scope;

pub(super) struct PoissonProcess {
    pub fault: usize,
    pub victim: Subject,
    gaps: Distribution,
    rng: Stream,
}

impl PoissonProcess {
    /// Makes a process for each worker that the fault may hit, or for each host. A fault that names its victim, or that
    /// hits no worker, gets a single one.
    pub fn for_fault(index: usize, plan: &[PlannedFault], setup: &Setup, seed: u64) -> Vec<PoissonProcess> {
        let PlannedFault { fault, victim, group, .. } = &plan[index];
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
        // Only faults of the same kind count, so that adding one of another kind leaves these times where they are.
        let earlier_of_kind =
            plan[..index].iter().filter(|other| other.fault.rate.is_some() && other.fault.kind == fault.kind).count();
        let process = |worker| PoissonProcess {
            fault: index,
            victim: Subject { worker, ..*victim },
            gaps: gaps.clone(),
            rng: Stream::new(seed, "hazard", (fault.kind, earlier_of_kind as u64, worker)),
        };
        workers.into_iter().map(process).collect()
    }

    pub fn next_gap(&mut self) -> Time {
        self.gaps.sample(&mut self.rng).max(Time::from_nanos(1))
    }
}
