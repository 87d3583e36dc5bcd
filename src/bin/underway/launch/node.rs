//! What the launcher and every agent do alike: run this host's ranks, and be the parent of some agents.
//!
//! Orders come in through [`Node::obey`], and reports leave through [`Node::next_report`]. An agent joins both to the link
//! to its parent, and the launcher makes the orders from the reports.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::rc::Rc;
use std::time::Instant;

use rustix::event::PollFlags;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use underway::bootstrap::mpiexec::Service;

use super::binding;
use super::exchange::{Answered, Exchange};
use super::link::BEATS_PER_TIMEOUT;
use super::mailbox::Mailbox;
use super::message::{Down, Launch, Member, Question, Up, WINDOW};
use super::plan::Spec;
use super::poll::ready;
use super::ranks::{Event, Ranks};
use super::services::Services;
use super::signals::Signals;
use super::spawn::Spawner;
use super::subtree::Subtree;
use super::topology::Topology;
use crate::failure::Result;
use crate::status;
use crate::symbols::Symbols;
use crate::tree::Tree;

enum Asker {
    /// By its index within the host.
    Rank(usize),
    /// A child, and its own number for the question.
    Child(usize, usize),
    Caller(UnixStream),
}

/// From other threads.
enum Mail {
    Dialled(usize, io::Result<TcpStream>),
    Report(Up),
}

/// What can wake a node.
enum Source {
    Service(Service),
    /// A rank that has room for more news of ends.
    Subscriber,
    Connection(usize),
    Output(usize),
    Input,
    Child(usize),
    Mail,
    /// One of the caller's descriptors.
    Other(usize),
}

#[derive(PartialEq)]
enum Stage {
    Running,
    Finishing,
    Done,
}

/// What has happened in a wait that the caller must see to.
#[derive(Default)]
pub struct Wakeup {
    /// The indices of its descriptors that are ready.
    pub ready: Vec<usize>,
    pub is_heartbeat_due: bool,
}

pub struct Node {
    spec: Rc<Spec>,
    tree: Tree,
    /// This host, if ranks may be started here.
    own: Option<(Member, Topology)>,
    pub ranks: Option<Ranks>,
    pub subtree: Subtree,
    exchange: Exchange<Asker>,
    services: Services,
    symbols: Symbols,
    mailbox: Mailbox<Mail>,
    reports: VecDeque<Up>,
    /// The bytes of output that the parent has room for. Without any, pipes are not read and children get no credit.
    credit: isize,
    /// The credit that each child has used up.
    owed: BTreeMap<usize, usize>,
    next_heartbeat: Option<Instant>,
    stage: Stage,
}

impl Node {
    pub fn new(spec: Rc<Spec>, tree: Tree) -> Result<Self> {
        Ok(Self {
            subtree: Subtree::new(spec.clone()),
            next_heartbeat: spec.link_timeout.map(|_| Instant::now()),
            spec,
            tree,
            own: None,
            ranks: None,
            exchange: Exchange::new(),
            services: Services::open(),
            symbols: Symbols::default(),
            mailbox: Mailbox::new()?,
            reports: VecDeque::new(),
            credit: WINDOW as isize,
            owed: BTreeMap::new(),
            stage: Stage::Running,
        })
    }

    /// Makes this host the job's host `member`, and reports it ready.
    pub fn enlist(&mut self, member: Member) -> Result<()> {
        let machine = Topology::allowed();
        let capacity = binding::capacity(&self.spec.placement, &machine)?;
        self.report(Up::Ready { host: member.index, capacity });
        self.own = Some((member, machine));
        Ok(())
    }

    /// Starts or dials the agents that lead to `members`.
    pub fn adopt(&mut self, members: &[Member], secret: u128) -> Result<()> {
        let post = self.mailbox.sender();
        self.subtree.adopt(members, secret, move |child, dialled| post(Mail::Dialled(child, dialled)))
    }

    fn own_host(&self) -> usize {
        self.own.as_ref().map_or(0, |(member, _)| member.index)
    }

