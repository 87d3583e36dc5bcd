//! `underway agent`: does one host's part of a job, on the orders of its parent in the tree. Only launchers run it.
//!
//! The link to the parent is standard input and output. With `--call [HOST [TICKET_FILE]]` it is a TCP connection.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsFd;
use std::path::Path;
use std::rc::Rc;

use rustix::event::PollFlags;
use rustix::process::{self, Signal};
use rustix::stdio;

use super::link::{Link, encode};
use super::message::{Down, Setup, Up};
use super::node::Node;
use super::poll::ready;
use super::rendezvous::await_parent;
use super::signals::{self, Signals};
use crate::failure::{Failure, Result};
use crate::tree::Tree;

/// The signals that an agent passes on to its own ranks, as when a batch system warns of the time limit.
const PASSED_ON: [Signal; 6] = [Signal::HUP, Signal::INT, Signal::QUIT, Signal::TERM, Signal::USR1, Signal::USR2];

/// The link, and the job's secret if agents must dial their children.
fn connect(arguments: &[OsString], signals: &Signals) -> Result<(Link, u128)> {
    match arguments {
        [] if !rustix::termios::isatty(stdio::stdin()) => {
            let link = Link::new(stdio::stdin().try_clone_to_owned()?, Some(stdio::stdout().try_clone_to_owned()?))?;
            let nothing = File::options().read(true).write(true).open("/dev/null")?;
            stdio::dup2_stdin(&nothing).and_then(|()| stdio::dup2_stdout(&nothing))?;
            Ok((link, 0))
        }
        [flag, rest @ ..] if flag == "--call" => {
            let name = rest.first().map(|name| name.to_string_lossy().into_owned());
            let (stream, secret) = await_parent(name, rest.get(1).map(Path::new), signals)?;
            Ok((Link::new(stream.into(), None)?, secret))
        }
        _ => Err(Failure::usage("only mpiexec runs `underway agent`")),
    }
}

/// The first message. `None` if the parent has given up.
fn await_setup(link: &mut Link) -> Result<Option<Setup>> {
    link.greet();
    while !link.is_closed {
        ready(link.interests().into_iter().map(|(descriptor, events)| ((), descriptor, events)), None)?;
        link.transfer();
        if let Some(setup) = link.receive()? {
            return Ok(Some(setup));
        }
    }
    Ok(None)
}

pub fn main(arguments: &[OsString]) -> Result<u8> {
    // On the launcher's own machine, a signal to its group would otherwise reach the ranks twice.
    let _ = process::setpgid(None, None);
    let (signals, tree) = (Signals::catch()?, Tree::locate()?);
    let (mut link, secret) = connect(arguments, &signals)?;
    let Some(Setup { spec, members }) = await_setup(&mut link)? else { return Ok(0) };
    signals::ignore(&spec.ignored_signals);
    let (own, below) = members.split_first().ok_or_else(|| Failure::new("the launcher has named no host"))?;
    let (spec, name) = (Rc::new(spec), &own.host.name);
    let mut node = Node::new(spec.clone(), tree)?;
    if let Err(failure) = node.adopt(below, secret).and_then(|()| node.enlist(own.clone())) {
        node.report(Up::Failed(failure.at(name)));
    }
    if let Some(folder) = &spec.folder
        && let Err(error) = std::env::set_current_dir(folder)
        && spec.apps.iter().any(|app| spec.folder_of(app).is_none_or(Path::is_relative))
    {
        let (folder, instead) = (folder.display(), std::env::current_dir().unwrap_or_default());
        node.report(Up::Note(format!(
            "mpiexec: {name} cannot enter {folder}, and uses {}: {error}",
            instead.display()
        )));
    }

    // A parent that has been suspended, or that a debugger has stopped, sends no heartbeats.
    let (mut is_suspended, mut is_debugged) = (false, false);
    loop {
        while let Some(order) = link.receive()? {
            if let Down::Signal(signal) = order {
                is_suspended = signal == Signal::TSTP.as_raw();
            }
            is_debugged |= matches!(order, Down::Debugged);
            if let Err(failure) = node.obey(order) {
                node.report(Up::Failed(failure.at(name)));
            }
        }
        // The parent closes first, even after a good end: our closing could discard output that it has yet to read.
        if link.is_closed {
            return Ok(0);
        }
        while let Some(report) = node.next_report() {
            link.queue(&encode(&report));
        }
        link.flush();
        let others = [vec![(signals.as_fd(), PollFlags::IN)], link.interests()].concat();
        let wakeup = node.wait(&others, None)?;
        if wakeup.ready.iter().any(|&index| index > 0) {
            link.transfer();
        }
        while let Some((signal, _)) = signals.pending() {
            if signal == Signal::CHILD {
                node.reap();
            } else if PASSED_ON.contains(&signal)
                && let Some(ranks) = &node.ranks
            {
                ranks.signal(signal);
            }
        }
        if wakeup.is_heartbeat_due && !is_suspended && !is_debugged && link.has_timed_out() {
            return Err(Failure::new(format!("the agent on {name} has lost its launcher (MPIR_CVAR_LINK_TIMEOUT)")));
        }
        if wakeup.is_heartbeat_due {
            link.queue(&encode(&Up::Heartbeat));
        }
    }
}
