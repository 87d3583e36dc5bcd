//! Inclusive and exclusive prefix reductions.

use super::reduce::Reduction;
use super::{Plan, Span, doublings};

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

    /// Pieces flow along the ranks in a pipeline, so that each rank sends the vector once.
    pub(super) fn scan_chain(
        &mut self,
        Reduction { team, input, output, .. }: Reduction,
        exclusive: bool,
        piece: usize,
    ) {
        let (incoming, outgoing) = (self.temp(piece), self.temp(if exclusive { piece } else { 0 }));
        let last = team.me + 1 == team.size;
        for index in 0..input.len.div_ceil(piece) {
            let [ours, result] = [input, output].map(|whole: Span| whole.piece(index, piece));
            let mut inclusive = ours;
            if team.me > 0 {
                let before = incoming.part(0, ours.len);
                self.recv(team.peer(team.me - 1), before);
                self.wait();
                inclusive = if exclusive { outgoing.part(0, ours.len) } else { result };
                if !(exclusive && last) {
                    self.combine(before, ours, inclusive);
                }
                if exclusive {
                    self.copy(before, result);
                }
            } else {
                self.wait();
            }
            if !last {
                self.send(team.peer(team.me + 1), inclusive);
            }
            if !exclusive {
                self.copy(inclusive, result);
            }
        }
        self.wait();
    }
}
