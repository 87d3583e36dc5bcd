//! The memory, settings and transports that the conformance tests share.

use crate::config::Settings;
use crate::os::Scratch;
use crate::transport::interface::Transport;
use crate::transport::net::{AddressBook, LOOPBACK};
use crate::transport::tcp::{Tcp, devices};

pub type Open<'a> = &'a dyn Fn(AddressBook) -> Box<dyn Transport>;

/// More than a socket takes at once.
pub const LONG: usize = 12 << 20;

pub fn filled(bytes: &[u8]) -> &'static Scratch {
    let memory = crate::os::keep(Scratch::new(bytes.len()).unwrap());
    memory.region().write(bytes);
    memory
}

pub fn settings() -> &'static Settings {
    Box::leak(Box::new(Settings::read(&[]).unwrap()))
}

pub fn open_tcp(book: AddressBook) -> Box<dyn Transport> {
    let mut devices = devices().unwrap();
    devices.retain(|device| device.name == LOOPBACK);
    Box::new(Tcp::open(book, &devices).unwrap())
}
