//! The checks. Each reads the history as it is produced, and tests the engine's claims against the simulator's facts
//! and against each other. None sees the driver's state, or which safeguards are on.

mod abort;
mod answer;
mod blame;
mod block;
mod epoch;
mod exclusion;
mod leak;
mod live;
mod once;
mod pace;
mod place;
mod reference;
mod restarts;
mod result;
mod retention;
mod retries;
mod set;
mod work;

pub(crate) use leak::Leak;
pub(crate) use set::Panel;
use wavetank_engine::history::AttemptRef;
use wavetank_engine::{Setup, Wire};
use wavetank_sim::{Simulation, Store};

use crate::history::event::Event;
use crate::history::state::Past;

/// Judges runs. Add your own with [`Registry::check`](crate::Registry::check).
pub trait Check: 'static {
    /// Called with each event in turn. The error says what is wrong, and the check is not called again.
    fn observe(&mut self, _event: &Event, _world: &World) -> Result<(), String> {
        Ok(())
    }

    /// Called when the run is over.
    fn finish(&mut self, _world: &World) -> Verdict {
        Verdict::Held
    }
}

/// What a check makes of a whole run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    Held,
    Broken(String),
    /// The run gave it nothing to judge, for this reason.
    Skipped(String),
}

impl From<Result<(), String>> for Verdict {
    fn from(result: Result<(), String>) -> Verdict {
        result.map_or_else(Verdict::Broken, |()| Verdict::Held)
    }
}

/// What a check may look at.
#[non_exhaustive]
pub struct World<'a> {
    pub setup: &'a Setup,
    pub seed: u64,
    pub(crate) sim: &'a Simulation<Wire>,
    pub(crate) past: &'a Past,
}

impl World<'_> {
    /// The shared store as it is now.
    pub fn store(&self) -> &Store {
        self.sim.store()
    }

    pub(crate) fn name(&self, who: AttemptRef) -> String {
        format!("{} (attempt {}, worker {})", self.setup.graph.task_name(who.task), who.attempt.0, who.worker.0)
    }
}
