//! Every engine setting, and the network, the disks and the store.

use strum::VariantArray;
use wavetank_engine::Part;
use wavetank_engine::settings::{Commit, Release, Repartition, Restart, Scheduling, Settings, ShuffleFiles};
use wavetank_sim::{Distribution, Stream, Time};

use super::Theme;
use crate::explore::sample::Dice;
use crate::spec::scenario::Scenario;

pub(super) fn draw(Scenario { engine, network, disk, store, .. }: &mut Scenario, theme: Theme, dice: &mut Stream) {
    let up_to = |dice: &mut Stream, choices| Distribution::uniform(Time::from_micros(200), dice.millis(choices));
    network.latency = up_to(dice, &[1, 1, 5, 20]);
    network.timeout = dice.millis(&[50, 200, 1000]);
    disk.latency = dice.one_of(&[disk.latency, Time::from_millis(5), Time::from_millis(40)]);
    store.latency = up_to(dice, &[5, 5, 50, 300]);
    store.timeout = dice.millis(&[100, 1000]);

    draw_scheduling(engine, dice);
    draw_recovery(engine, dice);
    engine.heartbeat_interval = dice.millis(&[100, 250, 500]);
    engine.heartbeat_timeout = engine.heartbeat_interval * dice.between(2, 4);
    engine.resend_after = dice.millis(&[50, 200]);
    engine.shuffle_files = dice.one_of(ShuffleFiles::VARIANTS);
    engine.shuffle_service = dice.chance(0.5);
    engine.fetch_retries = dice.one_of(&[0, 0, 1, 3]);
    engine.fetch_retry_wait = dice.millis(&[20, 200]);
    engine.release = dice.one_of(&[Release::JobEnd, Release::JobEnd, Release::Consumed]);
    engine.credits = dice.between(1, 3);
    engine.repartition = dice.one_of(Repartition::VARIANTS);
    engine.commit = dice.one_of(Commit::VARIANTS);
    if theme == Theme::Zombies {
        (engine.failover, engine.restart) = ("lineage".into(), Restart::PerTask {});
        engine.resubmit_delay = dice.millis(&[0, 10, 10, 50, 500]);
        engine.heartbeat_timeout = engine.heartbeat_timeout * dice.one_of(&[1, 10]);
    }
}

fn draw_scheduling(engine: &mut Settings, dice: &mut Stream) {
    engine.scheduling = dice.one_of(&[Scheduling::Region, Scheduling::Region, Scheduling::Lazy]);
    engine.share_slots = dice.chance(0.2);
    engine.placement = dice.one_of(&["spread", "spread", "pack", "random"]).into();
    engine.job_order = dice.one_of(&["fifo", "fair"]).into();
    if dice.chance(0.3) {
        engine.speculation = Part::named("spark")
            .with("quantile", dice.one_of(&[0.25, 0.75]))
            .with("multiplier", dice.one_of(&[1.0, 1.5]));
        engine.speculation_interval = dice.millis(&[30, 100]);
    }
    engine.locality_wait = dice.millis(&[0, 50, 300]);
    engine.reduce_locality = dice.chance(0.15);
    engine.local_execution = dice.chance(0.1);
    engine.slot_timeout = dice.millis(&[2000, 4000]);
}

fn draw_recovery(engine: &mut Settings, dice: &mut Stream) {
    engine.failover = dice.one_of(&["lineage", "lineage", "lineage", "region", "region", "full"]).into();
    let delay = dice.millis(&[0, 50, 300]);
    engine.restart = match dice.below(20) {
        0 => dice.one_of(&[Restart::None {}, Restart::IfCheckpointed {}]),
        1..=3 => Restart::FixedDelay { attempts: dice.between(1, 6), delay },
        4 => Restart::FailureRate { max_failures: dice.between(1, 4), interval: dice.millis(&[1000, 60_000]), delay },
        5 | 6 => {
            let (initial, max, reset_after) =
                (Time::from_millis(20), Time::from_millis(500), dice.millis(&[2000, 60_000]));
            Restart::Exponential {
                initial,
                max,
                multiplier: 2.0,
                reset_after,
                jitter: 0.1,
                attempts: dice.maybe(0.5, |dice| dice.between(2, 6)),
            }
        }
        _ => Restart::PerTask {},
    };
    engine.max_task_failures = dice.one_of(&[1, 2, 4, 4, 4, 4, 4, 8]);
    engine.max_stage_attempts = dice.one_of(&[1, 2, 4, 4, 4, 4, 4, 8]);
    engine.resubmit_delay = dice.millis(&[0, 10, 50, 200, 500]);
    if dice.chance(0.2) {
        let exclusion = &mut engine.exclusion;
        exclusion.enabled = true;
        exclusion.task_attempts_per_worker = dice.one_of(&[1, 1, 2]);
        exclusion.task_attempts_per_host = dice.between(1, 3);
        exclusion.failed_tasks_per_worker = dice.between(1, 2);
        exclusion.failed_workers_per_host = dice.between(1, 2);
        exclusion.timeout = dice.millis(&[500, 3_600_000]);
        exclusion.unschedulable_timeout = Time::from_secs(1);
    }
}
