//! The time that a worker loses before it computes anything, and before it computes each vertex, as a JVM does to
//! class loading and compilation.

use std::collections::BTreeMap;

use wavetank_sim::Time;

use crate::ids::VertexId;

/// Each warm-up begins with the first attempt that needs it, and later attempts wait for the same end.
pub struct WarmUps {
    worker_duration: Time,
    worker_end: Option<Time>,
    vertex_ends: BTreeMap<VertexId, Time>,
}

impl WarmUps {
    pub fn new(worker_duration: Time) -> WarmUps {
        WarmUps { worker_duration, worker_end: None, vertex_ends: BTreeMap::new() }
    }

    /// How long an attempt of the vertex that arrives now has to wait.
    pub fn time_left(&mut self, vertex: VertexId, vertex_duration: Time, now: Time) -> Time {
        let mut end = *self.worker_end.get_or_insert(now + self.worker_duration);
        if vertex_duration > Time::ZERO {
            end = end.max(*self.vertex_ends.entry(vertex).or_insert(now + vertex_duration));
        }
        end.max(now) - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_wait_for_the_later_of_the_two_warm_ups() {
        let seconds = Time::from_secs;
        let mut warm_ups = WarmUps::new(seconds(5));
        assert_eq!(warm_ups.time_left(VertexId(0), seconds(2), seconds(10)), seconds(5));
        assert_eq!(warm_ups.time_left(VertexId(1), seconds(4), seconds(13)), seconds(4));
        assert_eq!(warm_ups.time_left(VertexId(1), seconds(4), seconds(16)), seconds(1));
        assert_eq!(warm_ups.time_left(VertexId(0), seconds(2), seconds(16)), Time::ZERO);
    }
}
