//! Any program as a tool.

use super::ToolError;
use crate::call::Call;
use crate::process::{Program, Runner, describe_exit};
use crate::stream::Capture;
use serde_json::Value;
use std::os::fd::AsFd;
use std::sync::Arc;

pub(super) fn call(
    runner: &Arc<Runner>,
    program: &Program,
    input: &str,
    limits: [usize; 2],
    call: &Call,
) -> Result<Value, ToolError> {
    let job = program
        .clone()
        .env(
            "AGENT_SOCKET_CALLER",
            serde_json::to_string(&call.caller())?,
        )
        .job();
    // A file, not a pipe: the tool may read all of it, some or none, and nobody waits on it.
    let stdin = crate::sys::fd::memory_file(format!("{input}\n").as_bytes())?;
    let [mut stdout, mut stderr] = limits.map(Capture::new);
    let mut child = runner.spawn(&job, Some(stdin.as_fd()))?;
    let status = child.pump(call, &mut stdout, &mut stderr)?;
    child.keep();

    let stdout = stdout.into_text();
    let printed = serde_json::from_str::<Value>(&stdout);
    if status == 0 {
        return Ok(printed.unwrap_or(stdout.into()));
    }
    let printed = printed.unwrap_or_default();
    let Some(message) = printed["message"].as_str() else {
        return Err(ToolError::new(format!(
            "the tool failed: {}",
            describe_exit(status, &stderr.into_text())
        ))
        .code("tool_failed"));
    };
    if printed["abort"] == true {
        call.abort(message);
    }
    let error = ToolError::new(message).details(printed["details"].clone());
    Err(match &printed["code"] {
        Value::Null => error,
        Value::String(code) => error.code(code),
        code => error.code(code.to_string()),
    })
}
