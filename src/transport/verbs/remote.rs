//! RDMA reads and writes. User memory is registered for one transfer at a time, or for the life of its window, so no
//! registration outlives its memory.

use super::nic::{Registration, Rights, Work};
use super::{ACCESS_ID, ACCESSES, MAX_TRANSFER, MAX_TRANSFERS, TRANSFER_IDS, Verbs, locked_memory_limit};
use crate::bootstrap;
use crate::os::Region;
use crate::transport::{Key, MIN_PAYLOAD, Moved, Rank};

/// Registering costs more than copying a few packets.
const WORTH_REGISTERING: usize = 2 * MIN_PAYLOAD + 1;

impl Verbs {
    fn register(&mut self, memory: Region, rights: Rights) -> Option<Registration> {
        let registration = self.nic.register(memory, rights);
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

    pub(super) fn publish(&mut self, region: Region, rights: Rights) -> Option<Key> {
        let registration = (region.len() >= WORTH_REGISTERING).then(|| self.register(region, rights))??;
        let key = registration.key();
        self.exposed.insert(key.token, registration);
        Some(key)
    }

    /// Starts a read or a write. Keep the result until that has completed.
    fn post(
        &mut self,
        to: Rank,
        id: u64,
        writes: bool,
        key: Key,
        offset: usize,
        local: Region,
    ) -> Option<Registration> {
        let key = Key { address: key.address + offset as u64, ..key };
        let (work, rights) = if writes { (Work::Write(key), Rights::Source) } else { (Work::Read(key), Rights::Sink) };
        let registration = self.register(local, rights)?;
        let posted = self.peer(to).pair.post(id, work, local, &registration);
        self.check(to, posted);
        Some(registration)
    }

    pub(super) fn transfer(&mut self, with: Rank, writes: bool, key: Key, offset: usize, local: Region) -> Moved {
        let (which, local) = (usize::from(writes), local.part(0, local.len().min(MAX_TRANSFER)));
        if self.peer(with).transfers[which].take_if(|(_, done)| *done).is_some() {
            self.transfers -= 1;
            self.traffic[1 - which] += local.len() as u64;
            return Moved::Bytes(local.len());
        }
        if self.peer(with).transfers[which].is_some() || self.transfers == MAX_TRANSFERS || !self.is_ready(with) {
            return Moved::Pending;
        }
        let Some(registration) = self.post(with, TRANSFER_IDS + which as u64, writes, key, offset, local) else {
            return Moved::Refused;
        };
        self.peer(with).transfers[which] = Some((registration, false));
        self.transfers += 1;
        Moved::Pending
    }

    /// See [`crate::transport::Transport::start_access`].
    pub(super) fn access(&mut self, peer: Rank, key: Key, offset: usize, local: Region, writes: bool) -> bool {
        let fits = (WORTH_REGISTERING..=self.nic.port.max_message as usize).contains(&local.len());
        if !(fits && self.accesses < MAX_TRANSFERS && self.is_ready(peer) && self.peer(peer).accesses.len() < ACCESSES)
        {
            return false;
        }
        let Some(registration) = self.post(peer, ACCESS_ID, writes, key, offset, local) else { return false };
        self.peer(peer).accesses.push_back(registration);
        self.accesses += 1;
        self.traffic[usize::from(!writes)] += local.len() as u64;
        true
    }
}
