//! A conversation's queue of turns. It knows no agent and no wire protocol.
//!
//! Everyone who prompts uses `asking.rs`, and the one thread that owns the agent uses `taking.rs`.
//! Both change the `state.rs` that `queue.rs` holds. `line.rs` leads past the queue to the agent.

mod asking;
mod done;
mod history;
mod keys;
mod lease;
mod leasing;
mod line;
mod queue;
mod recalling;
mod request;
mod slot;
mod state;
mod taking;
mod tui;

pub(crate) use done::{Ticket, TurnResult};
pub use history::{History, PastTurn};
pub(crate) use line::{AgentLine, RawAnswer, Tui};
pub(crate) use queue::TurnQueue;
pub(crate) use request::{Asker, TurnRequest};
pub(super) use slot::QueueSlot;
pub(super) use state::ConversationStatus;
pub(crate) use taking::Next;
