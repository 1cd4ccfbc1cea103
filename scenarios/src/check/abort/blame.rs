//! What the faults have done, so that each failure can be traced to one.

use std::collections::BTreeSet;

use wavetank_engine::cluster::Role;
use wavetank_engine::history::{AttemptRef, Claim, Failure, FetchFailure, FetchProblem, Loss, WorkerLossCause};
use wavetank_engine::ids::{AttemptId, IdVec, TaskId, WorkerId};
use wavetank_engine::{Setup, ShuffleFile};
use wavetank_sim::{DiskError, Disturbance, Fact, Incarnation, NodeId, StoreError};

use crate::check::assumptions::shuffle_storage::Storage;
use crate::check::world::World;
use crate::history::{Event, EventBody, FaultEvent, FaultKind, FiredFault};

/// What has happened to one worker at any time in the run.
#[derive(Clone, Copy, Default)]
struct WorkerDamage {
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
    /// The incarnation that the driver retired. Its exit does not count as damage.
    retired: Option<Incarnation>,
}

#[derive(Default)]
pub(super) struct Blame {
    storage: Storage,
    damage: IdVec<WorkerId, WorkerDamage>,
    /// A partition or a shuffle service in trouble can fail any fetch.
    is_network_damaged: bool,
    injected_errors: BTreeSet<AttemptId>,
    restored: BTreeSet<AttemptId>,
    damaged_files: BTreeSet<ShuffleFile>,
    /// Tasks that have lost an output to a fault.
    lost_output: BTreeSet<TaskId>,
    /// The server in the last fetch failure that the driver has heard of.
    last_failed_server: Option<WorkerId>,
}

impl Blame {
    pub fn new(setup: &Setup) -> Blame {
        Blame {
            storage: Storage::of(setup),
            damage: setup.cluster.workers.map(|_| WorkerDamage::default()),
            ..Blame::default()
        }
    }

    pub fn observe(&mut self, event: &Event, world: &World) {
        match (&event.what, event.node) {
            (EventBody::Fact(Fact::FileRemoved), _) if let Some(worker) = event.worker(world.setup) => {
                self.damage[worker].was_wiped |= world.state.workers[worker].running_incarnation.is_none()
            }
            (&EventBody::Fact(Fact::ProcessExited { incarnation }), _)
                if event.worker(world.setup).is_some_and(|worker| self.damage[worker].retired == Some(incarnation)) => {
            }
            (&EventBody::Claim(Claim::WorkerLost { worker, incarnation, cause: WorkerLossCause::Retired }), _) => {
                self.damage[worker].retired = Some(incarnation)
            }
            (EventBody::Fact(fact), Some(node)) => self.observe_fact(fact, node, world.setup),
            (&EventBody::Turn(FaultEvent::FaultFired(FiredFault { kind, victim, .. })), _) => match kind {
                FaultKind::TaskError => self.injected_errors.extend(victim.attempt),
                FaultKind::EpochBump if let Some(worker) = victim.worker => self.damage[worker].is_declared_lost = true,
                FaultKind::Partition => self.is_network_damaged = true,
                FaultKind::Corrupt | FaultKind::LoseOutput => {
                    self.damaged_files
                        .extend(world.state.files(victim.task).filter(|file| Some(file.worker) == victim.worker));
                }
                _ => {}
            },
            (EventBody::Claim(Claim::TaskFailed { failure: Failure::Fetch(fetch), .. }), _) => {
                self.last_failed_server = fetch.server
            }
            (&EventBody::Claim(Claim::WorkerDraining { worker }), _) => self.damage[worker].has_given_notice = true,
            (EventBody::Claim(Claim::StateRestored { who, .. }), _) => {
                self.restored.insert(who.attempt);
            }
            (EventBody::Claim(Claim::OutputLost { who, cause }), _) if is_fault(*cause) => {
                self.lost_output.insert(who.task);
            }
            _ => {}
        }
    }

