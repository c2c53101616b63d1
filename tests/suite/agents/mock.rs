//! Runs `fixtures/bad_agent.py` as an ACP agent or as Codex, or `fixtures/scripted_agent.py`.

use crate::common::{Place, fixture, python, stderr, stdout};
use serde_json::{Value, json};
use std::process::{Command, Output};

/// Runs `agent-socket acp` with these flags. The mock does what the prompt says.
pub fn run_acp(place: &Place, config: Value, flags: &[&str]) -> Output {
    let config = place.config(config);
    let mut command = place.command(&["acp", "--config", &config]);
    command.args(flags);
    command.args(["--", python()]).arg(fixture("bad_agent.py"));
    command.output().unwrap()
}

/// `agent-socket acp` with a journal, and an agent that follows `script`. The mock says how.
pub fn scripted(place: &Place, mut config: Value, script: Value, flags: &[&str]) -> Command {
    place.write("ws/script.json", script.to_string());
    config["journal"] = json!("journal");

    let config = place.config(config);
    let mut command = place.command(&["acp", "--config", &config, "-p", "go"]);
    command.args(flags).args(["--", python()]);
    command.arg(fixture("scripted_agent.py"));
    command
}

/// The answer of a scripted agent, whose run must complete.
#[track_caller]
pub fn answer_of(place: &Place, config: Value, script: Value) -> String {
    let output = scripted(place, config, script, &[]).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    stdout(&output).trim_end().to_owned()
}

/// Runs `agent-socket codex` with these flags. The mock does what `$FAULT` says, and leaves the
/// path of the home that it was given in the file `codex-home`.
pub fn run_codex(place: &Place, flags: &[&str]) -> Output {
    let script = format!(
        "printf %s \"$CODEX_HOME\" >{note}; exec {python} {mock}",
        note = place.path("codex-home").display(),
        python = python(),
        mock = fixture("bad_agent.py").display(),
    );
    let codex = place.script("codex", &script);

    let config = place.config(json!({}));
    let mut command = place.command(&["codex", "--config", &config, "-p", "go"]);
    command.arg("--codex").arg(codex).args(flags);
    command.output().unwrap()
}
