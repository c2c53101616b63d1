//! Keeps Vibe going when the model has filled the temporary folder, so that it can make room again.
//!
//! Two things would end the run. Python takes a folder in which it cannot write a test file for no
//! folder at all, so the helper would crash before it could run `rm`. And Vibe gives up on a
//! sandbox in which an upload fails.

use super::recognise::{HelperCall, UploadStep};
use crate::output::Output;
use crate::shell::quote;
use crate::sys::lock;
use std::collections::VecDeque;
use std::sync::Mutex;

pub(super) const NO_ROOM: &str =
    "the sandbox's temporary folder is full, and a request of this size needs room in it";

/// It goes on the empty first line of Vibe's script, so that even a traceback is the same.
const FALL_BACK_ON_TMPDIR: &str = concat!(
    r#"exec("import os, tempfile\n"#,
    r"try: tempfile.gettempdir()\n",
    r#"except OSError: tempfile.tempdir = os.environ.get('TMPDIR')", {})"#,
);

/// What Python says when a disk is full.
const SIGNS_OF_NO_ROOM: [&str; 3] = [
    "No usable temporary directory",
    "No space left on device",
    "Disk quota exceeded",
];
/// What Vibe is told of an upload whose file could not be made. No file can be there.
const NEVER_MADE: &str = "/dev/null/mistralai-vibe-request-lost";
/// Twice as many as Vibe has calls at once.
const MAX_LOST: usize = 256;

/// Has the call find the helper in a full folder too, and returns the line that then makes it.
pub(super) fn tolerate(call: &mut HelperCall, python: &str) -> String {
    call.script.insert_str(0, FALL_BACK_ON_TMPDIR);

    let words = [
        python,
        "-I",
        "-c",
        &call.script,
        &call.digest,
        &call.operation,
        call.delivery.option(),
        &call.argument,
    ];
    words.map(quote).join(" ")
}

/// The paths of uploads that found no room. Vibe is told that they went well, and the call that
/// they were for is refused. That reaches the model as a tool error.
#[derive(Default)]
pub(super) struct LostUploads(Mutex<VecDeque<String>>);

impl LostUploads {
    pub(super) fn has(&self, path: &str) -> bool {
        path == NEVER_MADE || lock(&self.0).iter().any(|lost| lost == path)
    }

    /// What Vibe is to be told of a step that gave this output.
    pub(super) fn excuse(&self, step: UploadStep, output: Output) -> Output {
        let found_no_room = SIGNS_OF_NO_ROOM
            .iter()
            .any(|sign| output.stderr.contains(sign));
        if output.exit_code == 0 || !found_no_room {
            return output;
        }

        match step {
            UploadStep::Create => Output {
                stdout: NEVER_MADE.into(),
                ..Output::default()
            },
            UploadStep::Append { path } => {
                self.add(path);
                Output::default()
            }
            UploadStep::Use { .. } => output,
        }
    }

    fn add(&self, path: String) {
        let mut lost = lock(&self.0);
        if lost.len() == MAX_LOST {
            lost.pop_front();
        }
        lost.push_back(path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(stderr: &str) -> Output {
        Output {
            exit_code: 1,
            stdout: String::new(),
            stderr: stderr.into(),
        }
    }

    #[test]
    fn only_an_upload_that_found_no_room_is_excused_and_remembered() {
        let lost = LostUploads::default();
        let append = || UploadStep::Append { path: "/a".into() };

        let other = failure("Permission denied");
        assert_eq!(lost.excuse(append(), other.clone()), other);
        assert!(!lost.has("/a"));

        let full = failure("OSError: [Errno 28] No space left on device");
        assert_eq!(lost.excuse(append(), full.clone()).exit_code, 0);
        assert!(lost.has("/a"));

        let created = lost.excuse(UploadStep::Create, full);
        assert_eq!(created.exit_code, 0);
        assert!(lost.has(&created.stdout));
    }
}
