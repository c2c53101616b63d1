//! A tool runs on the host, so no command in the sandbox may decide what it runs.

use crate::common::{Place, assert_has, machine_has, python, works};
use agent_socket::Isolation;
use serde_json::{Value, json};

const READ_ONLY: &str = "Read-only file system";
/// What removing or renaming a mount point fails with.
const BUSY: &str = "Device or resource busy";

/// A command that would change what a tool runs.
struct Rewrite {
    command: &'static str,
    refusal: &'static str,
}

const REWRITES: [Rewrite; 5] = [
    Rewrite {
        command: "echo >tools/real",
        refusal: READ_ONLY,
    },
    Rewrite {
        command: "echo >tools/tool.py",
        refusal: READ_ONLY,
    },
    Rewrite {
        command: "rm link",
        refusal: BUSY,
    },
    Rewrite {
        command: "rm tools/tool.py",
        refusal: BUSY,
    },
    Rewrite {
        command: "mv tools old",
        refusal: BUSY,
    },
];

/// A workspace that holds the programs of `tools()`, and the first folder of the host's `PATH`.
fn place_with_programs() -> Place {
    let mut place = Place::new();
    place.script("ws/tools/real", "uname");
    place.write("ws/tools/tool.py", "import json; print(json.dumps(7))");
    place.outside("ln -s tools/real link; mkdir bin");

    let path = format!("{}:/usr/bin:/bin", place.path("ws/bin").display());
    place.env = vec![("PATH", path)];
    place
}

fn tools() -> Value {
    json!([
        {"name": "linked", "command": ["ws/link"]},
        {"name": "scripted", "command": [python(), "ws/tools/tool.py"]},
    ])
}

#[test]
fn the_sandbox_cannot_rewrite_or_shadow_what_a_tool_runs() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = place_with_programs();
    let mut server = place.serve(json!({"tools": tools()}));

    for rewrite in REWRITES {
        assert_has(server.fails(rewrite.command), rewrite.refusal);
    }

    // A program earlier on the `PATH`, and a module beside the script.
    server.sh(r"printf '#!/bin/sh\necho shadow' >bin/uname; chmod +x bin/uname");
    server.sh(r#"echo 'dumps = lambda _: "shadow"' >tools/json.py"#);
    let output_of = |name| server.tool(name, json!({})).unwrap()["output"].take();
    assert_eq!(output_of("client.linked"), "Linux\n");
    assert_eq!(output_of("client.scripted"), 7);
    server.stop();

    // The controls: where they are not tools, the programs are shadowed and can be rewritten.
    assert_eq!(place.outside("./link"), "shadow\n");
    let run_script = format!("{} tools/tool.py", python());
    assert_eq!(place.outside(&run_script), "shadow\n");
    let without_tools = place.serve(json!({}));
    for rewrite in REWRITES {
        without_tools.sh(rewrite.command);
    }
}

#[test]
fn landlock_alone_refuses_a_tool_whose_program_is_in_the_workspace() {
    if !machine_has("Landlock", works(Isolation::Landlock)) {
        return;
    }
    let place = place_with_programs();

    let refusal = place.refusal(json!({"isolation": "landlock", "tools": tools()}));
    assert_has(refusal, "from being rewritten");

    let outside = json!([{"name": "a", "command": [place.script("outside", "uname")]}]);
    let server = place.serve(json!({"isolation": "landlock", "tools": outside}));
    let result = server.tool("client.a", json!({})).unwrap();
    assert_eq!(result["output"], "Linux\n");
}

#[test]
fn a_tool_whose_script_a_command_could_make_is_refused() {
    if !machine_has("full isolation", works(Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let config = json!({"tools": [{"name": "a", "command": ["sh", "ws/later.sh"]}]});

    assert_has(place.refusal(config.clone()), "commands could make it");

    place.write("ws/later.sh", "echo 7");
    let result = place.serve(config).tool("client.a", json!({})).unwrap();
    assert_eq!(result["output"], 7);
}
