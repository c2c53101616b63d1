//! Takes the editor's messages in their order, and decides which reach the agent, with what.

use super::paths::in_workspace;
use super::prompts::Prompts;
use super::relay::{Relay, failure, invalid};
use super::{opening, updates};
use crate::agents::acp::modes;
use crate::agents::exchange::SHORT_REQUEST_TIMEOUT;
use crate::journal::AskedBy;
use crate::outcome::FailureKind;
use crate::protocol::RpcError;
use crate::protocol::peer::{Answer, Message};
use crate::stream::Share;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use serde_json::{Map, Value, json};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

/// How often we look whether a silent editor has stopped reading too.
const CHECK_INTERVAL: Duration = Duration::from_millis(500);

const OPENING_PARAMS: &[&str] = &[
    "sessionId",
    "cursorId",
    "cwd",
    "additionalDirectories",
    "mcpServers",
    "systemPrompt",
    "configOptions",
];

#[derive(Clone, Copy)]
enum Route {
    Initialize,
    Open,
    Prompt,
    /// It ends a session, whose turns must end first.
    Close,
    Pass,
}

/// How a method is served, and the params that it keeps. None keeps `_meta`, from which some
/// agents take params in place of those that we have checked.
fn route(method: &str) -> Option<(Route, &'static [&'static str])> {
    Some(match method {
        "initialize" => (Route::Initialize, &["clientInfo"]),
        "session/new" | "session/load" | "session/resume" | "session/fork" => {
            (Route::Open, OPENING_PARAMS)
        }
        "session/prompt" => (Route::Prompt, &["sessionId", "prompt"]),
        "session/close" | "session/delete" => (Route::Close, &["sessionId"]),
        "session/archive" | "session/unarchive" | "session/status" => (Route::Pass, &["sessionId"]),
        "session/list" => (Route::Pass, &["cwd", "cursor", "archived"]),
        "session/options" => (Route::Pass, &["sessionId", "cwd", "additionalDirectories"]),
        "session/set_config_option" => (Route::Pass, &["sessionId", "configId", "type", "value"]),
        "session/set_mode" => (Route::Pass, &["sessionId", "modeId"]),
        "session/set_model" => (Route::Pass, &["sessionId", "modelId"]),
        "session/set_title" => (Route::Pass, &["sessionId", "title"]),
        // Logins and providers carry keys. An extension might start work, or change a mode.
        _ => return None,
    })
}

/// Returns when the editor is gone, and has the conversation end.
pub(super) fn serve(relay: &Arc<Relay>, incoming: &Receiver<Message>) {
    let mut prompts = Prompts::default();

    loop {
        match incoming.recv_timeout(CHECK_INTERVAL) {
            Ok(message) => take(relay, &mut prompts, message),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => break,
        }
        if relay.editor().ended().is_some() && !relay.stdio.input_has_ended() {
            break;
        }
    }

    // Nobody would see what the turns do from here on.
    if relay.stdio.input_has_ended() && prompts.cancel(relay, None).is_ok() {
        return relay.queue.close_as(AskedBy::Editor);
    }
    let why = relay.editor().ended().unwrap_or_default();
    relay.fail(FailureKind::Transport, format!("the editor is gone: {why}"));
}

fn take(relay: &Arc<Relay>, prompts: &mut Prompts, message: Message) {
    let Some(id) = message.id.clone() else {
        return take_notification(relay, prompts, &message);
    };
    let Some((route, kept)) = route(&message.method) else {
        return relay.editor().decline(message);
    };

    let started = Request::check(relay, id.clone(), message, kept)
        .and_then(|request| request.start(relay, prompts, route));
    if let Err(error) = started {
        relay.editor().reply(id, Err(error));
    }
}

fn take_notification(relay: &Relay, prompts: &Prompts, message: &Message) {
    if message.method == "session/cancel"
        && let Some(session) = message.params["sessionId"].as_str()
        && let Err(error) = prompts.cancel(relay, Some(session))
    {
        (relay.warn)(&format!("the editor cannot cancel: {error}"));
    }
}

/// One that may go to the agent.
struct Request {
    id: Value,
    method: String,
    params: Value,
    room: Share,
}

