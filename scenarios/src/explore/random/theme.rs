//! The themes of random scenarios.

use wavetank_sim::Stream;

use crate::explore::choices::Draw;

/// A bias for a whole scenario. Some things go wrong only when several choices agree, which independent draws would
/// seldom make them do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Theme {
    Anything,
    /// Long tasks run in several waves behind short ones, on few workers. Attempts then outlive their sets as zombies,
    /// and run beside their replacements.
    Zombies,
    /// Most edges are pipelined, and slots are shared.
    Pipelines,
    Streams,
}

impl Theme {
    pub fn draw(rng: &mut Stream) -> Theme {
        use Theme::*;
        rng.one_of(&[Anything, Anything, Anything, Zombies, Zombies, Zombies, Pipelines, Streams, Streams])
    }
}
