//! A client of PMI 1.1, which Hydra, Slurm's `pmi2` plugin and our own launcher all serve.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::launcher::{Identity, Launcher};
use super::mapping;
use crate::error::{Context, Result};
use crate::os::Stream;

/// The longest reply that is accepted. Servers keep to about 1 KiB.
const LONGEST_REPLY: u64 = 1 << 16;

const INIT: &str = "init pmi_version=1 pmi_subversion=1";

pub struct Pmi {
    identity: Identity,
    socket: Stream,
    /// Whether the end of a barrier has been read in place of another reply.
    is_through: AtomicBool,
    is_finalized: AtomicBool,
    /// Held from a request to its reply.
    replies: Mutex<BufReader<Stream>>,
}

struct Reply(String);

impl Reply {
    fn field(&self, key: &str) -> Option<&str> {
        self.0.split_whitespace().find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
    }

    fn succeeded(&self) -> bool {
        self.field("rc").is_none_or(|code| code == "0")
    }

    fn ends_barrier(&self) -> bool {
        self.field("cmd") == Some("barrier_out") && self.succeeded()
    }

    fn number<T: std::str::FromStr>(&self, key: &str) -> Result<T> {
        let value = self.field(key).and_then(|text| text.parse().ok());
        value.ok_or_else(|| error!(Other, "the launcher's reply lacks `{key}`: {}", self.0.trim()))
    }
}

impl Pmi {
    /// Starts a client on the socket of `PMI_FD`.
    pub fn inherited(socket: OwnedFd, rank: u32, size: u32) -> Result<Self> {
        Self::over(socket, rank, size)?.init()
    }

    /// Starts a client on a connection to `PMI_PORT`, as the process `id`.
    pub fn at_port(socket: OwnedFd, id: u32) -> Result<Self> {
        let mut pmi = Self::over(socket, 0, 0)?;
        pmi.ask(&format!("initack pmiid={id}"))?;
        let [size, rank, _debug] = [(); 3].map(|()| Self::reply(pmi.replies.get_mut().expect("unused")));
        pmi.identity.size = size?.number("size")?;
        pmi.identity.rank = rank?.number("rank")?;
        pmi.init()
    }

    /// Starts a client on a new connection to our own launcher. `None` if another process is this rank.
    pub fn rejoined(socket: OwnedFd) -> Result<Option<Self>> {
        let mut pmi = Self::over(socket, 0, 0)?;
        let welcome = Self::reply(pmi.replies.get_mut().expect("unused"))
            .context("a wrapper has closed PMI_FD, and mpiexec does not find this process below any of its ranks")?;
        pmi.identity.size = welcome.number("size")?;
        pmi.identity.rank = welcome.number("rank")?;
        welcome.succeeded().then(|| pmi.init()).transpose()
    }

    fn init(mut self) -> Result<Self> {
        let Identity { rank, size, .. } = self.identity;
        ensure!(rank < size, Other, "the launcher made this rank {rank} of {size}");
        ensure!(self.ask(INIT)?.succeeded(), Other, "the launcher refuses PMI 1.1");
        self.identity.job = self.ask("get_my_kvsname")?.number("kvsname")?;
        Ok(self)
    }

    fn over(socket: OwnedFd, rank: u32, size: u32) -> Result<Self> {
        let replies = Mutex::new(BufReader::new(Stream(socket.try_clone().context("PMI")?)));
        let identity = Identity { rank, size, job: String::new() };
        Ok(Self { identity, socket: Stream(socket), is_through: false.into(), is_finalized: false.into(), replies })
    }

    /// Sends a command in one write, since Slurm takes one `read` for one command.
    fn tell(&self, command: &str) -> Result<()> {
        (&self.socket).write_all(format!("cmd={command}\n").as_bytes()).context("the launcher has gone")
    }

    fn reply(replies: &mut BufReader<Stream>) -> Result<Reply> {
        let mut line = String::new();
        let length = replies.take(LONGEST_REPLY).read_line(&mut line).context("the launcher has gone")?;
        ensure!(length > 0, Other, "the launcher has gone");
        ensure!(line.ends_with('\n'), Other, "the launcher's reply has no end: {line:.80}");
        Ok(Reply(line))
    }

    fn ask(&self, command: &str) -> Result<Reply> {
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        self.tell(command)?;
        let reply = Self::reply(&mut replies)?;
        if !reply.ends_barrier() {
            return Ok(reply);
        }
        self.is_through.store(true, Relaxed);
        Self::reply(&mut replies)
    }

    fn value(&self, key: &str) -> Result<Option<String>> {
        let reply = self.ask(&format!("get kvsname={} key={key}", self.identity.job))?;
        Ok(reply.field("value").filter(|_| reply.succeeded()).map(String::from))
    }

    fn answers_within(&self, timeout: Duration) -> bool {
        let deadline = Instant::now() + timeout;
        let left = || Timespec::try_from(deadline.saturating_duration_since(Instant::now())).ok();
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.socket.0, PollFlags::IN)], left().as_ref())) != Ok(0)
    }
}

impl Launcher for Pmi {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn hosts(&self) -> Result<Option<Vec<u32>>> {
        Ok(self.value("PMI_process_mapping")?.and_then(|text| mapping::parse(&text, self.identity.size as usize)))
    }

