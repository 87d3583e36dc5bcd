//! A client of PMI 1.1, which Hydra, Slurm's `pmi2` plugin and our own launcher all serve.

use std::env;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::sync::{Mutex, PoisonError};

use crate::error::{Context, Result};
use crate::os::{self, Stream};

pub struct Pmi {
    pub rank: u32,
    pub size: u32,
    space: String,
    socket: Stream,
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

    fn number<T: std::str::FromStr>(&self, key: &str) -> Result<T> {
        let value = self.field(key).and_then(|text| text.parse().ok());
        value.ok_or_else(|| error!(Other, "the launcher's reply lacks `{key}`: {}", self.0.trim()))
    }
}

fn variable(name: &str) -> Result<u32> {
    let text = env::var(name).context(format_args!("the launcher must set {name}"))?;
    text.trim().parse().context(format_args!("{name}={text}"))
}

impl Pmi {
    /// `None` if no launcher started this process.
    pub fn connect() -> Result<Option<Self>> {
        let mut pmi = if env::var_os("PMI_FD").is_some() {
            let socket =
                os::inherit_socket(variable("PMI_FD")? as i32).context("PMI_FD is not the launcher's socket")?;
            Self::over(socket, variable("PMI_RANK")?, variable("PMI_SIZE")?)?
        } else if let Ok(address) = env::var("PMI_PORT") {
            let socket = TcpStream::connect(&address).context(format_args!("cannot reach PMI_PORT={address}"))?;
            socket.set_nodelay(true).context("PMI_PORT")?;
            let mut pmi = Self::over(socket.into(), 0, 0)?;
            pmi.ask(&format!("initack pmiid={}", variable("PMI_ID")?))?;
            let [size, rank, _debug] = [(); 3].map(|()| Self::reply(pmi.replies.get_mut().expect("unused")));
            (pmi.size, pmi.rank) = (size?.number("size")?, rank?.number("rank")?);
            pmi
        } else {
            return Ok(None);
        };
        ensure!(pmi.rank < pmi.size, Other, "the launcher made this rank {} of {}", pmi.rank, pmi.size);
        ensure!(pmi.ask("init pmi_version=1 pmi_subversion=1")?.succeeded(), Other, "the launcher refuses PMI 1.1");
        pmi.space = pmi.ask("get_my_kvsname")?.number("kvsname")?;
        Ok(Some(pmi))
    }

    fn over(socket: OwnedFd, rank: u32, size: u32) -> Result<Self> {
        let replies = Mutex::new(BufReader::new(Stream(socket.try_clone().context("PMI")?)));
        Ok(Self { rank, size, space: String::new(), socket: Stream(socket), replies })
    }

    /// Slurm takes one `read` for one command, so a command is one write.
    fn tell(&self, command: &str) -> Result<()> {
        (&self.socket).write_all(format!("cmd={command}\n").as_bytes()).context("the launcher has gone")
    }

    fn reply(replies: &mut BufReader<Stream>) -> Result<Reply> {
        let mut line = String::new();
        ensure!(replies.read_line(&mut line).context("the launcher has gone")? > 0, Other, "the launcher has gone");
        Ok(Reply(line))
    }

    fn ask(&self, command: &str) -> Result<Reply> {
        let mut replies = self.replies.lock().unwrap_or_else(PoisonError::into_inner);
        self.tell(command)?;
        Self::reply(&mut replies)
    }

    /// Others can rely on the value after the next barrier. It holds no blank.
    pub fn put(&self, key: &str, value: &str) -> Result<()> {
        let reply = self.ask(&format!("put kvsname={} key={key} value={value}", self.space))?;
        ensure!(reply.succeeded(), Other, "the launcher refused to store {key}: {}", reply.0.trim());
        Ok(())
    }

    pub fn get(&self, key: &str) -> Result<Option<String>> {
        let reply = self.ask(&format!("get kvsname={} key={key}", self.space))?;
        Ok(reply.field("value").filter(|_| reply.succeeded()).map(String::from))
    }

    pub fn barrier(&self) -> Result<()> {
        self.ask("barrier_in").map(drop)
    }

    pub fn appnum(&self) -> Result<i32> {
        self.ask("get_appnum")?.number("appnum")
    }

    pub fn universe_size(&self) -> Result<i32> {
        self.ask("get_universe_size")?.number("size")
    }

    pub fn finalize(&self) -> Result<()> {
        self.ask("finalize").map(drop)
    }

    /// Takes no lock, so that it works from a signal handler.
    pub fn abort(&self, code: i32) {
        // If the launcher has gone, the job is over already.
        let _ = self.tell(&format!("abort exitcode={code}"));
    }
}
