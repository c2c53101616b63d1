//! The one gate that every call passes. It knows no wire protocol.
//!
//! Start at `gate.rs`, which admits a call. `admitted.rs` has its waits and its end, `calls.rs` the
//! three things that it can do, and `run.rs` what ends all calls at once. `recording.rs` writes
//! the records.

mod admitted;
mod approval;
mod approver;
mod builder;
mod calls;
mod clock;
#[cfg(feature = "agents")]
mod conversations;
mod gate;
mod handle;
mod interrupt;
mod journalling;
mod lane;
mod limits;
mod live;
mod network_question;
#[cfg(feature = "cli")]
mod owners_terminal;
mod path_pattern;
mod pool;
mod recording;
mod refusals;
mod request;
mod rules;
mod run;
mod running_agent;
#[cfg(feature = "cli")]
mod setup;
mod shell;
mod shell_line;
mod standing;
mod state;
mod status;
#[cfg(feature = "agents")]
mod turns;

pub(crate) use crate::journal::AnsweredBy;
#[cfg(feature = "agents")]
pub(crate) use admitted::AdmittedCall;
pub use approver::Approver;
pub use builder::HostBuilder;
pub(crate) use calls::{Execution, Stopped, ToolReply};
#[cfg(fuzzing)]
pub(crate) use clock::Clock;
pub(crate) use gate::Gate;
pub use handle::Host;
pub(crate) use lane::Lane;
pub use limits::Limits;
#[cfg(feature = "cli")]
pub(crate) use refusals::OTHER_TARGETS;
pub(crate) use request::CallRequest;
#[cfg(fuzzing)]
pub(crate) use rules::{Rule, Rules};
#[cfg(feature = "cli")]
pub(crate) use run::SHUT_DOWN;
pub(crate) use running_agent::RunningAgent;
#[cfg(feature = "cli")]
pub(crate) use setup::{SandboxSetup, Setup};
pub use shell::Shell;
pub use status::Status;
#[cfg(feature = "agents")]
pub(crate) use turns::{
    AgentLine, Asker, Next, RawAnswer, Ticket, Tui, TurnQueue, TurnRequest, TurnResult,
};
#[cfg(feature = "agents")]
pub use turns::{History, PastTurn};
