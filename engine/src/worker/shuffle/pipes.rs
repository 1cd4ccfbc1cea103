//! The producing end of pipelined exchanges, with credit-based flow control.
//!
//! A pipe leads from one attempt to one consumer, and is what Flink calls a result subpartition. It outlives the
//! attempt until it is read to its end or released.

use std::collections::{BTreeMap, VecDeque};

use wavetank_sim::Channel;

use crate::history::{AttemptRef, Claim};
use crate::ids::{AttemptId, EdgeId, TaskId};
use crate::message::{Buffer, Cx, Hold, Mark, Message, Upstream};
use crate::probe::Probe;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PipeId {
    producer: AttemptId,
    edge: EdgeId,
    consumer: TaskId,
}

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

    /// A pipe without a reader holds nobody up: under lazy scheduling the reader may be waiting for the producer's end.
    fn is_out_of_credit(&self) -> bool {
        self.reader.is_some() && !self.backlog.is_empty()
    }

    /// Sends as many buffers as the credits allow. Returns whether the pipe's last buffer was among them.
    fn send_backlog(&mut self, cx: &mut Cx) -> bool {
        let Some(channel) = self.reader else { return false };
        let mut has_ended = false;
        while self.credits > 0
            && let Some((buffer, size)) = self.backlog.pop_front()
        {
            self.credits -= 1;
            has_ended = buffer.mark == Mark::Last;
            cx.release(Hold::Buffers(self.producer), 1);
            cx.transfer(channel, Message::Buffer(buffer), size);
        }
        has_ended
    }
}

#[derive(Default)]
pub struct Pipes {
    pipes: BTreeMap<PipeId, Pipe>,
    by_reader: BTreeMap<Channel, PipeId>,
    /// How many of an attempt's pipes are out of credit. No entry is 0.
    out_of_credit: BTreeMap<AttemptId, u32>,
}

impl Pipes {
    /// Whether the attempt must wait for a slow consumer before it computes more.
    pub fn is_back_pressured(&self, producer: AttemptId) -> bool {
        self.out_of_credit.contains_key(&producer)
    }

    pub fn push(&mut self, who: AttemptRef, edge: EdgeId, consumer: TaskId, buffer: Buffer, size: u64, cx: &mut Cx) {
        let id = PipeId { producer: who.attempt, edge, consumer };
        self.pipes.entry(id).or_insert_with(|| Pipe::new(who.task));
        cx.acquire(Hold::Buffers(who.task), 1);
        self.update(id, |pipe| pipe.backlog.push_back((buffer, size)), cx);
    }

    /// A consumer asks for a producer's buffers. The producer may not have started yet.
    pub fn subscribe(&mut self, channel: Channel, producer: Upstream, consumer: TaskId, credits: u32, cx: &mut Cx) {
        if producer.incarnation != cx.incarnation() {
            return cx.transfer(channel, Message::ProducerGone, 0);
        }
        let id = PipeId { producer: producer.attempt, edge: producer.edge, consumer };
        self.pipes.entry(id).or_insert_with(|| Pipe::new(producer.task));
        self.by_reader.insert(channel, id);
        let attach = |pipe: &mut Pipe| {
            pipe.reader = Some(channel);
            pipe.credits = credits;
        };
        self.update(id, attach, cx);
    }

    /// Returns the producer, which may be able to go on now.
    pub fn handle_credit(&mut self, channel: Channel, cx: &mut Cx) -> Option<AttemptId> {
        let id = *self.by_reader.get(&channel)?;
        self.update(id, |pipe| pipe.credits += 1, cx);
        Some(id.producer)
    }

    /// Returns the producer. It goes on until the driver, told by the consumer, restarts the region.
    pub fn handle_broken(&mut self, channel: Channel, cx: &mut Cx) -> Option<AttemptId> {
        let id = self.by_reader.remove(&channel)?;
        let detach = |pipe: &mut Pipe| {
            pipe.reader = None;
            pipe.credits = 0;
        };
        self.update(id, detach, cx);
        Some(id.producer)
    }

    pub fn release_all(&mut self, cx: &mut Cx) {
        while let Some((id, _)) = self.pipes.first_key_value() {
            self.release(id.producer, cx);
        }
    }

    /// Frees what is left of the attempt's pipes.
    pub fn release(&mut self, producer: AttemptId, cx: &mut Cx) {
        let first = PipeId { producer, edge: EdgeId(0), consumer: TaskId(0) };
        let last = PipeId { producer, edge: EdgeId(u32::MAX), consumer: TaskId(u32::MAX) };
        for (_, pipe) in self.pipes.extract_if(first..=last, |_, _| true) {
            cx.release(Hold::Buffers(pipe.producer), pipe.backlog.len() as u32);
            if let Some(channel) = pipe.reader {
                self.by_reader.remove(&channel);
            }
        }
        self.out_of_credit.remove(&producer);
    }

