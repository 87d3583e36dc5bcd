//! The agents that the launcher or an agent is the parent of: starting them, talking to them and seeing them end.

use std::io;
use std::net::TcpStream;
use std::ops::RangeInclusive;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitStatus, kill_process};

use super::door::dial;
use super::link::{Link, encode};
use super::message::{Down, Input, Launch, Member, Setup, Up};
use super::plan::Spec;
use crate::failure::{Failure, Result};

/// How long a remote shell gets to say its last words and exit, once its link is closed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);
/// The most that is kept of what a remote shell writes to its standard error.
const LONGEST_COMPLAINT: usize = 4096;
/// The status of a shell that cannot find its command.
const NOT_FOUND: i32 = 127;

/// The remote shell that an agent runs in.
struct Shell {
    pid: Pid,
    errors: Option<OwnedFd>,
    complaint: Vec<u8>,
    status: Option<WaitStatus>,
}

impl Shell {
    fn read_errors(&mut self) {
        let mut buffer = [0; LONGEST_COMPLAINT];
        match self.errors.as_ref().map(|pipe| rustix::io::read(pipe, &mut buffer)) {
            None | Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            Some(Ok(0) | Err(_)) => self.errors = None,
            Some(Ok(length)) => self.complaint.extend(&buffer[..length]),
        }
        self.complaint.drain(..self.complaint.len().saturating_sub(LONGEST_COMPLAINT));
    }

    /// Why it has ended: the agent's own message if there is one, or else the last line, which follows any banner.
    fn cause(&self) -> Option<String> {
        let text = String::from_utf8_lossy(&self.complaint);
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let line = lines.clone().find(|line| line.starts_with("underway: ")).or(lines.next_back())?;
        Some(match self.status.and_then(WaitStatus::exit_status) {
            Some(NOT_FOUND) => format!("{line}. Install Underway there, and give its folder with -prefix"),
            _ => line.into(),
        })
    }
}

enum State {
    /// The agent has not greeted. It then gets these hosts.
    Starting(Vec<Member>),
    Running,
    /// The link is closed, and the shell has until the deadline. With what went wrong, if anything did.
    Ending(Instant, Option<String>),
    Over,
}

struct Child {
    name: String,
    /// The indices of its own host and of those below it.
    hosts: RangeInclusive<usize>,
    state: State,
    link: Option<Link>,
    shell: Option<Shell>,
    has_ranks: bool,
    has_readers: bool,
}

impl Child {
    fn close(&mut self, grace: Duration, fault: Option<String>) {
        self.link = None;
        self.state = State::Ending(Instant::now() + grace, fault);
    }

    fn send(&mut self, frame: &[u8]) {
        if let (State::Running, Some(link)) = (&self.state, &mut self.link) {
            link.queue(frame);
        }
    }

    fn lose(&mut self) {
        let fault = match self.state {
            State::Starting(_) => format!("cannot start an agent on {}", self.name),
            _ => format!("lost the agent on {}", self.name),
        };
        self.close(EXIT_TIMEOUT, Some(fault));
    }
}

pub struct Subtree {
    spec: Rc<Spec>,
    children: Vec<Child>,
}

/// Splits `members` into at most `fanout` runs of nearly equal length. The first of each is the parent of its others.
fn runs<T>(members: &[T], fanout: usize) -> impl Iterator<Item = &[T]> {
    let count = fanout.min(members.len());
    (0..count).map(move |run| &members[run * members.len() / count..(run + 1) * members.len() / count])
}

fn start_shell(spec: &Spec, member: &Member) -> Result<(Link, Shell)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = spec.starter.through_shell(&member.host)?;
    // So an agent finds the remote shell where the launcher does.
    command.envs(spec.forwarded.get_key_value(std::ffi::OsStr::new("PATH")));
    command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(|error| {
        Failure::cannot_run(command.get_program(), &error).at(&format!("cannot start an agent on {}", member.host.name))
    })?;
    let errors = OwnedFd::from(child.stderr.take().expect("piped"));
    rustix::io::ioctl_fionbio(&errors, true)?;
    let shell = Shell { pid: Pid::from_child(&child), errors: Some(errors), complaint: Vec::new(), status: None };
    Ok((Link::new(ours.into(), None)?, shell))
}

