//! How a job ended, for programs and for people.

/// A job's status as a shell reports it: 128 + N for signal N.
pub(crate) fn exit_code(status: i32) -> i32 {
    if status < 0 { 128 - status } else { status }
}

/// How a program ended, with its last words.
pub(crate) fn describe_exit(status: i32, stderr: &str) -> String {
    let how = if status < 0 {
        format!("it was killed by signal {}", -status)
    } else {
        format!("it exited with {status}")
    };
    let stderr = stderr.trim();
    match (stderr.len().saturating_sub(2000)..stderr.len()).find_map(|from| stderr.get(from..)) {
        Some(last_words) => format!("{how}: {last_words}"),
        None => how,
    }
}
