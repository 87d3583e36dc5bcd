//! Inclusive and exclusive prefix reductions.

use super::pipeline::due;
use super::reduce::Reduction;
use super::{Blocks, Plan, Span, doublings};

impl Plan {
    /// Each round doubles the range of lower ranks that a rank has covered.
    pub(super) fn scan_doubling(&mut self, Reduction { team, input, output, .. }: Reduction, exclusive: bool) {
        let incoming = self.temp(input.len);
        // An exclusive scan keeps the prefix that includes this rank aside, to pass it on.
        let work = if exclusive { self.temp(input.len) } else { output };
        let mut inclusive = input;
        for distance in doublings(team.size) {
            if team.me + distance < team.size {
                self.send(team.peer(team.me + distance), inclusive);
            }
            if let Some(source) = team.me.checked_sub(distance) {
                self.recv(team.peer(source), incoming);
                self.wait();
                if !exclusive || team.me + 2 * distance < team.size {
                    self.combine(incoming, inclusive, work);
                    inclusive = work;
                }
                match (exclusive, distance) {
                    (false, _) => {}
                    (true, 1) => self.copy(incoming, output),
                    (true, _) => self.combine(incoming, output, output),
                }
            }
        }
        if !exclusive {
            self.copy(inclusive, output);
        }
        self.wait();
    }

    /// Slabs flow along the ranks in a pipeline, so that each rank sends the vector once.
    pub(super) fn scan_chain(&mut self, job: Reduction, exclusive: bool, slabs: usize, depth: usize) {
        let team = job.team;
        let [inputs, outputs] = [job.input, job.output].map(|whole| Blocks::Shared(whole, job.unit, slabs));
        let (is_first, is_last, room) = (team.me == 0, team.me + 1 == team.size, inputs.get(0).len);
        let incoming = self.rotation(depth.min(slabs), if is_first { 0 } else { room });
        let outgoing = self.rotation(depth.min(slabs), if exclusive && !is_first { room } else { 0 });
        self.pipeline(depth, slabs + depth, |plan, round| {
            if let Some(slab) = due(round, depth, slabs) {
                let (ours, result) = (inputs.get(slab), outputs.get(slab));
                let mut inclusive = ours;
                if !is_first {
                    let before = incoming.get(slab).part(0, ours.len);
                    inclusive = if exclusive { outgoing.get(slab).part(0, ours.len) } else { result };
                    if !(exclusive && is_last) {
                        plan.combine(before, ours, inclusive);
                    }
                    if exclusive {
                        plan.copy(before, result);
                    }
                }
                if !is_last {
                    plan.send(team.peer(team.me + 1), inclusive);
                }
                if !exclusive {
                    plan.copy(inclusive, result);
                }
            }
            if round < slabs && !is_first {
                plan.recv(team.peer(team.me - 1), incoming.get(round).part(0, inputs.get(round).len));
            }
        });
    }

    /// Reduces the first `count` of `values` into `output`, and overwrites them.
    pub(super) fn scan_gathered(&mut self, values: Blocks, count: usize, output: Span) {
        for rank in 1..count {
            self.combine(values.get(rank - 1), values.get(rank), values.get(rank));
        }
        if count > 0 {
            self.copy(values.get(count - 1), output);
        }
    }
}
