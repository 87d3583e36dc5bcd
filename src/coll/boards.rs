//! The boards of one run of a collective: see `plan/boards.rs`.

use std::sync::{Arc, LazyLock};

use super::plan::{LONGEST_POST, NOTICE};
use crate::error::Result;
use crate::os::{self, Region, Stores};
use crate::transport::shm::{Block, Heap};

const LEN: usize = NOTICE + 2 * LONGEST_POST;
/// Tells a notice from the data of a rank whose count has made it take another algorithm.
const MARK: u64 = 0x7564_7277_6179_6264;

#[derive(Default)]
pub(super) struct Boards {
    own: Option<Block>,
    views: Vec<Arc<Block>>,
    regions: Vec<Region<'static>>,
    mark: u64,
    stores: Option<Stores>,
}

impl Boards {
    /// It is valid until [`Self::unpin`].
    #[inline(always)]
    pub fn region(&self, number: u32) -> Region<'static> {
        self.regions[number as usize]
    }

    /// After an error the plan still runs to its end, on memory that means nothing.
    fn add(&mut self, block: Result<&Block>) -> Result<()> {
        static BLANK: LazyLock<Region<'static>> = LazyLock::new(|| os::lasting_pages(LEN).expect("there is memory"));
        // SAFETY: `self` keeps the block until `unpin`, which a plan reaches with nothing in flight. A run that fails
        // forgets the boards.
        self.regions.push(block.as_ref().map_or_else(|_| *BLANK, |block| unsafe { block.region().detach() }));
        block.map(drop)
    }

    pub fn pin(&mut self, heap: &Arc<Heap>, len: usize) -> Result<()> {
        let block = heap.borrow(LEN);
        let added = self.add(block.as_ref().map_err(Clone::clone));
        (self.own, self.mark) = (block.ok(), MARK ^ len as u64);
        let notice = self.own.as_ref().map_or([0; 2], |block| [block.offset, block.offset ^ self.mark]);
        self.region(0).write(notice.map(u64::to_ne_bytes).as_flattened());
        added
    }

    pub fn map(&mut self, heap: &Heap, notice: Region) -> Result<()> {
        let mut words = [[0; 8]; 2];
        notice.read(words.as_flattened_mut());
        let view = match words.map(u64::from_ne_bytes) {
            [offset, check] if offset ^ check == self.mark => heap.view_often(offset, LEN),
            _ => Err(error!(Truncate, "another rank has a different length: do the ranks' calls and counts match?")),
        };
        let added = self.add(view.as_deref().map_err(Clone::clone));
        self.views.extend(view);
        added
    }

    pub fn post(&mut self, from: Region, to: Region) {
        self.stores.get_or_insert_with(|| Stores::new(LONGEST_POST)).copy(from, to);
    }

    pub fn unpin(&mut self, heap: &Heap) {
        self.own.take().into_iter().for_each(|block| heap.give_back(block));
        self.views.clear();
        self.regions.clear();
    }
}
