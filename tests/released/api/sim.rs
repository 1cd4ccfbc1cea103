//! The simulator.

use std::fmt::{Debug, Display};
use std::hash::{Hash, Hasher};
use std::ops::{Add, AddAssign, Mul, Sub};
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize, Serializer};
use strum::{IntoDiscriminant, VariantArray};
use wavetank::sim::{
    Bandwidth, Channel, Condition, ConditionId, Config, Context, Disk, DiskConfig, DiskError, DiskOp, Entry, Fact,
    FactKind, HostId, Hosts, Incarnation, Input, Mishap, NetworkConfig, NodeId, Object, Observed, Peer, Protocol,
    Simulation, Size, StableHasher, Store, StoreConfig, StoreError, StoreOp, Stream, Term, Traffic,
};
use wavetank::{Distribution, Time, sim};

use super::{AutoTraits, Example, Released};

traits!(Channel: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + AutoTraits);

impl<P: Protocol> Released<Context<'_, P>> {
    fn now(&self) -> Time { self.0.now() }
    fn incarnation(&self) -> Incarnation { self.0.incarnation() }
    fn record(&mut self, claim: P::Claim) { self.0.record(claim) }
    fn set_timer(&mut self, delay: Time, token: P::Token) { self.0.set_timer(delay, token) }
    fn await_input(&mut self, delay: Time, token: P::Token) { self.0.await_input(delay, token) }
    fn work(&mut self, duration: Time, token: P::Token) { self.0.work(duration, token) }
    fn work_left(&self) -> impl Iterator<Item = (&P::Token, Time)> { self.0.work_left() }
    fn send(&mut self, to: NodeId, message: P::Message) { self.0.send(to, message) }
    fn watch(&mut self, peer: NodeId) { self.0.watch(peer) }
    fn connect(&mut self, peer: NodeId) -> Channel { self.0.connect(peer) }
    fn transfer(&mut self, channel: Channel, message: P::Message, size: u64) { self.0.transfer(channel, message, size) }
    fn close(&mut self, channel: Channel) { self.0.close(channel) }
    fn gather(&mut self, peers: Rc<[Peer]>, size: u64, token: P::Token) { self.0.gather(peers, size, token) }
    fn download(&mut self, from: HostId, size: u64, token: P::Token) { self.0.download(from, size, token) }
    fn disk(&self) -> &Disk<P::Path, P::Token> { self.0.disk() }
    fn disk_op(&mut self, op: DiskOp<P::Path>, token: Option<P::Token>) { self.0.disk_op(op, token) }
    fn store(&self) -> &Store { self.0.store() }
    fn store_op(&mut self, op: StoreOp, token: P::Token) { self.0.store_op(op, token) }
    fn store_op_in(&mut self, term: Option<Term>, op: StoreOp, token: P::Token) { self.0.store_op_in(term, op, token) }
    fn serials(&mut self, count: u32) -> u32 { self.0.serials(count) }
    fn acquire(&mut self, hold: P::Hold, count: u32) { self.0.acquire(hold, count) }
    fn release(&mut self, hold: P::Hold, count: u32) { self.0.release(hold, count) }
    fn start(&mut self, node: NodeId) { self.0.start(node) }
    fn exit(&mut self, restart_after: Option<Time>) { self.0.exit(restart_after) }
}

traits!(Disk<u16, u8>: AutoTraits);
impl<F: Ord + Clone, T> Released<Disk<F, T>> {
    fn read(&self, path: &F) -> Option<&[u8]> { self.0.read(path) }
    fn paths(&self) -> impl Iterator<Item = &F> { self.0.paths() }
}

