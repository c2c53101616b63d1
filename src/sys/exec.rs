//! Running a program, in a new process or in place of this one.

use super::ffi::c_string;
use super::pid::Pid;
use libc::{STDERR_FILENO, STDIN_FILENO, STDOUT_FILENO};
use std::ffi::{CString, OsString};
use std::io;
use std::mem;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;
use std::ptr::null_mut;

/// Starts a program in a new session, with `stdin` and no output.
///
/// Unlike a fork it does not copy our memory, so its cost does not grow with the embedding process.
pub(crate) fn spawn(
    program: &Path,
    argv: &[OsString],
    env: &[OsString],
    stdin: BorrowedFd,
) -> io::Result<Pid> {
    let program = c_string(program)?;
    let argv = c_strings(argv)?;
    let env = c_strings(env)?;

    // SAFETY: all zeroes is valid for both structures. They are initialised before use and
    // destroyed once. The strings and the null-terminated lists of them outlive the call.
    unsafe {
        let mut actions = mem::zeroed();
        let mut attributes = mem::zeroed();
        libc::posix_spawn_file_actions_init(&mut actions);
        libc::posix_spawnattr_init(&mut attributes);

        let mut pid = 0;
        let mut spawned = describe_child(&mut actions, &mut attributes, stdin);
        if spawned.is_ok() {
            spawned = check_error_number(libc::posix_spawn(
                &mut pid,
                program.as_ptr(),
                &actions,
                &attributes,
                pointers(&argv).as_ptr(),
                pointers(&env).as_ptr(),
            ));
        }

        libc::posix_spawn_file_actions_destroy(&mut actions);
        libc::posix_spawnattr_destroy(&mut attributes);
        spawned?;
        Ok(pid)
    }
}

/// Asks for a new session, for `stdin`, and for `/dev/null` as stdout and stderr.
///
/// # Safety
/// Both structures are initialised.
unsafe fn describe_child(
    actions: &mut libc::posix_spawn_file_actions_t,
    attributes: &mut libc::posix_spawnattr_t,
    stdin: BorrowedFd,
) -> io::Result<()> {
    let null = c"/dev/null".as_ptr();
    // SAFETY: the caller's promise, and `null` is a C string that lives for ever.
    let results = unsafe {
        [
            libc::posix_spawnattr_setflags(attributes, libc::POSIX_SPAWN_SETSID as _),
            libc::posix_spawn_file_actions_adddup2(actions, stdin.as_raw_fd(), STDIN_FILENO),
            libc::posix_spawn_file_actions_addopen(actions, STDOUT_FILENO, null, libc::O_RDWR, 0),
            libc::posix_spawn_file_actions_adddup2(actions, STDOUT_FILENO, STDERR_FILENO),
        ]
    };

    for result in results {
        check_error_number(result)?;
    }
    Ok(())
}

/// The `posix_spawn` family returns its error, and leaves `errno` alone.
fn check_error_number(number: libc::c_int) -> io::Result<()> {
    if number != 0 {
        return Err(io::Error::from_raw_os_error(number));
    }
    Ok(())
}

/// Replaces this process with the program at the path `argv[0]`. Returns only on failure.
pub(crate) fn replace_process(argv: &[OsString], env: &[OsString]) -> io::Error {
    let Ok(argv) = c_strings(argv) else {
        return io::ErrorKind::InvalidInput.into();
    };
    let Ok(env) = c_strings(env) else {
        return io::ErrorKind::InvalidInput.into();
    };
    let Some(program) = argv.first() else {
        return io::ErrorKind::InvalidInput.into();
    };

    let argv_list = pointers(&argv);
    let env_list = pointers(&env);
    // SAFETY: the strings and the null-terminated lists of them outlive the call.
    unsafe {
        libc::execve(
            program.as_ptr(),
            argv_list.as_ptr().cast(),
            env_list.as_ptr().cast(),
        )
    };
    io::Error::last_os_error()
}

fn c_strings(words: &[OsString]) -> io::Result<Vec<CString>> {
    words.iter().map(c_string).collect()
}

/// The null-terminated list that C expects. It is valid for as long as `strings` is.
fn pointers(strings: &[CString]) -> Vec<*mut libc::c_char> {
    let mut list = Vec::with_capacity(strings.len() + 1);
    for string in strings {
        list.push(string.as_ptr().cast_mut());
    }
    list.push(null_mut());
    list
}
