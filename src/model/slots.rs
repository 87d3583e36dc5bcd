//! A list that keeps its order, and finds or removes its nth item in logarithmic time.

/// A list in which a removed item leaves its slot empty.
#[derive(Clone, Debug, Default)]
pub struct Slots<T> {
    items: Vec<Option<T>>,
    /// A Fenwick tree: entry `n - 1` counts the items in the `lowest_bit(n)` slots before slot `n`.
    counts: Vec<usize>,
}

fn lowest_bit(number: usize) -> usize {
    number & number.wrapping_neg()
}

impl<T> Slots<T> {
    pub const fn new() -> Self {
        Self { items: Vec::new(), counts: Vec::new() }
    }

    /// The number of slots, with the empty ones.
    pub fn capacity(&self) -> usize {
        self.items.len()
    }

    /// Whether there is memory for one more item.
    pub fn try_reserve(&mut self) -> bool {
        self.items.try_reserve(1).is_ok() && self.counts.try_reserve(1).is_ok()
    }

    /// Appends `item`, and returns its slot.
    pub fn push(&mut self, item: T) -> usize {
        let slot = self.items.len();
        let earlier: usize = (0..(slot + 1).trailing_zeros()).map(|bit| self.counts[slot - (1 << bit)]).sum();
        self.counts.push(earlier + 1);
        self.items.push(Some(item));
        slot
    }

    pub fn get(&self, slot: usize) -> Option<&T> {
        self.items.get(slot)?.as_ref()
    }

    pub fn get_mut(&mut self, slot: usize) -> Option<&mut T> {
        self.items.get_mut(slot)?.as_mut()
    }

    pub fn remove(&mut self, slot: usize) -> Option<T> {
        let item = self.items.get_mut(slot)?.take()?;
        let mut end = slot + 1;
        while end <= self.counts.len() {
            self.counts[end - 1] -= 1;
            end += lowest_bit(end);
        }
        Some(item)
    }

    /// Moves the items to the first slots. It allocates nothing.
    pub fn compact(&mut self) {
        self.items.retain(Option::is_some);
        self.counts.clear();
        self.counts.extend((1..=self.items.len()).map(lowest_bit));
    }

    /// The item that has `n` others before it.
    pub fn nth(&self, mut n: usize) -> Option<&T> {
        let mut slot = 0;
        for bit in (0..=self.counts.len().checked_ilog2()?).rev() {
            if let Some(&count) = self.counts.get(slot + (1 << bit) - 1)
                && count <= n
            {
                slot += 1 << bit;
                n -= count;
            }
        }
        self.get(slot)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().flatten()
    }
}