    fn put(&self, key: &str, value: &str) -> Result<()> {
        let Identity { rank, job, .. } = &self.identity;
        let reply = self.ask(&format!("put kvsname={job} key={key}-{rank} value={value}"))?;
        ensure!(reply.succeeded(), Other, "the launcher refused to store {key}: {}", reply.0.trim());
        Ok(())
    }

    fn get(&self, key: &str, rank: u32) -> Result<Option<String>> {
        self.value(&format!("{key}-{rank}"))
    }

    fn enter_barrier(&self) -> Result<()> {
        let _between_requests = self.replies.lock();
        self.tell("barrier_in")
    }

    fn has_passed(&self, timeout: Option<Duration>) -> Result<bool> {
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        if self.is_through.swap(false, Relaxed) {
            return Ok(true);
        }
        if replies.buffer().is_empty() && timeout.is_some_and(|timeout| !self.answers_within(timeout)) {
            return Ok(false);
        }
        let reply = Self::reply(&mut replies)?;
        ensure!(reply.ends_barrier(), Other, "the launcher's barrier has failed: {}", reply.0.trim());
        Ok(true)
    }

    fn appnum(&self) -> Option<i32> {
        self.ask("get_appnum").ok()?.number("appnum").ok()
    }

    fn universe_size(&self) -> Option<i32> {
        self.ask("get_universe_size").ok()?.number("size").ok()
    }

    fn ask_name_service(&self, request: &str) -> Option<String> {
        Some(self.ask(request).ok().filter(Reply::succeeded)?.field("port").unwrap_or("").into())
    }

    fn finalize(&self) -> Result<()> {
        if self.is_finalized.swap(true, Relaxed) { Ok(()) } else { self.ask("finalize").map(drop) }
    }

    fn resume(&self, stays_open: bool) -> Result<bool> {
        if stays_open && self.is_finalized.swap(false, Relaxed) {
            self.ask(INIT)?;
        }
        Ok(!self.is_finalized.load(Relaxed))
    }

    fn send_line(&self, line: &str) -> bool {
        (&self.socket).write_all(line.as_bytes()).is_ok()
    }

    /// Takes no lock, so that it works from a signal handler.
    fn abort(&self, code: i32) {
        // If the launcher has gone, the job is over already.
        let _ = self.tell(&format!("abort exitcode={code}"));
    }
}

#[cfg(test)]
mod tests {
    use std::net::Shutdown;
    use std::os::unix::net::UnixStream;

    use proptest::prelude::*;

    use super::*;

    const SESSION: &str = "cmd=initack\ncmd=set size=4\ncmd=set rank=2\ncmd=set debug=0\ncmd=response_to_init rc=0\n\
        cmd=my_kvsname kvsname=k\ncmd=put_result rc=0\ncmd=barrier_out\ncmd=get_result rc=0 value=a=b\n\
        cmd=appnum appnum=1\ncmd=universe_size size=8\ncmd=finalize_ack\n";

    /// A whole job's requests, to a server that says `replies` and no more.
    fn converse(replies: &[u8]) -> Result<(u32, u32, Option<String>, [i32; 2])> {
        let (socket, mut server) = UnixStream::pair().unwrap();
        server.write_all(replies).and_then(|()| server.shutdown(Shutdown::Write)).unwrap();
        let pmi = Pmi::at_port(socket.into(), 2)?;
        pmi.put("key", "a=b")?;
        pmi.enter_barrier()?;
        assert!(pmi.has_passed(Some(Duration::from_secs(60)))?, "the server has spoken");
        let learnt = (
            pmi.identity.rank,
            pmi.identity.size,
            pmi.get("key", 2)?,
            [pmi.appnum(), pmi.universe_size()].map(|it| it.unwrap_or(-1)),
        );
        pmi.finalize().map(|()| learnt)
    }

    #[test]
    fn replies_are_read_by_key() {
        assert_eq!(converse(SESSION.as_bytes()).unwrap(), (2, 4, Some("a=b".into()), [1, 8]));
        assert!(converse(SESSION.replace("barrier_out", "abort").as_bytes()).is_err());
        assert!(converse(&[b'x'; 70_000]).unwrap_err().to_string().contains("no end"));
    }

    #[test]
    fn a_request_may_be_made_during_a_barrier() {
        let (socket, mut server) = UnixStream::pair().unwrap();
        server.write_all(b"cmd=barrier_out\ncmd=get_result rc=0 value=7\n").unwrap();
        let pmi = Pmi::over(socket.into(), 0, 2).unwrap();
        pmi.enter_barrier().unwrap();
        assert_eq!(pmi.get("key", 1).unwrap().as_deref(), Some("7"));
        assert_eq!([(); 2].map(|()| pmi.has_passed(Some(Duration::ZERO)).unwrap()), [true, false]);
    }

    fn noise() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop_oneof![any::<u8>(), prop::sample::select(&b"0123456789= -\n"[..])], 0..12)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(1000))]

        #[test]
        fn damaged_replies_give_an_error_or_a_valid_rank(
            edits in prop::collection::vec((0..SESSION.len(), 0..4usize, noise()), 1..4),
        ) {
            let mut replies = SESSION.as_bytes().to_vec();
            for (at, removed, added) in edits {
                replies.splice(at.min(replies.len())..(at + removed).min(replies.len()), added);
            }
            prop_assert!(converse(&replies).map_or(true, |(rank, size, ..)| rank < size));
        }
    }
}
