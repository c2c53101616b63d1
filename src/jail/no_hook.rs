//! Stands in for `hook.rs` under the feature `external-helper`: nothing runs before `main`.

use super::entry::divert;
use super::proc_stat::ProcStat;
use crate::error::{Context, Result};
use std::sync::atomic::{AtomicBool, Ordering};

static MAIN_DIVERTS: AtomicBool = AtomicBool::new(false);

/// The first step of the command's `main`, so that the command is a helper in every build.
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub(crate) fn divert_from_main() {
    divert();
    MAIN_DIVERTS.store(true, Ordering::Relaxed);
}

/// Why a second copy of our program would not become a warden, if it would not.
pub(crate) fn obstacle_to_own_program() -> Result<Option<&'static str>> {
    if !MAIN_DIVERTS.load(Ordering::Relaxed) {
        return Ok(Some(
            "agent-socket was built with the feature external-helper, and no helper is named",
        ));
    }

    let stat = ProcStat::read("self").context("cannot read /proc/self/stat")?;
    let own_code = divert as extern "C" fn() as usize;
    if stat.code().is_some_and(|code| code.contains(&own_code)) {
        return Ok(None);
    }
    Ok(Some("agent-socket was started through ld.so"))
}
