//! The sinks of a stream: one that commits with checkpoints, and one that writes at once.

use std::mem;

use wavetank_sim::{StoreError, StoreOp};

use super::sink::Step;
use super::{Publication, Sink, SinkContext, TaskError};
use crate::probe::Probe;
use crate::record::Record;
use crate::safeguard::Safeguard;

/// A two-phase commit. A barrier files the open transaction in a hidden folder, and the notice of its checkpoint moves
/// it to where readers see it.
#[derive(Clone, Default)]
pub struct Transactional {
    open: Vec<Record>,
    /// Each with its checkpoint, and its folder unless it is empty.
    filed: Vec<(u64, Option<String>)>,
}

fn pending_folder(store: &SinkContext) -> String {
    format!("_pending/{}/", store.partition())
}

impl Sink for Transactional {
    fn publication(&self) -> Publication {
        Publication::Transactional
    }

    fn write(&mut self, records: &[Record], _: &mut SinkContext) -> Step {
        self.open.extend_from_slice(records);
        Ok(())
    }

    fn snapshot(&mut self, checkpoint: u64, store: &mut SinkContext) -> Result<Vec<Record>, TaskError> {
        let (partition, attempt) = (store.partition(), store.attempt_id());
        let folder = (!self.open.is_empty()).then(|| format!("{}{attempt}/{checkpoint}/", pending_folder(store)));
        if let Some(folder) = &folder {
            store.put(&format!("{folder}part-{partition:05}-{checkpoint:06}"), &mem::take(&mut self.open));
        }
        self.filed.push((checkpoint, folder));
        let save =
            |(checkpoint, folder): &(u64, Option<String>)| Some(Record::new(*checkpoint as i64, folder.clone()?));
        Ok(self.filed.iter().filter_map(save).collect())
    }

    fn checkpoint_complete(&mut self, checkpoint: u64, store: &mut SinkContext) -> Step {
        let covered = self.filed.partition_point(|&(filed, _)| filed <= checkpoint);
        let has_expectation = !store.writer.safeguards.on(Safeguard::TolerateLateNotices);
        assert!(
            !has_expectation || !self.filed.is_empty(),
            "checkpoint {checkpoint} is complete, but no transaction is pending"
        );
        match covered {
            0 => store.probes.push(Probe::NOTICE_OVERTAKEN),
            1 => {}
            _ => store.probes.push(Probe::TRANSACTIONS_SUBSUMED),
        }
        self.filed.drain(..covered).filter_map(|(_, folder)| folder).for_each(|folder| store.promote(&folder, ""));
        Ok(())
    }

    fn restore(&mut self, saved: Vec<Record>, store: &mut SinkContext) -> Step {
        for folder in saved.iter().filter_map(|record| record.value.as_text()) {
            if !store.list(folder).is_empty() {
                store.probes.push(Probe::COMMITTED_ON_RESTORE);
                store.promote(folder, "");
            }
        }
        // This attempt may itself have been given up, so what later ones have filed is not for it to drop.
        let folder = pending_folder(store);
        let writer = |key: &String| key[folder.len()..].split('/').next()?.parse::<u32>().ok();
        let mut earlier: Vec<u32> = store.list(&folder).iter().filter_map(writer).collect();
        earlier.retain(|&attempt| attempt < store.attempt_id());
        earlier.dedup();
        earlier.into_iter().for_each(|attempt| store.delete_all(&format!("{folder}{attempt}/")));
        Ok(())
    }

    fn commit_job(&mut self, _: &[u32], store: &mut SinkContext) -> Step {
        self.abort_job(store);
        Ok(())
    }

    fn abort_job(&mut self, store: &mut SinkContext) {
        store.delete_all("_");
    }

    fn on_error(&mut self, failed: StoreOp, error: StoreError, store: &mut SinkContext) -> Step {
        store.go_on_if_applied(&failed, error)
    }
}

/// Publishes each batch as it comes, so what is processed again after a failure shows twice.
#[derive(Clone, Default)]
pub struct AtLeastOnce {
    batches: u32,
}

impl Sink for AtLeastOnce {
    fn publication(&self) -> Publication {
        Publication::AtLeastOnce
    }

    fn write(&mut self, records: &[Record], store: &mut SinkContext) -> Step {
        self.batches += 1;
        store.put(&format!("part-{:05}-{:06}-{:06}", store.partition(), store.attempt_id(), self.batches), records);
        Ok(())
    }

    fn on_error(&mut self, failed: StoreOp, error: StoreError, store: &mut SinkContext) -> Step {
        store.go_on_if_applied(&failed, error)
    }
}
