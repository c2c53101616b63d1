//! `doctor`: builds the sandbox, tries it, and prints what it found.

use super::args::Args;
use super::config::Config;
use super::text::{field, print};
use crate::error::Result;
use crate::sandbox::{SandboxFacts, run_ungated};
use crate::shell::quote;
use crate::{Isolation, Limits, Network, Sandbox};
use serde_json::Value;

const FIX_NAMESPACES: &str = r#"
To allow full isolation:
  Ubuntu 23.10 and 24.04: save this as /etc/apparmor.d/agent-socket, then `sudo systemctl reload apparmor`
      abi <abi/4.0>,
      profile agent-socket "PROGRAM" flags=(unconfined) { userns, }
  Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined
  Elsewhere: sysctl user.max_user_namespaces=16384 (and kernel.unprivileged_userns_clone=1, where that exists)
  systemd units: no RestrictNamespaces=, ProtectKernelTunables=, ProtectKernelLogs= or ProtectProc="#;

const PTY: &str = "import os; assert os.isatty(os.openpty()[1])";
const LOOPBACK: &str = "import socket; server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname(), 5)";

fn line(topic: &str, finding: impl std::fmt::Display) -> Result<()> {
    print(format_args!("{topic:16}{finding}"))
}

fn list(paths: &Value) -> String {
    let paths: Vec<_> = paths
        .as_array()
        .into_iter()
        .flatten()
        .map(|path| field(path, 300))
        .collect();
    if paths.is_empty() {
        "nothing".into()
    } else {
        paths.join(" ")
    }
}

pub(super) fn main(args: Args) -> Result<u8> {
    let config = Config::load(&args)?;
    let fix = || {
        print(
            FIX_NAMESPACES.replace(
                "PROGRAM",
                &std::env::current_exe()
                    .unwrap_or_default()
                    .to_string_lossy(),
            ),
        )
    };
    let host = config
        .assemble(&|_| {})
        .and_then(|host| host.build())
        .inspect_err(|error| {
            if config.is_local() && error.to_string().contains("full isolation needs") {
                let _ = line("isolation", "FAILED").and_then(|()| fix());
            }
        })?;
    let gate = host.gate();
    let mut healthy = true;
    match (gate.local(), gate.back_end()) {
        (Some(local), Ok(sandbox)) => isolation(sandbox, &local.facts())?,
        (None, Ok(remote)) => line(
            "isolation",
            format_args!(
                "NOT enforced here: the far side of {} is the boundary",
                list(&remote.describe()["via"])
            ),
        )?,
        (_, Err(_)) => line(
            "isolation",
            "NOT enforced: there is no sandbox, and the agent's shell runs on its own machine",
        )?,
    }
    if let Ok(sandbox) = gate.back_end() {
        let python = |script| format!("{} -I -c {}", quote(sandbox.python()), quote(script));
        let version = python(
            "import sys; assert sys.version_info >= (3, 11), 'too old'; print(sys.executable, sys.version.split()[0])",
        );
        let access = if config.read_only { "-r" } else { "-w" };
        for (topic, command, fix) in [
            (
                "workspace",
                format!(
                    "cd {} && test {access} . && pwd",
                    quote(&sandbox.workspace().to_string_lossy())
                ),
                "run as the user who owns it",
            ),
            (
                "python",
                version,
                "install Python 3.11 or later, or name it with --python PATH",
            ),
            (
                "ptys",
                python(PTY),
                "background processes need Python, /dev/ptmx and /dev/pts",
            ),
            (
                "loopback",
                python(LOOPBACK),
                "background processes need Python, and TCP on 127.0.0.1",
            ),
        ] {
            match run_ungated(sandbox, &command) {
                Ok(said) => line(
                    topic,
                    format!("works {}", field(&said.into(), 300)).trim_end(),
                )?,
                Err(error) => {
                    healthy = false;
                    line(
                        topic,
                        format_args!(
                            "FAILED: {}; fix: {fix}",
                            field(&error.to_string().lines().last().into(), 300)
                        ),
                    )?;
                }
            }
        }
    }
    for (topic, path) in [("journal", &config.journal), ("control", &config.control)] {
        let (Some(path), Some(local)) = (path, gate.local()) else {
            continue;
        };
        if let Err(error) = local.can_hide(path) {
            healthy = false;
            line(
                topic,
                format_args!(
                    "FAILED: {}: {}",
                    path.display(),
                    error.to_string().replace("\nhelp", "; fix")
                ),
            )?;
        }
    }
    line(
        "tools",
        list(&gate.tools().iter().map(crate::Tool::full_name).collect()),
    )?;
    memory(
        gate.limits(),
        gate.local().map(|local| local.facts()).as_ref(),
    )?;
    if gate
        .local()
        .is_some_and(|local| local.isolation() == Isolation::Landlock)
        && config.isolation != Some(Isolation::Landlock)
    {
        fix()?;
    }
    Ok(if healthy {
        super::FINISHED
    } else {
        super::INFRASTRUCTURE
    })
}

