//! Info objects: hints as pairs of strings.

/// Keys keep the order in which they were first set. Hints are few, so a search is a scan. The strings are C's, in any
/// encoding, and come back as they were given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(Vec<u8>, Vec<u8>)>);

impl Info {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    fn position(&self, key: &[u8]) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == key)
    }

    pub fn bytes(&self, key: &[u8]) -> Option<&[u8]> {
        self.position(key).map(|index| self.0[index].1.as_slice())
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

    pub fn set_bytes(&mut self, key: &[u8], value: impl Into<Vec<u8>>) {
        match self.position(key) {
            Some(index) => self.0[index].1 = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    pub fn remove(&mut self, key: impl AsRef<[u8]>) -> Option<Vec<u8>> {
        self.position(key.as_ref()).map(|index| self.0.remove(index).1)
    }

    /// Sets every hint of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.set_bytes(key, value));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.0.iter().map(|(key, value)| (key.as_slice(), value.as_slice()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_their_order() {
        let mut info = Info::new();
        [("b", "1"), ("c", "2"), ("a", " TRUE "), ("b", "3")].into_iter().for_each(|(key, value)| info.set(key, value));
        assert_eq!(info.remove("c").as_deref(), Some(&b"2"[..]));
        assert_eq!(info.iter().collect::<Vec<_>>(), [(&b"b"[..], &b"3"[..]), (b"a", b" TRUE ")]);
        assert_eq!((info.flag("a"), info.flag("b"), info.flag("c")), (Some(true), None, None));
    }
}
