//! What a plan depends on, and the teams and levels that it is made of.

use super::flagged::Flagged;
use super::model::{Choice, Level, Time, Tuning};
use super::staged::{CLIQUE, NodeGroup};
use super::team::{Nodes, Roster, Team};
use super::{Neighbours, Peer};

/// What the form of a call allows its plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// It may have to go on while the rank is outside MPI.
    Deferred,
    Blocking,
    /// It blocks, and the node has flags for it.
    Flagged,
}

/// Everything but the [`super::Call`] that a plan depends on.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub rank: usize,
    pub size: usize,
    /// The size of an intercommunicator's remote group.
    pub remote: Option<usize>,
    pub node_of: &'a dyn Fn(usize) -> usize,
    pub is_one_node: bool,
    /// Given when the group spans nodes and some node has several of its ranks.
    pub nodes: Option<&'a Nodes>,
    /// Given if this node's ranks can use staging buffers: each one's NUMA node.
    pub domain_of: Option<&'a dyn Fn(usize) -> u32>,
    /// The last cache and the NUMA node of each rank of this node.
    pub parts_of: &'a dyn Fn(usize) -> [u32; 2],
    pub form: Form,
    pub neighbours: Neighbours<'a>,
    pub tuning: &'a Tuning,
    pub in_place: bool,
    /// The length of a reduction's element.
    pub unit: usize,
    pub commutes: bool,
}

/// A group in two levels: the ranks within each node, and one leader of each.
pub(super) struct Levels<'a> {
    pub nodes: &'a Nodes,
    leaders: Vec<Peer>,
    /// The number of the root's node.
    pub root: usize,
    /// The ranks of this node, and which of them leads it.
    pub local: Team<'a>,
    pub head: usize,
}

impl Levels<'_> {
    pub fn count(&self) -> usize {
        self.leaders.len()
    }

    /// The leaders, if this rank is one.
    pub fn leaders(&self) -> Option<Team<'_>> {
        Team::of(&self.leaders, self.local.peer(self.local.me) as usize)
    }
}

impl<'a> Planner<'a> {
    pub(super) fn team(&self) -> Team<'static> {
        Team::all(self.rank, self.size).local(self.is_one_node)
    }

    /// The two levels, if the group has them. `root` leads its own node, and the lowest rank leads each other one.
    pub(super) fn levels(&self, root: usize) -> Option<Levels<'a>> {
        let nodes = self.nodes?;
        let local = Team::of(&nodes.local, self.rank)?.local(true);
        let mut leaders = nodes.leaders.clone();
        let place = leaders.iter().position(|&leader| (self.node_of)(leader as usize) == (self.node_of)(root))?;
        leaders[place] = root as Peer;
        let head = Team::of(&nodes.local, root).map_or(0, |team| team.me);
        Some(Levels { nodes, leaders, root: place, local, head })
    }

    pub(super) fn roster(&self) -> Roster {
        Roster::new(self.size, self.node_of)
    }

    /// The figures for the messages of `team`.
    pub(super) fn level(&self, team: Team) -> Level {
        let Tuning { node, network, post, .. } = *self.tuning;
        match self.nodes {
            _ if team.is_local => {
                let can_stage = self.domain_of.is_some() && self.unit.saturating_mul(CLIQUE) <= post;
                Level { staging: node.staging.filter(|_| can_stage), ..node }
            }
            Some(nodes) if team.size == self.size => network.shared_by(nodes.widest),
            _ => network,
        }
    }

    /// The figures for the leaders. `within` is the time of a node's own work, from its figures and its number of ranks.
    /// All must agree on that, so it is the time of the widest node, whether or not it has staging buffers.
    pub(super) fn among_leaders(&self, nodes: &Nodes, within: impl FnOnce(&Level, usize) -> Time) -> Level {
        Level { beside: within(&self.tuning.node, nodes.widest), ..self.tuning.network }
    }

    /// `team` as it uses flags, if it should. Two ranks do better with their cells. In a large crowd, so does a star.
    pub(super) fn flagged<'t>(&'t self, team: Team<'t>) -> Option<Flagged<'t>> {
        let is_crowd = self.tuning.node.crowd.is_some();
        let should = self.form == Form::Flagged && team.is_local && team.size > 2 && (!is_crowd || team.size <= CLIQUE);
        should.then_some(Flagged { team, parts_of: self.parts_of, is_crowd })
    }

    /// The choice of flags for a call in which a rank copies so many bytes from or to them, unless those are too many.
    pub(super) fn copying_flags(&self, team: Team, bytes: usize) -> Option<Choice> {
        let fits = (1..=self.tuning.flagged).contains(&bytes);
        self.flagged(team).filter(|_| fits).map(|_| self.tuning.node.flagged(bytes))
    }

    /// The choice of flags for a reduction of `len` bytes, in which a rank reduces so many `values`.
    pub(super) fn reducing_flags(&self, team: Team, len: usize, values: usize) -> Option<Choice> {
        self.copying_flags(team, len.saturating_mul(values)).filter(|_| len * values <= Tuning::DEFAULT.flagged)
    }

    /// `team` as it uses staging buffers for `len` bytes.
    pub(super) fn node_group<'t>(&'t self, team: Team<'t>, len: usize) -> NodeGroup<'t> {
        let domain_of = self.domain_of.expect("the level has staging buffers");
        let non_temporal = len.min(len / 12 * team.size) >= self.tuning.uncached;
        NodeGroup { team, domain_of, piece: self.tuning.post / self.unit * self.unit, non_temporal }
    }
}
