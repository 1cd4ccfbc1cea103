//! What can be learned from finished runs: the story of one, its timeline, and forecasts over many.

pub mod forecast;
pub mod story;
pub mod timeline;
pub mod traced_run;
