//! Operators whose output can change when a task runs again.

use wavetank_sim::Stream;

use super::{Behaviour, Operator, TaskContext, TaskError};
use crate::record::Record;

/// Keeps a share of the records. Every attempt tosses the same coins, so which records it keeps depends on their order.
#[derive(Clone)]
pub struct Sample {
    share: f64,
    coins: Option<Stream>,
    tossed: i64,
}

impl Sample {
    pub fn new(share: f64) -> Sample {
        Sample { share, coins: None, tossed: 0 }
    }

    fn toss(&mut self, task: &TaskContext) -> bool {
        self.tossed += 1;
        self.coins.get_or_insert_with(|| task.task_random("sample")).chance(self.share)
    }
}

impl Operator for Sample {
    fn behaviour(&self) -> Behaviour {
        Behaviour::OrderSensitive
    }

    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        if self.toss(task) {
            out.push(record);
        }
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        vec![Record::new("tossed", self.tossed)]
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        let tossed = state.iter().filter_map(|record| record.value.as_int()).sum();
        (0..tossed).for_each(|_: i64| _ = self.toss(task));
        Ok(())
    }
}

/// Gives each record a random key below a bound, anew in every attempt.
#[derive(Clone)]
pub struct Scatter {
    keys: u32,
    dice: Option<Stream>,
}

impl Scatter {
    pub fn new(keys: u32) -> Scatter {
        Scatter { keys, dice: None }
    }
}

impl Operator for Scatter {
    fn behaviour(&self) -> Behaviour {
        Behaviour::Random
    }

    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        let key = self.dice.get_or_insert_with(|| task.attempt_random("scatter")).below(self.keys.into());
        out.push(Record::new(key as i64, record.value));
        Ok(())
    }
}
