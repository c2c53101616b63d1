//! Fails closed: refuses what makes no sense, and a restriction that the tier cannot enforce.

use super::environment::check_variable;
use super::machine::Machine;
use super::options::{Isolation, Network, Options};
use crate::error::{Error, Result};
use crate::plan::RESERVED_PIDS;

/// It stands between a key and a tier.
pub(crate) const UNENFORCEABLE: &str = "cannot be enforced with isolation";

/// Before this version, Landlock cannot keep a command from truncating a file.
const OLDEST_ABI_ON_ITS_OWN: u32 = 3;
/// The kernel takes no `pid_max` below this for each possible CPU.
const LEAST_PIDS_PER_CPU: u64 = 8;

pub(super) fn check(asked: &Options, tier: Isolation, machine: &Machine) -> Result<()> {
    for (name, value) in &asked.env {
        check_variable(name, value)?;
    }
    check_limits_above_zero(asked)?;
    check_hosts_network(asked)?;
    check_restrictions(asked, tier)?;
    check_process_limit(asked, tier, machine)?;
    check_landlock_abi(tier, machine.landlock_abi)
}

fn check_limits_above_zero(asked: &Options) -> Result<()> {
    let limits = [
        asked.memory_mib,
        asked.processes,
        asked.file_mib,
        asked.tmp_mib,
    ];
    if limits.contains(&Some(0)) {
        return Err(Error::invalid(
            "a limit on memory, processes, file size or temporary space must be above zero",
        ));
    }

    for (key, total) in [
        ("limits.totalMemoryMiB", asked.total_memory_mib),
        ("limits.cpuPercent", asked.cpu_percent),
    ] {
        if total == Some(0) {
            return Err(Error::invalid(format!("\"{key}\" must be above zero")));
        }
    }
    Ok(())
}

fn check_hosts_network(asked: &Options) -> Result<()> {
    if asked.network == Some(Network::Host)
        && let Some(key) = needs_private_network(asked)
    {
        let cause = format!(r#""{key}" cannot be used with the network "host""#);
        return Err(Error::invalid(cause).help("leave out one of the two"));
    }
    Ok(())
}

/// The config key of the first thing that crosses the boundary of the sandbox's own network.
fn needs_private_network(asked: &Options) -> Option<&'static str> {
    if !asked.allow.is_empty() {
        Some("network.allow")
    } else if !asked.publish.is_empty() {
        Some("network.publish")
    } else if asked.upstream.is_some() {
        Some("network.upstream")
    } else if asked.ask_network {
        Some("network.ask")
    } else {
        None
    }
}

fn check_restrictions(asked: &Options, tier: Isolation) -> Result<()> {
    let (tier_name, unenforceable) = match tier {
        Isolation::Full => return Ok(()),
        Isolation::None => ("none", needs_namespaces(asked).or(needs_confinement(asked))),
        Isolation::Landlock | Isolation::Auto => ("landlock", needs_namespaces(asked)),
    };

    if let Some(key) = unenforceable {
        let cause = format!("\"{key}\" {UNENFORCEABLE} {tier_name}");
        return Err(Error::invalid(cause).help("use full isolation, or leave it out"));
    }
    Ok(())
}

/// The config key of the first restriction that only full isolation can enforce.
fn needs_namespaces(asked: &Options) -> Option<&'static str> {
    if asked.stage.is_some() {
        Some("stage")
    } else if matches!(asked.network, Some(Network::Off | Network::Allow(_))) {
        Some("network")
    } else if asked.tmp_mib.is_some() {
        Some("limits.tmpMiB")
    } else {
        needs_private_network(asked)
    }
}

/// The config key of the first restriction on files.
fn needs_confinement(asked: &Options) -> Option<&'static str> {
    if asked.read_only {
        Some("readOnly")
    } else if !asked.read.is_empty() {
        Some("read")
    } else if !asked.hide.is_empty() {
        Some("hide")
    } else {
        None
    }
}

/// `RLIMIT_NPROC` does not bind root, so only the size of a pid namespace can.
fn check_process_limit(asked: &Options, tier: Isolation, machine: &Machine) -> Result<()> {
    let Some(count) = asked.processes.filter(|_| machine.is_root()) else {
        return Ok(());
    };
    if tier == Isolation::Full && machine.has_private_pid_max() {
        return check_least_pid_max(count, machine);
    }

    let cause = "\"limits.processes\" cannot be enforced on root, except with full isolation on \
                 Linux 6.14 or later";
    Err(Error::invalid(cause).help("run as an ordinary user, or use TasksMax= in a systemd unit"))
}

fn check_least_pid_max(count: u64, machine: &Machine) -> Result<()> {
    // Where they cannot be counted, the kernel itself refuses.
    let cpus = machine.possible_cpus().unwrap_or(0);
    let least = (cpus * LEAST_PIDS_PER_CPU).saturating_sub(RESERVED_PIDS);
    if count >= least {
        return Ok(());
    }

    let cause = format!(
        "\"limits.processes\" is {count}, and for root the least possible here is {least}: \
         pid_max cannot go below {LEAST_PIDS_PER_CPU} for each of {cpus} possible CPUs"
    );
    Err(Error::invalid(cause).help("raise it, or run as an ordinary user"))
}

fn check_landlock_abi(tier: Isolation, abi: u32) -> Result<()> {
    if tier == Isolation::Landlock && abi < OLDEST_ABI_ON_ITS_OWN {
        return Err(Error::sandbox(format!(
            "the landlock tier needs Landlock ABI 3 (Linux 6.2), and this kernel offers {abi}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
