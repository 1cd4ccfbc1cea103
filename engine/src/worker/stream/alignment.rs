//! Barrier alignment. A channel is held back from its barrier until all channels have delivered theirs, so that a
//! snapshot covers exactly the records before the barriers.

use std::collections::{BTreeSet, VecDeque};

use wavetank_sim::Channel;

use crate::history::{AttemptRef, Claim};
use crate::message::{Cx, Mark};
use crate::probe::Probe;
use crate::safeguard::{Safeguard, Safeguards};
use crate::worker::batch::{Arrival, Batch};

/// Flink's `CheckpointedInputGate`.
pub struct BarrierAligner {
    who: AttemptRef,
    safeguards: Safeguards,
    channels: usize,
    /// How many channels may still bring records.
    open_channels: usize,
    arrived: VecDeque<Arrival>,
    /// What came behind a barrier while the barriers of other channels were still to come.
    blocked: VecDeque<Arrival>,
    /// The first checkpoint whose barriers still count.
    checkpoint: u64,
    /// The channels that have delivered the barrier of `checkpoint`.
    aligned: BTreeSet<Channel>,
}

/// The next thing for the task to handle.
pub enum Aligned {
    Records(Batch),
    /// Every channel has delivered the barrier of this checkpoint.
    Barrier(u64),
    /// Every channel has delivered its last record.
    EndOfData,
}

impl BarrierAligner {
    pub fn new(who: AttemptRef, channels: usize, safeguards: Safeguards) -> BarrierAligner {
        BarrierAligner {
            who,
            safeguards,
            channels,
            open_channels: channels,
            arrived: VecDeque::new(),
            blocked: VecDeque::new(),
            checkpoint: 0,
            aligned: BTreeSet::new(),
        }
    }

    pub fn push(&mut self, arrival: Arrival) {
        self.arrived.push_back(arrival);
    }

    pub fn next(&mut self, cx: &mut Cx) -> Option<Aligned> {
        while let Some(arrival) = self.arrived.pop_front() {
            if self.safeguards.on(Safeguard::AlignBarriers) && self.aligned.contains(&arrival.channel) {
                if self.blocked.is_empty() {
                    cx.record(Claim::Probe { probe: Probe::CHANNEL_BLOCKED });
                }
                self.blocked.push_back(arrival);
                continue;
            }
            match arrival.mark {
                Mark::More => return Some(Aligned::Records(arrival.batch)),
                Mark::Barrier(checkpoint) => {
                    arrival.batch.return_credit(cx);
                    if self.handle_barrier(arrival.channel, checkpoint, cx) {
                        return Some(Aligned::Barrier(checkpoint));
                    }
                }
                Mark::EndOfData | Mark::Last => {
                    arrival.batch.return_credit(cx);
                    self.open_channels = self.open_channels.checked_sub(1).expect("a channel ends only once");
                    if self.open_channels == 0 {
                        return Some(Aligned::EndOfData);
                    }
                }
            }
        }
        None
    }

    /// Waits no longer for the barriers of this checkpoint or of any before it, and unblocks the channels.
    pub fn end_alignment(&mut self, checkpoint: u64) {
        if checkpoint < self.checkpoint {
            return;
        }
        self.checkpoint = checkpoint + 1;
        self.aligned.clear();
        while let Some(arrival) = self.blocked.pop_back() {
            self.arrived.push_front(arrival);
        }
    }

    /// Returns whether this was the last barrier of the checkpoint to come.
    fn handle_barrier(&mut self, channel: Channel, checkpoint: u64, cx: &mut Cx) -> bool {
        if checkpoint < self.checkpoint {
            return false;
        }
        if checkpoint > self.checkpoint && !self.aligned.is_empty() {
            cx.record(Claim::Probe { probe: Probe::ALIGNMENT_OVERTAKEN });
        }
        // This channel has skipped the earlier checkpoints, so they can never be aligned.
        self.end_alignment(checkpoint - 1);
        if self.aligned.is_empty() {
            cx.record(Claim::AlignmentStarted { who: self.who, checkpoint });
        }
        self.aligned.insert(channel);
        let is_aligned = self.aligned.len() == self.channels;
        if is_aligned {
            self.end_alignment(checkpoint);
        }
        is_aligned
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::testing::{REDUCE_TASKS, TestCluster, attempt};

    /// An aligner over two channels that has these arrivals, each as its channel's number and its mark.
    fn aligner_with(arrivals: &[(usize, Mark)], cluster: &mut TestCluster) -> BarrierAligner {
        let channels = [cluster.channel_from_peer(), cluster.channel_from_peer()];
        let mut aligner = BarrierAligner::new(attempt(REDUCE_TASKS[0], 1), 2, Safeguards::default());
        for &(number, mark) in arrivals {
            aligner.push(Arrival { channel: channels[number], mark, batch: Batch::new(number, Vec::new(), 0.0) });
        }
        aligner
    }

    fn drain(aligner: &mut BarrierAligner, cluster: &mut TestCluster) -> Vec<String> {
        let describe = |next| match next {
            Aligned::Records(batch) => format!("records from {}", batch.input),
            Aligned::Barrier(checkpoint) => format!("barrier {checkpoint}"),
            Aligned::EndOfData => "end".into(),
        };
        std::iter::from_fn(|| aligner.next(&mut cluster.cx())).map(describe).collect()
    }

    #[test]
    fn records_behind_a_barrier_wait_for_the_other_channel() {
        let mut cluster = TestCluster::new();
        let arrivals = [
            (0, Mark::Barrier(1)),
            (0, Mark::More),
            (0, Mark::EndOfData),
            (1, Mark::More),
            (1, Mark::Barrier(1)),
            (1, Mark::EndOfData),
        ];
        let mut aligner = aligner_with(&arrivals, &mut cluster);
        assert_eq!(drain(&mut aligner, &mut cluster), ["records from 1", "barrier 1", "records from 0", "end"]);
    }

    #[test]
    fn a_later_barrier_gives_the_earlier_checkpoint_up() {
        let mut cluster = TestCluster::new();
        let arrivals = [(0, Mark::Barrier(1)), (0, Mark::More), (1, Mark::Barrier(2)), (0, Mark::Barrier(2))];
        let mut aligner = aligner_with(&arrivals, &mut cluster);
        assert_eq!(drain(&mut aligner, &mut cluster), ["records from 0", "barrier 2"]);
        assert!(cluster.has_reached(Probe::ALIGNMENT_OVERTAKEN));
    }

    #[test]
    fn an_aborted_checkpoint_unblocks_its_channels() {
        let mut cluster = TestCluster::new();
        let mut aligner = aligner_with(&[(0, Mark::Barrier(1)), (0, Mark::More)], &mut cluster);
        assert!(drain(&mut aligner, &mut cluster).is_empty());
        aligner.end_alignment(1);
        assert_eq!(drain(&mut aligner, &mut cluster), ["records from 0"]);
    }
}
