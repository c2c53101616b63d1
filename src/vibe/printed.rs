//! What the model's operation printed, from the answer that Vibe's helper wraps it in.

use crate::action::Via;
use serde::Deserialize;
use serde_json::Value;

/// Whether a call with this `via` in the journal is one of the helper's.
pub(crate) fn is_helpers(via: &Value) -> bool {
    use Via::{Bash, Edit, ProcessStart, ProcessWrite, ReadFileTool, WriteFileTool};
    matches!(
        Via::deserialize(via),
        Ok(Bash | ProcessStart | ProcessWrite | ReadFileTool | WriteFileTool | Edit)
    )
}

/// The texts in an answer, each with its name. There are none if it only confirms the work, and
/// `None` means that it cannot be read.
pub(crate) fn texts(helpers_stdout: &str) -> Option<Vec<(&'static str, String)>> {
    let answer: Value = serde_json::from_str(helpers_stdout).ok()?;
    answer["ok"].as_bool()?;

    let result = &answer["result"];
    let places = [
        ("stdout", &result["stdout"]),
        ("stderr", &result["stderr"]),
        ("content", &result["content"]),
        ("error", &answer["error"]),
    ];
    let found = places.map(|(name, text)| Some((name, text.as_str()?.to_owned())));
    Some(found.into_iter().flatten().collect())
}
