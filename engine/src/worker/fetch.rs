//! Fetching one blocking input.
//!
//! A consumer depends on every producer, though few may hold real records for it. With few servers it asks each one,
//! for its real blocks and for a sample of the other outputs. With many, it asks only those that hold real blocks and
//! gathers the rest in one event. Either way the events for each task are bounded.

use std::rc::Rc;

use wavetank_sim::{NodeId, stable_hash};

use super::Site;
use super::attempt::{Attempt, Step};
use super::inputs::Reading;
use crate::graph::Pattern;
use crate::history::{BlockRead, Claim, FetchFailure, FetchProblem};
use crate::ids::{EdgeId, TaskId};
use crate::message::{Cx, Message, ReadId, Report, Token};
use crate::probe::Probe;
use crate::record::Record;
use crate::safeguard::Safeguard;
use crate::shuffle::segment::Block;
use crate::shuffle::{FetchRequest, Listing, MapStatus};

const MOST_SERVERS_ASKED: usize = 16;
const SAMPLED_OUTPUTS: usize = 8;

pub(super) struct Fetch {
    listing: Rc<Listing>,
    requests: Vec<Request>,
    outstanding: usize,
    /// In the order they arrived, which differs from one attempt to the next.
    records: Vec<Record>,
}

struct Request {
    /// `None` gathers from all servers.
    to: Option<(NodeId, Rc<FetchRequest>)>,
    retries: u32,
    /// The output that could not be reached last.
    suspect: Option<Rc<MapStatus>>,
}

fn requests(listing: &Listing, edge: EdgeId, consumer: TaskId, block_size: u64) -> Vec<Request> {
    let asks_all = listing.servers.len() <= MOST_SERVERS_ASKED;
    let mut wanted: Vec<usize> = listing.with_records_for(consumer).collect();
    if asks_all {
        wanted.extend((0..listing.servers.len()).flat_map(|server| listing.served_by(server).take(SAMPLED_OUTPUTS)));
        wanted.sort();
        wanted.dedup();
    }
    let to_server = |outputs: &[usize]| {
        let server = listing.server_of(outputs[0]);
        let virtual_blocks = if asks_all { listing.served_by(server).len() as u64 } else { 0 };
        let request = FetchRequest {
            edge,
            consumer,
            outputs: outputs.iter().map(|&output| listing.outputs[output].clone()).collect(),
            incarnation: listing.servers[server].incarnation,
            virtual_bytes: block_size.saturating_mul(virtual_blocks),
        };
        Some((listing.servers[server].node, Rc::new(request)))
    };
    let targets = wanted.chunk_by(|&one, &other| listing.server_of(one) == listing.server_of(other)).map(to_server);
    targets.chain((!asks_all).then_some(None)).map(|to| Request { to, retries: 0, suspect: None }).collect()
}

impl<'a> Attempt<'a> {
    pub(super) fn locate(&mut self, edge: EdgeId, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        if let Some(listing) = site.locations.get(&edge) {
            return self.begin_fetch(edge, listing.clone(), site, cx);
        }
        site.link.send(Report::Locate { attempt: self.who.attempt, edge }, cx);
        Ok(())
    }

    pub fn handle_locations(
        &mut self,
        edge: EdgeId,
        listing: Result<Rc<Listing>, TaskId>,
        site: &mut Site<'a>,
        cx: &mut Cx,
    ) -> Step {
        match listing {
            Ok(listing) => {
                if site.env.graph.edges[edge].pattern == Pattern::AllToAll {
                    site.locations.insert(edge, listing.clone());
                }
                self.begin_fetch(edge, listing, site, cx)
            }
            Err(producer) => self.fail_fetch(
                FetchFailure { producer, output: None, server: None, problem: FetchProblem::Unregistered },
                cx,
            ),
        }
    }

    fn begin_fetch(&mut self, edge: EdgeId, listing: Rc<Listing>, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        cx.record(Claim::InputLocated { who: self.who, edge, origins: listing.origins.clone() });
        let block_size = site.env.graph.virtual_block_size(edge);
        let (requests, attempt) = (requests(&listing, edge, self.who.task, block_size), self.who.attempt);
        let outstanding = requests.len();
        let fetched = &mut self.context.metrics.bytes_fetched;
        *fetched = fetched.saturating_add(block_size.saturating_mul(listing.outputs.len() as u64));
        self.inputs.fetches.insert(edge, Fetch { listing, requests, outstanding, records: Vec::new() });
        (0..outstanding as u32).try_for_each(|request| self.request(ReadId { attempt, edge, request }, site, cx))
    }

