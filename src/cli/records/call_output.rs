//! The output in an `end` record, as the texts that a person would call a call's output.

use crate::vibe::printed;
use serde_json::Value;

/// Each text has a name, and none is empty. `op` and `via` are those of the call.
pub(in crate::cli) fn texts(
    op: &Value,
    via: &Value,
    output: &Value,
) -> Vec<(&'static str, String)> {
    let mut texts = Vec::new();
    let is_of_owners_tool = op == "tool" && via != "permission";

    if is_of_owners_tool {
        texts.push((
            "output",
            output
                .as_str()
                .map_or_else(|| output.to_string(), String::from),
        ));
    } else {
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|key| output[key].as_str().unwrap_or_default());
        let unwrapped = printed::is_helpers(via)
            .then(|| printed::texts(stdout))
            .flatten();
        texts.extend(unwrapped.unwrap_or_else(|| vec![("stdout", stdout.into())]));
        texts.push(("stderr", stderr.into()));
    }

    texts.retain(|(_, text)| !text.is_empty() && !output.is_null());
    texts
}
