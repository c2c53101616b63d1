//! Seeing through Vibe's helper calls: the real operation going in, and its real end coming out.

use super::connection::Connection;
use super::payload::{self, Operation};
use super::recognise::{self, Command};
use crate::action::Via;
use crate::action::{Action, ActionKind};
use crate::host::{Gate, Lane, Output};
use crate::outcome::{CallEnd, CallError, CallOutcome};
use std::io::Read;
use std::time::Duration;

const MAX_UPLOAD: u64 = 16 << 20;

pub(super) struct Decoded {
    pub(super) action: Action,
    pub(super) lane: Lane,
    /// A call of the helper, which answers in JSON and can be refused softly.
    pub(super) helper: bool,
    pub(super) standby: Option<crate::call::Standby>,
}

pub(super) fn command(
    connection: &Connection,
    command: &str,
    timeout: Duration,
) -> Result<Decoded, CallError> {
    let housekeeping = |name| Action::new(ActionKind::Housekeeping, Via::Execute, name);
    let helper = match recognise::recognise(command, connection.gate.python().unwrap_or_default()) {
        Command::Plain => {
            return Ok(Decoded {
                action: Action::new(ActionKind::Shell, Via::Execute, command),
                lane: Lane::Long,
                helper: false,
                standby: None,
            });
        }
        Command::Housekeeping(name) => {
            return Ok(Decoded {
                action: housekeeping(name),
                lane: Lane::Short,
                helper: false,
                standby: None,
            });
        }
        Command::Helper(helper) => helper,
    };
    let [operation, _, payload] = &helper.arguments;
    let decoded = match helper.upload() {
        Some(path) if !recognise::is_upload(path) => {
            Err("its request file is not one of Vibe's".into())
        }
        // The file is read back, because its chunks as we saw them need not be what it holds now.
        Some(path) if payload::housekeeping(operation).is_none() => {
            let ticket = connection.ticket(housekeeping("upload check"), Lane::Short, timeout, 0);
            let mut uploaded = Vec::new();
            match connection
                .gate
                .read_file(ticket, path.into(), MAX_UPLOAD)?
                .map(|file| {
                    file.into_reader()
                        .take(MAX_UPLOAD)
                        .read_to_end(&mut uploaded)
                }) {
                Some(Ok(_)) => payload::decode(operation, &uploaded),
                _ => Err("its upload cannot be read".into()),
            }
        }
        _ => payload::decode(operation, payload.as_bytes()),
    };
    let (action, lane) = match decoded.and_then(|operation| expand_home(operation, connection.gate))
    {
        Ok(Operation::Shell { via, command }) => (
            Action::new(ActionKind::Shell, via, command),
            if via == Via::Bash {
                Lane::Long
            } else {
                Lane::Short
            },
        ),
        Ok(Operation::File {
            via,
            access,
            path,
            arguments,
        }) => (
            Action {
                input: arguments,
                ..Action::on_file(access, via, &path)
            },
            Lane::Short,
        ),
        Ok(Operation::Housekeeping(name)) => (housekeeping(name), Lane::Short),
        Err(why) => (
            Action::new(
                ActionKind::Unknown,
                Via::Execute,
                format!("# not decoded: {why}\n{command}"),
            ),
            Lane::Long,
        ),
    };
    Ok(Decoded {
        action,
        lane,
        helper: true,
        standby: super::spare::standby(
            &helper,
            command,
            connection.gate.python().unwrap_or_default(),
        ),
    })
}

/// The helper expands `~`, so the rules must see the path that it will use.
fn expand_home(mut operation: Operation, gate: &Gate) -> Result<Operation, String> {
    if let Operation::File { path, .. } = &mut operation
        && path.is_relative()
    {
        let home = gate
            .local()
            .and_then(|local| local.env().get(std::ffi::OsStr::new("HOME")));
        let (home, rest) = home
            .zip(path.strip_prefix("~").ok())
            .ok_or("its path starts in a folder that is not known")?;
        *path = std::path::Path::new(home).join(rest);
    }
    Ok(operation)
}

pub(super) fn helper_end(output: &Output) -> CallEnd {
    match output.exit_code {
        recognise::HELPER_MISSING => CallEnd::new(CallOutcome::Retry, None),
        0 => {
            let Ok(recognise::Response { ok, error, result }) =
                serde_json::from_str(&output.stdout)
            else {
                return CallEnd::new(
                    CallOutcome::Unknown,
                    Some("the helper's answer was cut or unreadable"),
                );
            };
            let result = result.unwrap_or_default();
            match result.returncode {
                _ if result.timed_out => CallEnd::new(CallOutcome::Timeout, None),
                Some(code) => CallEnd::exited(code),
                // Later lines may quote a file.
                None if !ok => CallEnd::new(
                    CallOutcome::Failed,
                    error.as_deref().and_then(|error| error.lines().next()),
                ),
                None if result.outcome.as_deref() == Some("failed") => {
                    CallEnd::new(CallOutcome::Failed, result.message.as_deref())
                }
                None => CallEnd::new(CallOutcome::Ok, None),
            }
        }
        code => CallEnd::new(
            CallOutcome::Unknown,
            Some(&format!("the helper crashed with exit code {code}")),
        ),
    }
}