traits!(DiskConfig: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(DiskConfig { latency: Time, bandwidth: Bandwidth, capacity: Size });

traits!(DiskError:
    Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Display + Serialize + std::error::Error +
    AutoTraits
);
variants!(DiskError { Full, Interrupted, NotFound });

traits!(DiskOp<u16>: Clone + Debug + AutoTraits);
variants!(DiskOp<u16> {
    Append { path: u16, bytes: Vec<u8>, size: u64 },
    Sync(u16),
    Truncate { path: u16, length: usize },
    Rename { from: u16, to: u16 },
    Delete(u16),
});

traits!(Distribution:
    Clone + Debug + PartialEq + DeserializeOwned + FromStr<Err = String> + JsonSchema + Serialize + AutoTraits
);
variants!(Distribution {
    Constant { value: Time },
    Uniform { min: Time, max: Time },
    Exponential { mean: Time },
    LogNormal { median: Time, sigma: f64 },
    Pareto { min: Time, shape: f64 },
    Empirical { values: Vec<Time> },
});
impl Released<Distribution> {
    fn serialize<S: Serializer>(it: &Distribution, to: S) -> Result<S::Ok, S::Error> { Distribution::serialize(it, to) }
    fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Distribution, D::Error> {
        Distribution::deserialize(from)
    }
    const fn constant(value: Time) -> Distribution { Distribution::constant(value) }
    const fn uniform(min: Time, max: Time) -> Distribution { Distribution::uniform(min, max) }
    fn sample(&self, stream: &mut Stream) -> Time { self.0.sample(stream) }
    fn high(&self) -> Time { self.0.high() }
}
const _: fn(wavetank::sim::Distribution) -> Distribution = |same| same;

traits!(StableHasher: Clone + Debug + Default + Hasher + AutoTraits);

fn stable_hash(value: &(impl Hash + ?Sized)) -> u64 { sim::stable_hash(value) }

traits!(Entry<i8>: Clone + Debug + PartialEq + Hash + AutoTraits);
fields!(Entry<i8> { at: Time, node: NodeId, observed: Observed<i8> });

traits!(Fact: Clone + Debug + PartialEq + Hash + IntoDiscriminant<Discriminant = FactKind> + Serialize + AutoTraits);
variants!(Fact {
    ProcessStarted { incarnation: Incarnation },
    ProcessCrashed { incarnation: Incarnation },
    ProcessExited { incarnation: Incarnation },
    ProcessPaused,
    ProcessResumed,
    FileTorn { kept: u64, unsynced: u64 },
    WriteFailed { written: u64, wanted: u64 },
    FileCorrupted,
    FileRemoved,
    MessageDisturbed { sender: NodeId, mishap: Mishap },
    ChannelBroken { peer: NodeId },
    StoreReplyLost,
    TermRaised { term: Term },
    StoreRefused { term: Term },
    ObjectStored { key: Arc<str>, origin: u64 },
    ObjectRemoved { key: Arc<str> },
});

traits!(FactKind:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + From<&'static Fact> + From<Fact> + VariantArray +
    AutoTraits
);
traits!(&'static str: From<FactKind> + From<&'static FactKind>);
variants!(FactKind {
    ProcessStarted, ProcessCrashed, ProcessExited, ProcessPaused, ProcessResumed, FileTorn, WriteFailed, FileCorrupted,
    FileRemoved, MessageDisturbed, ChannelBroken, StoreReplyLost, TermRaised, StoreRefused, ObjectStored, ObjectRemoved
});

traits!(Observed<i8>: Clone + Debug + PartialEq + Hash + AutoTraits);
variants!(Observed<i8> { Fact(Fact), Claim(i8) });
fn is_fact(observed: Observed<i8>) -> bool {
    match observed {
        Observed::Fact(_) => true,
        Observed::Claim(_) => false,
    }
}

traits!(Condition: Clone + Debug + PartialEq + AutoTraits);
variants!(Condition {
    Partition { from: Hosts, to: Hosts },
    Unreliable { hosts: Hosts, traffic: Traffic, mishap: Mishap, probability: f64 },
});

traits!(ConditionId: Clone + Copy + Debug + PartialEq + Eq + AutoTraits);

traits!(HostId:
    Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Serialize + AutoTraits
);
all_fields!(HostId { 0: u32 });
impl Released<HostId> {
    fn index(self) -> usize { self.0.index() }
}

traits!(Hosts: Clone + Debug + PartialEq + AutoTraits);
variants!(Hosts { Only(Vec<HostId>), AllBut(Vec<HostId>) });

traits!(Mishap: Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + AutoTraits);
variants!(Mishap { Drop, Duplicate, Delay(Time) });

traits!(NetworkConfig: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(NetworkConfig {
    latency: Distribution, cross_rack_latency: Time, bandwidth: Bandwidth, rack_bandwidth: Bandwidth, timeout: Time
});

traits!(Traffic:
    Clone + Copy + Debug + Default + PartialEq + Eq + DeserializeOwned + JsonSchema + Serialize + AutoTraits
);
variants!(Traffic { Messages, Store });

traits!(Incarnation:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + AutoTraits
);
all_fields!(Incarnation { 0: u32 });

traits!(NodeId: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + AutoTraits);
all_fields!(NodeId { 0: u32 });
impl Released<NodeId> {
    fn index(self) -> usize { self.0.index() }
}

traits!(Peer: Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + AutoTraits);
all_fields!(Peer { node: NodeId, incarnation: Option<Incarnation> });

traits!(Term: Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Serialize + AutoTraits);
all_fields!(Term { 0: u32 });
impl Released<Term> {
    const FIRST: Term = Term::FIRST;
}

variants!(Input<Example> {
    Started,
    Message { from: NodeId, message: String },
    Data { channel: Channel, message: String },
    Broken(Channel),
    Disconnected(NodeId, Incarnation),
    Timer(u8),
    Gathered(u8, Result<(), NodeId>),
    Disk(u8, Result<(), DiskError>),
    Store(u8, Result<(), StoreError>),
});

traits!(Stream: Clone + Debug + AutoTraits);
impl Released<Stream> {
    fn new(seed: u64, purpose: &str, subject: impl Hash) -> Stream { Stream::new(seed, purpose, subject) }
    fn next_u64(&mut self) -> u64 { self.0.next_u64() }
    fn below(&mut self, bound: u64) -> u64 { self.0.below(bound) }
    fn between(&mut self, low: u32, high: u32) -> u32 { self.0.between(low, high) }
    fn unit(&mut self) -> f64 { self.0.unit() }
    fn chance(&mut self, probability: f64) -> bool { self.0.chance(probability) }
    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T { self.0.pick(items) }
}

traits!(Config: Clone + Debug + Default + PartialEq + AutoTraits);
fields!(Config { network: NetworkConfig, disk: DiskConfig, store: StoreConfig });

impl<P: Protocol> Released<Simulation<P>> {
    fn context(&mut self, node: NodeId) -> Context<'_, P> { self.0.context(node) }
    fn start(&mut self, node: NodeId) -> bool { self.0.start(node) }
    fn crash(&mut self, node: NodeId) -> bool { self.0.crash(node) }
    fn crash_silently(&mut self, node: NodeId) -> bool { self.0.crash_silently(node) }
    fn pause(&mut self, node: NodeId) -> bool { self.0.pause(node) }
    fn resume(&mut self, node: NodeId) -> bool { self.0.resume(node) }
    fn slow(&mut self, node: NodeId, factor: f64) { self.0.slow(node, factor) }
    fn interrupt(&mut self, node: NodeId, token: P::Token) { self.0.interrupt(node, token) }
    fn impose(&mut self, condition: Condition, name: impl Hash) -> ConditionId { self.0.impose(condition, name) }
    fn lift(&mut self, condition: ConditionId) { self.0.lift(condition) }
    fn fail_write(&mut self, node: NodeId, path: &P::Path) -> bool { self.0.fail_write(node, path) }
    fn set_disk_full(&mut self, host: HostId, full: bool) { self.0.set_disk_full(host, full) }
    fn corrupt_file(&mut self, node: NodeId, path: &P::Path) -> bool { self.0.corrupt_file(node, path) }
    fn remove_file(&mut self, node: NodeId, path: &P::Path) -> bool { self.0.remove_file(node, path) }
    fn new(seed: u64, config: Config) -> Simulation<P> { Simulation::new(seed, config) }
    fn add_host(&mut self, rack: u32) -> HostId { self.0.add_host(rack) }
    fn add_process(&mut self, host: HostId) -> NodeId { self.0.add_process(host) }
    fn now(&self) -> Time { self.0.now() }
    fn busy_until(&self) -> Time { self.0.busy_until() }
    fn is_up(&self, node: NodeId) -> bool { self.0.is_up(node) }
    fn host_of(&self, node: NodeId) -> HostId { self.0.host_of(node) }
    fn disk(&self, host: HostId) -> &Disk<P::Path, P::Token> { self.0.disk(host) }
    fn store(&self) -> &Store { self.0.store() }
    fn store_is_settled(&self) -> bool { self.0.store_is_settled() }
    fn holds(&self, node: NodeId) -> impl Iterator<Item = (&P::Hold, i64)> { self.0.holds(node) }
    fn next_entry(&mut self) -> Option<Entry<P::Claim>> { self.0.next_entry() }
    fn step(&mut self) -> Option<(NodeId, Input<P>)> { self.0.step() }
    fn step_event(&mut self, limit: Time) -> Option<Option<(NodeId, Input<P>)>> { self.0.step_event(limit) }
    fn advance_to(&mut self, time: Time) { self.0.advance_to(time) }
}

traits!(Bandwidth:
    Clone + Copy + Debug + PartialEq + Eq + DeserializeOwned + Display + FromStr<Err = String> + JsonSchema +
    Serialize + AutoTraits
);
impl Released<Bandwidth> {
    const UNLIMITED: Bandwidth = Bandwidth::UNLIMITED;
    const fn megabytes_per_second(megabytes: u64) -> Bandwidth { Bandwidth::megabytes_per_second(megabytes) }
    fn time_for(self, bytes: u64) -> Time { self.0.time_for(bytes) }
}

traits!(Size:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + DeserializeOwned + Display +
    FromStr<Err = String> + JsonSchema + Serialize + AutoTraits
);
all_fields!(Size { 0: u64 });
impl Released<Size> {
    const LARGEST: Size = Size::LARGEST;
}

traits!(Object: Clone + Debug + PartialEq + AutoTraits);
fields!(Object { bytes: Vec<u8>, origin: u64 });

traits!(Store: Debug + Default + AutoTraits);
impl Released<Store> {
    fn term(&self) -> Term { self.0.term() }
    fn shows(&self, op: &StoreOp) -> bool { self.0.shows(op) }
    fn get(&self, key: &str) -> Option<&Object> { self.0.get(key) }
    fn list<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a Arc<str>, &'a Object)> { self.0.list(prefix) }
}

traits!(StoreConfig: Clone + Debug + Default + PartialEq + DeserializeOwned + JsonSchema + Serialize + AutoTraits);
fields!(StoreConfig { latency: Distribution, timeout: Time });

traits!(StoreError:
    Clone + Copy + Debug + PartialEq + Eq + Hash + DeserializeOwned + Display + Serialize + std::error::Error +
    AutoTraits
);
variants!(StoreError { NotFound, TimedOut, Fenced });

traits!(StoreOp: Clone + Debug + PartialEq + AutoTraits);
variants!(StoreOp {
    Put { key: String, bytes: Vec<u8>, origin: u64 },
    Append { key: String, bytes: Vec<u8>, origin: u64 },
    Rename { from: String, to: String },
    Promote { from: String, to: String },
    Delete { key: String },
    DeleteAll { prefix: String },
});

traits!(Time:
    Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + Add<Output = Time> + AddAssign +
    DeserializeOwned + Display + FromStr<Err = String> + JsonSchema + Mul<u32, Output = Time> + Serialize +
    Sub<Output = Time> + AutoTraits
);
impl Released<Time> {
    const ZERO: Time = Time::ZERO;
    const MAX: Time = Time::MAX;
    const LONGEST: Time = Time::LONGEST;
    const fn from_nanos(nanos: u64) -> Time { Time::from_nanos(nanos) }
    const fn from_micros(micros: u64) -> Time { Time::from_micros(micros) }
    const fn from_millis(millis: u64) -> Time { Time::from_millis(millis) }
    const fn from_secs(secs: u64) -> Time { Time::from_secs(secs) }
    const fn as_nanos(self) -> u64 { self.0.as_nanos() }
    fn as_millis_f64(self) -> f64 { self.0.as_millis_f64() }
    fn as_secs_f64(self) -> f64 { self.0.as_secs_f64() }
    fn scale(self, factor: f64) -> Time { self.0.scale(factor) }
}
const _: fn(wavetank::sim::Time) -> Time = |same| same;
