//! How map outputs are laid out in files. Each value of the setting `shuffle_files` is one file here.

mod consolidated;
mod interface;
mod per_attempt;
mod per_partition;

pub use interface::{FileLayout, Target};

use crate::settings::ShuffleFiles;

pub fn of(setting: ShuffleFiles) -> &'static dyn FileLayout {
    match setting {
        ShuffleFiles::PerAttempt => &per_attempt::PerAttempt,
        ShuffleFiles::PerPartition => &per_partition::PerPartition,
        ShuffleFiles::Consolidated => &consolidated::Consolidated,
    }
}
