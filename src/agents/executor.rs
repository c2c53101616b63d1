//! The relay between Codex and its own `exec-server` in the sandbox. Each command and each change to
//! a file passes the gate on its way, and a method that is not known here does not pass at all.

use super::gateway::Gateway;
use super::prompt::{Prompt, TurnEnd};
use crate::action::{Action, ActionKind};
use crate::action::{FileAccess, Via};
use crate::call::after;
use crate::error::Result;
use crate::host::{AdmittedCall, Host};
use crate::net::{SocketFile, admits};
use crate::outcome::FailureKind;
use crate::outcome::{CallEnd, CallOutcome};
use crate::plan::{Job, REPLY_TIMEOUT};
use crate::process::{Runner, Service};
use crate::protocol::peer::{Answer, Message, Peer, Trace};
use crate::protocol::{BROKEN, INVALID_REQUEST, RpcError};
use crate::sandbox::LocalHandle;
use crate::shell::quote;
use crate::stream::Acceptor;
use crate::sys::lock;
use base64::Engine;
use crossbeam_channel::{Sender, select};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// These change nothing, or carry on what has passed the gate. HTTP requests leave from the sandbox.
#[rustfmt::skip]
const UNGATED: &[&str] = &[
    "initialize", "environment/info", "environment/status", "capabilityRoots/discoverV1", "capabilities/discoverV2",
    "fs/getMetadata", "fs/getMetadataBatch", "fs/canonicalize", "fs/watchMissing", "fs/walk",
    "fs/readBlock", "fs/writeBlock", "fs/close", "process/read", "process/signal", "process/terminate", "http/request",
];

pub(super) struct Executor {
    file: SocketFile,
    _acceptor: Acceptor,
}

struct Relay {
    gateway: Arc<Gateway>,
    runner: Arc<Runner>,
    job: Job,
    trace: Trace,
    stop: Sender<TurnEnd>,
}

/// The commands that are running, each with the end of its time.
type Processes = Mutex<HashMap<String, (AdmittedCall, Instant)>>;

