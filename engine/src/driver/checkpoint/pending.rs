//! A checkpoint that has been triggered, and the attempts that have yet to save their state for it.

use std::collections::BTreeSet;

use wavetank_sim::Time;

use crate::driver::leadership::StateHandle;
use crate::history::AttemptRef;
use crate::ids::{AttemptId, TaskId};
use crate::message::CheckpointOrder;

#[derive(Clone, Copy, PartialEq)]
pub enum CheckpointKind {
    Periodic,
    /// The last checkpoint of its regions. Their tasks end when it is complete.
    Closing,
}

/// An attempt that takes part, with the splits that it had been given at the trigger.
pub struct Participant {
    pub who: AttemptRef,
    pub splits: Vec<u32>,
}

pub struct PendingCheckpoint {
    id: u64,
    kind: CheckpointKind,
    began: Time,
    trigger: CheckpointOrder,
    participants: Vec<Participant>,
    unsaved: BTreeSet<AttemptId>,
}

impl PendingCheckpoint {
    pub fn new(
        id: u64,
        kind: CheckpointKind,
        trigger: CheckpointOrder,
        participants: Vec<Participant>,
        now: Time,
    ) -> PendingCheckpoint {
        let unsaved = participants.iter().map(|participant| participant.who.attempt).collect();
        PendingCheckpoint { id, kind, began: now, trigger, participants, unsaved }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn is_closing(&self) -> bool {
        self.kind == CheckpointKind::Closing
    }

    pub fn began(&self) -> Time {
        self.began
    }

    /// The order that makes a source send this checkpoint's barrier.
    pub fn trigger(&self) -> CheckpointOrder {
        self.trigger
    }

    pub fn participants(&self) -> impl ExactSizeIterator<Item = AttemptRef> {
        self.participants.iter().map(|participant| participant.who)
    }

    pub fn awaits(&self, attempt: AttemptId) -> bool {
        self.unsaved.contains(&attempt)
    }

    /// The participants that have yet to save their state.
    pub fn awaited(&self) -> impl Iterator<Item = AttemptRef> {
        self.participants().filter(|who| self.awaits(who.attempt))
    }

    /// The attempt has saved its state. Returns whether all have.
    pub fn acknowledge(&mut self, attempt: AttemptId) -> bool {
        self.unsaved.remove(&attempt);
        self.unsaved.is_empty()
    }

    pub fn handles(&self) -> impl Iterator<Item = (TaskId, StateHandle)> {
        assert!(self.unsaved.is_empty(), "only a checkpoint that all have acknowledged has state");
        self.participants.iter().map(|Participant { who, splits }| {
            (who.task, StateHandle { checkpoint: self.id, attempt: who.attempt, splits: splits.clone() })
        })
    }
}
