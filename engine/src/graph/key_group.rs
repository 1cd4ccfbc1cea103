//! Key groups: the units in which keys are spread over tasks, so that parallelism can change without rehashing.

use std::ops::Range;

use wavetank_sim::stable_hash;

use crate::record::Datum;

/// The highest max parallelism.
pub const MAX_KEY_GROUPS: u32 = 32_768;

/// The max parallelism of a vertex that states none.
pub fn default_max_parallelism(parallelism: u32) -> u32 {
    (parallelism + parallelism / 2).next_power_of_two().clamp(128, MAX_KEY_GROUPS)
}

/// The key groups that one task owns.
pub fn key_groups_of(index: u32, parallelism: u32, max_parallelism: u32) -> Range<u32> {
    let boundary = |index: u32| (index * max_parallelism).div_ceil(parallelism);
    boundary(index)..boundary(index + 1)
}

pub fn key_group_of(key: &Datum, max_parallelism: u32) -> u32 {
    (stable_hash(key) % u64::from(max_parallelism)) as u32
}
