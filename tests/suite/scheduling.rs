//! Each setting and constraint changes the outcome or the timing.

use wavetank::Scenario;
use wavetank::format::Outcome;
use wavetank::library::BUNDLED;

use crate::support::{Seen, at, bundled, observe, parse, seconds, vary};

#[test]
fn every_bundled_scenario_meets_its_own_expectations_on_any_seed() {
    for bundled in BUNDLED {
        let mut scenario = Scenario::bundled(bundled.name).unwrap();
        assert!(bundled.name == "random" || scenario.expect != Default::default(), "{} expects nothing", bundled.name);
        for seed in 0..20 {
            scenario.seed = seed;
            let run = scenario.run().unwrap();
            assert!(run.passed(), "{} with seed {seed}: {:?}", bundled.name, run.violations);
        }
    }
}

#[test]
fn grahams_instance_ends_at_12_on_three_slots_and_15_on_four() {
    let end = |workers| bundled("graham", &[workers]).run.virtual_time.as_secs_f64();
    assert_eq!([end("cluster.workers=3"), end("cluster.workers=4")], [12.0, 15.0]);
}

#[test]
fn pools_weights_and_priorities_order_jobs() {
    let query_ends = |settings| seconds(bundled("fair-pools", settings).run.jobs[1].end.unwrap());
    assert_eq!(query_ends(&[]), 4.0);
    assert_eq!(query_ends(&["pool.0={ name = 'interactive', weight = 100 }"]), 4.0);
    assert_eq!(query_ends(&["pool.0={ name = 'default', weight = 3 }"]), 6.0);
    assert_eq!(query_ends(&["engine.job_order=fifo"]), 11.0);
    assert_eq!(query_ends(&["engine.job_order=fifo", "job.query.priority=-1"]), 3.0);
}

#[test]
fn slot_sharing_decides_whether_a_pipeline_fits() {
    assert_eq!(bundled("slot-sharing", &[]).run.jobs[0].outcome(), Outcome::Succeeded);
    let unshared = bundled("slot-sharing", &["engine.share_slots=false"]);
    let reason = &unshared.first("job-ended")["outcome"]["failed"];
    assert!(reason["reason"] == "cannot-fit" && reason["needs"] == 12 && reason["has"] == 4);
}

#[test]
fn co_location_keeps_tasks_together_across_a_restart_and_so_off_the_network() {
    let apart = parse(
        "cluster = { workers = 4, slots = 1 }\nnetwork.bandwidth = '100MB/s'\nengine = { preset = 'flink', restart = 'fixed-delay' }
        fault = [{ kind = 'crash', at = '50ms', worker = 0, restart_after = '1s' }]
        [[job]]
        vertex = [{ name = 'wide', parallelism = 4 }, { name = 'head', parallelism = 2, output_size = '1GB' }, { name = 'tail', parallelism = 2 }]
        edge = [{ from = 'wide', to = 'head', pattern = 'pointwise', exchange = 'pipelined' }, { from = 'head', to = 'tail', exchange = 'pipelined' }]",
    );
    let workers = |seen: &Seen, task: &str| {
        seen.events("task-launched")
            .filter(|launch| launch["task"] == task)
            .map(|launch| launch["worker"].clone())
            .collect::<Vec<_>>()
    };
    let (together, apart) = (observe(&vary(&apart, &["job.0.vertex.tail.co_located_with=head"])), observe(&apart));
    assert!(workers(&together, "head#1").len() == 2 && workers(&together, "head#1") == workers(&together, "tail#1"));
    assert_ne!(workers(&apart, "head#1"), workers(&apart, "tail#1"));
    assert!(together.seconds() + 2.0 < apart.seconds(), "{} {}", together.seconds(), apart.seconds());
}

#[test]
fn any_starts_earlier_than_all_and_yields_when_slots_are_short() {
    assert_eq!(bundled("input-constraint", &[]).seconds(), 6.0);
    assert_eq!(bundled("input-constraint", &["job.0.vertex.join.input_constraint=all"]).seconds(), 8.0);
    let settings = [
        "cluster={ workers = 1, slots = 1 }",
        "job.0.vertex=[{ name = 'small' }, { name = 'join' }, { name = 'large' }]",
    ];
    assert_eq!(bundled("input-constraint", &settings).first("task-yielded")["task"], "join#0");
}

#[test]
fn the_grant_sets_the_speed_and_the_minimum_is_never_undercut() {
    let on = |cpu| bundled("resources", &[cpu]);
    assert_eq!(
        [on("cluster.cpu=4").seconds(), on("cluster.cpu=3").seconds(), on("cluster.cpu=1").seconds()],
        [1.0, 2.0, 4.0]
    );
    assert_eq!(on("cluster.cpu=0.5").reason(), "cannot-fit");
    let memory = [
        "cluster={ workers = 1, memory = '1GB' }",
        "job.0.vertex.0.min_resources={ memory = '1GB' }",
        "job.0.vertex.0.preferred_resources={ memory = '3GB' }",
    ];
    assert_eq!(bundled("resources", &memory).seconds(), 6.0);
}

#[test]
fn back_pressure_stalls_the_producer_by_its_credits() {
    assert_eq!(bundled("back-pressure", &[]).seconds(), 18.6);
    assert_eq!(bundled("back-pressure", &["engine.credits=10"]).seconds(), 14.6);
    assert_eq!(bundled("back-pressure", &["job.0.edge.0.exchange=pipelined"]).seconds(), 11.0);
}

