//! Runs a line of `doctor`'s own in the sandbox.

use crate::Host;
use crate::error::{Error, Result};
use crate::process::describe_exit;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);

/// Returns its stdout, or fails with its stderr. The config's rules are for the agent, and do not
/// apply.
pub(super) fn probe(host: &Host, line: &str) -> Result<String> {
    let output = host.inspect(line).timeout(TIMEOUT).output()?;
    if output.exit_code() != 0 {
        let cause = describe_exit(output.exit_code(), output.stderr());
        return Err(Error::invalid(cause));
    }
    Ok(output.stdout().trim_end_matches('\n').into())
}