    pub fn report(&mut self, message: Up) {
        if let Up::Output(chunk) = &message {
            self.credit -= chunk.cost() as isize;
        }
        self.reports.push_back(message);
    }

    fn report_all(&mut self, messages: impl IntoIterator<Item = Up>) {
        messages.into_iter().for_each(|message| self.report(message));
    }

    /// The next message for the parent. Call it until there is none, before each [`Self::wait`].
    pub fn next_report(&mut self) -> Option<Up> {
        if self.reports.is_empty() {
            self.settle();
        }
        self.reports.pop_front()
    }

    /// Reports the children that have failed, and the end of all work.
    fn settle(&mut self) {
        let losses = self.subtree.bury();
        self.report_all(losses);
        if self.stage != Stage::Finishing || self.ranks.as_ref().is_some_and(|ranks| !ranks.have_ended()) {
            return;
        }
        let mut messages = Vec::new();
        if let Some(ranks) = &mut self.ranks {
            ranks.terminal = None;
            ranks.pipes.linger();
            if self.credit > 0 {
                ranks.pipes.close_overdue(&mut messages);
            }
        }
        self.report_all(messages);
        if self.subtree.is_over() && self.ranks.as_ref().is_none_or(|ranks| ranks.pipes.is_empty()) {
            self.stage = Stage::Done;
            self.report(Up::Done);
        }
    }

    /// Passes each child its part of `launch`, and starts this host's. Given the launcher's `signals`, ranks may use its
    /// terminal.
    pub fn launch(&mut self, mut launch: Launch, signals: Option<&Signals>) -> Result<()> {
        let is_own = |host: usize| self.own.as_ref().is_some_and(|(member, _)| member.index == host);
        let place = launch.shares.iter().position(|&(host, _)| is_own(host));
        let share = place.map(|place| launch.shares.remove(place).1);
        self.exchange.parties = self.subtree.launch(&launch) + usize::from(share.is_some());
        self.subtree.flush();
        let (Some(share), Some((member, machine))) = (share, &self.own) else { return Ok(()) };
        let slots: Vec<_> = share.iter().map(|it| &it.slots[..]).collect();
        let cpus = binding::of_host(&self.spec.placement, &member.host, machine, &slots)?;
        if self.spec.placement.is_reported {
            self.reports.extend(share.iter().zip(&cpus).map(|(it, cpus)| Up::Note(binding::describe(it.rank, cpus))));
        }
        let spawner = Spawner::new(&self.spec, &self.tree, launch.size, &share, cpus)?;
        let ranks = self.ranks.insert(Ranks::start(&self.spec, &launch, &share, spawner, signals)?);
        // The ranks have started, and so do not inherit it. A death is then passed on sooner while they fill the CPUs.
        underway::os::ask_for_short_slices();
        self.reports.push_back(Up::Started(ranks.processes(&share)));
        Ok(())
    }

    /// Carries out an order on this host, and passes it on to the children that it concerns.
    pub fn obey(&mut self, order: Down) -> Result<()> {
        let (mut messages, host) = (Vec::new(), self.own_host());
        match (&order, &mut self.ranks) {
            (Down::Launch(launch), _) => return self.launch(launch.clone(), None),
            (Down::Answer { id, answer }, _) => {
                if let Some(answered) = self.exchange.on_answer(*id, answer.clone()) {
                    self.answer(answered);
                }
                return Ok(());
            }
            (Down::Credit(bytes), _) => {
                self.credit += *bytes as isize;
                return Ok(());
            }
            (Down::Heartbeat, _) => return Ok(()),
            (Down::Release(pairs), ranks) => {
                self.exchange.release(pairs.as_ref());
                ranks.iter_mut().for_each(Ranks::release);
            }
            (Down::Finish { kills }, ranks) => {
                if *kills && let Some(ranks) = ranks {
                    ranks.signal(Signal::KILL);
                }
                if self.stage == Stage::Running {
                    self.stage = Stage::Finishing;
                }
            }
            (&Down::Ended(rank), _) => self.services.announce_end(rank),
            (Down::Debugged, _) | (_, None) => {}
            (&Down::Kill(rank), Some(ranks)) => ranks.kill(rank),
            (Down::Signal(number), Some(ranks)) => {
                if let Some(signal) = Signal::from_named_raw(*number) {
                    ranks.signal(signal);
                }
            }
            (&Down::Survey { id, asks_ranks }, Some(ranks)) => {
                let (mut states, post) = (ranks.states(), self.mailbox.sender());
                // A rank may take seconds to answer, or need this node for it.
                std::thread::Builder::new().spawn(move || {
                    if asks_ranks {
                        status::ask_own_ranks(&mut states);
                    }
                    post(Mail::Report(Up::States { id, host, states }));
                })?;
            }
            (Down::Input(block), Some(ranks)) => messages.extend(ranks.feed.offer(host, block)),
            (&Down::Close { rank, stream, .. }, Some(ranks)) => ranks.pipes.close_stream(rank, stream, &mut messages),
        }
        self.report_all(messages);
        self.subtree.broadcast(&order);
        Ok(())
    }

