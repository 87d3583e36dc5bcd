//! The shared staging buffers of one run of a collective. `plan/staged.rs` has the algorithms that use them.

use std::cell::RefCell;
use std::sync::Arc;

use super::plan::{LONGEST_POST, NOTICE};
use crate::error::Result;
use crate::os::{Region, Stores};
use crate::transport::shm::{Block, Heap};

const LEN: usize = NOTICE + 2 * LONGEST_POST;
/// A check value in a notice. It tells a notice from the data of a rank whose count made it take another algorithm.
const MARK: u64 = 0x7564_7277_6179_6264;

#[derive(Default)]
pub(super) struct StagingBuffers {
    own: Option<Block>,
    views: Vec<Arc<Block>>,
    regions: Vec<Option<Region<'static>>>,
    mark: u64,
    stores: RefCell<Option<Stores>>,
}

impl StagingBuffers {
    /// The memory of staging buffer `number`, or `None` if it could not be mapped.
    #[inline(always)]
    pub fn region(&self, number: u32) -> Option<Region<'_>> {
        self.regions[number as usize]
    }

    fn add(&mut self, block: Result<&Block>) -> Result<()> {
        // SAFETY: `self` keeps the block until `unpin` clears `regions`, and `region` lends it for no longer than `self`.
        self.regions.push(block.as_ref().ok().map(|block| unsafe { block.region().detach() }));
        block.map(drop)
    }

    pub fn pin(&mut self, heap: &Arc<Heap>, len: usize) -> Result<()> {
        let block = heap.borrow(LEN);
        let added = self.add(block.as_ref().map_err(Clone::clone));
        self.own = block.ok();
        self.mark = MARK ^ len as u64;
        if let Some(own) = &self.own {
            own.region().write([own.offset, own.offset ^ self.mark].map(u64::to_ne_bytes).as_flattened());
        }
        added
    }

    /// The two words of a notice, or zeros if there was no memory to receive it in.
    pub fn read_notice(notice: Option<Region>) -> [u64; 2] {
        let mut words = [[0; 8]; 2];
        if let Some(notice) = notice {
            notice.read(words.as_flattened_mut());
        }
        words.map(u64::from_ne_bytes)
    }

    pub fn map(&mut self, heap: &Heap, notice: [u64; 2]) -> Result<()> {
        let view = match notice {
            [offset, check] if offset ^ check == self.mark => heap.view_often(offset, LEN),
            _ => Err(error!(
                Truncate,
                "another rank has failed, or has a different length: do the ranks' calls and counts match?"
            )),
        };
        let added = self.add(view.as_deref().map_err(Clone::clone));
        self.views.extend(view);
        added
    }

    pub fn post(&self, from: Region, to: Region) {
        self.stores.borrow_mut().get_or_insert_with(|| Stores::new(LONGEST_POST)).copy(from, to);
    }

    pub fn unpin(&mut self, heap: &Heap) {
        if let Some(block) = self.own.take() {
            heap.give_back(block);
        }
        self.views.clear();
        self.regions.clear();
    }
}
