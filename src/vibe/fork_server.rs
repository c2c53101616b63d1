//! Tells the sandbox how a fork server, `fork_server.py`, would run one of Vibe's scripts.

use super::known::KnownHashes;
use super::recognise::ScriptCall;
use crate::call::{Forkable, ServerStart};
use crate::shell::quote;

/// Where Vibe runs all its scripts, and so where the server runs.
pub(super) const CWD: &str = "/";

const PROGRAM: &str = include_str!("fork_server.py");
/// Reads the program from stdin. On the command line, which every fork shows as its own, many a
/// `pkill -f` would match it.
const READ_PROGRAM: &str = "import os; exec(os.read(0, 65536))";
const _: () = assert!(PROGRAM.len() <= 65536);

/// How a fork would do the same as `line`, which runs `call`.
pub(super) fn forkable(
    call: &ScriptCall,
    line: &str,
    python: &str,
    known: &KnownHashes,
) -> Forkable {
    let mut words = vec![call.script.as_str()];
    words.extend(call.arguments.iter().map(String::as_str));

    let digest = call.helper_digest.as_deref();
    Forkable {
        instead_of: line.into(),
        cwd: CWD.into(),
        input: end_each_with_nul(&words),
        server: digest.map(|digest| server_start(&call.script, digest, python, known)),
    }
}

/// `script` is the one that loads the helper.
fn server_start(script: &str, digest: &str, python: &str, known: &KnownHashes) -> ServerStart {
    let is_known = known.helpers.contains(&digest);
    let standing = if is_known { "known" } else { "unknown" };

    ServerStart {
        command: [python, "-I", "-c", READ_PROGRAM].map(quote).join(" "),
        program: PROGRAM,
        settings: end_each_with_nul(&[script, digest, standing]),
    }
}

fn end_each_with_nul(words: &[&str]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for word in words {
        bytes.extend_from_slice(word.as_bytes());
        bytes.push(0);
    }
    bytes
}
