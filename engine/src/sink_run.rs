//! Carrying out a sink's steps against the store, for an attempt or for the driver.

use std::collections::VecDeque;

use wavetank_sim::{StoreError, StoreOp};

use crate::history::Claim;
use crate::message::{Cx, Token};
use crate::operator::{Sink, SinkContext, SinkFactory, TaskError, Writer, output_folder};

type Step = Result<(), TaskError>;

/// One sink at work, with the operations that it has queued. The first of them is under way.
pub(crate) struct SinkRun {
    sink: Box<dyn Sink>,
    writer: Writer,
    folder: String,
    token: Token,
    queue: VecDeque<StoreOp>,
}

impl SinkRun {
    /// Replies from the store come back with `token`.
    pub fn new(factory: &SinkFactory, writer: Writer, token: Token) -> SinkRun {
        SinkRun { sink: factory.make(), writer, folder: output_folder(writer.vertex), token, queue: VecDeque::new() }
    }

    pub fn is_busy(&self) -> bool {
        !self.queue.is_empty()
    }

    /// Calls one method of the sink, and sends the first operation that it queues.
    pub fn step(&mut self, cx: &mut Cx, step: impl FnOnce(&mut dyn Sink, &mut SinkContext) -> Step) -> Step {
        assert!(!self.is_busy(), "a sink takes its next step only when the store has answered the last");
        self.call(cx, step)
    }

    /// Takes a step that cannot fail.
    pub fn clean_up(&mut self, cx: &mut Cx, step: impl FnOnce(&mut dyn Sink, &mut SinkContext)) {
        let result = self.step(cx, |sink, store| {
            step(sink, store);
            Ok(())
        });
        result.expect("the step returns no error");
    }

    /// Takes the store's answer to the operation under way, and sends the next one.
    pub fn handle_reply(&mut self, reply: Result<(), StoreError>, cx: &mut Cx) -> Step {
        let op = self.queue.pop_front().expect("a reply answers an operation");
        let has_later_driver = cx.store().term() > self.writer.term;
        self.call(cx, |sink, store| match reply {
            Ok(()) => Ok(()),
            // The store refuses this term from now on, so no retry can help.
            Err(error) if has_later_driver => Err(error.into()),
            Err(error) => sink.on_error(op, error, store),
        })
    }

    /// Drops the operations that have not been sent.
    pub fn cut_short(&mut self) {
        self.queue.truncate(1);
    }

    /// What the sink queues goes before the operations that still wait. An error drops them all.
    fn call(&mut self, cx: &mut Cx, step: impl FnOnce(&mut dyn Sink, &mut SinkContext) -> Step) -> Step {
        let mut context = SinkContext::new(self.writer, cx.store(), &self.folder);
        let result = step(self.sink.as_mut(), &mut context);
        let (queued, probes) = context.finish();
        for probe in probes {
            cx.record(Claim::Probe { probe });
        }
        if result.is_err() {
            self.queue.clear();
            return result;
        }
        for op in queued.into_iter().rev() {
            self.queue.push_front(op);
        }
        if let Some(op) = self.queue.front() {
            cx.store_op_in(Some(self.writer.term), op.clone(), self.token);
        }
        Ok(())
    }
}
