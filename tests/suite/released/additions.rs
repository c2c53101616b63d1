//! The names and signatures that came after the first release. Like `api.rs`, this file stops
//! compiling if one of them changes. Never change a line that is here.

use agent_socket::{
    Action, ActionKind, Agent, Approver, Call, CallOutcome, Config, Decision, Error, ErrorKind,
    Event, Host, HostBuilder, LocalSandboxBuilder, Outcome, Output, Program, Record, Records,
    Report, Sandbox, Shell, Status, Tool, ToolError, Usage, set_helper,
};
use agent_socket::{Change, ChangeKind, Selection, Stage, StageState, Withheld};
use agent_socket::{Conversation, Events, History, PastTurn, Prompt, Turn};
use serde_json::{Value, json};
use std::fmt::Debug;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

type Result<T> = std::result::Result<T, Error>;
type Text = &'static str;
type Bytes = &'static [u8];
type Reader = Records<Bytes>;
type Verify = fn(Reader, Option<&[u8]>, Option<&str>) -> Result<String>;
type Adjust = fn(LocalSandboxBuilder) -> LocalSandboxBuilder;

signatures! {
    Action::new => fn(ActionKind, Text) -> Action;
    Action::with_input => fn(Action, Text) -> Action;

    Agent::vibe => fn(Program) -> Agent;
    Agent::codex => fn(Program) -> Agent;
    Agent::acp => fn(Program) -> Agent;
    Agent::prompt => fn(Agent, Text) -> Agent;
    Agent::resume => fn(Agent, Text) -> Agent;
    Agent::model => fn(Agent, Text) -> Agent;
    Agent::state => fn(Agent, Text) -> Agent;
    Agent::stall => fn(Agent, Duration) -> Agent;
    Agent::trace => fn(Agent, Text) -> Agent;
    Agent::inherit_stdio => fn(Agent, bool) -> Agent;

    Agent::idle => fn(Agent, Duration) -> Agent;

    Approver::name => fn(Approver, Text) -> Approver;

    Change::path => fn(&Change) -> &Path;
    Change::kind => fn(&Change) -> ChangeKind;
    Change::is_conflict => fn(&Change) -> bool;
    Change::withheld => fn(&Change) -> Option<Withheld>;

    Config::load => fn(Text) -> Result<Config>;
    Config::set => fn(Config, Text, Value) -> Result<Config>;
    Config::builder => fn(&Config, Adjust) -> Result<HostBuilder>;

    Conversation::start => fn(&Host, Agent) -> Result<Conversation>;
    Conversation::prompt => fn(&Conversation, Prompt) -> Result<Turn>;
    Conversation::id => fn(&Conversation) -> Option<String>;
    Conversation::events => fn(&Conversation, u64, Duration) -> Result<Events>;
    Conversation::close => fn(&Conversation) -> Result<Report>;
    Conversation::wait => fn(&Conversation, Duration) -> Option<Report>;
    Conversation::clone => fn(&Conversation) -> Conversation;

    Events::records => fn(&Events) -> &[Record];
    Events::cursor => fn(&Events) -> u64;
    Events::missed => fn(&Events) -> bool;

    Agent::fork => fn(Agent, Text) -> Agent;
    Agent::pin => fn(Agent, std::path::PathBuf) -> Agent;

    Conversation::history => fn(&Conversation, Option<&str>, usize) -> Result<History>;
    History::turns => fn(&History) -> &[PastTurn];
    History::cursor => fn(&History) -> Option<&str>;
    PastTurn::prompt => fn(&PastTurn) -> &str;
    PastTurn::text => fn(&PastTurn) -> &str;

    Prompt::goal_tokens => fn(Prompt, u64) -> Prompt;
    Prompt::effort => fn(Prompt, Text) -> Prompt;
    Prompt::image => fn(Prompt, std::path::PathBuf) -> Prompt;
    Prompt::output_schema => fn(Prompt, Value) -> Prompt;
    Prompt::new => fn(Text) -> Prompt;
    Prompt::key => fn(Prompt, Text) -> Prompt;
    Prompt::timeout => fn(Prompt, Duration) -> Prompt;

    Turn::number => fn(&Turn) -> u64;
    Turn::wait => fn(&Turn, Duration) -> Option<Report>;
    Turn::unread_steers => fn(&Turn) -> Option<usize>;
    Turn::steer => fn(&Turn, Text) -> Result<()>;
    Turn::interrupt => fn(&Turn) -> Result<()>;

    Error::code => fn(&Error) -> Option<&str>;
    Error::output => fn(&Error) -> Option<&Output>;

    Host::shell => fn(&Host, Text) -> Shell;
    Host::inspect => fn(&Host, Text) -> Shell;
    Host::run => fn(&Host, Agent) -> Result<Report>;
    Host::interrupt => fn(&Host, i32);
    Host::note => fn(&Host, Text) -> Result<()>;
    Host::finish => fn(&Host, Outcome, Option<i32>) -> Result<()>;
    Host::warnings => fn(&Host) -> &[String];

    HostBuilder::run_id => fn(HostBuilder, Text) -> HostBuilder;
    HostBuilder::control => fn(HostBuilder, Text) -> HostBuilder;
    HostBuilder::journal_key => fn(HostBuilder, Vec<u8>) -> HostBuilder;
    HostBuilder::journal_sink => fn(HostBuilder, File) -> HostBuilder;
    HostBuilder::on_event => fn(HostBuilder, fn(&Record)) -> HostBuilder;

    LocalSandboxBuilder::agent => fn(LocalSandboxBuilder, &Agent) -> LocalSandboxBuilder;
    LocalSandboxBuilder::model_bridge =>
        fn(LocalSandboxBuilder, u16, Text, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::keep_home => fn(LocalSandboxBuilder, bool) -> LocalSandboxBuilder;
    LocalSandboxBuilder::stage => fn(LocalSandboxBuilder, std::path::PathBuf) -> LocalSandboxBuilder;
    LocalSandboxBuilder::allow => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::publish => fn(LocalSandboxBuilder, u16, u16) -> LocalSandboxBuilder;
    LocalSandboxBuilder::upstream => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::ask_network => fn(LocalSandboxBuilder, bool) -> LocalSandboxBuilder;
    LocalSandboxBuilder::cgroup => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::total_memory_mib => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;
    LocalSandboxBuilder::cpu_percent => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;

    Program::env_clear => fn(Program) -> Program;

    Record::seq => fn(&Record) -> u64;
    Record::event => fn(&Record) -> Event;
    Record::json => fn(&Record) -> &Value;
    Record::line => fn(&Record) -> &[u8];

    Records::new => fn(Bytes) -> Reader;
    Records::verify => Verify;

    Report::outcome => fn(&Report) -> Outcome;
    Report::answer => fn(&Report) -> &str;
    Report::usage => fn(&Report) -> Usage;
    Report::exit_code => fn(&Report) -> Option<i32>;
    Report::kind => fn(&Report) -> Option<&str>;
    Report::cause => fn(&Report) -> Option<&str>;
    Report::conversation => fn(&Report) -> Option<&str>;

    Selection::new => fn() -> Selection;
    Selection::path => fn(Selection, Text) -> Selection;
    Selection::ignored => fn(Selection, bool) -> Selection;
    Selection::force => fn(Selection, bool) -> Selection;

    set_helper => fn(Text) -> Result<()>;

    Shell::timeout => fn(Shell, Duration) -> Shell;
    Shell::stdout => fn(Shell, File) -> Shell;
    Shell::stderr => fn(Shell, File) -> Shell;
    Shell::output => fn(Shell) -> Result<Output>;

    Stage::open => fn(Text) -> Result<Stage>;
    Stage::workspace => fn(&Stage) -> &Path;
    Stage::state => fn(&Stage) -> Result<StageState>;
    Stage::changes => fn(&Stage, &Selection) -> Result<Vec<Change>>;
    Stage::write_patch => fn(&Stage, &Selection, &mut File) -> Result<()>;
    Stage::apply => fn(&Stage, &Selection) -> Result<Vec<Change>>;
    Stage::undo => fn(&Stage, bool) -> Result<Vec<Change>>;
    Stage::fetch => fn(&Stage, &str) -> Result<String>;
    Stage::discard => fn(Stage) -> Result<()>;

    Status::run_id => fn(&Status) -> &str;
    Status::usage => fn(&Status) -> Usage;
    Status::head => fn(&Status) -> Option<&str>;

    Tool::call => fn(&Tool, Value, &Call) -> std::result::Result<Value, ToolError>;

    Usage::cpu => fn(&Usage) -> Option<Duration>;
    Usage::peak_bytes => fn(&Usage) -> Option<u64>;
    Usage::read_bytes => fn(&Usage) -> Option<u64>;
    Usage::written_bytes => fn(&Usage) -> Option<u64>;
    Usage::input_tokens => fn(&Usage) -> Option<u64>;
    Usage::output_tokens => fn(&Usage) -> Option<u64>;
}

implement!(
    Agent, CallOutcome, Config, Event, Outcome, Record, Report, Usage
    => Clone + Debug + Send + Sync + Unpin + 'static
);
implement!(Shell, Reader => Debug + Send + Unpin + 'static);
implement!(CallOutcome, Outcome, Usage => Copy + Eq);
implement!(Config, Usage => Default);
implement!(Reader => Iterator<Item = Result<Record>>);
implement!(Box<dyn Sandbox> => Sandbox);
implement!(Change, Selection, Stage => Debug + Send + Sync + Unpin + 'static);
implement!(Change, Selection => Clone);
implement!(Selection => Default);
implement!(ChangeKind, StageState, Withheld => Copy + Debug + Eq + Send + Sync);

const _: ErrorKind = ErrorKind::Altered;
const _: ErrorKind = ErrorKind::Conflict;
const _: [ChangeKind; 3] = [ChangeKind::Added, ChangeKind::Modified, ChangeKind::Deleted];
const _: [StageState; 3] = [StageState::Idle, StageState::Busy, StageState::Interrupted];
const _: [Withheld; 3] = [Withheld::Git, Withheld::Special, Withheld::Unreadable];
const _: Withheld = Withheld::Config;

/// Compiles only if each variant has these fields, of these types.
const _: fn(Event) = |event| match event {
    Event::Call {
        id,
        action,
        decision,
        ..
    } => {
        let _: (u64, Action, Decision) = (id, action, decision);
    }
    Event::Approval {
        id, allowed, who, ..
    } => {
        let _: (u64, bool, Option<String>) = (id, allowed, who);
    }
    Event::End {
        id,
        outcome,
        exit_code,
        usage,
        ..
    } => {
        let _: (u64, CallOutcome, Option<i32>, Usage) = (id, outcome, exit_code, usage);
    }
    Event::Note { text, .. } => {
        let _: String = text;
    }
    Event::Abort { message, .. } => {
        let _: String = message;
    }
    Event::Stop { outcome, usage, .. } => {
        let _: (Outcome, Usage) = (outcome, usage);
    }
    Event::Other => {}
    _ => {}
};

#[test]
fn each_outcome_serialises_as_the_journals_word() {
    let of_runs = [
        (Outcome::Completed, "completed"),
        (Outcome::Failed, "failed"),
        (Outcome::Cancelled, "cancelled"),
        (Outcome::Interrupted, "interrupted"),
        (Outcome::Unknown, "unknown"),
        (Outcome::Stopped, "stopped"),
    ];
    for (outcome, word) in of_runs {
        assert_eq!(json!(outcome), word);
    }

    let of_calls = [
        (CallOutcome::Ok, "ok"),
        (CallOutcome::Failed, "failed"),
        (CallOutcome::Denied, "denied"),
        (CallOutcome::Timeout, "timeout"),
        (CallOutcome::Cancelled, "cancelled"),
        (CallOutcome::Aborted, "aborted"),
        (CallOutcome::Broken, "broken"),
        (CallOutcome::Retry, "retry"),
        (CallOutcome::Unknown, "unknown"),
    ];
    for (outcome, word) in of_calls {
        assert_eq!(json!(outcome), word);
    }
}
