//! What the faults have done, so that each failure can be traced to one.

use std::collections::BTreeSet;

use wavetank_engine::cluster::Role;
use wavetank_engine::history::{AttemptRef, Claim, Failure, FetchFailure, FetchProblem, Loss, WorkerLossCause};
use wavetank_engine::ids::{AttemptId, IdVec, TaskId, WorkerId};
use wavetank_engine::{Setup, ShuffleFile};
use wavetank_sim::{DiskError, Disturbance, Fact, Incarnation, NodeId, StoreError};

use super::World;
use crate::history::event::{Event, Strike, Turn, What};
use crate::spec::format::FaultKind;

#[derive(Clone, Copy, Default)]
struct Harm {
    has_died: bool,
    /// It was paused, or its messages were lost or late.
    was_silent: bool,
    has_broken_channel: bool,
    has_failed_write: bool,
    has_lost_reply: bool,
    /// Its machine was replaced, and its files went with it.
    was_wiped: bool,
    has_given_notice: bool,
    is_declared_lost: bool,
    /// The life that the driver sent away. Its end is no harm.
    retired: Option<Incarnation>,
}

#[derive(Default)]
pub(super) struct Blame {
    harm: IdVec<WorkerId, Harm>,
    /// A partition or a shuffle service in trouble can fail any fetch.
    is_network_harmed: bool,
    injected: BTreeSet<AttemptId>,
    restored: BTreeSet<AttemptId>,
    damaged: BTreeSet<ShuffleFile>,
    /// Tasks that have lost an output to a fault.
    bereft: BTreeSet<TaskId>,
    /// The server in the last fetch failure that the driver has heard of.
    suspect: Option<WorkerId>,
}

impl Blame {
    pub fn new(setup: &Setup) -> Blame {
        Blame { harm: setup.cluster.workers.map(|_| Harm::default()), ..Blame::default() }
    }

    pub fn observe(&mut self, event: &Event, world: &World) {
        match (&event.what, event.node) {
            (What::Fact(Fact::FileRemoved), _) if let Some(worker) = event.worker(world.setup) => {
                self.harm[worker].was_wiped |= world.past.workers[worker].life.is_none()
            }
            (&What::Fact(Fact::ProcessExited { incarnation }), _)
                if event.worker(world.setup).is_some_and(|worker| self.harm[worker].retired == Some(incarnation)) => {}
            (&What::Claim(Claim::WorkerLost { worker, incarnation, cause: WorkerLossCause::Retired }), _) => {
                self.harm[worker].retired = Some(incarnation)
            }
            (What::Fact(fact), Some(node)) => self.observe_fact(fact, node, world.setup),
            (&What::Turn(Turn::FaultFired(Strike { kind, victim, .. })), _) => match kind {
                FaultKind::TaskError => self.injected.extend(victim.attempt),
                FaultKind::EpochBump if let Some(worker) = victim.worker => self.harm[worker].is_declared_lost = true,
                FaultKind::Partition => self.is_network_harmed = true,
                FaultKind::Corrupt | FaultKind::LoseOutput => {
                    self.damaged
                        .extend(world.past.files(victim.task).filter(|file| Some(file.worker) == victim.worker));
                }
                _ => {}
            },
            (What::Claim(Claim::TaskFailed { failure: Failure::Fetch(fetch), .. }), _) => self.suspect = fetch.server,
            (&What::Claim(Claim::WorkerDraining { worker }), _) => self.harm[worker].has_given_notice = true,
            (What::Claim(Claim::StateRestored { who, .. }), _) => _ = self.restored.insert(who.attempt),
            (What::Claim(Claim::OutputLost { who, cause }), _) if is_fault(*cause) => _ = self.bereft.insert(who.task),
            _ => {}
        }
    }

