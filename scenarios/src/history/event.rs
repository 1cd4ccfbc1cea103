//! One line of a run's history: a fact of the simulator, a claim of the engine, or a turn in the fault plan.

use serde::Serialize;
use serde_json::{Map, Value};
use strum::VariantArray;
use wavetank_engine::Setup;
use wavetank_engine::cluster::Role;
use wavetank_engine::history::{Claim, ClaimKind};
use wavetank_engine::ids::{AttemptId, JobId, TaskId, VertexId, WorkerId};
use wavetank_sim::{Entry, Fact, FactKind, NodeId, Observed, Term, Time};

use crate::spec::format::FaultKind;

/// One entry of a run's history.
#[derive(Clone, Debug, PartialEq, Hash)]
#[non_exhaustive]
pub struct Event {
    pub at: Time,
    /// The process that it happened to, or that claims it. The fault plan has none.
    pub node: Option<NodeId>,
    pub what: What,
}

/// The content of an [`Event`], by who vouches for it.
#[derive(Clone, Debug, PartialEq, Hash, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum What {
    Fact(Fact),
    Claim(Claim),
    Turn(Turn),
}

/// A step of the fault plan.
#[derive(Clone, Debug, PartialEq, Hash, Serialize, strum::EnumDiscriminants)]
#[serde(tag = "event", rename_all = "kebab-case")]
#[strum_discriminants(name(TurnKind), derive(PartialOrd, Ord, strum::IntoStaticStr, strum::VariantArray))]
#[strum_discriminants(strum(serialize_all = "kebab-case"), non_exhaustive)]
#[non_exhaustive]
pub enum Turn {
    FaultFired(Strike),
    /// The time that a fault lasts is over.
    FaultLifted(Strike),
    /// Triggers are disarmed, and all that was lasting is lifted.
    Healed,
}

/// A fault, and whom it struck.
#[derive(Clone, Copy, Debug, PartialEq, Hash, Serialize)]
#[non_exhaustive]
pub struct Strike {
    /// Its place among the scenario's faults, from 0.
    pub fault: usize,
    pub kind: FaultKind,
    #[serde(flatten)]
    pub victim: Subject,
}

/// What an event is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Hash, Serialize)]
#[non_exhaustive]
pub struct Subject {
    pub job: Option<JobId>,
    pub vertex: Option<VertexId>,
    pub task: Option<TaskId>,
    pub attempt: Option<AttemptId>,
    pub worker: Option<WorkerId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EventKind {
    Fact(FactKind),
    Claim(ClaimKind),
    Turn(TurnKind),
}

impl EventKind {
    pub fn all() -> impl Iterator<Item = EventKind> {
        let claims = ClaimKind::VARIANTS.iter().copied().map(EventKind::Claim);
        claims
            .chain(FactKind::VARIANTS.iter().copied().map(EventKind::Fact))
            .chain(TurnKind::VARIANTS.iter().copied().map(EventKind::Turn))
    }

    pub fn name(self) -> &'static str {
        match self {
            EventKind::Fact(kind) => kind.into(),
            EventKind::Claim(kind) => kind.into(),
            EventKind::Turn(kind) => kind.into(),
        }
    }
}

impl From<Entry<Claim>> for Event {
    fn from(Entry { at, node, observed, .. }: Entry<Claim>) -> Event {
        let what = match observed {
            Observed::Fact(fact) => What::Fact(fact),
            Observed::Claim(claim) => What::Claim(claim),
        };
        Event { at, node: Some(node), what }
    }
}

