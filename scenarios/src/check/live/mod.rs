//! The `live` check: after healing, the jobs make progress before the run's deadline. Launches stay within the limits
//! on [retries] and [restarts], and checkpoints keep their [pace].

mod pace;
mod restarts;
mod retries;
mod stall;

use pace::Pace;
use restarts::Restarts;
use retries::Retries;
use wavetank_engine::settings::Restart;

use super::interface::{Check, Verdict};
use super::world::{RunStatus, World};
use crate::history::Event;

pub(super) use stall::describe_stall;

#[derive(Default)]
pub(super) struct LiveCheck {
    retries: Retries,
    restarts: Restarts,
    pace: Pace,
}

impl Check for LiveCheck {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        // A new driver counts failures from zero.
        if event.ends_term() {
            self.retries = Retries::default();
            self.restarts = Restarts::default();
        }
        self.pace.observe(event, world)?;
        let Some(claim) = event.claim() else { return Ok(()) };
        match world.setup.settings.restart {
            Restart::PerTask {} => self.retries.observe(claim, world),
            _ => self.restarts.observe(claim, world),
        }
    }

    fn finish(&mut self, world: &World) -> Verdict {
        match world.status {
            RunStatus::OutOfEvents => Verdict::Skipped("the event budget was spent".into()),
            _ => Verdict::Held,
        }
    }
}
