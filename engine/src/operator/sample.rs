//! Operators whose output can change when a task runs again.

use wavetank_sim::Stream;

use super::context::TaskContext;
use super::error::TaskError;
use super::interface::{Behaviour, Conservation, Operator};
use crate::record::Record;

/// Keeps a share of the records. Every attempt makes the same draws, so which records it keeps depends on their order.
#[derive(Clone)]
pub struct Sample {
    share: f64,
    random: Option<Stream>,
    draws: i64,
}

impl Sample {
    pub fn new(share: f64) -> Sample {
        Sample { share, random: None, draws: 0 }
    }

    fn draw(&mut self, task: &TaskContext) -> bool {
        self.draws += 1;
        self.random.get_or_insert_with(|| task.task_random("sample")).chance(self.share)
    }
}

impl Operator for Sample {
    fn behaviour(&self) -> Behaviour {
        Behaviour::OrderSensitive
    }

    fn conservation(&self) -> Conservation {
        Conservation::Subset
    }

    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        if self.draw(task) {
            out.push(record);
        }
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        vec![Record::new("tossed", self.draws)]
    }

    fn restore(&mut self, state: Vec<Record>, task: &mut TaskContext) -> Result<(), TaskError> {
        let draws: i64 = state.iter().filter_map(|record| record.value.as_int()).sum();
        // Drawing as often again brings the random stream back to where the snapshot left it.
        for _ in 0..draws {
            self.draw(task);
        }
        Ok(())
    }
}

/// Gives each record a random key below a bound, anew in every attempt.
#[derive(Clone)]
pub struct Scatter {
    keys: u32,
    random: Option<Stream>,
}

impl Scatter {
    pub fn new(keys: u32) -> Scatter {
        Scatter { keys, random: None }
    }
}

impl Operator for Scatter {
    fn behaviour(&self) -> Behaviour {
        Behaviour::Random
    }

    fn conservation(&self) -> Conservation {
        Conservation::Values
    }

    fn process(&mut self, record: Record, task: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        let key = self.random.get_or_insert_with(|| task.attempt_random("scatter")).below(self.keys.into());
        out.push(Record::new(key as i64, record.value));
        Ok(())
    }
}
