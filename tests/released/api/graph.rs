//! The cluster, the graph and their ids.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{AddAssign, Deref, DerefMut, Index, IndexMut, SubAssign};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use strum::VariantArray;
use wavetank::cluster::{Autoscale, Cluster, Host, Machine, Resources};
use wavetank::graph::{
    Cost, CutShort, Durations, Edge, Exchange, InputConstraint, Job, Location, Partitioner, Pattern, Pool, Regions,
    Streaming, Tasks, Vertex, Workload,
};
use wavetank::ids::{AttemptId, EdgeId, Epoch, Id, IdVec, JobId, TaskId, VertexId, WorkerId};
use wavetank::settings::{Restart, Settings};
use wavetank::sim::{HostId, NodeId, Term};
use wavetank::{Datum, Distribution, Setup, Time};

use super::{AutoTraits, Minimal, Released, any};

traits!(Autoscale: Clone + Copy + Debug + Default + PartialEq + AutoTraits);
fields!(Autoscale { min: u32, backlog_timeout: Time, startup: Time, idle_timeout: Time });

traits!(Cluster: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Cluster {
    workers: IdVec<WorkerId, Machine>, hosts: Vec<Host>, local: Option<WorkerId>, has_racks: bool, warm_up: Time,
    autoscale: Option<Autoscale>
});
impl Released<Cluster> {
    fn ordinary_workers(&self) -> impl DoubleEndedIterator<Item = (WorkerId, &Machine)> { self.0.ordinary_workers() }
    fn driver(&self, term: Term) -> NodeId { self.0.driver(term) }
    fn shuffle_service(&self, host: HostId) -> NodeId { self.0.shuffle_service(host) }
    fn rack_of(&self, host: HostId) -> u32 { self.0.rack_of(host) }
}

traits!(Host: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Host { rack: u32, workers: Vec<WorkerId> });

traits!(Machine: Clone + Debug + PartialEq + AutoTraits);
fields!(Machine {
    host: HostId, slots: u32, speed: f64, resources: Resources, price: f64, join_at: Option<Time>,
    leave_at: Option<Time>
});
impl Released<Machine> {
    fn is_there_from_start(&self) -> bool { self.0.is_there_from_start() }
}

traits!(Resources:
    Clone + Copy + Debug + Default + PartialEq + Eq + Hash + AddAssign + DeserializeOwned + Serialize + SubAssign +
    AutoTraits
);
all_fields!(Resources { millicores: u64, memory: u64 });
impl Released<Resources> {
    const NONE: Resources = Resources::NONE;
    const UNLIMITED: Resources = Resources::UNLIMITED;
    fn covers(self, need: Resources) -> bool { self.0.covers(need) }
    fn at_most(self, limit: Resources) -> Resources { self.0.at_most(limit) }
    fn at_least(self, floor: Resources) -> Resources { self.0.at_least(floor) }
}

traits!(Cost: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Cost {
    duration: Durations, skew: Vec<f64>, lag: Time, warm_up: Time, noise: f64, per_record: Time, input_size: u64,
    output_size: u64, batches: u32
});

