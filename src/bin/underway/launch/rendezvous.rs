//! Agents that a batch system starts. Each opens a door, tells the launcher where that is, and waits for its parent.

use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use underway::os::{host_name, random};

use super::door::{Access, Contact, Door, dial};
use super::hosts::is_same;
use super::mailbox::Mailbox;
use super::message::Member;
use super::poll::ready;
use super::signals::{self, Signals};
use super::starter::{Kind, Starter};
use crate::failure::{Failure, Result};

/// Holds the [`Ticket`] in JSON. A process's variables, unlike its arguments, are hidden from other users.
pub const TICKET: &str = "UNDERWAY_TICKET";

/// How often an agent that waits for its parent makes sure that the launcher is still there.
const PROBE_EVERY: Duration = Duration::from_secs(5);
/// How long the batch system's commands get to end after their agents.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct Ticket {
    access: Access,
    launcher: Contact,
    /// The variable in which the batch system names an agent's host.
    name_variable: Option<String>,
}

/// An agent's host, and its door.
#[derive(Serialize, Deserialize)]
pub struct Arrival {
    name: String,
    contact: Contact,
}

/// The launcher's side. Dropping it cancels the commands that still run.
pub struct Rendezvous {
    pub secret: u128,
    starter: String,
    /// Open until the tree stands.
    door: Option<Door>,
    ticket_file: Option<PathBuf>,
    commands: Vec<Pid>,
    /// The hosts, until all have arrived.
    members: Vec<Member>,
    /// When the commands that are left get cancelled.
    pub deadline: Option<Instant>,
}

impl Rendezvous {
    /// Starts an agent on each of `members`. `post` gets their arrivals, on other threads.
    pub fn start(
        starter: &Starter,
        members: Vec<Member>,
        post: impl Fn(Arrival) + Clone + Send + 'static,
    ) -> Result<Self> {
        let access = Access { secret: random(), interface: starter.interface.clone(), ports: starter.ports.clone() };
        // An agent that only makes sure of the launcher says nothing.
        let welcome = move |caller| drop(serde_json::from_reader(io::BufReader::new(caller)).map(&post));
        let door = Door::open(&access, welcome)?;
        let mut launcher = door.contact.clone();
        if let Some(name) = &starter.launcher_name {
            let addresses = (&**name, launcher.addresses[0].port()).to_socket_addrs();
            launcher.addresses = addresses.map_err(|error| Failure::from(error).at(name))?.collect();
        }
        let name_variable = (starter.kind() == Kind::Slurm).then(|| "SLURMD_NODENAME".into());
        let mut it = Self {
            secret: access.secret,
            starter: starter.name(),
            door: Some(door),
            ticket_file: None,
            commands: Vec::new(),
            members,
            deadline: None,
        };
        let ticket = serde_json::to_string(&Ticket { access, launcher, name_variable })?;
        let path = std::env::home_dir().unwrap_or_default().join(format!(".underway-ticket-{:x}", random() as u64));
        if starter.kind() == Kind::Pbs {
            let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
            it.ticket_file = Some(path.clone());
            let written = file.and_then(|mut file| file.write_all(ticket.as_bytes()));
            written.map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))?;
        }
        let hosts: Vec<_> = it.members.iter().map(|member| &member.host).collect();
        for mut command in starter.through_batch_system(&hosts, &path) {
            let child = command.env(TICKET, &ticket).stdin(Stdio::null()).spawn();
            let child = child.map_err(|error| Failure::cannot_run(command.get_program(), &error))?;
            it.commands.push(Pid::from_child(&child));
        }
        Ok(it)
    }

    /// Notes an agent's arrival. After the last one, returns all hosts with their contacts.
    pub fn arrive(&mut self, Arrival { name, contact }: Arrival) -> Result<Option<Vec<Member>>> {
        let is_awaited = |member: &&mut Member| member.contact.is_none() && is_same(&member.host.name, &name);
        let Some(member) = self.members.iter_mut().find(is_awaited) else {
            return Err(Failure::new(format!(
                "{} started an agent on {name}, which is not a host of the job",
                self.starter
            )));
        };
        member.contact = Some(contact);
        let is_complete = self.members.iter().all(|member| member.contact.is_some());
        Ok(is_complete.then(|| std::mem::take(&mut self.members)))
    }

    /// The indices of the hosts that have not called.
    pub fn awaited(&self) -> Vec<usize> {
        self.members.iter().filter(|member| member.contact.is_none()).map(|member| member.index).collect()
    }

    /// Call when every agent has its parent.
    pub fn close_door(&mut self) {
        self.door = None;
        if let Some(path) = self.ticket_file.take() {
            let _ = std::fs::remove_file(path);
        }
    }

    /// Notes that the process `pid` has ended, and tells whether it was a command that the agents still needed.
    pub fn reap(&mut self, pid: Pid, has_failed: bool) -> bool {
        let Some(place) = self.commands.iter().position(|&command| command == pid) else { return false };
        self.commands.swap_remove(place);
        !self.members.is_empty() && (has_failed || self.commands.is_empty())
    }

    /// Call when the job is over. Agents that are in the tree end by themselves, and the others are cancelled.
    pub fn finish(&mut self) {
        if self.door.is_some() {
            self.cancel();
        }
        self.close_door();
        self.deadline = Some(Instant::now() + EXIT_TIMEOUT);
    }

    pub fn is_over(&self) -> bool {
        self.commands.is_empty() || self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }

    fn cancel(&self) {
        for &command in &self.commands {
            let _ = kill_process(command, Signal::TERM);
        }
    }
}

