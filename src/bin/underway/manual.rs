//! `underway manual PAGE`: the man pages and `docs/options.md`, from the declarations of the options and the commands.

use roff::{Roff, bold, roman};
use underway::VERSION;

use crate::failure::{Failure, Result, print};
use crate::launch::{DEFAULTS, DEFAULTS_VARIABLE, SECTIONS, SYNOPSIS, VARIABLES};

/// The subcommands of `underway`, each with what it does.
const COMMANDS: [(&str, &str); 11] = [
    ("mpiexec, mpirun, run", "Start a job (see `mpiexec --help`)"),
    ("exec PROGRAM ...", "Be one rank of another launcher's job"),
    ("mpicc, mpicxx, mpifort", "Compile and link against Underway"),
    ("mpicc_abi, mpicxx_abi", "The same with the standard ABI"),
    ("info", "List transports, devices and settings"),
    ("check PROGRAM", "Tell whether a binary will run on Underway"),
    ("check-network [OPTIONS]", "Test and time every path between two nodes; the options are mpiexec's"),
    ("status PID", "Show what the ranks of a running job are doing"),
    ("symbolize TEXT ...", "Turn each [MODULE+0xOFFSET] into a function and a line"),
    ("manual PAGE", "Print the man page of mpiexec, mpicc or underway"),
    ("--version", "Print the version"),
];

const WRAPPER_OPTIONS: [(&str, &str); 7] = [
    ("-show, -showme", "Print the compiler's command, and do not run it"),
    ("-compile-info, -link-info", "Print the command that compiles, or that links"),
    ("-showme:compile, -showme:link", "Print only the flags that MPI adds"),
    ("-showme:incdirs, -showme:libdirs, -showme:libs", "Print only the folders or the libraries"),
    ("-showme:version", "Print the version"),
    ("-cc=NAME, -cxx=NAME, -fc=NAME", "Use this compiler, as MPICH_CC, MPICH_CXX and MPICH_FC say too"),
    ("--explicit-kinds", "In Fortran, let mpif.h serve a program that is compiled with 8-byte default integers"),
];

pub fn usage() -> String {
    let commands: String = COMMANDS.iter().map(|(command, help)| format!("  {command:24} {help}\n")).collect();
    format!("Usage: underway COMMAND [ARGUMENTS]\n\nCommands:\n{commands}")
}

fn heading(names: &str, summary: &str, synopsis: &str) -> Roff {
    let (mut page, title) = (Roff::new(), names.split(',').next().unwrap_or(names).to_uppercase());
    page.control("TH", [&title, "1", "\"\"", VERSION]);
    page.control("SH", ["NAME"]).text([roman(format!("{names} - {summary}"))]);
    page.control("SH", ["SYNOPSIS"]).text([roman(synopsis)]);
    page
}

fn entry(page: &mut Roff, term: &str, help: &str) {
    page.control("TP", []).text([bold(term)]).text([roman(help)]);
}

fn listing(mut page: Roff, title: &str, entries: &[(&str, &str)]) -> Roff {
    page.control("SH", [title]);
    entries.iter().for_each(|(term, help)| entry(&mut page, term, help));
    page
}

fn launcher() -> Roff {
    let mut page = heading("mpiexec, mpirun", "start an MPI job on one host or many", SYNOPSIS);
    page.control("SH", ["OPTIONS"]).text([roman("An option takes one dash or two, and its value may follow a =.")]);
    for section in &SECTIONS {
        page.control("SS", [section.title]);
        section.options.iter().for_each(|option| entry(&mut page, &option.synopsis(), &option.description()));
    }
    page.control("SH", ["ENVIRONMENT"]);
    entry(&mut page, "OMPI_MCA_NAME, PRTE_MCA_NAME", "As -mca NAME");
    for (option, names) in VARIABLES {
        entry(&mut page, &names.replace(' ', ", "), &format!("As {option}"));
    }
    page.control("SH", ["FILES"]);
    let help = format!("The site's default options, in the installed tree. {DEFAULTS_VARIABLE} names another file.");
    entry(&mut page, DEFAULTS, &help);
    page
}

fn markdown() -> String {
    let mut text = format!(
        "# The launcher's options\n\n```\n{SYNOPSIS}\n```\n\nAn option takes one dash or two, and its value may follow a `=`. \
         [The launcher](launcher.md) explains them.\n`underway manual markdown` prints this page.\n"
    );
    for section in &SECTIONS {
        text += &format!("\n## {}\n\n| Option | Meaning |\n|---|---|\n", section.title);
        for option in section.options {
            text += &format!("| `{}` | {} |\n", option.synopsis(), option.description().replace('<', "\\<"));
        }
    }
    text +=
        "\n## Variables\n\n| Variable | Counts as |\n|---|---|\n| `OMPI_MCA_NAME`, `PRTE_MCA_NAME` | `-mca NAME` |\n";
    for (option, names) in VARIABLES {
        text += &format!("| `{}` | `{option}` |\n", names.replace(' ', "`, `"));
    }
    text
}

pub fn main(page: &str) -> Result<u8> {
    let page = match page {
        "markdown" => return print(&markdown()),
        "mpiexec" => launcher(),
        "mpicc" => {
            let (names, summary) = ("mpicc, mpicxx, mpifort, mpicc_abi, mpicxx_abi", "compile and link an MPI program");
            listing(heading(names, summary, "mpicc [OPTIONS] [THE COMPILER'S ARGUMENTS]"), "OPTIONS", &WRAPPER_OPTIONS)
        }
        "underway" => {
            let page = heading("underway", "run and inspect MPI programs", "underway COMMAND [ARGUMENTS]");
            listing(page, "COMMANDS", &COMMANDS)
        }
        _ => return Err(Failure::usage(format!("the pages are mpiexec, mpicc, underway and markdown, not `{page}`"))),
    };
    print(&page.render())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_of_options_is_current() {
        assert!(include_str!("../../../docs/options.md") == super::markdown(), "run `make generated`");
    }
}
