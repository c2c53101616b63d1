//! What Vibe is told: the kinds of reply, and the reply to each way in which a call is stopped.
//!
//! Vibe ends its run on almost any error of the sandbox's, so a denial is always a result.

use super::answer::AnswerFormat;
use crate::host::{Stopped, ToolReply};
use crate::outcome::CallError;
use crate::output::Output;
use crate::protocol::{ABORTED, BROKEN, RpcError, TIMED_OUT};
use crate::sandbox::FileContent;
use crate::tools::ToolError;
use serde_json::{Value, json};
use std::time::Duration;

pub(super) enum Reply {
    Handshake(Value),
    Output(Output),
    File {
        content: FileContent,
        /// The most to send of it.
        max_bytes: u64,
    },
    /// The file is missing, unreadable or denied.
    NoFile,
    Tool(ToolReply),
    Error(RpcError),
}

/// `asked` is the timeout that the client asked for.
pub(super) fn to_stopped_command(stopped: Stopped, format: AnswerFormat, asked: Duration) -> Reply {
    let Stopped { error, output } = stopped;
    match error {
        CallError::Denied(_) => Reply::Output(format.refusal(&error.to_string())),
        CallError::TimedOut(limit) => {
            let mut data = json!({});
            data["stdout"] = output.stdout.into();
            data["stderr"] = output.stderr.into();

            // The protocol names the limit only where it is ours, and not the client's own.
            if limit < asked {
                data["timeoutSeconds"] = limit.as_secs_f64().into();
            }
            Reply::Error(rpc_error(&error).with_data(data))
        }
        _ => Reply::Error(rpc_error(&error)),
    }
}

pub(super) fn to_stopped_read(error: &CallError) -> Reply {
    match error {
        CallError::Denied(_) => Reply::NoFile,
        _ => Reply::Error(rpc_error(error)),
    }
}

pub(super) fn to_stopped_tool(error: &CallError) -> Reply {
    match error {
        CallError::Denied(_) => {
            let denial = ToolError::new(error.to_string()).code("denied");
            Reply::Tool(denial.into())
        }
        _ => Reply::Error(rpc_error(error)),
    }
}

fn rpc_error(error: &CallError) -> RpcError {
    let message = error.to_string();
    match error {
        CallError::TimedOut(limit) => {
            let data = json!({"timeoutSeconds": limit.as_secs_f64()});
            RpcError::new(TIMED_OUT, message).with_data(data)
        }
        CallError::Aborted(_) => RpcError::new(ABORTED, message),
        CallError::Broken(_)
        | CallError::Cancelled
        | CallError::Unshown(_)
        | CallError::Denied(_) => RpcError::new(BROKEN, message),
    }
}

#[cfg(test)]
mod tests {
    use super::super::encode;
    use super::*;
    use serde_json::value::RawValue;

    const LIMIT: Duration = Duration::from_secs(4);

    /// The reply as the client reads it, without its envelope.
    fn sent(reply: Reply) -> Value {
        let mut line = Vec::new();
        encode::write(reply, RawValue::NULL, &mut line).unwrap();

        let mut message: Value = serde_json::from_slice(&line).unwrap();
        let members = message.as_object_mut().unwrap();
        members.remove("jsonrpc");
        members.remove("id");
        message
    }

    fn to_command(error: CallError, format: AnswerFormat, asked: Duration) -> Value {
        let output = Output {
            exit_code: 0,
            stdout: "so far".into(),
            stderr: "a warning".into(),
        };
        sent(to_stopped_command(Stopped { error, output }, format, asked))
    }

    fn denial() -> CallError {
        CallError::Denied("not \"that\"".into())
    }

    #[test]
    fn a_denied_plain_command_fails_with_the_reason_on_stderr() {
        let stderr = "agent-socket: denied: not \"that\"\n";
        assert_eq!(
            to_command(denial(), AnswerFormat::ExitCode, LIMIT),
            json!({"result": {"exitCode": 1, "stdout": "", "stderr": stderr}})
        );
    }

    #[test]
    fn a_denied_helper_call_exits_with_0_and_answers_with_an_error() {
        let stdout = r#"{"ok":false,"error":"denied: not \"that\""}"#;
        assert_eq!(
            to_command(denial(), AnswerFormat::HelperJson, LIMIT),
            json!({"result": {"exitCode": 0, "stdout": stdout, "stderr": ""}})
        );
    }

    #[test]
    fn a_denied_read_finds_no_file() {
        let reply = sent(to_stopped_read(&denial()));
        assert_eq!(reply, json!({"result": {"contentBase64": null}}));
    }

    #[test]
    fn a_denied_tool_call_is_a_tool_error() {
        let error = json!({"message": "denied: not \"that\"", "code": "denied", "details": null});
        assert_eq!(
            sent(to_stopped_tool(&denial())),
            json!({"result": {"output": null, "annotations": {}, "error": error}})
        );
    }

    fn timeout_with(data: Value) -> Value {
        json!({"error": {"code": -32001, "message": "timed out after 4 s", "data": data}})
    }

    #[test]
    fn a_commands_timeout_has_its_output_and_names_the_limit_only_if_that_is_ours() {
        let timed_out =
            |asked| to_command(CallError::TimedOut(LIMIT), AnswerFormat::HelperJson, asked);

        let mut data = json!({"stdout": "so far", "stderr": "a warning"});
        assert_eq!(timed_out(LIMIT), timeout_with(data.clone()));

        data["timeoutSeconds"] = json!(4.0);
        assert_eq!(timed_out(2 * LIMIT), timeout_with(data));
    }

    #[test]
    fn the_timeout_of_a_read_or_a_tool_always_names_the_limit() {
        let error = CallError::TimedOut(LIMIT);
        let expected = timeout_with(json!({"timeoutSeconds": 4.0}));

        assert_eq!(sent(to_stopped_read(&error)), expected);
        assert_eq!(sent(to_stopped_tool(&error)), expected);
    }

    #[test]
    fn an_abort_or_a_fault_is_the_same_error_for_every_method() {
        for (error, code, message) in [
            (CallError::Aborted("stop".into()), -32002, "stop"),
            (CallError::Broken("no disk".into()), -32603, "no disk"),
            (CallError::Cancelled, -32603, "the caller hung up"),
        ] {
            let expected = json!({"error": {"code": code, "message": message}});
            assert_eq!(sent(to_stopped_read(&error)), expected);
            assert_eq!(sent(to_stopped_tool(&error)), expected);
            assert_eq!(to_command(error, AnswerFormat::HelperJson, LIMIT), expected);
        }
    }
}
