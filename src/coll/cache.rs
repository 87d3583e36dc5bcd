//! The plans that a communicator keeps. Programs repeat their calls, so most allocate and plan nothing.

use std::cell::OnceCell;
use std::mem::discriminant;

use super::plan::{Call, Form, Neighbours, Nodes, Peer, Plan, Planner};
use super::site::Site;
use crate::model::{Comm, Topology};

/// The most plans that a communicator keeps.
const MAX_PLANS: usize = 8;
/// A plan with more steps than this is replaced before another plan is added.
const LARGE_PLAN_STEPS: usize = 4096;

/// Whether a communicator's ranks are all on one node, and their layout on the nodes if the algorithms need it.
pub type Placement = OnceCell<(bool, Option<Nodes>)>;

/// What a plan is looked up by: the call without its lists, whether it is in place, its reducer's traits and its form.
pub type Key = (Call<'static>, bool, (usize, bool), Form);

pub struct Planned {
    pub key: Key,
    pub lens: [Vec<usize>; 2],
    pub plan: Plan,
}

impl Planned {
    #[inline(always)]
    fn has(&self, (call, in_place, traits, form): &Key) -> bool {
        let (own, ..) = &self.key;
        // The calls that are repeated most are compared inline.
        let is_same = match (own, call) {
            (Call::Barrier, Call::Barrier) => true,
            (Call::Allreduce { len: own }, Call::Allreduce { len }) => own == len,
            (Call::Bcast { root: own_root, len: own }, Call::Bcast { root, len }) => (own_root, own) == (root, len),
            _ => discriminant(own) == discriminant(call) && own == call,
        };
        is_same && (self.key.1, self.key.2, self.key.3) == (*in_place, *traits, *form)
    }
}

/// The plans of the last few different calls, the newest first.
#[derive(Default)]
pub struct Plans {
    known: Vec<Planned>,
    current: usize,
}

impl Plans {
    /// The newest plan with this key, whatever its lists.
    #[inline(always)]
    pub fn find(&self, key: &Key) -> Option<&Planned> {
        self.known.iter().find(|known| known.has(key))
    }

    /// Finds or makes the plan of the call that `call` makes from `lens`. It becomes the current one.
    #[inline(always)]
    pub fn choose(
        &mut self,
        (comm, placement): (&Comm, &Placement),
        site: &Site,
        key: Key,
        lens: &[Vec<usize>; 2],
        call: impl for<'a> Fn(&'a [usize], &'a [usize]) -> Call<'a>,
    ) -> &Plan {
        let same = |(a, b): (&Vec<usize>, &Vec<usize>)| a.iter().eq(b);
        let is_it = |known: &Planned| known.has(&key) && lens.iter().zip(&known.lens).all(same);
        self.current = self.known.iter().position(is_it).unwrap_or_else(|| {
            self.make_room(key, lens);
            make_plan((comm, placement), site, call(&lens[0], &lens[1]), key, &mut self.known[0].plan);
            0
        });
        &self.current().plan
    }

    #[inline(always)]
    pub fn current(&self) -> &Planned {
        &self.known[self.current]
    }

    /// Puts an entry for a new plan first, with its key and lists filled in.
    #[inline(never)]
    fn make_room(&mut self, key: Key, lens: &[Vec<usize>; 2]) {
        // A call whose lists change each time takes only one entry.
        let gives_way = |known: &Planned| known.key == key || known.plan.steps.len() > LARGE_PLAN_STEPS;
        let at = self.known.iter().position(gives_way).unwrap_or_else(|| {
            if self.known.len() < MAX_PLANS {
                self.known.reserve_exact(1);
                self.known.push(Planned { key, lens: Default::default(), plan: Plan::default() });
            }
            self.known.len() - 1
        });
        self.known[..=at].rotate_right(1);
        self.known[0].key = key;
        self.known[0].lens.clone_from(lens);
    }
}

#[inline(never)]
fn make_plan(place: (&Comm, &Placement), site: &Site, call: Call, key: Key, plan: &mut Plan) {
    plan.clear();
    with_planner(place, site, key, |planner| planner.plan(call, plan));
    log::debug!("planned {call:?} in {} steps{}", plan.steps.len(), describe_choices(plan));
    log::trace!("{:?}", plan.steps);
}

fn describe_choices(plan: &Plan) -> String {
    plan.choices.iter().map(|choice| format!(", {:?} for a predicted {}", choice.algorithm, choice.time)).collect()
}

impl Planned {
    /// The plan that follows `last`, which is this call's or an earlier sequel, and has left this `scratch` memory.
    #[inline(never)]
    pub fn resume(&self, place: (&Comm, &Placement), site: &Site, last: &Plan, scratch: &[u8]) -> Plan {
        let (sequel, mut plan) = (last.sequel.as_ref().expect("the plan has one"), Plan::default());
        with_planner(place, site, self.key, |planner| planner.resume(&self.lens, sequel, scratch, &mut plan));
        log::trace!("{:?}", plan.steps);
        plan
    }
}

fn with_planner((comm, placement): (&Comm, &Placement), site: &Site, key: Key, work: impl FnOnce(&Planner)) {
    let (_, in_place, (unit, commutes), form) = key;
    let node_of = |rank| site.node_of(comm.group().peer(rank)) as usize;
    let (is_one_node, nodes) = placement.get_or_init(|| {
        let nodes = Nodes::new(comm.rank(), comm.size(), node_of);
        (nodes.leaders.len() == 1, (2..comm.size()).contains(&nodes.leaders.len()).then_some(nodes))
    });
    let domain_of = |rank| site.parts_of(comm.group().peer(rank))[1];
    let peers = |ranks: Vec<Option<usize>>| ranks.into_iter().map(|rank| Some(rank? as Peer)).collect::<Vec<_>>();
    let (sources, targets) =
        comm.neighbours().map(|it| (peers(it.sources), peers(it.destinations))).unwrap_or_default();
    let whole = comm.topology().filter(|topology| !matches!(topology, Topology::Distributed(_)));
    let targets_of = whole.map(|topology| {
        move |rank: Peer| peers(topology.neighbours(rank as usize).destinations).into_iter().flatten().collect()
    });
    work(&Planner {
        rank: comm.rank(),
        size: comm.size(),
        remote: comm.remote().map(|group| group.len()),
        node_of: &node_of,
        is_one_node: *is_one_node,
        nodes: nodes.as_ref(),
        domain_of: site.uses_staging(comm).then_some(&domain_of),
        parts_of: &|rank| site.parts_of(comm.group().peer(rank)),
        form,
        neighbours: Neighbours {
            sources: &sources,
            targets: &targets,
            grid: matches!(whole, Some(Topology::Cart(_))),
            targets_of: targets_of.as_ref().map(|it| it as &dyn Fn(Peer) -> Vec<Peer>),
        },
        tuning: site.tuning_for(comm),
        in_place,
        unit,
        commutes,
    });
}
