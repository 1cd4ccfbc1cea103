//! Part of `live`: a stream's checkpoints come neither sooner nor later than its settings say.

use std::collections::BTreeMap;

use wavetank_engine::history::Claim;
use wavetank_engine::ids::JobId;
use wavetank_sim::Time;

use super::World;
use crate::describe;
use crate::history::event::{Event, What};

#[derive(Default)]
struct Clock {
    under_way: u32,
    earliest: Time,
    /// The last launch of a task, or start or end of a checkpoint. Any of them may put the next one off.
    stirred: Time,
}

#[derive(Default)]
pub(super) struct Pace {
    streams: BTreeMap<JobId, Clock>,
}

impl Pace {
    pub fn observe(&mut self, event: &Event, world: &World) -> Result<(), String> {
        let graph = &world.setup.graph;
        match event.what {
            What::Claim(Claim::JobSubmitted { job }) if graph.jobs[job].stream.is_some() => {
                self.streams.insert(job, Clock::default());
            }
            What::Claim(Claim::TaskLaunched { who, .. })
                if let Some(clock) = self.streams.get_mut(&graph.vertex(who.task).job) =>
            {
                clock.stirred = event.at
            }
            What::Claim(Claim::CheckpointCompleted { job, .. } | Claim::CheckpointAborted { job, .. })
                if let (Some(clock), Some(settings)) = (self.streams.get_mut(&job), &graph.jobs[job].stream) =>
            {
                clock.earliest = clock.earliest.max(event.at + settings.min_pause);
                (clock.under_way, clock.stirred) = (clock.under_way - 1, event.at);
            }
            What::Claim(Claim::CheckpointTriggered { job, checkpoint, closing }) => {
                let name = &graph.jobs[job].name;
                let blame = |wrong| format!("checkpoint {checkpoint} of job {name} {wrong}");
                return self.trigger(job, closing, event.at, world).map_err(blame);
            }
            _ => {}
        }
        Ok(())
    }

    fn trigger(&mut self, job: JobId, is_closing: bool, now: Time, world: &World) -> Result<(), String> {
        let (Some(clock), Some(settings)) = (self.streams.get_mut(&job), &world.setup.graph.jobs[job].stream) else {
            return Err("is triggered in no running stream".into());
        };
        let has_room = clock.under_way < settings.max_concurrent;
        if let Some(interval) = settings.interval.filter(|_| clock.under_way == 0 && !world.past.has_paused_driver)
            && let due = clock.stirred + settings.restore_time + interval.max(settings.min_pause)
            && due < now
        {
            return Err(format!("is the first since one was due at {}", describe::time(due)));
        }
        (clock.under_way, clock.stirred) = (clock.under_way + 1, now);
        match settings.interval {
            _ if is_closing => {}
            None => return Err("is triggered though the job has no interval".into()),
            _ if !has_room => return Err("is one more than `max_concurrent` allows".into()),
            _ if now < clock.earliest => return Err(format!("is not due until {}", describe::time(clock.earliest))),
            Some(interval) => clock.earliest = now + interval,
        }
        Ok(())
    }
}
