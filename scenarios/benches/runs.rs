//! Whole runs, with every check on. Compare the figures with each other, not across machines.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use wavetank_scenarios::{Explore, Scenario};

fn bench_run(criterion: &mut Criterion, name: &str, scenario: Scenario) {
    let model = scenario.model().expect("the scenario is valid");
    let mut group = criterion.benchmark_group("run");
    group.sample_size(20).throughput(Throughput::Elements(model.setup.graph.task_count() as u64));
    group.bench_function(name, |bencher| {
        bencher.iter(|| assert!(model.run(&scenario, |_| {}).is_ok_and(|run| run.passed())))
    });
}

fn runs(criterion: &mut Criterion) {
    let parse = |text| Scenario::parse(text).expect("the scenario is valid");
    bench_run(criterion, "wordcount", Scenario::bundled("wordcount").expect("it is bundled"));
    bench_run(
        criterion,
        "scheduler",
        parse(
            "cluster = { workers = 100, slots = 4 }\n[[job]]\nvertex = [{ parallelism = 10000, duration = '10ms..100ms' }]",
        ),
    );
    let shuffle = "cluster = { workers = 100, slots = 4 }
        [[job]]
        vertex = [{ name = 'map', parallelism = 1000 }, { name = 'reduce', parallelism = 1000 }]
        edge = [{ from = 'map', to = 'reduce' }]";
    bench_run(criterion, "shuffle", parse(shuffle));
}

fn exploration(criterion: &mut Criterion) {
    let explore = Explore::new(Scenario::bundled("random").expect("it is bundled")).seeds(0..200).threads(1);
    let mut group = criterion.benchmark_group("explore");
    group.sample_size(10).throughput(Throughput::Elements(200));
    group.bench_function("random", |bencher| {
        bencher.iter(|| assert!(explore.run().is_ok_and(|found| found.failures.is_empty())))
    });
}

criterion_group!(benches, runs, exploration);
criterion_main!(benches);