traits!(CutShort:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(CutShort { Failed, Cancelled });

traits!(Durations: Clone + Debug + PartialEq + AutoTraits);
variants!(Durations { Drawn(Distribution), Listed(Vec<Time>) });

traits!(Edge: Clone + Debug + PartialEq + AutoTraits);
fields!(Edge {
    from: VertexId, to: VertexId, pattern: Pattern, exchange: Exchange, partitioner: Partitioner, bounds: Vec<Datum>
});

traits!(Exchange:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Exchange { Blocking, BlockingPersistent, Pipelined, PipelinedBounded });
impl Released<Exchange> {
    fn is_pipelined(self) -> bool { self.0.is_pipelined() }
}

traits!(InputConstraint:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(InputConstraint { Any, All });

traits!(Job: Clone + Debug + Default + AutoTraits);
fields!(Job {
    name: String, at: Time, after: Vec<JobId>, gap: Time, priority: i32, pool: usize,
    properties: Arc<BTreeMap<String, String>>, releases: Vec<VertexId>, cut_short: Option<CutShort>,
    stream: Option<Streaming>, vertices: Vec<VertexId>, needs: Vec<VertexId>
});
impl Released<Job> {
    fn restart(&self, stated: &Restart) -> Restart { self.0.restart(stated) }
}

traits!(Location: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + AutoTraits);
variants!(Location { Worker(WorkerId), Host(HostId) });
impl Released<Location> {
    fn host(self, cluster: &Cluster) -> HostId { self.0.host(cluster) }
}

traits!(Partitioner:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Partitioner { Key, RoundRobin, Broadcast, Range });

traits!(Pattern:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + JsonSchema + Serialize + VariantArray +
    AutoTraits
);
variants!(Pattern { AllToAll, Pointwise });

traits!(Pool: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(Pool { name: String, weight: u32, min_share: u32 });

traits!(Regions: Clone + Debug + Default + AutoTraits);
impl Released<Regions> {
    fn of(&self, task: TaskId) -> &[TaskId] { self.0.of(task) }
    fn leader(&self, task: TaskId) -> TaskId { self.0.leader(task) }
    fn is_alone(&self, task: TaskId) -> bool { self.0.is_alone(task) }
    fn are_together(&self, one: TaskId, other: TaskId) -> bool { self.0.are_together(one, other) }
}

traits!(Streaming: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Streaming {
    interval: Option<Time>, timeout: Time, min_pause: Time, max_concurrent: u32, snapshot_time: Time,
    restore_time: Time, resumes: Option<JobId>, allows_unmatched_state: bool
});

traits!(Tasks:
    Clone + Debug + PartialEq + Eq + DoubleEndedIterator + ExactSizeIterator + Iterator<Item = TaskId> + AutoTraits
);
impl Released<Tasks> {
    fn first(&self) -> TaskId { self.0.first() }
    fn end(&self) -> TaskId { self.0.end() }
}

traits!(Vertex: Clone + Send + Sync + Unpin);
fields!(Vertex {
    job: JobId, name: String, parallelism: u32, max_parallelism: Option<u32>, splits: Option<u32>, rate: Option<f64>,
    is_stoppable: bool, config: Arc<BTreeMap<String, String>>, cost: Cost, locations: Vec<Vec<Location>>,
    sharing_group: Option<String>, co_located_with: Option<VertexId>, input_constraint: InputConstraint,
    min_resources: Resources, preferred_resources: Resources, first_task: TaskId, inputs: Vec<EdgeId>,
    outputs: Vec<EdgeId>, is_goal: bool, is_indeterminate: bool
});
impl Released<Vertex> {
    fn task(&self, index: u32) -> TaskId { self.0.task(index) }
    fn tasks(&self) -> Tasks { self.0.tasks() }
    fn is_result(&self) -> bool { self.0.is_result() }
    fn locations_of(&self, index: u32) -> &[Location] { self.0.locations_of(index) }
    fn duration(&self, seed: u64, index: u32) -> Time { self.0.duration(seed, index) }
}

traits!(Workload: Send + Sync + Unpin);
fields!(Workload {
    jobs: IdVec<JobId, Job>, vertices: IdVec<VertexId, Vertex>, edges: IdVec<EdgeId, Edge>, pools: Vec<Pool>,
    order: Vec<VertexId>, regions: Regions
});
impl Released<Workload> {
    fn stream_of(&self, vertex: &Vertex) -> Option<&Streaming> { self.0.stream_of(vertex) }
    fn task_count(&self) -> usize { self.0.task_count() }
    fn per_task<T>(&self, item: impl FnMut() -> T) -> IdVec<TaskId, T> { self.0.per_task(item) }
    fn vertex_id(&self, task: TaskId) -> VertexId { self.0.vertex_id(task) }
    fn vertex(&self, task: TaskId) -> &Vertex { self.0.vertex(task) }
    fn index(&self, task: TaskId) -> u32 { self.0.index(task) }
    fn tasks_of(&self, job: JobId) -> impl Iterator<Item = TaskId> { self.0.tasks_of(job) }
    fn producers(&self, edge: EdgeId, consumer: TaskId) -> Tasks { self.0.producers(edge, consumer) }
    fn consumers(&self, edge: EdgeId, producer: TaskId) -> Tasks { self.0.consumers(edge, producer) }
    fn blocking<'a>(&'a self, edges: &'a [EdgeId]) -> impl Iterator<Item = EdgeId> + 'a { self.0.blocking(edges) }
    fn pipelined<'a>(&'a self, edges: &'a [EdgeId]) -> impl Iterator<Item = EdgeId> + 'a { self.0.pipelined(edges) }
    fn writes_files(&self, vertex: &Vertex) -> bool { self.0.writes_files(vertex) }
    fn is_persistent(&self, vertex: VertexId) -> bool { self.0.is_persistent(vertex) }
    fn slots(&self, job: JobId) -> BTreeMap<Option<&str>, u32> { self.0.slots(job) }
    fn vertex_name(&self, vertex: VertexId) -> String { self.0.vertex_name(vertex) }
    fn task_name(&self, task: TaskId) -> String { self.0.task_name(task) }
}

traits!(AttemptId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(AttemptId { 0: u32 });

traits!(EdgeId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(EdgeId { 0: u32 });

traits!(Epoch: Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + AutoTraits);
all_fields!(Epoch { 0: u64 });

impl Id for Minimal {
    fn index(self) -> usize { any() }
    fn from_index(_: usize) -> Self { any() }
}

traits!(IdVec<TaskId, u8>:
    Clone + Debug + Default + PartialEq + Deref<Target = [u8]> + DerefMut + FromIterator<u8> +
    Index<TaskId, Output = u8> + IndexMut<TaskId> + AutoTraits
);
impl<I: Id, T> Released<IdVec<I, T>> {
    fn ids(&self) -> impl DoubleEndedIterator<Item = I> + use<I, T> { self.0.ids() }
    fn entries(&self) -> impl DoubleEndedIterator<Item = (I, &T)> { self.0.entries() }
    fn map<U>(&self, item: impl FnMut(&T) -> U) -> IdVec<I, U> { self.0.map(item) }
}

traits!(JobId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(JobId { 0: u32 });

traits!(TaskId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(TaskId { 0: u32 });

traits!(VertexId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(VertexId { 0: u32 });

traits!(WorkerId:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Id + Serialize +
    AutoTraits
);
all_fields!(WorkerId { 0: u32 });
impl Released<WorkerId> {
    fn node(self) -> NodeId { self.0.node() }
}

traits!(Setup: Send + Sync + Unpin);
fields!(Setup { graph: Workload, cluster: Cluster, settings: Settings });
