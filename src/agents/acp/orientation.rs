//! Tells each session what kind of place it is in. ACP has no system prompt, so a prompt carries it.

use crate::agents::block::text_block;
use serde_json::Value;

/// Beyond this they are forgotten, and so are told again.
const MAX_SESSIONS: usize = 1024;

/// The sessions that have been told in this run. An earlier run may have had another sandbox.
#[derive(Default)]
pub(super) struct Oriented(Vec<String>);

impl Oriented {
    /// Adds the paragraph to a session's first prompt. It goes last, because agents name a session
    /// by its first words.
    pub(super) fn add_to(&mut self, blocks: &mut Vec<Value>, session: &str, paragraph: &str) {
        // The agent would take the paragraph for the arguments of its slash command.
        if blocks.iter().any(is_slash_command) || self.0.iter().any(|told| told == session) {
            return;
        }

        if self.0.len() >= MAX_SESSIONS {
            self.0.clear();
        }
        self.0.push(session.into());

        // Some agents join the blocks with nothing between them.
        blocks.push(text_block(&format!("\n\n{paragraph}")));
    }
}

/// A prompt may also begin with an absolute path, which has a second slash.
fn is_slash_command(block: &Value) -> bool {
    let text = block["text"].as_str().unwrap_or_default();
    let first_word = text.split_whitespace().next().unwrap_or_default();
    first_word.rfind('/') == Some(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_session_is_told_once_with_its_first_prompt_that_is_no_slash_command() {
        let mut oriented = Oriented::default();
        for (session, prompt, is_told) in [
            ("a", "/init", false),
            ("a", "Go.", true),
            ("b", "Go.", true),
            ("a", "Go on.", false),
        ] {
            let mut blocks = vec![text_block(prompt)];
            oriented.add_to(&mut blocks, session, "A sandbox.");
            assert_eq!(blocks.len() == 2, is_told, "{session} {prompt}");
        }
    }
}
