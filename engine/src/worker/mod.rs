//! A worker: it runs attempts, keeps their outputs and serves them.
//!
//! It must survive lost, doubled and late messages, failing and full disks, and peers that vanish. It may itself be
//! killed between any two inputs, and then starts again knowing nothing.

mod allegiance;
mod attempt;
mod ending;
mod feed;
mod fetch;
mod files;
mod gate;
mod inputs;
mod outputs;
mod pipes;
pub(crate) mod server;
mod stream;

use std::collections::BTreeMap;
use std::rc::Rc;

use attempt::{Attempt, Step};
use files::Files;
use litemap::LiteMap;
use pipes::Pipes;
use wavetank_sim::{Channel, Input, Term, Time};

use crate::environment::Environment;
use crate::history::{Claim, Failure};
use crate::ids::{AttemptId, EdgeId, Epoch, VertexId, WorkerId};
use crate::link::Link;
use crate::message::{Cx, Launch, Message, Order, Report, Token, Wire, WorkerSignal};
use crate::probe::Probe;
use crate::safeguard::Safeguard;
use crate::shuffle::Listing;

/// How long a worker that the driver has given up takes to start again.
const RESTART_TIME: Time = Time::from_secs(1);

pub(crate) struct Worker<'a> {
    attempts: LiteMap<AttemptId, Box<Attempt<'a>>>,
    site: Site<'a>,
    /// The term of the driver that it obeys. While that differs from the site's, the old driver's attempts are ending.
    leader: Term,
    is_draining: bool,
    /// When each warm-up ends: its own, and those of vertices.
    warm_at: BTreeMap<Option<VertexId>, Time>,
}

/// What a worker's attempts share.
struct Site<'a> {
    env: &'a Environment<'a>,
    id: WorkerId,
    /// Of the driver at the other end of the link.
    term: Term,
    link: Link<Report, Order>,
    files: Files,
    pipes: Pipes,
    /// The channels that attempts have opened to read.
    readers: BTreeMap<Channel, AttemptId>,
    /// The newest epoch seen, and the locations learnt since.
    epoch: Epoch,
    locations: BTreeMap<EdgeId, Rc<Listing>>,
}

impl<'a> Site<'a> {
    fn new(env: &'a Environment<'a>, id: WorkerId, term: Term, cx: &Cx) -> Site<'a> {
        let link =
            Link::new((id, cx.incarnation()), env.cluster.driver(term), Message::Report, env.settings.resend_after);
        let (files, pipes, readers, epoch, locations) = Default::default();
        Site { env, id, term, link, files, pipes, readers, epoch, locations }
    }

    fn send_heartbeat(&self, cx: &mut Cx) {
        cx.send(self.env.cluster.driver(self.term), Message::Heartbeat(cx.incarnation()));
    }
}

