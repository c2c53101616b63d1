//! The one piece of code that runs before `main`. `no_hook.rs` can take its place.

use super::entry::divert;
use super::proc_stat::ProcStat;
use crate::error::{Context, Result};
use crate::sys::entry::before_main;
use std::hint::black_box;

before_main!(DIVERT, divert);

/// Why a second copy of our program would run its `main` and not become a warden, if it would.
pub(crate) fn obstacle_to_own_program() -> Result<Option<&'static str>> {
    let stat = ProcStat::read("self").context("cannot read /proc/self/stat")?;
    // Reading the static itself also keeps the linker from leaving it out.
    let hook = *black_box(&DIVERT) as usize;

    if stat.code().is_some_and(|code| code.contains(&hook)) {
        return Ok(None);
    }
    Ok(Some(
        "agent-socket is in a shared library, or its program was started through ld.so",
    ))
}
