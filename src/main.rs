//! The `agent-socket` command.

fn main() -> std::process::ExitCode {
    agent_socket::__command()
}
