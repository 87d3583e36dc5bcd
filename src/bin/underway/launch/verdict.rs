//! What the ranks' ends mean for the job: whether it goes on, and whom to blame.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use underway::bootstrap::status_of;
use underway::os::host_name;

use super::map::Map;
use super::message::{Cause, Ending, Phase};
use super::plan::Tolerance;
use super::signals;
use crate::failure::Failure;

#[derive(Default)]
pub struct Verdict {
    pub tolerance: Tolerance,
    /// The wait status of each rank that has exited.
    statuses: Vec<(usize, i32)>,
    /// The first rank that exited. No barrier can end without it.
    first_gone: Option<Ending>,
    /// The earliest failure: later ones are likely to be its effects.
    failure: Option<(Instant, Failure)>,
    /// The rank whose failure that is. Its exit after an abort is no news.
    blamed: Option<usize>,
    /// Whether the launcher has killed the ranks, which are then not to blame.
    pub has_killed: bool,
    /// The deaths within MPI that the job has survived and the user has yet to hear of.
    pub survived: Vec<String>,
    /// The first of them, which is the job's failure unless some rank finalizes.
    first_death: Option<Failure>,
    has_finalized: bool,
}

fn describe(ending: &Ending, map: &Map, what: &str) -> String {
    format!("rank {} (pid {}) on {} {what}", ending.rank, ending.pid, map.host_name(ending.rank))
}

impl Verdict {
    pub fn exited(&self) -> usize {
        self.statuses.len()
    }

    pub fn into_failure(self) -> Option<Failure> {
        self.failure.map(|(_, failure)| failure).or(self.first_death.filter(|_| !self.has_finalized))
    }

    pub fn tolerates_deaths(&self) -> bool {
        self.tolerance == Tolerance::Deaths
    }

    /// Counts the ranks of hosts that are gone as killed, and returns those that were running.
    pub fn lose(&mut self, hosts: &BTreeSet<usize>, map: &Map, failure: Failure) -> Vec<usize> {
        let is_running = |rank: &usize| self.statuses.iter().all(|status| status.0 != *rank);
        let ranks: Vec<_> =
            (0..map.size()).filter(|&rank| hosts.contains(&map.host_of[rank])).filter(is_running).collect();
        self.statuses.extend(ranks.iter().map(|&rank| (rank, libc::SIGKILL)));
        self.first_death.get_or_insert(failure);
        ranks
    }

