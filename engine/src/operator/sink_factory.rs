//! What a vertex keeps of its sink.

use std::any::Any;
use std::sync::Arc;

use super::file_sink::FileSink;
use super::sink::{Publication, Sink};
use super::stream_sinks::{AtLeastOnce, Transactional};

/// Makes a sink for each attempt.
#[derive(Clone)]
pub struct SinkFactory {
    publication: Publication,
    is_built_in: bool,
    make: Arc<dyn Fn() -> Box<dyn Sink> + Send + Sync>,
}

impl SinkFactory {
    pub fn new(sink: impl Sink + Clone + Send + Sync + 'static) -> SinkFactory {
        let any: &dyn Any = &sink;
        let is_built_in = any.is::<FileSink>() || any.is::<Transactional>() || any.is::<AtLeastOnce>();
        SinkFactory { publication: sink.publication(), is_built_in, make: Arc::new(move || Box::new(sink.clone())) }
    }

    pub fn publication(&self) -> Publication {
        self.publication
    }

    /// Whether the sink is one of the engine's. An error in any other may be the user's own.
    #[doc(hidden)]
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    pub(crate) fn make(&self) -> Box<dyn Sink> {
        (self.make)()
    }
}
