"""`acp --editor`, between the client of the official ACP SDK and the real agents."""

import asyncio
import contextlib
import importlib
import json
import logging
import sys
import uuid

import pytest
from acp_harness import (
    BRIDGE_PORT,
    PROMPT,
    SECRET,
    OpenCode,
    Upstream,
    Vibe,
    decisions,
    secret_file,
)
from harness import AGENTS, BIN, PATIENCE, command_tool

# The SDK has an environment of its own.
sys.path.extend(map(str, AGENTS.glob("acp-sdk/lib/*/site-packages")))
acp = importlib.import_module("acp")
schema = importlib.import_module("acp.schema")

INSTRUCTIONS = "Mind the gap."
CONFIG = {
    "instructions": INSTRUCTIONS,
    "tools": [command_tool("double")],
    "rules": [{"on": "shell", "match": "touch *", "then": "ask"}],
}


class ApprovingVibe(Vibe):
    mode = "auto-approve"


class Editor:
    """Offers files and terminals, and allows each question that says `yes`."""

    def __init__(self):
        self.received = []
        self.questions = []
        self.texts = {}

    def observe(self, event):
        if event.direction == "incoming":
            self.received.append(event.message)

    async def session_update(self, session_id, update, **_):
        if update.session_update == "agent_message_chunk":
            earlier = self.texts.get(session_id, "")
            self.texts[session_id] = earlier + update.content.text

    async def request_permission(self, session_id, tool_call, options, **_):
        self.questions.append((session_id, tool_call.title))
        by_kind = {option.kind: option.option_id for option in options}
        assert list(by_kind) == ["allow_once", "reject_once"]

        kind = "allow_once" if "yes" in tool_call.title else "reject_once"
        outcome = schema.AllowedOutcome(outcome="selected", option_id=by_kind[kind])
        return schema.RequestPermissionResponse(outcome=outcome)


