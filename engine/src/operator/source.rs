//! Where records come from.

use std::ops::Range;

use crate::record::Record;

/// Data that can be read in parts, any number of times.
pub trait Source: Send + Sync {
    /// One of `parts` parts. The same arguments must give the same records in the same order.
    fn read(&self, part: u32, parts: u32) -> Vec<Record>;
}

fn slice(length: u64, part: u32, parts: u32) -> Range<u64> {
    let boundary = |part: u32| length * u64::from(part) / u64::from(parts);
    boundary(part)..boundary(part + 1)
}

/// The keys from 0 up to this number, each with the value 1.
pub struct Numbers(pub u64);

impl Source for Numbers {
    fn read(&self, part: u32, parts: u32) -> Vec<Record> {
        slice(self.0, part, parts).map(|key| Record::new(key as i64, 1)).collect()
    }
}

/// Records held in memory.
pub struct Listed(pub Vec<Record>);

impl Listed {
    /// Each line as a value, with its number as the key.
    pub fn lines(text: &str) -> Listed {
        Listed(text.lines().zip(1..).map(|(line, number)| Record::new(number, line)).collect())
    }
}

impl Source for Listed {
    fn read(&self, part: u32, parts: u32) -> Vec<Record> {
        let Range { start, end } = slice(self.0.len() as u64, part, parts);
        self.0[start as usize..end as usize].to_vec()
    }
}
