//! A placement policy of your own. Passing its registry to `cli::main` gives a `wavetank` command that knows the policy.
//!
//! ```text
//! cargo run --example own_placement -- explore random --set engine.placement=fastest
//! ```

use std::process::ExitCode;

use wavetank::Registry;
use wavetank::policy::{Offer, Placement, Request};

/// Takes the fastest worker that has a free slot.
#[derive(Clone)]
struct Fastest;

impl Placement for Fastest {
    fn choose(&mut self, _: &Request, offers: &mut dyn Iterator<Item = Offer>) -> Option<Offer> {
        offers.max_by(|one, other| one.speed.total_cmp(&other.speed))
    }
}

fn registry() -> Registry {
    Registry::new().placement("fastest", |part| part.no_params().map(|()| Fastest))
}

fn main() -> ExitCode {
    wavetank::cli::main(registry())
}

#[cfg(test)]
mod tests {
    use wavetank::{Explore, Scenario};

    #[test]
    fn it_beats_spreading_on_uneven_workers() {
        let text = "cluster.group = [{ count = 2 }, { speed = 4 }]\n[[job]]\nvertex = [{ parallelism = 2, duration = \"8s\" }]";
        let scenario = Scenario::parse(text).unwrap().with_registry(&super::registry());
        let seconds = |policy| scenario.set(policy).unwrap().run().unwrap().virtual_time.as_secs_f64().round();
        assert_eq!(["engine.placement=spread", "engine.placement=fastest"].map(seconds), [8.0, 2.0]);
    }

    #[test]
    fn it_breaks_no_check() {
        let scenario = Scenario::bundled("random").unwrap().set("engine.placement=fastest").unwrap();
        Explore::new(scenario).registry(super::registry()).seeds(0..300).assert();
    }
}
