//! The least that a host needs. It plays the agent itself, so it needs no Vibe and no key.

use agent_socket::{Call, Client, Host, Isolation, LocalSandbox, Server, Tool};
use serde_json::{Value, json};
use std::error::Error;
use std::time::Duration;

fn main() -> Result<(), Box<dyn Error>> {
    let project = tempfile::tempdir()?;
    let sandbox = LocalSandbox::builder(&project)
        .isolation(Isolation::Auto)
        .start()?;
    for warning in sandbox.warnings() {
        eprintln!("warning: {warning}");
    }

    let stock = Tool::new("shop", "stock", |_: Value, _: &Call| {
        Ok(json!({"apples": 3}))
    });
    let host = Host::builder().sandbox(sandbox).tool(stock).build()?;
    let server = Server::bind_private(&host)?;

    // Here you would run `vibe -p TASK --auto-approve --agent-socket` with `server.path()`.
    // A call can fail twice over: on the socket, and with an error from the server.
    let agent = Client::new(server.path());
    let params = json!({"name": "shop.stock", "input": {}});
    println!("{}", agent.call("tools/call", params)??);
    let params = json!({"command": "echo 3 apples >list", "cwd": project.path()});
    println!("{}", agent.call("sandbox/execute", params)??);

    let list = host.execute("cat list", Duration::from_secs(30))?;
    print!("The agent left: {}", list.stdout());

    server.shutdown(Duration::from_secs(5))?;
    Ok(())
}