    fn ask(&mut self, asker: Asker, question: Question) {
        match self.exchange.ask(asker, question) {
            Ok(answered) => self.answer(answered),
            Err(message) => self.report(message),
        }
    }

    fn answer(&mut self, (asker, question, answer): Answered<Asker>) {
        match asker {
            Asker::Rank(index) => self.ranks.iter().for_each(|ranks| ranks.answer(index, &question, answer.as_deref())),
            Asker::Child(child, id) => self.subtree.send(child, &Down::Answer { id, answer }),
            // On a thread, so that a caller cannot hold the job up.
            Asker::Caller(mut caller) => {
                let _ =
                    std::thread::Builder::new().spawn(move || caller.write_all(answer.unwrap_or_default().as_bytes()));
            }
        }
    }

    fn on_child(&mut self, child: usize, message: Up) {
        let report = match message {
            Up::Waiting => self.exchange.wait(),
            Up::Barrier(pairs) => self.exchange.arrive(pairs),
            Up::Ask { id, question } => return self.ask(Asker::Child(child, id), question),
            Up::Output(chunk) => {
                *self.owed.entry(child).or_default() += chunk.cost();
                Some(Up::Output(chunk))
            }
            other => Some(other),
        };
        self.report_all(report);
    }

    fn take_events(&mut self) {
        for event in self.ranks.as_mut().map(|ranks| std::mem::take(&mut ranks.events)).unwrap_or_default() {
            match event {
                Event::Put(key, value) => self.exchange.put(key, value),
                Event::Ask(index, question) => self.ask(Asker::Rank(index), question),
                Event::Entered { is_last } => {
                    self.reports.extend(self.exchange.wait());
                    if is_last {
                        self.reports.extend(self.exchange.arrive(Vec::new()));
                    }
                }
                Event::Report(rank, text) => self.reports.push_back(Up::Complaint(rank, self.symbols.rewrite(&text))),
                Event::Up(message) => self.report(message),
            }
        }
    }

