//! How a command tells Vibe what happened: reading that for the journal, and writing a refusal.

use crate::outcome::{CallEnd, CallOutcome};
use crate::output::Output;
use serde::Deserialize;
use serde_json::Value;

/// The helper is not installed yet. Vibe installs it and sends the request again.
const EXIT_HELPER_MISSING: i32 = 87;
/// How the helper of Vibe 2.26.1 begins its error for a timeout. Later ones set `timed_out`.
const OLD_TIMEOUT_ERROR: &str = "Command timed out after ";

/// Where the sender of a command looks to see how it went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum AnswerFormat {
    ExitCode,
    /// The helper exits with 0 even when the model's command fails, and prints the truth as JSON.
    HelperJson,
}

impl AnswerFormat {
    /// The function that tells the journal how such a command ended.
    pub(super) fn judge(self) -> fn(&Output) -> CallEnd {
        match self {
            Self::ExitCode => |output| CallEnd::exited(output.exit_code),
            Self::HelperJson => judge_helper,
        }
    }

    /// The output that stands for a command that was refused.
    pub(super) fn refusal(self, message: &str) -> Output {
        match self {
            // To this sender, exit 0 would mean success.
            Self::ExitCode => Output {
                exit_code: 1,
                stdout: String::new(),
                stderr: format!("agent-socket: {message}\n"),
            },
            // This reaches the model as an ordinary tool error. Exit 1 would count as a crash.
            Self::HelperJson => Output {
                exit_code: 0,
                stdout: format!(r#"{{"ok":false,"error":{}}}"#, Value::from(message)),
                stderr: String::new(),
            },
        }
    }
}

/// What the helper prints.
#[derive(Default, Deserialize)]
#[serde(default)]
struct HelperAnswer {
    ok: bool,
    error: Option<String>,
    result: Option<HelperResult>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HelperResult {
    /// Of the model's command.
    returncode: Option<i32>,
    timed_out: bool,
    /// Of an operation on a background process, with a message if it is `failed`.
    outcome: Option<String>,
    message: Option<String>,
}

fn judge_helper(output: &Output) -> CallEnd {
    if output.exit_code == EXIT_HELPER_MISSING {
        return CallEnd::new(CallOutcome::Retry, None);
    }
    if output.exit_code != 0 {
        let cause = format!("the helper crashed with exit code {}", output.exit_code);
        return CallEnd::new(CallOutcome::Unknown, Some(&cause));
    }

    match serde_json::from_str(&output.stdout) {
        Ok(answer) => judge_answer(answer),
        Err(_) => {
            let cause = "the helper's answer was cut or unreadable";
            CallEnd::new(CallOutcome::Unknown, Some(cause))
        }
    }
}

fn judge_answer(answer: HelperAnswer) -> CallEnd {
    let result = answer.result.unwrap_or_default();
    let error = answer.error.unwrap_or_default();
    if result.timed_out || error.starts_with(OLD_TIMEOUT_ERROR) {
        return CallEnd::new(CallOutcome::Timeout, None);
    }
    if let Some(code) = result.returncode {
        return CallEnd::exited(code);
    }

    if !answer.ok {
        // Later lines may quote a file.
        return CallEnd::new(CallOutcome::Failed, error.lines().next());
    }
    if result.outcome.as_deref() == Some("failed") {
        return CallEnd::new(CallOutcome::Failed, result.message.as_deref());
    }
    CallEnd::new(CallOutcome::Ok, None)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn judged(format: AnswerFormat, exit_code: i32, stdout: &str) -> CallEnd {
        format.judge()(&Output {
            exit_code,
            stdout: stdout.into(),
            stderr: String::new(),
        })
    }

    fn helper_said(answer: Value) -> CallEnd {
        judged(AnswerFormat::HelperJson, 0, &answer.to_string())
    }

    #[test]
    fn a_plain_command_is_judged_by_its_exit_code_alone() {
        for code in [0, 1, 87] {
            let end = judged(AnswerFormat::ExitCode, code, r#"{"ok":false}"#);
            assert_eq!(end, CallEnd::exited(code));
        }
    }

    #[test]
    fn the_exit_code_of_the_models_command_is_read_from_the_answer() {
        for code in [0, 3] {
            let end = helper_said(json!({"ok": true, "result": {"returncode": code}}));
            assert_eq!(end, CallEnd::exited(code));
        }
    }

    #[test]
    fn a_timeout_counts_before_the_exit_code() {
        let end = helper_said(json!({"ok": true, "result": {"returncode": -9, "timed_out": true}}));
        assert_eq!(end, CallEnd::new(CallOutcome::Timeout, None));
    }

    #[test]
    fn of_an_error_only_the_first_line_is_kept() {
        let end = helper_said(json!({"ok": false, "error": "no match\nthe file's text"}));
        assert_eq!(end, CallEnd::new(CallOutcome::Failed, Some("no match")));
    }

    #[test]
    fn an_answer_is_a_success_only_if_it_says_so() {
        let silent = helper_said(json!({}));
        assert_eq!(silent, CallEnd::new(CallOutcome::Failed, None));

        let confirmed = helper_said(json!({"ok": true}));
        assert_eq!(confirmed, CallEnd::new(CallOutcome::Ok, None));
    }

    #[test]
    fn an_operation_on_a_process_is_judged_by_its_outcome() {
        let with_outcome = |outcome: &str| {
            helper_said(json!({"ok": true, "result": {"outcome": outcome, "message": "no pty"}}))
        };

        let failed = CallEnd::new(CallOutcome::Failed, Some("no pty"));
        assert_eq!(with_outcome("failed"), failed);
        assert_eq!(with_outcome("started"), CallEnd::new(CallOutcome::Ok, None));
    }

    #[test]
    fn a_missing_helper_means_that_the_call_will_come_again() {
        let end = judged(AnswerFormat::HelperJson, 87, "");
        assert_eq!(end, CallEnd::new(CallOutcome::Retry, None));
    }

    #[test]
    fn after_a_crash_or_a_cut_answer_the_outcome_is_unknown() {
        let crashed = judged(AnswerFormat::HelperJson, 1, r#"{"ok":true}"#);
        let cause = "the helper crashed with exit code 1";
        assert_eq!(crashed, CallEnd::new(CallOutcome::Unknown, Some(cause)));

        let cut = judged(AnswerFormat::HelperJson, 0, r#"{"ok":true"#);
        let cause = "the helper's answer was cut or unreadable";
        assert_eq!(cut, CallEnd::new(CallOutcome::Unknown, Some(cause)));
    }
}
