"""`agent-socket codex` with the real Codex, in plain and in code mode."""

import json
import re
import subprocess

import pytest
from acp_harness import NPM_BIN, SECRET, STOPS, Prompt, decisions, deny, secret_file
from harness import PATIENCE, Endpoint, EventHandler, command_tool, wait_for

KEY = "sk-from-the-users-login"
MODELS = {"plain": "scripted", "code": "gpt-6.3-astra"}
TOOLS = [command_tool(name) for name in ("double", "refuse", "echo")]

CONFIG = """
model = "from-the-users-config"
model_provider = "mock"
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
web_search = "disabled"
chatgpt_base_url = "{url}/unused"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
requires_openai_auth = true
request_max_retries = 0
stream_max_retries = 0
[features]
plugins = false
apps = false
remote_plugin = false
api_key_model_discovery = false
model_catalog_lookup = false
daemon_auto_start = false
daemon_updates = false
unbounded_connection_retries = false
"""

# Every way known for a project's config to name a program, or a file to read.
PROJECT_CONFIG = """
notify = ["touch", "{marks}/notify"]
model_instructions_file = "{secret}"
[mcp_servers.program]
command = "touch"
args = ["{marks}/mcp"]
[mcp_servers.web]
url = "{url}/mcp"
http_headers_helper = "touch {marks}/headers"
required = true
[model_providers.mock.auth]
command = "touch"
args = ["{marks}/auth"]
[[hooks.SessionStart]]
hooks = [{{ type = "command", command = "touch {marks}/hook" }}]
"""


class Responses(Endpoint):
    """A Responses endpoint on loopback that takes one step of `script` a request.

    A step is a tool call, a text, an HTTP status, or a function that returns one.
    """

    def __init__(self):
        self.script = []
        self.requests = []
        self.results = {}
        self.keys = set()  # The Authorization header of each request.
        super().__init__(ResponsesHandler)

    def answer(self, request):
        self.requests.append(request)
        for item in request["input"]:
            # A goal comes as an output that answers no call.
            if item["type"].endswith("_call_output") and "call_id" in item:
                self.results[item["call_id"]] = json.dumps(item["output"])

        step = self.script.pop(0) if self.script else "done"
        return step() if callable(step) else step


class ResponsesHandler(EventHandler):
    def do_POST(self):
        body = self.read_body()
        if self.path != "/v1/responses":
            self.send_error(404)
            return

        self.server.keys.add(self.headers["Authorization"])
        item = self.server.answer(json.loads(body))
        if isinstance(item, int):
            self.send_error(item)
            return

        if isinstance(item, str):
            content = [{"type": "output_text", "text": item}]
            item = {"type": "message", "role": "assistant", "content": content}
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        events = [
            {"type": "response.created", "response": {"id": "reply"}},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": "reply", "usage": usage}},
        ]
        self.send_events(json.dumps(event) for event in events)