impl<'a> Worker<'a> {
    pub fn start(env: &'a Environment<'a>, id: WorkerId, cx: &mut Cx) -> Worker<'a> {
        let term = cx.store().term();
        let mut worker = Worker {
            attempts: LiteMap::new(),
            site: Site::new(env, id, term, cx),
            leader: term,
            is_draining: false,
            warm_at: BTreeMap::new(),
        };
        // The first driver starts out knowing the workers that are there from the beginning.
        match cx.incarnation().0 == 0 && env.cluster.workers[id].is_there_from_start() {
            true => cx.set_timer(env.settings.heartbeat_interval, Token::Heartbeat),
            false => worker.heartbeat(cx),
        }
        worker
    }

    pub fn handle(&mut self, input: Input<Wire>, cx: &mut Cx) {
        match input {
            Input::Message { from, message } => {
                if self.heeds(from, cx) {
                    self.handle_message(message, cx)
                }
            }
            Input::Data { channel, message } => self.handle_data(channel, message, cx),
            Input::Broken(channel) => match self.site.readers.get(&channel) {
                Some(&reader) => self.step(reader, cx, |attempt, site, cx| attempt.handle_broken(channel, site, cx)),
                None => self.unstall(|pipes, cx| pipes.handle_broken(channel, cx), cx),
            },
            Input::Timer(token) => self.handle_timer(token, cx),
            Input::Gathered(Token::Read(read), result) => {
                self.step(read.attempt, cx, |attempt, site, cx| attempt.handle_gathered(read, result, site, cx));
            }
            Input::Disk(Token::Written(id), result) => {
                self.step(id, cx, |attempt, site, cx| attempt.handle_written(result, site, cx));
            }
            Input::Disk(Token::Reverted(id), _) => self.step_any(id, cx, |attempt, _, _| attempt.handle_reverted()),
            Input::Store(Token::Stored(id), reply) => {
                self.step_any(id, cx, |attempt, _, cx| attempt.handle_stored(reply, cx))
            }
            Input::Store(Token::StateSaved(id, checkpoint), reply) => {
                self.step(id, cx, |attempt, site, cx| attempt.handle_state_saved(checkpoint, reply, site, cx))
            }
            _ => unreachable!("a worker asks for no other input"),
        }
        self.join_leader(cx);
    }

    fn handle_message(&mut self, message: Message, cx: &mut Cx) {
        match message {
            Message::Order(packet) => {
                let mut next = self.site.link.receive(packet);
                while let Some(order) = next {
                    self.obey(order, cx);
                    next = self.site.link.next_in_order();
                }
                self.site.link.acknowledge(cx);
            }
            Message::Expired(incarnation) if incarnation == cx.incarnation() => {
                cx.record(Claim::Probe { probe: Probe::EXPIRED_WORKER_RETURNED });
                cx.exit(Some(RESTART_TIME));
            }
            Message::Retire(incarnation) if incarnation == cx.incarnation() => cx.exit(None),
            Message::CommitAnswer { attempt, granted } => {
                self.step(attempt, cx, |attempt, _, cx| attempt.handle_commit_answer(granted, cx));
            }
            Message::Lead => self.site.send_heartbeat(cx),
            Message::CheckpointOrder(id, cue) => self.step(id, cx, |attempt, _, _| attempt.handle_cue(cue)),
            _ => {}
        }
    }

    fn obey(&mut self, order: Order, cx: &mut Cx) {
        match order {
            Order::Keep(outputs) => self.site.files.keep_only(&outputs, self.site.env, self.site.id, cx),
            Order::CheckpointOrder(id, cue) => self.step(id, cx, |attempt, _, _| attempt.handle_cue(cue)),
            Order::Launch(launch) => self.launch(launch, cx),
            Order::Kill(id) => self.step(id, cx, |attempt, _, cx| attempt.interrupt(Failure::Killed, cx)),
            Order::ReleaseOutputs(ids) => ids.into_iter().for_each(|id| self.site.files.release_output(id, cx)),
            Order::ReleasePipes(id) => self.site.pipes.release(id, cx),
            Order::Locations { attempt, edge, listing } => {
                self.step(attempt, cx, |attempt, site, cx| attempt.handle_locations(edge, listing, site, cx));
            }
            Order::DoubtAnswer { read, is_registered } => {
                self.step(read.attempt, cx, |attempt, site, cx| {
                    attempt.handle_doubt_answer(read, is_registered, site, cx)
                });
            }
            Order::Split { attempt, split } => {
                self.step(attempt, cx, |attempt, site, cx| attempt.handle_split(split, site, cx))
            }
        }
    }

    fn handle_data(&mut self, channel: Channel, message: Message, cx: &mut Cx) {
        match message {
            Message::Fetch(request) => server::serve(channel, &request, cx),
            Message::Subscribe { producer, .. } if producer.incarnation != cx.incarnation() => {
                cx.transfer(channel, Message::ProducerGone, 0);
            }
            Message::Subscribe { producer, consumer, credits } => {
                self.site.pipes.subscribe(channel, producer, consumer, credits, cx);
            }
            Message::Credit => self.unstall(|pipes, cx| pipes.handle_credit(channel, cx), cx),
            reply => {
                let Some(&reader) = self.site.readers.get(&channel) else { return };
                self.step(reader, cx, |attempt, site, cx| attempt.handle_reply(channel, reply, site, cx));
            }
        }
    }

    fn handle_timer(&mut self, token: Token, cx: &mut Cx) {
        match token {
            Token::Heartbeat => self.heartbeat(cx),
            Token::RecordsDue(id) => self.step(id, cx, |_, _, _| Ok(())),
            Token::Resend(_) => self.site.link.handle_timer(cx),
            Token::Computed(id) => self.step(id, cx, Attempt::handle_computed),
            Token::Downloaded(id) => self.step(id, cx, |attempt, _, _| attempt.handle_downloaded()),
            Token::Read(read) => self.step(read.attempt, cx, |attempt, site, cx| attempt.request(read, site, cx)),
            Token::AskAgain(id) => self.step(id, cx, |attempt, site, cx| attempt.ask_to_commit(site, cx)),
            Token::ToWorker(signal) => self.handle_signal(signal, cx),
            _ => unreachable!("a worker sets no other timer"),
        }
    }

    fn handle_signal(&mut self, signal: WorkerSignal, cx: &mut Cx) {
        match signal {
            WorkerSignal::Fail(id) => self.step(id, cx, |attempt, _, cx| attempt.interrupt(Failure::Injected, cx)),
            WorkerSignal::Doom(id, span) => {
                self.attempts.entry(id).and_modify(|attempt| attempt.is_doomed = true);
                cx.work(span, Token::ToWorker(WorkerSignal::Fail(id)));
            }
            WorkerSignal::HoldUp(id, span) => _ = self.attempts.entry(id).and_modify(|attempt| attempt.hold_up += span),
            WorkerSignal::Decommission => {
                self.is_draining = true;
                self.site.link.send(Report::Decommissioning, cx);
            }
        }
    }

    fn heartbeat(&mut self, cx: &mut Cx) {
        // A new driver's announcement may have been lost.
        if cx.store().term() > self.leader {
            self.follow(cx.store().term(), cx);
        }
        self.site.send_heartbeat(cx);
        self.report_progress(cx);
        cx.set_timer(self.site.env.settings.heartbeat_interval, Token::Heartbeat);
    }

    fn report_progress(&self, cx: &mut Cx) {
        for (&id, attempt) in self.attempts.iter().filter(|(_, attempt)| attempt.launch.reports_progress) {
            let step = cx.work_left().find(|(token, _)| matches!(token, Token::Computed(of) if *of == id));
            let progress = attempt.progress(step.map_or(Time::ZERO, |(_, left)| left));
            cx.send(self.site.env.cluster.driver(attempt.term), Message::Progress(id, progress));
        }
    }

    fn launch(&mut self, launch: Rc<Launch>, cx: &mut Cx) {
        let site = &mut self.site;
        if launch.epoch > site.epoch {
            site.epoch = launch.epoch;
            if site.env.on(Safeguard::DropCachedLocations) && !site.locations.is_empty() {
                site.locations.clear();
                cx.record(Claim::Probe { probe: Probe::CACHED_LOCATIONS_DROPPED });
            }
        }
        let id = launch.attempt;
        let mut attempt = Box::new(Attempt::new(launch, site, cx));
        let vertex = site.env.graph.vertex_id(attempt.who.task);
        for (what, span) in [(None, site.env.cluster.warm_up), (Some(vertex), attempt.vertex.cost.warm_up)] {
            if span > Time::ZERO {
                attempt.hold_up = attempt.hold_up.max(*self.warm_at.entry(what).or_insert(cx.now() + span) - cx.now());
            }
        }
        self.attempts.insert(id, attempt);
        self.step(id, cx, Attempt::open);
    }

    /// Lets a producer go on if a change to its pipes has ended its stall.
    fn unstall(&mut self, change: impl FnOnce(&mut Pipes, &mut Cx) -> Option<AttemptId>, cx: &mut Cx) {
        if let Some(producer) = change(&mut self.site.pipes, cx) {
            self.step(producer, cx, |_, _, _| Ok(()));
        }
    }

    /// Hands an input to an attempt, unless it has ended or is on its way to.
    fn step(
        &mut self,
        id: AttemptId,
        cx: &mut Cx,
        handle: impl FnOnce(&mut Attempt<'a>, &mut Site<'a>, &mut Cx) -> Step,
    ) {
        self.step_any(
            id,
            cx,
            |attempt, site, cx| if attempt.is_unwinding() { Ok(()) } else { handle(attempt, site, cx) },
        );
    }

    fn step_any(
        &mut self,
        id: AttemptId,
        cx: &mut Cx,
        handle: impl FnOnce(&mut Attempt<'a>, &mut Site<'a>, &mut Cx) -> Step,
    ) {
        let Some(attempt) = self.attempts.get_mut(&id) else { return };
        let step = handle(attempt, &mut self.site, cx);
        if let Some(outcome) = attempt.advance(step, &mut self.site, cx) {
            self.attempts.remove(&id).expect("it was just there").end(outcome, &mut self.site, cx);
        }
    }
}
