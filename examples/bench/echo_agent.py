"""An ACP agent that answers at once. A prompt is the number of bytes to answer with."""

import json
import sys


def send(**message: object) -> None:
    print(json.dumps(message), flush=True)


for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": 1, "sessionId": "s"}

    if request["method"] == "session/prompt":
        text = "x" * int(request["params"]["prompt"][0]["text"])
        update = {"sessionUpdate": "agent_message_chunk", "content": {"text": text}}
        send(method="session/update", params={"sessionId": "s", "update": update})
        result = {"stopReason": "end_turn"}

    send(id=request["id"], result=result)
