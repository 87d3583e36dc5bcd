//! Listening and dialling over TCP, for agents whose starter gives them no channel to their parent.
//!
//! Both sides prove that they know the job's secret, which never travels. A host has several addresses, and one of them
//! may lead to another machine or to another agent, so a proof also names the door that it is meant for.

use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use hmac_sha256::HMAC;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Socket, Type};
use underway::config::{PortRange, Value};
use underway::os::random;

use super::hosts::own_addresses;
use crate::failure::{Failure, Result};

/// The callers that are served at once, and how long each may take. The others wait in the kernel's queue.
const THREADS: usize = 16;
const CALLER_TIMEOUT: Duration = Duration::from_secs(10);
const DIAL_TIMEOUT: Duration = Duration::from_secs(30);

/// What the launcher and the agents of one job need to open doors, and to pass them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    pub secret: u128,
    /// The only interface whose addresses are given out.
    pub interface: Option<String>,
    pub ports: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Contact {
    door: u128,
    pub addresses: Vec<SocketAddr>,
}

/// It stops listening when it is dropped.
pub struct Door {
    listener: Arc<Socket>,
    pub contact: Contact,
}

/// What one side of a call to `door` signs with the secret.
fn claim(side: &str, door: u128, challenge: [u8; 16]) -> Vec<u8> {
    [side.as_bytes(), &door.to_le_bytes(), &challenge].concat()
}

fn read<const LENGTH: usize>(mut stream: &TcpStream) -> io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn verify(stream: &TcpStream, claim: &[u8], secret: u128) -> io::Result<()> {
    if HMAC::verify(claim, secret.to_le_bytes(), &read(stream)?) {
        return Ok(());
    }
    Err(io::Error::other("something else answers there"))
}

fn admit(mut caller: TcpStream, door: u128, secret: u128) -> io::Result<TcpStream> {
    caller.set_nodelay(true)?;
    caller.set_read_timeout(Some(CALLER_TIMEOUT))?;
    let (proof, challenge) = (HMAC::mac(claim("door", door, read(&caller)?), secret.to_le_bytes()), random());
    caller.write_all(&[&proof[..], &challenge.to_le_bytes()].concat())?;
    verify(&caller, &claim("caller", door, challenge.to_le_bytes()), secret).map(|()| caller)
}

/// Connects and checks the door. Returns the caller's own proof, which is yet to be sent.
fn knock(address: SocketAddr, door: u128, secret: u128) -> io::Result<(TcpStream, [u8; 32])> {
    let (mut stream, challenge) = (TcpStream::connect_timeout(&address, DIAL_TIMEOUT)?, random().to_le_bytes());
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(DIAL_TIMEOUT))?;
    stream.write_all(&challenge)?;
    verify(&stream, &claim("door", door, challenge), secret)?;
    let proof = HMAC::mac(claim("caller", door, read(&stream)?), secret.to_le_bytes());
    Ok((stream, proof))
}

/// Tries all addresses at once, and enters by the first that leads to the door.
pub fn dial(contact: &Contact, secret: u128) -> io::Result<TcpStream> {
    let (door, (sender, attempts)) = (contact.door, mpsc::channel());
    for &address in &contact.addresses {
        let sender = sender.clone();
        std::thread::Builder::new().spawn(move || drop(sender.send((address, knock(address, door, secret)))))?;
    }
    drop(sender);
    let mut errors = Vec::new();
    for (address, attempt) in attempts {
        match attempt {
            Ok((mut stream, proof)) => return stream.write_all(&proof).map(|()| stream),
            Err(error) => errors.push(format!("{address}: {error}")),
        }
    }
    Err(io::Error::other(errors.join("; ")))
}

/// The addresses at which other hosts may reach this one. Loopback serves only a host that has no other.
fn addresses(interface: Option<&str>) -> Result<Vec<IpAddr>> {
    let allowed = own_addresses().iter().filter(|(name, _)| interface.is_none_or(|wanted| wanted == name));
    let (inner, outer): (Vec<_>, Vec<_>) = allowed.map(|&(_, address)| address).partition(IpAddr::is_loopback);
    let addresses = if outer.is_empty() { inner } else { outer };
    if addresses.is_empty() {
        return Err(Failure::new(format!("{} has no address", interface.unwrap_or("this host"))));
    }
    Ok(addresses)
}

fn listen(any: IpAddr, port: u16) -> io::Result<Socket> {
    let address = SocketAddr::new(any, port);
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    if any.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(i32::MAX).map(|()| socket)
}

impl Door {
    /// Listens, and calls `welcome` on another thread for each caller that knows the secret.
    pub fn open(access: &Access, welcome: impl Fn(TcpStream) + Clone + Send + 'static) -> Result<Self> {
        let addresses = addresses(access.interface.as_deref())?;
        let has_v6 = addresses.iter().any(IpAddr::is_ipv6);
        let any = if has_v6 { Ipv6Addr::UNSPECIFIED.into() } else { Ipv4Addr::UNSPECIFIED.into() };
        let range = access.ports.as_deref().unwrap_or("0");
        let mut ports = PortRange::parse(range).into_iter().flat_map(|range| range.ports(std::process::id() as usize));
        let listener = ports.find_map(|port| listen(any, port).ok());
        let listener = Arc::new(listener.ok_or_else(|| Failure::new(format!("no port of {range} is free")))?);
        let port = listener.local_addr()?.as_socket().map_or(0, |address| address.port());
        let (door, secret) = (random(), access.secret);
        for _ in 0..THREADS {
            let (listener, welcome) = (listener.clone(), welcome.clone());
            std::thread::Builder::new().spawn(move || {
                loop {
                    match listener.accept() {
                        Ok((caller, _)) => drop(admit(caller.into(), door, secret).map(&welcome)),
                        // The door has been shut.
                        Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                        Err(_) => std::thread::sleep(Duration::from_millis(1)),
                    }
                }
            })?;
        }
        let addresses = addresses.into_iter().map(|address| SocketAddr::new(address, port)).collect();
        Ok(Self { listener, contact: Contact { door, addresses } })
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        let _ = self.listener.shutdown(std::net::Shutdown::Both);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_secret_opens_and_only_the_right_door() {
        let (sender, admitted) = mpsc::channel();
        let access = Access { secret: 7, interface: Some("lo".into()), ports: None };
        let door = Door::open(&access, move |caller| sender.send(read::<5>(&caller).unwrap()).unwrap()).unwrap();
        let address = door.contact.addresses[0];
        let _silent = TcpStream::connect(address).unwrap();
        assert!(dial(&door.contact, 8).is_err());
        assert!(dial(&Contact { door: 1, ..door.contact.clone() }, 7).is_err());
        let (mut guesser, _) = knock(address, door.contact.door, 7).unwrap();
        guesser.write_all(&[0; 37]).unwrap();
        assert!(read::<1>(&guesser).is_err());
        dial(&door.contact, 7).unwrap().write_all(b"hello").unwrap();
        assert_eq!(&admitted.recv().unwrap(), b"hello");
        assert!(admitted.try_recv().is_err());
        let contact = door.contact.clone();
        drop(door);
        assert!(dial(&contact, 7).is_err());
    }
}
