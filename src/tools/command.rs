//! Any program as a tool.

use super::error::ToolError;
use crate::call::Call;
use crate::process::{Program, Runner, describe_exit};
use crate::stream::Capture;
use crate::sys::fd::memory_file;
use serde_json::Value;
use std::os::fd::AsFd;
use std::sync::Arc;

/// `output_limits` are the bytes to keep of stdout and of stderr.
pub(super) fn call(
    runner: &Arc<Runner>,
    program: &Program,
    input: &str,
    output_limits: [usize; 2],
    call: &Call,
) -> Result<Value, ToolError> {
    let caller = serde_json::to_string(&call.caller())?;
    let job = program.clone().env("AGENT_SOCKET_CALLER", caller).job()?;

    // A file, not a pipe: the tool may read all of it, some or none, and nobody waits on it.
    let stdin = memory_file(format!("{input}\n").as_bytes())?;
    let [mut stdout, mut stderr] = output_limits.map(Capture::new);

    let mut child = runner.spawn(&job, Some(stdin.as_fd()))?;
    child.count_in(call.meter());
    let status = child.pump(call, &mut stdout, &mut stderr)?;
    // A tool that ends by itself may leave a daemon. One that is cancelled does not get here.
    child.keep();

    let stdout = stdout.into_text();
    let printed = serde_json::from_str::<Value>(&stdout);
    if status == 0 {
        // Output that is not JSON is a string.
        return Ok(printed.unwrap_or(Value::String(stdout)));
    }

    let printed = printed.unwrap_or_default();
    let Some(message) = printed["message"].as_str() else {
        let exit = describe_exit(status, &stderr.into_text());
        return Err(ToolError::new(format!("the tool failed: {exit}")).code("tool_failed"));
    };

    if printed["abort"] == true {
        call.abort(message);
    }
    Err(printed_error(message, &printed))
}

/// The error that a failing tool has described on stdout.
fn printed_error(message: &str, printed: &Value) -> ToolError {
    let error = ToolError::new(message).details(printed["details"].clone());
    match &printed["code"] {
        Value::Null => error,
        Value::String(code) => error.code(code),
        other => error.code(other.to_string()),
    }
}
