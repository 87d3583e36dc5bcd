//! A machine for plans, which moves their bytes and counts what crosses between nodes.
//!
//! A byte says where it came from and how it was combined, so a wrong order or operand shows.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::super::Form;
use super::super::model::{Choice, DEPTH, Time};
use super::super::{Area, Call, NOTICE, Neighbours, Nodes, Peer, Plan, Planner, Span, Step, Tuning};

#[derive(Clone, Debug, PartialEq)]
pub enum Byte {
    Unset,
    /// One of a plan's constants.
    Number(u8),
    Text(Rc<str>),
}

/// A rank's inputs and outputs.
pub type Buffers = [Vec<Vec<Byte>>; 2];

#[derive(Clone)]
pub struct Setting {
    pub size: usize,
    pub tuning: Tuning,
    /// Each rank's node, and how each node's ranks see the group.
    pub node_of: Rc<[usize]>,
    pub nodes: Rc<FxHashMap<usize, Nodes>>,
    /// Given if the ranks use staging buffers.
    pub domain_of: Option<fn(usize) -> u32>,
    /// Each rank's neighbours, and whether the others know them.
    pub neighbours: fn(&Self, usize) -> Vec<Peer>,
    pub knows_topology: bool,
    pub form: Form,
    pub in_place: bool,
    pub commutes: bool,
    /// Whether a combination shows its operands in brackets.
    pub brackets: bool,
}

impl Setting {
    pub fn on(node_of: impl IntoIterator<Item = usize>) -> Self {
        let (node_of, mut nodes) = (Rc::<[usize]>::from_iter(node_of), FxHashMap::default());
        for (rank, &node) in node_of.iter().enumerate() {
            nodes.entry(node).or_insert_with(|| Nodes::new(rank, node_of.len(), |rank| node_of[rank]));
        }
        Self { size: node_of.len(), node_of, nodes: nodes.into(), ..Self::of(1) }
    }

    /// So many ranks, each on a node of its own.
    pub fn apart(size: usize) -> Self {
        Self { node_of: (0..size).collect(), ..Self::of(size) }
    }

    /// So many ranks on one node.
    pub fn of(size: usize) -> Self {
        Self {
            size,
            tuning: Tuning::DEFAULT,
            node_of: vec![0; size].into(),
            nodes: Rc::default(),
            domain_of: None,
            neighbours: |_, _| Vec::new(),
            knows_topology: true,
            form: Form::Deferred,
            in_place: false,
            commutes: false,
            brackets: false,
        }
    }

    pub fn node_of(&self, rank: usize) -> usize {
        self.node_of[rank]
    }

    fn with_planner(&self, rank: usize, work: impl FnOnce(&Planner, &mut Plan)) -> Plan {
        let (nodes, mut plan) = (self.nodes.get(&self.node_of[rank]), Plan::default());
        let edges: Vec<_> = (self.neighbours)(self, rank).into_iter().map(Some).collect();
        let targets_of = |rank: Peer| (self.neighbours)(self, rank as usize);
        let targets_of = self.knows_topology.then_some(&targets_of as &dyn Fn(Peer) -> Vec<Peer>);
        let planner = Planner {
            rank,
            size: self.size,
            remote: None,
            node_of: &|rank| self.node_of[rank],
            is_one_node: nodes.map_or(self.node_of[self.size - 1] == 0, |nodes| nodes.leaders.len() == 1),
            nodes: nodes.filter(|nodes| (2..self.size).contains(&nodes.leaders.len())),
            domain_of: self.domain_of.as_ref().map(|it| it as &dyn Fn(usize) -> u32),
            neighbours: Neighbours { sources: &edges, targets: &edges, grid: false, targets_of },
            tuning: &self.tuning,
            in_place: self.in_place,
            parts_of: &|rank| [rank as u32 / 8, rank as u32 / 32],
            form: self.form,
            unit: 1,
            commutes: self.commutes,
        };
        work(&planner, &mut plan);
        plan
    }

    pub fn plan(&self, rank: usize, call: Call) -> Plan {
        self.with_planner(rank, |planner, plan| planner.plan(call, plan))
    }

