//! Long collectives across nodes, in slabs: while one slab crosses the network, a node works on its neighbours.

use super::{Plan, Step};

/// Appends the steps that one stage has for a slab.
pub(super) type Stage<'a> = &'a dyn Fn(&mut Plan, usize);

impl Plan {
    /// Takes each of `slabs` through three stages. `up` and `down` stay within the node, and `across` has no peer in it.
    pub(super) fn pipeline(&mut self, slabs: usize, [up, across, down]: [Stage; 3]) {
        up(self, 0);
        for slab in 0..slabs {
            let inter_node = self.apart(|plan| across(plan, slab));
            let intra_node = self.apart(|plan| {
                (slab + 1..slabs).take(1).for_each(|next| up(plan, next));
                slab.checked_sub(1).into_iter().for_each(|previous| down(plan, previous));
            });
            self.interleave(&inter_node, &intra_node);
        }
        down(self, slabs - 1);
    }

    /// The steps that `stage` would append, which leave nothing in flight.
    fn apart(&mut self, stage: impl FnOnce(&mut Self)) -> Vec<Step> {
        self.wait();
        let start = self.steps.len();
        stage(self);
        self.wait();
        self.steps.split_off(start)
    }

    /// Runs a share of the `intra_node` steps before each wait of the `inter_node` ones. That cannot deadlock, since
    /// the intra-node peers wait for no other node.
    fn interleave(&mut self, inter_node: &[Step], intra_node: &[Step]) {
        let waits = inter_node.iter().filter(|&&step| step == Step::Wait).count();
        let mut shares = intra_node.chunks(intra_node.len().div_ceil(waits.max(1)).max(1));
        for &step in inter_node {
            if step == Step::Wait
                && let Some(share) = shares.next()
            {
                self.steps.extend([&[Step::Switch], share, &[Step::Switch]].concat());
            }
            self.steps.push(step);
        }
        self.steps.extend(shares.flatten());
    }
}
