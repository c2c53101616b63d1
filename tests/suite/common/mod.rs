//! What the tests share: scratch places, servers to test, a stand-in agent, and waiting for events.

mod agent;
mod chain;
mod dice;
mod machine;
mod place;
mod process_table;
mod server;
mod text;
mod users;
mod wait;

pub use agent::*;
pub use dice::*;
pub use machine::*;
pub use place::*;
pub use process_table::*;
pub use server::*;
pub use text::*;
pub use users::*;
pub use wait::*;
