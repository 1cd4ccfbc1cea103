//! The workers that the driver counts on, and how many it asks for.

mod autoscaler;
mod registry;

pub use autoscaler::{Autoscaler, IdleTimer, Load};
pub use registry::{Heartbeat, WorkerRegistry};
