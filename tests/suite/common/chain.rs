//! Checks of a journal's hash chain.

use super::machine::{fixture, python};
use super::place::Place;
use super::text::{stderr, stdout, stdout_of};
use std::process::Command;

/// What `log --verify` has printed.
pub struct Verified {
    pub head: String,
    pub warnings: String,
}

impl Place {
    /// The journal must pass both `log --verify` and a verifier in Python, with the same last hash.
    /// Both names are those of files in the place.
    #[track_caller]
    pub fn assert_verifies(&self, journal: &str, key: Option<&str>) -> Verified {
        let mut ours = self.command(&["log", "--verify"]);
        let mut theirs = Command::new(python());
        ours.arg(self.path(journal));
        theirs.arg(fixture("verify_chain.py"));
        theirs.arg(self.path(journal));
        if let Some(key) = key {
            ours.arg("--key").arg(self.path(key));
            theirs.arg(self.path(key));
        }

        let output = ours.output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        let head = stdout(&output);
        assert_eq!(head.split_once(':').unwrap().1, stdout_of(&mut theirs));

        Verified {
            head: head.trim_end().into(),
            warnings: stderr(&output),
        }
    }
}
