//! The parts into which every report divides the critical path.

use wavetank_scenarios::timeline::TimeSpent;

/// Each part of a critical path, with its title and its JSON field.
pub(crate) const PARTS: [(TimeSpent, &str, &str); 4] = [
    (TimeSpent::InDriver, "Driver gaps", "driver_ms"),
    (TimeSpent::WaitingForWorkers, "Waiting for workers", "waiting_for_workers_ms"),
    (TimeSpent::WaitingForSlots, "Waiting for slots", "waiting_for_slots_ms"),
    (TimeSpent::InTask, "Task time", "task_ms"),
];
