//! Sharing one memory file among the ranks of a node. The lowest rank, the leader, creates it and passes its descriptor
//! on.
//!
//! A rank in another network namespace than the leader's also gets its wake-up sockets from the leader.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use crate::bootstrap::{self, Job, Rank};
use crate::error::{Context, Result};
use crate::os::{self, Handout, SharedFile, Taker, WakeSocket};

const SHARING: &str = "cannot share memory within the node";
const APART: &str = "ranks of this host are in different network namespaces, and have no common /dev/shm, /tmp, TMPDIR \
     or working folder to meet in. Give them one, or a network and MPIR_CVAR_NOLOCAL=1";

fn namespace() -> String {
    os::network_namespace().unwrap_or(0).to_string()
}

/// Publishes this rank's network namespace. Every rank must call it, and pass a barrier before [`share`].
pub fn announce(job: &Job) -> Result<()> {
    if job.neighbours().len() > 1 { job.publish("netns", &namespace()) } else { Ok(()) }
}

/// Returns the file of `ranks` and, in another namespace than the leader's, unbound sockets for [`WakeSocket`]. Every
/// rank of the job must call it, since it contains two barriers. Ranks of other namespaces connect between them, so
/// that the leader can remove its files before anybody ends the job.
pub fn share(job: &Job, ranks: &[Rank], len: u64) -> Result<(SharedFile, Vec<OwnedFd>)> {
    if job.rank == ranks[0] { Ok((lead(job, &ranks[1..], len)?, Vec::new())) } else { follow(job, ranks[0]) }
}

fn lead(job: &Job, others: &[Rank], len: u64) -> Result<SharedFile> {
    let (file, own) = (SharedFile::create(len)?, namespace());
    let theirs = others.iter().map(|&rank| bootstrap::lookup("netns", rank)).collect::<Result<Vec<_>>>()?;
    let in_other_namespaces = theirs.iter().filter(|&theirs| *theirs != own).count();
    let handout = (!others.is_empty()).then(|| Handout::open(in_other_namespaces > 0)).transpose().context(SHARING)?;
    if let Some(handout) = &handout {
        job.publish("memory", &format!("{own}/{}", handout.name))?;
    }
    job.barrier()?;
    job.barrier()?;
    let Some(handout) = handout else { return Ok(file) };
    handout.remove_files();
    // One socket for the progress thread, one for the waiters, and spares. A socket can have about 270 wake-ups unread,
    // and each peer leaves only a few.
    let blanks = 2 + (others.len() / 32).min(200);
    for _ in 0..in_other_namespaces {
        let Some(taker) = handout.next_by_file().context(SHARING)? else { bail!(Other, "{SHARING}: {APART}") };
        let blanks = (0..blanks).map(|_| WakeSocket::blank()).collect::<io::Result<Vec<_>>>().context(SHARING)?;
        let descriptors: Vec<_> = blanks.iter().chain([&file.0]).map(AsFd::as_fd).collect();
        taker.give(&descriptors).context(SHARING)?;
    }
    for _ in in_other_namespaces..others.len() {
        handout.next_by_name().and_then(|taker| taker.give(&[file.0.as_fd()])).context(SHARING)?;
    }
    Ok(file)
}

fn follow(job: &Job, leader: Rank) -> Result<(SharedFile, Vec<OwnedFd>)> {
    job.barrier()?;
    let published = bootstrap::lookup("memory", leader)?;
    let (theirs, name) = published.split_once('/').unwrap_or_default();
    let by_file = (theirs != namespace()).then(|| Taker::by_file(name));
    job.barrier()?;
    let taker = match by_file {
        None => Taker::by_name(name).context(SHARING)?,
        Some(Some(taker)) => taker,
        Some(None) => {
            // The leader ends the job, once its files are gone.
            job.barrier()?;
            bail!(Other, "{SHARING}: {APART}")
        }
    };
    let mut descriptors = taker.take().context(SHARING)?;
    Ok((SharedFile(descriptors.pop().expect("there is one")), descriptors))
}
