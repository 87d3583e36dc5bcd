//! What the program has left behind when it finalizes.

use std::collections::BTreeMap;

use super::findings::warning;
use super::{collectives, requests};
use crate::diagnosis::CallSite;
use crate::error::Result;
use crate::handle::CommHandle;
use crate::objects::{Object, Special, Table};
use crate::runtime::Cx;

/// Reports the objects of `table` that are the program's to free.
fn report<K: Object, T>(table: &Table<K, T>, is_owned: impl Fn(&T) -> bool) {
    let mut counts = BTreeMap::<CallSite, usize>::new();
    for site in table.iter().filter(|(_, object)| is_owned(object)).filter_map(|(handle, _)| table.origin(handle)) {
        *counts.entry(site).or_default() += 1;
    }
    for (site, count) in counts {
        let more = if count > 1 { format!("there are {count} of them") } else { String::new() };
        warning(format_args!("the {} that is made{site} is never freed", K::NOUN), more);
    }
}

/// Call it in `MPI_Finalize`, after the program's last callback.
#[cold]
pub fn finalize(cx: &mut Cx) -> Result<()> {
    // A session may go on using anything.
    if !cx.instance.usage.has_sessions() {
        requests::finish();
        cx.everywhere(|cx| report(&cx.endpoint().locals.specials, |it| matches!(it, Special::Persistent(..))))?;
        let objects = cx.objects();
        report(&objects.comms, |_| true);
        report(&objects.groups, |_| true);
        report(&objects.types, |entry| entry.datatype.predefined().is_none());
        report(&objects.ops, |_| true);
        report(&objects.infos, |_| true);
        report(&objects.windows, |_| true);
        report(&objects.files, |_| true);
    }
    let world = cx.endpoint().locals.comms.get(CommHandle::WORLD)?.clone();
    collectives::finalize(cx, &world);
    Ok(())
}
