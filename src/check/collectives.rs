//! Collectives: each rank compares its arguments with those of the rank before it, and its blocks with their senders'.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

use super::buffers::{InFlight, Use};
use super::findings::{Caller, error};
use super::notes::{self, Data, Epoch, Meeting, Note, Party};
use super::signature::Signature;
use super::{messages, races, requests};
use crate::bootstrap;
use crate::coll::{Call, Collective, Operation, Root, internal};
use crate::error::Result;
use crate::model::{Comm, Series};
use crate::os::ForkSafeMutex;
use crate::progress::{Progress, RequestId};
use crate::runtime::Cx;

const SEND: usize = 0;
const RECV: usize = 1;

/// The party that has come first to each meeting.
static WAITING: ForkSafeMutex<BTreeMap<Meeting, Party>> = ForkSafeMutex::new(BTreeMap::new());

pub(super) fn meet(meeting: Meeting, party: Party, is_own: bool) {
    let mut waiting = WAITING.lock();
    let Some(other) = waiting.remove(&meeting) else { return drop(waiting.insert(meeting, party)) };
    drop(waiting);
    let (own, theirs) = if is_own { (party, other) } else { (other, party) };
    let (from, calls) = (meeting.from, format!("\n  {}{}\n  {}{}", own.call, own.site, theirs.call, theirs.site));
    if own.call != theirs.call {
        let example = format!("{}the first is this rank's, and the second rank {from}'s", bootstrap::EXAMPLE);
        bootstrap::abort(1, format_args!("error: the collectives do not match{calls}\n{example}"));
    }
    let differ = |what: &str, example: String| error(format_args!("the {what} of a collective differ{calls}"), example);
    if own.counts != theirs.counts {
        differ("counts", format!("this rank and rank {from} give different arrays"));
    }
    if own.is_in_place != theirs.is_in_place {
        differ("buffers", format!("only one of this rank and rank {from} gives MPI_IN_PLACE"));
    }
    let Some((own, theirs)) = own.data.zip(theirs.data) else { return };
    if let Some((at, own, theirs)) = own.types.difference(&theirs.types, own.len.min(theirs.len)) {
        differ("types", format!("byte {at} is of {own} here, and of {theirs} on rank {from}"));
    } else if own.len != theirs.len {
        differ("sizes", format!("a block has {} bytes here, and {} on rank {from}", own.len, theirs.len));
    }
}

/// This rank's part in the next collective on a communicator.
struct Part<'a> {
    comm: &'a Comm,
    number: u32,
    party: Party,
}

impl<'a> Part<'a> {
    fn new(comm: &'a Comm, call: String, caller: Caller) -> Self {
        let series = [Series::Blocking, Series::Nonblocking, Series::Persistent];
        let number = series.into_iter().map(|series| comm.started_collectives(series)).fold(0, u32::wrapping_add);
        Self {
            comm,
            number,
            party: Party { call, site: caller.site.to_string(), data: None, counts: 0, is_in_place: false },
        }
    }

    fn meeting(&self, from: usize, is_of_block: bool) -> Meeting {
        Meeting { context: self.comm.context(), number: self.number, from, is_of_block }
    }

    fn tell(&self, cx: &mut Cx, to: usize, is_of_block: bool, party: Party) {
        let meeting = self.meeting(self.comm.rank(), is_of_block);
        if to == self.comm.rank() {
            return meet(meeting, party, false);
        }
        notes::send(cx, self.comm.peers().peer(to), &Note::Collective(meeting, party));
    }

    fn gives(&self, cx: &mut Cx, to: usize, data: Data) {
        self.tell(cx, to, true, Party { data: Some(data), ..self.party.clone() });
    }

    fn expects(&self, from: usize, data: Data) {
        meet(self.meeting(from, true), Party { data: Some(data), ..self.party.clone() }, true);
    }

    /// Compares what all ranks must give alike.
    fn pass_on(&self, cx: &mut Cx, party: Party) {
        let rank = self.comm.rank();
        if rank + 1 < self.comm.size() {
            self.tell(cx, rank + 1, false, party.clone());
        }
        if rank > 0 {
            meet(self.meeting(rank - 1, false), party, true);
        }
    }

