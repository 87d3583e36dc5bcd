//! Listening, dialling and authenticating. Nothing on a connection is acted on until its greeting has the right secret.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::mem::MaybeUninit;
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{Timespec, epoll};
use socket2::{Domain, Socket, TcpKeepalive, Type};

use super::card::{Card, ListenAddress};
use super::interface::{self, Port};
use crate::bootstrap::{Name, Rank};
use crate::config::{PortRange, Settings};
use crate::error::{Context, Result};
use crate::os;
use crate::transport::address::AddressBook;

/// The length of a greeting: the listener's secret, the caller's name, and 1 for a wake-up connection or 0 for data.
const GREETING: usize = 16 + 8 + 8;
/// The most connections that may wait to authenticate, besides two for each peer.
const MAX_UNAUTHENTICATED: usize = 128;
/// The most addresses that a rank listens on.
const MAX_PORTS: usize = 16;
/// The key under which the listener's sockets are watched.
pub const LISTENER: u64 = u64::MAX;
/// The key of the timer.
pub const TICK: u64 = LISTENER - 1;
/// The key of the epoll set that watches full sockets.
pub const ROOM: u64 = LISTENER - 2;
/// The key of the descriptor that announces failed links.
pub const FAILURES: u64 = LISTENER - 3;
/// The first key of a dial. A lower key is the number of a connection.
pub const DIALS: u64 = 1 << 32;
/// The longest pause between keepalive probes that the kernel accepts.
const MAX_PAUSE: Duration = Duration::from_secs(i16::MAX as u64);

pub struct Listener {
    pub ports: Vec<Port>,
    sockets: Vec<Socket>,
    /// See [`ListenAddress::liveness`].
    liveness_sockets: Vec<Socket>,
    /// Accepted connections whose greeting has not come, each with its index in `ports`.
    unauthenticated: VecDeque<(Socket, usize)>,
    secret: u128,
    pub book: AddressBook,
    host: u64,
    /// `MPIR_CVAR_LINK_TIMEOUT`, or zero for no limit.
    pub timeout: Duration,
    /// The progress thread's wake-up descriptor: an epoll set of the listening sockets, the dials, the wake-up
    /// connections and the failed links.
    pub watcher: Arc<OwnedFd>,
}

/// An authenticated connection.
pub struct Admitted {
    pub socket: Socket,
    pub peer: Rank,
    /// The index of the local address in [`Listener::ports`].
    pub port: usize,
    pub is_wakeup: bool,
}

pub struct Route {
    pub port: usize,
    pub address: SocketAddr,
    pub liveness: Option<SocketAddr>,
    secret: u128,
}

impl Route {
    pub fn greeting(&self, from: Name, is_wakeup: bool) -> Vec<u8> {
        [&self.secret.to_le_bytes()[..], &from.to_le_bytes(), &u64::from(is_wakeup).to_le_bytes()].concat()
    }
}

/// The caller's name, and whether the connection is for wake-ups. `None` if the greeting is wrong.
fn caller(greeting: &[u8], secret: u128) -> Option<(Name, bool)> {
    let ([name, kind], []) = greeting.strip_prefix(&secret.to_le_bytes())?.as_chunks() else { return None };
    let (name, kind) = (Name::from_le_bytes(*name), u64::from_le_bytes(*kind));
    (kind <= 1).then_some((name, kind == 1))
}

