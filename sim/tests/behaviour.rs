//! The simulator used alone, through its public API.

use wavetank_sim::*;

struct Plain;

impl Protocol for Plain {
    type Message = u32;
    type Token = u32;
    type Path = &'static str;
    type Hold = &'static str;
    type Claim = ();
}

const A: NodeId = NodeId(0);
const B: NodeId = NodeId(1);
const C: NodeId = NodeId(2);
const MS: Time = Time::from_millis(1);

/// Three processes on three hosts; `C` is in a rack of its own.
fn cluster(adjust: impl FnOnce(&mut Config)) -> Simulation<Plain> {
    let mut config = Config::default();
    config.network.latency = Distribution::constant(MS);
    adjust(&mut config);
    let mut sim = Simulation::new(3, config);
    for rack in [0, 0, 1] {
        let host = sim.add_host(rack);
        let node = sim.add_process(host);
        sim.start(node);
    }
    inputs(&mut sim);
    sim
}

/// Runs until nothing is left, and describes each input as `time node what`.
fn inputs(sim: &mut Simulation<Plain>) -> Vec<String> {
    let mut seen = Vec::new();
    while let Some((node, input)) = sim.step() {
        let what = match input {
            Input::Message { message, .. } => format!("message {message}"),
            Input::Data { message, .. } => format!("data {message}"),
            Input::Timer(token) => format!("timer {token}"),
            Input::Disk(_, result) => format!("{result:?}"),
            Input::Store(_, result) => format!("{result:?}"),
            Input::Gathered(_, result) => format!("{result:?}"),
            Input::Broken(_) => "broken".into(),
            Input::Disconnected(..) => "disconnected".into(),
            _ => "started".into(),
        };
        seen.push(format!("{} {} {what}", sim.now(), node.0));
    }
    seen
}

fn append(sim: &mut Simulation<Plain>, bytes: &[u8]) {
    let op = DiskOp::Append { path: "f", bytes: bytes.to_vec(), size: bytes.len() as u64 };
    sim.context(A).disk_op(op, Some(0));
}

fn file(sim: &Simulation<Plain>, path: &'static str) -> Option<Vec<u8>> {
    sim.disk(HostId(0)).read(&path).map(<[u8]>::to_vec)
}

#[test]
fn ties_break_in_the_order_of_scheduling() {
    let mut sim = cluster(|_| ());
    for (delay, token) in [(MS * 2, 1), (MS, 2), (MS, 3)] {
        sim.context(A).set_timer(delay, token);
    }
    assert_eq!(inputs(&mut sim), ["1ms 0 timer 2", "1ms 0 timer 3", "2ms 0 timer 1"]);
}

#[test]
fn a_crash_drops_timers_and_holds_and_tells_watchers() {
    let mut sim = cluster(|_| ());
    sim.context(A).set_timer(MS * 5, 1);
    sim.context(A).acquire("slot", 1);
    sim.context(B).watch(A);
    sim.crash(A);
    sim.start(A);
    assert_eq!(inputs(&mut sim), ["0s 0 started", "1ms 1 disconnected"]);
    assert_eq!((sim.context(A).incarnation(), sim.holds(A).count()), (Incarnation(1), 0));
}

#[test]
fn pauses_and_slowdowns_stretch_work_already_begun() {
    let mut sim = cluster(|_| ());
    sim.context(A).work(MS * 10, 1);
    sim.advance_to(MS * 4);
    sim.pause(A);
    sim.advance_to(MS * 100);
    sim.slow(A, 3.0);
    sim.resume(A);
    assert_eq!(inputs(&mut sim), ["118ms 0 timer 1"]);
}

#[test]
fn a_one_way_partition_lets_the_other_way_through() {
    let mut sim = cluster(|_| ());
    let cut = sim.impose(Condition::Partition { from: Hosts::Only(vec![HostId(0)]), to: Hosts::AllBut(vec![]) }, 0);
    sim.context(A).send(B, 1);
    sim.context(B).send(A, 2);
    assert_eq!(inputs(&mut sim), ["1ms 0 message 2"]);
    sim.lift(cut);
    sim.context(A).send(B, 3);
    assert_eq!(inputs(&mut sim), ["2ms 1 message 3"]);
}

