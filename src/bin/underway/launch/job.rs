//! The launcher: the root of the tree. It starts the agents, answers what only it can, and decides when the job ends.

use std::collections::BTreeSet;
use std::os::fd::AsFd;
use std::rc::Rc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{self, Signal};
use underway::config::Settings;

use super::binding::Capacity;
use super::complaints::Complaints;
use super::debugger::{self, Started};
use super::exchange::Store;
use super::failed_links::FailedLinks;
use super::input::Source;
use super::mailbox::Mailbox;
use super::map::Map;
use super::message::{Cause, Down, Input, Member, Question, Up};
use super::node::Node;
use super::output::{Feedback, Output};
use super::plan::{Plan, Readers};
use super::pool::Pool;
use super::rendezvous::{Arrival, Rendezvous};
use super::signals::{self, Sender, Signals};
use super::spawn::tie_lifeline;
use super::starter::Kind;
use super::survey::{Purpose, Surveys};
use super::verdict::Verdict;
use crate::failure::{Failure, Result, print, warn};
use crate::tree::Tree;

/// How long the others run on after a rank fails. Often all are about to exit, and only one of them says why.
const GRACE: Duration = Duration::from_millis(200);
/// How long the others run on after a rank fails, once the user has signalled the job and ranks may be in their
/// handlers.
const GRACE_AFTER_SIGNAL: Duration = Duration::from_millis(1500);
/// The exit status after a timeout, as in timeout(1).
const TIMED_OUT: u8 = 124;
/// The most hosts that a message names.
const MOST_NAMED: usize = 8;

/// From other threads.
enum Mail {
    Arrival(Arrival),
    Input(Vec<u8>),
    Output(Feedback),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    /// Not all hosts are ready.
    Starting,
    Running,
    /// The ranks will be killed when their status has been taken.
    Condemned,
    /// The ranks have ended or been killed, and their output is being passed on.
    Finishing,
    Done,
}

struct Job {
    plan: Plan,
    pool: Pool,
    /// Empty until the hosts are ready, if it depends on their topologies.
    map: Map,
    capacities: Vec<Capacity>,
    unready: BTreeSet<usize>,
    /// The host whose ranks are the launcher's own children.
    own_host: Option<usize>,
    node: Node,
    rendezvous: Option<Rendezvous>,
    mailbox: Mailbox<Mail>,
    output: Option<Output>,
    input: Option<Source>,
    store: Store,
    surveys: Surveys,
    complaints: Complaints,
    /// The ranks that are known to have started, until all are.
    started: Vec<Started>,
    verdict: Verdict,
    stage: Stage,
    has_barrier: bool,
    /// Whether the ranks have passed a barrier.
    has_started: bool,
    failed_links: FailedLinks,
    /// What the ranks were doing when we killed them.
    last_status: Option<String>,
    lost_output: Option<String>,
    time_limit: Option<Instant>,
    kill_at: Option<Instant>,
    /// When a Ctrl-C counts as ignored, until the status has been printed for it.
    report_at: Option<Instant>,
    signalled: bool,
    /// When to stop waiting for a reader of the output, after a signal.
    abandon: Option<(Instant, Failure)>,
}

/// Completes the plan of a job that has other hosts. `native` is the starter of an allocation that has them all.
fn prepare_agents(plan: &mut Plan, native: Option<Kind>, tree: &Tree) -> Result<()> {
    let spec = &mut plan.spec;
    if let Some(warning) = spec.starter.resolve(native, tree)? {
        warn(&format!("mpiexec: {warning}"));
    }
    spec.forwarded = std::env::vars_os().filter(|(name, _)| spec.starter.must_forward(name)).collect();
    spec.folder = std::env::current_dir().ok().map(Into::into);
    let variables = spec.variables(&spec.apps[0]).into_iter();
    let texts = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // The ranks will name a setting that is not valid.
    let seconds = Settings::read(&texts.collect::<Vec<_>>()).or_else(|_| Settings::read(&[]))?.link_timeout;
    spec.link_timeout = (seconds > 0).then(|| Duration::from_secs(seconds.into()));
    Ok(())
}

