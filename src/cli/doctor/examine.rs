//! The steps of `doctor`, in the order in which it prints them.

use super::findings::{Findings, State};
use super::isolation::{add_absent_paths, add_isolation};
use super::lines::print_to_fit;
use super::memory::add_memory;
use super::settings::add_settings;
use super::totals::add_totals;
use super::trials::run_trials;
use crate::cli::args::Args;
use crate::cli::configure::load_config_quietly;
use crate::cli::exit::Exit;
use crate::cli::host_setup::{blaming_default_file, build_and_warn};
use crate::cli::printing::output::{print, warn};
use crate::config::Config;
use crate::error::Result;
use crate::{Host, Isolation, LocalSandboxBuilder};
use serde_json::Value;

const ADVICE_INDENT: usize = 6;

pub(in crate::cli) fn main(args: Args) -> Result<Exit> {
    let mut findings = Findings::new(args.has("--json"));
    let examined = examine(&mut findings, &args);

    let exit = if findings.has_failure {
        Exit::INFRASTRUCTURE
    } else {
        Exit::FINISHED
    };
    let printed = findings.finish(examined.as_ref().err());
    examined.and(printed).map(|()| exit)
}

fn examine(findings: &mut Findings, args: &Args) -> Result<()> {
    let (config, warnings) = load_config_quietly(args)?;
    warnings.iter().for_each(warn);
    findings.warnings = warnings;

    // First, since they may be why the sandbox does not start.
    add_settings(findings, args, &config)?;

    let host = build_host(findings, &config)
        .map_err(|error| blaming_default_file(error, args, &config))?;
    findings.warnings.extend_from_slice(host.warnings());
    let setup = host.setup();

    add_isolation(findings, &host, &setup)?;
    add_absent_paths(findings, &config.keys().hide, &config.keys().workspace())?;
    let tried = run_trials(findings, &host, &setup, args, &config);
    host.forget_new_stage();
    tried?;
    findings.add_list("tools", setup.tools.clone())?;
    add_memory(findings, &setup)?;
    add_totals(findings, &setup)?;

    let tier = setup.local().map(|local| local.isolation);
    let has_fallen_back = tier == Some(Isolation::Landlock) && config.keys().isolation != tier;
    if has_fallen_back {
        add_how_to_allow_namespaces(findings)?;
    }
    Ok(())
}

fn build_host(findings: &mut Findings, config: &Config) -> Result<Host> {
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
        let _ = findings.add("isolation", State::Failed, "FAILED");
        let _ = add_how_to_allow_namespaces(findings);
    }
    built
}

fn add_how_to_allow_namespaces(findings: &mut Findings) -> Result<()> {
    let program = std::env::current_exe().unwrap_or_default();
    let program = program.display();

    let advice = format!(
        "To allow full isolation:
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
    );

    if findings.is_json {
        return findings.add("advice", State::Info, &advice);
    }
    print("")?;
    advice
        .lines()
        .try_for_each(|line| print_to_fit(line, ADVICE_INDENT))
}
