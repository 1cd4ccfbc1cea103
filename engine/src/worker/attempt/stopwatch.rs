//! Dividing an attempt's lifetime among the times in its metrics.

use wavetank_sim::Time;

use crate::operator::TaskMetrics;

#[derive(Clone, Copy)]
pub enum Activity {
    Fetch,
    Compute,
    Write,
    Commit,
}

pub struct Stopwatch {
    activity: Activity,
    since: Time,
}

impl Stopwatch {
    /// An attempt starts out waiting for input.
    pub fn start(now: Time) -> Stopwatch {
        Stopwatch { activity: Activity::Fetch, since: now }
    }

    /// Adds the time since the last switch to the metric of the activity that ends now.
    pub fn switch_to(&mut self, next: Activity, now: Time, metrics: &mut TaskMetrics) {
        let metric = match self.activity {
            Activity::Fetch => &mut metrics.fetch_time,
            Activity::Compute => &mut metrics.compute_time,
            Activity::Write => &mut metrics.write_time,
            Activity::Commit => &mut metrics.commit_time,
        };
        *metric += now - self.since;
        self.activity = next;
        self.since = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_moment_counts_for_exactly_one_activity() {
        let mut metrics = TaskMetrics::default();
        let mut stopwatch = Stopwatch::start(Time::from_secs(10));
        for (next, now) in
            [(Activity::Compute, 11), (Activity::Fetch, 15), (Activity::Commit, 17), (Activity::Write, 18)]
        {
            stopwatch.switch_to(next, Time::from_secs(now), &mut metrics);
        }
        let times = [metrics.fetch_time, metrics.compute_time, metrics.write_time, metrics.commit_time];
        assert_eq!(times, [3, 4, 0, 1].map(Time::from_secs));
    }
}
