//! The `commit` check: nothing is acted on before it is durable or granted, and what is durable is acted on once.
//!
//! `result` and `once` see the harm of a broken protocol only if a fault lands in the window that it leaves open. These
//! rules see the open window itself, in the [journal], in [checkpoints] and in the commit [locks].

mod checkpoints;
mod journal;
mod locks;

use checkpoints::Checkpoints;
use journal::Journal;
use locks::Locks;
use wavetank_engine::Setup;

use super::interface::{Check, Verdict};
use super::world::World;
use crate::history::{Event, StoredStatus};

pub(super) struct CommitCheck {
    journal: Journal,
    checkpoints: Checkpoints,
    locks: Locks,
}

impl CommitCheck {
    pub fn new(setup: &Setup) -> CommitCheck {
        CommitCheck { journal: Journal::new(setup), checkpoints: Checkpoints::default(), locks: Locks::default() }
    }
}

impl Check for CommitCheck {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        self.journal.observe(event, world)?;
        self.checkpoints.observe(event, world)?;
        self.locks.observe(event, world)
    }

    fn finish(&mut self, world: &World) -> Verdict {
        let has_entry = world.journal.jobs.iter().any(|job| job.status != StoredStatus::None || job.checkpoint > 0);
        Verdict::held_if(has_entry || self.locks.has_granted(), "nothing was committed")
    }
}
