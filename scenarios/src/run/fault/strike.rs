//! What each kind of fault does, and to whom.

use std::collections::BTreeSet;

use wavetank_engine::history::AttemptRef;
use wavetank_engine::ids::WorkerId;
use wavetank_engine::{DriverSignal, Engine, LAST_TERM, ShuffleFile, WorkerSignal};
use wavetank_sim::{Condition, Disturbance, HostId, Hosts, NodeId, Stream, Term, Time};

use super::effect::Effect;
use super::{Action, Injector, Planned};
use crate::history::event::{Strike, Subject};
use crate::history::state::{Past, Stage};
use crate::spec::format::{Direction, Fault, FaultKind, OldDriver, Peers, Scope};

const USUAL_NOTICE: Time = Time::from_secs(30);
const USUAL_SLOWDOWN: f64 = 10.0;
const USUAL_DELAY: Time = Time::from_secs(1);
const USUAL_TAKEOVER: Time = Time::from_secs(1);
/// Dropping every message would be a partition.
const USUAL_DROP_PROBABILITY: f64 = 0.5;

impl Injector<'_> {
    /// `None` if there was nothing to strike.
    pub(super) fn strike(
        &mut self,
        index: usize,
        trigger: Subject,
        engine: &mut Engine,
        past: &Past,
    ) -> Option<Strike> {
        let Planned { fault, victim: named, .. } = self.plan[index];
        let aim = if named == Subject::default() { trigger } else { named };
        let mut strike = Strike { fault: index, kind: fault.kind, victim: Subject::default() };
        match fault.kind {
            FaultKind::Cancel => {
                let mut unfinished = past.jobs.entries().filter(|(_, job)| job.ended.is_none()).map(|(id, _)| id);
                let job = unfinished.find(|&job| aim.job.is_none_or(|wanted| wanted == job))?;
                engine.signal_driver(DriverSignal::Cancel(job));
                strike.victim.job = Some(job);
            }
            FaultKind::Stop => {
                let running = past.jobs.entries().filter(|(_, job)| job.is_running).map(|(id, _)| id);
                let aimed_at = running.filter(|&job| aim.job.is_none_or(|wanted| wanted == job));
                let job = aimed_at.min_by_key(|&job| self.setup.graph.jobs[job].stream.is_none())?;
                engine.signal_driver(DriverSignal::Stop(job));
                strike.victim.job = Some(job);
            }
            FaultKind::DriverFailover if engine.term() == LAST_TERM => return None,
            FaultKind::DriverFailover => self.depose_driver(strike, engine),
            FaultKind::TaskError | FaultKind::PartialWrite | FaultKind::Pause
                if fault.kind != FaultKind::Pause || fault.task.is_some() =>
            {
                // A trigger's attempt that has ended stands for its worker.
                let aim = if named == Subject::default() { Subject { task: None, ..aim } } else { aim };
                let AttemptRef { task, attempt, worker, .. } = strike_attempt(fault, aim, engine, past)?;
                strike.victim =
                    Subject { task: Some(task), attempt: Some(attempt), worker: Some(worker), ..strike.victim };
            }
            FaultKind::Corrupt | FaultKind::LoseOutput => {
                // A task that writes no files stands for its worker.
                let task = aim.task.filter(|&task| self.setup.graph.writes_files(self.setup.graph.vertex(task)));
                strike.victim = strike_files(fault.kind, Subject { task, ..aim }, engine, past)?;
            }
            FaultKind::Drop | FaultKind::Duplicate | FaultKind::Delay => {
                strike.victim.worker = aim.worker;
                self.impose(strike, vec![self.unreliable(fault, aim.worker)], engine);
            }
            _ => {
                let may_strike = |worker: &WorkerId| {
                    self.plan[index].group.as_ref().is_none_or(|group| group.binary_search(worker).is_ok())
                };
                strike.victim.worker =
                    Some(aim.worker.filter(may_strike).or_else(|| self.draw_worker(fault, may_strike, engine))?);
                self.strike_worker(strike, engine, past).then_some(())?;
            }
        }
        Some(strike)
    }

    fn depose_driver(&mut self, strike: Strike, engine: &mut Engine) {
        let (fault, cluster, term) = (self.plan[strike.fault].fault, &self.setup.cluster, engine.term());
        self.deposed = Some(term);
        match fault.old.unwrap_or(OldDriver::Crash) {
            OldDriver::Crash => _ = engine.sim.crash(cluster.driver(term)),
            OldDriver::Pause => self.begin(strike, vec![Effect::Paused(cluster.driver(term))], engine),
            OldDriver::Partition => {
                let host = vec![cluster.driver_host(term)];
                self.impose(strike, cut(Hosts::Only(host.clone()), Hosts::AllBut(host), Direction::Both), engine);
            }
        }
        self.schedule(engine.sim.now() + fault.restart_after.unwrap_or(USUAL_TAKEOVER), Action::TakeOver);
    }

    fn strike_worker(&mut self, strike: Strike, engine: &mut Engine, past: &Past) -> bool {
        let (fault, worker) = (self.plan[strike.fault].fault, strike.victim.worker.expect("it has been chosen"));
        let (host, nodes) = (self.setup.cluster.workers[worker].host, self.processes(strike, engine));
        match fault.kind {
            FaultKind::DiskFull => self.begin(strike, vec![Effect::DiskFull(host)], engine),
            FaultKind::Partition => self.impose(strike, self.partition(fault, worker), engine),
            FaultKind::EpochBump if past.workers[worker].member.is_some() => {
                engine.signal_driver(DriverSignal::DisownOutputs(worker))
            }
            FaultKind::Crash if !nodes.is_empty() && fault.notice.is_none() => self.take_down(strike, engine),
            FaultKind::Pause if !nodes.is_empty() => {
                self.begin(strike, nodes.into_iter().map(Effect::Paused).collect(), engine)
            }
            FaultKind::Slow if !nodes.is_empty() => {
                let slow = |node| Effect::Slow(node, fault.factor.unwrap_or(USUAL_SLOWDOWN));
                self.begin(strike, nodes.into_iter().map(slow).collect(), engine);
            }
            FaultKind::Decommission | FaultKind::Crash if !nodes.is_empty() => {
                let workers = nodes.into_iter().filter(|&node| node < self.setup.cluster.driver(Term::FIRST));
                workers.for_each(|node| engine.signal_worker(WorkerId(node.0), WorkerSignal::Decommission));
                self.schedule(engine.sim.now() + fault.notice.unwrap_or(USUAL_NOTICE), Action::ShutDown(strike));
            }
            _ => return false,
        }
        true
    }

    pub(super) fn take_down(&mut self, strike: Strike, engine: &mut Engine) {
        let (fault, nodes) = (self.plan[strike.fault].fault, self.processes(strike, engine));
        for &node in &nodes {
            // A host that loses power tells nobody.
            match (fault.kind, fault.scope) {
                (FaultKind::Crash, Some(Scope::Host)) => engine.sim.crash_silently(node),
                _ => engine.sim.crash(node),
            };
        }
        if fault.replace_after.is_some() {
            let (worker, cluster) = (strike.victim.worker.expect("it has been chosen"), &self.setup.cluster);
            let is_gone = |file: &&ShuffleFile| fault.scope == Some(Scope::Host) || file.worker == worker;
            for file in
                engine.sim.disk(cluster.workers[worker].host).paths().filter(is_gone).copied().collect::<Vec<_>>()
            {
                engine.sim.remove_file(file.worker.node(), &file);
            }
        }
        self.begin(strike, nodes.into_iter().map(Effect::Down).collect(), engine);
    }

    /// The processes in the fault's scope that are up.
    fn processes(&self, strike: Strike, engine: &Engine) -> Vec<NodeId> {
        let (cluster, worker) = (&self.setup.cluster, strike.victim.worker.expect("it has been chosen"));
        let host = cluster.workers[worker].host;
        let mut nodes = vec![worker.node()];
        if let (Some(Scope::Host), Some(on_host)) =
            (self.plan[strike.fault].fault.scope, cluster.hosts.get(host.index()))
        {
            nodes = on_host.workers.iter().map(|worker| worker.node()).collect();
            nodes.extend(self.setup.settings.shuffle_storage().service_on(cluster, host));
        }
        nodes.retain(|&node| engine.sim.is_up(node));
        nodes
    }

    fn draw_worker(&self, fault: &Fault, may_strike: impl Fn(&WorkerId) -> bool, engine: &Engine) -> Option<WorkerId> {
        let workers = self.setup.cluster.ordinary_workers().map(|(worker, _)| worker);
        let up: Vec<WorkerId> =
            workers.filter(|worker| may_strike(worker) && engine.sim.is_up(worker.node())).collect();
        up.get(Stream::new(self.seed, "victim", (fault.kind, fault.at)).below(up.len() as u64) as usize).copied()
    }

    fn partition(&self, fault: &Fault, worker: WorkerId) -> Vec<Condition> {
        let host = self.setup.cluster.workers[worker].host;
        // All other hosts are those of drivers, present and future.
        let of_workers = (0..self.setup.cluster.hosts.len() as u32).map(HostId);
        let peers = match fault.peers.unwrap_or(Peers::All) {
            Peers::All => Hosts::AllBut(vec![host]),
            Peers::Driver => Hosts::AllBut(of_workers.collect()),
            Peers::Workers => Hosts::Only(of_workers.filter(|&other| other != host).collect()),
        };
        cut(Hosts::Only(vec![host]), peers, fault.direction.unwrap_or(Direction::Both))
    }

    fn unreliable(&self, fault: &Fault, worker: Option<WorkerId>) -> Condition {
        let (mishap, usual) = match fault.kind {
            FaultKind::Drop => (Disturbance::Drop, USUAL_DROP_PROBABILITY),
            FaultKind::Duplicate => (Disturbance::Duplicate, 1.0),
            _ => (Disturbance::Delay(fault.by.unwrap_or(USUAL_DELAY)), 1.0),
        };
        let hosts = worker
            .map_or(Hosts::AllBut(Vec::new()), |worker| Hosts::Only(vec![self.setup.cluster.workers[worker].host]));
        Condition::Unreliable {
            hosts,
            traffic: fault.traffic.unwrap_or_default(),
            mishap,
            probability: fault.probability.unwrap_or(usual),
        }
    }

    fn impose(&mut self, strike: Strike, conditions: Vec<Condition>, engine: &mut Engine) {
        let effects = conditions
            .into_iter()
            .map(|condition| Effect::Network(engine.sim.impose(condition, (strike.kind, strike.victim.worker))));
        self.begin(strike, effects.collect(), engine);
    }

    fn begin(&mut self, strike: Strike, effects: Vec<Effect>, engine: &mut Engine) {
        effects.iter().for_each(|&effect| self.effects.add(effect, &mut engine.sim));
        let fault = self.plan[strike.fault].fault;
        let restart = fault.restart_after.filter(|_| fault.kind != FaultKind::DriverFailover);
        if let Some(span) = fault.lasts.or(restart).or(fault.replace_after) {
            self.schedule(engine.sim.now() + span, Action::Lift(strike, effects));
        }
    }
}

