//! Who hears `Host::interrupt`: the agents and the owner's commands that are running.

use crate::sys::lock;
use std::sync::{Arc, Mutex, Weak};

type Hear = Mutex<dyn FnMut(i32) + Send>;

#[derive(Default)]
pub(super) struct Interrupts(Mutex<Vec<Weak<Hear>>>);

/// Its closure hears interrupts until this is dropped.
#[must_use]
pub(crate) struct OnInterrupt {
    _hear: Arc<Hear>,
}

impl Interrupts {
    pub(super) fn listen(&self, hear: impl FnMut(i32) + Send + 'static) -> OnInterrupt {
        let hear: Arc<Hear> = Arc::new(Mutex::new(hear));

        let mut listeners = lock(&self.0);
        listeners.retain(|listener| listener.strong_count() > 0);
        listeners.push(Arc::downgrade(&hear));
        OnInterrupt { _hear: hear }
    }

    /// Returns whether anyone has heard it. It is not kept for those who come later.
    pub(super) fn send(&self, signal: i32) -> bool {
        let mut was_heard = false;
        for listener in lock(&self.0).iter().filter_map(Weak::upgrade) {
            lock(&listener)(signal);
            was_heard = true;
        }
        was_heard
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signal_reaches_all_who_listen_at_that_moment_and_no_others() {
        let interrupts = Interrupts::default();
        let (sender, heard) = crossbeam_channel::unbounded();
        let listen = |name: &'static str| {
            let sender = sender.clone();
            interrupts.listen(move |signal| sender.send((name, signal)).unwrap())
        };
        assert!(!interrupts.send(1));

        let first = listen("first");
        let second = listen("second");
        assert!(interrupts.send(2));
        drop(first);
        assert!(interrupts.send(15));
        drop(second);
        assert!(!interrupts.send(3));

        let heard: Vec<_> = heard.try_iter().collect();
        assert_eq!(heard, [("first", 2), ("second", 2), ("second", 15)]);
    }
}
