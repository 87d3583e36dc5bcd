//! The kinds of value that a variable can have, and how people write them.

pub trait Value: Sized {
    /// Completes the sentence "use ...".
    const ACCEPTS: &'static str;

    /// `text` has no blanks around it.
    fn parse(text: &str) -> Option<Self>;
}

fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(text))).map(|pair| pair.1)
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Value for bool {
    const ACCEPTS: &str = "1, yes, true or on; 0, no, false or off";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("1 y yes true on", true), ("0 n no false off", false)])
    }
}

impl Value for u32 {
    const ACCEPTS: &str = "a whole number from 0";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

/// Bytes; `None` for `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub Option<usize>);

impl Value for Size {
    const ACCEPTS: &str = "a size such as 4096, 8k or 1MB; inf; or auto";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("auto", Self(None)), ("inf", Self(Some(usize::MAX)))]).or_else(|| {
            let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            let shift = one_of(unit.trim(), &[(" b", 0), ("k kb kib", 10), ("m mb mib", 20), ("g gb gib", 30)])?;
            Some(Self(Some(digits.parse::<usize>().ok()?.checked_mul(1 << shift)?)))
        })
    }
}

/// One size within a node, and one between nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threshold {
    pub intra: Size,
    pub inter: Size,
}

impl Value for Threshold {
    const ACCEPTS: &str = "a size such as 4096, 8k or 1MB; inf; auto; or intra:SIZE,inter:SIZE";

    fn parse(text: &str) -> Option<Self> {
        let mut sizes = [None; 3];
        for item in items(text) {
            let (key, size) = item.split_once(':').unwrap_or(("", item));
            sizes[one_of(key.trim(), &[("intra", 0), ("inter", 1), ("", 2)])?] = Some(Size::parse(size.trim())?);
        }
        let [intra, inter] = [0, 1].map(|key| sizes[key].or(sizes[2]).unwrap_or(Size(None)));
        Some(Self { intra, inter })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuChoice {
    Unpinned,
    /// From the last CPU downward.
    Auto,
    /// By local rank.
    Listed(Vec<u32>),
}

impl Value for CpuChoice {
    const ACCEPTS: &str = "auto, or one CPU number for each local rank, such as 2,3";

    fn parse(text: &str) -> Option<Self> {
        match text {
            "" => Some(Self::Unpinned),
            _ if text.eq_ignore_ascii_case("auto") => Some(Self::Auto),
            _ => items(text).map(u32::parse).collect::<Option<_>>().map(Self::Listed),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alltoallv {
    Auto,
    Pairwise,
    Scattered,
}

impl Value for Alltoallv {
    const ACCEPTS: &str = "auto, nb, pairwise_sendrecv_replace or scattered";

    fn parse(text: &str) -> Option<Self> {
        // MPICH's `nb` runs the nonblocking schedule, which here is the same one.
        one_of(
            text,
            &[("auto nb", Self::Auto), ("pairwise_sendrecv_replace", Self::Pairwise), ("scattered", Self::Scattered)],
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fallback {
    Silent,
    Print,
    Error,
}

impl Value for Fallback {
    const ACCEPTS: &str = "silent, print or error";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("silent", Self::Silent), ("print", Self::Print), ("error", Self::Error)])
    }
}

/// UCX's lists: these names, or all but these.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NameList {
    pub names: Vec<String>,
    pub negated: bool,
}

impl NameList {
    /// Whether the list lets through the thing for which `means` says which names stand for it.
    pub fn allows(&self, means: impl Fn(&str) -> bool) -> bool {
        self.names.iter().any(|name| means(name)) != self.negated
    }
}

impl Value for NameList {
    const ACCEPTS: &str = "all, a list such as a,b or a negated list such as ^a,b";

    fn parse(text: &str) -> Option<Self> {
        let names: Vec<_> = items(text.strip_prefix('^').unwrap_or(text)).map(String::from).collect();
        let all = |name: &String| name.eq_ignore_ascii_case("all");
        match &names[..] {
            [only] if all(only) => Some(Self { names: Vec::new(), negated: true }),
            _ if names.is_empty() || names.iter().any(|name| all(name) || name.contains('^')) => None,
            _ => Some(Self { names, negated: text.starts_with('^') }),
        }
    }
}

impl std::fmt::Display for NameList {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match (self.names.is_empty(), self.negated) {
            (true, _) => f.write_str("all"),
            (_, negated) => write!(f, "{}{}", if negated { "^" } else { "" }, self.names.join(",")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units_and_keys() {
        let sizes = ["0", "8k", "2 MB", "1Gb", "INF"].map(|text| Size::parse(text).and_then(|size| size.0));
        assert_eq!(sizes, [0, 8 << 10, 2 << 20, 1 << 30, usize::MAX].map(Some));
        assert_eq!(["k", "-1", "8x", "1.5k"].map(Size::parse), [None; 4]);
        let both = Threshold { intra: Size(Some(8192)), inter: Size(Some(5)) };
        assert_eq!((Threshold::parse("intra:8k, 5"), Threshold::parse("near:1")), (Some(both), None));
    }

    #[test]
    fn lists_may_be_negated() {
        let allows = |text, name: &str| NameList::parse(text).map(|list| list.allows(|listed| listed == name));
        assert_eq!([allows("a , b", "b"), allows("^a,b", "b"), allows("^all", "b")], [true, false, true].map(Some));
        assert_eq!([allows("all,a", "a"), allows("a,^b", "a"), allows(",", "a")], [None; 3]);
    }
}