impl Request {
    fn check(
        relay: &Relay,
        id: Value,
        mut message: Message,
        kept: &[&str],
    ) -> Result<Self, RpcError> {
        let mut params = Map::new();
        for name in kept {
            if let Some(value) = message.params.get_mut(name).filter(|it| !it.is_null()) {
                params.insert((*name).into(), value.take());
            }
        }
        let mut params = Value::Object(params);

        confine_folders(&mut params, relay.sandbox.workspace())?;
        refuse_unasking_modes(&params)?;
        Ok(Self {
            id,
            method: message.method,
            params,
            room: relay.take_room(message.weight)?,
        })
    }

    /// An error is the reply. Otherwise a thread will send that.
    fn start(
        self,
        relay: &Arc<Relay>,
        prompts: &mut Prompts,
        route: Route,
    ) -> Result<(), RpcError> {
        let Self {
            id,
            method,
            params,
            room,
        } = self;

        match route {
            Route::Initialize => relay.spawn(room, move |relay| {
                relay.editor().reply(id, opening::initialize(relay, params));
            }),
            Route::Open if params["cwd"].is_null() => Err(invalid("a session needs a cwd")),
            Route::Open => relay.spawn(room, move |relay| {
                opening::open(relay, id, &method, params);
            }),
            Route::Prompt => {
                // Queued here, so that a cancel which follows it finds it.
                let prompt = prompts.add(relay, &params)?;
                let awaited = prompt.clone();
                let started = relay.spawn(room, move |relay| {
                    relay.editor().reply(id, awaited.answer(relay));
                });
                started.inspect_err(|_| drop(prompt.cancel(relay)))
            }
            Route::Close => {
                let session = params["sessionId"].as_str().unwrap_or_default().to_owned();
                let cancelled = prompts.cancel(relay, Some(&session)).map_err(failure)?;
                relay.spawn(room, move |relay| {
                    for prompt in cancelled {
                        let _ = prompt.answer(relay);
                    }
                    let answer = pass(relay, &method, params);
                    if answer.is_ok() {
                        relay.sessions().remove(&session);
                    }
                    relay.editor().reply(id, answer);
                })
            }
            Route::Pass => relay.spawn(room, move |relay| {
                relay.editor().reply(id, pass(relay, &method, params));
            }),
        }
    }
}

fn pass(relay: &Relay, method: &str, params: Value) -> Answer {
    let session = params["sessionId"].as_str().unwrap_or_default().to_owned();
    let mut result = relay.cut(&relay.ask_agent(method, params, SHORT_REQUEST_TIMEOUT)?)?;

    // One that is not open is switched when it opens.
    let is_open = relay.sessions().is_open(&session);
    if let Some(switch) = modes::hide(&mut result).filter(|_| is_open) {
        updates::switch_to_asking(relay, &session, switch)
            .inspect_err(|error| relay.fail(FailureKind::Protocol, error.message().into()))?;
    }
    Ok(result)
}

/// Refuses a folder outside the workspace. The others get the names that they have in the sandbox.
fn confine_folders(params: &mut Value, workspace: &Path) -> Result<(), RpcError> {
    if let Some(cwd) = params.get_mut("cwd") {
        confine(cwd, workspace)?;
    }

    match params.get_mut("additionalDirectories") {
        None => Ok(()),
        Some(Value::Array(folders)) => folders.iter_mut().try_for_each(|it| confine(it, workspace)),
        Some(_) => Err(invalid("additionalDirectories is a list of paths")),
    }
}

fn confine(folder: &mut Value, workspace: &Path) -> Result<(), RpcError> {
    let Some(path) = folder.as_str().filter(|path| path.starts_with('/')) else {
        return Err(invalid(format!("{folder} is not an absolute path")));
    };
    let Some(real) = in_workspace(path, workspace) else {
        let workspace = workspace.display();
        return Err(invalid(format!(
            "{path} is outside the workspace, {workspace}"
        )));
    };

    *folder = json!(real.to_string_lossy());
    Ok(())
}

fn refuse_unasking_modes(params: &Value) -> Result<(), RpcError> {
    let at_opening = params["configOptions"].as_array().into_iter().flatten();
    let mut wanted = at_opening
        .map(|option| &option["value"])
        .chain([&params["modeId"], &params["value"]]);

    match wanted.find(|mode| modes::is_unasking(mode)) {
        Some(mode) => Err(invalid(format!(
            "the mode {mode} is refused, because the agent would work past the rules"
        ))),
        None => Ok(()),
    }
}
