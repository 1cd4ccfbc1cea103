//! The faults of a seed's own scenario. They are aimed at a dry run, and for most seeds further ones are aimed at a dry
//! run that has those so far. Dry runs have every safeguard on, so these faults do not depend on which one is off.

use wavetank_sim::{Stream, Time};

use super::generator::FaultGenerator;
use super::weights;
use crate::compile::Model;
use crate::error::Error;
use crate::explore::choices::Draw;
use crate::explore::observation::Observer;
use crate::run;
use crate::spec::Scenario;
use crate::spec::format::ExploreLimits;

/// Adds the faults that the scenario's seed draws.
pub(crate) fn add_faults(scenario: &mut Scenario, limits: &ExploreLimits, model: &Model) -> Result<(), Error> {
    let mut rng = Stream::new(scenario.seed, "faults", ());
    let kinds = weights::draw(limits, &model.setup.graph, &mut rng);
    let mut left = if kinds.is_empty() || rng.chance(0.04) { 0 } else { limits.max_faults };
    let rounds = rng.one_of(&[1, 1, 2, 2, 2, 3]);
    for _ in 0..rounds {
        if left == 0 {
            break;
        }
        let mut observer = Observer::new(&model.setup);
        run::dry_run(model, scenario, &mut |event| observer.observe(event))?;
        let observation = observer.finish();
        let count = rng.between(1, limits.max_faults.div_ceil(3)).min(left);
        let from = rng.one_of(&[Time::ZERO, observation.last_fault, observation.last_fault]);
        let mut generator = FaultGenerator { rng: &mut rng, model, kinds: &kinds, observation: &observation };
        for _ in 0..count {
            scenario.faults.extend(generator.draw_fault(from, |_| 0).map(|(fault, _)| fault));
        }
        left -= count;
    }
    Ok(())
}