    /// Notes the child processes that have ended. Returns those that are neither ranks nor remote shells.
    pub fn reap(&mut self) -> Vec<(Pid, WaitStatus)> {
        let mut others = Vec::new();
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if !self.ranks.as_mut().is_some_and(|ranks| ranks.reap(pid, status)) && !self.subtree.reap(pid, status) {
                others.push((pid, status));
            }
        }
        self.take_events();
        others
    }

    fn sources(&self) -> Vec<(Source, BorrowedFd<'_>, PollFlags)> {
        let mut readers = vec![(Source::Mail, self.mailbox.as_fd())];
        readers.extend(self.services.sockets().map(|(service, socket)| (Source::Service(service), socket)));
        let mut sources: Vec<_> = self.services.lagging().map(|it| (Source::Subscriber, it, PollFlags::OUT)).collect();
        if let Some(ranks) = &self.ranks {
            readers.extend(ranks.connections.sockets().map(|(key, socket)| (Source::Connection(key), socket)));
            if self.credit > 0 {
                readers.extend(ranks.pipes.descriptors().map(|(key, pipe)| (Source::Output(key), pipe)));
            }
            sources.extend(ranks.feed.descriptors().map(|pipe| (Source::Input, pipe, PollFlags::OUT)));
        }
        sources.extend(readers.into_iter().map(|(source, descriptor)| (source, descriptor, PollFlags::IN)));
        let children = self.subtree.interests().into_iter();
        sources.extend(children.map(|(child, descriptor, events)| (Source::Child(child), descriptor, events)));
        sources
    }

    /// Waits until something happens here, or on one of the caller's `others`, or until its `deadline`.
    pub fn wait(&mut self, others: &[(BorrowedFd, PollFlags)], deadline: Option<Instant>) -> Result<Wakeup> {
        if self.credit > 0 {
            for (child, bytes) in std::mem::take(&mut self.owed) {
                self.subtree.send(child, &Down::Credit(bytes));
            }
        }
        self.subtree.flush();
        let linger = self.ranks.as_ref().and_then(|ranks| ranks.pipes.deadline()).filter(|_| self.credit > 0);
        let deadline = [deadline, linger, self.subtree.deadline(), self.next_heartbeat].into_iter().flatten().min();
        let others = others.iter().enumerate().map(|(index, &(it, events))| (Source::Other(index), it, events));
        let timeout = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let mut sources = ready(self.sources().into_iter().chain(others), timeout)?;
        // A rank that has gone comes before a peer that complains of it.
        sources.sort_by_key(|(_, events)| !events.contains(PollFlags::HUP));
        let mut wakeup = Wakeup::default();
        for (source, _) in sources {
            self.serve(source, &mut wakeup)?;
        }
        if let (Some(due), Some(timeout)) = (self.next_heartbeat, self.spec.link_timeout)
            && due <= Instant::now()
        {
            self.next_heartbeat = Some(Instant::now() + timeout / BEATS_PER_TIMEOUT);
            self.subtree.beat(timeout);
            wakeup.is_heartbeat_due = true;
        }
        Ok(wakeup)
    }

    fn serve(&mut self, source: Source, wakeup: &mut Wakeup) -> Result<()> {
        let (mut messages, host) = (Vec::new(), self.own_host());
        match (source, &mut self.ranks) {
            (Source::Other(index), _) => wakeup.ready.push(index),
            (Source::Mail, _) => {
                for mail in self.mailbox.take() {
                    match mail {
                        Mail::Dialled(child, dialled) => self.subtree.connect(child, dialled),
                        Mail::Report(message) => messages.push(message),
                    }
                }
            }
            (Source::Child(child), _) => {
                self.subtree.receive(child).into_iter().for_each(|message| self.on_child(child, message));
            }
            (Source::Service(Service::Join), ranks) => {
                if let (Some((socket, pid)), Some(ranks)) = (self.services.joiner(), ranks) {
                    ranks.admit(socket, pid)?;
                }
            }
            (Source::Subscriber, _) => self.services.send_ends(),
            (Source::Service(Service::Deaths), _) => self.services.subscribe(),
            (Source::Service(service), _) => {
                let question = if matches!(service, Service::Status) { Question::Status } else { Question::Barrier };
                if let Some(caller) = self.services.caller(service) {
                    self.ask(Asker::Caller(caller), question);
                }
            }
            (_, None) => {}
            (Source::Connection(key), Some(ranks)) => ranks.serve(key),
            (Source::Output(key), Some(ranks)) => ranks.pipes.read(key, &mut messages),
            (Source::Input, Some(ranks)) => messages.extend(ranks.feed.write(host)),
        }
        self.report_all(messages);
        self.take_events();
        Ok(())
    }
}

/// The lifeline does not reach what a rank has moved to another process group.
impl Drop for Node {
    fn drop(&mut self) {
        if self.stage != Stage::Done
            && let Some(ranks) = &self.ranks
        {
            ranks.signal(Signal::KILL);
        }
    }
}
