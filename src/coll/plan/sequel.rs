//! What one plan of a joined alltoall leaves for the next. `joined.rs` has the algorithm.

use std::rc::Rc;

use super::team::Roster;
use super::{Peer, Span};

/// What one rank has for another, or a note about that, and where it lies at this rank.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    pub from: Peer,
    pub to: Peer,
    pub span: Span,
}

/// What the next plan of a `v` form is made from.
#[derive(Debug)]
pub struct Sequel {
    pub(super) route: Route,
    pub(super) stage: Stage,
}

#[derive(Debug)]
pub(super) enum Stage {
    /// The gateway has a note from each rank of its node about each rank that it serves: the code of what goes there, and
    /// whether anything comes from there.
    Announced(Vec<Block>),
    /// The gateway knows the small blocks that leave, and has the codes of those that enter. This rank has those of its own.
    Told { leaving: Vec<Block>, entering: Vec<Block>, own: Vec<Block> },
}

/// How one rank's blocks travel.
#[derive(Clone, Debug)]
pub(super) struct Route {
    pub roster: Rc<Roster>,
    pub me: Peer,
    pub window: usize,
    /// The longest block that is joined. Its length must fit the code by which the gateways learn it.
    pub small: usize,
}