impl Subtree {
    pub fn new(spec: Rc<Spec>) -> Self {
        Self { spec, children: Vec::new() }
    }

    /// Starts or dials the children that lead to `members`. `post` gets the outcome of each dial, on another thread.
    pub fn adopt(
        &mut self,
        members: &[Member],
        secret: u128,
        post: impl Fn(usize, io::Result<TcpStream>) + Clone + Send + 'static,
    ) -> Result<()> {
        for run in runs(members, self.spec.starter.fanout()) {
            let (index, head, post) = (self.children.len(), &run[0], post.clone());
            let (link, shell) = match head.contact.clone() {
                Some(contact) => {
                    std::thread::Builder::new().spawn(move || post(index, dial(&contact, secret)))?;
                    (None, None)
                }
                None => Some(start_shell(&self.spec, head)?).unzip(),
            };
            self.children.push(Child {
                name: head.host.name.clone(),
                hosts: head.index..=run[run.len() - 1].index,
                state: State::Starting(run.to_vec()),
                link,
                shell,
                has_ranks: false,
                has_readers: false,
            });
        }
        Ok(())
    }

    pub fn connect(&mut self, index: usize, dialled: io::Result<TcpStream>) {
        let child = &mut self.children[index];
        if !matches!(child.state, State::Starting(_)) {
            return;
        }
        match dialled.and_then(|stream| Link::new(stream.into(), None)) {
            Ok(link) => child.link = Some(link),
            Err(error) => {
                child.close(Duration::ZERO, Some(format!("cannot reach the agent on {}: {error}", child.name)))
            }
        }
    }

    /// The descriptors and events that make [`Self::receive`] worth calling for a child.
    pub fn interests(&self) -> Vec<(usize, BorrowedFd<'_>, PollFlags)> {
        let mut interests = Vec::new();
        for (index, child) in self.children.iter().enumerate() {
            let errors = child.shell.iter().flat_map(|shell| &shell.errors).map(|pipe| (pipe.as_fd(), PollFlags::IN));
            let all = child.link.iter().flat_map(Link::interests).chain(errors);
            interests.extend(all.map(|(descriptor, events)| (index, descriptor, events)));
        }
        interests
    }

    /// Reads from a child, and returns its whole messages.
    pub fn receive(&mut self, index: usize) -> Vec<Up> {
        let (child, mut messages) = (&mut self.children[index], Vec::new());
        if let Some(shell) = &mut child.shell {
            shell.read_errors();
        }
        let Some(link) = &mut child.link else { return messages };
        link.transfer();
        if let State::Starting(members) = &mut child.state
            && let Some(version) = link.greeting()
        {
            if version != underway::VERSION {
                let (name, path, own) = (&child.name, self.spec.starter.agent(), underway::VERSION);
                let fault = format!("{name} has {version} in {}, and the launcher is of {own}", path.display());
                child.close(Duration::ZERO, Some(fault));
                return messages;
            }
            link.queue(&encode(&Setup { spec: Spec::clone(&self.spec), members: std::mem::take(members) }));
            child.state = State::Running;
        }
        while matches!(child.state, State::Running) {
            match link.receive() {
                Ok(None) => break,
                Ok(Some(Up::Heartbeat)) => {}
                Ok(Some(Up::Done)) => {
                    child.close(EXIT_TIMEOUT, None);
                    return messages;
                }
                Ok(Some(message)) => messages.push(message),
                Err(_) => {
                    let fault = format!("the agent on {} is of another build, or its output was changed", child.name);
                    child.close(Duration::ZERO, Some(fault));
                    return messages;
                }
            }
        }
        if link.is_closed {
            child.lose();
        }
        messages
    }

    /// Notes the end of the process `pid`, and tells whether it was a remote shell.
    pub fn reap(&mut self, pid: Pid, status: WaitStatus) -> bool {
        for child in &mut self.children {
            if let Some(shell) = child.shell.as_mut().filter(|shell| shell.pid == pid && shell.status.is_none()) {
                shell.status = Some(status);
                // Something that a login script has started may keep the link open.
                if matches!(child.state, State::Starting(_)) {
                    child.lose();
                }
                return true;
            }
        }
        false
    }

