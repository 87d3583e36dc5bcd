//! Flow control: how many bytes of eager messages a receiver may have to hold, and which messages are eager.

use super::message::Mode;
use crate::config::Settings;
use crate::model::Buffer;
use crate::progress::Need;
use crate::transport::{ENDPOINTS, INLINE};

/// The shortest message that waits for its receive, unless `UCX_RNDV_THRESH` says otherwise.
const RENDEZVOUS: usize = (64 << 10) + 1;

/// What a message costs its receiver beyond its bytes.
pub(super) const OVERHEAD: i32 = 128;

/// A rank's credit for all peers together.
///
/// If it has [`BUSY_CREDIT`] for each rank of the job, it is dealt out at the start. Otherwise half of it is, and the rest
/// is granted to the peers that turn out to be busy.
const POOL: usize = 64 << 20;
/// The credit that a busy peer needs.
const BUSY_CREDIT: usize = 256 << 10;
/// The most credit for one peer. No job's settings allow a longer eager message.
pub(super) const LONGEST_EAGER: usize = 8 << 20;

pub(super) fn unexpected_limit(settings: &Settings) -> usize {
    settings.unexpected_limit.0.unwrap_or(256 << 20)
}

/// The credit pool of each endpoint after the first. Together these pools count against half of the limit.
pub(super) fn further_pool(settings: &Settings) -> usize {
    POOL.min(unexpected_limit(settings) / 2 / (ENDPOINTS - 1))
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// The shortest message that takes a rendezvous, intra-node and inter-node.
    pub(super) rendezvous: [u32; 2],
    /// What each peer starts with, and what is left to grant.
    pub credit: i32,
    reserve: i32,
    pub(super) match_threshold: usize,
    /// A shorter intra-node message is eager, fits in a slot and needs no progress at the receiver.
    pub(super) tiny: usize,
}

/// The flow control between this rank and one peer.
#[derive(Clone, Copy, Default)]
pub struct Account {
    /// How much of its credit this rank has used, less what it has been granted.
    pub spent: i32,
    /// What it has received and not yet reported, counted from [`Account::head_start`].
    pub owed: i32,
    /// How much credit the peer has been granted beyond the initial amount.
    pub extra: i32,
    /// How often credit has gone back to it.
    pub returns: u8,
    /// Whether sends without credit are copied at once. A long wait sets it, and new credit or a CTS clears it.
    pub spills: bool,
    /// Whether the peer is of another job.
    pub is_inter_job: bool,
}

impl Account {
    /// The value that `owed` starts from, so that credit returns once a quarter of the peer's has been received.
    pub(super) fn head_start(&self) -> i32 {
        -self.extra / 4
    }

    fn widen(&mut self, bytes: i32) {
        self.owed -= self.head_start();
        self.extra += bytes;
        self.owed += self.head_start();
    }
}

impl Limits {
    pub fn new(settings: &Settings, size: usize, endpoint: usize) -> Self {
        let pool = if endpoint == 0 { POOL.min(unexpected_limit(settings)) } else { further_pool(settings) };
        let (credit, reserve) = match size <= POOL / BUSY_CREDIT {
            true if endpoint == 0 => ((pool / size).clamp(BUSY_CREDIT, LONGEST_EAGER), 0),
            true => ((pool / size).clamp(RENDEZVOUS + OVERHEAD as usize, LONGEST_EAGER), 0),
            false if endpoint == 0 => (POOL / 2 / size, POOL as i32 / 2),
            false => (pool / 2 / size, pool as i32 / 2),
        };
        let sizes = [settings.rendezvous.intra, settings.rendezvous.inter];
        let rendezvous = sizes.map(|size| size.0.unwrap_or(RENDEZVOUS).min(credit.max(BUSY_CREDIT)) as u32);
        let match_threshold = settings.match_threshold.0.unwrap_or(1024);
        let tiny = match_threshold.min(rendezvous[0] as usize).min(INLINE + 1);
        Self { rendezvous, credit: credit as i32, reserve, match_threshold, tiny }
    }

    /// Sets up the account of a process of another job. Both sides start with a busy peer's credit, whatever their
    /// jobs' settings.
    pub(super) fn welcome(&self, account: &mut Account) {
        if !std::mem::replace(&mut account.is_inter_job, true) {
            account.spent += self.credit - BUSY_CREDIT as i32;
            account.widen(BUSY_CREDIT as i32 - self.credit);
        }
    }

    /// Grants more credit to a peer that is busy with messages of `len` bytes, and returns how much.
    pub(super) fn grant(&mut self, account: &mut Account, len: usize) -> i32 {
        let has = self.credit + account.extra;
        let bytes = has.max(2 * (len as i32 + OVERHEAD)).min(BUSY_CREDIT as i32 - has).clamp(0, self.reserve);
        self.reserve -= bytes;
        account.widen(bytes);
        bytes
    }

    /// Whether a message would be eager, given credit.
    #[inline(always)]
    pub fn is_short(&self, len: usize, is_intra_node: bool) -> bool {
        len < self.rendezvous[usize::from(!is_intra_node)] as usize
    }

    /// What `account` will have spent after a short message, if its credit allows that.
    #[inline(always)]
    pub fn charge(&self, account: &Account, len: usize) -> Option<i32> {
        Some(account.spent + len as i32 + OVERHEAD).filter(|&spent| spent <= self.credit)
    }

    #[inline(always)]
    pub(super) fn need(&self, buffer: &Buffer, mode: Mode) -> Need {
        match mode.prompt {
            // Its receiver is probably waiting for a kernel.
            _ if buffer.is_on_device() => Need::Urgent,
            true => Need::Answer,
            false if buffer.len() >= self.match_threshold => Need::Delivery,
            false => Need::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_peers_together_have_no_more_than_the_pool() {
        for size in [2, 256, 257, 4096, 65_536] {
            let (mut limits, mut accounts) =
                (Limits::new(&Settings::read(&[]).unwrap(), size, 0), vec![Account::default(); size]);
            for account in &mut accounts {
                while limits.grant(account, 1000) > 0 {}
            }
            let credit = |account: &Account| (limits.credit + account.extra) as usize;
            assert!(accounts.iter().map(credit).sum::<usize>() <= POOL);
            assert!(accounts.iter().take(100).all(|account| credit(account) >= BUSY_CREDIT));
        }
    }
}
