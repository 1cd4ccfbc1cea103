//! One attempt: a series of steps with virtual time between them, so that a fault can land between any two.

use std::rc::Rc;

use wavetank_sim::{Term, Time};

use super::Site;
use super::files::Lease;
use super::inputs::{Batch, Inputs};
use super::outputs::Outputs;
use super::stream::Stream;
use crate::graph::Vertex;
use crate::history::{AttemptRef, Claim, Failure};
use crate::message::{Cx, Hold, Launch, Message, Product, Token};
use crate::operator::{Chain, Sink, SinkContext, TaskContext, TaskError, TaskMetrics, Writer};
use crate::probe::Probe;
use crate::sink_run::SinkRun;

/// An error unwinds the attempt.
pub(super) type Step = Result<(), Failure>;

pub(super) enum Stage {
    /// Taking batches from the inputs through the operators.
    Computing,
    /// The operators have finished, and their last records are on their way to the sink.
    Flushing,
    Appending,
    Syncing,
    /// Giving the shuffle file its public name. It cannot be interrupted.
    Publishing,
    Preparing,
    Asking,
    /// It cannot be interrupted.
    Committing,
    /// Taking records and barriers, in a stream.
    Streaming,
    /// Committing a stream's last transaction.
    Concluding,
    Done(Product),
    Unwinding {
        failure: Failure,
        is_reverted: bool,
        sink_is_aborted: bool,
    },
}

pub(super) struct Attempt<'a> {
    pub who: AttemptRef,
    pub launch: Rc<Launch>,
    pub vertex: &'a Vertex,
    pub context: TaskContext<'a>,
    pub stage: Stage,
    pub inputs: Inputs,
    pub outputs: Outputs<'a>,
    pub sink: Option<Box<SinkRun>>,
    pub lease: Option<Lease>,
    /// How many completion callbacks are in the ledger.
    pub booked_callbacks: u32,
    pub stream: Option<Box<Stream<'a>>>,
    pub chain: Option<Chain>,
    /// Of the driver that launched it.
    pub term: Term,
    /// What is added to its next step of computing.
    pub hold_up: Time,
    /// No step of computing ends any more.
    pub is_doomed: bool,
    in_hand: Option<Batch>,
    is_standing_still: bool,
    /// The share of its work in the batches that it has taken in hand.
    begun: f64,
    work: Time,
    per_record: Time,
    /// When the time was last put down to one of the metrics, and to which one it goes from there.
    lap: (Time, fn(&mut TaskMetrics) -> &mut Time),
}

