//! Finds which protections are enforced, and which are not.

use super::findings::{Findings, State};
use super::lines::list;
use super::probe::probe;
use crate::cli::printing::inert::name_of;
use crate::error::Result;
use crate::host::{SandboxSetup, Setup};
use crate::sandbox::{PublishedPort, SandboxFacts, is_pattern};
use crate::{Host, Isolation, Network};
use std::path::{self, Path, PathBuf};

/// The first Landlock ABIs that can keep signals, and sockets with a path, from commands.
const ABI_FOR_SIGNALS: u32 = 6;
const ABI_FOR_UNIX_SOCKETS: u32 = 9;

const SHOW_STATUS: &str = "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status";
const SECCOMP_FILTER_MODE: &str = "2";
const NO_CAPABILITIES: &str = "0000000000000000";

pub(super) fn add_isolation(findings: &mut Findings, host: &Host, setup: &Setup) -> Result<()> {
    let Some(sandbox) = &setup.sandbox else {
        return findings.add(
            "isolation",
            State::NotEnforced,
            "NOT enforced: there is no sandbox, and the agent's shell runs on its own machine",
        );
    };

    match &sandbox.local {
        Some(local) => add_local(findings, host, local),
        None => add_remote(findings, sandbox),
    }
}

/// A path may be hidden before it exists, so a mistyped one is no error, and would go unnoticed.
pub(super) fn add_absent_paths(
    findings: &mut Findings,
    to_hide: &[PathBuf],
    workspace: &Path,
) -> Result<()> {
    let workspace = path::absolute(workspace).unwrap_or_default();
    let is_plain = |path: &Path| !is_pattern(path.strip_prefix(&workspace).unwrap_or(path));

    let mut absent = to_hide.to_vec();
    absent.retain(|path| is_plain(path) && matches!(path.try_exists(), Ok(false)));

    if absent.is_empty() {
        return Ok(());
    }
    findings.add_paths("not there yet", &absent)
}

fn add_remote(findings: &mut Findings, sandbox: &SandboxSetup) -> Result<()> {
    let description = &sandbox.description;
    let words: Vec<String> = serde_json::from_value(description["via"].clone()).unwrap_or_default();

    let via = list(words);
    let finding = format!("NOT enforced here: the far side of {via} is the boundary");
    findings.add("isolation", State::NotEnforced, &finding)
}

fn add_local(findings: &mut Findings, host: &Host, facts: &SandboxFacts) -> Result<()> {
    // What the kernel says of a real command counts for more than what we meant to set up.
    let status = probe(host, SHOW_STATUS).unwrap_or_default();

    findings.add("isolation", State::Info, &name_of(facts.isolation))?;
    findings.add(
        "process trees",
        State::Ok,
        "enforced: killed at a timeout, a cancel and shutdown",
    )?;
    for protection in protections(facts, &status) {
        protection.add_to(findings)?;
    }

    if facts.isolation != Isolation::None {
        findings.add_paths("writable", &facts.writable)?;
        findings.add_paths("visible", &facts.readable)?;
        findings.add_paths("hidden", &facts.hidden)?;
    }
    if let Some(folder) = &facts.stage {
        let text = format!("changes are kept in {}", folder.display());
        findings.add("stage", State::Info, &text)?;
    }
    if let Some(folder) = &facts.kept_home {
        findings.add(
            "home",
            State::Info,
            &format!("kept in {}", folder.display()),
        )?;
    }
    Ok(())
}

struct Protection {
    topic: &'static str,
    is_enforced: bool,
    /// What holds if it is enforced.
    promise: String,
    /// What holds otherwise.
    danger: &'static str,
}

impl Protection {
    fn add_to(&self, findings: &mut Findings) -> Result<()> {
        if self.is_enforced {
            let text = format!("enforced: {}", self.promise);
            findings.add(self.topic, State::Ok, &text)
        } else {
            let text = format!("NOT enforced: {}", self.danger);
            findings.add(self.topic, State::NotEnforced, &text)
        }
    }
}

/// `status` is from a command's `/proc/self/status`.
fn protections(facts: &SandboxFacts, status: &str) -> Vec<Protection> {
    let is_full = facts.isolation == Isolation::Full;
    let is_confined = facts.isolation != Isolation::None;
    let abi = facts.landlock_abi;

    let has_filter = has_line(status, "Seccomp:", SECCOMP_FILTER_MODE);
    let has_no_capabilities = has_line(status, "CapEff:", NO_CAPABILITIES);
    let can_gain_none = has_line(status, "NoNewPrivs:", "1");

    vec![
        Protection {
            topic: "files",
            is_enforced: is_confined,
            promise: "only those listed below can be read or written".into(),
            danger: "all of yours are open",
        },
        Protection {
            topic: "namespaces",
            is_enforced: is_full,
            promise: "private processes, /tmp, terminals and IPC".into(),
            danger: "the host's processes and file names show",
        },
        Protection {
            topic: "landlock",
            is_enforced: abi > 0,
            promise: format!("ABI {abi}"),
            danger: "not in use",
        },
        Protection {
            topic: "seccomp",
            is_enforced: is_confined && has_filter,
            promise: "no user namespaces, mounts, keyrings, bpf, io_uring, vsock or TIOCSTI".into(),
            danger: "no filter",
        },
        Protection {
            topic: "capabilities",
            is_enforced: has_no_capabilities && can_gain_none,
            promise: "none, and none to gain".into(),
            danger: "commands have yours",
        },
        Protection {
            topic: "network",
            is_enforced: facts.network != Network::Host,
            promise: network_promise(facts),
            danger: "commands share the host's",
        },
        Protection {
            topic: "git",
            is_enforced: is_full,
            promise: "an existing repository's hooks and config are read-only".into(),
            danger: "its hooks and config can be changed",
        },
        Protection {
            topic: "signals",
            is_enforced: is_full || abi >= ABI_FOR_SIGNALS,
            promise: "the host cannot be signalled".into(),
            danger: "your processes can be signalled",
        },
        Protection {
            topic: "unix sockets",
            is_enforced: is_full || abi >= ABI_FOR_UNIX_SOCKETS,
            promise: "the host's are out of reach".into(),
            danger: "the host's can be reached",
        },
    ]
}

fn network_promise(facts: &SandboxFacts) -> String {
    let mut promise = match &facts.network {
        Network::Allow(entries) => format!("only to {}", list(entries)),
        Network::Off | Network::Host => "off, with a private loopback".into(),
    };
    if facts.ask_network {
        promise.push_str(", and to what you approve");
    }
    if let Some(address) = &facts.upstream {
        promise.push_str(&format!(", through the upstream proxy {address}"));
    }
    for port in &facts.published {
        let PublishedPort { on_host, inside } = port;
        promise.push_str(&format!(
            "; your 127.0.0.1:{on_host} leads to port {inside} inside"
        ));
    }
    promise
}

fn has_line(status: &str, name: &str, value: &str) -> bool {
    status
        .lines()
        .any(|line| line.split_whitespace().eq([name, value]))
}
