//! What the arguments of Vibe's file tools do to their file, for whoever is to approve that.

use super::payload::FileTool;
use crate::effect::Effect;
use serde_json::Value;

/// Arguments of any shape that we do not know give nothing, and are then shown as they are.
pub(super) fn effects(tool: &FileTool, arguments: Option<&str>) -> Vec<Effect> {
    let Some(arguments) = arguments else {
        return vec![Effect::Untold];
    };

    let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
    let effects = match tool {
        FileTool::Read => None,
        FileTool::Write => written(&arguments).map(|effect| vec![effect]),
        FileTool::Edit => edited(&arguments),
    };
    effects.unwrap_or_default()
}

fn written(arguments: &Value) -> Option<Effect> {
    let content = arguments["content"].as_str()?.into();
    has_only(arguments, &["path", "content"]).then_some(Effect::Write { content })
}

fn edited(arguments: &Value) -> Option<Vec<Effect>> {
    // The shape of `search_replace`.
    if has_only(arguments, &["file_path", "content"]) {
        let blocks = arguments["content"].as_array()?.iter();
        return blocks
            .map(|block| replaced(block, "old_str", "new_str"))
            .collect();
    }
    Some(vec![replaced(arguments, "old_string", "new_string")?])
}

fn replaced(block: &Value, old: &str, new: &str) -> Option<Effect> {
    if !has_only(block, &["file_path", old, new, "replace_all"]) {
        return None;
    }

    Some(Effect::Replace {
        old: block[old].as_str()?.into(),
        new: block[new].as_str()?.into(),
        everywhere: match &block["replace_all"] {
            Value::Null => false,
            given => given.as_bool()?,
        },
    })
}

/// A diff must not stand for arguments that say more than it does.
fn has_only(object: &Value, known: &[&str]) -> bool {
    let fields = object.as_object();
    fields.is_some_and(|fields| fields.keys().all(|key| known.contains(&key.as_str())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn of_edit(arguments: Value) -> Vec<Effect> {
        effects(&FileTool::Edit, Some(&arguments.to_string()))
    }

    fn replace(old: &str, new: &str, everywhere: bool) -> Effect {
        Effect::Replace {
            old: old.into(),
            new: new.into(),
            everywhere,
        }
    }

    #[test]
    fn an_edit_is_read_in_both_of_its_shapes() {
        let edit = json!({"file_path": "f", "old_string": "a", "new_string": "b"});
        assert_eq!(of_edit(edit), [replace("a", "b", false)]);

        let blocks = json!([
            {"old_str": "a", "new_str": "b"},
            {"old_str": "c", "new_str": "", "replace_all": true},
        ]);
        assert_eq!(
            of_edit(json!({"file_path": "f", "content": blocks})),
            [replace("a", "b", false), replace("c", "", true)]
        );
    }

    #[test]
    fn no_diff_stands_for_arguments_that_say_more() {
        for (key, value) in [("mode", "append"), ("replace_all", "yes"), ("content", "")] {
            let mut edit = json!({"file_path": "f", "old_string": "a", "new_string": "b"});
            edit[key] = value.into();
            assert_eq!(of_edit(edit), [], "{key}");
        }
    }

    #[test]
    fn arguments_that_were_too_long_to_keep_are_untold() {
        assert_eq!(effects(&FileTool::Write, None), [Effect::Untold]);
    }
}