impl<'a> Attempt<'a> {
    pub fn new(launch: Rc<Launch>, site: &mut Site<'a>, cx: &mut Cx) -> Attempt<'a> {
        let (env, task) = (site.env, launch.task);
        let (vertex, who) = (env.graph.vertex(task), AttemptRef { task, attempt: launch.attempt, worker: site.id });
        let mut context = env.graph.context(env.seed, task);
        context.attempt = launch.attempt;
        context.earlier_attempts = launch.earlier_attempts;
        context.is_local = env.cluster.local == Some(site.id);

        let mut pace = launch.grant.slowdown(vertex.preferred_resources) / env.cluster.workers[site.id].speed;
        if vertex.cost.noise > 0.0 {
            pace *= 1.0 + vertex.cost.noise * (2.0 * context.attempt_random("noise").unit() - 1.0);
        }
        let work = vertex.duration(env.seed, context.partition()).scale(pace);
        cx.acquire(Hold::Slot(task), 1);
        cx.record(Claim::TaskStarted { who, slot: launch.slot, epoch: launch.epoch, grant: launch.grant, work });

        let writer = Writer {
            vertex: env.graph.vertex_id(task),
            partition: context.partition(),
            attempt: launch.attempt,
            number_in_set: launch.number_in_set,
            generation: launch.generation,
            term: site.term,
            safeguards: env.safeguards,
        };
        let sink = vertex.sink.as_ref().filter(|_| !launch.is_muted);
        Attempt {
            who,
            vertex,
            context,
            stage: Stage::Computing,
            inputs: Inputs::default(),
            outputs: Outputs::new(env.graph, &launch),
            sink: sink.map(|sink| Box::new(SinkRun::new(sink, writer, Token::Stored(launch.attempt)))),
            lease: env.graph.writes_files(vertex).then(|| site.files.acquire_writers(who, launch.generation, env, cx)),
            booked_callbacks: 0,
            stream: None,
            chain: None,
            term: site.term,
            hold_up: Time::ZERO,
            is_doomed: false,
            in_hand: None,
            is_standing_still: false,
            begun: 0.0,
            work,
            per_record: vertex.cost.per_record.scale(pace),
            lap: (cx.now(), |metrics| &mut metrics.fetch_time),
            launch,
        }
    }

    pub fn open(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        self.chain = Some(Chain::open(&self.vertex.operators, &mut self.context)?);
        self.step_sink(cx, |sink, store| sink.recover(store))?;
        if let Some(restore) = &self.launch.clone().restore {
            self.restore(restore, site, cx)?;
        }
        self.open_inputs(site, cx)
    }

    /// Does nothing without a sink.
    pub(super) fn step_sink(
        &mut self,
        cx: &mut Cx,
        step: impl FnOnce(&mut dyn Sink, &mut SinkContext) -> Result<(), TaskError>,
    ) -> Step {
        Ok(self.sink.as_mut().map_or(Ok(()), |sink| sink.step(cx, step))?)
    }

    /// Work that handles no records.
    pub(super) fn stand_still(&mut self, duration: Time, cx: &mut Cx) {
        if duration > Time::ZERO {
            self.is_standing_still = true;
            cx.work(duration, Token::Computed(self.who.attempt));
        }
    }

    /// From 0 to 1. `left` is what remains of its present step of computing.
    pub fn progress(&self, left: Time) -> f64 {
        let undone = (left + self.hold_up).as_secs_f64() / self.work.as_secs_f64().max(f64::MIN_POSITIVE);
        (self.begun - undone).clamp(0.0, 1.0)
    }

    fn is_working(&self) -> bool {
        self.in_hand.is_some() || self.is_standing_still
    }

    /// Takes the outcome of the last step, then every step that can be taken now. Returns how the attempt ended.
    pub fn advance(&mut self, step: Step, site: &mut Site<'a>, cx: &mut Cx) -> Option<Result<Product, Failure>> {
        if let Err(failure) = step.and_then(|()| self.proceed(site, cx)) {
            self.begin_unwinding(failure, site, cx);
        }
        self.book_context(cx);
        self.lap(cx.now(), site);
        match &mut self.stage {
            Stage::Done(product) => Some(Ok(std::mem::replace(product, Product::Nothing))),
            Stage::Unwinding { .. } => self.unwind(cx).map(Err),
            _ => None,
        }
    }

    fn proceed(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        while !self.is_working() && !self.sink.as_deref().is_some_and(SinkRun::is_busy) {
            match self.stage {
                Stage::Computing if site.pipes.is_stalled(self.who.attempt) => break,
                Stage::Computing => match self.inputs.next_batch() {
                    Some(batch) => self.compute(batch, site, cx)?,
                    None if self.inputs.is_exhausted() => {
                        let records = self.chain.as_mut().expect("it is open").finish(&mut self.context)?;
                        self.stage = Stage::Flushing;
                        self.emit(records, 0.0, site, cx)?;
                    }
                    None => return self.want_more_input(site, cx),
                },
                Stage::Streaming => {
                    if !self.step_stream(site, cx)? {
                        break;
                    }
                }
                Stage::Concluding => {
                    self.close_inputs(site, cx);
                    self.stage = Stage::Done(Product::Nothing);
                }
                Stage::Flushing => self.write_out(site, cx)?,
                Stage::Preparing => {
                    self.stage = Stage::Asking;
                    cx.record(Claim::CommitRequested { who: self.who });
                    self.ask_to_commit(site, cx)?;
                }
                Stage::Committing => {
                    cx.record(Claim::TaskCommitted { who: self.who });
                    self.stage = Stage::Done(Product::Nothing);
                }
                _ => break,
            }
        }
        Ok(())
    }

    pub(super) fn compute(&mut self, batch: Batch, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let cost = self.work.scale(batch.weight) + self.per_record * batch.records.len() as u32;
        self.begun += batch.weight;
        self.in_hand = Some(batch);
        if cost == Time::ZERO {
            return self.handle_computed(site, cx);
        }
        cx.work(cost, Token::Computed(self.who.attempt));
        Ok(())
    }

    pub fn handle_computed(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        if self.is_doomed {
            return Ok(());
        }
        if self.hold_up > Time::ZERO {
            self.stand_still(self.hold_up, cx);
            self.hold_up = Time::ZERO;
            return Ok(());
        }
        self.is_standing_still = false;
        let Some(batch) = self.in_hand.take() else { return Ok(()) };
        self.note_arrival(batch.records.len(), cx);
        if let Some(channel) = batch.owes_credit {
            cx.transfer(channel, Message::Credit, 0);
        }
        self.context.metrics.records_read += batch.records.len() as u64;
        let records =
            self.chain.as_mut().expect("it is open").process(batch.input, batch.records, &mut self.context)?;
        self.emit(records, batch.weight, site, cx)
    }

    /// A kill, or an error from outside.
    pub fn interrupt(&mut self, failure: Failure, cx: &mut Cx) -> Step {
        match self.stage {
            Stage::Committing | Stage::Publishing => {
                cx.record(Claim::Probe { probe: Probe::KILL_DEFERRED_BY_COMMIT });
                Ok(())
            }
            _ => Err(failure),
        }
    }

    /// Passes on what user code has left in the context.
    pub fn book_context(&mut self, cx: &mut Cx) {
        self.context.probes.drain(..).for_each(|probe| cx.record(Claim::Probe { probe }));
        let registered = self.context.callbacks.len() as u32;
        if registered > self.booked_callbacks {
            cx.acquire(Hold::Callbacks(self.who.task), registered - self.booked_callbacks);
            self.booked_callbacks = registered;
        }
    }

    fn lap(&mut self, now: Time, site: &Site) {
        *self.lap.1(&mut self.context.metrics) += now - self.lap.0;
        self.lap.0 = now;
        self.lap.1 = match self.stage {
            _ if self.is_working() => |metrics| &mut metrics.compute_time,
            Stage::Streaming if self.sink.as_deref().is_some_and(SinkRun::is_busy) => |metrics| &mut metrics.write_time,
            Stage::Computing | Stage::Streaming
                if !self.inputs.has_batch() && !site.pipes.is_stalled(self.who.attempt) =>
            {
                |metrics| &mut metrics.fetch_time
            }
            Stage::Asking | Stage::Committing | Stage::Publishing | Stage::Concluding => {
                |metrics| &mut metrics.commit_time
            }
            _ => |metrics| &mut metrics.write_time,
        };
    }
}
