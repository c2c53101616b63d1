//! Commands of our own, which meet no rule and leave no record.

use super::back_end::Sandbox;
use crate::call::Call;
use crate::error::{Error, Result};
use crate::process::describe_exit;
use crate::stream::Capture;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(60);
const MAX_OUTPUT: usize = 4096;

/// Runs a line of our own making, as confined as any other. Returns its stdout, or fails with its
/// stderr.
pub(super) fn run_ungated(sandbox: &dyn Sandbox, command: &str) -> Result<String> {
    run_ungated_in(sandbox, command, &Call::within(TIMEOUT))
}

/// The same, with the caller's deadline.
pub(super) fn run_ungated_in(sandbox: &dyn Sandbox, command: &str, call: &Call) -> Result<String> {
    let mut stdout = Capture::new(MAX_OUTPUT);
    run_ungated_into(sandbox, command, call, &mut stdout)?;
    Ok(stdout.into_text().trim_end_matches('\n').into())
}

/// The same, for output that is long or is no text.
pub(super) fn run_ungated_into(
    sandbox: &dyn Sandbox,
    command: &str,
    call: &Call,
    stdout: &mut dyn Write,
) -> Result<()> {
    let mut stderr = Capture::new(MAX_OUTPUT);

    let code = sandbox.execute(command, Path::new("/"), call, stdout, &mut stderr)?;
    if code != 0 {
        return Err(Error::invalid(describe_exit(code, &stderr.into_text())));
    }
    Ok(())
}
