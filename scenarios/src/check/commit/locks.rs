//! Part of `commit`: one attempt of a task at a time may commit, and none does so without leave.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::history::{AttemptRef, Claim};
use wavetank_engine::ids::{AttemptId, TaskId};

use crate::check::world::World;
use crate::history::Event;

#[derive(Default)]
pub(super) struct Locks {
    holders: BTreeMap<TaskId, AttemptRef>,
    granted: BTreeSet<AttemptId>,
    /// Attempts with a sink that the driver has denied, or has seen fail.
    given_up: BTreeSet<AttemptId>,
}

impl Locks {
    pub fn has_granted(&self) -> bool {
        !self.granted.is_empty()
    }

    #[inline(always)]
    pub fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        if event.ends_term() {
            self.holders.clear();
        }
        match event.claim() {
            Some(&Claim::CommitGranted { who }) => {
                self.granted.insert(who.attempt);
                if self.given_up.contains(&who.attempt) {
                    return Err(format!("{} may commit though the driver has given it up", world.name(who)));
                }
                if let Some(holder) = self.holders.insert(who.task, who)
                    && holder != who
                {
                    return Err(format!("{} may commit though {} holds the lock", world.name(who), world.name(holder)));
                }
            }
            // The grants of a deposed driver are not shown to checks.
            Some(&Claim::CommitStarted { who })
                if !self.granted.contains(&who.attempt)
                    && world.state.attempt(who.attempt).term == world.state.term =>
            {
                return Err(format!("{} commits without leave", world.name(who)));
            }
            Some(&Claim::CommitDenied { who }) => {
                self.given_up.insert(who.attempt);
            }
            Some(&(Claim::TaskFailed { who, .. } | Claim::TaskKilled { who }))
                if world.setup.graph.vertex(who.task).sink.is_some() =>
            {
                self.given_up.insert(who.attempt);
                if self.holders.get(&who.task) == Some(&who) {
                    self.holders.remove(&who.task);
                }
            }
            Some(Claim::TaskRolledBack { task } | Claim::ResultRevoked { task }) => {
                self.holders.remove(task);
            }
            _ => {}
        }
        Ok(())
    }
}
