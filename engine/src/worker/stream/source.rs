//! A source task of a stream. It emits records, and between them it handles the driver's checkpoint triggers and
//! split assignments.

use std::collections::VecDeque;

use wavetank_sim::Time;

use super::source_reader::SourceReader;
use crate::history::{AttemptRef, Claim};
use crate::message::{AfterBarrier, Cx, Token};
use crate::state::Cursor;
use crate::worker::batch::Batch;

pub struct StreamSource<'a> {
    who: AttemptRef,
    reader: SourceReader<'a>,
    /// Triggers and splits wait in one queue, because their order decides which splits a checkpoint covers.
    mailbox: VecDeque<Mail>,
    splits: Splits,
    state: State,
    last_trigger: u64,
    /// A source emits between any two barriers if it can, or checkpoints could crowd its records out.
    has_emitted_since_barrier: bool,
    /// When the last timer that it set for its next batch is due.
    wake_at: Time,
}

enum Mail {
    Trigger(u64, AfterBarrier),
    Split(Option<u32>),
}

/// Whether the driver may have more splits for the task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Splits {
    MayHaveMore,
    Requested,
    NoMore,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Reading,
    Halted,
    Drained,
}

/// The next thing for the task to do.
pub enum SourceStep {
    Records(Batch),
    Barrier(u64),
    RequestSplit,
    EndOfData,
}

impl<'a> StreamSource<'a> {
    pub fn new(who: AttemptRef, reader: SourceReader<'a>, splits: Splits) -> StreamSource<'a> {
        StreamSource {
            who,
            reader,
            mailbox: VecDeque::new(),
            splits,
            state: State::Reading,
            last_trigger: 0,
            has_emitted_since_barrier: true,
            wake_at: Time::ZERO,
        }
    }

    pub fn cursors(&self) -> Vec<Cursor> {
        self.reader.cursors()
    }

    /// The driver sends a trigger again if it may have been lost, so one that is not new is ignored.
    pub fn handle_trigger(&mut self, checkpoint: u64, after: AfterBarrier) {
        if checkpoint > self.last_trigger {
            self.last_trigger = checkpoint;
            self.mailbox.push_back(Mail::Trigger(checkpoint, after));
        }
    }

    /// Drops the triggers of this checkpoint and of all before it, also those that are still to come.
    pub fn handle_abort(&mut self, aborted: u64) {
        self.last_trigger = self.last_trigger.max(aborted);
        self.mailbox.retain(|mail| !matches!(*mail, Mail::Trigger(checkpoint, _) if checkpoint <= aborted));
    }

    /// `None` means that the driver has no more splits.
    pub fn handle_split(&mut self, split: Option<u32>) {
        self.mailbox.push_back(Mail::Split(split));
    }

    /// Returns `None` if the task must wait, for the driver or for [`Token::RecordsDue`].
    pub fn next(&mut self, cx: &mut Cx) -> Option<SourceStep> {
        loop {
            // The end of data goes before the mailbox, in which a trigger may always be waiting.
            if self.state == State::Reading
                && let Some(step) = self.read(cx)
            {
                return Some(step);
            }
            match self.mailbox.pop_front()? {
                Mail::Trigger(checkpoint, after) => {
                    self.has_emitted_since_barrier = false;
                    if after == AfterBarrier::Halt {
                        self.state = State::Halted;
                    }
                    return Some(SourceStep::Barrier(checkpoint));
                }
                Mail::Split(Some(split)) => {
                    assert!(self.splits == Splits::Requested, "the driver assigns a split only on request");
                    self.reader.add_part(split);
                    self.splits = Splits::MayHaveMore;
                }
                Mail::Split(None) => self.splits = Splits::NoMore,
            }
        }
    }

    fn read(&mut self, cx: &mut Cx) -> Option<SourceStep> {
        let may_emit = self.mailbox.is_empty() || !self.has_emitted_since_barrier;
        if may_emit && let Some(read) = self.reader.take(cx.now()) {
            self.has_emitted_since_barrier = true;
            let to = read.offset + read.records.len() as u64;
            cx.record(Claim::RecordsRead { who: self.who, part: read.part, from: read.offset, to });
            return Some(SourceStep::Records(Batch { due: read.due, ..Batch::new(0, read.records, read.weight) }));
        }
        if let Some(ready_at) = self.reader.next_ready() {
            if self.mailbox.is_empty() && self.wake_at != ready_at {
                self.wake_at = ready_at;
                cx.await_input(ready_at - cx.now(), Token::RecordsDue(self.who.attempt));
            }
            return None;
        }
        match self.splits {
            Splits::MayHaveMore => {
                self.splits = Splits::Requested;
                Some(SourceStep::RequestSplit)
            }
            Splits::Requested => None,
            Splits::NoMore => {
                self.state = State::Drained;
                Some(SourceStep::EndOfData)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::environment::Environment;
    use crate::graph::Exchange;
    use crate::settings::Settings;
    use crate::worker::testing::{Fixture, MAP_TASKS, TestCluster, attempt};

    fn source<'a>(env: &'a Environment<'a>, splits: Splits) -> StreamSource<'a> {
        let reader = SourceReader::new(env, env.graph.vertex(MAP_TASKS[0]), 0, Time::ZERO, None);
        StreamSource::new(attempt(MAP_TASKS[0], 1), reader, splits)
    }

    fn steps(source: &mut StreamSource) -> Vec<String> {
        let mut cluster = TestCluster::new();
        let describe = |step| match step {
            SourceStep::Records(_) => "records".into(),
            SourceStep::Barrier(checkpoint) => format!("barrier {checkpoint}"),
            SourceStep::RequestSplit => "request".into(),
            SourceStep::EndOfData => "end".into(),
        };
        std::iter::from_fn(|| source.next(&mut cluster.cx())).map(describe).collect()
    }

    #[test]
    fn records_go_out_between_barriers_until_the_source_halts() {
        let fixture = Fixture::blocking();
        let env = fixture.env();
        let mut source = source(&env, Splits::NoMore);
        source.handle_trigger(1, AfterBarrier::Continue);
        source.handle_trigger(1, AfterBarrier::Continue);
        source.handle_trigger(2, AfterBarrier::Halt);
        assert_eq!(steps(&mut source), ["barrier 1", "records", "barrier 2"]);
    }

    #[test]
    fn an_aborted_checkpoint_sends_no_barrier() {
        let fixture = Fixture::new(Exchange::Pipelined, Settings::default(), |map, _| map.cost.batches = 1);
        let env = fixture.env();
        let mut source = source(&env, Splits::NoMore);
        source.handle_trigger(1, AfterBarrier::Continue);
        source.handle_abort(2);
        source.handle_trigger(2, AfterBarrier::Continue);
        assert_eq!(steps(&mut source), ["records", "end"]);
    }

    #[test]
    fn splits_are_pulled_one_at_a_time_until_there_are_no_more() {
        let fixture = Fixture::new(Exchange::Pipelined, Settings::default(), |map, _| map.splits = Some(16));
        let env = fixture.env();
        let mut source = source(&env, Splits::MayHaveMore);
        assert_eq!(steps(&mut source), ["request"]);
        source.handle_split(Some(5));
        assert_eq!(steps(&mut source), ["records", "request"]);
        source.handle_split(None);
        assert_eq!(steps(&mut source), ["end"]);
    }
}
