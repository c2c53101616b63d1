//! The bound on what a tool returns.

use super::error::ToolError;
use serde::Serialize;
use serde_json::{Map, Value};
use std::io::{self, Write};

/// Half of the line that Vibe reads.
const MAX_RESULT_BYTES: u64 = 32 << 20;

/// A result and its size as JSON. One that the agent could not read becomes an error.
pub(crate) fn within_limit(
    result: Result<Value, ToolError>,
    annotations: &Map<String, Value>,
) -> (Result<Value, ToolError>, u64) {
    let result_bytes = match &result {
        Ok(output) => json_bytes(output),
        Err(error) => json_bytes(&error.to_json()),
    };

    // The annotations go on the same line.
    let total = result_bytes + json_bytes(annotations);
    if total > MAX_RESULT_BYTES {
        let message =
            format!("the tool's result has {total} bytes, and the limit is {MAX_RESULT_BYTES}");
        let error = ToolError::new(message).code("too_large");
        return (Err(error), result_bytes);
    }

    (result, result_bytes)
}

/// The length of the value's text, found without holding that text.
fn json_bytes(value: &impl Serialize) -> u64 {
    let mut counter = ByteCounter { count: 0 };
    // Neither JSON values nor the counter can fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.count
}

struct ByteCounter {
    count: u64,
}

impl Write for ByteCounter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.count += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
