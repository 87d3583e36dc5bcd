//! Reads, writes and atomics. Memory is registered for one transfer at a time, or for the life of its window.

use super::endpoint::{Local, Target, Work};
use super::state::{Note, Ofi, Staging};
use crate::bootstrap::Rank;
use crate::os::Region;
use crate::transport::interface::{Key, Post, Remote, Rights, WorkId};

impl Ofi {
    pub(super) fn expose(&mut self, region: Region<'static>, rights: Rights) -> Option<Key> {
        if !self.attributes.reads {
            return None;
        }
        let registration = self.endpoint.register(region, Some(rights), false).ok()?;
        let key = Key::new(self.endpoint.expose(registration, region).map(u64::to_le_bytes).as_flattened())?;
        // A provider's cache gives the same memory the same key.
        self.registered.entry(key.clone()).or_default().push(registration);
        Some(key)
    }

    pub(super) fn withdraw(&mut self, key: &Key) {
        let mut registrations = self.registered.remove(key).unwrap_or_default();
        if let Some(registration) = registrations.pop() {
            self.endpoint.deregister(registration);
        }
        if !registrations.is_empty() {
            self.registered.insert(key.clone(), registrations);
        }
    }

    pub(super) fn copy(
        &mut self,
        remote: Remote,
        work: impl FnOnce(Target) -> Work,
        memory: Region<'static>,
        id: WorkId,
    ) -> Post {
        let Some(key) = remote.key.array::<16>().filter(|_| self.attributes.reads) else { return Post::Refused };
        let [key, start] = [0, 1].map(|at| u64::from_le_bytes(key.as_chunks().0[at]));
        let Some(link) = self.link(remote.peer) else { return self.not_posted(remote.peer) };
        let work = work(Target { peer: link.address, key, address: start.wrapping_add(remote.offset as u64) });
        let (is_write, is_atomic) = (matches!(work, Work::Write(_)), matches!(work, Work::Atomic(..)));
        let registers = self.endpoint.needs_registration();
        // Registering costs more than a short copy.
        let (local, staging) = if is_atomic || registers && memory.len() <= self.frame {
            let Some(buffer @ Local(room, registration)) = self.take_buffer() else { return Post::NoRoom };
            room.copy_from(if is_write { memory } else { Region::EMPTY });
            let local = Local(if is_atomic { room } else { room.part(0, memory.len()) }, registration);
            (local, Staging::Buffer(buffer, if is_write { Region::EMPTY } else { memory }))
        } else {
            let registration = registers.then(|| self.endpoint.register(memory, None, !is_write)).transpose();
            let Ok(registration) = registration else { return Post::Refused };
            (Local(memory, registration), Staging::Direct(registration))
        };
        if !self.post(remote.peer, work, local, Note::Copy(remote.peer, id, staging)) {
            self.end_staging(staging, false);
            return self.not_posted(remote.peer);
        }
        self.traffic[usize::from(!is_write)] += memory.len() as u64;
        Post::Pending(id)
    }

    /// The answer to a read, a write or an atomic that the provider has not taken.
    fn not_posted(&self, peer: Rank) -> Post {
        if self.failures.has_failed(peer) { Post::Refused } else { Post::NoRoom }
    }

    pub(super) fn end_staging(&mut self, staging: Staging, is_done: bool) {
        match staging {
            Staging::Direct(Some(registration)) => self.endpoint.deregister(registration),
            Staging::Direct(None) => {}
            Staging::Buffer(buffer, into) => {
                into.copy_from(buffer.0.part(0, if is_done { into.len() } else { 0 }));
                self.free.push(buffer);
            }
        }
    }
}