    fn observe_fact(&mut self, fact: &Fact, node: NodeId, setup: &Setup) {
        // To a driver that has been paused, every worker has been silent.
        if let (Fact::ProcessPaused, Role::Driver(_)) = (fact, setup.cluster.role(node)) {
            for damage in self.damage.iter_mut() {
                damage.was_silent = true;
            }
        }
        match *fact {
            Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. } => {
                self.note(node, setup, |damage| damage.has_died = true)
            }
            Fact::ProcessPaused => self.note(node, setup, |damage| damage.was_silent = true),
            Fact::MessageDisturbed { sender, mishap } if mishap != Disturbance::Duplicate => {
                self.note(sender, setup, |damage| damage.was_silent = true);
                self.note(node, setup, |damage| damage.was_silent = true);
            }
            Fact::ChannelBroken { .. } => self.note(node, setup, |damage| damage.has_broken_channel = true),
            Fact::WriteFailed { .. } => self.note(node, setup, |damage| damage.has_failed_write = true),
            Fact::StoreReplyLost => self.note(node, setup, |damage| damage.has_lost_reply = true),
            _ => {}
        }
    }

    /// Notes damage to a process. Any damage to a shuffle service counts as damage to the network.
    fn note(&mut self, node: NodeId, setup: &Setup, change: impl FnOnce(&mut WorkerDamage)) {
        match setup.cluster.role(node) {
            Role::Worker(worker) => change(&mut self.damage[worker]),
            Role::ShuffleService(_) => self.is_network_damaged = true,
            Role::Driver(_) => {}
        }
    }

    pub fn explains_loss_of(&self, worker: WorkerId) -> bool {
        self.damage[worker].has_died || self.damage[worker].was_silent
    }

    /// Returns whether the settings let the driver give up all outputs of the worker for this cause.
    pub fn explains_disowning(&self, worker: WorkerId, cause: Loss, world: &World) -> bool {
        let workers = &world.setup.cluster.workers;
        let implicates = |server: WorkerId| {
            let blames_host = self.storage.blames_host_for_any_worker()
                || (self.damage[server].has_given_notice && self.storage.blames_host_for_decommissioned_worker());
            server == worker || (blames_host && workers[server].host == workers[worker].host)
        };
        match cause {
            Loss::FetchFailed => self.last_failed_server.is_some_and(implicates),
            Loss::Declared => self.damage[worker].is_declared_lost,
            _ => {
                self.storage.loses_outputs_with_worker() && world.state.workers[worker].registered_incarnation.is_none()
            }
        }
    }

    /// Returns whether a fault or the user's own code can have caused the failure.
    pub fn explains(&self, who: AttemptRef, failure: &Failure, world: &World) -> bool {
        let damage = self.damage[who.worker];
        match failure {
            // A sink that asks the store for an object that is not there has made its own mistake.
            Failure::Store { error: StoreError::NotFound } => {
                world.setup.graph.stream_of(world.setup.graph.vertex(who.task)).is_none()
                    || self.restored.contains(&who.attempt)
            }
            Failure::UserError { .. } => true,
            Failure::Store { .. } => damage.has_lost_reply,
            Failure::Injected => self.injected_errors.contains(&who.attempt),
            Failure::Disk { error: DiskError::NotFound } => {
                self.damaged_files.iter().any(|file| file.worker == who.worker)
            }
            Failure::Disk { .. } => damage.has_failed_write,
            Failure::WorkerLost => self.explains_loss_of(who.worker),
            Failure::Fetch(fetch) => self.explains_fetch(damage, fetch, world),
            _ => false,
        }
    }

    fn explains_fetch(&self, reader: WorkerDamage, fetch: &FetchFailure, world: &World) -> bool {
        let Some(server) = fetch.server else { return self.lost_output.contains(&fetch.producer) };
        let output = fetch.output.and_then(|output| world.state.find(output));
        let is_damaged = output.and_then(|output| output.file).is_some_and(|file| self.damaged_files.contains(&file));
        match fetch.problem {
            // Whatever made the driver give it up was traced at the time.
            _ if output.and_then(|output| output.loss).is_some_and(|(cause, _)| is_fault(cause)) => true,
            FetchProblem::Corrupt => is_damaged,
            FetchProblem::Missing => {
                is_damaged
                    || self.damage[server].was_wiped
                    || (self.damage[server].has_died && self.storage.loses_outputs_with_worker())
            }
            _ => reader.has_broken_channel || self.is_network_damaged || self.explains_loss_of(server),
        }
    }
}

fn is_fault(loss: Loss) -> bool {
    !matches!(loss, Loss::Reset | Loss::Released)
}
