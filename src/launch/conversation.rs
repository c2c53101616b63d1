//! An agent that stays alive, as the embedder holds it.

use super::agent::Agent;
use super::agent_run::AgentRun;
use super::converse::{self, Length};
use super::report::Report;
use crate::call::after;
use crate::error::{Error, Result};
use crate::host::{Asker, History, Host, Ticket, TurnQueue, TurnRequest};
use crate::journal::{AskedBy, Events};
use crate::sys;
use crossbeam_channel::{Receiver, bounded};
use serde_json::Value;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Codex or an ACP agent that stays alive, and takes prompts one after another.
///
/// Clones share it, and keep its host open. It is closed when the last clone and the last [`Turn`]
/// are dropped. The agent also ends with all that ends a [`Host::run`].
///
/// ```no_run
/// use agent_socket::{Agent, Conversation, Host, LocalSandbox, Program, Prompt};
/// use std::time::Duration;
///
/// let agent = Agent::codex(Program::new("codex"));
/// let sandbox = LocalSandbox::builder(".").agent(&agent).start()?;
/// let talk = Conversation::start(&Host::builder().sandbox(sandbox).build()?, agent)?;
///
/// let turn = talk.prompt(Prompt::new("Fix the tests.").key("a"))?;
/// if let Some(report) = turn.wait(Duration::from_secs(600)) {
///     println!("{}", report.answer());
/// }
/// talk.close()?;
/// # Ok::<(), agent_socket::Error>(())
/// ```
#[derive(Clone)]
pub struct Conversation(Arc<Shared>);

struct Shared {
    host: Host,
    queue: Arc<TurnQueue>,
    by: AskedBy,
    report: Arc<OnceLock<Report>>,
    /// Disconnects when the agent's thread has ended.
    is_alive: Receiver<()>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.queue.close_as(self.by);
    }
}

/// What one turn of a [`Conversation`] is to do.
#[derive(Clone)]
#[must_use]
pub struct Prompt {
    request: TurnRequest,
    key: Option<String>,
}

/// A prompt that a [`Conversation`] has accepted. Dropping it does not stop it.
#[derive(Clone)]
pub struct Turn {
    conversation: Conversation,
    ticket: Ticket,
}

impl Conversation {
    /// Starts the agent, and does not wait until it is ready. Its [prompt](Agent::prompt), if it
    /// has one, is the first turn. An error means that the agent never started.
    pub fn start(host: &Host, agent: Agent) -> Result<Self> {
        let run = AgentRun::begin(host.gate())?;
        let started = converse::start(&run, &agent, Length::UntilClosed)
            .inspect_err(|error| run.record_never_started(error))?;

        let (keeps_alive, is_alive) = bounded::<()>(0);
        let shared = Shared {
            host: host.clone(),
            queue: started.queue(),
            by: agent.by,
            report: Arc::default(),
            is_alive,
        };

        let report = shared.report.clone();
        sys::thread("conversation", move || {
            let _ = report.set(run.record_end(started.converse()));
            drop(run);
            drop(keeps_alive);
        })?;
        Ok(Self(Arc::new(shared)))
    }

    /// Adds a turn to the queue, in which 64 may wait. A refusal has a [code](Error::code).
    pub fn prompt(&self, prompt: Prompt) -> Result<Turn> {
        let asker = Asker {
            key: prompt.key,
            ..self.asker()
        };
        let accepted = self.0.queue.prompt(&asker, prompt.request)?;
        Ok(Turn {
            conversation: self.clone(),
            ticket: accepted.turn,
        })
    }

    /// The agent's name for it, which [`Agent::resume`] takes. There is none until the agent has
    /// opened it.
    pub fn id(&self) -> Option<String> {
        self.0.queue.id()
    }

    /// The host's records past the cursor `after`, which is 0 at first. It waits up to `timeout`
    /// for one. The latest 8 MiB are kept, with or without a journal file.
    pub fn events(&self, after: u64, timeout: Duration) -> Result<Events> {
        self.0.host.gate().events(after, timeout)
    }

    /// Up to `limit` of the turns that Codex has stored, oldest first, those of earlier runs too.
    /// `limit` is 1 to 100, and `cursor` is none at first. It waits for Codex to be ready.
    pub fn history(&self, cursor: Option<&str>, limit: usize) -> Result<History> {
        self.0.queue.history(cursor, Some(limit))
    }

    /// Refuses new prompts, and waits until the accepted ones are done and the agent is gone. The
    /// host stays open. The report is that of [`wait`](Self::wait).
    pub fn close(&self) -> Result<Report> {
        self.begin_to_close()?;
        self.wait_for_end()
    }

