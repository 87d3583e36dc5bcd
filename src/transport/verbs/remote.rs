//! RDMA reads, writes and atomics. User memory is registered for one transfer at a time, or for the life of its window,
//! so no registration outlives its memory.

use super::nic::{Registration, Usage, Work};
use super::state::{ALL_POSTS, POST_IDS, POSTS, SILENT, Staging, Verbs, locked_memory_limit};
use crate::bootstrap::{self, Rank};
use crate::os::Region;
use crate::transport::interface::WorkId;
use crate::transport::packet::MIN_PAYLOAD;

impl Verbs {
    pub(super) fn pin(&mut self, memory: Region<'static>, usage: Usage) -> Option<Registration> {
        let registration = self.nic.register(memory, usage);
        if let Err(cause) = &registration
            && matches!(cause.raw_os_error(), Some(libc::ENOMEM | libc::EPERM))
            && !std::mem::replace(&mut self.warned, true)
        {
            bootstrap::say(format_args!(
                "cannot register {} bytes ({}), so large transfers are copied",
                memory.len(),
                locked_memory_limit()
            ));
        }
        registration.ok()
    }

    /// Whether [`Self::stage`] may be called.
    pub(super) fn has_room(&mut self, to: Rank) -> bool {
        self.posts.len() < ALL_POSTS && self.packets.has_free() && self.is_ready(to) && self.peer(to).posts < POSTS
    }

    /// Makes `local` reachable for the NIC, by registering it or through a buffer. `None` if it cannot be registered.
    pub(super) fn stage(&mut self, work: Work, local: Region<'static>) -> Option<Staging> {
        let writes = matches!(work, Work::Write(_));
        if local.len() > MIN_PAYLOAD {
            return self.pin(local, if writes { Usage::Source } else { Usage::Sink }).map(Staging::Pinned);
        }
        let buffer = self.packets.take()?;
        self.packets.buffer(buffer).copy_from(if writes { local } else { Region::EMPTY });
        Some(Staging::Buffer(buffer, if writes { Region::EMPTY } else { local }))
    }

    /// Posts a read, a write or an atomic. A write is acknowledged before its bytes are in the peer's memory, so a read
    /// of its last byte follows it, which is answered only after that.
    pub(super) fn post(&mut self, to: Rank, work: Work, (local, staging): (Region<'static>, Staging), id: WorkId) {
        let (pair, number, pool) = (self.peer(to).pair, POST_IDS + u64::from(id.0), &self.packets);
        let (bytes, registration) = match &staging {
            Staging::Pinned(registration) => (local, registration),
            Staging::Buffer(buffer, _) => (pool.buffer(*buffer).part(0, local.len()), &pool.registration),
        };
        let posted = match work {
            Work::Write(target) if !local.is_empty() => pair.post(SILENT, work, bytes, registration).and_then(|()| {
                pair.post(number, Work::Read(target.after(local.len() - 1)), self.sink, &pool.registration)
            }),
            _ => pair.post(number, work, bytes, registration),
        };
        self.peer(to).posts += 1;
        self.posts.insert(id, staging);
        if let Err(cause) = posted {
            self.fail(to, cause);
            self.end_post(to, id);
            self.flushed.push((to, id));
            return;
        }
        self.traffic[usize::from(!matches!(work, Work::Write(_)))] += local.len() as u64;
    }

    pub(super) fn end_post(&mut self, to: Rank, id: WorkId) {
        if let Some(Staging::Buffer(buffer, into)) = self.posts.remove(&id) {
            into.copy_from(self.packets.buffer(buffer).part(0, into.len()));
            self.packets.sent(buffer);
        }
        self.peer(to).posts -= 1;
    }
}
