//! `place`: slots, resources, sharing, co-location, exclusions and input constraints hold at every launch.

use std::collections::{BTreeMap, BTreeSet};

use wavetank_engine::Setup;
use wavetank_engine::cluster::Resources;
use wavetank_engine::graph::{InputConstraint, Pattern};
use wavetank_engine::history::{AttemptRef, Claim, Failure};
use wavetank_engine::ids::{AttemptId, EdgeId, IdVec, TaskId, VertexId, WorkerId};
use wavetank_engine::settings::Scheduling;
use wavetank_sim::Fact;

use super::exclusion::Exclusions;
use super::{Check, World};
use crate::history::event::{Event, What};

/// Counts events, which orders also those of one instant.
type Moment = u64;
const STILL: Moment = Moment::MAX;

pub(super) struct Places {
    /// By the workers' claims: who runs in which slot, with which grant.
    occupants: IdVec<WorkerId, Vec<(AttemptRef, u32, Resources)>>,
    /// By the driver's claims: the live attempts of co-located tasks, by group and index.
    co_located: BTreeMap<(VertexId, u32), Vec<(AttemptRef, u32)>>,
    exclusions: Exclusions,
    abandoned: BTreeSet<(VertexId, u32)>,

    now: Moment,
    submitted: BTreeMap<(VertexId, u32), Moment>,
    /// Until when each task had an output, and until when each vertex had them all.
    had_output: IdVec<TaskId, Moment>,
    was_complete: IdVec<VertexId, (u32, Moment)>,
    /// Whether each task's latest attempt has data in its pipes.
    pipes: IdVec<TaskId, (AttemptId, bool)>,
}

impl Places {
    pub fn new(Setup { graph, cluster, .. }: &Setup) -> Places {
        Places {
            occupants: cluster.workers.map(|_| Vec::new()),
            co_located: BTreeMap::new(),
            exclusions: Exclusions::default(),
            abandoned: BTreeSet::new(),
            now: 0,
            submitted: BTreeMap::new(),
            had_output: graph.per_task(|| 0),
            was_complete: graph.vertices.map(|_| (0, 0)),
            pipes: graph.per_task(Default::default),
        }
    }

    fn occupy(&mut self, who: AttemptRef, slot: u32, grant: Resources, world: &World) -> Result<(), String> {
        let (graph, machine) = (&world.setup.graph, &world.setup.cluster.workers[who.worker]);
        let (vertex, occupants) = (graph.vertex(who.task), &mut self.occupants[who.worker]);
        let may_share = |other: &AttemptRef| {
            let theirs = graph.vertex(other.task);
            vertex.sharing_group.is_some()
                && (vertex.job, &vertex.sharing_group) == (theirs.job, &theirs.sharing_group)
                && vertex.key != theirs.key
        };
        let rival =
            occupants.iter().find(|(other, taken, _)| *taken == slot && !may_share(other)).map(|occupant| occupant.0);
        occupants.push((who, slot, grant));
        let mut in_use = Resources::NONE;
        occupants.iter().for_each(|occupant| in_use += occupant.2);
        let wrong = match rival {
            Some(rival) => format!("shares slot {slot} with {}", world.name(rival)),
            None if slot >= machine.slots => format!("runs in slot {slot} of {}", machine.slots),
            None if !grant.covers(vertex.min_resources) => "has less than its minimum resources".into(),
            None if !machine.resources.covers(in_use) => "takes its worker past its resources".into(),
            None => return Ok(()),
        };
        Err(format!("{} {wrong}", world.name(who)))
    }

    fn partners(&mut self, who: AttemptRef, world: &World) -> Option<&mut Vec<(AttemptRef, u32)>> {
        let graph = &world.setup.graph;
        Some(self.co_located.entry((graph.vertex(who.task).co_location_group?, graph.index(who.task))).or_default())
    }

    /// Only a task that is a region by itself is sure to launch at the moment when it gets its slot.
    fn admit(&self, who: AttemptRef, set: u32, world: &World) -> Result<(), String> {
        let (setup, worker) = (world.setup, &world.past.workers[who.worker]);
        let excluded_for = || self.exclusions.bar(who, world.sim.now(), setup);
        let wrong = if !setup.graph.regions.is_alone(who.task) {
            return Ok(());
        } else if worker.is_draining {
            "on a worker that has given notice".into()
        } else if self.abandoned.contains(&(setup.graph.vertex_id(who.task), set)) {
            "in a set that a fetch failure has ended".into()
        } else if let Some(whom) = setup.settings.exclusion.enabled.then(excluded_for).flatten() {
            format!("where failures have excluded {whom}")
        } else {
            return Ok(());
        };
        Err(format!("{} is launched {wrong}", world.name(who)))
    }

