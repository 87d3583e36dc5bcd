//! How a rank speaks to the user. Addresses in a report become source lines on the way, which the `underway` command does.

use std::ffi::CString;
use std::fmt::{Display, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use super::launcher::{Launcher, launcher};
use crate::os::{self, StackText};

/// What stands for a newline in a report's PMI request.
pub const NEWLINE: char = '\x1f';
/// The launcher prints a report once for all ranks that make it. A line that starts so may differ among them.
pub const EXAMPLE: &str = "  for example: ";

/// The process whose launcher is ours, and so takes its reports.
pub(super) static REPORTER: OnceLock<u32> = OnceLock::new();

/// The `underway` command that belongs to this library. It is looked for once, so that a crash need not.
pub fn command() -> Option<&'static PathBuf> {
    companion().map(|found| &found.0)
}

fn companion() -> Option<&'static (PathBuf, CString)> {
    static FOUND: OnceLock<Option<(PathBuf, CString)>> = OnceLock::new();
    let find = || {
        let path = os::own_library()?.with_file_name("../bin/underway");
        Some((path.clone(), CString::new(path.into_os_string().into_encoded_bytes()).ok()?))
    };
    FOUND.get_or_init(find).as_ref()
}

/// Makes sure that [`report`] will not allocate.
pub fn prepare_reports() {
    if REPORTER.get().is_none() {
        companion();
    }
}

/// `None` under another launcher, and in a forked child.
fn own_launcher() -> Option<&'static dyn Launcher> {
    launcher().filter(|_| REPORTER.get() == Some(&std::process::id()))
}

fn prefix(text: &mut impl Write) {
    let _ = match launcher() {
        Some(launcher) => write!(text, "Underway rank {}: ", launcher.identity().rank),
        None => write!(text, "Underway: "),
    };
}

/// Prints a message on stderr in one write, with the library's name and the rank.
pub fn say(message: impl Display) {
    let mut text = String::new();
    prefix(&mut text);
    os::write_error(&format!("{text}{message}\n"));
}

/// Prints a message that may have call sites, and that other ranks may have too.
pub fn report(message: &str) {
    let mut text = StackText::new();
    if let Some(launcher) = own_launcher() {
        let _ = text.write_str("cmd=report text=");
        message.chars().for_each(|it| _ = text.write_char(if it == '\n' { NEWLINE } else { it }));
        if launcher.send_line(text.into_line().as_str()) {
            return;
        }
        text = StackText::new();
    }
    prefix(&mut text);
    let _ = text.write_str(message);
    let command = if message.contains("+0x") { companion() } else { None };
    if !command.is_some_and(|(_, command)| os::run_program([command, c"report", text.as_c_str()])) {
        os::write_error(text.into_line().as_str());
    }
}

/// Sends a request about a rank to our launcher. False under another.
fn tell_launcher(command: &str, rank: u32) -> bool {
    own_launcher().is_some_and(|launcher| launcher.send_line(&format!("cmd={command} rank={rank}\n")))
}

/// Has our launcher kill a rank.
pub fn condemn(rank: u32) {
    tell_launcher("condemn", rank);
}

/// Tells our launcher that the link to a rank has failed. It sees to it that one of the two dies. False under another.
pub fn report_lost(rank: u32) -> bool {
    tell_launcher("lost", rank)
}
