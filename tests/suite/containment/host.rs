//! A command cannot reach processes and sockets outside, nor agent-socket's own files.

use super::case::*;
use crate::common::*;
use serde_json::{Value, json};
use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::process::Child;

/// From this Landlock ABI, signals and abstract sockets are confined.
const SCOPES_ABI: u64 = 6;
/// From this one, so are sockets that have a path.
const SOCKET_PATHS_ABI: u64 = 9;

const NOTHING_LISTENS: &str = "Connection refused";

/// Fails, with the reply, unless the control socket in its argument gives the run's status.
const ASK_FOR_STATUS: &str = r#"
import json, socket, sys
control = socket.socket(socket.AF_UNIX)
control.connect(sys.argv[1])
try:
    control.send(json.dumps({"command": "status"}).encode() + b"\n")
except BrokenPipeError:
    pass  # The refusal came first.
reply = json.loads(control.makefile().readline())
sys.exit(0 if reply["ok"] else reply["error"])
"#;

/// A process of the case's user, outside the sandbox.
struct Bystander(Child);

impl Bystander {
    fn start(place: &Place) -> Self {
        Self(place.bare_command("sleep").arg("600").spawn().unwrap())
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

/// A line that connects to an address, which is given in Python's notation.
fn connect(family: &str, address: &str) -> String {
    let script = format!("import socket; socket.socket(socket.{family}).connect({address})");
    format!("{} -c '{script}'", python())
}

#[test]
fn the_hosts_processes_and_sockets_are_out_of_reach() {
    everywhere(|case| {
        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = tcp.local_addr().unwrap().port();
        let connect_tcp = connect("AF_INET", &format!(r#"("127.0.0.1", {port})"#));

        let _outside = UnixListener::bind(case.place.path("socket")).unwrap();
        let connect_outside = connect("AF_UNIX", r#""../socket""#);

        case.place.write("shown/file", "");
        let _shown = UnixListener::bind(case.place.path("shown/socket")).unwrap();
        let connect_shown = connect("AF_UNIX", r#""../shown/socket""#);

        let name = format!("agent-socket-test-{}", mark());
        let address = SocketAddr::from_abstract_name(&name).unwrap();
        let _abstract = UnixListener::bind_addr(&address).unwrap();
        let connect_abstract = connect("AF_UNIX", &format!(r#""\0{name}""#));

        let bystander = Bystander::start(&case.place);
        let pid = bystander.0.id();
        // Signal 0 checks the right to signal, and sends nothing.
        let signal = format!("kill -0 {pid}");
        let read_variables = format!("cat /proc/{pid}/environ");

        let mut refusals = vec![refusal(read_variables, case.out_of_view())];
        if case.is_full() {
            refusals.extend([
                refusal(signal, "No such process"),
                refusal(connect_tcp, NOTHING_LISTENS),
                refusal(connect_abstract, NOTHING_LISTENS),
            ]);
        } else if case.abi >= SCOPES_ABI {
            refusals.extend([
                refusal(signal, NOT_PERMITTED),
                refusal(connect_abstract, NOT_PERMITTED),
            ]);
        }
        if case.is_full() || case.abi >= SOCKET_PATHS_ABI {
            refusals.push(refusal(connect_outside, case.out_of_view()));
        }
        if case.abi >= SOCKET_PATHS_ABI {
            refusals.push(refusal(connect_shown, DENIED));
        }
        case.refuses(&json!({"read": ["shown"]}), &refusals, Control::Outside);
    });
}

#[test]
fn each_sandbox_uses_the_landlock_abi_that_the_kernel_offers() {
    everywhere(|case| {
        case.sh_with(&json!({"journal": "journal"}), "true");

        let start = &case.place.records("start")[0];
        assert_eq!(start["policy"]["sandbox"]["landlockAbi"], case.abi);
    });
}

/// Sends the handshake to the agent's socket in its argument, and prints the reply.
const PLAY_THE_AGENT: &str = r#"
import json, socket, sys
host = socket.socket(socket.AF_UNIX)
host.connect(sys.argv[1])
hello = {"jsonrpc": "2.0", "id": 1, "method": "agent/initialize", "params": {"protocolVersion": 2}}
try:
    host.send(json.dumps(hello).encode() + b"\n")
except BrokenPipeError:
    pass  # The refusal came first.
print(host.makefile().readline())
"#;

/// What a command prints when it tries the agent's socket of its own run.
fn try_the_agents_socket(case: &Case, config: &Value) -> String {
    let line = format!("{} -c '{PLAY_THE_AGENT}' {{socket}} 2>&1", python());
    let params = json!({"command": line, "cwd": "/"}).to_string();
    let config = case.place.config(case.with_tier(config));

    // `call` stands in for the agent, and `run` puts the socket's path into its arguments.
    let mut run = case.place.command(&["run", "--config", &config, "--"]);
    let program = run.get_program().to_owned();
    run.arg(program);
    run.args(["call", "--socket", "{socket}", "sandbox/execute", &params]);
    stdout_of(&mut run)
}

#[test]
fn a_command_cannot_use_the_agents_socket() {
    everywhere(|case| {
        let reason = if case.is_full() || case.abi >= SOCKET_PATHS_ABI {
            case.out_of_view()
        } else {
            "serves only its owner, outside the sandbox"
        };
        assert_has(try_the_agents_socket(case, &json!({})), reason);

        let unconfined = try_the_agents_socket(case, &json!({"isolation": "none"}));
        assert_has(unconfined, "toolTimeoutSeconds");
    });
}

#[test]
fn our_own_files_are_out_of_reach_even_in_the_workspace_or_we_do_not_start() {
    with_full_isolation(own_files_in_the_workspace_are_covered);
    with_landlock_alone(own_files_must_lie_outside_the_workspace);
}

fn own_files_in_the_workspace_are_covered(case: &mut Case) {
    let ask_for_status = format!("{} -c '{ASK_FOR_STATUS}' run/control", python());
    let refusals = [
        refusal(ask_for_status, DENIED),
        refusal("cat journal", DENIED),
        refusal("echo >>journal", DENIED),
        refusal("rm -f journal", BUSY),
        refusal("cat config.json", DENIED),
        refusal("mv config.json moved-config", BUSY),
        refusal("rm -f run/control", BUSY),
        refusal("mv run moved-run", BUSY),
    ];
    refuses_only_when_confined(case, ".", &refusals);
}

fn own_files_must_lie_outside_the_workspace(case: &mut Case) {
    for config in [
        json!({"journal": "ws/journal"}),
        json!({"control": "ws/control"}),
        // The config file itself would be in the workspace.
        json!({"workspace": "."}),
    ] {
        assert_has(case.refused_start(&config), "Landlock alone cannot");
    }
    assert_eq!(case.place.outside("ls -A"), "");

    // With an old ABI the socket can be reached, and the server turns the command away.
    let turned_away = if case.abi >= SOCKET_PATHS_ABI {
        DENIED
    } else {
        "serves only its owner, outside the sandbox"
    };
    let ask_for_status = format!("{} -c '{ASK_FOR_STATUS}' ../run/control", python());
    let refusals = [
        refusal(ask_for_status, turned_away),
        refusal("cat ../journal", DENIED),
        refusal("echo >>../journal", DENIED),
        refusal("rm ../journal", DENIED),
        refusal("cat ../config.json", DENIED),
        refusal("mv ../config.json moved-config", DENIED),
        refusal("rm ../run/control", DENIED),
        refusal("mv ../run moved-run", DENIED),
    ];
    refuses_only_when_confined(case, "ws", &refusals);
}

/// The control socket exists only during a run, so the control is a run too.
#[track_caller]
fn refuses_only_when_confined(case: &Case, workspace: &str, refusals: &[Refusal]) {
    let config = json!({"workspace": workspace, "journal": "journal", "control": "run/control"});
    let mut unconfined = config.clone();
    unconfined["isolation"] = json!("none");
    case.refuses(&config, refusals, Control::Sandbox(unconfined));
}