pub fn run(mut plan: Plan, pool: Pool, native: Option<Kind>, tree: Tree) -> Result<u8> {
    let capacities = vec![Capacity::default(); pool.hosts.len()];
    let (map, hosts) = if plan.spec.placement.needs_topologies() {
        (Map::default(), pool.candidates())
    } else {
        let map = Map::new(&plan, &pool, &capacities)?;
        if plan.is_dry_run {
            return print(&map.display(&plan, &pool));
        }
        let hosts = map.host_of.iter().copied().collect();
        (map, hosts)
    };
    let mut own_host = hosts.iter().copied().find(|&host| pool.hosts[host].is_local);
    if hosts.len() > usize::from(own_host.is_some()) {
        let is_allocated = hosts.iter().all(|&host| host < pool.allocated);
        prepare_agents(&mut plan, native.filter(|_| is_allocated), &tree)?;
        own_host.take_if(|_| is_allocated && plan.spec.starter.kind().has_steps());
    }
    let signals = Signals::catch()?;
    plan.spec.ignored_signals = signals::ignored();
    // From here on we outlive the parent, to pass on what the ranks have written.
    if let Some(parent) = plan.parent {
        tie_lifeline(parent, std::process::id() as i32, Signal::IO);
    }
    let mut job = Job {
        node: Node::new(Rc::new(plan.spec.clone()), tree)?,
        verdict: Verdict::default(),
        time_limit: plan.timeout.map(|limit| Instant::now() + limit),
        plan,
        pool,
        map,
        capacities,
        unready: hosts,
        own_host,
        rendezvous: None,
        mailbox: Mailbox::new()?,
        output: None,
        input: None,
        store: Store::default(),
        surveys: Surveys::default(),
        complaints: Complaints::default(),
        started: Vec::new(),
        stage: Stage::Starting,
        has_barrier: false,
        has_started: false,
        failed_links: FailedLinks::default(),
        last_status: None,
        lost_output: None,
        kill_at: None,
        report_at: None,
        signalled: false,
        abandon: None,
    };
    job.verdict.tolerance = job.plan.tolerance;
    job.start_hosts()?;
    job.supervise(&signals)?;
    job.conclude()
}

impl Job {
    fn start_hosts(&mut self) -> Result<()> {
        let member = |&index: &usize| Member { index, host: self.pool.hosts[index].clone(), contact: None };
        let (own, others): (Vec<_>, Vec<_>) =
            self.unready.iter().map(member).partition(|member| Some(member.index) == self.own_host);
        if others.is_empty() || self.plan.spec.starter.kind().is_shell() {
            self.node.adopt(&others, 0)?;
        } else {
            let post = self.mailbox.sender();
            self.rendezvous =
                Some(Rendezvous::start(&self.plan.spec.starter, others, move |it| post(Mail::Arrival(it)))?);
        }
        own.into_iter().try_for_each(|member| self.node.enlist(member))
    }

    /// Returns when nothing of the job is left.
    fn supervise(&mut self, signals: &Signals) -> Result<()> {
        loop {
            self.check_clocks();
            while let Some(report) = self.node.next_report() {
                if let Err(failure) = self.on_report(report, signals) {
                    self.fail(failure);
                }
                self.check_clocks();
            }
            if self.stage == Stage::Done && self.rendezvous.as_ref().is_none_or(Rendezvous::is_over) {
                return Ok(());
            }
            if let Some((_, failure)) = self.abandon.take_if(|(time, _)| *time <= Instant::now()) {
                return Err(std::mem::take(&mut self.verdict).into_failure().unwrap_or(failure));
            }
            let clocks = [self.time_limit, self.kill_at, self.report_at.filter(|_| self.kill_at.is_none())];
            let clocks = clocks.into_iter().flatten().filter(|_| self.stage <= Stage::Running);
            let abandon_at = self.abandon.as_ref().map(|(time, _)| *time);
            let others = [
                self.surveys.deadline(),
                self.complaints.deadline,
                self.failed_links.deadline,
                abandon_at,
                self.rendezvous.as_ref().and_then(|it| it.deadline),
            ];
            let sources = [self.mailbox.as_fd(), signals.as_fd()].map(|descriptor| (descriptor, PollFlags::IN));
            let ready = self.node.wait(&sources, clocks.chain(others.into_iter().flatten()).min())?.ready;
            if ready.contains(&0) {
                for mail in self.mailbox.take() {
                    if let Err(failure) = self.on_mail(mail) {
                        self.fail(failure);
                    }
                }
            }
            if ready.contains(&1) {
                while let Some((signal, sender)) = signals.pending() {
                    self.on_signal(signal, sender);
                }
            }
        }
    }

    fn conclude(mut self) -> Result<u8> {
        // A reader that never reads must not keep the launcher from handling signals.
        signals::block_only(&[Signal::TTIN, Signal::TTOU]);
        self.print_complaints();
        let relayed = self.output.take().map_or(Ok(()), Output::finish);
        self.last_status.iter().for_each(|status| warn(status));
        if self.plan.displays.exit_codes {
            let _ = print(&self.verdict.exit_codes(&self.map));
        }
        let lost = relayed.err().map(|error| error.to_string()).or(self.lost_output);
        let lost = lost.map(|cause| Failure::new(format!("output was lost: {cause}")));
        self.verdict.into_failure().or(lost).map_or(Ok(0), Err)
    }

