//! What a peer hands to its owner.

use crate::protocol::reply::RpcError;
use serde_json::Value;

pub(crate) type Answer = Result<Value, RpcError>;

/// A request, or without an id a notification.
pub(crate) struct Message {
    pub(crate) id: Option<Value>,
    pub(crate) method: String,
    pub(crate) params: Value,
    /// About how much memory it holds.
    #[cfg_attr(not(feature = "agents"), expect(dead_code))]
    pub(crate) weight: usize,
}
