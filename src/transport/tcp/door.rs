//! Making connections, and keeping strangers out. Nothing on a connection is acted on before its greeting is right.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::epoll;
use socket2::{Domain, Socket, TcpKeepalive, Type};

use super::interface::{self, Port};
use crate::bootstrap::{self, Job};
use crate::error::{Context, Result};
use crate::os;
use crate::transport::Rank;

/// The listener's secret, the caller's rank, and 1 for a doorbell or 0 for data.
const GREETING: usize = 16 + 4 + 4;
/// The most connections that wait to greet. A rank greets as it connects, so the oldest is no rank.
const MAX_STRANGERS: usize = 128;
/// A card has to fit in one value of the launcher's store.
const MAX_PORTS: usize = 16;
/// The key under which the door's sockets are watched.
pub const DOOR: u64 = u64::MAX;

pub struct Door {
    pub ports: Vec<Port>,
    listeners: Vec<Socket>,
    strangers: VecDeque<(Socket, usize)>,
    secret: u128,
    pub rank: Rank,
    hosts: Vec<u32>,
    timeout: Duration,
    /// Watches the door and the doorbells, for the helper.
    pub watcher: Arc<OwnedFd>,
}

/// A connection whose other end is a rank of the job.
pub struct Admitted {
    pub socket: Socket,
    pub peer: Rank,
    /// Its index in [`Door::ports`].
    pub port: usize,
    pub is_bell: bool,
}

pub struct Route {
    pub port: usize,
    pub address: SocketAddr,
    secret: u128,
}

pub fn watch(watcher: &OwnedFd, source: impl std::os::fd::AsFd, key: u64) -> io::Result<()> {
    Ok(epoll::add(watcher, source, epoll::EventData::new_u64(key), epoll::EventFlags::IN)?)
}

impl Door {
    pub fn open(job: &Job, ports: Vec<Port>, timeout: Duration) -> Result<Self> {
        let watcher = Arc::new(epoll::create(epoll::CreateFlags::CLOEXEC).context("cannot watch sockets")?);
        let (hosts, rank, secret) = (job.hosts.clone(), job.rank, os::random());
        let mut door = Self {
            ports: Vec::new(),
            listeners: Vec::new(),
            strangers: VecDeque::new(),
            secret,
            rank,
            hosts,
            timeout,
            watcher,
        };
        let (mut card, mut failure) = (format!("{secret:x}"), error!(Other, "the devices have no address"));
        for port in ports.into_iter().take(MAX_PORTS) {
            // An IPv6 address may still be tentative, which is no reason to give the others up.
            match door.listen(&port).context(format_args!("cannot listen on {} ({})", port.device, port.address)) {
                Ok(address) => card += &format!(",{address}"),
                Err(error) => {
                    failure = error;
                    continue;
                }
            }
            door.ports.push(port);
        }
        if door.ports.is_empty() {
            return Err(failure);
        }
        job.publish("tcp", &card).map(|()| door)
    }

    fn listen(&mut self, port: &Port) -> io::Result<SocketAddr> {
        let listener = self.socket(port)?;
        listener.listen(libc::SOMAXCONN)?;
        listener.set_nonblocking(true)?;
        watch(&self.watcher, &listener, DOOR)?;
        let address = listener.local_addr()?.as_socket().expect("an IP socket");
        self.listeners.push(listener);
        Ok(address)
    }

    /// A socket that is tied to `port`. Accepted sockets inherit the options.
    fn socket(&self, port: &Port) -> io::Result<Socket> {
        let address = SocketAddr::new(port.address, 0);
        let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
        if self.hosts.iter().any(|&host| host != self.hosts[0]) {
            // Before Linux 5.7 this needs a privilege. The source address then picks the device, as routes allow.
            let _ = socket.bind_device(Some(port.device.as_bytes()));
        }
        socket.set_tcp_nodelay(true)?;
        if port.address.is_loopback() {
            // Nothing congests here, and the pacing of BBR costs a quarter of the bandwidth.
            let _ = socket.set_tcp_congestion(b"reno");
        }
        if !self.timeout.is_zero() {
            let probe = (self.timeout / 4).max(Duration::from_secs(1));
            socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(probe).with_interval(probe))?;
            socket.set_tcp_user_timeout(Some(self.timeout))?;
        }
        socket.bind(&address.into()).map(|()| socket)
    }

    /// `routed` allows a peer that shares no subnet with this rank.
    pub fn route(&self, peer: Rank, routed: bool) -> Result<Option<Route>> {
        let card = bootstrap::lookup("tcp", peer)?;
        let mut fields = card.split(',');
        let secret = u128::from_str_radix(fields.next().unwrap_or(""), 16).context("a peer's card")?;
        let theirs: Vec<_> = fields.filter_map(|address| address.parse().ok()).collect();
        let same_host = self.hosts[peer as usize] == self.hosts[self.rank as usize];
        Ok(interface::route(&self.ports, &theirs, same_host, routed).map(|(port, address)| Route {
            port,
            address,
            secret,
        }))
    }

    /// Blocks for one round trip, which needs only the peer's kernel. `None` if that has not answered in a second.
    pub fn dial(&self, peer: Rank, route: &Route, is_bell: bool) -> io::Result<Option<Admitted>> {
        let socket = self.socket(&self.ports[route.port])?;
        match socket.connect_timeout(&route.address.into(), Duration::from_secs(1)) {
            Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(None),
            connected => connected?,
        }
        let greeting = [&route.secret.to_le_bytes()[..], &self.rank.to_le_bytes(), &u32::from(is_bell).to_le_bytes()];
        socket.set_nonblocking(true)?;
        socket.send_with_flags(&greeting.concat(), libc::MSG_NOSIGNAL)?;
        Ok(Some(Admitted { socket, peer, port: route.port, is_bell }))
    }

    /// The connections that have greeted since the last call.
    pub fn admit(&mut self) -> Result<Vec<Admitted>> {
        for (port, listener) in self.listeners.iter().enumerate() {
            for _ in 0..MAX_STRANGERS / 2 {
                match listener.accept4(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK) {
                    Ok((socket, _)) => {
                        watch(&self.watcher, &socket, DOOR).context("cannot watch a socket")?;
                        self.strangers.push_back((socket, port));
                    }
                    Err(error) if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => {
                        ensure!(
                            self.strangers.pop_front().is_some(),
                            Other,
                            "cannot accept a connection (`ulimit -n`): {error}"
                        );
                    }
                    Err(_) => break,
                }
            }
        }
        let mut admitted = Vec::new();
        for (mut socket, port) in std::mem::take(&mut self.strangers) {
            let mut greeting = [0; GREETING];
            // A greeting is one segment, so a part of one is a stranger's.
            match socket.read(&mut greeting) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.strangers.push_back((socket, port)),
                Ok(GREETING) => {
                    let word = |at: usize| u32::from_le_bytes(greeting[at..at + 4].try_into().expect("four bytes"));
                    let secret = u128::from_le_bytes(greeting[..16].try_into().expect("sixteen bytes"));
                    if secret == self.secret && (word(16) as usize) < self.hosts.len() {
                        epoll::delete(&*self.watcher, &socket).context("cannot watch a socket")?;
                        admitted.push(Admitted { socket, peer: word(16), port, is_bell: word(20) == 1 });
                    }
                }
                _ => {}
            }
        }
        self.strangers.drain(..self.strangers.len().saturating_sub(MAX_STRANGERS));
        Ok(admitted)
    }
}
