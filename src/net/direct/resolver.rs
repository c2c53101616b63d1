//! Answers commands' look-ups from the allow list alone.
//!
//! It never asks anybody else, because a name can carry data out. The host looks an allowed name up
//! only when a client connects.

use super::addresses::Addresses;
use super::dns::{Answer, Query};
use super::listeners::Listeners;
use crate::error::Result;
use crate::net::allow_list::AllowList;
use crate::net::endpoint::{Endpoint, LOCALHOST};
use crate::net::inside::Inside;
use crate::net::judge::Judge;
use crate::sys::fd::{self, Event, Watch};
use std::io;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::Arc;

/// The rest of a longer datagram is lost. A question always ends before that.
const MAX_QUERY_BYTES: usize = 512;
/// These ask for the name of an address, as servers and ssh do by the way. No entry could help.
const REVERSE_DOMAINS: [&str; 2] = [".in-addr.arpa", ".ip6.arpa"];

pub(super) struct Resolver {
    judge: Arc<Judge>,
    sandbox: Inside,
    listeners: Listeners,
    addresses: Addresses,
    /// One look-up is several queries in a row, and should be reported once.
    last_refused: Option<String>,
}

/// Whether the resolver leads this name out of the sandbox.
pub(crate) fn gives_address_to(list: &AllowList, name: &str) -> bool {
    !places_of(list, name).is_empty()
}

/// The name with each port on which the list allows it.
fn places_of(list: &AllowList, name: &str) -> Vec<Endpoint> {
    let mut places = Vec::new();
    for entry in list.entries() {
        if let Some(place) = Endpoint::parse(&format!("{name}:{}", entry.port()))
            && !place.is_localhost()
            && !place.is_address()
            && list.allows(&place)
            && !places.contains(&place)
        {
            places.push(place);
        }
    }
    places
}

impl Resolver {
    pub(super) fn new(judge: Arc<Judge>, sandbox: Inside, listeners: Listeners) -> Self {
        Self {
            judge,
            sandbox,
            listeners,
            addresses: Addresses::new(),
            last_refused: None,
        }
    }

    /// Returns once `stop` is set. The socket must not block.
    pub(super) fn serve(mut self, socket: &UdpSocket, stop: &Event) -> io::Result<()> {
        let mut packet = [0; MAX_QUERY_BYTES];
        loop {
            let mut watches = [Watch::read(stop), Watch::read(socket)];
            fd::poll(&mut watches, None)?;
            let [stop, _socket] = watches;
            if stop.ready() {
                return Ok(());
            }

            // As with any datagram that is lost, the client asks again.
            if let Ok((length, client)) = socket.recv_from(&mut packet)
                && let Some(query) = Query::parse(&packet[..length])
            {
                let answer = self.answer(&query.name);
                let _ = socket.send_to(&query.reply(answer), client);
            }
        }
    }

    fn answer(&mut self, name: &str) -> Answer {
        let places = places_of(self.judge.allow_list(), name);
        if !places.is_empty() {
            self.last_refused = None;
            return self.open(name, places);
        }

        // RFC 6761 keeps these for the asker's own machine.
        if name == LOCALHOST || name.ends_with(".localhost") {
            return Answer::Address(Ipv4Addr::LOCALHOST);
        }

        let is_reverse = REVERSE_DOMAINS.iter().any(|domain| name.ends_with(domain));
        let is_repeat = self.last_refused.as_deref() == Some(name);
        if !is_reverse && !is_repeat && !name.is_empty() {
            self.judge.refuse_look_up(name);
            self.last_refused = Some(name.into());
        }
        Answer::NoSuchName
    }

    /// Listens only now, because from now on no command can have one of these ports on 0.0.0.0.
    fn open(&mut self, name: &str, places: Vec<Endpoint>) -> Answer {
        if !self.judge.allow_list().has_host(name) {
            for forgotten in self.addresses.make_room_for(name, places.len()) {
                self.listeners.close_all_of(&forgotten);
            }
        }
        let Some(address) = self.addresses.of(name) else {
            return Answer::Failure;
        };

        // A port that a command holds must not cost the name its others. Each look-up tries again.
        let mut answer = Answer::Failure;
        for place in places {
            match self.listen(address, &place) {
                Ok(()) => answer = Answer::Address(address),
                Err(error) => self.judge.report_no_listener(&place, &error),
            }
        }
        answer
    }

    fn listen(&self, address: Ipv4Addr, place: &Endpoint) -> Result<()> {
        if !self.listeners.has(place) {
            let listener = self.sandbox.listen((address, place.port()))?;
            self.listeners.add(listener, place.clone())?;
        }
        Ok(())
    }
}
