//! The memory, settings and transports that the conformance tests share.

use crate::config::Settings;
use crate::os::Scratch;
use crate::transport::address::AddressBook;
use crate::transport::network::Driver;
use crate::transport::tcp::{LOOPBACK, Tcp, devices};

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

pub fn open_tcp(book: AddressBook) -> Driver {
    let mut devices = devices().unwrap();
    devices.retain(|device| device.name == LOOPBACK);
    Driver::Tcp(Tcp::open(book, settings(), &devices).unwrap().into())
}