    /// Each rank's outputs, one after the other, after a call on these `buffers`.
    pub fn run<'a>(&self, call: impl Fn(usize) -> Call<'a>, buffers: impl Fn(usize) -> Buffers) -> Vec<Vec<Byte>> {
        let machine = Machine::run(self, &call, Some(&buffers));
        machine.ranks.into_iter().map(|rank| rank.sides[1].concat()).collect()
    }

    /// The most bytes that enter or leave a node. Unless a plan has a sequel, the plans need not run for that.
    pub fn busiest_link<'a>(&self, call: impl Fn(usize) -> Call<'a>) -> usize {
        let mut links = vec![[0; 2]; self.size];
        for rank in 0..self.size {
            let plan = self.plan(rank, call(rank));
            if plan.sequel.is_some() {
                return self.count(call).busiest_link;
            }
            for step in plan.steps {
                if let Step::Send(peer, span) = step
                    && self.node_of(rank) != self.node_of(peer as usize)
                {
                    links[self.node_of(rank)][0] += span.len;
                    links[self.node_of(peer as usize)][1] += span.len;
                }
            }
        }
        links.concat().into_iter().max().unwrap_or(0)
    }

    /// What a call costs between the nodes. No data moves.
    pub fn count<'a>(&self, call: impl Fn(usize) -> Call<'a>) -> Counts {
        let machine = Machine::run(self, &call, None);
        let latest = machine.ranks.iter().fold(Clock::default(), |latest, rank| latest.max(rank.clock));
        Counts {
            busiest_link: machine.links.values().flatten().copied().max().unwrap_or(0),
            messages: machine.messages,
            rounds: latest.rounds,
            time: latest.time,
            choice: machine.choice.expect("every call has one"),
        }
    }
}

#[derive(Debug)]
pub struct Counts {
    /// The most bytes that enter or leave a node.
    pub busiest_link: usize,
    pub messages: usize,
    /// The most messages of which each was sent after the one before had come.
    pub rounds: usize,
    /// When the last rank ends under the network's figures, if each rank has a link of its own.
    pub time: Time,
    pub choice: Choice,
}

#[derive(Clone, Copy, Default)]
struct Clock {
    rounds: usize,
    time: Time,
}

impl Clock {
    fn max(self, other: Self) -> Self {
        Self { rounds: self.rounds.max(other.rounds), time: self.time.max(other.time) }
    }
}

#[derive(Default)]
struct Rank {
    plan: Plan,
    next: usize,
    /// Whether this plan's bytes are followed.
    has_data: bool,
    sides: Buffers,
    scratch: Vec<Byte>,
    staging: Vec<Byte>,
    /// The flag of each round so far, and whether it is raised.
    flags: Vec<(Vec<Byte>, bool)>,
    /// For each set, the transfers that have not taken place. They do only when both sides have started them, which is
    /// the least that a send may do.
    in_flight: [usize; DEPTH + 1],
    set: usize,
    /// The sender of each notice, by its place in the scratch memory, and the owner of each staging buffer.
    notices: FxHashMap<usize, usize>,
    staging_owners: Vec<usize>,
    /// The combinations that receives do, by the place of their bytes in the scratch memory.
    fused: FxHashMap<usize, [Span; 3]>,
    clock: Clock,
    /// For each set, when its messages would arrive on a free link, and how long they occupy it.
    arrivals: [Vec<(Clock, Time)>; DEPTH + 1],
    /// When the link is free to send, and to receive.
    free: [Time; 2],
}

impl Rank {
    fn begin(&mut self, plan: Plan, has_data: bool) {
        self.has_data = has_data || plan.sequel.is_some();
        self.scratch = plan.constants.iter().copied().map(Byte::Number).collect();
        self.scratch.resize(if self.has_data { plan.scratch } else { 0 }, Byte::Unset);
        self.plan = plan;
        self.next = 0;
    }

    fn bytes(&mut self, Span { area, offset, len }: Span) -> &mut [Byte] {
        let whole = match area {
            _ if len == 0 || !self.has_data => return &mut [],
            Area::Input(index) => &mut self.sides[0][index as usize],
            Area::Output(index) => &mut self.sides[1][index as usize],
            Area::Scratch => &mut self.scratch,
            Area::Staging(_) => &mut self.staging,
            Area::Flag(_) => &mut self.flags.last_mut().unwrap().0,
        };
        &mut whole[offset..offset + len]
    }

    fn store(&mut self, span: Span, bytes: &[Byte]) {
        assert!(!matches!(span.area, Area::Input(_) | Area::Staging(1..)), "{span:?} is only for reading");
        self.bytes(span)[..bytes.len()].clone_from_slice(bytes);
    }

    fn end_wait(&mut self) {
        let mut arrivals = std::mem::take(&mut self.arrivals[self.set]);
        arrivals.sort_by_key(|arrival| arrival.0.time);
        for (arrival, occupied) in arrivals {
            self.free[1] = arrival.time.max(self.free[1] + occupied);
            self.clock = self.clock.max(Clock { time: self.free[1], ..arrival });
        }
    }
}

