//! For tests: command lines in Vibe's forms, with small scripts of our own in place of Vibe's.

use super::known::KnownHashes;
use crate::sha256;
use crate::shell::quote;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};
use std::io::Write;
use std::sync::LazyLock;

pub(super) const PYTHON: &str = "python3";
pub(super) const DIGEST: &str = "d1";
pub(super) const UPLOAD: &str = "/tmp/mistralai-vibe-request-1";

/// The digest of a helper that is known. [`DIGEST`] is not.
pub(super) const KNOWN_DIGEST: &str = "d2";

/// Like Vibe's, it has an empty first line, and loads a helper. That is the file `$HELPER`.
pub(super) const RUN: &str = "
import sys
import os, types
helper = types.ModuleType('helper')
helper.__file__ = os.environ['HELPER']
if not os.path.exists(helper.__file__):
    sys.exit(87)
with open(helper.__file__) as source:
    exec(compile(source.read(), helper.__file__, 'exec'), vars(helper))
sys.exit(helper.main(sys.argv[2:]))
";
pub(super) const INSTALL: &str = "print('install')";
pub(super) const CREATE: &str = "print('create')";
pub(super) const APPEND: &str = "print('append')";
pub(super) const PROJECT_PROBE: &str = "for source in a b; do echo $source; done";

pub(super) static KNOWN: LazyLock<KnownHashes> = LazyLock::new(|| KnownHashes {
    run_helper: hash(RUN),
    install_helper: hash(INSTALL),
    create_upload: hash(CREATE),
    append_upload: hash(APPEND),
    project_probe: hash(PROJECT_PROBE),
    helpers: &[KNOWN_DIGEST],
});

fn hash(text: &str) -> &'static str {
    sha256::hex(text.as_bytes()).leak()
}

pub(super) fn script_line(script: &str, arguments: &[&str]) -> String {
    let words = [&[PYTHON, "-I", "-c", script], arguments].concat();
    let quoted: Vec<String> = words.into_iter().map(quote).collect();
    quoted.join(" ")
}

/// A payload that unpacks to these bytes.
pub(super) fn pack(json: impl AsRef<[u8]>) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(json.as_ref()).unwrap();
    URL_SAFE.encode(encoder.finish().unwrap())
}

pub(super) fn inline_call(operation: &str, payload: &str) -> String {
    script_line(RUN, &[DIGEST, operation, "--request-base64", payload])
}

pub(super) fn upload_call(operation: &str, path: &str) -> String {
    script_line(RUN, &[DIGEST, operation, "--request-file", path])
}

pub(super) fn helper_call(operation: &str, request: Value) -> String {
    inline_call(operation, &pack(request.to_string()))
}

pub(super) fn bash_call(command: &str) -> String {
    helper_call("bash", json!({"command": command, "timeout_seconds": 120}))
}

pub(super) fn file_call(tool: &str, arguments: Value) -> String {
    let request = json!({"tool": tool, "arguments": arguments, "policy": {"cwd": "/work"}});
    helper_call("file", request)
}

pub(super) fn process_call(operation: &str, payload: Value) -> String {
    helper_call(
        "process",
        json!({"operation": operation, "payload": payload}),
    )
}
