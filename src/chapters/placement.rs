//! The endpoint of a new communicator or window. All its members choose the same.

use std::rc::Rc;

use crate::coll::internal;
use crate::error::Result;
use crate::model::{Comm, Members};
use crate::progress::Progress;
use crate::runtime::{self, Cx};
use crate::transport::ENDPOINTS;

/// The words of an address that one round gathers. Most addresses take one.
const WORDS: usize = 16;

/// Opens the endpoint for this unused context. If a network lies between the members, all of them must call it.
pub fn endpoint_for(cx: &mut Cx, context: u64, members: &Members) -> Result<usize> {
    let (setup, Some(turn)) = (cx.setup(), Comm::turn_of(context, ENDPOINTS - 1)) else { return Ok(0) };
    let (index, has_room) = (1 + turn, setup.node.endpoints() == ENDPOINTS);
    let is_alone = members.size() == 1 && !members.is_inter();
    if is_alone || members.everyone().all(|rank| setup.node.uses_only_shared_memory(rank)) {
        return if has_room { runtime::open_endpoint(cx.instance, index).map(|()| index) } else { Ok(0) };
    }
    // Other jobs are known only to the first endpoint.
    if members.everyone().any(|rank| rank as usize >= setup.job.size) {
        return Ok(0);
    }
    let address = if has_room { runtime::open_queue(cx, index) } else { None };
    let members = members.clone();
    let is_connected =
        cx.elsewhere(0, |cx| connect(cx, Rc::new(Comm::of(context, members)).whole(), index, address))?;
    Ok(if is_connected { index } else { 0 })
}

/// Makes the members' endpoints with this `index` know each other's addresses. False if one of them has none.
fn connect(cx: &mut Cx, comm: &Rc<Comm>, index: usize, address: Option<Vec<u8>>) -> Result<bool> {
    let known = match address {
        Some(_) => Some(cx.elsewhere(index, |cx| Ok(cx.engine().links.addresses().clone()))?),
        None => None,
    };
    let knows_all = known.as_ref().is_some_and(|known| {
        let known = known.lock();
        comm.everyone().all(|rank| known.contains_key(&rank))
    });
    // A length of 0 says that a rank has no address.
    let states = internal::allgather(cx, comm, [address.as_ref().map_or(0, Vec::len) as u64, knows_all.into()])?;
    let (Some(address), Some(known)) = (address, known) else { return Ok(false) };
    if states.iter().any(|&[len, _]| len == 0) {
        return Ok(false);
    }
    if states.iter().all(|&[_, knows_all]| knows_all == 1) {
        return Ok(true);
    }
    let mut addresses = vec![Vec::new(); comm.size()];
    for round in 0..states.iter().map(|&[len, _]| len as usize).max().unwrap_or(0).div_ceil(8 * WORDS) {
        let (mut piece, rest) = ([[0; 8]; WORDS], address.get(8 * WORDS * round..).unwrap_or_default());
        piece.as_flattened_mut().iter_mut().zip(rest).for_each(|(byte, own)| *byte = *own);
        for (address, words) in addresses.iter_mut().zip(internal::allgather(cx, comm, piece.map(u64::from_ne_bytes))?)
        {
            address.extend(words.map(u64::to_ne_bytes).as_flattened());
        }
    }
    addresses.iter_mut().zip(&states).for_each(|(address, &[len, _])| address.truncate(len as usize));
    known.lock().extend(comm.everyone().zip(addresses));
    // A network may need a peer's address to answer its first packet.
    internal::barrier(cx, comm).map(|()| true)
}
