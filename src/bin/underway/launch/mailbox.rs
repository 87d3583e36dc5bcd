//! A queue from other threads to one that waits in `poll`.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use rustix::event::{EventfdFlags, eventfd};

pub struct Mailbox<T> {
    sender: Sender<T>,
    receiver: Receiver<T>,
    /// Readable while there may be mail.
    event: Arc<OwnedFd>,
}

impl<T: Send> Mailbox<T> {
    pub fn new() -> io::Result<Self> {
        let (sender, receiver) = channel();
        Ok(Self { sender, receiver, event: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?.into() })
    }

    /// A function that posts from any thread. Once the mailbox has gone, it does nothing.
    pub fn sender(&self) -> impl Fn(T) + Clone + Send + use<T> {
        let (sender, event) = (self.sender.clone(), self.event.clone());
        move |mail| {
            if sender.send(mail).is_ok() {
                let _ = rustix::io::write(&event, &1u64.to_ne_bytes());
            }
        }
    }

    pub fn take(&self) -> Vec<T> {
        let _ = rustix::io::read(&self.event, &mut [0; 8]);
        self.receiver.try_iter().collect()
    }
}

impl<T> AsFd for Mailbox<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.event.as_fd()
    }
}
