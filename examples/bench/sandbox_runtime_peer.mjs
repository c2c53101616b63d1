// The library of sandbox-runtime behind Vibe's protocol, as a benchmark peer.
//
// It does what that library's README shows: initialize once, then wrap and spawn each command.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";

const string = { type: "string" };
const options = { library: string, settings: string, socket: string, workspace: string };
const { values: args } = parseArgs({ options });

const { SandboxManager } = await import(args.library);
await SandboxManager.initialize(JSON.parse(readFileSync(args.settings, "utf8")));

async function execute({ command, cwd }) {
  const wrapped = await SandboxManager.wrapWithSandbox(command);
  const child = spawn(wrapped, { shell: true, cwd, stdio: ["ignore", "pipe", "pipe"] });

  const ends = [once(child, "exit"), text(child.stdout), text(child.stderr)];
  const [[exitCode], stdout, stderr] = await Promise.all(ends);
  SandboxManager.cleanupAfterCommand();
  return { exitCode, stdout, stderr };
}

async function resultOf({ method, params }) {
  if (method === "agent/initialize") {
    return { protocolVersion: 2, workspace: args.workspace };
  }
  if (method === "sandbox/execute") {
    return execute(params);
  }
  throw new Error(`unknown method: ${method}`);
}

function serve(connection) {
  createInterface({ input: connection }).once("line", async (line) => {
    const request = JSON.parse(line);
    const reply = { jsonrpc: "2.0", id: request.id, result: await resultOf(request) };
    connection.end(`${JSON.stringify(reply)}\n`);
  });
}

createServer(serve).listen(args.socket);

// The end of stdin is the sign to stop. A kill would leave the library's `socat` running.
await text(process.stdin);
await SandboxManager.reset();
process.exit(0);
