//! Picks one kept run's records out of a journal, which may hold others with the same id.

use crate::runs::Description;
use serde_json::Value;

pub(super) struct RunRecords {
    id: String,
    started: String,
    place: Place,
}

/// Where the reader is. A journal has one writer at a time, so a run's records are all together.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Before,
    Within,
    After,
}

impl RunRecords {
    pub(super) fn of(run: Description) -> Self {
        Self {
            id: run.id,
            started: run.started,
            place: Place::Before,
        }
    }

    pub(super) fn id(&self) -> &str {
        &self.id
    }

    /// It must be asked of each record, in their order.
    pub(super) fn has(&mut self, record: &Value) -> bool {
        let has_id = record["run"] == *self.id;
        let time = record["time"].as_str().unwrap_or_default();

        // A file that was rotated begins in the middle of a run, so its first need not be `start`.
        self.place = match self.place {
            Place::Before if has_id && time >= &*self.started => Place::Within,
            Place::Within if record["type"] == "start" => Place::After,
            place => place,
        };
        has_id && self.place == Place::Within
    }
}
