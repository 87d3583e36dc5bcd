//! Listening, routes and authentication. Nothing on a connection is acted on until its greeting has a valid pass.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::epoll;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, TcpKeepalive, Type};

use super::interface::{self, Port};
use super::watch::{LISTENER, new_watcher, watch};
use crate::bootstrap::Rank;
use crate::config::{PortRange, Settings};
use crate::error::{Context, Result};
use crate::os;
use crate::transport::net::{AddressBook, Contact, LinkTimeout, Pass};

/// The length of a greeting: the caller's pass, and a byte for the connection's purpose.
const GREETING: usize = 17;
const KIND: &str = "tcp";
/// The most connections that may wait to authenticate, besides three for each peer.
const MAX_UNAUTHENTICATED: usize = 128;
/// The most addresses that a rank listens on.
const MAX_PORTS: usize = 16;
/// The longest pause between keepalive probes that the kernel accepts.
const MAX_PAUSE: Duration = Duration::from_secs(i16::MAX as u64);

pub struct Listener {
    pub ports: Vec<Port>,
    sockets: Vec<Socket>,
    /// See [`ListenAddress::liveness`].
    liveness_sockets: Vec<Socket>,
    /// Accepted connections whose greeting has not come, each with its index in `ports`.
    unauthenticated: VecDeque<(Socket, usize)>,
    pub book: AddressBook,
    host: u64,
    pub timeout: LinkTimeout,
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
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Packets,
    Wakeups,
    Payloads,
}

pub const PURPOSES: [Purpose; 3] = [Purpose::Packets, Purpose::Wakeups, Purpose::Payloads];

/// What a rank publishes so that others can dial it.
#[derive(Serialize, Deserialize)]
struct Place {
    /// Identifies the host's network namespace: processes that share their interfaces have equal values.
    host: u64,
    addresses: Vec<ListenAddress>,
}

#[derive(Serialize, Deserialize)]
struct ListenAddress {
    address: SocketAddr,
    /// The liveness port, which a rank without a progress thread binds and does not listen on. While such a rank
    /// computes, its accept queue may fill, and its kernel then ignores dials as a dead host would. It still refuses a
    /// connection to this port, which shows that the host is alive.
    liveness: Option<u16>,
}

pub struct Route {
    pub port: usize,
    pub address: SocketAddr,
    pub liveness: Option<SocketAddr>,
    pass: Pass,
}

impl Route {
    pub fn greeting(&self, purpose: Purpose) -> Vec<u8> {
        [&self.pass.to_le_bytes()[..], &[purpose as u8]].concat()
    }
}

impl Listener {
    /// Returns its address too.
    pub fn open(book: AddressBook, ports: Vec<Port>) -> Result<(Self, Vec<u8>)> {
        let watcher = Arc::new(new_watcher()?);
        // The ranks of a host start their search for a port at different ones.
        let (place, settings) = (book.place_on_host().0, book.settings);
        let mut listener = Self {
            ports: Vec::new(),
            sockets: Vec::new(),
            liveness_sockets: Vec::new(),
            unauthenticated: VecDeque::new(),
            host: os::host_identity(),
            book,
            timeout: LinkTimeout::of(settings),
            watcher,
        };
        let mut published = Place { host: listener.host, addresses: Vec::new() };
        let mut failure = error!(Other, "the devices have no address");
        for port in ports.into_iter().take(MAX_PORTS) {
            // An IPv6 address may still be tentative, which is no reason to give the others up.
            let listening = listener.listen_on(&port, settings, place);
            match listening.context(format_args!("cannot listen on {} ({})", port.device, port.address)) {
                Ok(listening) => {
                    published.addresses.push(listening);
                    listener.ports.push(port);
                }
                Err(error) => failure = error,
            }
        }
        if listener.ports.is_empty() {
            return Err(failure);
        }
        let address = listener.book.address(KIND, &published);
        Ok((listener, address))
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
        (self.timeout.0 / 4).clamp(Duration::from_secs(1), MAX_PAUSE)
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
        // BBR paces by the rate that it has seen, and a program's bursts show it half of what the link can do. Any other
        // choice of the site's is kept. `reno` is always allowed.
        if socket.tcp_congestion().is_ok_and(|name| name.starts_with(b"bbr")) {
            let _ = socket.set_tcp_congestion(b"cubic").or_else(|_| socket.set_tcp_congestion(b"reno"));
        }
        if !self.timeout.0.is_zero() {
            // Keepalive covers idle connections. The module `timeout` covers those with unacknowledged bytes.
            let keepalive = TcpKeepalive::new().with_time(self.pause()).with_interval(self.pause());
            socket.set_tcp_keepalive(&keepalive.with_retries(3))?;
        }
        Ok(socket)
    }

    /// The pair of addresses over which to reach `peer`. With `routed`, they need not share a subnet.
    pub fn route(&self, peer: Rank, routed: bool) -> Result<Option<Route>> {
        let Some(Contact { pass, place: Place { host, addresses }, .. }) = self.book.find(peer, KIND)? else {
            return Ok(None);
        };
        let theirs: Vec<_> = addresses.iter().map(|listening| listening.address).collect();
        // A launcher takes two names of one machine for two hosts.
        let same_host = self.book.is_on_host(peer) || host == self.host;
        Ok(interface::route(&self.ports, &theirs, same_host, routed).map(|(port, address)| {
            let liveness = addresses.iter().find(|listening| listening.address == address).and_then(|it| it.liveness);
            Route { port, address, liveness: liveness.map(|liveness| SocketAddr::new(address.ip(), liveness)), pass }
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
                    let [pass @ .., purpose] = greeting;
                    if matches!(read, Ok(GREETING))
                        && let Some(peer) = self.book.identify(Pass::from_le_bytes(pass))
                        && let Some(&purpose) = PURPOSES.get(usize::from(purpose))
                    {
                        admitted.push(Admitted { socket, peer, port, purpose });
                    }
                }
            }
        }
        let callers = self.book.inter_job.as_ref().map_or(self.book.hosts.size(), |peers| peers.count());
        let excess = self.unauthenticated.len().saturating_sub(MAX_UNAUTHENTICATED + PURPOSES.len() * callers);
        for (socket, _) in self.unauthenticated.drain(..excess) {
            let _ = epoll::delete(&*self.watcher, &socket);
        }
        Ok(admitted)
    }
}