pub fn watch(watcher: &OwnedFd, source: impl std::os::fd::AsFd, key: u64) -> io::Result<()> {
    Ok(epoll::add(watcher, source, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?)
}

impl Listener {
    pub fn open(book: AddressBook, ports: Vec<Port>, settings: &Settings) -> Result<(Self, Card)> {
        let watcher = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?);
        // The ranks of a host start their search for a port at different ones.
        let place = book.hosts.around(book.rank).partition_point(|&rank| rank < book.rank);
        let secret = os::random();
        let mut listener = Self {
            ports: Vec::new(),
            sockets: Vec::new(),
            liveness_sockets: Vec::new(),
            unauthenticated: VecDeque::new(),
            secret,
            host: os::host_identity(),
            book,
            timeout: Duration::from_secs(settings.link_timeout.into()),
            watcher,
        };
        let mut card = Card { secret, host: listener.host, addresses: Vec::new() };
        let mut failure = error!(Other, "the devices have no address");
        for port in ports.into_iter().take(MAX_PORTS) {
            // An IPv6 address may still be tentative, which is no reason to give the others up.
            let listening = listener.listen_on(&port, settings, place);
            match listening.context(format_args!("cannot listen on {} ({})", port.device, port.address)) {
                Ok(listening) => card.addresses.push(listening),
                Err(error) => {
                    failure = error;
                    continue;
                }
            }
            listener.ports.push(port);
        }
        if listener.ports.is_empty() {
            return Err(failure);
        }
        Ok((listener, card))
    }

    fn listen_on(&mut self, port: &Port, settings: &Settings, place: usize) -> io::Result<ListenAddress> {
        let address_of = |socket: &Socket| socket.local_addr().map(|it| it.as_socket().expect("an IP socket"));
        let socket = self.listen(port, settings.port_range, place)?;
        let mut listening = ListenAddress { address: address_of(&socket)?, liveness: None };
        if !settings.async_progress {
            let liveness = self.socket(port)?;
            liveness.bind(&SocketAddr::new(port.address, 0).into())?;
            listening.liveness = Some(address_of(&liveness)?.port());
            self.liveness_sockets.push(liveness);
        }
        watch(&self.watcher, &socket, LISTENER)?;
        self.sockets.push(socket);
        Ok(listening)
    }

    fn listen(&self, port: &Port, range: PortRange, place: usize) -> io::Result<Socket> {
        for number in range.ports(place) {
            let listener = self.socket(port)?;
            // The connections of an earlier job may linger on a site's few ports.
            listener.set_reuse_address(number != 0)?;
            // The kernel cuts the length of the queue down to what the host allows.
            match listener.bind(&SocketAddr::new(port.address, number).into()).and_then(|()| listener.listen(i32::MAX))
            {
                Err(error)
                    if number != 0 && matches!(error.kind(), ErrorKind::AddrInUse | ErrorKind::PermissionDenied) => {}
                listening => return listening.map(|()| listener),
            }
        }
        Err(io::Error::other(format!("no port of {range} is free (UCX_TCP_PORT_RANGE, MPIR_CVAR_CH3_PORT_RANGE)")))
    }

    /// Starts a nonblocking connect from `self.ports[port]`. The socket becomes writable when that has ended.
    pub fn call(&self, port: usize, to: SocketAddr) -> io::Result<Socket> {
        let socket = self.socket(&self.ports[port])?;
        os::bind_without_port(&socket);
        socket.bind(&SocketAddr::new(self.ports[port].address, 0).into())?;
        match socket.connect(&to.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Ok(socket),
        }
    }

    /// The interval of keepalive probes, and of checks for unacknowledged bytes.
    pub fn pause(&self) -> Duration {
        (self.timeout / 4).clamp(Duration::from_secs(1), MAX_PAUSE)
    }

    /// A socket for `port`, which never blocks. Accepted sockets inherit the options.
    fn socket(&self, port: &Port) -> io::Result<Socket> {
        let domain = Domain::for_address(SocketAddr::new(port.address, 0));
        let socket = os::out_of_the_way(|| Socket::new(domain, Type::STREAM.nonblocking(), None))?;
        if self.book.inter_job.is_none() && !self.book.hosts.is_one() {
            // Before Linux 5.7 this needs a privilege. The source address then picks the device, as routes allow.
            let _ = socket.bind_device(Some(port.device.as_bytes()));
        }
        socket.set_tcp_nodelay(true)?;
        if port.address.is_loopback() {
            // Nothing congests here, and the pacing of BBR costs a quarter of the bandwidth.
            let _ = socket.set_tcp_congestion(b"reno");
        }
        if !self.timeout.is_zero() {
            // Keepalive covers idle connections. The module `timeout` covers those with unacknowledged bytes.
            let keepalive = TcpKeepalive::new().with_time(self.pause()).with_interval(self.pause());
            socket.set_tcp_keepalive(&keepalive.with_retries(3))?;
        }
        Ok(socket)
    }

    /// The pair of addresses over which to reach `peer`. With `routed`, they need not share a subnet.
    pub fn route(&self, peer: Rank, routed: bool) -> Result<Option<Route>> {
        let address = (self.book.lookup)(peer)?;
        let Some(Card { secret, host, addresses }) = str::from_utf8(&address).ok().and_then(Card::parse) else {
            bail!(Other, "rank {peer} published a malformed address")
        };
        let theirs: Vec<_> = addresses.iter().map(|listening| listening.address).collect();
        // A launcher takes two names of one machine for two hosts.
        let same_host = self.book.is_on_host(peer) || host == self.host;
        Ok(interface::route(&self.ports, &theirs, same_host, routed).map(|(port, address)| {
            let liveness = addresses.iter().find(|listening| listening.address == address).and_then(|it| it.liveness);
            Route { port, address, liveness: liveness.map(|liveness| SocketAddr::new(address.ip(), liveness)), secret }
        }))
    }

    /// Accepts waiting connections, and returns those that have authenticated since the last call.
    pub fn admit(&mut self) -> Result<Vec<Admitted>> {
        for (port, listener) in self.sockets.iter().enumerate() {
            for _ in 0..MAX_UNAUTHENTICATED / 2 {
                match os::out_of_the_way(|| Ok(listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK)?.0)) {
                    Ok(socket) => {
                        watch(&self.watcher, &socket, LISTENER).context("cannot watch a socket")?;
                        self.unauthenticated.push_back((socket, port));
                    }
                    Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                        ensure!(
                            self.unauthenticated.pop_front().is_some(),
                            Other,
                            "cannot accept a connection (the hard limit of `ulimit -n`): {error}"
                        );
                    }
                    Err(_) => break,
                }
            }
        }
        let mut admitted = Vec::new();
        for (mut socket, port) in std::mem::take(&mut self.unauthenticated) {
            let mut greeting = [0; GREETING];
            // A peer sends its greeting in one segment, so a partial one is not from a peer.
            match socket.read(&mut greeting) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.unauthenticated.push_back((socket, port)),
                read => {
                    // A forked child may hold the socket open, and so watched, after it is dropped here.
                    epoll::delete(&*self.watcher, &socket).context("cannot watch a socket")?;
                    if let Some((name, is_wakeup)) = caller(&greeting[..read.unwrap_or(0)], self.secret)
                        && let Some(peer) = self.book.find(name)
                    {
                        admitted.push(Admitted { socket, peer, port, is_wakeup });
                    }
                }
            }
        }
        let callers = self.book.inter_job.as_ref().map_or(self.book.hosts.size(), |peers| peers.count());
        let excess = self.unauthenticated.len().saturating_sub(MAX_UNAUTHENTICATED + 2 * callers);
        for (socket, _) in self.unauthenticated.drain(..excess) {
            let _ = epoll::delete(&*self.watcher, &socket);
        }
        Ok(admitted)
    }
}

/// Appends the keys that are ready in an epoll set, without waiting.
pub fn ready_keys(watcher: &OwnedFd, keys: &mut Vec<u64>) {
    let mut events = [MaybeUninit::uninit(); 64];
    if let Ok((events, _)) = epoll::wait(watcher, &mut events, Some(&Timespec::default())) {
        keys.extend(events.iter().map(|event: &epoll::Event| event.data.u64()));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn a_damaged_greeting_authenticates_nobody(secret: u128, rank: u64, is_wakeup: bool, at in 0..GREETING, flip: u8, len in 28..36usize) {
            let route = Route { port: 0, address: ([127, 0, 0, 1], 1).into(), liveness: None, secret };
            let mut greeting = route.greeting(rank, is_wakeup);
            prop_assert_eq!(caller(&greeting, secret), Some((rank, is_wakeup)));
            greeting[at] ^= flip;
            greeting.resize(len, 0);
            if let Some((rank, is_wakeup)) = caller(&greeting, secret) {
                prop_assert_eq!(greeting, route.greeting(rank, is_wakeup));
            }
        }
    }
}
