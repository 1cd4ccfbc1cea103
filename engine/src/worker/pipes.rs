//! The producing end of pipelined exchanges. A pipe leads from one attempt to one consumer, and outlives the attempt
//! until it is read to its end or released.

use std::collections::{BTreeMap, VecDeque};

use wavetank_sim::Channel;

use crate::history::{AttemptRef, Claim};
use crate::ids::{AttemptId, EdgeId, TaskId};
use crate::message::{Buffer, Cx, Hold, Mark, Message, Upstream};
use crate::probe::Probe;

type Key = (AttemptId, EdgeId, TaskId);

struct Pipe {
    producer: TaskId,
    /// Each with the bytes that it stands for.
    backlog: VecDeque<(Buffer, u64)>,
    reader: Option<Channel>,
    credits: u32,
}

impl Pipe {
    fn new(producer: TaskId) -> Pipe {
        Pipe { producer, backlog: VecDeque::new(), reader: None, credits: 0 }
    }

    /// A pipe without a reader stalls nobody: under lazy scheduling the reader may be waiting for the producer's end.
    fn is_stalled(&self) -> bool {
        self.reader.is_some() && !self.backlog.is_empty()
    }
}

#[derive(Default)]
pub(super) struct Pipes {
    pipes: BTreeMap<Key, Pipe>,
    by_reader: BTreeMap<Channel, Key>,
    /// How many of an attempt's pipes are out of credit.
    stalls: BTreeMap<AttemptId, u32>,
}

impl Pipes {
    pub fn is_stalled(&self, producer: AttemptId) -> bool {
        self.stalls.contains_key(&producer)
    }

    pub fn push(&mut self, who: AttemptRef, edge: EdgeId, consumer: TaskId, buffer: Buffer, size: u64, cx: &mut Cx) {
        let key = (who.attempt, edge, consumer);
        self.pipes.entry(key).or_insert_with(|| Pipe::new(who.task));
        cx.acquire(Hold::Buffers(who.task), 1);
        self.change(key, |pipe| pipe.backlog.push_back((buffer, size)), cx);
    }

    /// The producer may not have started yet.
    pub fn subscribe(&mut self, channel: Channel, producer: Upstream, consumer: TaskId, credits: u32, cx: &mut Cx) {
        let key = (producer.attempt, producer.edge, consumer);
        self.pipes.entry(key).or_insert_with(|| Pipe::new(producer.task));
        self.by_reader.insert(channel, key);
        self.change(key, |pipe| (pipe.reader, pipe.credits) = (Some(channel), credits), cx);
    }

    /// Returns the producer.
    pub fn handle_credit(&mut self, channel: Channel, cx: &mut Cx) -> Option<AttemptId> {
        let key = *self.by_reader.get(&channel)?;
        self.change(key, |pipe| pipe.credits += 1, cx);
        Some(key.0)
    }

    /// Returns the producer. It goes on until the driver, told by the consumer, restarts the region.
    pub fn handle_broken(&mut self, channel: Channel, cx: &mut Cx) -> Option<AttemptId> {
        let key = self.by_reader.remove(&channel)?;
        self.change(key, |pipe| (pipe.reader, pipe.credits) = (None, 0), cx);
        Some(key.0)
    }

    pub fn release_all(&mut self, cx: &mut Cx) {
        while let Some((&(producer, ..), _)) = self.pipes.first_key_value() {
            self.release(producer, cx);
        }
    }

    pub fn release(&mut self, producer: AttemptId, cx: &mut Cx) {
        let of_producer = (producer, EdgeId(0), TaskId(0))..=(producer, EdgeId(u32::MAX), TaskId(u32::MAX));
        for (_, pipe) in self.pipes.extract_if(of_producer, |_, _| true) {
            cx.release(Hold::Buffers(pipe.producer), pipe.backlog.len() as u32);
            pipe.reader.and_then(|channel| self.by_reader.remove(&channel));
        }
        self.stalls.remove(&producer);
    }

    /// Changes a pipe, then sends what its credits allow.
    fn change(&mut self, key: Key, change: impl FnOnce(&mut Pipe), cx: &mut Cx) {
        let pipe = self.pipes.get_mut(&key).expect("the pipe exists");
        let (was_stalled, mut is_drained) = (pipe.is_stalled(), false);
        change(pipe);
        while let Some(channel) = pipe.reader.filter(|_| pipe.credits > 0)
            && let Some((buffer, size)) = pipe.backlog.pop_front()
        {
            pipe.credits -= 1;
            is_drained = buffer.mark == Mark::Last;
            cx.release(Hold::Buffers(pipe.producer), 1);
            cx.transfer(channel, Message::Buffer(buffer), size);
        }
        if was_stalled != pipe.is_stalled() {
            let stalls = self.stalls.entry(key.0).or_default();
            if *stalls == 0 {
                cx.record(Claim::Probe { probe: Probe::BACK_PRESSURE });
            }
            *stalls = if was_stalled { *stalls - 1 } else { *stalls + 1 };
            if *stalls == 0 {
                self.stalls.remove(&key.0);
            }
        }
        if is_drained {
            self.pipes.remove(&key).and_then(|pipe| self.by_reader.remove(&pipe.reader?));
        }
    }
}
