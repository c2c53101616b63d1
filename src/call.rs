//! One call's deadline, cancellation and caller.

use crate::stream::Input;
use crate::sys::fd::Event;
use crate::sys::lock;
use crate::usage::Meter;
use crossbeam_channel::{Receiver, Sender};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// It stands in for any longer wait, so that no sum of times overflows.
const TEN_YEARS: Duration = Duration::from_secs(10 * 365 * 86_400);

/// The moment `wait` from now.
pub(crate) fn after(wait: Duration) -> Instant {
    Instant::now() + wait.min(TEN_YEARS)
}

/// The session of the agent that made a tool call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Caller {
    session_id: String,
    #[serde(default)]
    root_session_id: String,
    parent_session_id: Option<String>,
    name: Option<String>,
    agent_type: Option<String>,
}

impl Caller {
    /// The session that made the call.
    pub fn session_id(&self) -> &str {
        &self.session_id
    }

    /// The run's own session.
    pub fn root_session_id(&self) -> &str {
        &self.root_session_id
    }

    /// For a subagent, the session that started it.
    pub fn parent_session_id(&self) -> Option<&str> {
        self.parent_session_id.as_deref()
    }

    /// For a subagent, the name that it was given.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// For a subagent, the agent that it runs as.
    pub fn agent_type(&self) -> Option<&str> {
        self.agent_type.as_deref()
    }
}

/// A way to run a command faster: in a fork of a server that has done the slow part already.
///
/// The front end that recognises the command names one. The local sandbox may use it or not.
pub(crate) struct Forkable {
    /// The command line that this does the same as. It is one program with its arguments.
    pub(crate) instead_of: String,
    /// Where both run.
    pub(crate) cwd: PathBuf,
    /// What makes a fork do this call.
    pub(crate) input: Vec<u8>,
    /// `None` if the call is not worth a server of its own.
    pub(crate) server: Option<ServerStart>,
}

/// How a fork server is started.
pub(crate) struct ServerStart {
    /// One program with its arguments, as a shell line.
    pub(crate) command: String,
    /// The first message on its stdin.
    pub(crate) program: &'static str,
    /// The second.
    pub(crate) settings: Vec<u8>,
}

impl Forkable {
    pub(crate) fn stands_for(&self, command: &str, cwd: &Path) -> bool {
        self.instead_of == command && self.cwd == cwd
    }
}

/// The processes that a command left running when it exited. Dropping this kills them.
pub(crate) trait Leftovers: Send {
    /// Lets them live until the run ends.
    fn keep(self: Box<Self>);
}

/// A call in progress, as a tool or a sandbox sees it.
///
/// Work that takes a while should check [`is_cancelled`](Self::is_cancelled), or wait with
/// [`sleep`](Self::sleep):
///
/// ```
/// use agent_socket::{Call, Tool, ToolError};
/// use std::time::Duration;
///
/// let wait = Tool::new("ci", "wait_for_build", |_: serde_json::Value, call: &Call| {
///     while !std::path::Path::new("build.done").exists() {
///         if !call.sleep(Duration::from_secs(1)) {
///             return Err(ToolError::new("the build is still running"));
///         }
///     }
///     Ok("built")
/// });
/// ```
pub struct Call {
    deadline: Instant,
    caller: Option<Caller>,
    forkable: Option<Forkable>,
    /// Never carries a message: it disconnects when the call is cancelled.
    cancelled: Receiver<()>,
    meter: Meter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The other end of `cancelled`. Dropping it is the cancellation.
    live: Option<Sender<()>>,
    /// Made on demand, so that a call in the queue costs no descriptor for it.
    event: Option<Arc<Event>>,
    annotations: Map<String, Value>,
    /// Aborts the run that this call belongs to.
    abort: Option<Box<dyn FnOnce(String) + Send>>,
    leftovers: Vec<Box<dyn Leftovers>>,
    input: Option<Input>,
}

