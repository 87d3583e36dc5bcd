//! Lending the controlling terminal to the ranks.
//!
//! The ranks have a process group of their own, which the kernel stops when one of them reads or sets up the terminal.
//! A watcher process in that group then makes it the foreground group. Until that happens, the terminal stays with the
//! launcher's group, where a pager or the calling script may need it.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use rustix::process::{self, Pid, Signal};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

use super::signals::{Sender, Signals};

pub struct Terminal {
    file: File,
    launcher: Pid,
    launchers_group: Pid,
    ranks_group: Pid,
    pub watcher: Pid,
}

impl Terminal {
    /// `None` if there is no terminal. Call before the launcher starts a thread that takes locks.
    pub fn watch(ranks_group: Pid, signals: &Signals) -> Option<Self> {
        let file = File::open("/dev/tty").ok()?;
        let (launcher, launchers_group) = (process::getpid(), process::getpgrp());
        // SAFETY: no other thread holds a lock but the allocator's, which `fork` takes care of.
        let watcher = Pid::from_raw(Some(unsafe { libc::fork() }).filter(|pid| *pid >= 0)?);
        let terminal = Self { file, launcher, launchers_group, ranks_group, watcher: watcher.unwrap_or(launcher) };
        if watcher.is_none() {
            terminal.serve(signals);
        }
        let _ = process::setpgid(watcher, Some(ranks_group));
        // Rank 0 may have been stopped already. It now tries again.
        let _ = process::kill_process_group(ranks_group, Signal::CONT);
        Some(terminal)
    }

    /// The watcher's main loop, which ends with the launcher. Errors mean that the job or the terminal is gone.
    fn serve(&self, signals: &Signals) -> ! {
        let _ = process::set_parent_process_death_signal(Some(Signal::KILL));
        let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
        let open: Vec<i32> = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
        let needed = [self.file.as_raw_fd(), signals.as_fd().as_raw_fd()];
        for descriptor in open.into_iter().filter(|descriptor| !needed.contains(descriptor)) {
            // SAFETY: this function never returns, so their owners neither use nor close them again.
            unsafe { libc::close(descriptor) };
        }
        while process::getppid() == Some(self.launcher) {
            match signals.wait() {
                Some((Signal::TTIN | Signal::TTOU, _)) => self.lend(),
                // These keys are meant for the launcher and its script too.
                Some((key @ (Signal::INT | Signal::QUIT | Signal::TSTP), Sender::Kernel)) => {
                    self.take_back();
                    let _ = process::kill_process_group(self.launchers_group, key);
                }
                _ => {}
            }
        }
        underway::os::exit_now(0)
    }

    fn lend(&self) {
        match tcgetpgrp(&self.file) {
            Ok(group) if group == self.launchers_group => drop(tcsetpgrp(&self.file, self.ranks_group)),
            // In the background, the job stops for input as any other does, and tries again until it is brought back.
            Ok(group) if group != self.ranks_group => {
                let _ = process::kill_process(self.launcher, Signal::TSTP);
                std::thread::sleep(Duration::from_millis(200));
            }
            _ => {}
        }
        let _ = process::kill_process_group(self.ranks_group, Signal::CONT);
    }

    /// Takes the terminal back, and tells whether the ranks had it.
    pub fn take_back(&self) -> bool {
        tcgetpgrp(&self.file) == Ok(self.ranks_group) && tcsetpgrp(&self.file, self.launchers_group).is_ok()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}
