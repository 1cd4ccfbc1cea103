//! `slow`: a worker takes `factor` times as long for its work.

use wavetank_engine::{Engine, Wire};
use wavetank_sim::{NodeId, Simulation};

use crate::error::{Problem, within};
use crate::run::fault::effect::{ActiveEffects, Effect};
use crate::run::fault::kind::{Impact, Kind, one_victim};
use crate::run::fault::target::Target;
use crate::run::fault::wording::Wording;
use crate::spec::format::Fault;

const DEFAULT_FACTOR: f64 = 10.0;

pub(super) struct Slow;

impl Kind for Slow {
    fn keys(&self) -> &'static [&'static str] {
        &["worker", "group", "scope", "for", "factor"]
    }

    fn validate(&self, fault: &Fault) -> Result<(), Problem> {
        one_victim(fault)?;
        within("factor", fault.factor.unwrap_or(DEFAULT_FACTOR), 1.0, 1e6)?;
        Ok(())
    }

    fn inject(&self, target: &Target, engine: &mut Engine) -> Option<Impact> {
        let (worker, processes) = target.choose_processes(engine)?;
        let factor = target.fault.factor.unwrap_or(DEFAULT_FACTOR);
        let effects = processes.into_iter().map(|node| Slowed { node, factor });
        Some(Impact::on_worker(worker).lasting(effects, target.fault.lasts))
    }

    fn describe(&self, words: &Wording) -> String {
        words.with_duration(format!("{} slows down", words.worker()))
    }
}

#[derive(PartialEq)]
struct Slowed {
    node: NodeId,
    factor: f64,
}

impl Slowed {
    /// Where slow-downs of one process overlap, the worst one counts.
    fn set_worst_factor(&self, sim: &mut Simulation<Wire>, active: &ActiveEffects) {
        let of_node = active.of_type::<Slowed>().filter(|other| other.node == self.node);
        sim.slow(self.node, of_node.map(|other| other.factor).fold(1.0, f64::max));
    }
}

impl Effect for Slowed {
    fn apply(&self, sim: &mut Simulation<Wire>, active: &ActiveEffects) {
        self.set_worst_factor(sim, active);
    }

    fn undo(&self, sim: &mut Simulation<Wire>, active: &ActiveEffects) {
        self.set_worst_factor(sim, active);
    }
}
