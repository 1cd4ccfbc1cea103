//! The threads that runs are spread over.

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::Error;

/// Makes a pool of this many threads. With 0 it has one for each core.
pub(crate) fn pool(threads: usize) -> Result<ThreadPool, Error> {
    ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| Error::new("threads", error))
}