#[test]
fn local_splits_save_the_download() {
    let (spread, lopsided) = (
        bundled("input-splits", &["fault=[]"]),
        bundled("input-splits", &["fault=[]", "job.0.vertex.0.preferred_hosts=[0]"]),
    );
    assert_eq!((spread.run.counts.remote_reads, spread.seconds()), (0, 4.0));
    assert!(lopsided.run.counts.remote_reads > 0 && lopsided.seconds() >= 5.0);
}

#[test]
fn a_persistent_output_stays_until_it_is_released_or_lost() {
    let recomputed = |settings| bundled("persistent-result", settings).run.counts.recomputed_tasks;
    assert_eq!([recomputed(&[]), recomputed(&["job.second.release=[]"])], [4, 0]);
    let cut_off = "fault=[{ kind = 'partition', worker = 1, on = { event = 'job-ended' }, for = '200s' }]";
    assert_eq!(recomputed(&["job.second.release=[]", "job.second.gap=300s", cut_off]), 1);
}

#[test]
fn consumed_outputs_are_freed_early_and_must_then_be_made_again() {
    let chain = parse(
        "fault = [{ kind = 'lose-output', on = { event = 'vertex-completed', vertex = 'b' }, task = 'b#0' }]\n[[job]]
        vertex = [{ name = 'a', preferred_workers = [3] }, { name = 'b' }, { name = 'c' }]\nedge = [{ from = 'a', to = 'b' }, { from = 'b', to = 'c' }]",
    );
    let recomputed = |release| observe(&vary(&chain, &[release])).run.counts.recomputed_tasks;
    assert_eq!([recomputed("engine.release=job-end"), recomputed("engine.release=consumed")], [1, 2]);
}

#[test]
fn region_failover_restarts_less_than_full() {
    let (region, full) = (bundled("region-failover", &[]), bundled("region-failover", &["engine.failover=full"]));
    assert_eq!([region.run.counts.task_attempts, full.run.counts.task_attempts], [10, 16]);
    assert!(region.seconds() + 2.0 < full.seconds());
}

#[test]
fn restart_strategies_wait_and_give_up_as_they_say() {
    let fails = "fault.0={ kind = 'task-error', on = { event = 'task-started', task = 'write#2' }, times = 3 }";
    let restarts = |strategy| {
        let seen = bundled("region-failover", &[fails, strategy]);
        let starts: Vec<f64> =
            seen.events("task-launched").filter(|launch| launch["task"] == "write#2").map(at).collect();
        (
            starts.windows(2).map(|pair| ((pair[1] - pair[0]) / 1000.0).round() as u32).collect::<Vec<_>>(),
            seen.run.jobs[0].outcome(),
        )
    };
    assert_eq!(restarts("engine.restart=none"), (vec![], Outcome::Failed));
    assert_eq!(
        restarts("engine.restart={ name = 'fixed-delay', attempts = 2, delay = '5s' }"),
        (vec![5, 5], Outcome::Failed)
    );
    assert_eq!(
        restarts("engine.restart={ name = 'failure-rate', interval = '3s', delay = '4s' }"),
        (vec![4, 4, 4], Outcome::Succeeded)
    );
    assert_eq!(
        restarts("engine.restart={ name = 'failure-rate', interval = '5s', delay = '4s' }"),
        (vec![4], Outcome::Failed)
    );
    assert_eq!(
        restarts("engine.restart={ name = 'exponential', multiplier = 3, jitter = 0 }"),
        (vec![1, 3, 9], Outcome::Succeeded)
    );
}

#[test]
fn exclusion_saves_a_job_from_a_bad_worker_and_fails_one_that_has_no_other() {
    assert_eq!(bundled("exclusion", &["engine.exclusion=false"]).reason(), "task-failures");
    assert_eq!(bundled("exclusion", &["cluster.workers=1"]).reason(), "excluded-everywhere");
    assert!(bundled("exclusion", &[]).events("worker-excluded").any(|event| event.get("vertex").is_none()));
}

#[test]
fn placement_and_reduce_locality_choose_the_worker() {
    let job = parse(
        "[[job]]\nvertex = [{ name = 'map', parallelism = 2, preferred_workers = [3] }, { name = 'reduce', parallelism = 2 }]\nedge = [{ from = 'map', to = 'reduce' }]",
    );
    let workers = |setting| {
        observe(&vary(&job, &[setting]))
            .events("task-launched")
            .map(|launch| launch["worker"].as_u64().unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(workers("engine.placement=spread"), [3, 3, 0, 1]);
    assert_eq!(workers("engine.placement=pack"), [3, 3, 0, 0]);
    assert_eq!(workers("engine.reduce_locality=true"), [3, 3, 3, 3]);
}

#[test]
fn a_task_settles_for_its_rack_before_any_other() {
    let seen = bundled(
        "delay-scheduling",
        &[
            "cluster={ workers = 4, slots = 1, racks = 2 }",
            "job.0.vertex.0.parallelism=3",
            "job.0.vertex.0.duration=9s",
        ],
    );
    let launches: Vec<_> =
        seen.events("task-launched").map(|launch| (at(launch), launch["locality"].as_str().unwrap())).collect();
    assert_eq!(launches, [(0.0, "host"), (3000.0, "rack"), (6000.0, "any")]);
}

#[test]
fn a_worker_that_joins_late_is_used_from_then_on() {
    let seen = observe(&parse(
        "cluster = { slots = 1, group = [{ join_at = '1h', speed = 2 }] }\n[[job]]\nvertex = [{ duration = '10s' }]",
    ));
    assert_eq!(seen.seconds(), 3605.0);
}
