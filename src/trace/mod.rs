//! Where the time goes: a timeline that Perfetto opens, and a page of totals. Nothing here communicates.

mod charts;
mod file;
mod findings;
mod page;
mod recorder;
mod timeline;
mod totals;

pub use recorder::{
    Moved, arrived, create, during, flush, is_on, matched, moved, name, note_waiting, pushed, retire, retire_receives,
    retire_sends, sent, set_paused, start, stop, take_totals, write_report,
};
pub use timeline::Label;
