//! What each subcommand takes. The parser, the help and the completions all read these tables.

#[cfg(any(feature = "codex", feature = "acp"))]
mod conversing;
mod hosting;
mod others;
mod shared;
mod types;

#[cfg(feature = "acp")]
pub(super) use conversing::ACP;
#[cfg(feature = "codex")]
pub(super) use conversing::CODEX;
pub(super) use hosting::{DOCTOR, EXEC, RUN, SERVE, SHELL};
pub(super) use others::{CALL, COMPLETIONS, CTL, INIT, LOG, PS, STAGE};
pub(super) use shared::TIERS;
pub(super) use types::{Action, Flag, Kind, Operands, Syntax, Topic};
