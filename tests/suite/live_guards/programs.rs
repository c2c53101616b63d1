//! A program that has changed during a run never runs on the host.

use super::run::*;
use crate::common::*;
use agent_socket::{Host, Program, Tool};
use serde_json::json;

const REPLACED: &str = "tools/tool: it was replaced since the start";
const CHANGED: &str = "tools/tool: it has changed since the start";

fn run_with_tool(place: &Place) -> Run {
    let tool = Tool::command("owner", "tool", Program::new(place.path("ws/tools/tool")));
    Run::with_host(sandbox(&place.workspace()), Host::builder().tool(tool))
}

#[test]
fn a_tool_whose_folder_the_owner_has_replaced_is_refused_and_commands_go_on() {
    in_each_users_process(|| {
        let place = Place::new();
        place.script("ws/tools/tool", "echo 1");
        let run = run_with_tool(&place);
        assert_eq!(run.tool("owner.tool")["output"], 1);

        place.outside("cp -r tools new; rm -r tools; mv new tools");
        assert_has(run.tool("owner.tool").to_string(), REPLACED);

        // The next run will trust the new file, so commands must not get at it.
        assert_has(run.fails("mv tools x"), BUSY);
        assert_has(run.fails("echo 'echo 2' >>tools/tool"), READ_ONLY);
        assert_eq!(run_with_tool(&place).tool("owner.tool")["output"], 1);
    });
}

#[test]
fn a_program_that_a_command_plants_where_a_tools_was_never_runs() {
    in_each_users_process(|| {
        let place = Place::new();
        place.script("ws/tools/tool", "echo 1");
        let run = run_with_tool(&place);

        place.outside("rm -r tools");
        run.sh(r"mkdir tools; printf '#!/bin/sh\necho 2' >tools/tool; chmod +x tools/tool");
        assert_has(run.tool("owner.tool").to_string(), REPLACED);
        assert_eq!(place.outside("tools/tool"), "2\n");
    });
}

#[test]
fn a_program_that_a_command_writes_through_another_hard_link_never_runs() {
    in_each_users_process(|| {
        let place = Place::new();
        place.script("ws/tools/tool", "echo 1");
        place.outside("ln tools/tool second");
        let run = run_with_tool(&place);
        assert_eq!(run.tool("owner.tool")["output"], 1);

        run.sh(r"printf '#!/bin/sh\necho 2' >second");
        assert_has(run.tool("owner.tool").to_string(), CHANGED);
        assert_eq!(place.outside("tools/tool"), "2\n");
    });
}

#[test]
fn a_program_that_is_written_through_a_hard_link_that_comes_and_goes_never_runs() {
    in_each_users_process(|| {
        let place = Place::new();
        place.script("ws/tools/tool", "echo 1");
        let run = run_with_tool(&place);
        assert_eq!(run.tool("owner.tool")["output"], 1);

        place.outside("cp -al tools backup");
        run.sh(r"printf '#!/bin/sh\necho 2' >backup/tool; rm -r backup");
        assert_has(run.tool("owner.tool").to_string(), "through a hard link");
        assert_eq!(place.outside("tools/tool"), "2\n");
    });
}

#[test]
fn an_mcp_server_whose_program_has_changed_is_not_started_again() {
    if !machine_has("full isolation", works(agent_socket::Isolation::Full)) {
        return;
    }
    let place = Place::new();
    let line = format!(
        "exec {} {} none",
        python(),
        fixture("mcp_server.py").display()
    );
    let program = place.script("ws/tools/tool", &line);
    let server = place.serve(json!({"mcpServers": {"docs": {"command": program}}}));
    let call = |name| server.tool(name, json!({})).unwrap();

    call("docs.die");
    assert!(call("docs.state")["output"]["pid"].is_number());

    place.outside("cp tools/tool draft; mv draft tools/tool");
    call("docs.die");
    assert_has(call("docs.state").to_string(), REPLACED);
}

#[test]
fn a_tool_may_write_a_data_file_that_it_names_and_an_interpreters_script_may_not_change() {
    in_each_users_process(|| {
        let place = Place::new();
        place.write("ws/data", "");
        place.write("ws/count", r#"echo >>"$1"; wc -l <"$1""#);
        let program = Program::new("sh").args(["count", "data"]);
        let tool = Tool::command("owner", "tool", program.current_dir(place.workspace()));
        let run = Run::with_host(sandbox(&place.workspace()), Host::builder().tool(tool));

        assert_eq!(run.tool("owner.tool")["output"], 1);
        assert_eq!(run.tool("owner.tool")["output"], 2);
        assert_has(run.fails("echo >>data"), READ_ONLY);

        place.write("ws/count", "echo 7");
        assert_has(run.tool("owner.tool").to_string(), "count: it has changed");
    });
}
