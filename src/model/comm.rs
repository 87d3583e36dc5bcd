//! A communicator as the layers that communicate see it: who is in it, and the context of its messages.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::ops::Deref;
use std::rc::Rc;
use std::sync::Arc;

use super::{Group, Neighbours, Topology};

/// Collectives match only within one series, in the order in which they were started.
///
/// The standard has all members start all their collectives in one order. Programs that were tried on MPICH may keep only
/// the order within each of the first three. The others keep a mistake from passing for success.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Series {
    Blocking,
    Nonblocking,
    Persistent,
    /// The library's own.
    #[default]
    Internal,
    Final,
    /// The comparisons and barriers that the checker adds.
    Checked,
}

impl Series {
    pub const ALL: [Self; 6] =
        [Self::Blocking, Self::Nonblocking, Self::Persistent, Self::Internal, Self::Final, Self::Checked];

    /// The series of a collective's message, which the low 3 bits of its tag hold.
    pub fn of_tag(tag: i32) -> Self {
        Self::ALL[tag as usize % 8 % Self::ALL.len()]
    }
}

/// What never changes about a communicator. Any thread may hold it.
#[derive(Clone)]
pub struct Members {
    rank: usize,
    group: Arc<Group>,
    /// The group that sends and receives address: `group` again, unless this is an intercommunicator.
    peers: Arc<Group>,
    is_inter: bool,
    is_low: bool,
    topology: Option<Arc<Topology>>,
}

/// A communicator within its endpoint.
pub struct Comm {
    context: Cell<u64>,
    members: Members,
    /// Whether this rank wants the communicators that it makes from this one to have endpoints of their own.
    pub allows_multi_endpoint: bool,
    inter: Option<Box<Inter>>,
    /// How many collectives of each series have been started.
    collectives: [Cell<u32>; Series::ALL.len()],
    /// What the collectives keep for this communicator.
    pub cache: OnceCell<Box<dyn Any>>,
}

/// The intracommunicators within an intercommunicator, made when first needed.
#[derive(Default)]
struct Inter {
    local: OnceCell<Rc<Comm>>,
    whole: OnceCell<Rc<Comm>>,
}

impl Members {
    #[inline]
    pub fn rank(&self) -> usize {
        self.rank
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.group.len()
    }

    #[inline]
    pub fn group(&self) -> &Arc<Group> {
        &self.group
    }

    pub fn remote(&self) -> Option<&Arc<Group>> {
        self.is_inter.then_some(&self.peers)
    }

    #[inline]
    pub fn is_inter(&self) -> bool {
        self.is_inter
    }

    /// The remote group of an intercommunicator, else the local one.
    #[inline]
    pub fn peers(&self) -> &Group {
        &self.peers
    }

    /// The members of both groups.
    pub fn everyone(&self) -> impl Iterator<Item = u32> {
        self.group.iter().chain(self.remote().into_iter().flat_map(|remote| remote.iter()))
    }

    /// Whether the local group's leader has the lower name. The two sides of an intercommunicator answer differently.
    pub fn is_low(&self) -> bool {
        self.is_low
    }

    pub fn topology(&self) -> Option<&Topology> {
        self.topology.as_deref()
    }

    /// `None` without a topology.
    pub fn neighbours(&self) -> Option<Neighbours> {
        self.topology().map(|topology| topology.neighbours(self.rank))
    }
}

impl Deref for Comm {
    type Target = Members;

    #[inline(always)]
    fn deref(&self) -> &Members {
        &self.members
    }
}

impl Comm {
    /// What collectives add to its context.
    pub const COLLECTIVES: u64 = 1;
    /// The bit of a context whose communicator should have an endpoint of its own.
    pub const MULTI_ENDPOINT: u64 = 1 << 63;
    /// The bit of a context that is random, since its communicator descends from one that spans jobs.
    const DRAWN: u64 = 1 << 62;
    pub const WORLD_CONTEXT: u64 = 0;
    pub const SELF_CONTEXT: u64 = 4;