    /// `signatures` has one for each block of a side, or one for all.
    fn compare(&self, cx: &mut Cx, call: Call, signatures: &[Vec<u32>; 2], in_place: bool) {
        let (rank, size) = (self.comm.rank(), self.comm.size());
        let data = |side: usize, block: usize, len| {
            let signature = signatures[side].get(block).or(signatures[side].first());
            Data { types: Signature(signature.copied().unwrap_or_default()).runs(), len }
        };
        let (is_root, mut party) = (call.root() == Some(Root::Rank(rank)), self.party.clone());
        match call {
            Call::Bcast { len, .. } => party.data = Some(data(RECV, 0, len)),
            Call::Reduce { len, .. }
            | Call::Allreduce { len }
            | Call::Scan { len, .. }
            | Call::ReduceScatterBlock { recv: len } => {
                party.data = Some(data(if in_place { RECV } else { SEND }, 0, len));
            }
            Call::ReduceScatter { recv } => {
                party.counts = FxBuildHasher.hash_one(recv);
                party.data = Some(data(RECV, 0, recv.iter().sum()));
            }
            Call::Gather { send, recv, .. }
            | Call::Scatter { send, recv, .. }
            | Call::Allgather { send, recv }
            | Call::Alltoall { send, recv } => {
                let has_both = is_root || call.root().is_none();
                let gives = if matches!(call, Call::Scatter { .. }) { is_root } else { !has_both };
                party.data = Some(if gives { data(SEND, 0, send) } else { data(RECV, 0, recv) });
                if has_both && !in_place {
                    self.gives(cx, rank, data(SEND, 0, send));
                    self.expects(rank, data(RECV, 0, recv));
                }
            }
            Call::Allgatherv { send, recv } => {
                party.counts = FxBuildHasher.hash_one(recv);
                party.data = Some(data(RECV, 0, recv.iter().copied().max().unwrap_or(0)));
                if !in_place {
                    self.gives(cx, rank, data(SEND, 0, send));
                    self.expects(rank, data(RECV, 0, recv[rank]));
                }
            }
            Call::Gatherv { root: Root::Rank(root), send, recv } => {
                let others = recv.iter().enumerate().filter(|block| block.0 != rank || !in_place);
                others.for_each(|(from, &len)| self.expects(from, data(RECV, 0, len)));
                if !in_place {
                    self.gives(cx, root, data(SEND, 0, send));
                }
            }
            Call::Scatterv { root: Root::Rank(root), send, recv } => {
                let others = send.iter().enumerate().filter(|block| block.0 != rank || !in_place);
                others.for_each(|(to, &len)| self.gives(cx, to, data(SEND, 0, len)));
                if !in_place {
                    self.expects(root, data(RECV, 0, recv));
                }
            }
            Call::Alltoallv { send, recv } => (0..size).for_each(|peer| {
                let given = if in_place { data(RECV, peer, recv[peer]) } else { data(SEND, peer, send[peer]) };
                self.gives(cx, peer, given);
                self.expects(peer, data(RECV, peer, recv[peer]));
            }),
            _ => {}
        }
        party.is_in_place =
            in_place && matches!(call, Call::Allreduce { .. } | Call::Alltoall { .. } | Call::Alltoallv { .. });
        self.pass_on(cx, party);
    }
}

/// Whether all members have a checker, and name their arguments alike.
fn is_comparable(cx: &Cx, comm: &Comm) -> bool {
    !comm.is_inter() && comm.group().iter().all(|peer| (peer as usize) < cx.setup().job.size)
}

/// A collective whose arguments have been checked.
pub struct Checked {
    caller: Caller,
    buffers: Vec<InFlight>,
    /// Its communicator, if it could end on one rank before another has begun it.
    unsynchronized: Option<Rc<Comm>>,
}

/// Call it before the collective is planned.
#[cold]
pub fn check(
    cx: &mut Cx,
    collective: &mut Collective,
    series: Series,
    call: &dyn for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>,
) -> Box<Checked> {
    let (comm, caller, lens) = (collective.comm().clone(), Caller::of(cx), collective.lens().clone());
    let (call, signatures, in_place) =
        (call(&lens[SEND], &lens[RECV]), collective.work().signatures.clone(), collective.work().in_place);
    let (sides, reducer) = collective.operands();
    let mut text = caller.function.trim_end_matches("_c").to_string();
    match reducer.map(|reducer| reducer.operation()) {
        Some(Operation::Builtin(op)) => text += &format!(" of {}", op.name()),
        Some(_) => text += " of the program's own operation",
        None => {}
    }
    if let Some(Root::Rank(root)) = call.root() {
        text += &format!(" with root {root}");
    }
    let (part, is_comparable) = (Part::new(&comm, text, caller), is_comparable(cx, &comm));
    messages::forget_choice();
    races::publish_recent(cx, Epoch::Before(comm.context(), part.number));
    if is_comparable {
        part.compare(cx, call, &signatures, in_place);
    }
    // A neighbour may be no rank, and its block then is not used. Nor is the result of rank 0 in an exclusive scan.
    let has_neighbours = call.is_among_neighbours();
    let output = match call {
        Call::Bcast { root, .. } if root == Root::Me || !comm.is_inter() && root == Root::Rank(comm.rank()) => {
            Use::Read
        }
        Call::Scan { exclusive: true, .. } if comm.rank() == 0 => Use::Read,
        _ => Use::Write,
    };
    let mut buffers = Vec::new();
    for (side, usage) in
        sides.iter().zip([Use::Read, output]).filter(|_| !has_neighbours && series != Series::Persistent)
    {
        for buffer in side {
            let buffer = InFlight::begin(caller, buffer, usage);
            buffers.push(if usage == Use::Read && series == Series::Nonblocking { buffer.sealed() } else { buffer });
        }
    }
    let needs_barrier = is_comparable && !has_neighbours && !call.synchronizes();
    Box::new(Checked { caller, buffers, unsynchronized: needs_barrier.then(|| comm.clone()) })
}

impl Checked {
    /// Makes the collective's request wait for all ranks, as any MPI may.
    pub fn hold(self, cx: &mut Cx, request: RequestId) -> Result<()> {
        requests::add(cx, request, self.caller, self.buffers);
        self.unsynchronized.map_or(Ok(()), |comm| internal::barrier_later(cx, &comm, Series::Checked, request))
    }

    /// Ends a blocking collective. If it does not synchronize the ranks itself, a barrier follows it.
    pub fn finish(self, cx: &mut Cx) -> Result<()> {
        let Some(comm) = self.unsynchronized else { return Ok(()) };
        cx.run_request(|cx, request| internal::barrier_later(cx, &comm, Series::Checked, request))
    }
}

/// `MPI_Finalize` is the last collective on `world`.
pub(super) fn finalize(cx: &mut Cx, world: &Comm) {
    let part = Part::new(world, "MPI_Finalize".into(), Caller::of(cx));
    part.pass_on(cx, part.party.clone());
}