impl Event {
    /// As a trigger names it, such as `task-started`.
    pub fn name(&self) -> &'static str {
        self.kind().name()
    }

    pub(crate) fn kind(&self) -> EventKind {
        match &self.what {
            What::Fact(fact) => EventKind::Fact(fact.into()),
            What::Claim(claim) => EventKind::Claim(claim.into()),
            What::Turn(turn) => EventKind::Turn(turn.into()),
        }
    }

    pub fn claim(&self) -> Option<&Claim> {
        if let What::Claim(claim) = &self.what { Some(claim) } else { None }
    }

    /// The worker that it happened to, or that claims it.
    pub fn worker(&self, setup: &Setup) -> Option<WorkerId> {
        if let Role::Worker(worker) = setup.cluster.role(self.node?) { Some(worker) } else { None }
    }

    /// The term of the driver that it happened to, or that claims it.
    pub(crate) fn driver(&self, setup: &Setup) -> Option<Term> {
        if let Role::Driver(term) = setup.cluster.role(self.node?) { Some(term) } else { None }
    }

    /// Whether the store has just fenced a driver off. All that it believed is void from here on.
    pub(crate) fn ends_term(&self) -> bool {
        matches!(self.what, What::Fact(Fact::TermRaised { .. }))
    }

    pub fn subject(&self, setup: &Setup) -> Subject {
        use Claim::*;
        let mut subject = Subject { worker: self.worker(setup), ..Subject::default() };
        match self.what {
            What::Turn(Turn::FaultFired(strike) | Turn::FaultLifted(strike)) => subject = strike.victim,
            What::Claim(ref claim) if let Some(who) = claim.who() => {
                (subject.task, subject.attempt, subject.worker) = (Some(who.task), Some(who.attempt), Some(who.worker));
            }
            What::Claim(
                JobSubmitted { job }
                | JobCommitting { job }
                | JobEnding { job, .. }
                | JobStopping { job }
                | StopRefused { job }
                | CheckpointTriggered { job, .. }
                | CheckpointAcknowledged { job, .. }
                | CheckpointCompleted { job, .. }
                | CheckpointAborted { job, .. }
                | JobEnded { job, .. }
                | RecoveryScheduled { job, .. },
            ) => subject.job = Some(job),
            What::Claim(SetSubmitted { vertex, .. } | SetAbandoned { vertex, .. } | VertexCompleted { vertex }) => {
                subject.vertex = Some(vertex)
            }
            What::Claim(TaskReset { task } | TaskRolledBack { task } | ResultRevoked { task }) => {
                subject.task = Some(task)
            }
            What::Claim(
                OutputsDisowned { worker, .. }
                | WorkerRequested { worker }
                | WorkerAdded { worker, .. }
                | WorkerDraining { worker }
                | WorkerLost { worker, .. },
            ) => subject.worker = Some(worker),
            What::Claim(WorkerExcluded { worker, vertex }) => (subject.worker, subject.vertex) = (Some(worker), vertex),
            _ => {}
        }
        subject.vertex = subject.vertex.or(subject.task.map(|task| setup.graph.vertex_id(task)));
        subject.job = subject.job.or(subject.vertex.map(|vertex| setup.graph.vertices[vertex].job));
        subject
    }

    /// `driver` (or `driver-1` in term 1), `worker-2`, `shuffle-service-0` or `faults`.
    pub fn node_name(&self, setup: &Setup) -> String {
        match self.node.map(|node| setup.cluster.role(node)) {
            Some(Role::Driver(Term::FIRST)) => "driver".into(),
            Some(Role::Driver(term)) => format!("driver-{}", term.0),
            Some(Role::Worker(worker)) => format!("worker-{}", worker.0),
            Some(Role::ShuffleService(host)) => format!("shuffle-service-{}", host.0),
            None => "faults".into(),
        }
    }

    /// A line of `--history`, with jobs, vertices and tasks by name.
    pub fn to_json(&self, setup: &Setup) -> Value {
        let mut line = Map::from_iter([
            ("at_ms".into(), self.at.as_millis_f64().into()),
            ("node".into(), self.node_name(setup).into()),
        ]);
        line.extend(self.fields(setup));
        line.into()
    }

    pub(crate) fn fields(&self, setup: &Setup) -> Map<String, Value> {
        match serde_json::to_value(&self.what) {
            Ok(Value::Object(fields)) => with_names(fields, setup),
            _ => unreachable!("every event is a table"),
        }
    }
}

fn with_names(fields: Map<String, Value>, setup: &Setup) -> Map<String, Value> {
    let (graph, mut named) = (&setup.graph, Map::new());
    for (key, value) in fields {
        let value = match (key.as_str(), value.as_u64().map(|id| id as u32), value) {
            (_, _, Value::Null) => continue,
            ("who", _, Value::Object(who)) => {
                named.extend(with_names(who, setup));
                continue;
            }
            ("task" | "producer", Some(task), _) => graph.task_name(TaskId(task)).into(),
            ("vertex", Some(vertex), _) => graph.vertex_name(VertexId(vertex)).into(),
            ("job", Some(job), _) => graph.jobs[JobId(job)].name.clone().into(),
            (_, _, Value::Object(inner)) => with_names(inner, setup).into(),
            (_, _, value) => value,
        };
        named.insert(key, value);
    }
    named
}
