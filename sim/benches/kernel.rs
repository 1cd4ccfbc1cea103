//! The kernel alone: messages bounce between processes through the network model.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use wavetank_sim::{Config, Input, Protocol, Simulation};

const MESSAGES: u64 = 100_000;

struct Echo;

impl Protocol for Echo {
    type Message = ();
    type Token = ();
    type Path = ();
    type Hold = ();
    type Claim = ();
}

fn bounce(pairs: u32) {
    let mut sim = Simulation::<Echo>::new(1, Config::default());
    for _ in 0..pairs {
        let [left, right] = [(); 2].map(|()| {
            let host = sim.add_host(0);
            let node = sim.add_process(host);
            sim.start(node);
            node
        });
        sim.context(left).send(right, ());
    }
    for _ in 0..MESSAGES {
        if let Some((node, Input::Message { from, .. })) = sim.step() {
            sim.context(node).send(from, ());
        }
    }
}

fn kernel(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("kernel");
    group.throughput(Throughput::Elements(MESSAGES));
    for pairs in [4, 1000] {
        group.bench_function(BenchmarkId::new("messages in flight", pairs), |bencher| bencher.iter(|| bounce(pairs)));
    }
}

criterion_group!(benches, kernel);
criterion_main!(benches);
