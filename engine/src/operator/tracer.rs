//! Tracer records, which let a job without operators return a wrong answer. Each carries a count and a checksum, so
//! one that is lost or doubled on the way shows in the result.

use wavetank_sim::stable_hash;

use super::aggregate::Reduce;
use super::error::TaskError;
use super::interface::{Behaviour, Operator};
use super::source::Source;
use crate::record::{Datum, Record};

/// Tracers merge into this many keys, which bounds what any task holds.
const KEYS: u64 = 256;

/// The source of a vertex that has none. The number tells its tracers from those of other vertices.
pub struct Tracers(pub u64);

impl Source for Tracers {
    fn read(&self, part: u32, parts: u32) -> Vec<Record> {
        let tracer = |number: u32| {
            let mark = stable_hash(&(self.0, part, number));
            Record::new((mark % KEYS) as i64, pair(1, (mark >> 40) as i64))
        };
        (0..if parts <= 16 { 4 } else { 1 }).map(tracer).collect()
    }
}

fn pair(count: i64, checksum: i64) -> Datum {
    Datum::List([Datum::Int(count), Datum::Int(checksum)].into())
}

/// Adds up counts and checksums by key.
pub fn merge_tracers() -> impl Operator + Clone {
    Reduce::new(Behaviour::Combine("tracers"), |one: &Datum, other: &Datum| match (one.as_list(), other.as_list()) {
        (Some([Datum::Int(count), Datum::Int(sum)]), Some([Datum::Int(more), Datum::Int(other_sum)])) => {
            Ok(pair(count.wrapping_add(*more), sum.wrapping_add(*other_sum)))
        }
        _ => Err(TaskError::new(format!("{one} and {other} are not both tracers"))),
    })
}