    /// The context that `leader` (a peer, below 2^24) gives its `serial`th communicator, counted from 1. No two
    /// are alike, so none is reused. The next three multiples of 4 belong to [`Self::local`] and [`Self::whole`].
    pub fn context_of(leader: u32, serial: u64) -> u64 {
        (serial << 24 | u64::from(leader)) << 4
    }

    /// A context for processes that count no serial numbers together. It has 58 bits of `random`.
    pub fn drawn_context(random: u64) -> u64 {
        Self::DRAWN | random >> 6 << 4
    }

    pub fn may_span_jobs(&self) -> bool {
        self.context() & Self::DRAWN != 0
    }

    /// Which of the `endpoints` the communicator with this context should have. One leader's communicators take them in
    /// turn.
    pub fn turn_of(context: u64, endpoints: usize) -> Option<usize> {
        let (serial, leader) = ((context & !Self::MULTI_ENDPOINT) >> 28, context >> 4 & 0xff_ffff);
        (context & Self::MULTI_ENDPOINT != 0).then(|| (serial + leader) as usize % endpoints)
    }

    pub fn of(context: u64, members: Members) -> Self {
        let (inter, collectives, cache) = (members.is_inter.then(Box::default), Default::default(), OnceCell::new());
        Self { context: Cell::new(context), members, allows_multi_endpoint: false, inter, collectives, cache }
    }

    pub fn new(context: u64, group: Arc<Group>, rank: usize) -> Self {
        Self::of(context, Members { rank, peers: group.clone(), group, is_inter: false, is_low: true, topology: None })
    }

    /// Both groups use the same context.
    pub fn new_inter(context: u64, group: Arc<Group>, rank: usize, remote: Arc<Group>, is_low: bool) -> Self {
        Self::of(context, Members { rank, group, peers: remote, is_inter: true, is_low, topology: None })
    }

    pub fn with_topology(mut self, topology: Topology) -> Self {
        self.members.topology = Some(Arc::new(topology));
        self
    }

    /// A communicator with this one's groups and topology, in another context.
    pub fn duplicate(&self, context: u64) -> Self {
        Self { allows_multi_endpoint: self.allows_multi_endpoint, ..Self::of(context, self.members.clone()) }
    }

    /// The context, a multiple of 4. The user's messages travel in it, and the library's own in the next three.
    #[inline]
    pub fn context(&self) -> u64 {
        self.context.get()
    }

    /// Sets the context of a nonblocking duplicate, which exists before its context is agreed.
    pub fn set_context(&self, context: u64) {
        self.context.set(context);
    }

    /// The number of a new collective.
    #[inline]
    pub fn next_collective(&self, series: Series) -> u32 {
        let count = &self.collectives[series as usize];
        count.replace(count.get().wrapping_add(1))
    }

    pub fn started_collectives(&self, series: Series) -> u32 {
        self.collectives[series as usize].get()
    }

    /// An intracommunicator over the local group.
    pub fn local(self: &Rc<Self>) -> &Rc<Self> {
        let Some(inter) = &self.inter else { return self };
        let context = self.context() + if self.is_low() { 4 } else { 8 };
        inter.local.get_or_init(|| Rc::new(Self::new(context, self.group.clone(), self.rank)))
    }

    /// An intracommunicator over both groups, the low one first.
    pub fn whole(self: &Rc<Self>) -> &Rc<Self> {
        let Some(inter) = &self.inter else { return self };
        inter.whole.get_or_init(|| Rc::new(self.merged(self.context() + 12, self.is_low())))
    }

    /// Joins the two groups of an intercommunicator.
    pub fn merged(&self, context: u64, local_first: bool) -> Self {
        let (first, second, rank) = match local_first {
            true => (&self.group, &self.peers, self.rank),
            false => (&self.peers, &self.group, self.peers.len() + self.rank),
        };
        Self::new(context, Arc::new(first.iter().chain(second.iter()).collect()), rank)
    }
}