impl Call {
    pub(crate) fn new(
        deadline: Instant,
        caller: Option<Caller>,
        forkable: Option<Forkable>,
    ) -> Self {
        let (live, cancelled) = crossbeam_channel::bounded(0);
        Self {
            deadline,
            caller,
            forkable,
            cancelled,
            meter: Meter::default(),
            state: Mutex::new(State {
                live: Some(live),
                ..State::default()
            }),
        }
    }

    /// A call that no host stands behind, to try a tool's closure or a
    /// [`Sandbox`](crate::Sandbox) with.
    pub fn within(wait: Duration) -> Self {
        Self::new(after(wait), None, None)
    }

    /// Who made the call, if the agent said.
    pub fn caller(&self) -> Option<&Caller> {
        self.caller.as_ref()
    }

    /// The time left until the deadline.
    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Whether nobody waits any longer: the deadline passed, the agent hung up or the run ended.
    pub fn is_cancelled(&self) -> bool {
        lock(&self.state).live.is_none() || self.remaining().is_zero()
    }

    /// Sleeps for `duration` and returns true, or returns false as soon as the call is cancelled.
    pub fn sleep(&self, duration: Duration) -> bool {
        let _ = self
            .cancelled
            .recv_deadline(after(duration).min(self.deadline));
        !self.is_cancelled()
    }

    /// Adds an annotation to a tool's result. The agent's program sees it, and its model does not.
    pub fn annotate(&self, key: impl Into<String>, value: impl Into<Value>) {
        // Converted first, so that the caller's code does not run under our lock.
        let key = key.into();
        let value = value.into();

        lock(&self.state).annotations.insert(key, value);
    }

    /// Aborts the whole run. This call, and every later one, is answered with `message`.
    pub fn abort(&self, message: impl Into<String>) {
        let abort = lock(&self.state).abort.take();
        if let Some(abort) = abort {
            abort(message.into());
        }
    }

    pub(crate) fn on_abort(&self, abort: impl FnOnce(String) + Send + 'static) {
        lock(&self.state).abort = Some(Box::new(abort));
    }

    pub(crate) fn take_annotations(&self) -> Map<String, Value> {
        std::mem::take(&mut lock(&self.state).annotations)
    }

    /// Leaves it to the host whether these live on. It decides once it has read the output.
    pub(crate) fn hold(&self, leftovers: Box<dyn Leftovers>) {
        lock(&self.state).leftovers.push(leftovers);
    }

    pub(crate) fn take_leftovers(&self) -> Vec<Box<dyn Leftovers>> {
        std::mem::take(&mut lock(&self.state).leftovers)
    }

    /// Leaves the command's input where a local sandbox finds it.
    pub(crate) fn set_input(&self, input: Input) {
        lock(&self.state).input = Some(input);
    }

    pub(crate) fn take_input(&self) -> Option<Input> {
        lock(&self.state).input.take()
    }

    /// Where the processes that end with this call are counted.
    pub(crate) fn meter(&self) -> Meter {
        self.meter.clone()
    }

    pub(crate) fn forkable(&self) -> Option<&Forkable> {
        self.forkable.as_ref()
    }

    pub(crate) fn deadline(&self) -> Instant {
        self.deadline
    }

    pub(crate) fn cancel(&self) {
        let mut state = lock(&self.state);
        state.live = None;
        if let Some(event) = &state.event {
            event.set();
        }
    }

    /// Cancellation, for a `select!`.
    pub(crate) fn cancelled(&self) -> &Receiver<()> {
        &self.cancelled
    }

    /// Cancellation, for a `poll`.
    pub(crate) fn cancel_event(&self) -> io::Result<Arc<Event>> {
        let mut state = lock(&self.state);
        if let Some(event) = &state.event {
            return Ok(event.clone());
        }

        let event = Arc::new(Event::new()?);
        if state.live.is_none() {
            event.set();
        }
        state.event = Some(event.clone());
        Ok(event)
    }
}

impl std::fmt::Debug for Call {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Call")
            .field("remaining", &self.remaining())
            .field("caller", &self.caller)
            .finish()
    }
}
