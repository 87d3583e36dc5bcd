//! Flow control: how many bytes of eager messages a receiver may have to hold, and which messages are eager.

use super::message::Mode;
use crate::config::Settings;
use crate::progress::Need;
use crate::transport::shm::INLINE;

/// The shortest message that waits for its receive, unless `UCX_RNDV_THRESH` says otherwise.
const RENDEZVOUS: usize = (64 << 10) + 1;

/// What a message costs its receiver beyond its bytes.
pub(super) const OVERHEAD: u32 = 128;

/// A rank's credit for all peers together, and the least and the most for one.
const CREDIT: (usize, usize, usize) = (64 << 20, 256 << 10, 8 << 20);

/// No job's settings allow a longer eager message.
pub(super) const LONGEST_EAGER: usize = CREDIT.2;
/// What `MPIR_CVAR_UNEXPECTED_LIMIT` is by default.
const SPILL: usize = 256 << 20;

#[derive(Clone, Copy)]
pub struct Limits {
    pub spill: usize,
    /// Within the node, and beyond it.
    pub(super) rendezvous: [u32; 2],
    pub credit: u32,
    pub(super) match_threshold: usize,
    /// Within the node, a shorter message is eager, fits a slot and needs no attention.
    pub(super) tiny: usize,
}

/// The flow control between this rank and one peer.
#[derive(Clone, Copy, Default)]
pub struct Account {
    /// How much of its credit this rank has used.
    pub spent: u32,
    /// What it has received and not yet reported.
    pub owed: u32,
    /// Whether a wait has become long since credit last came, so that sends without any are copied at once.
    pub spills: bool,
    /// Whether the peer is of another job, and so may have less credit than this rank gives.
    pub is_stranger: bool,
}

impl Limits {
    pub fn new(settings: &Settings, size: usize) -> Self {
        let spill = settings.unexpected_limit.0.unwrap_or(SPILL);
        let credit = (CREDIT.0.min(spill) / size).clamp(CREDIT.1, CREDIT.2);
        let sizes = [settings.rendezvous.intra, settings.rendezvous.inter];
        let rendezvous = sizes.map(|size| size.0.unwrap_or(RENDEZVOUS).min(credit) as u32);
        let match_threshold = settings.match_threshold.0.unwrap_or(1024);
        let mut limits = Self { spill, rendezvous, credit: credit as u32, match_threshold, tiny: 0 };
        limits.allow_tiny(true);
        limits
    }

    pub(super) fn allow_tiny(&mut self, allowed: bool) {
        self.tiny = if allowed { self.match_threshold.min(self.rendezvous[0] as usize).min(INLINE + 1) } else { 0 };
    }

    /// What `owed` starts from, so that a stranger's credit returns as early as any job's would.
    pub(super) fn head_start(&self, account: &Account) -> u32 {
        if account.is_stranger { (self.credit - CREDIT.1 as u32) / 4 } else { 0 }
    }

    /// Whether a message would be eager, given credit.
    #[inline(always)]
    pub fn is_short(&self, len: usize, is_near: bool) -> bool {
        len < self.rendezvous[usize::from(!is_near)] as usize
    }

    /// What `account` will have spent after a short message, if its credit allows that.
    #[inline(always)]
    pub fn charge(&self, account: &Account, len: usize) -> Option<u32> {
        Some(account.spent + len as u32 + OVERHEAD).filter(|&spent| spent <= self.credit)
    }

    #[inline(always)]
    pub(super) fn need(&self, len: usize, mode: Mode) -> Need {
        match mode.prompt {
            true => Need::Answer,
            false if len >= self.match_threshold => Need::Delivery,
            false => Need::None,
        }
    }
}
