//! What the links to other jobs promise where there is a fast network. A second TCP stands in for that here.

use std::sync::Arc;

use super::pair::{Seen, Side, between_jobs_with, connected, packets, until};
use super::setup::{open_tcp, settings};
use crate::bootstrap::{Peers, Places};
use crate::transport::interface::Transport;
use crate::transport::net::AddressBook;
use crate::transport::paired::{Paired, split_address};

/// Without `reaches`, the fast network's address of a peer leads to a process that never answers.
fn jobs(reaches: bool) -> [Side; 2] {
    let silent = open_tcp(AddressBook::new((0, Places::new(&[0])), None, settings(), |_| Ok(Vec::new())));
    let nowhere = Box::leak(silent).attributes().address.clone();
    connected(between_jobs_with(&|peers: Arc<Peers>| {
        let book = |network: usize| {
            let (table, nowhere) = (peers.clone(), nowhere.clone());
            let lookup = move |peer| match split_address(&table.inter_job_peer(peer).unwrap().address) {
                _ if network == 1 && !reaches => Ok(nowhere.clone()),
                addresses => Ok(addresses[network].clone()),
            };
            AddressBook::new((0, Places::new(&[0])), Some(peers.clone()), settings(), lookup)
        };
        let fast = book(1);
        Box::new(Paired::new(open_tcp(book(0)), open_tcp(fast.clone()), fast).unwrap()) as Box<dyn Transport>
    }))
}

#[test]
fn packets_take_the_fast_network_only_if_a_probe_has_come_back_and_tcp_tells_the_end() {
    for (reaches, says_goodbye) in [(true, true), (true, false), (false, false)] {
        let [mut stayer, mut leaver] = jobs(reaches);
        assert!((0..50).all(|_| leaver.try_send(1000)));
        let sent: Vec<_> = leaver.network.transport.traffic().iter().map(|device| device.sent > 50_000).collect();
        assert_eq!([sent[0], sent[sent.len() / 2]], [!reaches, reaches]);
        if says_goodbye {
            leaver.network.transport.say_goodbye();
        }
        drop(leaver);
        until("the peer is lost", || {
            stayer.poll();
            stayer.has_lost()
        });
        assert!(
            matches!(stayer.seen.pop(), Some(Seen::Lost { peer: Some(1), has_died, .. }) if has_died != says_goodbye)
        );
        assert!(stayer.seen == packets(51) && stayer.network.transport.has_left(1));
    }
}
