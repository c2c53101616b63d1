//! Keeps Codex from obeying the workspace's `.codex/config.toml`. Commands can write that file,
//! and in a trusted project it can name programs that Codex would run on the host.

use crate::agents::turn_end::TurnEnd;
use crate::outcome::FailureKind;
use serde_json::{Value, json};
use std::path::Path;

const UNTRUSTED: &str = "untrusted";

/// The value for Codex's option `-c`.
pub(super) fn setting(workspace: &Path) -> String {
    let project = json!(workspace);
    format!(r#"projects={{{project}={{trust_level="{UNTRUSTED}"}}}}"#)
}

/// Codex calls `-c` deprecated, and a managed config can override it. So this takes the answer to
/// `config/read`, and checks that the setting is in effect.
pub(super) fn check(in_effect: &Value, workspace: &Path) -> Result<(), TurnEnd> {
    let project = &in_effect["config"]["projects"][&*workspace.to_string_lossy()];
    let level = &project["trust_level"];
    if level != UNTRUSTED {
        return Err(refusal(&format!("its trust level is {level}")));
    }

    let Some(layers) = in_effect["layers"].as_array() else {
        return Err(refusal("Codex does not say which files it obeys"));
    };
    for layer in layers
        .iter()
        .filter(|layer| layer["disabledReason"].is_null())
    {
        if let Some(folder) = layer["name"]["dotCodexFolder"].as_str()
            && Path::new(folder).starts_with(workspace)
        {
            return Err(refusal(&format!("Codex has loaded {folder}")));
        }
    }
    Ok(())
}

fn refusal(finding: &str) -> TurnEnd {
    let cause = format!(
        "Codex was told to distrust the workspace, but {finding}, \
         so the workspace's config could run programs outside the sandbox"
    );
    TurnEnd::failed(FailureKind::Setup, cause)
}
