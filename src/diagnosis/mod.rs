//! Telling the user where in the program something has happened, and on which ranks. Nothing here communicates.

mod call_site;
pub mod crash;
mod ranks;

pub use call_site::{CallSite, is_own_code, record_sites, symbolize};
pub use ranks::{cycle, describe_ranks, name_ranks, ranges};
