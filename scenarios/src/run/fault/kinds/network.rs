//! What the faults of the network share: conditions that are imposed on it, and lifted again.

use wavetank_engine::ids::WorkerId;
use wavetank_engine::{Engine, Wire};
use wavetank_sim::{Condition, ConditionId, Disturbance, Hosts, Simulation};

use crate::error::{Problem, within};
use crate::history::Subject;
use crate::run::fault::effect::{ActiveEffects, Effect};
use crate::run::fault::kind::Impact;
use crate::run::fault::target::Target;
use crate::spec::format::{Direction, Fault};

/// A condition is in force on the network.
#[derive(PartialEq)]
struct Imposed(ConditionId);

impl Effect for Imposed {
    fn undo(&self, sim: &mut Simulation<Wire>, _: &ActiveEffects) {
        sim.lift(self.0);
    }
}

/// Imposes conditions for as long as the fault lasts. Their draws are keyed by the fault's kind and its victim.
pub(super) fn impose(
    fault: &Fault,
    worker: Option<WorkerId>,
    conditions: Vec<Condition>,
    engine: &mut Engine,
) -> Impact {
    let imposed = conditions.into_iter().map(|condition| Imposed(engine.sim.impose(condition, (fault.kind, worker))));
    Impact::on(Subject { worker, ..Subject::default() }).lasting(imposed, fault.lasts)
}

/// Returns the conditions that cut the victim off from its peers.
pub(super) fn cut_off(victim: Hosts, peers: Hosts, direction: Direction) -> Vec<Condition> {
    let outgoing = Condition::Partition { from: victim.clone(), to: peers.clone() };
    let incoming = Condition::Partition { from: peers, to: victim };
    match direction {
        Direction::Both => vec![outgoing, incoming],
        Direction::In => vec![incoming],
        Direction::Out => vec![outgoing],
    }
}

pub(super) fn validate_probability(fault: &Fault) -> Result<(), Problem> {
    within("probability", fault.probability.unwrap_or(1.0), 0.0, 1.0)?;
    Ok(())
}

/// Disturbs the traffic of the wanted worker's host, or of every host if no worker is wanted.
pub(super) fn disturb(
    target: &Target,
    disturbance: Disturbance,
    default_probability: f64,
    engine: &mut Engine,
) -> Impact {
    let worker = target.wanted.worker;
    let condition = Condition::Unreliable {
        hosts: match worker {
            Some(worker) => Hosts::Only(vec![target.host_of(worker)]),
            None => Hosts::AllBut(Vec::new()),
        },
        traffic: target.fault.traffic.unwrap_or_default(),
        mishap: disturbance,
        probability: target.fault.probability.unwrap_or(default_probability),
    };
    impose(target.fault, worker, vec![condition], engine)
}
