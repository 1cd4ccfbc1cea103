//! How an attempt gets its records: from its source, from splits that it pulls, from pipes and from fetches.

use std::collections::{BTreeMap, VecDeque};

use wavetank_sim::{Channel, Time};

use super::Site;
use super::attempt::{Attempt, Step};
use super::fetch::Fetch;
use crate::graph::Exchange;
use crate::history::{Claim, Failure, FetchFailure, FetchProblem};
use crate::ids::EdgeId;
use crate::message::{Buffer, Cx, Mark, Message, ReadId, Report, Token, Upstream};
use crate::record::Record;

/// Records that are computed in one step.
pub(super) struct Batch {
    pub input: usize,
    pub records: Vec<Record>,
    /// The share of the task's work that it stands for.
    pub weight: f64,
    pub owes_credit: Option<Channel>,
    /// In a stream: when its first record was due at the source.
    pub due: Time,
}

impl Batch {
    pub fn new(input: usize, records: Vec<Record>, weight: f64) -> Batch {
        Batch { input, records, weight, owes_credit: None, due: Time::ZERO }
    }
}

/// What a channel was opened for.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Pipe(Upstream),
    Blocks(ReadId),
}

#[derive(Default)]
pub(super) struct Inputs {
    ready: VecDeque<Batch>,
    /// Sources, pipes and fetches that may still bring records.
    open: usize,
    /// The records of a source, while the bytes that they stand for are downloaded.
    downloading: Option<Vec<Record>>,
    pub awaits_split: bool,
    channels: BTreeMap<Channel, Reading>,
    pub fetches: BTreeMap<EdgeId, Fetch>,
}

impl Inputs {
    pub fn next_batch(&mut self) -> Option<Batch> {
        self.ready.pop_front()
    }

    pub fn has_batch(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn is_exhausted(&self) -> bool {
        self.open == 0 && self.ready.is_empty()
    }
}

impl<'a> Attempt<'a> {
    pub(super) fn open_inputs(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let (graph, launch) = (site.env.graph, self.launch.clone());
        if self.vertex.source.is_some() {
            self.inputs.open = 1;
            // As Spark's sources close their streams.
            self.context.on_completion(|_| Ok(()));
            if self.vertex.splits.is_none() && self.stream.is_none() {
                self.read_source(self.context.partition(), site, cx);
            }
        }
        self.inputs.open += launch.upstream.len() + graph.blocking(&self.vertex.inputs).count();
        for producers in launch.upstream.chunk_by(|one, other| one.edge == other.edge) {
            let (edge, origins) = (producers[0].edge, producers.iter().map(|producer| producer.attempt).collect());
            cx.record(Claim::InputLocated { who: self.who, edge, origins });
            let is_bounded = graph.edges[edge].exchange == Exchange::PipelinedBounded;
            let credits = if is_bounded { site.env.settings.credits } else { u32::MAX };
            for &producer in producers {
                let channel = cx.connect(producer.worker.node());
                cx.transfer(channel, Message::Subscribe { producer, consumer: self.who.task, credits }, 0);
                self.listen(channel, Reading::Pipe(producer), site);
            }
        }
        graph.blocking(&self.vertex.inputs).try_for_each(|edge| self.locate(edge, site, cx))
    }

    pub(super) fn want_more_input(&mut self, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        if self.vertex.splits.is_some() && !std::mem::replace(&mut self.inputs.awaits_split, true) {
            site.link.send(Report::NextSplit(self.who.attempt), cx);
        }
        Ok(())
    }

    pub fn handle_split(&mut self, split: Option<u32>, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        match split {
            _ if self.stream.is_some() => self.queue_split(split),
            Some(split) => self.read_source(split, site, cx),
            None => self.inputs.open = 0,
        }
        Ok(())
    }

    fn read_source(&mut self, part: u32, site: &Site, cx: &mut Cx) {
        let (vertex, workers) = (self.vertex, &site.env.cluster.workers);
        let source = vertex.source.as_ref().expect("only a source has parts");
        let records = source.read(part, vertex.splits.unwrap_or(vertex.parallelism));
        let mut hosts = vertex.locations_of(part).iter().map(|location| location.host(site.env.cluster));
        match hosts.clone().next() {
            Some(first) if vertex.cost.input_size > 0 && hosts.all(|host| host != workers[site.id].host) => {
                self.inputs.downloading = Some(records);
                cx.download(first, vertex.cost.input_size, Token::Downloaded(self.who.attempt));
            }
            _ => self.take_source_records(records),
        }
    }