    fn launch(&mut self, who: AttemptRef, set: u32, slot: u32, world: &World) -> Result<(), String> {
        self.admit(who, set, world)?;
        self.pipes[who.task] = (who.attempt, false);
        if let Some(partners) = self.partners(who, world) {
            if let Some((partner, theirs)) =
                partners.iter().find(|(partner, theirs)| (partner.worker, *theirs) != (who.worker, slot))
            {
                return Err(format!(
                    "{} is in slot {slot}, but the co-located {} is in slot {theirs}",
                    world.name(who),
                    world.name(*partner)
                ));
            }
            partners.push((who, slot));
        }
        let (graph, is_lazy) = (&world.setup.graph, is_lazy(world.setup, who.task));
        let vertex = graph.vertex(who.task);
        if vertex.inputs.is_empty() {
            return Ok(());
        }
        // The driver may launch on the strength of an output that it has lost since the set began.
        let since = self.submitted[&(graph.vertex_id(who.task), set)];
        let unready: Vec<TaskId> =
            vertex.inputs.iter().filter_map(|&edge| self.unready_producer(edge, who.task, since, world)).collect();
        let needs_all = !is_lazy || vertex.input_constraint == InputConstraint::All;
        match unready.first().filter(|_| needs_all || unready.len() == vertex.inputs.len()) {
            Some(&producer) => Err(format!(
                "{} was launched before its input from {} was ready",
                world.name(who),
                graph.task_name(producer)
            )),
            None => Ok(()),
        }
    }

    fn unready_producer(&self, id: EdgeId, consumer: TaskId, since: Moment, world: &World) -> Option<TaskId> {
        let (graph, is_lazy) = (&world.setup.graph, is_lazy(world.setup, consumer));
        let (edge, mut producers) = (&graph.edges[id], graph.producers(id, consumer));
        match (edge.exchange.is_pipelined(), graph.vertex(consumer).input_constraint) {
            (true, _) if !is_lazy => None,
            (true, InputConstraint::All) => producers.find(|&producer| !self.pipes[producer].1),
            (true, _) => Some(producers.first()).filter(|_| producers.all(|producer| !self.pipes[producer].1)),
            _ if edge.pattern == Pattern::AllToAll && self.was_complete[edge.from].1 >= since => None,
            _ => producers.find(|&producer| {
                self.had_output[producer] < since && (is_lazy || !graph.regions.are_together(producer, consumer))
            }),
        }
    }
}

impl Check for Places {
    #[inline(always)]
    fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        self.now += 1;
        if let Some(claim) = event.claim().filter(|_| world.setup.settings.exclusion.enabled) {
            self.exclusions.observe(claim, event.at, world.setup);
        }
        if let Some(&Claim::TaskFailed { who, set, failure: Failure::Fetch(_), counted: true }) = event.claim()
            && world.setup.settings.failover.is("lineage")
            && graph.regions.is_alone(who.task)
        {
            self.abandoned.insert((graph.vertex_id(who.task), set));
        }
        match event.what {
            _ if event.ends_term() => {
                *self =
                    Places { occupants: std::mem::take(&mut self.occupants), now: self.now, ..Places::new(world.setup) }
            }
            What::Claim(Claim::TaskLaunched { who, set, slot, .. }) => self.launch(who, set, slot, world)?,
            What::Claim(Claim::TaskStarted { who, slot, grant, .. }) => self.occupy(who, slot, grant, world)?,
            What::Claim(Claim::TaskEnded { who, .. }) => {
                self.occupants[who.worker].retain(|occupant| occupant.0 != who)
            }
            What::Fact(Fact::ProcessCrashed { .. } | Fact::ProcessExited { .. })
                if let Some(worker) = event.worker(world.setup) =>
            {
                self.occupants[worker].clear()
            }
            What::Claim(
                Claim::TaskFinished { who, .. }
                | Claim::TaskFailed { who, .. }
                | Claim::TaskKilled { who }
                | Claim::TaskFenced { who },
            ) => {
                self.partners(who, world).into_iter().for_each(|partners| partners.retain(|partner| partner.0 != who));
            }
            What::Claim(Claim::SetSubmitted { vertex, set, .. }) => _ = self.submitted.insert((vertex, set), self.now),
            What::Claim(Claim::SetAbandoned { vertex, set }) => _ = self.abandoned.insert((vertex, set)),
            What::Claim(Claim::PipeOpened { who }) if self.pipes[who.task].0 == who.attempt => {
                self.pipes[who.task].1 = true
            }
            What::Claim(Claim::OutputRegistered { who, .. }) => {
                let (outputs, until) = &mut self.was_complete[graph.vertex_id(who.task)];
                (self.had_output[who.task], *outputs) = (STILL, *outputs + 1);
                if *outputs == graph.vertex(who.task).parallelism {
                    *until = STILL;
                }
            }
            What::Claim(Claim::OutputLost { who, .. }) => {
                let (outputs, until) = &mut self.was_complete[graph.vertex_id(who.task)];
                (self.had_output[who.task], *outputs, *until) = (self.now, *outputs - 1, self.now.min(*until));
            }
            _ => {}
        }
        Ok(())
    }
}

/// A stream needs all its tasks at once, whatever the setting.
fn is_lazy(Setup { graph, settings, .. }: &Setup, task: TaskId) -> bool {
    settings.scheduling == Scheduling::Lazy && graph.stream_of(graph.vertex(task)).is_none()
}
