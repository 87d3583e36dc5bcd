//! The ranks' reports of errors. Each is held for a moment, so that all ranks which make the same one share it.

use std::time::{Duration, Instant};

use underway::bootstrap::EXAMPLE;
use underway::diagnosis::name_ranks;

/// How long the first report waits for others.
const DELAY: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Complaints {
    /// What each has in common, the text of the first, and the ranks.
    held: Vec<(String, String, Vec<u32>)>,
    pub deadline: Option<Instant>,
}

impl Complaints {
    pub fn add(&mut self, rank: usize, text: String) {
        self.deadline.get_or_insert(Instant::now() + DELAY);
        let common: String = text.lines().filter(|line| !line.starts_with(EXAMPLE)).collect();
        match self.held.iter_mut().find(|held| held.0 == common) {
            Some(held) => held.2.push(rank as u32),
            None => self.held.push((common, text, vec![rank as u32])),
        }
    }

    /// The lines to print.
    pub fn take(&mut self) -> Vec<String> {
        self.deadline = None;
        let line = |(_, text, mut ranks): (_, String, Vec<u32>)| {
            let example = if ranks.len() == 1 { "  ".into() } else { format!("  on rank {}: ", ranks[0]) };
            ranks.sort();
            ranks.dedup();
            format!("Underway {}: {}", name_ranks(&ranks), text.replace(EXAMPLE, &example))
        };
        self.held.drain(..).map(line).collect()
    }
}

#[test]
fn ranks_with_one_error_share_it() {
    let mut complaints = Complaints::default();
    for (rank, error) in [(2, "a"), (5, "b"), (0, "a"), (1, "a")] {
        complaints.add(rank, format!("{error}\n{EXAMPLE}{rank}"));
    }
    assert_eq!(complaints.take(), ["Underway ranks 0-2: a\n  on rank 2: 2", "Underway rank 5: b\n  5"]);
}
