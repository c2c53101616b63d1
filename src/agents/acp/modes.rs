//! The modes in which an agent would work past the rules, and what an editor is shown of them.

use serde_json::{Value, json};

/// In these modes Vibe does some or all of its work without asking, and so past the rules. Other
/// agents' modes are left alone: for some, `ask` means that they only answer questions.
const UNASKING_MODES: [&str; 3] = ["accept-edits", "smart-approve", "auto-approve"];
pub(super) const ASKING_MODE: &str = "ask";

pub(super) fn is_unasking(mode: &Value) -> bool {
    mode.as_str()
        .is_some_and(|mode| UNASKING_MODES.contains(&mode))
}

pub(super) fn needs_asking_mode(modes: &Value) -> bool {
    is_unasking(&modes["currentModeId"]) && can_ask(modes)
}

fn can_ask(modes: &Value) -> bool {
    let mut available = modes["availableModes"].as_array().into_iter().flatten();
    available.any(|mode| mode["id"] == ASKING_MODE)
}

/// A request, but for its `sessionId`, that takes a session to the asking mode.
pub(super) struct Switch {
    pub(super) method: &'static str,
    pub(super) params: Value,
}

/// Takes the unasking modes out of a result or an update. If one is current, the asking mode is
/// shown in its place, and the caller must make that true with the switch.
pub(super) fn hide(message: &mut Value) -> Option<Switch> {
    let mut switch = None;

    // ACP has two ways to tell of modes, and an agent may use both.
    let options = message.get_mut("configOptions");
    for option in options.and_then(Value::as_array_mut).into_iter().flatten() {
        remove_unasking(option.get_mut("options"), "value");
        if show_as_asking(option.get_mut("currentValue")) {
            switch = Some(Switch {
                method: "session/set_config_option",
                params: json!({"configId": option["id"], "value": ASKING_MODE}),
            });
        }
    }

    remove_unasking(message.pointer_mut("/modes/availableModes"), "id");
    for current in ["/modes/currentModeId", "/currentModeId"] {
        if show_as_asking(message.pointer_mut(current)) {
            switch = Some(Switch {
                method: "session/set_mode",
                params: json!({"modeId": ASKING_MODE}),
            });
        }
    }
    switch
}

fn remove_unasking(choices: Option<&mut Value>, key: &str) {
    let Some(Value::Array(choices)) = choices else {
        return;
    };
    choices.retain(|choice| !is_unasking(&choice[key]));

    // Choices may come in groups.
    for group in choices {
        remove_unasking(group.get_mut("options"), key);
    }
}

/// Returns whether that was a change.
fn show_as_asking(current: Option<&mut Value>) -> bool {
    let Some(current) = current.filter(|mode| is_unasking(mode)) else {
        return false;
    };
    *current = json!(ASKING_MODE);
    true
}
