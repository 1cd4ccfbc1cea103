//! The victims and the times that a seed draws for a saved scenario never move.

use crate::compile::compile;
use crate::spec::format::FaultKind;
use crate::spec::load;

/// Each of these faults draws its victim, its times, or both.
const SAVED: &str = r#"
    seed = 7
    cluster = { workers = 50 }
    job = [{ vertex = [{ parallelism = 4, duration = "10s" }] }]

    [[fault]]
    kind = "pause"
    at = "1s"
    for = "1ms"

    [[fault]]
    kind = "disk-full"
    at = "2s"
    for = "1ms"

    [[fault]]
    kind = "slow"
    rate = "1/m"
    times = 3
    for = "1ms"
"#;

/// Returns each firing of the saved faults as its kind, its time in milliseconds and its worker.
fn firings(text: &str) -> Vec<(FaultKind, u64, u32)> {
    let scenario = load::from_text("saved", text).unwrap();
    let run = compile(&scenario).unwrap().run(&scenario, |_| {}).unwrap();
    assert!(run.unfired.is_empty());
    let saved = run.strikes.iter().filter(|(_, fired)| fired.kind != FaultKind::Partition);
    saved.map(|(at, fired)| (fired.kind, at.as_nanos() / 1_000_000, fired.victim.worker.unwrap().0)).collect()
}

#[test]
fn a_saved_scenario_hits_what_it_hit_in_the_first_release() {
    use FaultKind::*;
    assert_eq!(
        firings(SAVED),
        [(Pause, 1000, 3), (Slow, 1372, 16), (DiskFull, 2000, 6), (Slow, 2249, 42), (Slow, 2601, 48)]
    );
}

#[test]
fn faults_of_another_kind_move_no_victim() {
    let others = r#"
        [[fault]]
        kind = "partition"
        at = "1s"
        for = "1ms"

        [[fault]]
        kind = "partition"
        rate = "1/m"
        for = "1ms"

        [[fault]]"#;
    assert_eq!(firings(&SAVED.replacen("[[fault]]", others, 1)), firings(SAVED));
}
