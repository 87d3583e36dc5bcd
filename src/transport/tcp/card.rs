//! What a rank publishes so that others can dial it: `SECRET.HOST,ADDRESS:PORT[/LIVENESS_PORT],...`.

use std::fmt;
use std::net::SocketAddr;

#[derive(Debug, PartialEq, Eq)]
pub struct Card {
    pub secret: u128,
    /// Identifies the host's network namespace: processes that share their interfaces have equal values.
    pub host: u64,
    pub addresses: Vec<ListenAddress>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ListenAddress {
    pub address: SocketAddr,
    /// The liveness port, which a rank without a progress thread binds and does not listen on. While such a rank
    /// computes, its accept queue may fill, and its kernel then ignores dials as a dead host would. It still refuses a
    /// connection to this port, which shows that the host is alive.
    pub liveness: Option<u16>,
}

impl Card {
    pub fn parse(text: &str) -> Option<Self> {
        let listening = |text: &str| match text.split_once('/') {
            Some((address, liveness)) => {
                Some(ListenAddress { address: address.parse().ok()?, liveness: Some(liveness.parse().ok()?) })
            }
            None => Some(ListenAddress { address: text.parse().ok()?, liveness: None }),
        };
        let (numbers, addresses) = text.split_once(',')?;
        let (secret, host) = numbers.split_once('.')?;
        let addresses = addresses.split(',').map(listening).collect::<Option<_>>()?;
        Some(Self {
            secret: u128::from_str_radix(secret, 16).ok()?,
            host: u64::from_str_radix(host, 16).ok()?,
            addresses,
        })
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:x}.{:x}", self.secret, self.host)?;
        self.addresses.iter().try_for_each(|ListenAddress { address, liveness }| match liveness {
            Some(liveness) => write!(f, ",{address}/{liveness}"),
            None => write!(f, ",{address}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::net::IpAddr;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]
        #[test]
        fn a_damaged_card_is_refused_or_whole(secret: u128, places in prop::collection::vec(any::<(IpAddr, u16, Option<u16>)>(), 1..4), at: usize, cut in 0..9usize, noise in r"[,/:.\[\]%0-9a-g]{0,3}|.") {
            let addresses = places.into_iter().map(|(ip, port, liveness)| ListenAddress { address: (ip, port).into(), liveness });
            let card = Card { secret, host: 7, addresses: addresses.collect() };
            let mut text = card.to_string();
            prop_assert_eq!(Card::parse(&text), Some(card));
            let at = at % text.len();
            text.replace_range(at..text.len().min(at + cut), &noise);
            if let Some(card) = Card::parse(&text) {
                prop_assert_eq!(card.addresses.len(), text.matches(',').count());
                prop_assert_eq!(Card::parse(&card.to_string()), Some(card));
            }
        }
    }
}
