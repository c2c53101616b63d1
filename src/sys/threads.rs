//! Threads and locks that do not panic.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{Builder, JoinHandle};

/// Locks a mutex. No user code runs under our locks, so poison carries no information.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a named thread, and discards what `body` returns.
///
/// Unlike with `thread::spawn`, running out of threads is an error and not a panic.
pub(crate) fn thread<T>(
    name: &str,
    body: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    // Boxed, so that the binary has one copy of the machinery.
    let body: Box<dyn FnOnce() + Send> = Box::new(|| {
        body();
    });
    Builder::new().name(name.into()).spawn(body)
}