    /// When [`Self::bury`] must next be called.
    pub fn deadline(&self) -> Option<Instant> {
        let deadline = |child: &Child| if let State::Ending(deadline, _) = child.state { Some(deadline) } else { None };
        self.children.iter().filter_map(deadline).min()
    }

    /// Lets go of the children whose shells have exited or are overdue. Returns the losses.
    pub fn bury(&mut self) -> Vec<Up> {
        let mut failures = Vec::new();
        for child in &mut self.children {
            let State::Ending(deadline, fault) = &mut child.state else { continue };
            if let Some(shell) = &mut child.shell {
                if shell.status.is_none() && Instant::now() < *deadline {
                    continue;
                }
                if shell.status.is_none() {
                    let _ = kill_process(shell.pid, Signal::KILL);
                }
                shell.read_errors();
            }
            let cause = child.shell.take().filter(|shell| shell.status.is_some()).and_then(|shell| shell.cause());
            if let Some(fault) = fault.take() {
                let failure = cause.map_or(Failure::new(&fault), |cause| Failure::new(cause).at(&fault));
                failures.push(Up::Lost(child.hosts.clone(), failure));
            }
            child.state = State::Over;
        }
        failures
    }

    pub fn send(&mut self, index: usize, message: &Down) {
        self.children[index].send(&encode(message));
    }

    /// Sends `message` to the children that it concerns. An agent that has not greeted gets nothing.
    pub fn broadcast(&mut self, message: &Down) {
        if self.children.is_empty() {
            return;
        }
        let frame = encode(message);
        for child in &mut self.children {
            match message {
                Down::Input(_) if !child.has_readers => {}
                Down::Close { host, .. } if !child.hosts.contains(host) => {}
                Down::Release(_) if !child.has_ranks => {}
                Down::Finish { .. } if matches!(child.state, State::Starting(_)) => child.close(Duration::ZERO, None),
                _ => child.send(&frame),
            }
        }
    }

    /// Gives each child the shares of its hosts, and returns the number of children that have any.
    pub fn launch(&mut self, launch: &Launch) -> usize {
        for child in &mut self.children {
            let shares: Vec<_> = launch.shares.iter().filter(|(host, _)| child.hosts.contains(host)).cloned().collect();
            child.has_ranks = !shares.is_empty();
            child.has_readers = shares.iter().flat_map(|(_, ranks)| ranks).any(|rank| rank.input == Input::Relayed);
            let process_mapping = launch.process_mapping.clone();
            child.send(&encode(&Down::Launch(Launch { size: launch.size, process_mapping, shares })));
        }
        self.children.iter().filter(|child| child.has_ranks).count()
    }

    /// Sends a heartbeat, and gives up the children that have been silent for `timeout`.
    pub fn beat(&mut self, timeout: Duration) {
        self.broadcast(&Down::Heartbeat);
        for child in self.children.iter_mut().filter(|child| matches!(child.state, State::Running)) {
            if child.link.as_mut().is_some_and(Link::has_timed_out) {
                let (name, seconds) = (&child.name, timeout.as_secs());
                let fault = format!("{name} has not answered for {seconds} s (MPIR_CVAR_LINK_TIMEOUT)");
                child.close(Duration::ZERO, Some(fault));
            }
        }
    }

    pub fn flush(&mut self) {
        self.children.iter_mut().flat_map(|child| &mut child.link).for_each(Link::flush);
    }

    pub fn is_over(&self) -> bool {
        self.children.iter().all(|child| matches!(child.state, State::Over))
    }
}

#[cfg(test)]
mod tests {
    use super::runs;

    /// The depth of the tree above `members`, each of which is checked off in order.
    fn depth(members: &[usize], next: &mut usize) -> usize {
        assert!(runs(members, 32).count() <= 32);
        let below = |run: &[usize]| {
            assert_eq!(run[0], *next);
            *next += 1;
            1 + depth(&run[1..], next)
        };
        runs(members, 32).map(below).max().unwrap_or(0)
    }

    #[test]
    fn the_tree_is_shallow_and_has_every_host_once() {
        for (hosts, expected) in [(0, 0), (32, 1), (33, 2), (1056, 2), (1057, 3), (30_000, 3)] {
            let mut next = 0;
            assert_eq!((depth(&Vec::from_iter(0..hosts), &mut next), next), (expected, hosts));
        }
    }
}