impl Executor {
    pub(super) fn start(
        host: &Host,
        sandbox: &LocalHandle,
        codex: &OsStr,
        prompt: &Prompt,
    ) -> Result<Self> {
        let argv = [
            codex,
            "exec-server".as_ref(),
            "--listen".as_ref(),
            "stdio".as_ref(),
        ]
        .map(OsStr::to_owned);
        let job = Job::exec(sandbox.workspace(), argv.into(), sandbox.env());
        let relay = Relay {
            gateway: prompt.gateway.clone(),
            runner: sandbox.runner().clone(),
            job,
            trace: prompt.trace("executor"),
            stop: prompt.stopper(),
        };
        let (file, listener) = host.gate().listen_privately()?;
        let acceptor = Acceptor::start("executor", listener, 4, move |stream, _| {
            // Left to itself, Codex would carry on without commands and call the turn complete.
            if let Some(Err(error)) = admits(&stream).then(|| relay.run(stream)) {
                let _ = relay.stop.try_send(TurnEnd::Failed(
                    FailureKind::Transport,
                    format!("Codex's executor in the sandbox is gone: {error}"),
                ));
            }
        })?;
        Ok(Self {
            file,
            _acceptor: acceptor,
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.file.path()
    }
}

impl Relay {
    fn run(&self, stream: UnixStream) -> Result<()> {
        let (service, stdin, life) = Service::start(&self.runner, &self.job)?;
        let (executor, from_executor) = Peer::start(service, stdin, self.trace.clone())?;
        let (mut codex, from_codex) = Peer::start(stream.try_clone()?, stream, None)?;
        // A command may print faster than a busy Codex reads.
        codex.patience = Duration::from_secs(60);
        let (executor, codex) = (Arc::new(executor), Arc::new(codex));
        let processes = Arc::new(Processes::default());
        let result = loop {
            select! {
                recv(from_codex) -> message => match message {
                    Ok(Message { id: Some(id), method, params, weight }) => {
                        let (executor, processes) = (executor.clone(), processes.clone());
                        self.gateway.serve(&codex, (id, weight), move |gateway| Some(forward(gateway, &executor, &processes, &method, params)));
                    }
                    Ok(Message { method, params, .. }) if method == "initialized" => executor.notify(&method, params),
                    Ok(_) => {}
                    Err(_) => break Ok(()),
                },
                recv(from_executor) -> message => match message {
                    Ok(Message { id: None, method, params, .. }) => {
                        note(&processes, &method, &params);
                        codex.notify(&method, params);
                    }
                    Ok(request) => executor.decline(request),
                    Err(_) => break Err(crate::Error::sandbox(executor.ended().unwrap_or_default())),
                },
                default(Duration::from_millis(250)) => {}
            }
            let late: Vec<_> = lock(&processes)
                .extract_if(|_, (_, deadline)| *deadline <= Instant::now())
                .collect();
            for (process, (mut passage, _)) in late {
                executor.request(
                    "process/terminate",
                    json!({"processId": process}),
                    after(REPLY_TIMEOUT),
                );
                passage.end = CallEnd {
                    bytes_out: passage.end.bytes_out,
                    ..CallEnd::new(CallOutcome::Timeout, None)
                };
            }
        };
        life.cancel();
        lock(&processes).clear();
        result
    }
}

/// Follows a command's output and exit, for the journal.
fn note(processes: &Processes, method: &str, params: &Value) {
    let (mut processes, process) = (
        lock(processes),
        params["processId"].as_str().unwrap_or_default(),
    );
    let Some((AdmittedCall { end: ending, .. }, _)) = processes.get_mut(process) else {
        return;
    };
    ending.bytes_out += params["chunk"]
        .as_str()
        .map_or(0, |chunk| chunk.trim_end_matches('=').len() as u64 * 3 / 4);
    if method == "process/exited" {
        *ending = CallEnd {
            bytes_out: ending.bytes_out,
            ..CallEnd::exited(params["exitCode"].as_i64().unwrap_or(-1) as i32)
        };
        processes.remove(process);
    }
}

fn forward(
    gateway: &Gateway,
    executor: &Peer,
    processes: &Processes,
    method: &str,
    params: Value,
) -> Answer {
    let refuse = |why: String| RpcError::new(INVALID_REQUEST, why);
    let actions = actions(method, &params)
        .ok_or_else(|| refuse(format!("agent-socket does not let this {method} through")))?;
    let mut passages = actions
        .into_iter()
        .map(|action| gateway.admit(action))
        .collect::<Result<Vec<_>, _>>()
        .map_err(|halt| refuse(halt.to_string()))?;
    let process = params["processId"]
        .as_str()
        .filter(|_| method == "process/start")
        .map(str::to_owned);
    // Listed first, because its exit may come before the answer.
    if let Some((process, mut passage)) = process
        .clone()
        .and_then(|process| Some((process, passages.pop()?)))
    {
        passage.end.outcome = CallOutcome::Cancelled;
        lock(processes).insert(process, (passage, after(gateway.gate.limits().command)));
    }
    let answer = executor
        .request(method, params, after(REPLY_TIMEOUT))
        .answer
        .recv_timeout(gateway.gate.limits().command);
    let answer =
        answer.unwrap_or_else(|_| Err(RpcError::new(BROKEN, "the executor did not answer")));
    passages.extend(
        process
            .filter(|_| answer.is_err())
            .and_then(|process| lock(processes).remove(&process))
            .map(|(passage, _)| passage),
    );
    for passage in &mut passages {
        passage.end = answer.as_ref().map_or_else(
            |error| CallEnd::new(CallOutcome::Failed, Some(error.message())),
            |_| CallEnd::new(CallOutcome::Ok, None),
        );
    }
    answer
}

/// What a request asks for, or `None` if that cannot be told.
fn actions(method: &str, params: &Value) -> Option<Vec<Action>> {
    // Codex reads files and makes folders as steps of a patch, so only writes count against the budget.
    let file = |write, via, key: &str| {
        Some(Action {
            counted: write && via != Via::Mkdir,
            ..Action::on_file(
                if write {
                    FileAccess::Write
                } else {
                    FileAccess::Read
                },
                via,
                &path_of(params[key].as_str()?)?,
            )
        })
    };
    Some(match method {
        _ if UNGATED.contains(&method) => Vec::new(),
        "fs/readFile" | "fs/readDirectory" => vec![file(false, Via::Read, "path")?],
        "fs/open" => vec![file(
            params["mode"].as_str().is_some_and(|mode| mode != "read"),
            Via::Open,
            "path",
        )?],
        "fs/writeFile" => vec![file(true, Via::Write, "path")?],
        "fs/createDirectory" => vec![file(true, Via::Mkdir, "path")?],
        "fs/remove" => vec![file(true, Via::Remove, "path")?],
        "fs/copy" => vec![
            file(false, Via::Copy, "sourcePath")?,
            file(true, Via::Copy, "destinationPath")?,
        ],
        "process/write" => {
            let typed = base64::engine::general_purpose::STANDARD
                .decode(params["chunk"].as_str()?)
                .ok()?;
            vec![Action::new(
                ActionKind::Shell,
                Via::ProcessWrite,
                String::from_utf8_lossy(&typed),
            )]
        }
        "process/start" => {
            let argv = params["argv"]
                .as_array()?
                .iter()
                .map(Value::as_str)
                .collect::<Option<Vec<_>>>()?;
            let is_shell = |program: &str| {
                ["sh", "bash", "zsh", "dash"]
                    .iter()
                    .any(|shell| Path::new(program).ends_with(shell))
            };
            let command = match argv[..] {
                [shell, "-c" | "-lc", line] if is_shell(shell) => line.to_owned(),
                _ => argv.into_iter().map(quote).collect::<Vec<_>>().join(" "),
            };
            vec![Action::new(ActionKind::Shell, Via::Exec, command)]
        }
        _ => return None,
    })
}

fn path_of(uri: &str) -> Option<PathBuf> {
    let mut parts = uri
        .strip_prefix("file://")
        .filter(|path| path.starts_with('/') && !path.contains(['?', '#']))?
        .split('%');
    let mut path = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (code, rest) = part.split_at_checked(2)?;
        path.push(u8::from_str_radix(code, 16).ok()?);
        path.extend(rest.as_bytes());
    }
    Some(OsString::from_vec(path).into())
}

#[test]
fn paths_are_decoded_and_unknown_methods_do_not_pass() {
    let write = actions(
        "fs/writeFile",
        &json!({"path": "file:///w/a%20%C3%A9/../b%2Elock"}),
    );
    assert_eq!(
        write
            .iter()
            .flatten()
            .map(Action::target)
            .collect::<Vec<_>>(),
        ["/w/b.lock"]
    );
    assert!(
        actions("environmentConfig/read", &json!({})).is_none()
            && actions("fs/remove", &json!({"path": "b"})).is_none()
    );
}
