"""Prints the command lines that Vibe would send, made by Vibe's own code.

It runs in Vibe's Python. `vibe_helper.rs` gives the arguments and reads the JSON.
"""

import argparse
import importlib
import json

# By name, because the type checker does not have Vibe's packages.
sandbox = importlib.import_module("mistralai_vibe_local_harness.vibe._sandbox")
helper = importlib.import_module("mistralai_vibe_local_harness.vibe._sandbox_helper")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("python", "workspace", "old_word", "new_word", "new_text"):
        parser.add_argument(name)
    parser.add_argument("files", nargs="+")
    args = parser.parse_args()

    def line(operation: str, **request: object) -> str:
        payload = helper.encode_request(request)
        words = [operation, "--request-base64", payload]
        return str(sandbox.helper_command(args.python, *words))

    def file_line(tool: str, **arguments: object) -> str:
        policy = {
            "cwd": args.workspace,
            "roots": [args.workspace],
            "roots_are_a_boundary": False,
        }
        return line("file", tool=tool, arguments=arguments, policy=policy)

    bash = line(
        "bash",
        command="true",
        timeout_seconds=120,
        cwd=args.workspace,
        shell=None,
        session_id="bench",
        login_env=True,
        timeout_advice="",
    )
    reads = []
    writes = []
    edits = []
    change = {"old_string": args.old_word, "new_string": args.new_word}
    for path in args.files:
        reads.append(file_line("read_file", path=path, offset=0, limit=None))
        writes.append(file_line("write_file", path=path, content=args.new_text))
        edits.append(file_line("edit", file_path=path, replace_all=False, **change))

    lines = {
        "install": sandbox.materialize_command(args.python),
        "bash": [bash],
        "read_file": reads,
        "write_file": writes,
        "edit": edits,
    }
    print(json.dumps(lines))


if __name__ == "__main__":
    main()
