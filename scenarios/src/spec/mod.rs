//! What a scenario says: the file format, loading and writing it, and overrides from the command line.

pub mod dataset;
pub mod format;
pub mod library;
pub mod load;
pub mod provenance;
pub mod registry;
pub mod resize;
pub mod scenario;