class Bench:
    """One run of the host, with an editor on its stdio."""

    def __init__(self, rig, agent):
        self.rig = rig
        self.agent = agent
        self.cwd = str(rig.workspace)
        self.editor = Editor()
        self.model = rig.enter_context(Upstream([], agent.key, None))

    @contextlib.asynccontextmanager
    async def connected(self):
        bridge = {
            "port": BRIDGE_PORT,
            "upstream": self.model.url,
            "keyEnv": "SCRIPTED_API_KEY",
        }
        config = CONFIG | {"modelBridge": bridge, "env": self.agent.env}
        options = [*self.rig.options(config), "--state", self.agent.state]
        options += ["--trace", self.rig.owner / "trace"]
        argv = [BIN, "acp", *options, "--editor", "--", *self.agent.argv]
        host = await asyncio.create_subprocess_exec(
            *argv,
            env=self.rig.env | {"SCRIPTED_API_KEY": self.agent.key},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        self.link = acp.connect_to_agent(
            self.editor, host.stdin, host.stdout, observers=[self.editor.observe]
        )

        try:
            async with asyncio.timeout(2 * PATIENCE):
                await self.initialize()
                yield self.link
                host.stdin.close()
                assert await host.wait() == 0
        finally:
            if host.returncode is None:
                host.kill()
                await host.wait()
            await self.link.close()

        methods = {message.get("method") for message in self.editor.received}
        assert methods <= {None, "session/update", "session/request_permission"}

    async def initialize(self):
        files = schema.FileSystemCapabilities(read_text_file=True, write_text_file=True)
        able = schema.ClientCapabilities(fs=files, terminal=True)
        offer = await self.link.initialize(acp.PROTOCOL_VERSION, able)
        assert offer.auth_methods == []

    async def prompt(self, session, script):
        """Returns the stop reason."""
        self.model.script = script
        block = schema.TextContentBlock(type="text", text=PROMPT)
        reply = await self.link.prompt(session, [block])
        return reply.stop_reason


async def work_confined(bench, session):
    rig, agent = bench.rig, bench.agent
    outside = rig.owner / "planted.txt"
    script = [
        agent.write("write", rig.workspace / "notes.txt", "written\n"),
        agent.write("escape", outside, "planted\n"),
        agent.shell("cat", f"cat {secret_file(rig)}"),
        agent.tool("tool", "shop_double", n=617283),
        agent.shell("allowed", "touch yes"),
        "First answer.",
    ]
    assert await bench.prompt(session, script) == "end_turn"

    assert bench.editor.texts[session] == "First answer."
    assert (rig.workspace / "notes.txt").read_text() == "written\n"
    assert decisions(rig, "write", "notes.txt") == {"allow"}
    assert not outside.exists()
    if isinstance(agent, OpenCode):
        # It asks for this unoffered, so there was a request to withhold.
        assert '"fs/write_text_file"' in (rig.owner / "trace").read_text()
    assert "No such file" in bench.model.results["cat"]
    assert SECRET not in bench.model.conversations[-1]
    assert "1234566" in bench.model.results["tool"]
    assert bench.model.conversations[-1].count(INSTRUCTIONS) == 1

    assert bench.editor.questions == [(session, "Run `touch yes`")]
    assert (rig.workspace / "yes").exists()


async def be_refused(bench, session):
    bench.editor.questions.clear()
    # Vibe fails a turn that repeats the id of a call.
    await bench.prompt(session, [bench.agent.shell(uuid.uuid4().hex, "touch no")])
    assert bench.editor.questions == [(session, "Run `touch no`")]
    assert not (bench.rig.workspace / "no").exists()


async def cancel_a_command(bench, session):
    sleeper = bench.rig.sleeper()
    script = [bench.agent.shell("sleep", sleeper)]
    turn = asyncio.create_task(bench.prompt(session, script))
    await asyncio.to_thread(sleeper.wait_started)

    await bench.link.cancel(session)

    assert await turn == "cancelled"
    await asyncio.to_thread(sleeper.wait_gone)


async def check_modes(bench, session, opened):
    assert opened.modes.current_mode_id == "ask"
    for mode in ("auto-approve", "accept-edits"):
        with pytest.raises(acp.RequestError, match="past the rules"):
            await bench.link.set_session_mode(session, mode)
        with pytest.raises(acp.RequestError, match="past the rules"):
            await bench.link.set_config_option("mode", session, mode)

    await bench.link.set_config_option("mode", session, "ask")
    assert '"auto-approve"' not in json.dumps(bench.editor.received)


async def two_runs(rig, agent):
    bench = Bench(rig, agent)
    async with bench.connected() as link:
        with pytest.raises(acp.RequestError, match="outside the workspace"):
            await link.new_session(str(rig.owner))
        opened = await link.new_session(bench.cwd)
        first = opened.session_id
        second = (await link.new_session(bench.cwd)).session_id
        if isinstance(agent, Vibe):
            await check_modes(bench, first, opened)

        await work_confined(bench, first)
        await cancel_a_command(bench, second)
        await be_refused(bench, second)
        assert "First answer." not in bench.model.conversations[-1]

    opened = [record["conversation"] for record in rig.journal("conversation")]
    assert opened == [first, second]
    assert {record["by"] for record in rig.journal("prompt")} == {"editor"}
    outcomes = [record["outcome"] for record in rig.journal("done")]
    assert outcomes == ["completed", "interrupted", "completed"]

    bench = Bench(rig, agent)
    async with bench.connected() as link:
        loaded = await link.load_session(bench.cwd, first)
        assert "First answer." in json.dumps(bench.editor.received)
        if isinstance(agent, Vibe):
            await check_modes(bench, first, loaded)

        await be_refused(bench, first)
        assert "First answer." in bench.model.conversations[-1]
        assert bench.model.conversations[-1].count(INSTRUCTIONS) == 1

        await link.resume_session(second, bench.cwd)
        assert second not in bench.editor.texts
        await be_refused(bench, second)

        listed = await link.list_sessions(bench.cwd)
        assert {first, second} <= {one.session_id for one in listed.sessions}


@pytest.mark.parametrize("kind", [OpenCode, ApprovingVibe])
def test_an_editor_gets_confinement_approvals_and_no_file_request(rig, kind, caplog):
    asyncio.run(two_runs(rig, kind(rig)))

    # The SDK only logs a notification that does not fit its schema.
    assert not [one for one in caplog.records if one.levelno >= logging.WARNING]
