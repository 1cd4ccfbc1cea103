use std::collections::BTreeMap;

use wavetank::Scenario;

use crate::support::{Desk, Seen, bundled, observe, text};

#[test]
fn a_seed_gives_one_digest_in_one_process_and_across_processes() {
    for seed in [0, 7, u64::MAX] {
        for name in ["wordcount", "random"] {
            let mut scenario = Scenario::bundled(name).unwrap();
            scenario.seed = seed;
            let digest = || format!("{:016x}", scenario.run().unwrap().digest);
            assert_eq!(digest(), digest());
            assert_eq!(Desk::new().run(&format!("run {name} --seed {seed} --json")).json()["digest"], digest());
        }
    }
}

#[test]
fn another_seed_gives_another_run() {
    assert_ne!(bundled("wordcount", &["seed=1"]).run.digest, bundled("wordcount", &["seed=2"]).run.digest);
}

#[test]
fn removing_a_fault_leaves_the_drawn_durations() {
    let durations = |seen: Seen| {
        seen.events("task-started")
            .map(|start| (text(&start["task"]).to_string(), start["work"].clone()))
            .collect::<BTreeMap<_, _>>()
    };
    let with_all = durations(bundled("wordcount", &[]));
    assert_ne!(with_all["split#0"], with_all["split#1"]);
    for removed in 0..2 {
        let mut scenario = Scenario::bundled("wordcount").unwrap();
        scenario.faults.remove(removed);
        scenario.expect = Default::default();
        assert_eq!(durations(observe(&scenario)), with_all);
    }
}
