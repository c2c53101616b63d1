//! A spare interpreter that has loaded Vibe's helper ahead of the call that it will serve.

use super::recognise::Helper;
use crate::call::Standby;
use crate::shell::quote;

/// A spare that nobody has used for this long ends by itself.
const QUIET_SECONDS: u64 = 30;

/// How a spare would serve the helper call in `command`. Nobody waits for a poll, so it gets none.
pub(super) fn standby(helper: &Helper, command: &str, python: &str) -> Option<Standby> {
    if helper.is_poll() {
        return None;
    }
    let script = spare_script(&helper.script, QUIET_SECONDS);
    Some(Standby {
        instead_of: command.into(),
        cwd: "/".into(),
        key: helper.digest.clone(),
        command: [python, "-I", "-c", &script, &helper.digest]
            .map(quote)
            .join(" "),
        input: (helper.arguments.join("\0") + "\0").into_bytes(),
    })
}

/// The script of a spare interpreter: Vibe's own, behind a prelude on its empty first line, so that
/// even a traceback is the same. The helper is checked and loaded, and then `sys.argv[2:]` blocks.
/// On stdin, a socket, the spare says that it is ready, reads its arguments, and says that it has them.
fn spare_script(script: &str, patience_seconds: u64) -> String {
    let prelude = format!(
        "# agent-socket-spare
import gc, os, select, sys
class Arguments(list):
    def __getitem__(self, at):
        if type(at) is slice:
            gc.freeze()
            os.write(0, b'r')
            if not select.select([0], [], [], {patience_seconds})[0]:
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
    );
    format!("exec(\"{}\", {{}}){script}", prelude.replace('\n', "\\n"))
}
