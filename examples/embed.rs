//! The least that a host needs. It plays the agent itself, so it runs without Vibe and without a key.

use agent_socket::{Call, Client, Host, Isolation, LocalSandbox, Server, Tool};
use serde_json::{Value, json};
use std::time::Duration;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let project = tempfile::tempdir()?;
    let sandbox = LocalSandbox::builder(&project)
        .isolation(Isolation::Auto)
        .start()?;
    sandbox
        .warnings()
        .iter()
        .for_each(|warning| eprintln!("warning: {warning}"));
    let stock = Tool::new("shop", "stock", |_: Value, _: &Call| {
        Ok(json!({"apples": 3}))
    });
    let host = Host::builder().sandbox(sandbox).tool(stock).build()?;
    let server = Server::bind_private(&host)?;

    // Here you would run `vibe -p TASK --auto-approve --agent-socket` with `server.path()`.
    let agent = Client::new(server.path());
    println!(
        "{}",
        agent.call("tools/call", json!({"name": "shop.stock", "input": {}}))??
    );
    println!(
        "{}",
        agent.call(
            "sandbox/execute",
            json!({"command": "echo 3 apples >list", "cwd": project.path()})
        )??
    );

    print!(
        "The agent left: {}",
        host.execute("cat list", Duration::from_secs(30))?.stdout()
    );
    Ok(server.shutdown(Duration::from_secs(5))?)
}