    /// Changes a pipe, then sends what its credits allow.
    fn update(&mut self, id: PipeId, change: impl FnOnce(&mut Pipe), cx: &mut Cx) {
        let pipe = self.pipes.get_mut(&id).expect("the pipe exists");
        let was_out_of_credit = pipe.is_out_of_credit();
        change(pipe);
        let has_ended = pipe.send_backlog(cx);
        let reader = pipe.reader;
        match (was_out_of_credit, pipe.is_out_of_credit()) {
            (false, true) => self.add_back_pressure(id.producer, cx),
            (true, false) => self.remove_back_pressure(id.producer),
            _ => {}
        }
        if has_ended {
            self.pipes.remove(&id);
            self.by_reader.remove(&reader.expect("the last buffer went to a reader"));
        }
    }

    fn add_back_pressure(&mut self, producer: AttemptId, cx: &mut Cx) {
        let pipes = self.out_of_credit.entry(producer).or_default();
        if *pipes == 0 {
            cx.record(Claim::Probe { probe: Probe::BACK_PRESSURE });
        }
        *pipes += 1;
    }

    fn remove_back_pressure(&mut self, producer: AttemptId) {
        let pipes = self.out_of_credit.get_mut(&producer).expect("a pipe that is out of credit was counted");
        *pipes -= 1;
        if *pipes == 0 {
            self.out_of_credit.remove(&producer);
        }
    }
}

#[cfg(test)]
mod tests {
    use wavetank_sim::{Incarnation, Time};

    use super::*;
    use crate::worker::testing::{EDGE, MAP_TASKS, REDUCE_TASKS, TestCluster, WORKER, attempt};

    const PRODUCER: AttemptId = AttemptId(1);

    fn pipes_with(marks: &[Mark], cluster: &mut TestCluster) -> Pipes {
        let mut pipes = Pipes::default();
        for &mark in marks {
            let buffer = Buffer { records: Vec::new(), weight: 0.0, mark, due: Time::ZERO };
            pipes.push(attempt(MAP_TASKS[0], PRODUCER.0), EDGE, REDUCE_TASKS[0], buffer, 0, &mut cluster.cx());
        }
        pipes
    }

    fn subscribe_with_one_credit(pipes: &mut Pipes, incarnation: Incarnation, cluster: &mut TestCluster) -> Channel {
        let channel = cluster.channel_from_peer();
        let producer = Upstream { edge: EDGE, task: MAP_TASKS[0], attempt: PRODUCER, worker: WORKER, incarnation };
        pipes.subscribe(channel, producer, REDUCE_TASKS[0], 1, &mut cluster.cx());
        channel
    }

    #[test]
    fn each_credit_lets_one_buffer_through() {
        let mut cluster = TestCluster::new();
        let mut pipes = pipes_with(&[Mark::More, Mark::Last], &mut cluster);
        assert!(!pipes.is_back_pressured(PRODUCER), "nobody reads yet");

        let channel = subscribe_with_one_credit(&mut pipes, Incarnation(0), &mut cluster);
        assert_eq!(cluster.data().len(), 1);
        assert!(pipes.is_back_pressured(PRODUCER));

        assert_eq!(pipes.handle_credit(channel, &mut cluster.cx()), Some(PRODUCER));
        assert_eq!(cluster.data().len(), 1);
        assert!(!pipes.is_back_pressured(PRODUCER) && cluster.holds_nothing());
        assert_eq!(pipes.handle_credit(channel, &mut cluster.cx()), None, "the pipe has ended");
    }

    #[test]
    fn a_broken_channel_frees_the_producer_and_a_release_frees_its_buffers() {
        let mut cluster = TestCluster::new();
        let mut pipes = pipes_with(&[Mark::More, Mark::More], &mut cluster);
        let channel = subscribe_with_one_credit(&mut pipes, Incarnation(0), &mut cluster);
        assert_eq!(pipes.handle_broken(channel, &mut cluster.cx()), Some(PRODUCER));
        assert!(!pipes.is_back_pressured(PRODUCER) && !cluster.holds_nothing());
        pipes.release_all(&mut cluster.cx());
        assert!(cluster.holds_nothing());
    }

    #[test]
    fn a_consumer_of_another_incarnation_is_told_that_its_producer_is_gone() {
        let mut cluster = TestCluster::new();
        subscribe_with_one_credit(&mut Pipes::default(), Incarnation(1), &mut cluster);
        assert!(matches!(cluster.data()[..], [Message::ProducerGone]));
    }
}
