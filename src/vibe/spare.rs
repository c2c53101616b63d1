//! A spare interpreter that has loaded Vibe's helper ahead of the call that it will serve.

use super::recognise::HelperCall;
use crate::call::Standby;
use crate::shell::quote;

/// Where Vibe runs every helper call, and so where a spare waits.
pub(super) const CWD: &str = "/";
/// A spare that nobody has used for this long ends by itself.
const QUIET_SECONDS: u64 = 30;

/// How a spare would serve `call`, which was recognised in `line`.
pub(super) fn standby(call: &HelperCall, line: &str, python: &str) -> Standby {
    let script = spare_script(&call.script);
    let words = [python, "-I", "-c", &script, &call.digest];

    // These are the words that a spare is started without.
    let mut input = Vec::new();
    for word in [&call.operation, call.delivery.option(), &call.argument] {
        input.extend_from_slice(word.as_bytes());
        input.push(0);
    }

    Standby {
        instead_of: line.into(),
        cwd: CWD.into(),
        key: call.digest.clone(),
        command: words.map(quote).join(" "),
        input,
    }
}

/// Vibe's own script, behind a prelude on its empty first line, so that even a traceback is the
/// same.
fn spare_script(script: &str) -> String {
    let one_line = prelude().replace('\n', "\\n");
    format!("exec(\"{one_line}\", {{}});{script}")
}

/// Vibe's script checks and loads the helper, and only then takes `sys.argv[2:]`. This makes that
/// step block. On stdin, a socket, the spare says that it is ready (`r`), reads its arguments, and
/// says that it has taken them (`t`).
///
/// The text goes into a Python string, so it has no double quote and its backslash is doubled.
fn prelude() -> String {
    format!(
        "# agent-socket-spare
import gc, os, select, sys
class Arguments(list):
    def __getitem__(self, at):
        if type(at) is slice:
            gc.freeze()
            os.write(0, b'r')
            if not select.select([0], [], [], {QUIET_SECONDS})[0]:
                os._exit(0)
            words = b''.join(iter(lambda: os.read(0, 65536), b'')).split(b'\\\\0')
            if len(words) != 4:
                os._exit(0)
            sys.argv = [*self, *map(os.fsdecode, words[:3])]
            os.write(0, b't')
            empty = os.open(os.devnull, os.O_RDWR)
            os.dup2(empty, 0)
            os.close(empty)
            return sys.argv[at]
        return list.__getitem__(self, at)
sys.argv = Arguments(sys.argv)"
    )
}
