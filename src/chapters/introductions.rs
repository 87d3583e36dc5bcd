//! Two groups get to know each other through their leaders. They may be of different jobs.
//!
//! The leaders swap their members' names. Between jobs they go on to swap cards, then addresses if some pair shares no
//! memory, and last the word that all are ready: no packet may reach a process that does not know its sender yet.

use std::rc::Rc;

use crate::bootstrap::Name;
use crate::coll::create;
use crate::coll::internal::{agree, allgather, share};
use crate::dynamic::Card;
use crate::error::Result;
use crate::model::{Comm, Group};
use crate::os::{self, Region, Scratch};
use crate::runtime::{self, Cx, inter_job_peers};

/// The words for a network address: its length in bytes, and the bytes.
const ADDRESS: usize = 128;

struct Talk<'a, F> {
    local: &'a Rc<Comm>,
    leader: usize,
    swap: F,
}

impl<F: FnMut(&mut Cx, &[u64]) -> Result<Vec<u64>>> Talk<'_, F> {
    /// The other group's words. A failure of either group becomes the other's too.
    fn tell(&mut self, cx: &mut Cx, ours: Result<Vec<u64>>) -> Result<Vec<u64>> {
        let theirs = if self.local.rank() == self.leader {
            let message = ours.as_ref().map_or(vec![0], |words| [words, &[1][..]].concat());
            (self.swap)(cx, &message).and_then(|mut theirs| {
                ensure!(theirs.pop() == Some(1), Other, "the other group has failed to connect");
                Ok(theirs)
            })
        } else {
            Ok(Vec::new())
        };
        let theirs = share(cx, self.local, self.leader, theirs, "reach the other group");
        ours.and(theirs)
    }

    /// Each member gives `N` words, and gets those of each member of both groups.
    fn pool<const N: usize>(&mut self, cx: &mut Cx, own: Result<[u64; N]>, count: usize) -> Result<[Vec<[u64; N]>; 2]> {
        let ours = agree(cx, self.local, own, "open a network").and_then(|own| allgather(cx, self.local, own));
        let theirs = self.tell(cx, ours.clone().map(|all| all.concat()))?;
        ensure!(theirs.len() == N * count, Other, "the other group has sent a malformed introduction");
        Ok([ours?, theirs.as_chunks().0.to_vec()])
    }

    /// Makes the other group's `count` processes reachable.
    fn open_inter_job_network(&mut self, cx: &mut Cx, count: usize) -> Result<()> {
        let own = inter_job_peers::card(cx);
        let cards = self.pool(cx, Ok(own.to_words()), count)?;
        let [ours, theirs] = cards.map(|all| all.into_iter().map(Card::from_words).collect::<Vec<_>>());
        let is_inter_node = |card: &Card| theirs.iter().any(|other| card.needs_network_to(other));
        let mut addresses = vec![[0; ADDRESS]; count];
        if ours.iter().any(is_inter_node) {
            let address =
                if is_inter_node(&own) { cx.elsewhere(0, inter_job_peers::open_network) } else { Ok(Vec::new()) };
            [_, addresses] = self.pool(cx, address.and_then(|bytes| address_to_words(&bytes)), count)?;
        }
        let admitted = cx.elsewhere(0, |cx| {
            runtime::look_for_departures(cx);
            let mut foreign = theirs.iter().zip(&addresses).filter(|(card, _)| card.job() != own.job());
            foreign.try_for_each(|(card, address)| inter_job_peers::admit(cx, &own, card, address_from_words(address)?))
        });
        let admitted = agree(cx, self.local, admitted, "reach a process of the other group");
        self.tell(cx, admitted.map(|()| Vec::new())).map(drop)
    }
}

fn address_to_words(bytes: &[u8]) -> Result<[u64; ADDRESS]> {
    ensure!(bytes.len() <= 8 * (ADDRESS - 1), Other, "this host has too many addresses: name some in UCX_NET_DEVICES");
    let mut padded = [&bytes.len().to_ne_bytes(), bytes].concat();
    padded.resize(8 * ADDRESS, 0);
    Ok(Region::of(&mut padded).to_words().try_into().expect("of that length"))
}

fn address_from_words(words: &[u64; ADDRESS]) -> Result<Vec<u8>> {
    let mut bytes = Scratch::from_words(&words[1..])?.region().to_vec();
    bytes.truncate(words[0] as usize);
    Ok(bytes)
}

/// An intercommunicator that has no handle yet. Only the leader calls `swap`, which trades words with the other leader.
pub fn meet(
    cx: &mut Cx,
    local: &Rc<Comm>,
    leader: usize,
    mut swap: impl FnMut(&mut Cx, &[u64]) -> Result<Vec<u64>>,
) -> Result<Comm> {
    let peers = &cx.setup().peers;
    let ours: Vec<Name> = local.group().iter().map(|peer| peers.name(peer)).collect();
    // Each leader offers a context for one job and one for several.
    let offers =
        if local.rank() == leader { [create::mint(local), Comm::drawn_context(os::random() as u64)] } else { [0; 2] };
    let choose = |cx: &mut Cx, words: &[u64]| {
        let mut theirs = swap(cx, words)?;
        theirs.iter_mut().zip(offers).for_each(|(theirs, ours)| *theirs = ours.min(*theirs));
        Ok(theirs)
    };
    let theirs = Talk { local, leader, swap: choose }.tell(cx, Ok([&offers[..], &ours].concat()))?;
    let &[at_home, inter_job, _, ..] = &theirs[..] else { bail!(Other, "the other group has no members") };
    let theirs = &theirs[2..];
    let is_one_job = ours.iter().chain(theirs).all(|&name| peers.rank_of(name).is_some());
    if !is_one_job {
        Talk { local, leader, swap }.open_inter_job_network(cx, theirs.len())?;
    }
    let remote: Option<Group> = theirs.iter().map(|&name| peers.find(name)).collect();
    let remote = remote.ok_or_else(|| error!(Other, "the other group has sent a malformed introduction"))?;
    ensure!(remote.intersection(local.group()).is_empty(), Comm, "the local and the remote group overlap");
    Ok(create::between(cx, if is_one_job { at_home } else { inter_job }, local.group().clone(), local.rank(), remote))
}
