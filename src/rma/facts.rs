//! How two ranks of a large window learn each other's size, unit and rkey. The first to need them sends its own, and
//! asks for a reply.

use super::failure::await_window;
use super::packets::Facts;
use super::state::{OneSided, WindowId};
use super::window::Window;
use crate::error::Result;
use crate::os::Region;
use crate::progress::{Engine, Need};
use crate::transport::Key;

impl Window {
    fn tell(&self, engine: &mut Engine, rank: usize, wants_reply: bool) {
        let own = &self.targets[self.comm.rank()];
        let header = Facts { window: own.number, context: self.comm.context(), unit: own.unit, wants_reply };
        let mut payload = [&own.size.to_ne_bytes()[..], own.key.as_ref().map_or(&[][..], Key::bytes)].concat();
        let need = if wants_reply { Need::Answer } else { Need::None };
        engine.send_bytes(self.comm.group().peer(rank), header, &mut payload, need);
    }

    pub(super) fn on_facts(&mut self, engine: &mut Engine, rank: usize, facts: Facts, payload: Region) -> Result<()> {
        let payload = payload.to_vec();
        let (size, key) = payload.split_first_chunk().ok_or_else(|| error!(Intern, "facts without a size"))?;
        let target = &mut self.targets[rank];
        if !std::mem::replace(&mut target.is_known, true) {
            target.size = usize::from_ne_bytes(*size);
            target.unit = facts.unit;
            target.number = facts.window;
            target.key = Key::new(key);
        }
        if facts.wants_reply {
            self.tell(engine, rank, false);
        }
        Ok(())
    }
}

/// Returns once `rank` is known, and will know this rank before any request comes.
#[inline]
pub(super) fn learn(cx: &mut impl OneSided, id: WindowId, rank: usize) -> Result<()> {
    let (rma, engine) = cx.rma();
    let window = &rma.windows[id.0 as usize];
    if window.targets[rank].is_known {
        return Ok(());
    }
    window.tell(engine, rank, true);
    await_window(cx, id, |cx| cx.window(id).targets[rank].is_known)
}