    /// Notes a failure that is no rank's.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert((Instant::now(), failure));
    }

    fn blame(&mut self, ending: &Ending, map: &Map, status: u8, what: &str) {
        // A rank that finalized is not the cause of a failure, however early it left.
        let ago = if ending.phase == Phase::Finalized { Duration::ZERO } else { ending.ago };
        let at = Instant::now().checked_sub(ago).unwrap_or_else(Instant::now);
        if self.blamed != Some(ending.rank) && self.failure.as_ref().is_none_or(|(earliest, _)| at < *earliest) {
            self.blamed = Some(ending.rank);
            self.failure = Some((at, Failure { status, message: describe(ending, map, what) }));
        }
    }

    /// Notes `ending`, and tells whether the job must end.
    pub fn judge(&mut self, ending: &Ending, map: &Map) -> bool {
        let (status, what, needed) = match &ending.cause {
            &Cause::Abort(code) => (status_of(code), format!("aborted the job with code {code}"), None),
            Cause::BadRequest(line) => (1, format!("sent a request that is not PMI 1.1: {line}"), None),
            &Cause::Exit(raw) => {
                self.statuses.push((ending.rank, raw));
                self.has_finalized |= ending.phase == Phase::Finalized;
                self.first_gone.get_or_insert_with(|| ending.clone());
                let status = ExitStatus::from_raw(raw);
                match (status.signal(), status.code().unwrap_or(0) as u8) {
                    (Some(_), _) if self.has_killed && self.failure.is_some() => return false,
                    (Some(signal), _) => {
                        let what = format!("was killed by {}", signals::describe(signal));
                        (128 + signal as u8, what, Some(Tolerance::Deaths))
                    }
                    (None, code) if ending.phase == Phase::Active => {
                        let what = format!("exited with status {code} without calling MPI_Finalize");
                        (code.max(1), what, Some(Tolerance::Deaths))
                    }
                    (None, 0) => return false,
                    (None, code) => (code, format!("exited with status {code}"), Some(Tolerance::Statuses)),
                }
            }
        };
        if self.tolerates_deaths() && needed.is_some() && ending.phase == Phase::Active {
            let message = describe(ending, map, &what);
            self.survived.push(message.clone());
            self.first_death.get_or_insert(Failure { status, message });
            return false;
        }
        self.blame(ending, map, status, &what);
        // After MPI_Finalize nobody waits for this rank, and the others may still be writing their results.
        needed.is_none_or(|needed| self.tolerance < needed && ending.phase != Phase::Finalized)
    }

    /// Call while ranks wait in a barrier. Tells whether they wait for one that has gone, so that the job must end.
    pub fn judge_barrier(&mut self, map: &Map) -> bool {
        let Some(gone) = self.first_gone.clone() else { return false };
        if let Some(death) = self.first_death.take() {
            self.fail(death);
        }
        if self.failure.is_none() {
            let how = if gone.phase == Phase::Finalized { "after finalizing" } else { "without calling MPI_Init" };
            self.blame(&gone, map, 1, &format!("exited with status 0 {how}, while other ranks wait for it"));
        }
        true
    }

    /// Each host's wait statuses, on one line as Hydra has them.
    pub fn exit_codes(&mut self, map: &Map) -> String {
        self.statuses.sort_by_key(|&(rank, _)| (map.host_of[rank], rank));
        let mut line = format!("[mpiexec@{}] Exit codes:", host_name());
        for of_host in self.statuses.chunk_by(|one, other| map.host_of[one.0] == map.host_of[other.0]) {
            let codes: Vec<_> = of_host.iter().map(|(_, status)| status.to_string()).collect();
            line += &format!(" [{}] {}", map.host_name(of_host[0].0), codes.join(","));
        }
        line + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map() -> Map {
        Map { names: vec!["a".into(), "b".into()], host_of: vec![0, 1, 0], app_of: vec![0; 3] }
    }

    fn ending(rank: usize, phase: Phase, cause: Cause, ago: u64) -> Ending {
        Ending { rank, pid: 7, phase, cause, ago: Duration::from_secs(ago) }
    }

    #[test]
    fn the_first_to_die_is_blamed_whoever_is_heard_first() {
        let mut verdict = Verdict::default();
        assert!(verdict.judge(&ending(0, Phase::Active, Cause::Abort(1), 0), &map()));
        assert!(verdict.judge(&ending(1, Phase::Active, Cause::Exit(9), 5), &map()));
        assert!(!verdict.judge(&ending(2, Phase::Finalized, Cause::Exit(512), 9), &map()));
        assert!(verdict.exit_codes(&map()).ends_with(": [a] 512 [b] 9\n"));
        assert!(verdict.into_failure().unwrap().message.starts_with("rank 1 (pid 7) on b was killed by signal 9"));
    }

    #[test]
    fn an_abort_outranks_the_exit_that_follows_it() {
        let mut verdict = Verdict::default();
        verdict.judge(&ending(1, Phase::Active, Cause::Abort(42), 0), &map());
        verdict.judge(&ending(1, Phase::Active, Cause::Exit(42 << 8), 1), &map());
        assert!(verdict.into_failure().unwrap().message.ends_with("aborted the job with code 42"));
    }

    #[test]
    fn tolerance_ends_at_an_abort_or_a_barrier() {
        let ends = |tolerance| {
            [Cause::Exit(512), Cause::Exit(9), Cause::Abort(1)].map(|cause| {
                let mut verdict = Verdict { tolerance, ..Verdict::default() };
                let is_exit = matches!(cause, Cause::Exit(_));
                let ends = verdict.judge(&ending(0, Phase::New, cause, 0), &map());
                assert_eq!(verdict.judge_barrier(&map()), is_exit);
                ends
            })
        };
        let all = [Tolerance::None, Tolerance::Statuses, Tolerance::Deaths].map(ends);
        assert_eq!(all, [[true, true, true], [false, true, true], [false, false, true]]);
    }
}
