//! How a tool fails.

use serde_json::{Value, json};
use std::fmt;

/// A failure that the model reads. The run goes on. `?` turns any error into one.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct ToolError {
    pub(crate) message: String,
    pub(crate) code: Option<String>,
    details: Value,
}

impl ToolError {
    /// An error with a message for the model.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            code: None,
            details: Value::Null,
        }
    }

    /// A name for the kind of failure, which the model's code can test.
    pub fn code(self, code: impl Into<String>) -> Self {
        Self {
            code: Some(code.into()),
            ..self
        }
    }

    /// Further facts.
    pub fn details(self, details: Value) -> Self {
        Self { details, ..self }
    }

    pub(crate) fn of_panic(cause: &str) -> Self {
        Self::new(format!("the tool failed: {cause}")).code("panic")
    }

    pub(crate) fn to_json(&self) -> Value {
        json!({"message": self.message, "code": self.code, "details": self.details})
    }
}

// This is why `ToolError` is no `std::error::Error` itself: it would clash with `From<T> for T`.
impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

impl fmt::Display for ToolError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}
