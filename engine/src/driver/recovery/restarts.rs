//! One job's restarts, as its restart strategy counts them.

use wavetank_sim::{Stream, Time};

use crate::settings::Restart;

#[derive(Default)]
pub struct Restarts {
    /// When the failures happened that still count.
    failures: Vec<Time>,
}

impl Restarts {
    /// Counts a failure. Returns how long to wait before the restart, or `None` if there is to be none.
    pub fn count_failure(&mut self, strategy: &Restart, now: Time, mut random: Stream) -> Option<Time> {
        match *strategy {
            Restart::FailureRate { interval, .. } => self.failures.retain(|&failure| now - failure <= interval),
            Restart::Exponential { reset_after, .. }
                if self.failures.last().is_some_and(|&last| now - last > reset_after) =>
            {
                self.failures.clear()
            }
            _ => {}
        }
        self.failures.push(now);
        let failures = self.failures.len() as u32;
        match *strategy {
            Restart::PerTask {} => Some(Time::ZERO),
            Restart::None {} | Restart::IfCheckpointed {} => None,
            Restart::FixedDelay { attempts: limit, delay }
            | Restart::FailureRate { max_failures: limit, delay, .. } => (failures <= limit).then_some(delay),
            Restart::Exponential { initial, max, multiplier, jitter, attempts, .. } => {
                let backoff = initial.scale(libm::pow(multiplier, f64::from(failures - 1))).min(max);
                let jittered = backoff.scale(1.0 + jitter * (2.0 * random.unit() - 1.0));
                attempts.is_none_or(|limit| failures <= limit).then_some(jittered.min(max).max(initial))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delays(strategy: Restart, failures: &[u64]) -> Vec<Option<u64>> {
        let mut restarts = Restarts::default();
        let count = |&at| restarts.count_failure(&strategy, Time::from_secs(at), Stream::new(0, "test", ()));
        failures.iter().map(count).map(|delay| Some(delay?.as_secs_f64() as u64)).collect()
    }

    #[test]
    fn a_failure_rate_forgets_old_failures() {
        let strategy =
            Restart::FailureRate { max_failures: 2, interval: Time::from_secs(60), delay: Time::from_secs(1) };
        assert_eq!(delays(strategy, &[0, 50, 100, 105]), [Some(1), Some(1), Some(1), None]);
    }

    #[test]
    fn exponential_delay_grows_to_its_cap_and_starts_over_after_calm() {
        let [initial, max, reset_after] = [1, 5, 100].map(Time::from_secs);
        let strategy =
            Restart::Exponential { initial, max, multiplier: 2.0, reset_after, jitter: 0.0, attempts: Some(4) };
        assert_eq!(delays(strategy.clone(), &[0, 10, 20, 30, 200]), [1, 2, 4, 5, 1].map(Some));
        assert_eq!(delays(strategy, &[0, 10, 20, 30, 40])[4], None);
    }
}
