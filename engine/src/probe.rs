//! Names for rare recovery paths. Exploration counts them, which proves that the paths were reached.

use std::borrow::Cow;

use serde::Serialize;

/// A named point in the engine or in a plug-in.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Probe(pub Cow<'static, str>);

impl Probe {
    /// A plug-in's probe owns its name. That tells it from a probe of the engine that later takes the same name.
    pub(crate) fn of_plug_in(name: &str) -> Probe {
        Probe(Cow::Owned(name.into()))
    }

    /// Whether it is a probe of the engine that the first release did not have.
    pub(crate) fn is_annotation(&self) -> bool {
        matches!(self.0, Cow::Borrowed(_)) && !Probe::IN_DIGEST.contains(self)
    }
}

macro_rules! probes {
    (
        in_digest { $($(#[$doc:meta])* $constant:ident = $name:literal;)* }
        annotations { $($(#[$later_doc:meta])* $later_constant:ident = $later_name:literal;)* }
    ) => {
        impl Probe {
            $($(#[$doc])* pub(crate) const $constant: Probe = Probe(Cow::Borrowed($name));)*
            $($(#[$later_doc])* pub(crate) const $later_constant: Probe = Probe(Cow::Borrowed($later_name));)*

            const IN_DIGEST: &[Probe] = &[$(Probe::$constant),*];

            /// The engine's own probes.
            pub const BUILT_IN: &[Probe] = &[$(Probe::$constant,)* $(Probe::$later_constant,)*];
        }
    };
}

probes! {
    in_digest {
        /// A map output was refused because its worker's outputs had been declared lost since its set began.
        STALE_MAP_STATUS_IGNORED = "stale-map-status-ignored";
        /// A fetch failure came from a task set that had already been given up.
        STALE_FETCH_FAILURE_IGNORED = "stale-fetch-failure-ignored";
        OUTDATED_SUCCESS_IGNORED = "outdated-success-ignored";
        ZOMBIE_SUCCESS_ACCEPTED = "zombie-success-accepted";
        SPECULATIVE_COPY_WON = "speculative-copy-won";
        /// A finished task lost its output and rejoined its task set.
        RESUBMITTED_IN_SET = "resubmitted-in-set";
        /// Recomputing a lost output needed another lost output first.
        RECOMPUTED_THROUGH_STAGES = "recomputed-through-stages";
        /// A job recomputed a vertex of a job that had ended.
        RECOMPUTED_FOR_LATER_JOB = "recomputed-for-later-job";
        ROLLED_BACK = "rolled-back";
        ROLLBACK_REFUSED_AT_RESUBMISSION = "rollback-refused-at-resubmission";
        RESULT_REVOKED = "result-revoked";
        /// A task whose output was published ran again for its region's sake, without its sink.
        RERUN_MUTED = "rerun-muted";
        /// An attempt got the commit after an earlier holder had failed.
        RECOMMIT = "recommit";
        COMMIT_GRANTED_AGAIN = "commit-granted-again";
        FAILED_ATTEMPT_DENIED = "failed-attempt-denied";
        KILL_DEFERRED_BY_COMMIT = "kill-deferred-by-commit";
        STORE_REPLY_RECOVERED = "store-reply-recovered";
        EXISTING_OUTPUT_ADOPTED = "existing-output-adopted";
        SHARED_FILE_REOPENED = "shared-file-reopened";
        CACHED_LOCATIONS_DROPPED = "cached-locations-dropped";
        FETCH_RETRIED = "fetch-retried";
        CHECKSUM_REFUSED = "checksum-refused";
        /// The shuffle service served the output of a worker that the driver had lost.
        OUTPUT_OUTLIVED_WORKER = "output-outlived-worker";
        EXPIRED_WORKER_RETURNED = "expired-worker-returned";
        WORKER_RETIRED = "worker-retired";
        MESSAGE_RESENT = "message-resent";
        LOCALITY_RELAXED = "locality-relaxed";
        SLOT_YIELDED = "slot-yielded";
        SPLITS_RETURNED = "splits-returned";
        BACK_PRESSURE = "back-pressure";
        GRANTED_BELOW_PREFERRED = "granted-below-preferred";
        /// Data waited behind a barrier while another channel's barrier was still to come.
        CHANNEL_BLOCKED = "channel-blocked";
        /// A barrier came while the task was aligning an earlier one.
        ALIGNMENT_OVERTAKEN = "alignment-overtaken";
        /// A checkpoint's trigger went behind orders that were not yet acknowledged.
        TRIGGER_QUEUED = "trigger-queued";
        /// A checkpoint's notice came after that of a later one.
        NOTICE_OVERTAKEN = "notice-overtaken";
        /// One notice committed several transactions.
        TRANSACTIONS_SUBSUMED = "transactions-subsumed";
        COMMITTED_ON_RESTORE = "committed-on-restore";
        /// A checkpoint took over the earlier state of a region that was not running.
        STATE_CARRIED_OVER = "state-carried-over";
        STATE_RESCALED = "state-rescaled";
        /// A new driver finished the job commit that the old one had begun.
        JOB_COMMIT_RESUMED = "job-commit-resumed";
        /// A worker heard from a driver after it had followed a later one.
        OLD_DRIVER_IGNORED = "old-driver-ignored";
    }
    // Every new probe goes here, so that it moves no digest.
    annotations {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_probe_has_joined_the_digest_since_the_first_release() {
        assert_eq!(Probe::IN_DIGEST.len(), 41);
    }

    #[test]
    fn only_a_later_probe_of_the_engine_is_an_annotation() {
        assert!(Probe(Cow::Borrowed("added-later")).is_annotation());
        assert!(!Probe::of_plug_in("added-later").is_annotation());
        assert!(!Probe::ROLLED_BACK.is_annotation());
    }
}