    fn order(&mut self, order: Down) {
        if let Err(failure) = self.node.obey(order) {
            self.fail(failure);
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.verdict.fail(failure);
        self.finish(true);
    }

    fn finish(&mut self, kills: bool) {
        if self.stage < Stage::Finishing {
            self.stage = Stage::Finishing;
            self.verdict.has_killed = kills;
            self.order(Down::Finish { kills });
        }
    }

    fn end_soon(&mut self) {
        self.kill_at.get_or_insert(Instant::now() + if self.signalled { GRACE_AFTER_SIGNAL } else { GRACE });
    }

    /// The names of the hosts that the start waits for.
    fn awaited_hosts(&self) -> String {
        let uncalled = self.rendezvous.as_ref().map(Rendezvous::awaited).filter(|hosts| !hosts.is_empty());
        let hosts = uncalled.unwrap_or_else(|| self.unready.iter().copied().collect());
        let names: Vec<_> = hosts.iter().take(MOST_NAMED).map(|&host| &*self.pool.hosts[host].name).collect();
        match hosts.len() - names.len() {
            0 => names.join(", "),
            more => format!("{} and {more} more", names.join(", ")),
        }
    }

    /// Call when all hosts are ready.
    fn launch(&mut self, signals: &Signals) -> Result<()> {
        self.rendezvous.iter_mut().for_each(Rendezvous::close_door);
        if self.map.size() == 0 {
            self.map = Map::new(&self.plan, &self.pool, &self.capacities)?;
        }
        print(&self.map.display(&self.plan, &self.pool))?;
        if self.plan.is_dry_run {
            self.finish(false);
            return Ok(());
        }
        if let Some(rank) = self.plan.spec.debugged_rank {
            if self.map.host_of.get(rank).is_none_or(|&host| Some(host) != self.own_host) {
                return Err(Failure::usage(format!("--gdb names rank {rank}, which this host does not have")));
            }
            self.plan.readers = Readers::Listed(vec![rank]);
        }
        let launch = self.map.launch(&self.plan.readers, &self.pool, self.own_host)?;
        let post = self.mailbox.sender();
        self.output = Some(Output::start(&self.plan.spec.routing, &self.map, move |it| post(Mail::Output(it)))?);
        let reading = launch.shares.iter().filter(|(_, ranks)| ranks.iter().any(|it| it.input == Input::Relayed));
        let reading: BTreeSet<_> = reading.map(|&(host, _)| host).collect();
        self.stage = Stage::Running;
        self.node.launch(launch, Some(signals))?;
        if !reading.is_empty() {
            let post = self.mailbox.sender();
            self.input = Some(Source::start(reading, move |block| post(Mail::Input(block)))?);
        }
        Ok(())
    }

    /// Writes a line to standard error, without waiting for its reader once there is a relay.
    fn note(&self, line: String) {
        match &self.output {
            Some(output) => output.note(line),
            None => warn(&line),
        }
    }

    fn print_complaints(&mut self) {
        for line in self.complaints.take() {
            self.note(line);
        }
    }

    fn survey(&mut self, purpose: Purpose) {
        if let Some(order) = self.surveys.request(purpose, &self.map) {
            self.order(order);
        }
    }

    fn on_question(&mut self, id: usize, question: Question) {
        let answer = match (question, self.stage) {
            (Question::Status, Stage::Starting) => {
                Some(format!("waiting for the agents on {}\n", self.awaited_hosts()))
            }
            (Question::Status, Stage::Finishing | Stage::Done) => {
                Some("the job is passing on its last output\n".into())
            }
            (Question::Status, _) => return self.survey(Purpose::Status(id)),
            (Question::Barrier, Stage::Running) => return self.survey(Purpose::Barrier(id)),
            (question, _) => self.store.answer(question),
        };
        self.order(Down::Answer { id, answer });
    }

    fn on_report(&mut self, report: Up, signals: &Signals) -> Result<()> {
        match report {
            Up::Ready { host, capacity } => {
                self.capacities[host] = capacity;
                self.unready.remove(&host);
                if self.unready.is_empty() && self.stage == Stage::Starting {
                    self.launch(signals)?;
                }
            }
            Up::Lost(hosts, failure)
                if self.verdict.tolerates_deaths() && self.stage == Stage::Running && self.has_started =>
            {
                self.note(format!("mpiexec: {}, and the job goes on without its ranks", failure.message));
                // The launcher's own host is below no agent, wherever it stands in the list.
                let hosts: BTreeSet<_> = hosts.filter(|&host| Some(host) != self.own_host).collect();
                if let Some(input) = &mut self.input {
                    hosts.iter().for_each(|&host| input.lose(host));
                }
                for rank in self.verdict.lose(&hosts, &self.map, failure) {
                    self.note_end(rank);
                }
            }
            Up::Failed(failure) | Up::Lost(_, failure) => return Err(failure),
            Up::Condemned(rank) => self.order(Down::Kill(rank)),
            Up::LinkFailed(rank, peer) => self.failed_links.add(rank, peer),
            Up::Note(line) => self.note(line),
            Up::Complaint(rank, text) => self.complaints.add(rank, text),
            Up::Started(ranks) => {
                self.started.extend(ranks);
                if self.started.len() == self.map.size() {
                    if debugger::is_attached() {
                        self.order(Down::Debugged);
                        self.node.subtree.flush();
                    }
                    debugger::publish(std::mem::take(&mut self.started), |rank| self.map.host_name(rank));
                }
            }
            Up::Waiting => self.has_barrier = true,
            Up::Barrier(pairs) => {
                self.has_barrier = false;
                self.has_started = true;
                let pairs = self.store.commit(pairs);
                self.order(Down::Release(pairs));
            }
            Up::Ask { id, question } => self.on_question(id, question),
            Up::Ended(ending) => {
                if matches!(ending.cause, Cause::Exit(_)) {
                    self.note_end(ending.rank);
                }
                if self.verdict.judge(&ending, &self.map) {
                    self.end_soon();
                }
                for line in std::mem::take(&mut self.verdict.survived) {
                    if self.kill_at.is_none() && !self.signalled {
                        self.note(format!("mpiexec: {line}, and the job goes on"));
                    }
                }
            }
            Up::Output(chunk) => self.output.as_ref().expect("ranks have a relay").send(chunk),
            Up::OutputLost(cause) => self.lost_output = Some(cause),
            Up::InputTaken { host, wants_more } => {
                self.input.iter_mut().for_each(|input| input.on_taken(host, wants_more))
            }
            Up::States { id, host, states } => self.surveys.add(id, host, states),
            Up::Done => {
                self.stage = Stage::Done;
                self.rendezvous.iter_mut().for_each(Rendezvous::finish);
            }
            Up::Heartbeat => {}
        }
        if self.stage == Stage::Running && self.has_barrier && self.verdict.judge_barrier(&self.map) {
            self.end_soon();
        }
        if self.stage == Stage::Running && self.verdict.exited() == self.map.size() {
            self.finish(self.kill_at.is_some());
        }
        Ok(())
    }

    fn note_end(&mut self, rank: usize) {
        self.store.forget_names_of(rank);
        if self.verdict.tolerates_deaths() {
            self.failed_links.note_end(rank);
            self.order(Down::Ended(rank));
        }
    }

    fn on_mail(&mut self, mail: Mail) -> Result<()> {
        match mail {
            Mail::Arrival(arrival) => {
                if let (Stage::Starting, Some(rendezvous)) = (self.stage, &mut self.rendezvous)
                    && let Some(members) = rendezvous.arrive(arrival)?
                {
                    self.node.adopt(&members, rendezvous.secret)?;
                }
            }
            Mail::Input(block) => self.order(Down::Input(block)),
            Mail::Output(Feedback::Taken(bytes)) => self.order(Down::Credit(bytes)),
            Mail::Output(Feedback::Unread { rank, stream }) => {
                self.order(Down::Close { host: self.map.host_of[rank], rank, stream });
            }
        }
        Ok(())
    }

    /// Acts on the surveys that are over, and on the times that have come.
    fn check_clocks(&mut self) {
        while let Some(mut survey) = self.surveys.take_finished() {
            let text = survey.text(&self.map);
            for purpose in survey.purposes {
                match purpose {
                    Purpose::Status(id) | Purpose::Barrier(id) => {
                        self.order(Down::Answer { id, answer: Some(text.clone()) })
                    }
                    Purpose::Interim(reason) => self.note(format!("mpiexec: {reason}. The status:\n{text}")),
                    Purpose::Termination => {
                        self.note(format!("mpiexec: the job is ended by SIGTERM. The status:\n{text}"));
                        self.order(Down::Signal(Signal::TERM.as_raw()));
                    }
                    Purpose::Last(reason) => {
                        self.last_status = Some(format!("mpiexec: {reason}. The status:\n{text}"));
                        self.finish(true);
                    }
                }
            }
        }
        let has_come = |time: Option<Instant>| time.is_some_and(|time| time <= Instant::now());
        if has_come(self.failed_links.deadline) {
            for rank in self.failed_links.judge(&self.map.host_of) {
                self.note(format!(
                    "mpiexec: rank {rank} is killed, since a link between it and another rank has failed"
                ));
                self.order(Down::Kill(rank));
            }
        }
        if has_come(self.complaints.deadline) {
            self.print_complaints();
        }
        if self.stage > Stage::Running {
            return;
        }
        if has_come(self.kill_at) && self.report_at.is_some() {
            self.condemn("ranks went on after Ctrl-C");
        } else if has_come(self.kill_at) {
            self.finish(true);
        } else if self.kill_at.is_some() {
            self.time_limit = None;
        } else if has_come(self.time_limit) {
            self.time_out();
        } else if has_come(self.report_at) {
            self.report_at = None;
            self.survey(Purpose::Interim("the job goes on after Ctrl-C, and a second one will end it"));
        }
    }

    fn condemn(&mut self, reason: &'static str) {
        self.stage = Stage::Condemned;
        self.survey(Purpose::Last(reason));
    }

    fn time_out(&mut self) {
        let seconds = self.plan.timeout.unwrap_or_default().as_secs();
        let mut message = format!("the job was ended at its time limit of {seconds} s");
        if self.stage == Stage::Starting {
            message += &format!(", while it waited for the agents on {}", self.awaited_hosts());
            return self.fail(Failure { status: TIMED_OUT, message });
        }
        self.verdict.fail(Failure { status: TIMED_OUT, message });
        self.condemn("the time is up");
    }

    fn reap(&mut self) {
        for (pid, status) in self.node.reap() {
            if self.rendezvous.as_mut().is_some_and(|it| it.reap(pid, status.exit_status() != Some(0))) {
                let (starter, hosts) = (self.plan.spec.starter.name(), self.awaited_hosts());
                self.fail(Failure::new(format!("{starter} has ended without starting the agents on {hosts}")));
            }
        }
    }

    fn on_signal(&mut self, signal: Signal, sender: Sender) {
        let interrupted = |message: String| Failure { status: 128 + signal.as_raw() as u8, message };
        let ranks = self.node.ranks.as_ref();
        let terminal = ranks.and_then(|ranks| ranks.terminal.as_ref());
        let take_terminal_back = || terminal.is_some_and(|terminal| terminal.take_back());
        if signal == Signal::TSTP {
            take_terminal_back();
        }
        match signal {
            Signal::CHILD => self.reap(),
            // A spawned job may have taken the place of that very parent.
            Signal::IO if self.verdict.tolerates_deaths() && self.has_started => {}
            Signal::IO => self.fail(Failure::new("the parent has ended")),
            // A pager in our own group wants the terminal.
            Signal::TTIN | Signal::TTOU => {
                if take_terminal_back() {
                    let _ = process::kill_current_process_group(Signal::CONT);
                }
            }
            _ if signals::ENDING.contains(&signal) && self.stage == Stage::Starting => {
                self.fail(interrupted(format!("interrupted while waiting for the agents on {}", self.awaited_hosts())));
            }
            _ if signals::ENDING.contains(&signal) && self.stage >= Stage::Finishing => {
                let failure = interrupted("interrupted while passing on the last output".into());
                self.abandon.get_or_insert((Instant::now() + GRACE_AFTER_SIGNAL, failure));
            }
            // The terminal has sent this signal to the ranks' group already.
            _ if terminal.is_some_and(|it| sender == Sender::Process(Some(it.watcher))) => {
                ranks.iter().for_each(|ranks| ranks.signal_strays(signal));
                self.node.subtree.broadcast(&Down::Signal(signal.as_raw()));
            }
            Signal::TERM if !self.signalled => self.survey(Purpose::Termination),
            _ => self.order(Down::Signal(signal.as_raw())),
        }
        if signal == Signal::TSTP {
            self.node.subtree.flush();
            let _ = process::kill_process(process::getpid(), Signal::STOP);
        } else if signal == Signal::INT {
            // A second Ctrl-C ends ranks that ignore the first.
            if self.signalled {
                self.end_soon();
            }
            self.report_at = Some(Instant::now() + GRACE_AFTER_SIGNAL);
        }
        self.signalled |= [Signal::INT, Signal::TERM, Signal::HUP].contains(&signal);
    }
}
