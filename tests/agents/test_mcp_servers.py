"""Real MCP servers, named in `mcpServers`, become the agent's tools."""

import json
import re
import shutil
import sys

from harness import AGENTS, FIXTURES, call, processes, program, wait_for

STOCK = {
    "command": sys.executable,
    "args": ["-I", str(FIXTURES / "mcp_server.py")],
    "env": {"SHOP": "corner"},
}
EVERYTHING = {
    "command": shutil.which("node"),
    "args": [str(AGENTS / "npm/node_modules/.bin/mcp-server-everything"), "stdio"],
}
NAILS = {"item": "nails", "count": 3, "shop": "corner"}


def output(server, name, /, **arguments):
    result = server.tool(name, **arguments)
    assert not result.get("error"), result
    return result["output"]


def test_tools_get_legal_names_and_every_kind_of_result_is_mapped(rig):
    servers = {"my-stock": STOCK, "everything": EVERYTHING}
    server = rig.serve(mcpServers=servers)

    tools = {f"{t['namespace']}.{t['name']}": t for t in server.handshake["tools"]}
    assert all(re.fullmatch(r"\w+\.\w+", name, re.ASCII) for name in tools)
    count = tools["my_stock.count_stock"]
    assert count["description"] == "Counts an item."
    assert count["inputSchema"]["required"] == ["item"]
    assert count.get("modelAccess", "programmatic") == "programmatic"

    assert output(server, "my_stock.count_stock", item="nails") == NAILS
    assert output(server, "my_stock.lines") == "first é\nsecond"
    assert "out of stock" in server.tool("my_stock.refuse")["error"]["message"]
    assert "item" in server.tool("my_stock.count_stock")["error"]["message"]

    large = "é" * 500_000
    assert output(server, "everything.echo", message=large) == f"Echo: {large}"
    weather = output(server, "everything.get_structured_content", location="Chicago")
    assert weather.keys() == {"temperature", "conditions", "humidity"}
    image = output(server, "everything.get_tiny_image")
    assert re.fullmatch(r".+\n\[image: image/png, \d+ bytes\]\n.+", image)


def test_one_server_takes_calls_at_once_and_is_told_of_a_hang_up(rig):
    server = rig.serve(mcpServers={"stock": STOCK})
    first = output(server, "stock.pid")

    calls = [server.start_tool("stock.meet", me=n, of=8) for n in range(8)]
    assert [one.result()["output"]["result"] for one in calls] == list(range(8))

    began = rig.root / "began"
    cancelled = rig.root / "cancelled"
    hanging = server.start_tool(
        "stock.hang", began=str(began), cancelled=str(cancelled)
    )
    wait_for(began.exists, "the tool to begin")
    assert not cancelled.exists()

    hanging.connection.close()
    wait_for(cancelled.exists, "the tool to be cancelled")
    assert output(server, "stock.pid") == first


def test_a_server_that_dies_is_restarted_and_shutdown_ends_its_children(rig):
    # The extra argument tells this test's server from any other.
    stock = STOCK | {"args": [*STOCK["args"], str(rig.root)]}
    server = rig.serve(mcpServers={"stock": stock})
    first = output(server, "stock.pid")

    assert "exited with 1" in server.tool("stock.die")["error"]["message"]
    second = wait_for(lambda: server.tool("stock.pid").get("output"), "the restart")
    assert second != first

    child = rig.sleeper()
    output(server, "stock.detach", argv=child.argv)
    child.wait_started()
    assert processes(lambda argv: argv[1:] == stock["args"])

    assert server.stop() == 0
    assert not processes(lambda argv: argv[1:] == stock["args"])
    assert not child.pids()


def test_vibe_calls_mcp_tools_directly_and_from_code(rig):
    script = [
        call("direct", "count_stock", item="nails"),
        call("refused", "refuse"),
        program("code", "return {sum: await tools.everything.get_sum({a: 40, b: 2})};"),
    ]
    servers = {"stock": STOCK | {"modelAccess": "direct"}, "everything": EVERYTHING}
    results = rig.run(script, mcpServers=servers).finish()

    assert json.loads(results["direct"]) == NAILS
    error = json.loads(results["refused"])["result"]["error"]
    assert "out of stock" in error["message"]
    assert "42" in json.loads(results["code"])["sum"]
    assert [c["target"] for c in rig.calls() if c["op"] == "tool"] == [
        "stock.count_stock",
        "stock.refuse",
        "everything.get_sum",
    ]
