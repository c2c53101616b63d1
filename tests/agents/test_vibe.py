"""The real Vibe does whole tasks through the server."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from harness import (
    AGENTS,
    BIN,
    LATEST,
    PATIENCE,
    Model,
    Server,
    bash,
    call,
    command_tool,
    end,
    noise,
    program,
    set_up_vibe,
    text_of,
    wait_for,
)


def error_in(result):
    return json.loads(result)["result"]["error"]


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({}, id="full"),
        pytest.param({"flags": ["--isolation", "landlock"]}, id="landlock"),
        pytest.param({"warmHelper": False}, id="cold"),
        pytest.param({"version": "2.26.1"}, id="2.26.1"),
    ],
)
def test_a_mixed_task_works_stays_confined_and_leaves_nothing_running(rig, options):
    (rig.workspace / "AGENTS.md").write_text("Name every variable after a bird.")
    secret = rig.folder("elsewhere") / "secret"
    secret.write_text("not for the agent")
    job = rig.sleeper()
    job_at_last_turn = []
    upload = noise(100_000)
    # Each of the parallel calls can end only once all four have begun.
    meet = "until [ -e at0 -a -e at1 -a -e at2 -a -e at3 ]; do sleep 0.05; done"
    listener = json.dumps("while read word; do echo heard-$word; done")

    def talk_to_the_listener():
        process = json.dumps(json.loads(run.model.results["start"])["processId"])
        return program(
            "talk",
            f"""const processId = {process};
            await tools.process.write({{processId, text: "ping\\n"}});
            let seen = "", cursor = 0;
            while (!seen.includes("heard-ping")) {{
                const read = await tools.process.output({{processId, cursor, waitMs: 5000}});
                if (read.status !== "running") return read;
                seen += read.output;
                cursor = read.nextCursor;
            }}
            await tools.process.stop({{processId}});
            return {{seen}};""",
        )

    def note_the_job_and_finish():
        job_at_last_turn.extend(job.pids())
        return "done"

    script = [
        bash("shell", "pwd; echo 'é ✓' >&2; exit 7"),
        bash("job", f"{job} >/dev/null 2>&1 &"),
        program("start", f"return tools.process.start({{command: {listener}}});"),
        call("write", "write_file", path="notes.txt", content="one é\n"),
        call("edit", "edit", file_path="notes.txt", old_string="one", new_string="two"),
        call("read", "read_file", path="notes.txt"),
        bash("upload", f"printf %s {upload} >upload.txt"),
        [bash(f"meet{n}", f"touch at{n}; {meet}; echo {n}") for n in range(4)],
        talk_to_the_listener,
        call("tool", "echo", word="hello"),
        bash("escape", f"cat {secret}; echo changed >{secret}"),
        note_the_job_and_finish,
    ]
    run = rig.run(
        script,
        instructions="Run the tests before you finish.",
        tools=[command_tool("echo", modelAccess="direct")],
        **options,
    )
    results = run.finish()

    system = text_of(run.model.requests[0]["messages"][0])
    assert "Run the tests before you finish." in system
    assert "Name every variable after a bird." in system

    shell = json.loads(results["shell"])
    assert shell["returncode"] == 7
    assert shell["stdout"] == f"{rig.workspace}\n"
    assert shell["stderr"] == "é ✓\n"

    assert json.loads(results["read"])["content"] == "two é\n"
    assert (rig.workspace / "notes.txt").read_text() == "two é\n"
    assert (rig.workspace / "upload.txt").read_text() == upload

    for n in range(4):
        assert json.loads(results[f"meet{n}"])["stdout"] == f"{n}\n"
    assert "heard-ping" in json.loads(results["talk"])["seen"]
    assert json.loads(results["tool"])["input"] == {"word": "hello"}

    assert job_at_last_turn
    assert not job.pids()

    # Full isolation hides the file. Landlock can only refuse it.
    escape = json.loads(results["escape"])
    assert re.search("cat: .*(No such file|Permission denied)", escape["stderr"])
    assert escape["stdout"] == ""
    assert secret.read_text() == "not for the agent"


def test_six_megabytes_of_output_arrive_whole_and_a_slow_command_times_out(rig):
    slow = rig.sleeper()

    def measure_the_saved_result():
        saved = re.search(r"/\S+\.json", run.model.results["flood"])[0]
        return bash("measure", f"grep -o u0001 {saved} | wc -l")

    # Vibe keeps 512 KiB of each stream, and JSON spends six bytes on each of these.
    flood = r"head -c 524288 /dev/zero | tr '\0' '\1'"
    script = [
        bash("flood", f"{flood}; {flood} >&2"),
        measure_the_saved_result,
        bash("slow", f"echo partial; {slow}", timeout_seconds=2),
        lambda: bash("after", f"echo {len(slow.pids())} left"),
    ]
    run = rig.run(script)
    slow.wait_started()
    results = run.finish()

    assert int(json.loads(results["measure"])["stdout"]) == 2 * 524288
    timed_out = json.loads(results["slow"])
    assert timed_out["timed_out"] is True
    assert timed_out["stdout"] == "partial\n"
    assert json.loads(results["after"])["stdout"] == "0 left\n"


def test_the_owners_time_limits_kill_the_tree_and_the_run_goes_on(rig):
    command = rig.sleeper()
    tool = rig.sleeper()

    def finish_once_the_tool_is_gone():
        tool.wait_gone()
        return "done"

    script = [
        bash("command", f"setsid {command} & {command}"),
        lambda: bash("after", f"echo {len(command.pids())} left"),
        call("tool", "hang", argv=tool.argv),
        finish_once_the_tool_is_gone,
    ]
    run = rig.run(
        script,
        limits={"commandSeconds": 6, "toolSeconds": 3},
        tools=[command_tool("hang", modelAccess="direct")],
    )
    command.wait_started(2)
    tool.wait_started()
    results = run.finish()

    assert "after 6s" in results["command"]
    assert json.loads(results["after"])["stdout"] == "0 left\n"
    assert re.search("time|answer", error_in(results["tool"])["message"])
    outcomes = [c["outcome"] for c in rig.calls() if c["via"] == "bash"]
    assert outcomes == ["timeout", "ok"]


def test_sigterm_mid_command_reaches_vibe_and_leaves_no_process(rig):
    command = rig.sleeper()
    run = rig.run([bash("command", f"setsid {command} & {command}")])
    command.wait_started(2)
    run.process.terminate()

    assert run.wait() == 3
    assert run.export()["outcome"] == "terminated"
    assert [c["outcome"] for c in rig.calls() if c["via"] == "bash"] == ["cancelled"]
    assert not command.pids()


def test_an_abort_at_the_handshake_ends_vibe_before_it_asks_the_model(rig):
    server = rig.serve()
    rig.ctl("abort", "closed for the day")
    run = rig.connect(server, [bash("never", "true")])

    assert "closed for the day" in run.aborted()
    assert run.model.requests == []


def test_a_tool_can_abort_the_run_midway(rig):
    script = [
        bash("before", "touch before"),
        call("close", "close"),
        bash("after", "touch after"),
    ]
    run = rig.run(script, tools=[command_tool("close", modelAccess="direct")])

    assert "the shop has closed" in run.aborted()
    assert [path.name for path in rig.workspace.iterdir()] == ["before"]


def test_tools_are_called_directly_from_code_and_by_a_subagent(rig):
    awkward = {"text": "$(id) `id` 'é' \"\n\0", "nested": [1.5, None]}

    def finish_after_the_subagent():
        wait_for(lambda: "kid" in run.model.results, "the subagent")
        return "done"

    script = [
        call("direct", "echo", **awkward),
        call("refused", "refuse", id=7),
        call("crashed", "crash"),
        program(
            "caught",
            """try { await tools.shop.refuse({id: 8}); }
            catch (error) { return [error.code, error.message, error.details]; }""",
        ),
        program(
            "many",
            """const numbers = Array.from({length: 128}, (_, n) => n);
            return Promise.all(numbers.map(n => tools.shop.double({n})));""",
        ),
        program(
            "spawn", 'return tools.agents.spawn({name: "kid", message: "ERRAND"});'
        ),
        finish_after_the_subagent,
    ]
    tools = [
        command_tool("echo", modelAccess="direct"),
        command_tool("crash", modelAccess="direct"),
        command_tool("refuse", modelAccess="both"),
        command_tool("double"),
    ]
    run = rig.run(script, subagents={"ERRAND": [call("kid", "echo")]}, tools=tools)
    results = run.finish()

    offered = {tool["function"]["name"] for tool in run.model.requests[0]["tools"]}
    assert offered & {"echo", "refuse", "double"} == {"echo", "refuse"}

    direct = json.loads(results["direct"])
    root = run.export()["session_id"]
    assert direct["input"] == awkward
    assert direct["caller"]["sessionId"] == root

    refusal = {"name": "not_found", "message": "no such order", "details": {"id": 7}}
    assert error_in(results["refused"]) == refusal
    assert "the till is on fire" in error_in(results["crashed"])["message"]
    assert json.loads(results["caught"]) == ["not_found", "no such order", {"id": 8}]
    assert json.loads(results["many"]) == list(range(0, 256, 2))

    kid = json.loads(results["kid"])["caller"]
    assert kid["name"] == "kid"
    assert kid["parentSessionId"] == root
    assert kid["rootSessionId"] == root
    assert kid["sessionId"] != root
    callers = [c["caller"] for c in rig.calls() if c["target"] == "shop.echo"]
    assert [caller["sessionId"] for caller in callers] == [root, kid["sessionId"]]


@pytest.mark.parametrize("version", [LATEST, "2.26.1"])
def test_a_tools_only_server_gives_tools_and_leaves_the_shell_to_vibe(rig, version):
    script = [call("tool", "echo", word="hello"), bash("shell", "pwd")]
    tools = [command_tool("echo", modelAccess="direct")]
    results = rig.run(script, version=version, workspace=None, tools=tools).finish()

    assert json.loads(results["tool"])["input"] == {"word": "hello"}
    assert json.loads(results["shell"])["stdout"] == f"{rig.folder('cwd')}\n"
    assert [(c["op"], c["target"]) for c in rig.calls()] == [("tool", "shop.echo")]


def test_the_fleet_example_grades_each_task_in_its_own_workspace(rig):
    work = {
        "greeting.txt": [bash("greet", "echo hello >greeting.txt")],
        "add.sh": [bash("sum", "ls; echo 'echo $(($1 + $2))' >add.sh")],
        "numbers.txt": [bash("count", "seq 9 >numbers.txt")],
    }
    model = rig.enter_context(Model([], work))
    env = rig.env | set_up_vibe(rig.folder("vibe-home"), model)
    env["PATH"] += f":{AGENTS}/vibe-{LATEST}/bin"

    fleet = Path(BIN).parent / "examples/fleet"
    said = subprocess.check_output(fleet, env=env, text=True, timeout=2 * PATIENCE)

    grades = sorted(line.split(" (")[0] for line in said.splitlines())
    assert grades == ["count: failed", "greet: passed", "sum: passed"]
    assert json.loads(model.results["sum"])["stdout"] == ""


def test_one_run_server_keeps_two_runs_apart_by_their_sockets(rig):
    # The commands are let go only once both have begun, so the runs overlap.
    names = ["first", "second"]
    wait = "touch begun; until [ -e go ]; do sleep 0.05; done"
    work = {name: [bash(name, f"{wait}; echo {name} >>said")] for name in names}
    model = rig.enter_context(Model([], work))
    vibe = subprocess.Popen(
        [AGENTS / f"vibe-{LATEST}/bin/vibe", "run-server"],
        cwd=rig.folder("cwd"),
        env=rig.env | set_up_vibe(rig.folder("vibe-home"), model),
        stdin=subprocess.PIPE,
        stdout=rig.enter_context((rig.owner / "replies").open("w")),
        text=True,
        start_new_session=True,
    )
    rig.callback(end, vibe)

    def send(method, **params):
        request = {"jsonrpc": "2.0", "id": str(params), "method": method}
        print(json.dumps(request | {"params": params}), file=vibe.stdin, flush=True)

    def outcomes():
        *lines, _unfinished = (rig.owner / "replies").read_text().split("\n")
        messages = [json.loads(line) for line in lines]
        assert not any("error" in message for message in messages), messages
        ends = [one["params"] for one in messages if one.get("method") == "run/ended"]
        return {one["runId"]: one["outcome"] for one in ends}

    send("initialize", protocolVersion=1, clientInfo={"name": "test", "version": "1"})
    for name in names:
        path = rig.owner / f"{name}.sock"
        options = ["--workspace", rig.folder(name), "--socket", path]
        Server(rig.spawn(BIN, "serve", *options), path)
        task = {"runId": name, "prompt": name, "autoApprove": True}
        send("run/start", agentSocket=str(path), **task)

    begun = [rig.folder(name) / "begun" for name in names]
    wait_for(lambda: outcomes() or all(map(Path.exists, begun)), "both commands")
    for name in names:
        (rig.folder(name) / "go").touch()
    wait_for(lambda: len(outcomes()) == len(names), "both runs to end")

    assert outcomes() == dict.fromkeys(names, "finished")
    for name in names:
        assert (rig.folder(name) / "said").read_text() == f"{name}\n"
    vibe.stdin.close()
    assert vibe.wait(PATIENCE) == 0


@pytest.mark.parametrize("warm", [True, False], ids=["warm", "cold"])
def test_the_helper_works_on_a_stage(rig, warm):
    notes = rig.workspace / "notes.txt"
    notes.write_text("one\n")
    script = [
        call("edit", "edit", file_path="notes.txt", old_string="one", new_string="two"),
        call("read", "read_file", path="notes.txt"),
        bash("shell", "cat notes.txt"),
        "done",
    ]
    results = rig.run(script, stage="fix", warmHelper=warm).finish()

    assert json.loads(results["read"])["content"] == "two\n"
    assert json.loads(results["shell"])["stdout"] == "two\n"
    assert notes.read_text() == "one\n"