/// A transfer that one side has started: its span and set, and for a send when it would arrive.
type Started = (Span, usize, Clock);

struct Machine<'a> {
    setting: &'a Setting,
    ranks: Vec<Rank>,
    /// The sends and the receives from one rank to another that wait for each other.
    queues: FxHashMap<(usize, usize), [VecDeque<Started>; 2]>,
    ready: Vec<usize>,
    /// The bytes that have left each node, and entered it.
    links: FxHashMap<usize, [usize; 2]>,
    messages: usize,
    choice: Option<Choice>,
}

impl<'a> Machine<'a> {
    fn run<'c>(
        setting: &'a Setting,
        call: &dyn Fn(usize) -> Call<'c>,
        buffers: Option<&dyn Fn(usize) -> Buffers>,
    ) -> Self {
        let start = |number| {
            let mut rank =
                Rank { sides: buffers.map(|buffers| buffers(number)).unwrap_or_default(), ..Rank::default() };
            rank.begin(setting.plan(number, call(number)), buffers.is_some());
            rank
        };
        let ranks: Vec<_> = (0..setting.size).map(start).collect();
        let (choice, ready) = (ranks[0].plan.choices.first().copied(), (0..setting.size).collect());
        let (queues, links) = Default::default();
        let mut machine = Self { setting, ranks, queues, ready, links, messages: 0, choice };
        while let Some(me) = machine.ready.pop() {
            while machine.step(me) || machine.resume(me, call(me), buffers.is_some()) {}
        }
        let has_ended = |rank: &Rank| rank.next == rank.plan.steps.len() && rank.in_flight == [0; DEPTH + 1];
        assert!(
            machine.ranks.iter().all(has_ended),
            "deadlock in {:?} by {choice:?} on {:?}",
            call(0),
            setting.node_of
        );
        machine
    }

    /// Begins the rank's next plan, if it has ended one that has a sequel.
    fn resume(&mut self, me: usize, call: Call, has_data: bool) -> bool {
        let rank = &mut self.ranks[me];
        let (Some(sequel), Call::Alltoallv { send, recv }) = (&rank.plan.sequel, call) else { return false };
        if rank.next < rank.plan.steps.len() {
            return false;
        }
        let scratch: Vec<_> =
            rank.scratch.iter().map(|byte| if let Byte::Number(it) = byte { *it } else { 0 }).collect();
        let lens = [send.to_vec(), recv.to_vec()];
        let plan = self.setting.with_planner(me, |planner, plan| planner.resume(&lens, sequel, &scratch, plan));
        rank.begin(plan, has_data);
        true
    }

    /// The bytes of `span` as rank `me` sees them.
    fn read(&mut self, me: usize, span: Span) -> Vec<Byte> {
        if let Area::Flag(member) = span.area {
            return self.flag(me, member).unwrap()[span.offset..][..span.len].to_vec();
        }
        let owner =
            if let Area::Staging(number) = span.area { self.ranks[me].staging_owners[number as usize] } else { me };
        self.ranks[owner].bytes(span).to_vec()
    }

    /// The flag of a member of the node of `me`, in the round that `me` is in, if it has been raised.
    fn flag(&self, me: usize, member: u32) -> Option<&[Byte]> {
        let mut node = (0..self.setting.size).filter(|&rank| self.setting.node_of(rank) == self.setting.node_of(me));
        let flag = self.ranks[node.nth(member as usize).unwrap()].flags.get(self.ranks[me].flags.len() - 1)?;
        flag.1.then_some(&flag.0)
    }

    fn combine(&mut self, me: usize, [left, right, into]: [Span; 3]) {
        let brackets = self.setting.brackets;
        let join = |pair| match pair {
            (Byte::Text(a), Byte::Text(b)) if brackets => Byte::Text(format!("({a}{b})").into()),
            (Byte::Text(a), Byte::Text(b)) => Byte::Text([a, b].concat().into()),
            pair => panic!("{pair:?} are combined"),
        };
        let (left, right) = (self.read(me, left), self.read(me, right));
        let joined: Vec<_> = left.into_iter().zip(right).map(join).collect();
        self.ranks[me].store(into, &joined);
    }

    /// Takes the rank's next step, unless it must wait or has ended.
    fn step(&mut self, me: usize) -> bool {
        if let Some(&Step::Await { member, len }) = self.ranks[me].plan.steps.get(self.ranks[me].next) {
            let Some(flag) = self.flag(me, member) else { return false };
            assert_eq!(flag.len(), len);
        }
        let (rank, Tuning { network, post, .. }) = (&mut self.ranks[me], &self.setting.tuning);
        let step = match rank.plan.steps.get(rank.next) {
            Some(Step::Wait) if rank.in_flight[rank.set] > 0 => return false,
            Some(&step) => step,
            None => return false,
        };
        rank.next += 1;
        match step {
            Step::Send(peer, span) => {
                let mut arrival = rank.clock;
                if self.setting.node_of(me) != self.setting.node_of(peer as usize) {
                    rank.free[0] = rank.free[0].max(rank.clock.time) + network.message(span.len);
                    arrival = Clock { rounds: arrival.rounds + 1, time: rank.free[0] + network.latency };
                }
                self.start((me, peer as usize), 0, span, arrival);
            }
            Step::Recv(peer, span) => {
                if span.len == NOTICE {
                    rank.notices.insert(span.offset, peer as usize);
                }
                self.start((peer as usize, me), 1, span, Clock::default());
            }
            Step::RecvFused { peer, combination, is_left } => {
                let Step::Fused { left, right, into } = rank.plan.steps[combination] else { panic!("it is not fused") };
                let arriving = if is_left { left } else { right };
                rank.fused.insert(arriving.offset, [left, right, into]);
                self.start((peer as usize, me), 1, arriving, Clock::default());
            }
            Step::Fused { .. } | Step::Await { .. } => {}
            Step::Round => rank.flags.push(Default::default()),
            Step::Claim(len) => rank.flags.last_mut().unwrap().0 = vec![Byte::Unset; len],
            Step::Raise(_) => {
                rank.flags.last_mut().unwrap().1 = true;
                self.ready.extend(0..self.setting.size);
            }
            Step::Wait => rank.end_wait(),
            Step::Switch(set) => rank.set = set,
            Step::Pin(_) | Step::Unpin => {
                // A rank that reads this staging buffer too late finds nothing of use.
                rank.staging = vec![Byte::Unset; if rank.has_data { NOTICE + 2 * post } else { 0 }];
                rank.staging_owners = vec![me];
            }
            Step::Map(notice) => rank.staging_owners.push(rank.notices[&notice.offset]),
            Step::Copy { from, to } | Step::Post { from, to } | Step::CopyNonTemporal { from, to } => {
                rank.clock.time = rank.clock.time + network.pass(from.len);
                let bytes = self.read(me, from);
                self.ranks[me].store(to, &bytes);
            }
            Step::Combine { left, right, into } => {
                rank.clock.time = rank.clock.time + network.pass(into.len);
                self.combine(me, [left, right, into]);
            }
        }
        true
    }

    /// Starts one `side` of a transfer, which takes place if the other has started too.
    fn start(&mut self, (from, to): (usize, usize), side: usize, span: Span, arrival: Clock) {
        let rank = &mut self.ranks[[from, to][side]];
        rank.in_flight[rank.set] += 1;
        let queues = self.queues.entry((from, to)).or_default();
        queues[side].push_back((span, rank.set, arrival));
        if queues.iter().any(VecDeque::is_empty) {
            return;
        }
        let [(sent, send_set, arrival), (room, set, _)] = queues.each_mut().map(|queue| queue.pop_front().unwrap());
        assert!(
            sent.len == room.len || sent.len < room.len && !self.ranks[to].plan.is_exact,
            "{sent:?} comes for {room:?}"
        );
        let bytes = self.ranks[from].bytes(sent).to_vec();
        self.ranks[to].store(room, &bytes);
        if room.area == Area::Scratch
            && let Some(spans) = self.ranks[to].fused.remove(&room.offset)
        {
            self.combine(to, spans);
            if spans[2] != room {
                self.ranks[to].bytes(room).fill(Byte::Unset);
            }
        }
        let (nodes, mut occupied) = ([from, to].map(|rank| self.setting.node_of(rank)), Time::ZERO);
        if nodes[0] != nodes[1] {
            self.messages += 1;
            occupied = self.setting.tuning.network.message(sent.len);
            (0..2).for_each(|end| self.links.entry(nodes[end]).or_default()[end] += sent.len);
        }
        self.ranks[to].arrivals[set].push((arrival, occupied));
        for (end, set) in [(from, send_set), (to, set)] {
            self.ranks[end].in_flight[set] -= 1;
            if self.ranks[end].in_flight[set] == 0 {
                self.ready.push(end);
            }
        }
    }
}
