//! A small job and a simulated cluster, in which the unit tests drive one part of a worker by hand.

use std::rc::Rc;
use std::sync::Arc;

use wavetank_sim::{Channel, Config, HostId, Input, NodeId, Observed, Simulation};

use crate::cluster::{Cluster, Machine, Resources};
use crate::environment::{Environment, Setup};
use crate::graph::{Edge, Exchange, Job, Partitioner, Pattern, Pool, Vertex, Workload};
use crate::history::{AttemptRef, Claim};
use crate::ids::{AttemptId, EdgeId, Epoch, JobId, TaskId, VertexId, WorkerId};
use crate::message::{Cx, Launch, Message, Packet, Report, Wire};
use crate::operator::Numbers;
use crate::probe::Probe;
use crate::record::Record;
use crate::safeguard::Safeguards;
use crate::settings::Settings;

/// The worker under test.
pub const WORKER: WorkerId = WorkerId(0);
pub const PEER: WorkerId = WorkerId(1);
pub const EDGE: EdgeId = EdgeId(0);
pub const MAP_TASKS: [TaskId; 2] = [TaskId(0), TaskId(1)];
pub const REDUCE_TASKS: [TaskId; 2] = [TaskId(2), TaskId(3)];

/// Two map tasks read eight numbers each, and send them round-robin to two reduce tasks.
pub struct Fixture(Setup);

impl Fixture {
    pub fn blocking() -> Fixture {
        Fixture::new(Exchange::Blocking, Settings::default(), |_, _| {})
    }

    /// `adjust` may change the map vertex and the reduce vertex.
    pub fn new(exchange: Exchange, settings: Settings, adjust: impl FnOnce(&mut Vertex, &mut Vertex)) -> Fixture {
        let mut map = Vertex::new(JobId(0), "map".into(), 2);
        map.source = Some(Arc::new(Numbers(16)));
        let mut reduce = Vertex::new(JobId(0), "reduce".into(), 2);
        adjust(&mut map, &mut reduce);
        let edge = Edge::new(VertexId(0), VertexId(1), Pattern::AllToAll, exchange, Partitioner::RoundRobin);
        let graph = Workload::new(
            [Job::default()].into_iter().collect(),
            [map, reduce].into_iter().collect(),
            [edge].into_iter().collect(),
            vec![Pool::default()],
            settings.repartition,
        );
        let mut cluster = Cluster::default();
        for _ in [WORKER, PEER] {
            let host = cluster.add_host(0);
            cluster.add_worker(Machine::new(host, 2));
        }
        Fixture(Setup::new(graph.unwrap(), cluster, settings))
    }

    pub fn env(&self) -> Environment<'_> {
        Environment::new(&self.0, 0, Safeguards::without(&self.0.settings.without))
    }
}

pub fn attempt(task: TaskId, number: u32) -> AttemptRef {
    AttemptRef { task, attempt: AttemptId(number), worker: WORKER }
}

pub fn launch(who: AttemptRef) -> Rc<Launch> {
    Rc::new(Launch {
        attempt: who.attempt,
        task: who.task,
        epoch: Epoch(0),
        slot: 0,
        grant: Resources::NONE,
        earlier_attempts: 0,
        number_in_set: 0,
        generation: 0,
        discards_results: false,
        reports_progress: false,
        upstream: Vec::new(),
        restore: None,
    })
}

pub fn records(keys: impl IntoIterator<Item = i64>) -> Vec<Record> {
    keys.into_iter().map(|key| Record::new(key, 1)).collect()
}

/// The processes of the fixture's two workers and its driver. They do nothing unless a test acts for them.
pub struct TestCluster(Simulation<Wire>);

impl TestCluster {
    pub fn new() -> TestCluster {
        let mut sim = Simulation::new(0, Config::default());
        for _ in 0..3 {
            let host = sim.add_host(0);
            let node = sim.add_process(host);
            sim.start(node);
        }
        let mut cluster = TestCluster(sim);
        cluster.settle();
        cluster
    }

    pub fn cx(&mut self) -> Cx<'_> {
        self.0.context(WORKER.node())
    }

    /// Opens a channel from the peer to the worker under test.
    pub fn channel_from_peer(&mut self) -> Channel {
        self.0.context(PEER.node()).connect(WORKER.node())
    }

    pub fn next_input(&mut self) -> Option<(NodeId, Input<Wire>)> {
        self.0.step()
    }

    /// Lets all that is under way happen, and returns the inputs that it brings to any process.
    pub fn settle(&mut self) -> Vec<Input<Wire>> {
        std::iter::from_fn(|| self.0.step()).map(|(_, input)| input).collect()
    }

    /// Settles, and returns what has come over data channels.
    pub fn data(&mut self) -> Vec<Message> {
        let data = |input| match input {
            Input::Data { message, .. } => Some(message),
            _ => None,
        };
        self.settle().into_iter().filter_map(data).collect()
    }

    /// Settles, and returns the reports that have reached the driver.
    pub fn reports(&mut self) -> Vec<Report> {
        let report = |input| match input {
            Input::Message { message: Message::Report(Packet { body: Some((_, report)), .. }), .. } => Some(report),
            _ => None,
        };
        self.settle().into_iter().filter_map(report).collect()
    }

    /// The claims since the last call.
    pub fn claims(&mut self) -> Vec<Claim> {
        let claim = |observed| match observed {
            Observed::Claim(claim) => Some(claim),
            _ => None,
        };
        std::iter::from_fn(|| self.0.next_entry()).filter_map(|entry| claim(entry.observed)).collect()
    }

    pub fn has_reached(&mut self, probe: Probe) -> bool {
        self.claims().contains(&Claim::Probe { probe })
    }

    /// Settles, and returns the names of the files on the worker's disk.
    pub fn files(&mut self) -> Vec<String> {
        self.settle();
        self.0.disk(HostId(0)).paths().map(ToString::to_string).collect()
    }

    /// Whether the worker has given back every slot, writer, buffer and callback that it took.
    pub fn holds_nothing(&self) -> bool {
        self.0.holds(WORKER.node()).next().is_none()
    }
}