fn isolation(sandbox: &dyn Sandbox, facts: &SandboxFacts) -> Result<()> {
    let tier = facts.isolation;
    let (full, confined, abi) = (
        tier == Isolation::Full,
        tier != Isolation::None,
        facts.landlock_abi,
    );
    let status = run_ungated(
        sandbox,
        "grep -E '^(CapEff|NoNewPrivs|Seccomp):' /proc/self/status",
    )
    .unwrap_or_default();
    let has = |name: &str, value: &str| {
        status
            .lines()
            .any(|line| line.split_whitespace().eq([name, value]))
    };
    let network = match &facts.network {
        Network::Off | Network::Host => "off, with a private loopback".into(),
        Network::Allow(entries) => format!(
            "only through the proxy, to {}",
            list(&entries.clone().into())
        ),
    };
    line("isolation", field(&serde_json::json!(tier), 20))?;
    let is_filtered = confined && has("Seccomp:", "2");
    let is_powerless = has("CapEff:", "0000000000000000") && has("NoNewPrivs:", "1");
    #[rustfmt::skip]
    let findings = [
        ("process trees", true, "killed at a timeout, a cancel and shutdown", ""),
        ("files", confined, "only those listed below can be read or written", "all of yours are open"),
        ("namespaces", full, "private processes, /tmp, terminals and IPC", "the host's processes and file names show"),
        ("landlock", abi > 0, &format!("ABI {abi}"), "not in use"),
        ("seccomp", is_filtered, "no user namespaces, mounts, keyrings, bpf, io_uring, vsock or TIOCSTI", "no filter"),
        ("capabilities", is_powerless, "none, and none to gain", "commands have yours"),
        ("network", facts.network != Network::Host, &network, "commands share the host's"),
        ("git", full, "an existing repository's hooks and config are read-only", "its hooks and config can be changed"),
        ("signals", full || abi >= 6, "the host cannot be signalled", "your processes can be signalled"),
        ("unix sockets", full || abi >= 9, "the host's are out of reach", "the host's can be reached"),
    ];
    for (topic, enforced, yes, no) in findings {
        line(
            topic,
            if enforced {
                format!("enforced: {yes}")
            } else {
                format!("NOT enforced: {no}")
            },
        )?;
    }
    if confined {
        [
            ("writable", &facts.writable),
            ("visible", &facts.readable),
            ("hidden", &facts.hidden),
        ]
        .into_iter()
        .try_for_each(|(topic, paths)| {
            line(
                topic,
                list(&paths.iter().map(|path| path.to_string_lossy()).collect()),
            )
        })?;
    }
    Ok(())
}

fn memory(limits: &Limits, sandbox: Option<&SandboxFacts>) -> Result<()> {
    line(
        "host memory",
        format_args!(
            "at most about {} MiB for buffers, if every call fills its own at once",
            limits.worst_case_bytes() >> 20
        ),
    )?;
    let Some(facts) = sandbox else { return Ok(()) };
    let [each, processes, tmp] = [facts.memory_mib, facts.processes, facts.tmp_mib];
    let tmp = tmp.unwrap_or(0);
    match each.zip(processes) {
        Some((each, processes)) => {
            let total = each.saturating_mul(processes).saturating_add(tmp);
            line(
                "sandbox memory",
                format_args!(
                    "at most {total} MiB: {processes} processes of {each} MiB, and {tmp} MiB of temporary files; shared mappings are extra"
                ),
            )
        }
        None => line(
            "sandbox memory",
            format_args!(
                "unbounded, and {tmp} MiB of temporary files; set limits.memoryMiB and limits.processes, or systemd's MemoryMax="
            ),
        ),
    }
}