    pub(crate) fn begin_to_close(&self) -> Result<()> {
        self.0.queue.close(&self.asker())
    }

    pub(crate) fn wait_for_end(&self) -> Result<Report> {
        self.wait(Duration::MAX)
            .ok_or_else(|| Error::io("the conversation's thread has failed"))
    }

    /// Waits for the agent's end, and gives `None` if that has not come in time.
    ///
    /// The report has the usage of all turns, and no answer. After a close its outcome is
    /// `Completed`, however the turns went.
    pub fn wait(&self, timeout: Duration) -> Option<Report> {
        let _ = self.0.is_alive.recv_deadline(after(timeout));
        self.0.report.get().cloned()
    }

    #[cfg(feature = "codex")]
    pub(super) fn queue(&self) -> &TurnQueue {
        &self.0.queue
    }

    #[cfg(feature = "codex")]
    pub(super) fn is_alive(&self) -> &Receiver<()> {
        &self.0.is_alive
    }

    fn asker(&self) -> Asker {
        self.0.by.into()
    }
}

impl Prompt {
    /// A prompt with this text.
    pub fn new(text: impl Into<String>) -> Self {
        let request = TurnRequest {
            text: text.into(),
            ..TurnRequest::default()
        };
        Self { request, key: None }
    }

    /// Makes it safe to send again: the same prompt with the same key gives the first one's turn.
    /// A key has up to 128 bytes, and a conversation takes 4,096 of them.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// Stops the turn once it has run this long. It then fails with the kind `deadline`.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.request.time_limit = Some(time);
        self
    }

    /// Makes the text a goal, of up to 4,000 characters. Codex works on it until it is complete, or
    /// until this many tokens are spent. The turn then fails with the kind `limit`.
    pub fn goal_tokens(mut self, tokens: u64) -> Self {
        self.request.goal_tokens = Some(tokens);
        self
    }

    /// Codex's reasoning effort for this turn alone, such as `low` or `high`.
    pub fn effort(mut self, effort: impl Into<String>) -> Self {
        self.request.effort = Some(effort.into());
        self
    }

    /// Shows Codex an image. It is read in the sandbox when the turn begins, and meets the `read`
    /// rules. A relative path starts at the workspace. Up to 16 may have 12 MiB together.
    pub fn image(mut self, path: impl Into<PathBuf>) -> Self {
        self.request.images.push(path.into());
        self
    }

    /// A JSON Schema for Codex's answer. Codex passes it to its model, and we do not check the answer.
    pub fn output_schema(mut self, schema: Value) -> Self {
        self.request.output_schema = Some(schema);
        self
    }
}

impl Turn {
    /// Its number in the conversation and the journal, counted from 1.
    pub fn number(&self) -> u64 {
        self.ticket.number
    }

    /// Waits for its end, and gives `None` if that has not come in time. The turn then goes on.
    pub fn wait(&self, timeout: Duration) -> Option<Report> {
        let result = self.queue().wait(&self.ticket, timeout)?;

        let mut end = result.end.clone();
        end.conversation = self.conversation.id();
        Some(Report {
            end,
            answer: result.text.as_deref().unwrap_or_default().into(),
            usage: result.usage,
        })
    }

    /// Adds to it while it runs. Only Codex can do that, and reads the text when it next asks its
    /// model. If the turn ends first, [`unread_steers`](Self::unread_steers) tells.
    pub fn steer(&self, text: impl Into<String>) -> Result<()> {
        let asker = self.conversation.asker();
        self.queue()
            .steer(&asker, Some(self.number()), text.into())?;
        Ok(())
    }

    /// How many steers Codex had not given to its model when the turn ended. They are lost, and
    /// no later turn gets them. It is `None` until the turn is done.
    pub fn unread_steers(&self) -> Option<usize> {
        Some(self.ticket.result()?.unread_steers)
    }

    /// Stops it with the commands that it has started, or withdraws it if it is queued. It does not
    /// wait, and does nothing to a turn that is done.
    pub fn interrupt(&self) -> Result<()> {
        self.queue()
            .interrupt(&self.conversation.asker(), Some(self.number()))?;
        Ok(())
    }

    fn queue(&self) -> &TurnQueue {
        &self.conversation.0.queue
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Conversation")
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}

// Without the text, which may be long or private.
impl fmt::Debug for Prompt {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Prompt")
            .field("key", &self.key)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for Turn {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Turn")
            .field("number", &self.number())
            .finish_non_exhaustive()
    }
}
