//! Runs the plans of all ranks against each other, with no processes.

mod bounds;
mod machine;
mod results;