    pub fn handle_downloaded(&mut self) -> Step {
        let records = self.inputs.downloading.take().expect("a download was begun for them");
        self.take_source_records(records);
        Ok(())
    }

    fn take_source_records(&mut self, records: Vec<Record>) {
        match self.vertex.splits {
            None => self.take_whole_input(0, records),
            Some(splits) => {
                self.inputs.awaits_split = false;
                self.enqueue(0, records, f64::from(self.vertex.parallelism) / f64::from(splits));
            }
        }
    }

    pub(super) fn take_whole_input(&mut self, input: usize, records: Vec<Record>) {
        self.inputs.open -= 1;
        self.enqueue(input, records, 1.0 / self.vertex.inputs.len().max(1) as f64);
    }

    /// Works in several steps only where someone can see the records between them.
    fn enqueue(&mut self, input: usize, records: Vec<Record>, weight: f64) {
        if self.sink.is_none() && !self.outputs.has_pipes() {
            return self.inputs.ready.push_back(Batch::new(input, records, weight));
        }
        let (batches, mut records) = (self.vertex.cost.batches as usize, records.into_iter());
        for left in (1..=batches).rev() {
            let length = records.len().div_ceil(left);
            let records = records.by_ref().take(length).collect();
            self.inputs.ready.push_back(Batch::new(input, records, weight / batches as f64));
        }
    }

    pub(super) fn input_of(&self, edge: EdgeId) -> usize {
        self.vertex.inputs.binary_search(&edge).expect("the edge leads here")
    }

    pub(super) fn listen(&mut self, channel: Channel, reading: Reading, site: &mut Site) {
        self.inputs.channels.insert(channel, reading);
        site.readers.insert(channel, self.who.attempt);
    }

    fn hang_up(&mut self, channel: Channel, site: &mut Site, cx: &mut Cx) -> Reading {
        cx.close(channel);
        site.readers.remove(&channel);
        self.inputs.channels.remove(&channel).expect("the attempt opened it")
    }

    pub(super) fn close_inputs(&mut self, site: &mut Site, cx: &mut Cx) {
        while let Some((&channel, _)) = self.inputs.channels.first_key_value() {
            self.hang_up(channel, site, cx);
        }
    }

    pub fn handle_reply(&mut self, channel: Channel, reply: Message, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        match (self.inputs.channels[&channel], reply) {
            (Reading::Pipe(producer), Message::Buffer(buffer)) => {
                self.take_buffer(channel, producer.edge, buffer, site, cx);
                Ok(())
            }
            (Reading::Blocks(read), Message::Blocks(blocks)) => {
                self.hang_up(channel, site, cx);
                self.handle_blocks(read, blocks, site, cx)
            }
            _ => self.handle_broken(channel, site, cx),
        }
    }

    fn take_buffer(&mut self, channel: Channel, edge: EdgeId, buffer: Buffer, site: &mut Site, cx: &mut Cx) {
        let graph = site.env.graph;
        let channels = self.vertex.inputs.len() * graph.producers(edge, self.who.task).len();
        let is_bounded = graph.edges[edge].exchange == Exchange::PipelinedBounded;
        let batch = Batch {
            input: self.input_of(edge),
            records: buffer.records,
            weight: buffer.weight / channels as f64,
            owes_credit: (is_bounded && buffer.mark != Mark::Last).then_some(channel),
            due: buffer.due,
        };
        match &mut self.stream {
            Some(stream) => stream.gate.push(channel, buffer.mark, batch),
            None => self.inputs.ready.push_back(batch),
        }
        if buffer.mark == Mark::Last {
            self.hang_up(channel, site, cx);
            self.inputs.open -= 1;
        }
    }

    pub fn handle_broken(&mut self, channel: Channel, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        match self.hang_up(channel, site, cx) {
            Reading::Blocks(read) => self.handle_unreachable(read, None, site, cx),
            Reading::Pipe(Upstream { task: producer, attempt, worker, .. }) => {
                let problem = FetchProblem::Disconnected;
                self.fail_fetch(FetchFailure { producer, output: Some(attempt), server: Some(worker), problem }, cx)
            }
        }
    }

    pub(super) fn fail_fetch(&self, failure: FetchFailure, cx: &mut Cx) -> Step {
        cx.record(Claim::FetchFailed { who: self.who, failure });
        Err(Failure::Fetch(failure))
    }
}
