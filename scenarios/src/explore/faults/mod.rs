//! Draws faults, and aims them at the events of a dry run so that they land inside the narrow windows.
//!
//! Each further round aims at a dry run that has the faults so far, and favours events that only recovery produces.
//! Dry runs have every safeguard on, so the faults cannot depend on which one is off.

mod dry_run;
mod generator;
mod weights;

use dry_run::DryRun;
use generator::FaultGenerator;
use wavetank_sim::Stream;

use super::choices::Draw;
use crate::compile::Model;
use crate::error::Error;
use crate::spec::Scenario;
use crate::spec::format::ExploreLimits;

/// Adds the faults that the scenario's seed draws.
pub(super) fn add_faults(scenario: &mut Scenario, limits: &ExploreLimits, model: &Model) -> Result<(), Error> {
    let mut rng = Stream::new(scenario.seed, "faults", ());
    let kinds = weights::draw(limits, &model.setup.graph, &mut rng);
    let mut left = if kinds.is_empty() || rng.chance(0.04) { 0 } else { limits.max_faults };
    let rounds = rng.one_of(&[1, 1, 2, 2, 2, 3]);
    let mut previous = DryRun::default();
    for _ in 0..rounds {
        if left == 0 {
            break;
        }
        let dry_run = DryRun::of(scenario, model, &previous)?;
        let count = rng.between(1, limits.max_faults.div_ceil(3)).min(left);
        let mut generator = FaultGenerator { rng: &mut rng, model, kinds: &kinds, dry_run: &dry_run };
        for _ in 0..count {
            // A kind may find no event to aim at, so each fault gets a few tries.
            scenario.faults.extend((0..4).find_map(|_| generator.draw_fault()));
        }
        left -= count;
        previous = dry_run;
    }
    Ok(())
}
