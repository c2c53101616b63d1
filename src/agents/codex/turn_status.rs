//! Reads how a turn ended from Codex's `turn/completed`.

use crate::agents::turn_end::TurnEnd;
use crate::outcome::FailureKind;
use serde_json::Value;

/// What `codexErrorInfo` holds when the provider refused for a quota or a rate. It is a word or an
/// object, so its JSON is searched. The last sign is an HTTP status inside an object.
const SIGNS_OF_A_LIMIT: [&str; 3] = ["Exceeded", "serverOverloaded", ":429"];

pub(super) fn turn_end(turn: &Value) -> TurnEnd {
    let status = &turn["status"];

    match status.as_str() {
        Some("completed") => TurnEnd::Completed,
        Some("failed") => failure(&turn["error"]),
        // This covers `interrupted`. If that was our doing, our own reason takes its place.
        _ => TurnEnd::Unknown(format!("the turn ended as {status}")),
    }
}

fn failure(error: &Value) -> TurnEnd {
    let info = error["codexErrorInfo"].to_string();
    let is_limit = SIGNS_OF_A_LIMIT.iter().any(|sign| info.contains(sign));
    let kind = if is_limit {
        FailureKind::ProviderLimit
    } else {
        FailureKind::Provider
    };

    let cause = error["message"].as_str().unwrap_or("the turn failed");
    TurnEnd::failed(kind, cause)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn failed_with(info: Value) -> TurnEnd {
        let error = json!({"message": "no luck", "codexErrorInfo": info});
        turn_end(&json!({"status": "failed", "error": error}))
    }

    #[test]
    fn only_the_status_completed_completes_a_turn() {
        let interrupted = TurnEnd::Unknown(r#"the turn ended as "interrupted""#.into());
        let without_status = TurnEnd::Unknown("the turn ended as null".into());

        assert_eq!(turn_end(&json!({"status": "interrupted"})), interrupted);
        assert_eq!(turn_end(&json!({})), without_status);
        assert_eq!(
            turn_end(&json!({"status": "completed"})),
            TurnEnd::Completed
        );
    }

    #[test]
    fn a_quota_or_a_rate_is_a_limit_of_the_provider() {
        let limit = TurnEnd::failed(FailureKind::ProviderLimit, "no luck");
        let too_many = json!({"responseTooManyFailedAttempts": {"httpStatusCode": 429}});

        assert_eq!(failed_with(json!("usageLimitExceeded")), limit);
        assert_eq!(failed_with(json!("serverOverloaded")), limit);
        assert_eq!(failed_with(too_many), limit);
    }

    #[test]
    fn any_other_failure_is_a_failure_of_the_provider() {
        let failure = TurnEnd::failed(FailureKind::Provider, "no luck");
        let broken = json!({"responseTooManyFailedAttempts": {"httpStatusCode": 500}});

        assert_eq!(failed_with(json!("internalServerError")), failure);
        assert_eq!(failed_with(broken), failure);
    }

    #[test]
    fn a_failure_without_an_error_still_has_a_cause() {
        let failure = TurnEnd::failed(FailureKind::Provider, "the turn failed");

        assert_eq!(turn_end(&json!({"status": "failed"})), failure);
    }
}
