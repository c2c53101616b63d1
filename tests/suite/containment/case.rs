//! Runs a test for each tier, Landlock ABI and user, and checks refusals against a control.

use crate::common::*;
use agent_socket::Isolation;
use serde_json::{Value, json};
use std::process::Command;
use std::sync::OnceLock;

pub const BUSY: &str = "Device or resource busy";
pub const DENIED: &str = "Permission denied";
pub const NOT_FOUND: &str = "No such file or directory";
pub const NOT_PERMITTED: &str = "Operation not permitted";
pub const READ_ONLY: &str = "Read-only file system";

/// As a cap on the Landlock ABI, this leaves the kernel's own.
const NEWEST_ABI: u64 = 99;

/// Runs each argument as a shell line, and prints its exit code and its stderr.
const TRY_EACH_LINE: &str = r#"
for line; do
    complaint=$(sh -ec "$line" 2>&1 >/dev/null)
    printf '%s %s\000' "$?" "$complaint"
done
"#;

/// A shell line that must fail, and what its complaint must hold.
pub struct Refusal {
    line: String,
    reason: &'static str,
}

pub fn refusal(line: impl Into<String>, reason: &'static str) -> Refusal {
    Refusal {
        line: line.into(),
        reason,
    }
}

/// Where refused lines must succeed, to show that nothing else is wrong with them.
pub enum Control {
    /// With no sandbox, and without the place's wrapper.
    Outside,
    /// In a sandbox with this config.
    Sandbox(Value),
}

/// One tier, Landlock ABI and user, with a fresh place.
pub struct Case {
    pub place: Place,
    pub tier: Isolation,
    pub abi: u64,
}

impl Case {
    pub fn is_full(&self) -> bool {
        self.tier == Isolation::Full
    }

    pub fn is_root(&self) -> bool {
        is_root() && self.place.user.is_none()
    }

    /// Why a path outside the view cannot be used. Landlock can only deny it.
    pub fn out_of_view(&self) -> &'static str {
        if self.is_full() { NOT_FOUND } else { DENIED }
    }

    /// Why a path that is only shown cannot be changed.
    pub fn not_writable(&self) -> &'static str {
        if self.is_full() { READ_ONLY } else { DENIED }
    }

    /// The stdout of a line that must succeed.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        self.sh_with(&json!({}), line)
    }

    #[track_caller]
    pub fn sh_with(&self, config: &Value, line: &str) -> String {
        self.exec(config, &["sh", "-ec", line])
    }

    /// What a start with this config is refused with.
    #[track_caller]
    pub fn refused_start(&self, config: &Value) -> String {
        self.place.refusal(self.with_tier(config))
    }

    /// Each line must fail for its reason under the config, and then succeed in the control.
    ///
    /// The control carries the lines out, in order. So call this last, and put a line that
    /// removes a file after those that need it.
    #[track_caller]
    pub fn refuses(&self, config: &Value, refusals: &[Refusal], control: Control) {
        let mut argv = vec!["sh", "-c", TRY_EACH_LINE, "sh"];
        for refusal in refusals {
            argv.push(&refusal.line);
        }

        let mut faults = Vec::new();
        let confined = self.exec(config, &argv);
        for (refusal, attempt) in refusals.iter().zip(attempts(&confined, refusals.len())) {
            let Refusal { line, reason } = refusal;
            if attempt.succeeded {
                faults.push(format!("{line}: it was allowed"));
            } else if !attempt.complaint.contains(reason) {
                faults.push(format!("{line}: not {reason:?}: {}", attempt.complaint));
            }
        }

        let free = match control {
            Control::Outside => stdout_of(self.place.bare_command("sh").args(&argv[1..])),
            Control::Sandbox(config) => self.exec(&config, &argv),
        };
        for (refusal, attempt) in refusals.iter().zip(attempts(&free, refusals.len())) {
            if !attempt.succeeded {
                let line = &refusal.line;
                faults.push(format!("{line}: the control failed: {}", attempt.complaint));
            }
        }

        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    /// A server admits only its own user, so each command gets a sandbox of its own.
    #[track_caller]
    fn exec(&self, config: &Value, argv: &[&str]) -> String {
        let config = self.place.config(self.with_tier(config));
        let mut command = self.place.command(&["exec", "--config", &config, "--"]);
        stdout_of(command.args(argv))
    }

    pub fn with_tier(&self, config: &Value) -> Value {
        let mut config = config.clone();
        if config.get("isolation").is_none() {
            config["isolation"] = json!(self.tier);
        }
        config
    }
}

struct Attempt<'a> {
    succeeded: bool,
    complaint: &'a str,
}

/// Reads what `TRY_EACH_LINE` printed for this many lines.
fn attempts(printed: &str, count: usize) -> Vec<Attempt<'_>> {
    let mut attempts = Vec::new();
    for entry in printed.split_terminator('\0') {
        let (exit_code, complaint) = entry.split_once(' ').unwrap();
        attempts.push(Attempt {
            succeeded: exit_code == "0",
            complaint,
        });
    }

    assert_eq!(attempts.len(), count, "not every line was tried");
    attempts
}

/// Runs the test in both tiers that confine.
pub fn everywhere(test: impl Fn(&mut Case)) {
    with_full_isolation(&test);
    with_landlock_alone(&test);
}

pub fn with_full_isolation(test: impl Fn(&mut Case)) {
    // ABI 0 is a kernel without Landlock, where the mounts must do all the work.
    in_tier(Isolation::Full, &[NEWEST_ABI, 0], test);
}

pub fn with_landlock_alone(test: impl Fn(&mut Case)) {
    // ABI 6 is the first that confines signals, and 3 the oldest that the tier accepts.
    in_tier(Isolation::Landlock, &[NEWEST_ABI, 6, 3], test);
}

fn in_tier(tier: Isolation, abi_caps: &[u64], test: impl Fn(&mut Case)) {
    if !machine_has(&format!("isolation {tier:?}"), works(tier)) {
        return;
    }

    let mut users = vec![None];
    if machine_has("root, to try both users", is_root()) {
        users.push(Some(USER));
    }

    for &abi_cap in abi_caps {
        for &user in &users {
            // The harness shows this if the test fails.
            println!("{tier:?}, ABI {abi_cap} at most, user {user:?}");

            let mut place = Place::new();
            place.user = user;
            place.env = vec![("AGENT_SOCKET_LANDLOCK_ABI", abi_cap.to_string())];
            let abi = kernel_abi().min(abi_cap);
            test(&mut Case { place, tier, abi });
        }
    }
}

/// Asked of the kernel itself. If the product were asked, one that saw too low an ABI would switch
/// off the very checks that should catch it.
fn kernel_abi() -> u64 {
    // landlock_create_ruleset has this number on both architectures, and flag 1 asks for the ABI.
    const ASK: &str = "import ctypes; print(max(0, ctypes.CDLL(None).syscall(444, None, 0, 1)))";

    static ABI: OnceLock<u64> = OnceLock::new();
    *ABI.get_or_init(|| {
        let output = Command::new(python()).args(["-c", ASK]).output().unwrap();
        stdout(&output).trim().parse().unwrap()
    })
}