fn cut(victim: Hosts, peers: Hosts, direction: Direction) -> Vec<Condition> {
    let outgoing = Condition::Partition { from: victim.clone(), to: peers.clone() };
    let incoming = Condition::Partition { from: peers, to: victim };
    match direction {
        Direction::Both => vec![outgoing, incoming],
        Direction::In => vec![incoming],
        Direction::Out => vec![outgoing],
    }
}

fn strike_attempt(fault: &Fault, aim: Subject, engine: &mut Engine, past: &Past) -> Option<AttemptRef> {
    let workers = aim.worker.map_or(&*past.workers, |worker| std::slice::from_ref(&past.workers[worker]));
    let running = workers.iter().flat_map(|worker| &worker.attempts).map(|&attempt| past.attempt(attempt));
    let mut aimed_at = running.filter(|attempt| {
        aim.task.is_none_or(|task| task == attempt.who.task) && aim.attempt.is_none_or(|id| id == attempt.who.attempt)
    });
    match fault.kind {
        FaultKind::TaskError | FaultKind::Pause => {
            let who = aimed_at.find(|attempt| attempt.stage == Stage::Running)?.who;
            let signal = match (fault.kind, fault.lasts) {
                (FaultKind::Pause, Some(span)) => WorkerSignal::HoldUp(who.attempt, span),
                (_, Some(span)) => WorkerSignal::Doom(who.attempt, span),
                (_, None) => WorkerSignal::Fail(who.attempt),
            };
            engine.signal_worker(who.worker, signal);
            Some(who)
        }
        _ => aimed_at
            .find(|attempt| attempt.writing.is_some_and(|file| engine.sim.fail_write(attempt.who.worker.node(), &file)))
            .map(|attempt| attempt.who),
    }
}

/// Strikes the task's output, or else all outputs of a worker.
fn strike_files(kind: FaultKind, aim: Subject, engine: &mut Engine, past: &Past) -> Option<Subject> {
    let mut files = past.files(aim.task).peekable();
    let worker = aim.worker.filter(|_| aim.task.is_none()).unwrap_or(files.peek()?.worker);
    let strike = |file: &ShuffleFile| match kind {
        FaultKind::Corrupt => engine.sim.corrupt_file(worker.node(), file),
        _ => engine.sim.remove_file(worker.node(), file),
    };
    let struck = files.filter(|file| file.worker == worker).collect::<BTreeSet<_>>().into_iter().filter(strike).count();
    (struck > 0).then_some(Subject { worker: Some(worker), task: aim.task, ..Subject::default() })
}
