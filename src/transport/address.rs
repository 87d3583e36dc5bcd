//! Addresses: byte strings that a rank publishes, and that a peer fetches when it first needs one.

use std::sync::Arc;

use crate::bootstrap::{self, Job, Name, Peers, Rank};
use crate::error::Result;

/// The most characters in one value of the launcher's store. PMI-1's launchers allow 1,024.
const PIECE: usize = 960;
/// It ends every piece but the last.
const CONTINUED: char = '+';

/// Who a network transport's peers are.
#[derive(Clone)]
pub struct AddressBook {
    pub rank: Rank,
    /// The host of each rank of the own job.
    pub hosts: Arc<[u32]>,
    /// Set if the peers are those of other jobs.
    pub abroad: Option<Arc<Peers>>,
    pub lookup: Arc<dyn Fn(Rank) -> Result<Vec<u8>> + Send + Sync>,
}

impl AddressBook {
    /// The addresses that the job's ranks [`publish`] for `network`.
    pub fn of_job(job: &Job, network: &'static str) -> Self {
        let lookup = move |peer| {
            let address = join(|piece| bootstrap::lookup(&key(network, piece), peer))?;
            address.ok_or_else(|| error!(Other, "rank {peer} published a malformed address"))
        };
        Self { rank: job.rank, hosts: job.hosts.clone(), abroad: None, lookup: Arc::new(lookup) }
    }

    pub fn of_strangers(job: &Job, peers: &Arc<Peers>) -> Self {
        let table = peers.clone();
        let lookup = move |peer| Ok(table.stranger(peer).map(|stranger| stranger.address.into()).unwrap_or_default());
        Self { rank: job.rank, hosts: job.hosts.clone(), abroad: Some(peers.clone()), lookup: Arc::new(lookup) }
    }

    /// What both ends of a link call a peer.
    pub fn name(&self, peer: Rank) -> Name {
        self.abroad.as_ref().map_or(peer.into(), |peers| peers.name(peer))
    }

    pub fn find(&self, name: Name) -> Option<Rank> {
        match &self.abroad {
            Some(peers) => peers.find(name).filter(|&peer| peer as usize >= self.hosts.len()),
            None => (name < self.hosts.len() as u64).then_some(name as Rank),
        }
    }

    pub fn is_on_host(&self, peer: Rank) -> bool {
        match self.abroad.as_ref().and_then(|peers| peers.stranger(peer)) {
            Some(stranger) => stranger.is_on_host,
            None => self.hosts[peer as usize] == self.hosts[self.rank as usize],
        }
    }
}

/// Peers can look it up after the next barrier.
pub fn publish(job: &Job, network: &str, address: &[u8]) -> Result<()> {
    split(address).iter().enumerate().try_for_each(|(piece, text)| job.publish(&key(network, piece), text))
}

fn key(network: &str, piece: usize) -> String {
    if piece == 0 { network.into() } else { format!("{network}{piece}") }
}

/// Pieces that any launcher stores. A byte that one might take for a separator becomes `%` and two digits.
fn split(address: &[u8]) -> Vec<String> {
    let mut pieces = vec![String::new()];
    for &byte in address {
        if pieces[pieces.len() - 1].len() >= PIECE {
            pieces.last_mut().into_iter().for_each(|full| full.push(CONTINUED));
            pieces.push(String::new());
        }
        let is_plain = byte.is_ascii_alphanumeric() || b",.:/[]".contains(&byte);
        let last = pieces.len() - 1;
        pieces[last] += &if is_plain { char::from(byte).into() } else { format!("%{byte:02x}") };
    }
    pieces
}

/// `None` if the pieces are malformed.
fn join(fetch: impl Fn(usize) -> Result<String>) -> Result<Option<Vec<u8>>> {
    let mut text = fetch(0)?;
    for piece in 1.. {
        let Some(head) = text.strip_suffix(CONTINUED) else { break };
        text = head.to_owned() + &fetch(piece)?;
    }
    let mut runs = text.split('%');
    let plain = runs.next().unwrap_or_default().as_bytes().to_vec();
    Ok(runs.try_fold(plain, |mut address, run| {
        let (digits, rest) = run.split_at_checked(2)?;
        address.push(u8::from_str_radix(digits, 16).ok()?);
        address.extend(rest.as_bytes());
        Some(address)
    }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn an_address_of_any_length_survives_the_store(address in prop::collection::vec(any::<u8>(), 0..2000)) {
            let pieces = split(&address);
            for piece in &pieces {
                prop_assert!(piece.len() < 1000 && piece.bytes().all(|it| it.is_ascii_graphic() && !b"=;".contains(&it)));
            }
            prop_assert_eq!(join(|piece| Ok(pieces[piece].clone())).unwrap(), Some(address));
        }
    }

    #[test]
    fn a_broken_escape_is_refused() {
        for text in ["a%", "%4", "%zz", "%\u{e9}1"] {
            assert_eq!(join(|_| Ok(text.into())).unwrap(), None, "{text}");
        }
    }
}
