//! An attempt of a streaming job. It restores its state, and then takes records and barriers in turn. After its last
//! record it stays, until a checkpoint has covered that record and its sink has committed it.

use std::collections::VecDeque;
use std::mem;

use wavetank_sim::{StoreError, StoreOp, Time};

use super::Site;
use super::attempt::{Attempt, Stage, Step};
use super::feed::Feed;
use super::gate::{Gate, Passage};
use super::inputs::Batch;
use crate::graph::{Partitioner, Streaming};
use crate::history::{Claim, Failure};
use crate::message::{Buffer, CheckpointOrder, Cx, Mark, Report, Restore, Saved, Token};
use crate::record::Record;
use crate::safeguard::Safeguard;
use crate::state::{TaskState, state_key};

pub(super) struct Stream<'a> {
    settings: &'a Streaming,
    pub gate: Gate,
    feed: Option<Feed<'a>>,
    /// Triggers and splits. Their order decides which splits a checkpoint covers.
    instructions: VecDeque<Instruction>,
    notices: VecDeque<CheckpointOrder>,
    last_trigger: u64,
    /// A source emits between any two barriers, or checkpoints could crowd its records out.
    has_emitted: bool,
    expects_splits: bool,
    is_halted: bool,
    alarm: Time,
    /// When the record in hand was due at its source.
    due: Time,
    has_finished: bool,
    is_drained: bool,
    /// What the sink is still to restore.
    unrestored: Option<Vec<Record>>,
    /// A snapshot that waits for the sink's part of it to be durable.
    unsaved: Option<(u64, Vec<u8>)>,
}

pub(super) enum Instruction {
    Trigger { checkpoint: u64, halts: bool },
    Split(Option<u32>),
}

impl<'a> Attempt<'a> {
    pub(super) fn restore(&mut self, restore: &Restore, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let (who, vertex) = (self.who, self.vertex);
        let (checkpoint, (state, bytes)) = match restore.from {
            Saved::Initial(ref state) => (0, (TaskState::clone(state), 0)),
            Saved::Checkpoint(checkpoint, attempt) => {
                let state = TaskState::load(cx.store(), &state_key(vertex.job, checkpoint, attempt));
                (checkpoint, state.ok_or(Failure::Store { error: StoreError::NotFound })?)
            }
        };
        let settings = site.env.graph.stream_of(vertex).expect("only a stream has state");
        let loading = if state == TaskState::default() { Time::ZERO } else { settings.restore_time };
        cx.record(Claim::StateRestored { who, checkpoint, bytes, loading });
        self.stand_still(loading, cx);
        self.chain.as_mut().expect("it is open").restore(state.operators, &mut self.context)?;
        let index = self.context.partition();
        self.stage = Stage::Streaming;
        self.stream = Some(Box::new(Stream {
            settings,
            gate: Gate::new(who, self.launch.upstream.len(), site.env.on(Safeguard::AlignBarriers)),
            feed: vertex.source.is_some().then(|| Feed::new(site.env, vertex, index, restore.origin, state.cursors)),
            instructions: VecDeque::new(),
            notices: VecDeque::new(),
            last_trigger: 0,
            has_emitted: true,
            expects_splits: vertex.splits.is_some(),
            is_halted: false,
            alarm: Time::ZERO,
            due: cx.now(),
            has_finished: state.has_finished,
            is_drained: false,
            unrestored: Some(state.sink),
            unsaved: None,
        }));
        Ok(())
    }

