//! Reading the source of a stream: which records are due when, and how far they have been read.

use std::rc::Rc;

use wavetank_sim::Time;

use crate::environment::Environment;
use crate::graph::Vertex;
use crate::record::Record;
use crate::state::Cursor;

/// How long a record waits for its batch to fill. It is Flink's buffer timeout.
const LONGEST_WAIT: Time = Time::from_millis(100);
const LARGEST_BATCH: usize = 100;

pub struct SourceReader<'a> {
    env: &'a Environment<'a>,
    vertex: &'a Vertex,
    /// When the stream began. Every record's due time counts from there.
    origin: Time,
    open: Vec<OpenPart>,
    finished: Vec<Cursor>,
}

/// A part of the source that has records left.
struct OpenPart {
    cursor: Cursor,
    records: Rc<[Record]>,
}

/// Records of one part, from `offset` on.
pub struct SourceBatch {
    pub part: u32,
    pub offset: u64,
    pub records: Vec<Record>,
    /// The share of the task's work that they stand for.
    pub weight: f64,
    pub due: Time,
}

impl<'a> SourceReader<'a> {
    /// Without `cursors` the task starts from the beginning: with the part `index`, or with none if it pulls splits.
    pub fn new(
        env: &'a Environment<'a>,
        vertex: &'a Vertex,
        index: u32,
        origin: Time,
        cursors: Option<Vec<Cursor>>,
    ) -> SourceReader<'a> {
        let mut reader = SourceReader { env, vertex, origin, open: Vec::new(), finished: Vec::new() };
        if let Some(cursors) = cursors {
            for cursor in cursors {
                reader.resume(cursor);
            }
        } else if vertex.splits.is_none() {
            reader.add_part(index);
        }
        reader
    }

    pub fn add_part(&mut self, part: u32) {
        let parts = self.vertex.splits.unwrap_or(self.vertex.parallelism);
        self.resume(Cursor {
            part,
            parts,
            concurrent_parts: parts.min(self.vertex.parallelism),
            offset: 0,
            is_finished: false,
        });
    }

    /// The reader's state, for a checkpoint.
    pub fn cursors(&self) -> Vec<Cursor> {
        self.finished.iter().copied().chain(self.open.iter().map(|part| part.cursor)).collect()
    }

    /// When the next batch is ready, or `None` if every part has been read to its end.
    pub fn next_ready(&self) -> Option<Time> {
        self.open.iter().map(|part| self.ready_at(part)).min()
    }

    /// Takes the batch that has been ready for longest, if any is.
    pub fn take(&mut self, now: Time) -> Option<SourceBatch> {
        let (ready_at, position) = self.open.iter().map(|part| self.ready_at(part)).zip(0..).min()?;
        if ready_at > now {
            return None;
        }
        let open = &self.open[position];
        let Cursor { part, parts, offset, .. } = open.cursor;
        let numbers = (offset as usize..self.batch_end(open)).take_while(|&number| self.due_at(open, number) <= now);
        let records: Vec<Record> = numbers.map(|number| open.records[number].clone()).collect();
        let share_of_task = f64::from(self.vertex.parallelism) / f64::from(parts);
        let weight = share_of_task * records.len() as f64 / open.records.len() as f64;
        let batch = SourceBatch { part, offset, weight, due: self.due_at(open, offset as usize), records };

        let open = &mut self.open[position];
        open.cursor.offset += batch.records.len() as u64;
        if open.cursor.offset == open.records.len() as u64 {
            let cursor = self.open.remove(position).cursor;
            self.finished.push(Cursor { is_finished: true, ..cursor });
        }
        Some(batch)
    }

    fn resume(&mut self, cursor: Cursor) {
        if !cursor.is_finished {
            let records = self.env.read(self.vertex, cursor.part, cursor.parts);
            if cursor.offset < records.len() as u64 {
                return self.open.push(OpenPart { cursor, records });
            }
        }
        self.finished.push(Cursor { is_finished: true, ..cursor });
    }

    fn batch_end(&self, OpenPart { cursor, records }: &OpenPart) -> usize {
        let size = records.len().div_ceil(self.vertex.cost.batches as usize).min(LARGEST_BATCH);
        records.len().min(cursor.offset as usize + size)
    }

    fn ready_at(&self, part: &OpenPart) -> Time {
        let full_at = self.due_at(part, self.batch_end(part) - 1);
        let timeout_at = self.due_at(part, part.cursor.offset as usize) + LONGEST_WAIT;
        full_at.min(timeout_at)
    }

    /// The time depends on the record alone, so after a restart the backlog is there to catch up on.
    fn due_at(&self, OpenPart { cursor, records }: &OpenPart, number: usize) -> Time {
        let before = (cursor.part / cursor.concurrent_parts) as usize * records.len() + number;
        let seconds =
            self.vertex.rate.map_or(0.0, |rate| (before + 1) as f64 * f64::from(cursor.concurrent_parts) / rate);
        self.origin + Time::from_secs(1).scale(seconds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Exchange;
    use crate::settings::Settings;
    use crate::worker::testing::{Fixture, MAP_TASKS, records};

    #[test]
    fn records_come_at_the_rate_and_a_restored_reader_catches_up() {
        // Each of the two tasks gets one record a second, in batches of at most two.
        let fixture = Fixture::new(Exchange::Pipelined, Settings::default(), |map, _| map.rate = Some(2.0));
        let env = fixture.env();
        let vertex = env.graph.vertex(MAP_TASKS[0]);
        let mut reader = SourceReader::new(&env, vertex, 0, Time::ZERO, None);
        assert_eq!(reader.next_ready(), Some(Time::from_millis(1100)));
        assert!(reader.take(Time::from_secs(1)).is_none());
        assert_eq!(reader.take(Time::from_millis(1100)).unwrap().records, records([0]));

        let mut restored = SourceReader::new(&env, vertex, 0, Time::ZERO, Some(reader.cursors()));
        let backlog = std::iter::from_fn(|| restored.take(Time::from_secs(60)));
        assert_eq!(backlog.flat_map(|batch| batch.records).collect::<Vec<_>>(), records(1..8));
        assert_eq!(restored.next_ready(), None);
    }
}