    fn observe_fact(&mut self, fact: &Fact, node: NodeId, setup: &Setup) {
        // To a driver that has stood still, every worker has been silent.
        if let (Fact::ProcessPaused, Role::Driver(_)) = (fact, setup.cluster.role(node)) {
            self.harm.iter_mut().for_each(|harm| harm.was_silent = true);
        }
        let mut harm = |node: NodeId, mark: fn(&mut Harm) -> &mut bool| match setup.cluster.role(node) {
            Role::Worker(worker) => *mark(&mut self.harm[worker]) = true,
            Role::ShuffleService(_) => self.is_network_harmed = true,
            Role::Driver(_) => {}
        };
        match *fact {
            Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. } => harm(node, |harm| &mut harm.has_died),
            Fact::ProcessPaused => harm(node, |harm| &mut harm.was_silent),
            Fact::MessageDisturbed { sender, mishap } if mishap != Disturbance::Duplicate => {
                [sender, node].into_iter().for_each(|end| harm(end, |harm| &mut harm.was_silent))
            }
            Fact::ChannelBroken { .. } => harm(node, |harm| &mut harm.has_broken_channel),
            Fact::WriteFailed { .. } => harm(node, |harm| &mut harm.has_failed_write),
            Fact::StoreReplyLost => harm(node, |harm| &mut harm.has_lost_reply),
            _ => {}
        }
    }

    pub fn explains_loss_of(&self, worker: WorkerId) -> bool {
        self.harm[worker].has_died || self.harm[worker].was_silent
    }

    /// Whether the settings let the driver give up all outputs of the worker for this cause.
    pub fn explains_disowning(&self, worker: WorkerId, cause: Loss, world: &World) -> bool {
        let Setup { settings, cluster, .. } = world.setup;
        let implicates = |server: WorkerId| {
            let spreads = settings.shuffle_service && (settings.blame_host || self.harm[server].has_given_notice);
            server == worker || (spreads && cluster.workers[server].host == cluster.workers[worker].host)
        };
        match cause {
            Loss::FetchFailed => self.suspect.is_some_and(implicates),
            Loss::Declared => self.harm[worker].is_declared_lost,
            _ => !settings.shuffle_service && world.past.workers[worker].member.is_none(),
        }
    }

    /// Whether a fault or the user's own code can have caused the failure.
    pub fn explains(&self, who: AttemptRef, failure: &Failure, world: &World) -> bool {
        let harm = self.harm[who.worker];
        match failure {
            // A sink that asks the store for what is not there has erred by itself.
            Failure::Store { error: StoreError::NotFound } => {
                world.setup.graph.stream_of(world.setup.graph.vertex(who.task)).is_none()
                    || self.restored.contains(&who.attempt)
            }
            Failure::UserError { .. } => true,
            Failure::Store { .. } => harm.has_lost_reply,
            Failure::Injected => self.injected.contains(&who.attempt),
            Failure::Disk { error: DiskError::NotFound } => self.damaged.iter().any(|file| file.worker == who.worker),
            Failure::Disk { .. } => harm.has_failed_write,
            Failure::WorkerLost => self.explains_loss_of(who.worker),
            Failure::Fetch(fetch) => self.explains_fetch(harm, fetch, world),
            _ => false,
        }
    }

    fn explains_fetch(&self, reader: Harm, fetch: &FetchFailure, world: &World) -> bool {
        let Some(server) = fetch.server else { return self.bereft.contains(&fetch.producer) };
        let output = fetch.output.and_then(|output| world.past.find(output));
        let is_damaged = output.and_then(|output| output.file).is_some_and(|file| self.damaged.contains(&file));
        match fetch.problem {
            // Whatever made the driver give it up was traced at the time.
            _ if output.and_then(|output| output.loss).is_some_and(|(cause, _)| is_fault(cause)) => true,
            FetchProblem::Corrupt => is_damaged,
            FetchProblem::Missing => {
                is_damaged
                    || self.harm[server].was_wiped
                    || (self.harm[server].has_died && !world.setup.settings.shuffle_service)
            }
            _ => reader.has_broken_channel || self.is_network_harmed || self.explains_loss_of(server),
        }
    }
}

fn is_fault(loss: Loss) -> bool {
    !matches!(loss, Loss::Reset | Loss::Released)
}
