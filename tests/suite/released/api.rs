//! The library's released names and signatures. This file stops compiling if one of them changes.
//!
//! Add to it when a release adds to the API. Never change a line that is here.

use agent_socket::{
    Action, ActionKind, Approver, Call, Caller, Client, Decision, Error, ErrorKind, FileContent,
    Host, HostBuilder, Isolation, Limits, LocalSandbox, LocalSandboxBuilder, ModelAccess, Network,
    Output, Program, RemoteSandbox, RemoteSandboxBuilder, RpcError, Sandbox, Server, Status, Tool,
    ToolError,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::fmt::{Debug, Display};
use std::io::Write;
use std::os::unix::net::UnixListener;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::time::Duration;

type Result<T> = std::result::Result<T, Error>;
type Text = &'static str;

/// Compiles only if each function has the signature beside it.
macro_rules! signatures {
    ($($function:expr => $signature:ty;)*) => {
        $(const _: $signature = $function;)*
    };
}

/// Compiles only if each of the types has all of the traits.
macro_rules! implement {
    ($($kind:ty),* => $($traits:tt)*) => {
        const _: () = {
            const fn check<T: $($traits)*>() {}
            $(check::<$kind>();)*
        };
    };
}

signatures! {
    Action::kind => fn(&Action) -> ActionKind;
    Action::target => fn(&Action) -> &str;
    Action::is_write => fn(&Action) -> bool;
    Action::input => fn(&Action) -> Option<&str>;
    Action::caller => fn(&Action) -> Option<&Caller>;

    Approver::wait => fn(&Approver) -> Option<(u64, Action)>;
    Approver::approve => fn(&Approver, u64) -> Result<()>;
    Approver::deny => fn(&Approver, u64, Text) -> Result<()>;

    Call::within => fn(Duration) -> Call;
    Call::caller => fn(&Call) -> Option<&Caller>;
    Call::remaining => fn(&Call) -> Duration;
    Call::is_cancelled => fn(&Call) -> bool;
    Call::sleep => fn(&Call, Duration) -> bool;
    Call::annotate => fn(&Call, Text, u32);
    Call::abort => fn(&Call, Text);

    Caller::session_id => fn(&Caller) -> &str;
    Caller::root_session_id => fn(&Caller) -> &str;
    Caller::parent_session_id => fn(&Caller) -> Option<&str>;
    Caller::name => fn(&Caller) -> Option<&str>;
    Caller::agent_type => fn(&Caller) -> Option<&str>;

    Client::new => fn(Text) -> Client;
    Client::timeout => fn(Client, Duration) -> Client;
    Client::call => fn(&Client, &str, Value) -> Result<std::result::Result<Value, RpcError>>;

    Decision::allow => fn() -> Decision;
    Decision::ask => fn() -> Decision;
    Decision::deny => fn(Text) -> Decision;

    Error::new => fn(ErrorKind, Text) -> Error;
    Error::kind => fn(&Error) -> ErrorKind;

    Host::builder => fn() -> HostBuilder;
    Host::execute => fn(&Host, &str, Duration) -> Result<Output>;
    Host::abort => fn(&Host, Text);
    Host::drain => fn(&Host);
    Host::status => fn(&Host) -> Status;
    Host::approver => fn(&Host) -> Approver;
    Host::shutdown => fn(&Host, Duration) -> Result<()>;

    HostBuilder::sandbox => fn(HostBuilder, Minimal) -> HostBuilder;
    HostBuilder::tool => fn(HostBuilder, Tool) -> HostBuilder;
    HostBuilder::mcp_server => fn(HostBuilder, Text, Program, ModelAccess) -> HostBuilder;
    HostBuilder::instructions => fn(HostBuilder, Text) -> HostBuilder;
    HostBuilder::limits => fn(HostBuilder, Limits) -> HostBuilder;
    HostBuilder::rule => fn(HostBuilder, ActionKind, Text, Decision) -> HostBuilder;
    HostBuilder::policy => fn(HostBuilder, Policy) -> HostBuilder;
    HostBuilder::journal => fn(HostBuilder, Text) -> HostBuilder;
    HostBuilder::journal_sync => fn(HostBuilder, bool) -> HostBuilder;
    HostBuilder::journal_contents => fn(HostBuilder, bool) -> HostBuilder;
    HostBuilder::on_record => fn(HostBuilder, fn(&Value)) -> HostBuilder;
    HostBuilder::secret => fn(HostBuilder, Text) -> HostBuilder;
    HostBuilder::build => fn(HostBuilder) -> Result<Host>;

    Limits::appliance => fn() -> Limits;
    Limits::command_time => fn(Limits, Duration) -> Limits;
    Limits::tool_time => fn(Limits, Duration) -> Limits;
    Limits::approval_time => fn(Limits, Duration) -> Limits;
    Limits::transfer_time => fn(Limits, Duration) -> Limits;
    Limits::long_workers => fn(Limits, usize) -> Limits;
    Limits::short_workers => fn(Limits, usize) -> Limits;
    Limits::tool_workers => fn(Limits, usize) -> Limits;
    Limits::connections => fn(Limits, usize) -> Limits;
    Limits::request_bytes => fn(Limits, usize) -> Limits;
    Limits::output_bytes => fn(Limits, usize, usize) -> Limits;
    Limits::call_budget => fn(Limits, u64) -> Limits;
    Limits::time_budget => fn(Limits, Duration) -> Limits;

    LocalSandbox::builder => fn(Text) -> LocalSandboxBuilder;
    LocalSandbox::isolation => fn(&LocalSandbox) -> Isolation;
    LocalSandbox::warnings => fn(&LocalSandbox) -> &[String];

    LocalSandboxBuilder::isolation => fn(LocalSandboxBuilder, Isolation) -> LocalSandboxBuilder;
    LocalSandboxBuilder::read_only => fn(LocalSandboxBuilder, bool) -> LocalSandboxBuilder;
    LocalSandboxBuilder::read => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::write => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::hide => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::network => fn(LocalSandboxBuilder, Network) -> LocalSandboxBuilder;
    LocalSandboxBuilder::env => fn(LocalSandboxBuilder, Text, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::python => fn(LocalSandboxBuilder, Text) -> LocalSandboxBuilder;
    LocalSandboxBuilder::memory_mib => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;
    LocalSandboxBuilder::processes => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;
    LocalSandboxBuilder::file_mib => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;
    LocalSandboxBuilder::tmp_mib => fn(LocalSandboxBuilder, u64) -> LocalSandboxBuilder;
    LocalSandboxBuilder::warm_helper => fn(LocalSandboxBuilder, bool) -> LocalSandboxBuilder;
    LocalSandboxBuilder::start => fn(LocalSandboxBuilder) -> Result<LocalSandbox>;

    Output::exit_code => fn(&Output) -> i32;
    Output::stdout => fn(&Output) -> &str;
    Output::stderr => fn(&Output) -> &str;

    Program::new => fn(Text) -> Program;
    Program::args => fn(Program, [Text; 1]) -> Program;
    Program::env => fn(Program, Text, Text) -> Program;
    Program::current_dir => fn(Program, Text) -> Program;

    RemoteSandbox::builder => fn(Program, Text) -> RemoteSandboxBuilder;
    RemoteSandbox::warnings => fn(&RemoteSandbox) -> &[String];
    RemoteSandboxBuilder::python => fn(RemoteSandboxBuilder, Text) -> RemoteSandboxBuilder;
    RemoteSandboxBuilder::env => fn(RemoteSandboxBuilder, Text, Text) -> RemoteSandboxBuilder;
    RemoteSandboxBuilder::start => fn(RemoteSandboxBuilder) -> Result<RemoteSandbox>;

    RpcError::code => fn(&RpcError) -> i64;
    RpcError::message => fn(&RpcError) -> &str;
    RpcError::data => fn(&RpcError) -> &Value;

    Sandbox::python => fn(&Minimal) -> &str;
    Sandbox::abort => fn(&Minimal);
    Sandbox::close => fn(&Minimal) -> Result<()>;
    Sandbox::describe => fn(&Minimal) -> Value;
    Sandbox::secrets => fn(&Minimal) -> Vec<String>;
    Sandbox::local => fn(&Minimal) -> Option<&LocalSandbox>;

    Server::bind_private => fn(&Host) -> Result<Server>;
    Server::bind => fn(&Host, PathBuf) -> Result<Server>;
    Server::from_listener => fn(&Host, UnixListener) -> Result<Server>;
    Server::path => fn(&Server) -> &Path;
    Server::shutdown => fn(Server, Duration) -> Result<()>;

    Status::ended => fn(&Status) -> Option<&str>;
    Status::calls => fn(&Status) -> u64;
    Status::running => fn(&Status) -> usize;
    Status::queued => fn(&Status) -> usize;
    Status::pending => fn(&Status) -> usize;

    Tool::new::<u32, String> => fn(Text, Text, ToolBody) -> Tool;
    Tool::command => fn(Text, Text, Program) -> Tool;
    Tool::description => fn(Tool, Text) -> Tool;
    Tool::input_schema => fn(Tool, Value) -> Tool;
    Tool::output_schema => fn(Tool, Value) -> Tool;
    Tool::model_access => fn(Tool, ModelAccess) -> Tool;

    ToolError::new => fn(Text) -> ToolError;
    ToolError::code => fn(ToolError, Text) -> ToolError;
    ToolError::details => fn(ToolError, Value) -> ToolError;
}

type Policy = fn(&Action) -> Decision;
type ToolBody = fn(u32, &Call) -> std::result::Result<String, ToolError>;

implement!(
    Action, ActionKind, Approver, Call, Caller, Client, Decision, Error, ErrorKind, FileContent,
    Host, Isolation, Limits, LocalSandbox, LocalSandboxBuilder, ModelAccess, Network, Output,
    Program, RemoteSandbox, RemoteSandboxBuilder, RpcError, Server, Status, Tool, ToolError
    => Debug + Send + Sync + Unpin + 'static
);
implement!(
    Action, ActionKind, Caller, Client, Decision, Error, ErrorKind, Isolation, Limits,
    LocalSandboxBuilder, ModelAccess, Network, Output, Program, RpcError, Status, ToolError
    => Clone + UnwindSafe + RefUnwindSafe
);
implement!(Call, FileContent, RemoteSandbox => UnwindSafe + RefUnwindSafe);
implement!(Host => Clone);
implement!(HostBuilder => Debug + Default + Send);
implement!(Isolation, Limits, LocalSandboxBuilder, ModelAccess, Output => Default);
implement!(ActionKind, ErrorKind, Isolation, ModelAccess => Copy + Eq);
implement!(Caller, Decision, Error, Network, Output => Eq);
implement!(ActionKind, Status => Serialize);
implement!(Caller, Isolation, ModelAccess, Network, RpcError => Serialize + DeserializeOwned);
implement!(Error, RpcError => std::error::Error + PartialEq);
implement!(Error => From<std::io::Error>);
implement!(ToolError => Display + PartialEq + From<std::io::Error> + From<Error>);
implement!(FileContent => From<std::fs::File> + From<Vec<u8>>);
implement!(LocalSandbox, RemoteSandbox => Sandbox);
implement!(Box<dyn Sandbox> => Send + Sync);

const _: [ErrorKind; 6] = [
    ErrorKind::Invalid,
    ErrorKind::Sandbox,
    ErrorKind::Io,
    ErrorKind::Denied,
    ErrorKind::TimedOut,
    ErrorKind::Aborted,
];

/// A back end with only the methods that the release required. A new required one would break it.
struct Minimal;

impl Sandbox for Minimal {
    fn workspace(&self) -> &Path {
        Path::new("/work")
    }

    fn execute(
        &self,
        _command: &str,
        _cwd: &Path,
        _call: &Call,
        _stdout: &mut dyn Write,
        _stderr: &mut dyn Write,
    ) -> Result<i32> {
        Ok(0)
    }

    fn read_file(&self, _path: &Path, _max_bytes: u64, _call: &Call) -> Result<FileContent> {
        Ok(Vec::new().into())
    }
}

#[test]
fn the_provided_methods_of_a_back_end_answer_as_released() {
    assert_eq!(Minimal.python(), "python3");
    assert_eq!(Minimal.describe(), json!({"workspace": "/work"}));
    assert_eq!(Minimal.secrets(), Vec::<String>::new());
    assert_eq!(Minimal.close(), Ok(()));
    assert!(Minimal.local().is_none());
}

#[test]
fn the_public_enums_serialise_as_released() {
    use ActionKind::{Housekeeping, Read, Shell, Tool, Unknown, Write};
    assert_eq!(
        json!([Shell, Read, Write, Tool, Unknown, Housekeeping]),
        json!(["shell", "read", "write", "tool", "unknown", "housekeeping"])
    );

    use Isolation::{Auto, Full, Landlock};
    assert_eq!(
        json!([Auto, Full, Landlock, Isolation::None, Isolation::default()]),
        json!(["auto", "full", "landlock", "none", "full"])
    );

    use ModelAccess::{Both, Direct, Programmatic};
    assert_eq!(
        json!([Programmatic, Direct, Both, ModelAccess::default()]),
        json!(["programmatic", "direct", "both", "programmatic"])
    );

    let allow = Network::Allow(vec!["example.org:443".into()]);
    assert_eq!(
        json!([Network::Off, Network::Host, allow]),
        json!(["off", "host", {"allow": ["example.org:443"]}])
    );
}