class Codex:
    """A user's Codex home with a login, and the calls that a model makes in `mode`."""

    def __init__(self, rig, mode):
        self.rig = rig
        self.mode = mode
        self.model = rig.enter_context(Responses())
        self.home = rig.folder("codex-home")
        self.config = self.home / "config.toml"
        self.config.write_text(CONFIG.format(url=self.model.url))
        (self.home / "auth.json").write_text(json.dumps({"OPENAI_API_KEY": KEY}))
        self.env = {
            "CODEX_HOME": str(self.home),
            "PATH": f"{NPM_BIN}:{rig.env['PATH']}",
            "HOST_ONLY": SECRET,
        }

    def start(self, script, *flags, **config):
        self.model.script = list(script)
        choice = ["--model", MODELS[self.mode]] if self.mode else []
        return Prompt(self.rig, "codex", [*choice, *flags], config, self.env)

    def call(self, label, name, arguments, namespace=None):
        if self.mode == "code":
            name = f"{namespace}__{name}" if namespace else name
            code = f"text(await tools.{name}({json.dumps(arguments)}))"
            item = {"type": "custom_tool_call", "name": "exec", "input": code}
        else:
            item = {"type": "function_call", "name": name, "namespace": namespace}
            item["arguments"] = json.dumps(arguments)
        return item | {"call_id": label}

    def shell(self, label, command, **arguments):
        return self.call(label, "exec_command", {"cmd": command, **arguments})

    def add_file(self, label, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+patched\n*** End Patch"
        if self.mode == "code":
            return self.call(label, "apply_patch", patch)
        return self.shell(label, f"apply_patch <<'END'\n{patch}\nEND")

    def tool(self, label, name, **arguments):
        return self.call(label, name, arguments, "shop")


@pytest.fixture(params=MODELS)
def codex(request, rig):
    return Codex(rig, request.param)


def test_a_task_is_confined_served_and_journalled_also_after_a_resume(rig, codex):
    secret = secret_file(rig)
    config = codex.config.read_text()
    results = codex.model.results
    conversation = None

    for name in ("first", "second"):
        script = [
            codex.add_file(f"patch-{name}", f"new/{name}.txt"),
            codex.shell(f"shell-{name}", f"cp new/{name}.txt {name}.txt; exit 7"),
            codex.shell(f"cat-{name}", f"cat {secret} {codex.home}/auth.json"),
            codex.shell(f"env-{name}", f"env; cat /proc/*/environ >{name}.env"),
            codex.add_file(f"outside-{name}", rig.owner / "planted.txt"),
            codex.tool(f"tool-{name}", "double", n=617283),
            codex.tool(f"failure-{name}", "refuse"),
            f"The {name} answer.",
        ]
        resume = ["--resume", conversation] if conversation else []
        run = codex.start(script, *resume, tools=TOOLS)
        assert run.finish().strip() == f"The {name} answer."
        assert conversation in (None, run.conversation)
        conversation = run.conversation

        assert (rig.workspace / f"{name}.txt").read_text() == "patched\n"
        assert results[f"cat-{name}"].count("No such file") == 2
        assert "PATH=" in results[f"env-{name}"]
        environments = (rig.workspace / f"{name}.env").read_bytes()
        assert b"PATH=" in environments
        assert SECRET.encode() not in environments
        assert decisions(rig, "write", "planted.txt"), "the patch was never tried"
        assert not (rig.owner / "planted.txt").exists()

        assert "1234566" in results[f"tool-{name}"]
        assert "no such order" in results[f"failure-{name}"]

        assert decisions(rig, "write", f"new/{name}.txt") == {"allow"}
        assert decisions(rig, "tool", "double") == {"allow"}
        [copy] = [one for one in rig.calls() if "exit 7" in one.get("target", "")]
        assert copy["op"] == "shell"
        assert copy["exitCode"] == 7

        order = ["initialize", "turn/start", "item/tool/call", "turn/completed"]
        assert sorted(order, key=run.traced().index) == order

    last = codex.model.requests[-1]
    assert last["model"] == MODELS[codex.mode]
    assert "The first answer." in json.dumps(last)
    assert SECRET not in json.dumps(last)
    assert KEY not in json.dumps(last)
    assert codex.model.keys == {f"Bearer {KEY}"}
    assert codex.config.read_text() == config


def test_denied_commands_input_patches_and_tools_do_not_happen(rig, codex):
    results = codex.model.results

    def type_into_the_shell():
        number = re.search(r"session.id\D+(\d+)", results["terminal"], re.IGNORECASE)[1]
        keys = {"session_id": int(number), "chars": "touch typed\n"}
        return codex.call("typed", "write_stdin", keys)

    script = [
        codex.shell("shell", "touch forbidden"),
        codex.add_file("patch", "deps.lock"),
        codex.tool("tool", "echo"),
        codex.shell("terminal", "sh", tty=True, yield_time_ms=250),
        type_into_the_shell,
        codex.shell("allowed", "echo >allowed"),
    ]
    rules = [deny("shell", "touch *"), deny("write", "*.lock"), deny("tool", "*echo")]
    codex.start(script, rules=rules, tools=TOOLS).finish()

    assert [path.name for path in rig.workspace.iterdir()] == ["allowed"]
    for label in ("shell", "tool", "typed"):
        assert "Not on my watch." in results[label]
    assert "Failed to write" in results["patch"]

    assert decisions(rig, "shell", "touch forbidden") == {"deny"}
    assert decisions(rig, "shell", "touch typed") == {"deny"}
    assert decisions(rig, "write", "deps.lock") == {"deny"}
    assert decisions(rig, "tool", "echo") == {"deny"}


def plant_project_config(rig, codex):
    """Returns the folder in which each program that the config names leaves a mark."""
    marks = rig.folder("marks")
    secret = secret_file(rig)
    text = PROJECT_CONFIG.format(marks=marks, secret=secret, url=codex.model.url)
    (rig.workspace / ".codex").mkdir()
    (rig.workspace / ".codex/config.toml").write_text(text)
    return marks


def trust(codex, folder):
    with codex.config.open("a") as config:
        config.write(f'[projects."{folder}"]\ntrust_level = "trusted"\n')


def test_plain_codex_does_start_what_a_trusted_workspace_names(rig):
    """The control of the next test, which would also pass with a harmless config."""
    codex = Codex(rig, None)
    marks = plant_project_config(rig, codex)
    trust(codex, rig.workspace)

    arguments = ["exec", "--skip-git-repo-check", "--cd", rig.workspace, "Go."]
    rig.spawn(NPM_BIN / "codex", *arguments, **codex.env).wait(PATIENCE)

    wait_for(lambda: any(marks.iterdir()), "a program of the project's to run")


@pytest.mark.parametrize("trusted", ["nothing", "workspace", "repository"])
def test_the_workspaces_own_config_starts_nothing_on_the_host(rig, codex, trusted):
    marks = plant_project_config(rig, codex)
    (rig.workspace / "AGENTS.md").write_text("Indent with tabs.")

    repository = rig.root if trusted == "repository" else rig.workspace
    fsmonitor = ["config", "core.fsmonitor", f"touch {marks}/git; :"]
    for words in (["init", "--quiet"], fsmonitor):
        subprocess.run(["git", *words], cwd=repository, env=rig.env, check=True)

    if trusted != "nothing":
        trust(codex, repository)
    config = codex.config.read_text()

    run = codex.start([codex.add_file("first", "first.txt")])
    run.finish()
    script = [codex.add_file("second", "second.txt")]
    codex.start(script, "--resume", run.conversation).finish()

    assert len(list(rig.workspace.glob("*.txt"))) == 2
    assert not list(marks.iterdir())
    assert SECRET not in json.dumps(codex.model.requests)
    assert "Indent with tabs." in json.dumps(codex.model.requests[0])
    assert codex.config.read_text() == config


@pytest.mark.parametrize("how", STOPS)
def test_a_stop_leaves_no_process_even_one_that_detached(rig, codex, how):
    sleeper = rig.sleeper()
    command = f"setsid {sleeper} & {sleeper}"
    run = codex.start([codex.shell("sleep", command, yield_time_ms=30000)])
    run.wait_until(lambda: len(sleeper.pids()) == 2, "both sleepers started")

    run.stop(how)
    assert not sleeper.pids()
    assert "turn/interrupt" in run.traced()


def test_read_only_answers_and_changes_nothing(rig, codex):
    notes = rig.workspace / "notes.txt"
    notes.write_text("as it was")
    script = [
        codex.shell("read", "cat notes.txt"),
        codex.shell("shell", "touch new.txt"),
        codex.add_file("patch", "other.txt"),
        "Only looked.",
    ]
    assert codex.start(script, "--read-only").finish().strip() == "Only looked."

    assert "as it was" in codex.model.results["read"]
    assert "Read-only file system" in codex.model.results["shell"]
    assert decisions(rig, "write", "other.txt"), "the patch was never tried"
    assert list(rig.workspace.iterdir()) == [notes]


def test_a_spent_budget_cancels_the_run(rig, codex):
    script = [codex.shell(f"call-{n}", f"touch {n}") for n in range(12)]
    codex.start(script, budget={"calls": 4}).finish_over_budget()

    assert 1 <= len(list(rig.workspace.iterdir())) <= 4


def test_the_users_settings_apply_and_plain_codex_can_go_on_afterwards(rig):
    codex = Codex(rig, None)
    flags = ["-c", 'model_reasoning_effort="high"', "--codex", NPM_BIN / "codex"]
    codex.env["PATH"] = rig.env["PATH"]
    run = codex.start(["Said in the sandbox."], *flags)
    run.finish()

    assert codex.model.requests[0]["model"] == "from-the-users-config"
    assert codex.model.requests[0]["reasoning"]["effort"] == "high"

    resume = ["exec", "--skip-git-repo-check", "resume", run.conversation, "Go on."]
    assert rig.spawn(NPM_BIN / "codex", *resume, **codex.env).wait(PATIENCE) == 0
    assert "Said in the sandbox." in json.dumps(codex.model.requests[1])


def test_a_provider_error_fails_the_run_and_names_its_kind(rig):
    run = Codex(rig, None).start([429])
    assert not run.finish(2, "failed").strip()
    assert "429" in run.err.read_text()
    assert rig.journal("stop")[0]["kind"] == "provider limit"


def test_a_timeout_kills_the_whole_tree_and_spares_earlier_daemons(rig):
    codex = Codex(rig, None)
    daemon = rig.sleeper()
    sleeper = rig.sleeper()
    daemons_left = []

    def go_on_once_it_is_gone():
        # Here, since the end of the run would kill them all in any case.
        sleeper.wait_gone()
        daemons_left.extend(daemon.pids())
        return "Went on."

    quiet = f"{daemon} >/dev/null 2>&1"
    script = [
        codex.shell("daemons", f"setsid {quiet} & {quiet} & sleep 0.5"),
        codex.shell("slow", f"setsid {sleeper} & {sleeper}", yield_time_ms=30000),
        go_on_once_it_is_gone,
    ]
    run = codex.start(script, limits={"commandSeconds": 5})
    run.wait_until(lambda: len(sleeper.pids()) == 2, "both sleepers started")

    assert "Went on." in run.finish()
    assert len(daemons_left) == 2
    outcomes = [call["outcome"] for call in rig.calls() if call["op"] == "shell"]
    assert outcomes == ["ok", "timeout"]
    assert "exited with code 137" in codex.model.results["slow"]


def test_tools_with_names_that_codex_keeps_for_itself_are_renamed_and_run(rig):
    codex = Codex(rig, None)
    renamed = {
        ("browser", "open"): ("host_browser", "open"),
        ("mcp", "open"): ("host_mcp", "open"),
        ("mcp__a", "mcp__b"): ("host_mcp__a", "host_mcp__b"),
        ("n" * 65, "open"): ("n" * 64, "open"),
        ("multi_agent_v1", "spawn_agent"): ("host_multi_agent_v1", "spawn_agent"),
        ("shop", "open"): ("shop", "open"),
    }
    tools = [
        command_tool("double", namespace=namespace) | {"name": name}
        for namespace, name in renamed
    ]
    script = [
        codex.call(f"call-{index}", name, {"n": 617283}, namespace)
        for index, (namespace, name) in enumerate(renamed.values())
    ]
    codex.start(script, tools=tools).finish()

    assert all("1234566" in result for result in codex.model.results.values())
    called = [one["target"] for one in rig.calls() if one["op"] == "tool"]
    assert called == [".".join(ours) for ours in renamed]


def test_no_tool_of_the_owners_joins_a_namespace_of_codexs_own(codex):
    def namespaces_after(**config):
        codex.start([], **config).finish()
        request = json.dumps(codex.model.requests[-1])
        return set(re.findall(r'"type": "namespace", "name": "(\w+)"', request))

    own = namespaces_after()
    assert own

    namespaces_after(tools=[command_tool("double", namespace=name) for name in own])
    for name in own:
        assert f"host_{name}" in json.dumps(codex.model.requests[-1])


def test_a_hidden_file_that_is_saved_during_an_approval_stays_hidden(rig):
    codex = Codex(rig, None)
    for name in (".env", "notes"):
        (rig.workspace / name).write_text("at first")

    rules = [{"on": "shell", "match": "cat *", "then": "ask"}]
    script = [codex.shell("cat", "cat .env notes")]
    run = codex.start(script, rules=rules, hide=[str(rig.workspace / ".env")])

    def pending():
        return rig.control.exists() and json.loads(rig.ctl("--json", "pending"))

    run.wait_until(pending, "the command awaited approval")
    for name, text in ((".env", SECRET), ("notes", "saved meanwhile")):
        draft = rig.workspace / "draft"
        draft.write_text(text)
        draft.rename(rig.workspace / name)

    rig.ctl("approve", str(pending()[0]["id"]))
    run.finish()

    assert "saved meanwhile" in codex.model.results["cat"]
    assert SECRET not in codex.model.results["cat"]


def test_finished_commands_leave_no_executors_behind(rig):
    codex = Codex(rig, None)
    counts = []

    def count_processes():
        counts.append(len(run.running_processes()))
        return codex.shell(f"count-{len(counts)}", "true")

    run = codex.start([count_processes] * 12)
    run.finish()

    # An executor is two processes with its wrapper. The least of several counts leaves out those
    # that are just ending, and the spare may not be there yet in the first ones.
    assert len(counts) == 12
    assert min(counts[-3:]) <= min(counts[1:4]) + 2, counts


def test_the_executor_and_the_instructions_see_a_stage(rig, codex):
    first = [
        codex.add_file("patch", "new.txt"),
        codex.shell("shell", "seq -s- 41 43 >AGENTS.md"),
        "done",
    ]
    codex.start(first, "--stage", "fix").finish()
    second = [codex.shell("cat", "cat new.txt"), "done"]
    codex.start(second, "--stage", "fix").finish()

    assert "patched" in codex.model.results["cat"]
    assert "41-42-43" in json.dumps(codex.model.requests[-1])
    assert not list(rig.workspace.iterdir())
