//! Info objects: hints as pairs of strings.

/// Keys keep the order in which they were first set. Hints are few, so a search is a scan.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    pub const fn new() -> Self {
        Self(Vec::new())
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.0.iter().position(|(known, _)| known == key)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.position(key).map(|index| self.0[index].1.as_str())
    }

    /// A hint that is `true` or `false`, in any case and with any spaces around it. `None` for anything else.
    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.trim().to_ascii_lowercase().parse().ok()
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        match self.position(key) {
            Some(index) => self.0[index].1 = value.into(),
            None => self.0.push((key.into(), value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        self.position(key).map(|index| self.0.remove(index).1)
    }

    /// Sets every hint of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(key, value)| self.set(key, value));
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_keep_their_order() {
        let mut info = Info::new();
        [("b", "1"), ("c", "2"), ("a", " TRUE "), ("b", "3")].into_iter().for_each(|(key, value)| info.set(key, value));
        assert_eq!(info.remove("c").as_deref(), Some("2"));
        assert_eq!(info.iter().collect::<Vec<_>>(), [("b", "3"), ("a", " TRUE ")]);
        assert_eq!((info.flag("a"), info.flag("b"), info.flag("c")), (Some(true), None, None));
    }
}
