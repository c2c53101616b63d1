//! The steps of `doctor`, in the order in which it prints them.

use super::isolation::{print_absent_paths, print_isolation};
use super::lines::{list, print_finding};
use super::memory::print_memory;
use super::totals::print_totals;
use super::trials::{Health, run_trials};
use crate::cli::args::Args;
use crate::cli::configure::load_config;
use crate::cli::exit::Exit;
use crate::cli::host_setup::build_and_warn;
use crate::cli::output::print;
use crate::config::Config;
use crate::error::Result;
use crate::{Host, Isolation, LocalSandboxBuilder};
use serde_json::Value;

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let config = load_config(&args)?;
    let host = build_host(&config)?;
    let setup = host.setup();

    print_isolation(&host, &setup)?;
    print_absent_paths(&config.keys().hide, &config.keys().workspace())?;
    let health = run_trials(&host, &setup, &args, &config);
    host.forget_new_stage();
    let health = health?;
    print_finding("tools", list(&setup.tools))?;
    print_memory(&setup)?;
    print_totals(&setup)?;

    let tier = setup.local().map(|local| local.isolation);
    let has_fallen_back = tier == Some(Isolation::Landlock) && config.keys().isolation != tier;
    if has_fallen_back {
        print_how_to_allow_namespaces()?;
    }

    match health {
        Health::Works => Ok(Exit::FINISHED),
        Health::Failed => Ok(Exit::INFRASTRUCTURE),
    }
}

fn build_host(config: &Config) -> Result<Host> {
    // A trial leaves no run in the journal, and no socket in a running server's place.
    let trial = config
        .clone()
        .set("journal", Value::Null)?
        .set("control", Value::Null)?;
    let adjust = |sandbox: LocalSandboxBuilder| {
        if config.keys().is_local() {
            sandbox.for_trial()
        } else {
            sandbox
        }
    };
    let built = trial.builder(adjust).and_then(build_and_warn);

    if let Err(error) = &built
        && config.keys().is_local()
        && error.is_unsupported()
    {
        // The sandbox's error matters more than one in printing.
        let _ = print_finding("isolation", "FAILED");
        let _ = print_how_to_allow_namespaces();
    }
    built
}

fn print_how_to_allow_namespaces() -> Result<()> {
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.display();

    print(format_args!(
        "
To allow full isolation:
  Ubuntu 23.10 and 24.04: save this as /etc/apparmor.d/agent-socket, \
    then `sudo systemctl reload apparmor`
      abi <abi/4.0>,
      profile agent-socket \"{program}\" flags=(unconfined) {{ userns, }}
  Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined
  Podman: --security-opt 'unmask=/proc/*'
  Elsewhere: sysctl user.max_user_namespaces=16384 \
    (and kernel.unprivileged_userns_clone=1, where that exists)
  systemd units: no RestrictNamespaces=, ProtectKernelTunables=, \
    ProtectKernelLogs= or ProtectProc="
    ))
}
