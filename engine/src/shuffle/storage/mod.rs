//! Where blocking outputs live, and who serves them. Each kind of storage is one file here.

mod host_service;
mod interface;
mod worker_disk;

pub use interface::ShuffleStorage;

use crate::settings::Settings;

impl Settings {
    /// The storage that the settings choose.
    #[doc(hidden)]
    pub fn shuffle_storage(&self) -> &'static dyn ShuffleStorage {
        if self.shuffle_service { &host_service::HostService } else { &worker_disk::WorkerDisk }
    }
}
