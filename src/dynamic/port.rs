//! Ports. A name is `underway/HOST/NUMBER/SECRET/ADDRESSES`, and a caller must begin with the secret.
//!
//! Within a host a port is an abstract socket, whose name anyone can see and so holds only the number. For other hosts it
//! listens on the devices that the settings allow.

use std::io;
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{self as unix, UnixListener, UnixStream};
use std::sync::Mutex;
use std::time::Duration;

use rustix::net::{SocketFlags, accept_with};

use super::wire::Wire;
use crate::config::Settings;
use crate::error::{Context, Result};
use crate::os::{self, sync};
use crate::transport::select::outer_addresses;

/// The most addresses in a port's name, so that it fits the 255 characters of MPICH's ABI.
const MOST_ADDRESSES: usize = 3;
/// The most unauthenticated callers. Beyond that, the oldest is dropped.
const MOST_CALLERS: usize = 64;
const DIAL_TIME: Duration = Duration::from_secs(10);

/// The ports that the program has opened.
static OPEN: Mutex<Vec<Port>> = Mutex::new(Vec::new());

pub struct Port {
    name: String,
    secret: String,
    listeners: Vec<OwnedFd>,
    callers: Vec<Wire>,
}

fn local_address(number: &str) -> io::Result<unix::SocketAddr> {
    unix::SocketAddr::from_abstract_name(format!("underway-port-{number}"))
}

fn listen(address: IpAddr, settings: &Settings) -> Result<TcpListener> {
    let mut ports = settings.port_range.ports(std::process::id() as usize);
    let listener = ports.find_map(|port| TcpListener::bind((address, port)).ok());
    listener.ok_or_else(|| error!(Other, "{address} has no free port in UCX_TCP_PORT_RANGE={}", settings.port_range))
}

impl Port {
    /// Opens a port. Without `settings`, only this host can connect.
    pub fn open(settings: Option<&Settings>) -> Result<Self> {
        let (number, secret) = (format!("{:x}", os::random() as u64), format!("{:032x}", os::random()));
        let local = local_address(&number).and_then(|it| UnixListener::bind_addr(&it)).context("cannot open a port")?;
        let (mut listeners, mut addresses) = (vec![OwnedFd::from(local)], Vec::new());
        if let Some(settings) = settings {
            for address in outer_addresses(settings).into_iter().take(MOST_ADDRESSES) {
                let listener = listen(address, settings)?;
                addresses.push(listener.local_addr().context("cannot open a port")?.to_string());
                listeners.push(listener.into());
            }
        }
        listeners.iter().try_for_each(|it| rustix::io::ioctl_fionbio(it, true)).context("cannot open a port")?;
        let name = format!("underway/{:x}/{number}/{secret}/{}", os::host_identity(), addresses.join(","));
        Ok(Self { name, secret, listeners, callers: Vec::new() })
    }

    pub fn name(&self) -> String {
        self.name.clone()
    }

    /// Keeps it open until [`Self::close`], and returns its name.
    pub fn keep(self) -> String {
        let name = self.name();
        sync::lock(&OPEN).push(self);
        name
    }

    fn position(ports: &[Self], name: &str) -> Result<usize> {
        let found = ports.iter().position(|port| port.name == name.trim());
        found.ok_or_else(|| error!(Port, "`{name}` is no port that this process has open"))
    }

    pub fn with<R>(name: &str, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let mut ports = sync::lock(&OPEN);
        Self::position(&ports, name).and_then(|at| work(&mut ports[at]))
    }

    pub fn close(name: &str) -> Result<()> {
        let mut ports = sync::lock(&OPEN);
        Self::position(&ports, name).map(|at| drop(ports.remove(at)))
    }

    /// Copies of the sockets that become readable when [`Self::admit`] has something to do.
    pub fn descriptors(&self) -> Vec<(OwnedFd, bool)> {
        let listeners = self.listeners.iter().flat_map(OwnedFd::try_clone).map(|listener| (listener, false));
        listeners.chain(self.callers.iter().flat_map(Wire::descriptors)).collect()
    }

    /// A caller that has sent the secret and still waits, if there is one.
    pub fn admit(&mut self) -> Result<Option<Wire>> {
        for listener in &self.listeners {
            match accept_with(listener, SocketFlags::CLOEXEC) {
                Ok(socket) => self.callers.push(Wire::over(socket)),
                Err(cause @ (rustix::io::Errno::MFILE | rustix::io::Errno::NFILE)) => {
                    bail!(Other, "cannot accept: {cause}")
                }
                Err(_) => {}
            }
        }
        self.callers.drain(..self.callers.len().saturating_sub(MOST_CALLERS));
        for at in 0..self.callers.len() {
            let Some(said) = self.callers[at].take(self.secret.len()).transpose() else { continue };
            let mut caller = self.callers.remove(at);
            caller.queue_bytes(&[1]);
            let is_admitted = said.is_ok_and(|said| said == self.secret.as_bytes()) && !caller.has_hung_up();
            return Ok(is_admitted.then_some(caller));
        }
        Ok(None)
    }
}

/// Calls a port. It may take seconds.
pub fn dial(name: &str) -> Result<Wire> {
    let ["underway", host, number, secret, addresses] = name.trim().split('/').collect::<Vec<_>>()[..] else {
        bail!(Port, "`{name}` is not a name from MPI_Open_port");
    };
    ensure!(secret.len() == 32, Port, "`{name}` is not the whole name of a port");
    let socket = if host == format!("{:x}", os::host_identity()) {
        local_address(number).and_then(|address| UnixStream::connect_addr(&address)).map(OwnedFd::from)
    } else {
        let call = |address: SocketAddr| TcpStream::connect_timeout(&address, DIAL_TIME).map(OwnedFd::from);
        let none =
            Err(io::Error::other("it is on another host, where UCX_NET_DEVICES and UCX_TLS leave TCP no device"));
        addresses.split(',').filter_map(|it| it.parse().ok()).fold(none, |so_far, it| so_far.or_else(|_| call(it)))
    };
    let mut wire = Wire::over(socket.map_err(|cause| error!(Port, "the port is closed or out of reach: {cause}"))?);
    wire.queue_bytes(secret.as_bytes());
    Ok(wire)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_gets_in_and_nobody_holds_up_the_door() {
        let mut port = Port::open(None).unwrap();
        let (_silent, gone) = (dial(&port.name).unwrap(), dial(&port.name).unwrap());
        let mut callers =
            [gone, dial(&port.name.replace(&port.secret, &"0".repeat(32))).unwrap(), dial(&port.name).unwrap()];
        assert!(callers.iter_mut().all(|caller| !caller.is_admitted().unwrap()));
        let [gone, mut guesser, mut right] = callers;
        drop(gone);
        let mut admitted: Vec<_> = (0..8).filter_map(|_| port.admit().unwrap()).collect();
        assert_eq!(admitted.len(), 1);
        admitted[0].step().unwrap();
        assert!(right.is_admitted().unwrap() && guesser.is_admitted().is_err());
    }
}
