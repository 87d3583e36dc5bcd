//! `underway check-network`: runs `src/site/network-check.c` over each network between two nodes, and prints a report.

use std::ffi::OsString;
use std::process::{Command, Stdio};

use crate::failure::{Result, print};
use crate::info;
use crate::tree::Tree;

/// The seconds that each job may take.
const TIMEOUT: &str = "110";

const GPU_DIRECT: &str = "MPIR_CVAR_GPU_DIRECT_RDMA";

type Variables = &'static [(&'static str, &'static str)];

/// Each job's name, whether it must start, and its variables.
const JOBS: [(&str, bool, Variables); 6] = [
    ("The default", true, &[]),
    ("The default, with no progress thread", true, &[("MPIR_CVAR_ASYNC_PROGRESS", "0")]),
    ("The default, straight from GPU memory", true, &[(GPU_DIRECT, "1")]),
    ("libfabric", false, &[("MPIR_CVAR_CH4_NETMOD", "ofi")]),
    ("verbs", false, &[("MPIR_CVAR_CH4_NETMOD", "ucx"), ("UCX_TLS", "self,sm,rc")]),
    ("TCP", false, &[("MPIR_CVAR_CH4_NETMOD", "ucx"), ("UCX_TLS", "self,sm,tcp")]),
];

/// `options` are the launcher's.
pub fn main(options: &[OsString]) -> Result<u8> {
    let (tree, system) = (Tree::locate()?, rustix::system::uname());
    info::main()?;
    print(&format!("\nKernel: {} on {}\n", system.release().to_string_lossy(), system.machine().to_string_lossy()))?;
    let mut failures = 0;
    for (name, must_start, variables) in JOBS {
        let mut command = Command::new(tree.bin.join("mpiexec"));
        command
            .args(["-n", "2", "-timeout", TIMEOUT, "--map-by", "node"])
            .args(options)
            .arg(tree.private().join("network-check"));
        command
            .envs([("MPIR_CVAR_DEBUG_SUMMARY", "1"), ("MPIR_CVAR_PROGRESS_REPORT", "1")])
            .envs(variables.iter().copied());
        let output = command.stdin(Stdio::null()).output()?;
        let (table, said) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        let (verdict, lines): (_, Vec<_>) = if output.status.success() {
            let is_of_use =
                |line: &&str| [" other ranks: ", " bytes sent, ", "GPU memory"].iter().any(|it| line.contains(it));
            let lacks_gpu = variables.iter().any(|it| it.0 == GPU_DIRECT) && !table.contains("GPU memory");
            (
                if lacks_gpu { "not available, for want of GPUs" } else { "passed" },
                said.lines().filter(is_of_use).collect(),
            )
        } else if !must_start && said.contains("fatal error in MPI_Init") {
            ("not available", said.lines().take(1).collect())
        } else {
            failures += 1;
            ("FAILED", said.lines().collect())
        };
        print(&format!("\n{name}: {verdict}\n{table}{}\n", lines.join("\n")))?;
    }
    print(&format!(
        "\nJobs that failed: {failures}. Please send this whole report to Underway's developers, whatever it says.\n"
    ))?;
    Ok(u8::from(failures > 0))
}