impl Drop for Rendezvous {
    fn drop(&mut self) {
        self.close_door();
        self.cancel();
    }
}

/// The agent's side: calls the launcher, and returns the parent's connection and the job's secret.
pub fn await_parent(name: Option<String>, ticket_file: Option<&Path>, signals: &Signals) -> Result<(TcpStream, u128)> {
    let text = match ticket_file {
        Some(path) => std::fs::read_to_string(path).map_err(|it| Failure::from(it).at(&path.to_string_lossy()))?,
        None => std::env::var(TICKET).map_err(|_| Failure::usage(format!("the starter has not passed {TICKET} on")))?,
    };
    let Ticket { access, launcher, name_variable } = serde_json::from_str(&text)
        .map_err(|_| Failure::new(format!("the launcher is not that of {}", underway::VERSION)))?;
    let name = name.or_else(|| std::env::var(name_variable?).ok()).unwrap_or_else(host_name);
    let call = || dial(&launcher, access.secret).map_err(|error| Failure::from(error).at("cannot reach the launcher"));
    let parents = Mailbox::new()?;
    let door = Door::open(&access, parents.sender())?;
    let (mut stream, mut contact) = (call()?, door.contact.clone());
    // The address that has reached the launcher is known to work, even if it is loopback's.
    let proven = SocketAddr::new(stream.local_addr()?.ip(), contact.addresses[0].port());
    if access.interface.is_none() && !contact.addresses.contains(&proven) {
        contact.addresses.push(proven);
    }
    stream.write_all(&serde_json::to_vec(&Arrival { name, contact })?)?;
    drop(stream);
    loop {
        let sources = [parents.as_fd(), signals.as_fd()].map(|descriptor| ((), descriptor, PollFlags::IN));
        let is_quiet = ready(sources, Some(PROBE_EVERY))?.is_empty();
        if let Some(parent) = parents.take().pop() {
            return Ok((parent, access.secret));
        } else if signals.pending().is_some_and(|(signal, _)| signals::ENDING.contains(&signal)) {
            return Err(Failure::new("cancelled before the job had started"));
        } else if is_quiet {
            call()?;
        }
    }
}
