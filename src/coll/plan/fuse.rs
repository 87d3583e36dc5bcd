//! Finding the receives whose bytes can be reduced as they arrive, with no copy first.

use super::{Area, Plan, Span, Step};

impl Span {
    fn overlaps(self, other: Self) -> bool {
        self.area == other.area && self.offset < other.offset + other.len && other.offset < self.offset + self.len
    }
}

impl Step {
    /// What it reads, and what it writes.
    fn accesses(self) -> ([Span; 2], Span) {
        let none = Span::NOTHING;
        match self {
            Self::Send(_, span) | Self::Map(span) => ([span, none], none),
            Self::Recv(_, span) => ([none; 2], span),
            Self::Copy { from, to } | Self::Post { from, to } | Self::CopyNonTemporal { from, to } => {
                ([from, none], to)
            }
            Self::Combine { left, right, into } => ([left, right], into),
            _ => ([none; 2], none),
        }
    }
}

/// The receive that can do the work of the combination at `at`, and whether its bytes are the left operand.
fn receive_for(steps: &[Step], at: usize, least: usize) -> Option<(usize, bool)> {
    let Step::Combine { left, right, into } = steps[at] else { return None };
    let wait = steps[..at].iter().rposition(|&step| step == Step::Wait)?;
    let first = steps[..wait].iter().rposition(|&step| step == Step::Wait).map_or(0, |before| before + 1);
    let is_operand = |span: Span| span.area == Area::Scratch && span.len >= least && [left, right].contains(&span);
    let receive = (first..wait).rfind(|&index| matches!(steps[index], Step::Recv(_, span) if is_operand(span)))?;
    let arriving = steps[receive].accesses().1;
    let other = if arriving == left { right } else { left };
    // The result may now be written, and the other operand read, at any time from the receive on.
    let is_disturbed = (first..at).filter(|&index| index != receive).any(|index| {
        let is_over = index < receive && !matches!(steps[index], Step::Send(..) | Step::Recv(..));
        let (read, written) = steps[index].accesses();
        let conflicts = |span: &Span| span.overlaps(into) || span.overlaps(arriving);
        !is_over && (read.iter().any(conflicts) || conflicts(&written) || written.overlaps(other))
    });
    let mut later = steps[at + 1..]
        .iter()
        .map(|step| step.accesses())
        .take_while(|(read, written)| *written != arriving || read.iter().any(|span| span.overlaps(arriving)));
    let is_needed = into != arriving && later.any(|(read, _)| read.iter().any(|span| span.overlaps(arriving)));
    (!is_disturbed && !is_needed).then_some((receive, arriving == left))
}

impl Plan {
    /// Marks those receives that have `least` bytes or more, and the combinations that they take over.
    pub(super) fn fuse(&mut self, least: usize) {
        if self.steps.iter().any(|step| matches!(step, Step::Switch(_))) {
            return;
        }
        let found = (0..self.steps.len()).filter_map(|at| Some((at, receive_for(&self.steps, at, least)?)));
        for (at, (receive, is_left)) in found.collect::<Vec<_>>() {
            if let (Step::Recv(peer, _), Step::Combine { left, right, into }) = (self.steps[receive], self.steps[at]) {
                self.steps[receive] = Step::RecvFused { peer, combination: at, is_left };
                self.steps[at] = Step::Fused { left, right, into };
            }
        }
    }
}