    /// Sends one request, for the first time or again.
    pub fn request(&mut self, read: ReadId, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let Fetch { listing, requests, .. } = &self.inputs.fetches[&read.edge];
        match &requests[read.request as usize].to {
            Some((server, request)) => {
                let channel = cx.connect(*server);
                cx.transfer(channel, Message::Fetch(request.clone()), 0);
                self.listen(channel, Reading::Blocks(read), site);
            }
            None => {
                let size = site.env.graph.virtual_block_size(read.edge).saturating_mul(listing.outputs.len() as u64);
                cx.gather(listing.servers.clone(), size, Token::Read(read));
            }
        }
        Ok(())
    }

    pub(super) fn handle_blocks(
        &mut self,
        read: ReadId,
        blocks: Result<Vec<Vec<u8>>, (usize, FetchProblem)>,
        site: &mut Site<'a>,
        cx: &mut Cx,
    ) -> Step {
        let (_, request) = self.fetch(read).requests[read.request as usize].to.clone().expect("a server has replied");
        let blocks = match blocks {
            Ok(blocks) => blocks,
            Err((index, problem)) => return self.blame(&request.outputs[index], problem, cx),
        };
        let mut accepted = Vec::new();
        for (status, bytes) in request.outputs.iter().zip(blocks) {
            if status.size_of(read.edge, self.who.task) == 0 {
                continue;
            }
            let block = Block { edge: read.edge, consumer: self.who.task, bytes };
            if site.env.on(Safeguard::VerifyChecksums) && !block.is_intact(status.who.task) {
                cx.record(Claim::Probe { probe: Probe::CHECKSUM_REFUSED });
                return self.blame(status, FetchProblem::Corrupt, cx);
            }
            let Some(records) = block.records() else { return self.blame(status, FetchProblem::Corrupt, cx) };
            self.fetch(read).records.extend(records);
            self.context.metrics.bytes_fetched =
                self.context.metrics.bytes_fetched.saturating_add(block.bytes.len() as u64);
            accepted.push(BlockRead {
                output: status.who.attempt,
                origin: status.origin,
                fingerprint: stable_hash(&block.bytes),
            });
        }
        if !accepted.is_empty() {
            cx.record(Claim::BlocksRead { who: self.who, edge: read.edge, blocks: accepted });
        }
        self.complete_request(read);
        Ok(())
    }

    pub fn handle_gathered(
        &mut self,
        read: ReadId,
        result: Result<(), NodeId>,
        site: &mut Site<'a>,
        cx: &mut Cx,
    ) -> Step {
        match result {
            Ok(()) => {
                self.complete_request(read);
                Ok(())
            }
            Err(server) => self.handle_unreachable(read, Some(server), site, cx),
        }
    }

    /// Like Spark, asks the driver before it retries: there is no point if the driver has given the output up.
    pub(super) fn handle_unreachable(
        &mut self,
        read: ReadId,
        gathered_from: Option<NodeId>,
        site: &mut Site<'a>,
        cx: &mut Cx,
    ) -> Step {
        let Fetch { listing, requests, .. } = self.fetch(read);
        let request = &mut requests[read.request as usize];
        let suspect = match &request.to {
            Some((_, request)) => request.outputs[0].clone(),
            None => {
                let server = listing.servers.partition_point(|server| Some(server.node) < gathered_from);
                listing.outputs[listing.served_by(server).start].clone()
            }
        };
        if request.retries == site.env.settings.fetch_retries {
            return self.blame(&suspect, FetchProblem::Unreachable, cx);
        }
        request.retries += 1;
        site.link.send(Report::Doubt { read, producer: suspect.who.task, output: suspect.who.attempt }, cx);
        request.suspect = Some(suspect);
        Ok(())
    }

    pub fn handle_doubt_answer(&mut self, read: ReadId, is_registered: bool, site: &mut Site<'a>, cx: &mut Cx) -> Step {
        let suspect = self.fetch(read).requests[read.request as usize].suspect.take().expect("it was doubted");
        if !is_registered {
            return self.blame(&suspect, FetchProblem::Unreachable, cx);
        }
        cx.record(Claim::Probe { probe: Probe::FETCH_RETRIED });
        cx.set_timer(site.env.settings.fetch_retry_wait, Token::Read(read));
        Ok(())
    }

    fn fetch(&mut self, read: ReadId) -> &mut Fetch {
        self.inputs.fetches.get_mut(&read.edge).expect("a request is outstanding")
    }

    fn complete_request(&mut self, read: ReadId) {
        self.fetch(read).outstanding -= 1;
        if self.fetch(read).outstanding == 0 {
            let fetch = self.inputs.fetches.remove(&read.edge).expect("it was just there");
            self.take_whole_input(self.input_of(read.edge), fetch.records);
        }
    }

    fn blame(&self, MapStatus { who, .. }: &MapStatus, problem: FetchProblem, cx: &mut Cx) -> Step {
        self.fail_fetch(
            FetchFailure { producer: who.task, output: Some(who.attempt), server: Some(who.worker), problem },
            cx,
        )
    }
}
