//! Operators that look at one record at a time.

use super::context::TaskContext;
use super::error::TaskError;
use super::interface::{Behaviour, Conservation, Operator};
use crate::record::{Datum, Record};

/// Turns each record into any number of records.
#[derive(Clone)]
pub struct FlatMap<F>(pub F);

impl<F: Fn(Record, &mut Vec<Record>) -> Result<(), TaskError>> Operator for FlatMap<F> {
    fn behaviour(&self) -> Behaviour {
        Behaviour::PerRecord
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        self.0(record, out)
    }
}

/// Turns each record into one other, and says what the two have in common.
#[derive(Clone)]
pub struct Map<F>(pub Conservation, pub F);

impl<F: Fn(Record) -> Record> Operator for Map<F> {
    fn behaviour(&self) -> Behaviour {
        Behaviour::PerRecord
    }

    fn conservation(&self) -> Conservation {
        self.0
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        out.push(self.1(record));
        Ok(())
    }
}

/// Each whitespace-separated word of the value, with 1. White space is what `[:space:]` means to `tr`.
pub fn words() -> impl Operator + Clone {
    FlatMap(|record: Record, out: &mut Vec<Record>| {
        let Datum::Text(line) = &record.value else {
            return Err(TaskError::new(format!("`words` needs text values, but got {record}")));
        };
        let words = line.split([' ', '\t', '\n', '\x0b', '\x0c', '\r']).filter(|word| !word.is_empty());
        out.extend(words.map(|word| Record::new(word, 1)));
        Ok(())
    })
}
