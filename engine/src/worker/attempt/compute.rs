//! The virtual time that an attempt spends computing. A batch first takes its time here, and then the operators
//! process it in no time.

use wavetank_sim::Time;

use crate::ids::AttemptId;
use crate::message::{Cx, Token};
use crate::worker::batch::Batch;

pub struct Computation {
    attempt: AttemptId,
    /// What the whole task takes on this worker, and what each record adds.
    work: Time,
    per_record: Time,
    batch: Option<Batch>,
    /// It is spending time that belongs to no batch.
    is_paused: bool,
    /// What is added when the present or the next step ends.
    delay: Time,
    is_hung: bool,
    /// The share of the task's work in the batches that it has started.
    started: f64,
}

impl Computation {
    pub fn new(attempt: AttemptId, work: Time, per_record: Time) -> Computation {
        Computation {
            attempt,
            work,
            per_record,
            batch: None,
            is_paused: false,
            delay: Time::ZERO,
            is_hung: false,
            started: 0.0,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.batch.is_some() || self.is_paused
    }

    /// Returns the batch at once if it takes no time. Otherwise [`Token::Computed`] follows.
    pub fn start(&mut self, batch: Batch, cx: &mut Cx) -> Option<Batch> {
        assert!(!self.is_busy(), "an attempt computes one batch at a time");
        let cost = self.work.scale(batch.weight) + self.per_record * batch.records.len() as u32;
        self.started += batch.weight;
        self.batch = Some(batch);
        if cost == Time::ZERO {
            return self.handle_computed(cx);
        }
        cx.work(cost, Token::Computed(self.attempt));
        None
    }

    /// Returns the batch whose time is over, if there is one.
    pub fn handle_computed(&mut self, cx: &mut Cx) -> Option<Batch> {
        if self.is_hung {
            return None;
        }
        if self.delay > Time::ZERO {
            self.pause(self.delay, cx);
            self.delay = Time::ZERO;
            return None;
        }
        self.is_paused = false;
        self.batch.take()
    }

    /// Spends time on something other than records, such as a snapshot.
    pub fn pause(&mut self, duration: Time, cx: &mut Cx) {
        if duration > Time::ZERO {
            self.is_paused = true;
            cx.work(duration, Token::Computed(self.attempt));
        }
    }

    pub fn add_delay(&mut self, delay: Time) {
        self.delay += delay;
    }

    /// From now on no step ends.
    pub fn hang(&mut self) {
        self.is_hung = true;
    }

    /// The share of the task's work that is done, from 0 to 1.
    pub fn progress(&self, cx: &Cx) -> f64 {
        let step = cx.work_left().find(|(token, _)| matches!(token, Token::Computed(id) if *id == self.attempt));
        let left = step.map_or(Time::ZERO, |(_, left)| left) + self.delay;
        let unfinished = left.as_secs_f64() / self.work.as_secs_f64().max(f64::MIN_POSITIVE);
        (self.started - unfinished).clamp(0.0, 1.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::worker::testing::{TestCluster, records};

    #[test]
    fn a_batch_takes_its_share_of_the_work_its_records_and_any_delay() {
        let mut cluster = TestCluster::new();
        let mut computation = Computation::new(AttemptId(1), Time::from_secs(8), Time::from_secs(1));
        assert!(computation.start(Batch::new(0, records(0..3), 0.25), &mut cluster.cx()).is_none());
        computation.add_delay(Time::from_secs(10));
        cluster.settle();
        assert!(computation.handle_computed(&mut cluster.cx()).is_none());
        cluster.settle();
        assert_eq!(computation.handle_computed(&mut cluster.cx()).unwrap().records, records(0..3));
        assert_eq!(cluster.cx().now(), Time::from_secs(2 + 3 + 10));
        assert_eq!(computation.progress(&cluster.cx()), 0.25);
    }

    #[test]
    fn a_free_batch_comes_back_at_once_unless_the_attempt_hangs() {
        let mut cluster = TestCluster::new();
        let mut computation = Computation::new(AttemptId(1), Time::ZERO, Time::ZERO);
        assert!(computation.start(Batch::new(0, Vec::new(), 0.5), &mut cluster.cx()).is_some());
        computation.hang();
        assert!(computation.start(Batch::new(0, Vec::new(), 0.5), &mut cluster.cx()).is_none());
        assert!(computation.is_busy());
    }
}
