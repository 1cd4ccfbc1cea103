//! What a scenario promises besides its settings: how long messages take at most, and which policies are built in.

use wavetank_engine::policy::{Late, SparkSpeculation};
use wavetank_engine::settings::Settings;
use wavetank_sim::{Config, Distribution, Time};

use crate::Registry;
use crate::spec::registry::Catalog;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placement {
    Spread,
    Pack,
    Random,
    Own,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum JobOrder {
    Fifo,
    Fair,
    Own,
}

pub(super) enum Speculation {
    None,
    Spark(SparkSpeculation),
    Late(Late),
    Own,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Failover {
    Lineage,
    /// Region failover or full failover.
    Restarting,
    Own,
}

pub(crate) struct Promises {
    /// The longest that an undisturbed message takes. It is [`Time::MAX`] if the latency has no bound.
    pub(super) hop: Time,
    /// The same for a store operation and its reply.
    pub(super) store_round_trip: Time,
    pub(super) placement: Placement,
    pub(super) job_order: JobOrder,
    pub(super) speculation: Speculation,
    pub(super) failover: Failover,
}

impl Promises {
    pub fn new(settings: &Settings, config: &Config, catalog: &Catalog) -> Promises {
        let registry = Registry::new();
        let built_in = registry.catalog();
        Promises {
            hop: longest(&config.network.latency) + config.network.cross_rack_latency,
            store_round_trip: longest(&config.store.latency) * 2,
            placement: match catalog.placements.built_in_name(&settings.placement, &built_in.placements) {
                Some("spread") => Placement::Spread,
                Some("pack") => Placement::Pack,
                Some("random") => Placement::Random,
                _ => Placement::Own,
            },
            job_order: match catalog.job_orders.built_in_name(&settings.job_order, &built_in.job_orders) {
                Some("fifo") => JobOrder::Fifo,
                Some("fair") => JobOrder::Fair,
                _ => JobOrder::Own,
            },
            speculation: match catalog.speculations.built_in_name(&settings.speculation, &built_in.speculations) {
                Some("none") => Speculation::None,
                Some("spark") if let Ok(policy) = settings.speculation.params() => Speculation::Spark(policy),
                Some("late") if let Ok(policy) = settings.speculation.params() => Speculation::Late(policy),
                _ => Speculation::Own,
            },
            // A strategy that takes a built-in name is held to the restart sets of that name.
            failover: match &settings.failover {
                part if part.is("lineage") => Failover::Lineage,
                part if part.is("region") || part.is("full") => Failover::Restarting,
                _ => Failover::Own,
            },
        }
    }
}

fn longest(latency: &Distribution) -> Time {
    match latency {
        Distribution::Constant { .. } | Distribution::Uniform { .. } | Distribution::Empirical { .. } => latency.high(),
        _ => Time::MAX,
    }
}
