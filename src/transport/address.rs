//! Addresses: byte strings that a rank publishes, and that a peer fetches when it first needs one.

use std::sync::Arc;

use crate::bootstrap::{self, Job, Rank};
use crate::error::Result;

/// The most characters in one value of the launcher's store. PMI-1's launchers allow 1,024.
const PIECE: usize = 960;
/// It ends every piece but the last.
const CONTINUED: char = '+';

/// Who a network transport's peers are.
#[derive(Clone)]
pub struct AddressBook {
    pub rank: Rank,
    /// Each peer's host.
    pub hosts: Arc<[u32]>,
    pub lookup: Arc<dyn Fn(Rank) -> Result<Vec<u8>> + Send + Sync>,
}

impl AddressBook {
    /// The addresses that the job's ranks [`publish`] for `network`.
    pub fn of_job(job: &Job, network: &'static str) -> Self {
        let lookup = move |peer| {
            let address = join(|piece| bootstrap::lookup(&key(network, piece), peer))?;
            address.ok_or_else(|| error!(Other, "rank {peer} published a malformed address"))
        };
        Self { rank: job.rank, hosts: job.hosts.clone(), lookup: Arc::new(lookup) }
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
