//! What a rank counts about its progress, and the report that `MPIR_CVAR_PROGRESS_REPORT` prints from it.

use std::fmt::Write;
use std::time::Duration;

use crate::config::Settings;

#[derive(Clone, Copy, Default)]
pub struct Stats {
    /// Bytes that arrived while the application was in an MPI call, and while it was away.
    pub bytes: [u64; 2],
    /// Messages that waited for their receive to be posted, and their bytes.
    pub late: (u64, u64),
    /// Messages sent and received.
    pub messages: u64,
    pub waited: Duration,
    pub progress_wakeups: u64,
    pub yields: u64,
    pub sleeps: u64,
    /// Sends that had to wait for their receive because the peer held too much that was unexpected.
    pub out_of_credit: u64,
    /// One-sided requests sent, and replies received.
    pub rma_packets: [u64; 2],
}

impl Stats {
    pub const WORDS: usize = 11;

    /// A number that changes whenever a message or a one-sided request moves.
    pub fn traffic(&self) -> u64 {
        self.messages + self.bytes.iter().chain(&self.rma_packets).sum::<u64>()
    }

    pub fn to_words(self) -> [u64; Self::WORDS] {
        let Self { bytes: [inside, away], late: (late, late_bytes), rma_packets: [requests, replies], .. } = self;
        let (waited, wakeups) = (self.waited.as_micros() as u64, self.progress_wakeups);
        [
            away,
            inside,
            waited,
            wakeups,
            self.yields,
            self.sleeps,
            requests,
            replies,
            late,
            late_bytes,
            self.out_of_credit,
        ]
    }

    /// The report for a job, from each rank's [`Self::to_words`].
    pub fn report(ranks: &[[u64; Self::WORDS]], settings: &Settings) -> String {
        const ROWS: [&str; 8] = [
            "bytes received while away",
            "bytes received in MPI calls",
            "time spent waiting (us)",
            "helper wake-ups",
            "throttled polls",
            "sleeps",
            "one-sided requests",
            "one-sided replies",
        ];
        let total = |row: usize| ranks.iter().map(|rank| rank[row]).sum::<u64>();
        let mut text = format!("progress report\n  {:28}{:>16}{:>16}  on rank", "", "all ranks", "most");
        for (row, name) in ROWS.iter().enumerate() {
            let (rank, words) = ranks.iter().enumerate().rev().max_by_key(|(_, words)| words[row]).expect("a rank");
            let _ = write!(text, "\n  {name:28}{:>16}{:>16}  {rank}", total(row), words[row]);
        }
        if !settings.async_progress {
            text += "\n  Overlap was lost: MPIR_CVAR_ASYNC_PROGRESS=0 turned the progress thread off. Unset it.";
        }
        let (messages, bytes, sends) = (total(8), total(9), total(10));
        if messages > 0 {
            let _ = write!(
                text,
                "\n  Overlap was lost: {messages} receives of {bytes} bytes in all were posted late, after their sends. \
                 Post them before computing."
            );
        }
        if sends > 0 {
            let _ = write!(
                text,
                "\n  Overlap was lost: {sends} small sends waited for a receiver that was far behind. Receive sooner."
            );
        }
        text
    }
}
