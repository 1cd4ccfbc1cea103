//! Each kind of fault has its effect, by time and by event.

use wavetank::format::Outcome;

use crate::support::{Seen, at, observe, parse, vary};

fn under(faults: &str, settings: &[&str]) -> Seen {
    let scenario = parse(&format!(
        "cluster = {{ workers = 2, slots = 1 }}\nstore.latency = '1ms'\nfault = [{faults}]\n[[job]]\nedge = [{{ from = 'map', to = 'reduce' }}]
        vertex = [{{ name = 'map', parallelism = 2, duration = '1s' }}, {{ name = 'reduce', parallelism = 2, duration = '1s', sink = 'files' }}]"
    ));
    let seen = observe(&vary(&scenario, settings));
    assert!(seen.run.unfired.is_empty());
    seen
}

#[test]
fn a_crashed_worker_is_noticed_at_once_and_a_crashed_host_by_its_silence() {
    let noticed = |scope| {
        at(under(&format!("{{ kind = 'crash', at = '500ms', worker = 1, scope = '{scope}' }}"), &[])
            .first("worker-lost"))
        .round()
    };
    assert!(noticed("worker") < 510.0);
    assert_eq!(noticed("host"), 130_000.0);
}

#[test]
fn pause_and_slow_stretch_the_work() {
    assert_eq!(under("", &[]).seconds(), 2.0);
    assert_eq!(under("{ kind = 'pause', at = '500ms', for = '3s' }", &[]).seconds(), 5.0);
    assert_eq!(under("{ kind = 'slow', at = '500ms', worker = 0, factor = 2, for = '1s' }", &[]).seconds(), 2.5);
    assert_eq!(under("{ kind = 'pause', at = '500ms', worker = 0, for = '3s' }, { kind = 'pause', at = '1s', worker = 0, for = '1s' }", &[]).seconds(), 5.0);
}

#[test]
fn a_decommissioned_worker_gets_nothing_new_and_its_loss_is_not_counted() {
    let seen =
        under("{ kind = 'decommission', at = '500ms', worker = 1, notice = '200ms' }", &["engine.max_task_failures=1"]);
    assert!(seen.first("task-failed")["counted"] == false && seen.run.jobs[0].outcome() == Outcome::Succeeded);
    let seen = under("{ kind = 'decommission', at = '500ms', worker = 1 }", &[]);
    assert!(
        seen.run.counts.task_attempts == 4
            && seen.events("task-launched").filter(|launch| launch["worker"] == 1).count() == 1
    );
}

#[test]
fn torn_and_damaged_files_are_made_again_in_every_layout() {
    for layout in ["per-attempt", "per-partition", "consolidated"] {
        let layout = [&*format!("engine.shuffle_files={layout}")];
        assert_eq!(under("{ kind = 'partial-write', at = '0s' }", &layout).run.counts.reverted_writes, 1);
        assert_eq!(
            under("{ kind = 'crash', on = { event = 'shuffle-write' } }", &layout).events("file-torn").count(),
            1
        );
        for (kind, problem) in [("corrupt", "corrupt"), ("lose-output", "missing")] {
            let seen =
                under(&format!("{{ kind = '{kind}', on = {{ event = 'task-finished', task = 'map#1' }} }}"), &layout);
            assert!(
                seen.first("fetch-failed")["failure"]["problem"] == problem && seen.run.counts.recomputed_tasks == 1
            );
        }
    }
}

#[test]
fn a_disk_that_is_too_small_fails_the_job() {
    assert_eq!(under("", &["disk.capacity=1MB", "job.0.vertex.map.output_size=2MB"]).reason(), "task-failures");
}

#[test]
fn a_lasting_partition_between_workers_ends_at_the_limit_on_stage_attempts() {
    let seen = under(
        "{ kind = 'partition', at = '0s', worker = 1, peers = 'workers', direction = 'out' }",
        &["engine.max_stage_attempts=2"],
    );
    assert!(seen.reason() == "stage-attempts" && seen.run.counts.lost_workers == 0);
    let seen = under("{ kind = 'partition', at = '0s', worker = 1, peers = 'workers', for = '3s' }", &[]);
    assert!(seen.run.probe("fetch-retried") > 0 && seen.run.counts.task_failures == 0);
}

#[test]
fn lost_doubled_and_late_messages_cost_time_but_no_attempt() {
    for (fault, least) in [("kind = 'drop'", 3.0), ("kind = 'duplicate'", 2.0), ("kind = 'delay', by = '300ms'", 3.0)] {
        let seen = under(&format!("{{ {fault}, at = '0s' }}"), &[]);
        assert!(
            seen.events("message-disturbed").count() > 0
                && seen.run.counts.task_attempts == 4
                && seen.seconds() >= least,
            "{fault}"
        );
    }
}

#[test]
fn a_store_operation_can_succeed_while_its_reply_is_lost() {
    let seen = under(
        "{ kind = 'drop', traffic = 'store', probability = 1, on = { event = 'commit-started' }, for = '100ms' }",
        &[],
    );
    assert!(seen.run.probe("store-reply-recovered") == 1 && seen.run.counts.task_failures == 0);
}

#[test]
fn cancellation_kills_the_attempts_and_publishes_nothing() {
    let seen = under("{ kind = 'cancel', at = '1500ms' }", &[]);
    assert_eq!(
        (seen.run.jobs[0].outcome(), seen.run.counts.killed_attempts, seen.run.jobs[0].records().count()),
        (Outcome::Cancelled, 2, 0)
    );
}

#[test]
fn nth_and_times_pick_the_matches() {
    let seen =
        under("{ kind = 'task-error', on = { event = 'task-started', vertex = 'reduce', nth = 2 }, times = 2 }", &[]);
    assert_eq!(
        seen.events("task-failed").map(|failed| failed["attempt"].as_u64().unwrap()).collect::<Vec<_>>(),
        [3, 4]
    );
}
