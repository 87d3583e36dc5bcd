//! Info objects: hints as pairs of strings.

use std::collections::BTreeMap;

use super::slots::Slots;
use crate::error::Result;
use crate::os;

/// Keys keep the order in which they were first set. The strings are C's, in any encoding, and come back as they were given.
#[derive(Clone, Debug, Default)]
pub struct Info {
    pairs: Slots<(Vec<u8>, Vec<u8>)>,
    /// Each key's slot in `pairs`.
    index: BTreeMap<Vec<u8>, usize>,
}

impl Info {
    pub const fn new() -> Self {
        Self { pairs: Slots::new(), index: BTreeMap::new() }
    }

    pub fn bytes(&self, key: &[u8]) -> Option<&[u8]> {
        Some(&self.pairs.get(*self.index.get(key)?)?.1)
    }

    pub fn nth_key(&self, n: usize) -> Option<&[u8]> {
        Some(&self.pairs.nth(n)?.0)
    }

    /// A hint for the library itself, which understands only UTF-8.
    pub fn get(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.bytes(key.as_bytes())?).ok()
    }

    /// A hint that is `true` or `false`, in any case and with any spaces around it. `None` for anything else.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    pub fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.set_bytes(key.as_bytes(), value);
    }

    /// Fails if there is no memory for another key.
    pub fn make_room(&mut self) -> Result<()> {
        ensure!(self.pairs.try_reserve(), NoMem, "there is no memory for more than {} keys", self.len());
        os::ensure_memory()
    }

    pub fn set_bytes(&mut self, key: &[u8], value: impl Into<Vec<u8>>) {
        match self.index.get(key).and_then(|&slot| self.pairs.get_mut(slot)) {
            Some(pair) => pair.1 = value.into(),
            None => _ = self.index.insert(key.into(), self.pairs.push((key.into(), value.into()))),
        }
    }

    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        let (_, value) = self.pairs.remove(self.index.remove(key.as_ref())?)?;
        // Drop the empty slots once they are the majority.
        if self.pairs.capacity() > 2 * self.len() {
            self.pairs.compact();
            for (slot, (key, _)) in self.pairs.iter().enumerate() {
                *self.index.get_mut(key).expect("each key is indexed") = slot;
            }
        }
        Some(value)
    }

    /// Sets every hint of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.set_bytes(key, value));
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn is_empty(&self) -> bool {
        self.index.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.pairs.iter().map(|(key, value)| (key.as_slice(), value.as_slice()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(200))]
        #[test]
        fn it_acts_like_a_list(changes in prop::collection::vec((0..40u8, any::<bool>()), 0..300)) {
            let (mut info, mut keys) = (Info::new(), Vec::new());
            for (key, is_set) in changes {
                let place = keys.iter().position(|&known| known == key);
                if is_set {
                    info.set_bytes(&[key], [key]);
                } else {
                    prop_assert_eq!(info.remove([key]), place.map(|place| vec![keys.remove(place)]));
                }
                if is_set && place.is_none() {
                    keys.push(key);
                }
                prop_assert!((0..).map_while(|n| info.nth_key(n)).eq(keys.chunks(1)));
                prop_assert!(info.len() == keys.len() && info.pairs.capacity() <= 2 * keys.len());
            }
        }
    }

    #[test]
    fn keys_keep_their_order() {
        let mut info = Info::new();
        [("b", "1"), ("c", "2"), ("a", " TRUE "), ("b", "3")].into_iter().for_each(|(key, value)| info.set(key, value));
        assert_eq!(info.remove("c").as_deref(), Some(&b"2"[..]));
        assert_eq!(info.iter().collect::<Vec<_>>(), [(&b"b"[..], &b"3"[..]), (b"a", b" TRUE ")]);
        assert_eq!((info.flag("a"), info.flag("b"), info.flag("c")), (Some(true), None, None));
    }
}
