//! Carries bytes both ways between two connections.

use crate::call::after;
use crate::stream::Timed;
use crate::sys::{self, fd::Event};
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::Duration;

/// One direction may be silent this long.
const IDLE_TIME: Duration = Duration::from_secs(3600);
const BUFFER_BYTES: usize = 32 << 10;

/// Returns when both directions have ended.
pub(super) fn relay(client: &TcpStream, upstream: &TcpStream, stop: &Arc<Event>) -> io::Result<()> {
    let outward = {
        let client = client.try_clone()?;
        let upstream = upstream.try_clone()?;
        let stop = Arc::clone(stop);
        sys::thread("proxy", move || relay_one_way(&client, &upstream, &stop))?
    };

    relay_one_way(upstream, client, stop);
    let _ = outward.join();
    Ok(())
}

fn relay_one_way(from: &TcpStream, to: &TcpStream, stop: &Event) {
    // The sender has already chosen when to send, so gathering bytes again would only add delay.
    let _ = to.set_nodelay(true);

    if copy(from, to, stop).is_ok() {
        // A clean end is passed on. An answer may still come the other way.
        let _ = to.shutdown(Shutdown::Write);
    } else {
        // A fault ends both directions.
        let _ = from.shutdown(Shutdown::Both);
        let _ = to.shutdown(Shutdown::Both);
    }
}

fn copy(from: &TcpStream, to: &TcpStream, stop: &Event) -> io::Result<()> {
    let mut buffer = [0; BUFFER_BYTES];
    loop {
        let mut reader = Timed::new(from, after(IDLE_TIME)).until(stop);
        let count = reader.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }

        let mut writer = Timed::new(to, after(IDLE_TIME)).until(stop);
        writer.write_all(&buffer[..count])?;
    }
}
