//! Keyed operators that emit as records arrive, and so suit a stream.

use std::collections::BTreeMap;

use super::context::TaskContext;
use super::error::{TaskError, foreign_state};
use super::interface::{Behaviour, Conservation, Operator};
use crate::record::{Datum, Record};

fn number(record: &Record) -> Result<i64, TaskError> {
    record.value.as_int().ok_or_else(|| TaskError::new(format!("a sum needs whole numbers, but got {record}")))
}

/// For each record, its key with the total so far.
#[derive(Clone)]
pub struct Running {
    adds_values: bool,
    totals: BTreeMap<Datum, i64>,
}

impl Running {
    pub fn count() -> Running {
        Running { adds_values: false, totals: BTreeMap::new() }
    }

    pub fn sum() -> Running {
        Running { adds_values: true, totals: BTreeMap::new() }
    }

    fn add(&mut self, key: Datum, amount: i64) -> i64 {
        let total = self.totals.entry(key).or_default();
        *total = total.wrapping_add(amount);
        *total
    }
}

impl Operator for Running {
    fn behaviour(&self) -> Behaviour {
        if self.adds_values { Behaviour::KeyOrder } else { Behaviour::Aggregate }
    }

    fn conservation(&self) -> Conservation {
        Conservation::Keys
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        let amount = if self.adds_values { number(&record)? } else { 1 };
        out.push(Record::new(record.key.clone(), self.add(record.key, amount)));
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        self.totals.iter().map(|(key, &total)| Record::new(key.clone(), total)).collect()
    }

    fn restore(&mut self, state: Vec<Record>, _: &mut TaskContext) -> Result<(), TaskError> {
        for record in state {
            let total = record.value.as_int().ok_or_else(|| foreign_state(&record))?;
            self.add(record.key, total);
        }
        Ok(())
    }
}

/// A tumbling count window: the sum of every so many values of a key. As in Flink, a window that never fills is dropped.
#[derive(Clone)]
pub struct Window {
    size: u32,
    /// How many values each key's open window has, and their sum.
    open: BTreeMap<Datum, (i64, i64)>,
}

impl Window {
    pub fn new(size: u32) -> Window {
        Window { size, open: BTreeMap::new() }
    }

    fn add(&mut self, key: Datum, values: i64, amount: i64) -> (i64, i64) {
        let window = self.open.entry(key).or_default();
        *window = (window.0 + values, window.1.wrapping_add(amount));
        *window
    }
}

impl Operator for Window {
    fn behaviour(&self) -> Behaviour {
        Behaviour::KeyOrder
    }

    fn conservation(&self) -> Conservation {
        Conservation::KeysOfTask
    }

    fn process(&mut self, record: Record, _: &mut TaskContext, out: &mut Vec<Record>) -> Result<(), TaskError> {
        let (values, sum) = self.add(record.key.clone(), 1, number(&record)?);
        if values >= self.size.into() {
            self.open.remove(&record.key);
            out.push(Record::new(record.key, sum));
        }
        Ok(())
    }

    fn snapshot(&self) -> Vec<Record> {
        let save =
            |(key, &(values, sum)): (&Datum, _)| Record::new(key.clone(), vec![Datum::Int(values), Datum::Int(sum)]);
        self.open.iter().map(save).collect()
    }

    fn restore(&mut self, state: Vec<Record>, _: &mut TaskContext) -> Result<(), TaskError> {
        for record in state {
            let Some(&[Datum::Int(values), Datum::Int(sum)]) = record.value.as_list() else {
                return Err(foreign_state(&record));
            };
            self.add(record.key, values, sum);
        }
        Ok(())
    }
}