    pub(super) fn stream(&mut self) -> &mut Stream<'a> {
        self.stream.as_mut().expect("it is a task of a stream")
    }

    pub fn handle_cue(&mut self, cue: CheckpointOrder) -> Step {
        let stream = self.stream();
        match cue {
            CheckpointOrder::Trigger { checkpoint, halts } if checkpoint > stream.last_trigger => {
                stream.last_trigger = checkpoint;
                stream.instructions.push_back(Instruction::Trigger { checkpoint, halts });
            }
            CheckpointOrder::Trigger { .. } => {}
            CheckpointOrder::Abort(aborted) => {
                stream.gate.pass_over(aborted);
                stream.last_trigger = stream.last_trigger.max(aborted);
                stream
                    .instructions
                    .retain(|next| !matches!(*next, Instruction::Trigger { checkpoint, .. } if checkpoint <= aborted));
            }
            CheckpointOrder::Complete(_) | CheckpointOrder::Conclude(_) => stream.notices.push_back(cue),
        }
        Ok(())
    }

    pub(super) fn queue_split(&mut self, split: Option<u32>) {
        self.stream().instructions.push_back(Instruction::Split(split));
    }

    /// Takes one step. Returns whether there was one to take.
    pub(super) fn step_stream(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Result<bool, Failure> {
        if let Some(saved) = self.stream().unrestored.take() {
            self.step_sink(cx, |sink, store| sink.restore(saved, store))?;
        } else if let Some((checkpoint, bytes)) = self.stream().unsaved.take() {
            let (attempt, key) = (self.who.attempt, state_key(self.vertex.job, checkpoint, self.who.attempt));
            let op = StoreOp::Put { key, bytes, origin: attempt.0.into() };
            cx.store_op_in(Some(self.term), op, Token::StateSaved(attempt, checkpoint));
        } else if let Some(notice @ (CheckpointOrder::Complete(checkpoint) | CheckpointOrder::Conclude(checkpoint))) =
            self.stream().notices.pop_front()
        {
            cx.record(Claim::NoticeReceived { who: self.who, checkpoint });
            if let CheckpointOrder::Conclude(_) = notice {
                self.stage = Stage::Concluding;
            }
            self.step_sink(cx, |sink, store| sink.checkpoint_complete(checkpoint, store))?;
        } else if site.pipes.is_stalled(self.who.attempt) {
            return Ok(false);
        } else if self.vertex.source.is_some() {
            return self.step_source(site, cx);
        } else {
            match self.stream().gate.next(cx) {
                Some(Passage::Records(batch)) => self.take_records(batch, site, cx)?,
                Some(Passage::Barrier(checkpoint)) => self.snapshot(checkpoint, site, cx)?,
                Some(Passage::EndOfData) => self.drain(site, cx)?,
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    fn step_source(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Result<bool, Failure> {
        let (who, stream) = (self.who, self.stream.as_mut().expect("it is a task of a stream"));
        let feed = stream.feed.as_mut().expect("a source has a feed");
        let may_emit = !stream.is_halted && (stream.instructions.is_empty() || !stream.has_emitted);
        if let Some(portion) = may_emit.then(|| feed.take(cx.now())).flatten() {
            stream.has_emitted = true;
            let (from, to) = (portion.offset, portion.offset + portion.records.len() as u64);
            cx.record(Claim::RecordsRead { who, part: portion.part, from, to });
            self.take_records(Batch { due: portion.due, ..Batch::new(0, portion.records, portion.weight) }, site, cx)?;
            return Ok(true);
        }
        // This goes before any trigger, of which one may always be waiting.
        match feed.next_ready() {
            _ if stream.is_halted || stream.is_drained => {}
            None if stream.expects_splits => self.want_more_input(site, cx)?,
            None => return self.drain(site, cx).map(|()| true),
            Some(ready) => {
                if stream.instructions.is_empty() && mem::replace(&mut stream.alarm, ready) != ready {
                    cx.await_input(ready - cx.now(), Token::RecordsDue(who.attempt));
                }
            }
        }
        let Some(instruction) = self.stream().instructions.pop_front() else { return Ok(false) };
        self.follow(instruction, site, cx).map(|()| true)
    }

    fn follow(&mut self, instruction: Instruction, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let stream = self.stream();
        match instruction {
            Instruction::Trigger { checkpoint, halts } => {
                (stream.has_emitted, stream.is_halted) = (false, stream.is_halted || halts);
                self.snapshot(checkpoint, site, cx)?;
            }
            Instruction::Split(Some(split)) => {
                stream.feed.as_mut().expect("a source has a feed").begin(split);
                self.inputs.awaits_split = false;
            }
            Instruction::Split(None) => stream.expects_splits = false,
        }
        Ok(())
    }

    fn take_records(&mut self, batch: Batch, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let stream = self.stream();
        (stream.due, stream.has_finished) = (batch.due, false);
        self.compute(batch, site, cx)
    }

    fn drain(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        self.stream().is_drained = true;
        if !mem::replace(&mut self.stream().has_finished, true) {
            let records = self.chain.as_mut().expect("it is open").finish(&mut self.context)?;
            self.emit(records, 0.0, site, cx)?;
        }
        self.send_mark(Mark::EndOfData, site, cx);
        cx.record(Claim::TaskDrained { who: self.who });
        site.link.send(Report::Drained(self.who.attempt), cx);
        Ok(())
    }

    fn snapshot(&mut self, checkpoint: u64, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        cx.record(Claim::SnapshotTaken { who: self.who, checkpoint });
        self.send_mark(Mark::Barrier(checkpoint), site, cx);
        let mut sink = Vec::new();
        self.step_sink(cx, |own, store| own.snapshot(checkpoint, store).map(|saved| sink = saved))?;
        let operators = self.chain.as_ref().expect("it is open").snapshot();
        let stream = self.stream();
        let (cursors, pause) = (stream.feed.as_ref().map(Feed::cursors), stream.settings.snapshot_time);
        let state = TaskState { cursors, operators, sink, has_finished: stream.has_finished };
        stream.unsaved = Some((checkpoint, state.encode()));
        self.stand_still(pause, cx);
        Ok(())
    }

    pub fn handle_state_saved(
        &mut self,
        checkpoint: u64,
        reply: Result<(), StoreError>,
        site: &mut Site<'a>,
        cx: &mut Cx,
    ) -> Step {
        let (who, object) = (self.who, cx.store().get(&state_key(self.vertex.job, checkpoint, self.who.attempt)));
        match (reply, object.map(|object| object.bytes.len() as u64)) {
            (Err(error @ StoreError::Fenced), _) => return Err(Failure::Store { error }),
            (_, Some(bytes)) => {
                cx.record(Claim::StateSaved { who, checkpoint, bytes });
                site.link.send(Report::StateSaved { attempt: who.attempt, checkpoint }, cx);
            }
            // The driver has given the checkpoint up and cleared it away, or will when it times out.
            (_, None) => {}
        }
        Ok(())
    }

    /// Passes on what the operators made of the batch in hand. Only consumers with records get a buffer.
    pub(super) fn send_records(&mut self, records: &[Record], weight: f64, site: &mut Site<'a>, cx: &mut Cx) {
        let (graph, due) = (site.env.graph, self.stream().due);
        for (edge, dealer) in &mut self.outputs.pipes {
            let is_broadcast = graph.edges[*edge].partitioner == Partitioner::Broadcast;
            let consumers = if is_broadcast { 1 } else { graph.consumers(*edge, self.who.task).len() };
            for (consumer, bucket) in dealer.partition(records) {
                let weight = weight * (consumers * bucket.len()) as f64 / records.len() as f64;
                let size = (graph.virtual_block_size(*edge) as f64 * weight) as u64;
                site.pipes.push(
                    self.who,
                    *edge,
                    consumer,
                    Buffer { records: bucket, weight, mark: Mark::More, due },
                    size,
                    cx,
                );
            }
        }
    }

    pub(super) fn note_arrival(&mut self, records: usize, cx: &mut Cx) {
        if let Some(stream) = self.stream.as_ref().filter(|_| self.sink.is_some()) {
            cx.record(Claim::RecordsArrived { who: self.who, records: records as u64, latency: cx.now() - stream.due });
        }
    }

    /// A mark queues behind the records before it, so back-pressure delays a barrier.
    fn send_mark(&mut self, mark: Mark, site: &mut Site<'a>, cx: &mut Cx) {
        for &(edge, _) in &self.outputs.pipes {
            for consumer in site.env.graph.consumers(edge, self.who.task) {
                let buffer = Buffer { records: Vec::new(), weight: 0.0, mark, due: cx.now() };
                site.pipes.push(self.who, edge, consumer, buffer, 0, cx);
            }
        }
    }
}
