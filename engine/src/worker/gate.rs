//! Barrier alignment. A channel is held back from its barrier until all channels have delivered theirs, so that a
//! snapshot covers exactly the records before the barriers.

use std::collections::{BTreeSet, VecDeque};

use wavetank_sim::Channel;

use super::inputs::Batch;
use crate::history::{AttemptRef, Claim};
use crate::message::{Cx, Mark, Message};
use crate::probe::Probe;

type Arrival = (Channel, Mark, Batch);

pub(super) struct Gate {
    who: AttemptRef,
    channels: usize,
    blocks: bool,
    /// The channels that may still bring records.
    open: usize,
    arrived: VecDeque<Arrival>,
    held: VecDeque<Arrival>,
    /// The first checkpoint whose barriers still count, and the channels that have delivered its own.
    checkpoint: u64,
    aligned: BTreeSet<Channel>,
}

/// What has passed the gate.
pub(super) enum Passage {
    Records(Batch),
    Barrier(u64),
    EndOfData,
}

impl Gate {
    pub fn new(who: AttemptRef, channels: usize, blocks: bool) -> Gate {
        let (arrived, held, aligned) = Default::default();
        Gate { who, channels, blocks, open: channels, arrived, held, checkpoint: 0, aligned }
    }

    pub fn push(&mut self, channel: Channel, mark: Mark, batch: Batch) {
        self.arrived.push_back((channel, mark, batch));
    }

    pub fn next(&mut self, cx: &mut Cx) -> Option<Passage> {
        loop {
            let (channel, mark, batch) = self.arrived.pop_front()?;
            if self.blocks && self.aligned.contains(&channel) {
                if self.held.is_empty() {
                    cx.record(Claim::Probe { probe: Probe::CHANNEL_BLOCKED });
                }
                self.held.push_back((channel, mark, batch));
                continue;
            }
            if mark == Mark::More {
                return Some(Passage::Records(batch));
            }
            if let Some(channel) = batch.owes_credit {
                cx.transfer(channel, Message::Credit, 0);
            }
            match mark {
                Mark::Barrier(checkpoint) if self.align(channel, checkpoint, cx) => {
                    return Some(Passage::Barrier(checkpoint));
                }
                Mark::Barrier(_) => {}
                _ if self.open > 1 => self.open -= 1,
                _ => return Some(Passage::EndOfData),
            }
        }
    }

    /// Returns whether this was the last barrier to come.
    fn align(&mut self, channel: Channel, checkpoint: u64, cx: &mut Cx) -> bool {
        if checkpoint < self.checkpoint {
            return false;
        }
        if checkpoint > self.checkpoint && !self.aligned.is_empty() {
            cx.record(Claim::Probe { probe: Probe::ALIGNMENT_OVERTAKEN });
        }
        self.pass_over(checkpoint - 1);
        if self.aligned.is_empty() {
            cx.record(Claim::AlignmentStarted { who: self.who, checkpoint });
        }
        self.aligned.insert(channel);
        let is_aligned = self.aligned.len() == self.channels;
        if is_aligned {
            self.pass_over(checkpoint);
        }
        is_aligned
    }

    /// Waits no longer for the barriers of this checkpoint, or of any before it.
    pub fn pass_over(&mut self, checkpoint: u64) {
        if checkpoint >= self.checkpoint {
            self.checkpoint = checkpoint + 1;
            self.aligned.clear();
            self.held.drain(..).rev().for_each(|arrival| self.arrived.push_front(arrival));
        }
    }
}