#[test]
fn messages_are_dropped_doubled_and_delayed() {
    let cases: [(_, &[&str]); 3] = [
        (Disturbance::Drop, &[]),
        (Disturbance::Duplicate, &["1ms 1 message 7", "2ms 1 message 7"]),
        (Disturbance::Delay(MS * 9), &["10ms 1 message 7"]),
    ];
    for (mishap, expected) in cases {
        let mut sim = cluster(|_| ());
        sim.context(A).send(B, 7);
        let hosts = Hosts::AllBut(vec![]);
        sim.impose(Condition::Unreliable { hosts, traffic: Traffic::Messages, mishap, probability: 1.0 }, 0);
        assert_eq!(inputs(&mut sim), expected);
    }
}

#[test]
fn transfers_share_cards_and_uplinks() {
    let mut sim = cluster(|config| {
        config.network.bandwidth = Bandwidth::megabytes_per_second(10);
        config.network.rack_bandwidth = Bandwidth::megabytes_per_second(1);
        config.network.cross_rack_latency = MS;
    });
    for (message, peer) in [(1, B), (2, B), (3, C)] {
        let channel = sim.context(A).connect(peer);
        sim.context(A).transfer(channel, message, 1_000_000);
    }
    assert_eq!(inputs(&mut sim), ["101ms 1 data 1", "201ms 1 data 2", "1002ms 2 data 3"]);
}

#[test]
fn a_channel_keeps_its_order_or_breaks() {
    let mut sim = cluster(|config| config.network.latency = Distribution::uniform(MS, MS * 50));
    let channel = sim.context(A).connect(B);
    (0..20).for_each(|message| sim.context(A).transfer(channel, message, 1));
    let seen = inputs(&mut sim);
    assert!(seen.len() == 20 && seen.iter().zip(0..).all(|(line, n)| line.ends_with(&format!("data {n}"))));

    sim.context(A).transfer(channel, 20, 1);
    sim.crash(B);
    assert!(matches!(&inputs(&mut sim)[..], [only] if only.ends_with("0 broken")));
}

#[test]
fn a_gather_names_a_peer_that_restarted() {
    let mut sim = cluster(|_| ());
    sim.crash(C);
    sim.start(C);
    for incarnation in [None, Some(Incarnation(0))] {
        sim.context(A).gather([B, C].map(|node| Peer { node, incarnation }).into(), 0, 0);
    }
    assert_eq!(inputs(&mut sim)[1..], ["1ms 0 Ok(())", "2ms 0 Err(NodeId(2))"]);
}

#[test]
fn a_crash_keeps_what_was_synced_and_a_torn_prefix_of_the_rest() {
    let mut sim = cluster(|_| ());
    append(&mut sim, b"safe|");
    sim.context(A).disk_op(DiskOp::Sync("f"), None);
    inputs(&mut sim);
    append(&mut sim, b"a long tail that was never synced");
    sim.crash(A);
    inputs(&mut sim);
    let kept = file(&sim, "f").unwrap();
    assert!(b"safe|a long tail that was never synce".starts_with(&kept) && kept.len() > 5, "{kept:?}");
}

#[test]
fn disks_fill_up_and_truncation_frees_them() {
    let mut sim = cluster(|config| {
        config.disk.capacity = Size(6);
        config.disk.bandwidth = Bandwidth::UNLIMITED;
    });
    append(&mut sim, b"abcd");
    append(&mut sim, b"efgh");
    assert_eq!(inputs(&mut sim), ["100us 0 Ok(())", "200us 0 Err(Full)"]);
    assert_eq!(file(&sim, "f").unwrap(), b"abcdef");

    sim.context(A).disk_op(DiskOp::Truncate { path: "f", length: 1 }, None);
    append(&mut sim, b"wxyz");
    sim.context(A).disk_op(DiskOp::Rename { from: "f", to: "g" }, None);
    inputs(&mut sim);
    assert_eq!((file(&sim, "f"), file(&sim, "g")), (None, Some(b"awxyz".to_vec())));
    assert!(sim.corrupt_file(A, &"g") && file(&sim, "g").unwrap() != b"awxyz");
}

#[test]
fn the_store_applies_an_operation_whose_reply_is_lost() {
    let mut sim = cluster(|config| config.store.latency = Distribution::constant(MS));
    let hosts = Hosts::AllBut(vec![]);
    sim.impose(
        Condition::Unreliable { hosts, traffic: Traffic::Store, mishap: Disturbance::Drop, probability: 1.0 },
        0,
    );
    sim.context(A).store_op(StoreOp::Put { key: "k".into(), bytes: vec![1], origin: 0 }, 0);
    assert_eq!(inputs(&mut sim), ["1001ms 0 Err(TimedOut)"]);
    assert_eq!(sim.store().get("k").unwrap().bytes, [1]);
}
