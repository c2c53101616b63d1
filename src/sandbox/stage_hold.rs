//! A local sandbox's hold on its stage: whether a new one stays, and how long packing may take.

use crate::call::Call;
use crate::error::Result;
use crate::stage::{RunInside, StageRun};
use crate::sys::lock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

const PACK_TIME: Duration = Duration::from_secs(120);
/// Commands can make their git hang, and the owner has said stop.
const HURRIED_PACK_TIME: Duration = Duration::from_secs(5);

/// Without a stage it does nothing.
pub(super) struct StageHold {
    /// Until the sandbox is closed.
    run: Mutex<Option<StageRun>>,
    is_wanted: AtomicBool,
    packing: Mutex<Packing>,
}

#[derive(Default)]
struct Packing {
    is_hurried: bool,
    /// Once it has begun.
    call: Option<Arc<Call>>,
}

impl StageHold {
    pub(super) fn new(run: Option<StageRun>) -> Self {
        Self {
            run: Mutex::new(run),
            is_wanted: AtomicBool::new(false),
            packing: Mutex::default(),
        }
    }

    /// A stage that this sandbox has made stays only if it is wanted. An older one always stays.
    pub(super) fn set_wanted(&self, is_wanted: bool) {
        self.is_wanted.store(is_wanted, Ordering::SeqCst);
    }

    /// Ends the packing if it has begun, and otherwise leaves it little time. It does not wait.
    pub(super) fn hurry(&self) {
        let mut packing = lock(&self.packing);
        packing.is_hurried = true;
        if let Some(call) = &packing.call {
            call.cancel();
        }
    }

    /// Packs the commits, has `end_sandbox` end the commands and unmount, and lets go of the stage.
    pub(super) fn close(
        &self,
        inside: RunInside,
        end_sandbox: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Held to the end, so that no second close returns while the stage is still locked.
        let mut held = lock(&self.run);
        let Some(mut run) = held.take() else {
            return end_sandbox();
        };

        if self.is_wanted.load(Ordering::SeqCst) {
            run.keep();
        }
        run.pack_commits(inside, &self.begin_packing());

        // While a command may still write, the scan is left to the next run.
        end_sandbox()?;
        run.end()
    }

    fn begin_packing(&self) -> Arc<Call> {
        let mut packing = lock(&self.packing);
        let time = if packing.is_hurried {
            HURRIED_PACK_TIME
        } else {
            PACK_TIME
        };
        packing.call.insert(Arc::new(Call::within(time))).clone()
    }
}
