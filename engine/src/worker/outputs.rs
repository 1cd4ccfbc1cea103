//! Where an attempt's records go: down its pipes, into its shuffle file, to its sink or back to the driver.

use std::mem;

use wavetank_sim::{DiskError, DiskOp, StoreError};

use super::Site;
use super::attempt::{Attempt, Stage, Step};
use crate::environment::Environment;
use crate::graph::{Partitioner, RecordPartitioner, Workload};
use crate::history::{Claim, Failure};
use crate::ids::{EdgeId, TaskId};
use crate::message::{Buffer, Cx, Launch, Mark, Message, Product, Report, Token};
use crate::record::Record;
use crate::safeguard::Safeguard;
use crate::settings::{Repartition, Scheduling};
use crate::shuffle::segment::Block;

pub(super) struct Outputs<'a> {
    pub pipes: Vec<(EdgeId, RecordPartitioner<'a>)>,
    /// What the next buffers will hold, and the share of the work that they will stand for.
    unsent: (Vec<Record>, f64),
    has_sent: bool,
    /// All records so far, if they are needed at the end.
    kept: Option<Vec<Record>>,
}

impl<'a> Outputs<'a> {
    pub fn new(graph: &'a Workload, launch: &Launch) -> Outputs<'a> {
        let vertex = graph.vertex(launch.task);
        let pipes =
            graph.pipelined(&vertex.outputs).map(|edge| (edge, RecordPartitioner::new(graph, edge, launch.task)));
        let is_collected = vertex.is_result() && vertex.sink.is_none() && !launch.is_muted;
        let kept = (is_collected || graph.writes_files(vertex)).then(Vec::new);
        Outputs { pipes: pipes.collect(), unsent: (Vec::new(), 0.0), has_sent: false, kept }
    }

    pub fn has_pipes(&self) -> bool {
        !self.pipes.is_empty()
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn emit(&mut self, mut records: Vec<Record>, weight: f64, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        self.context.metrics.records_written += records.len() as u64;
        if let Some(sink) = self.sink.as_mut().filter(|_| !records.is_empty()) {
            sink.step(cx, |sink, store| sink.write(&records, store))?;
        }
        if self.stream.is_some() {
            self.send_records(&records, weight, site, cx);
        } else if self.outputs.has_pipes() {
            self.outputs.unsent.0.extend_from_slice(&records);
            self.outputs.unsent.1 += weight;
            let is_last = matches!(self.stage, Stage::Flushing);
            let is_full = self.outputs.unsent.1 * f64::from(self.vertex.cost.batches) > 0.999;
            if is_last || (is_full && !self.inputs.is_exhausted()) {
                self.send_buffers(is_last, site, cx);
            }
        }
        match &mut self.outputs.kept {
            Some(kept) if kept.is_empty() => *kept = records,
            Some(kept) => kept.append(&mut records),
            None => {}
        }
        Ok(())
    }

    /// Every consumer gets a buffer, also an empty one: it stands for data all the same.
    fn send_buffers(&mut self, is_last: bool, site: &mut Site<'a>, cx: &mut Cx) {
        let (graph, (records, weight)) = (site.env.graph, mem::take(&mut self.outputs.unsent));
        if !mem::replace(&mut self.outputs.has_sent, true) {
            cx.record(Claim::PipeOpened { who: self.who });
            if site.env.settings.scheduling == Scheduling::Lazy {
                site.link.send(Report::Producing(self.who.attempt), cx);
            }
        }
        for (edge, dealer) in &mut self.outputs.pipes {
            let size = (graph.virtual_block_size(*edge) as f64 * weight) as u64;
            let mut buckets = dealer.partition(&records);
            for consumer in graph.consumers(*edge, self.who.task) {
                let records = buckets.remove(&consumer).unwrap_or_default();
                let buffer =
                    Buffer { records, weight, mark: if is_last { Mark::Last } else { Mark::More }, due: cx.now() };
                site.pipes.push(self.who, *edge, consumer, buffer, size, cx);
            }
        }
    }

    /// The step after the last record.
    pub(super) fn write_out(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let kept = self.outputs.kept.take();
        if let Some(sink) = &mut self.sink {
            self.stage = Stage::Preparing;
            sink.step(cx, |sink, store| sink.prepare(store))?;
        } else if let Some(lease) = &mut self.lease {
            let blocks = bucket(site.env, self.who.task, kept.unwrap_or_default());
            self.stage = Stage::Appending;
            self.context.metrics.bytes_written = site.files.append(lease, &blocks, site.env, cx);
        } else {
            self.stage = Stage::Done(kept.map_or(Product::Nothing, |records| Product::Records(records.into())));
        }
        Ok(())
    }

    pub fn handle_written(&mut self, result: Result<(), DiskError>, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        result.map_err(|error| Failure::Disk { error })?;
        let (lease, token) = (self.lease.as_mut().expect("it wrote"), Some(Token::Written(self.who.attempt)));
        self.stage = match self.stage {
            Stage::Appending => {
                cx.disk_op(DiskOp::Sync(lease.file), token);
                Stage::Syncing
            }
            Stage::Syncing if let Some(publish) = site.files.commit(lease, cx) => {
                cx.disk_op(publish, token);
                Stage::Publishing
            }
            _ => Stage::Done(Product::Output(site.files.status_of(self.who.attempt))),
        };
        Ok(())
    }

    pub fn ask_to_commit(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        if matches!(self.stage, Stage::Asking) {
            cx.send(site.env.cluster.driver(self.term), Message::MayCommit(self.who.attempt));
            cx.set_timer(site.env.settings.resend_after, Token::AskAgain(self.who.attempt));
        }
        Ok(())
    }

    pub fn handle_commit_answer(&mut self, granted: bool, cx: &mut Cx) -> Step {
        match (&self.stage, &mut self.sink) {
            (Stage::Asking, Some(sink)) if granted => {
                self.stage = Stage::Committing;
                cx.record(Claim::CommitStarted { who: self.who });
                Ok(sink.step(cx, |sink, store| sink.commit(store))?)
            }
            (Stage::Asking, _) => Err(Failure::CommitDenied),
            _ => Ok(()),
        }
    }

    pub fn handle_stored(&mut self, reply: Result<(), StoreError>, cx: &mut Cx) -> Step {
        let step = self.sink.as_mut().expect("only a sink uses the store").handle_reply(reply, cx);
        match (step, reply) {
            (Err(_), Err(error)) if !self.is_unwinding() => Err(Failure::Store { error }),
            _ => Ok(()),
        }
    }
}

/// One block for each consumer that gets any records.
fn bucket(env: &Environment, task: TaskId, mut records: Vec<Record>) -> Vec<Block> {
    let edges = || env.graph.blocking(&env.graph.vertex(task).outputs);
    if env.settings.repartition == Repartition::Sort
        && env.on(Safeguard::SortBeforeRepartition)
        && edges().any(|edge| env.graph.edges[edge].partitioner == Partitioner::RoundRobin)
    {
        records.sort();
    }
    let mut blocks = Vec::new();
    for edge in edges() {
        let buckets = RecordPartitioner::new(env.graph, edge, task).partition(&records);
        blocks.extend(buckets.iter().map(|(&consumer, records)| Block::new(task, edge, consumer, records)));
    }
    blocks
}
