//! The kinds of value that a variable can have, and how people write them.

/// How `MPI_T` shows a value. Where MPICH has the variable, this is its type there.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Switch,
    Number,
    /// The number is an index into these words.
    Choice(&'static [&'static str]),
}

pub trait Value: Sized {
    const SHAPE: Shape = Shape::Text;
    /// Completes the sentence "use ...".
    const ACCEPTS: &'static str;

    /// `text` has no blanks around it.
    fn parse(text: &str) -> Option<Self>;
}

impl Shape {
    /// The number for a text that is valid.
    pub fn number(self, text: &str) -> i32 {
        match self {
            Self::Choice(names) => names.iter().position(|name| name.eq_ignore_ascii_case(text)).unwrap_or(0) as i32,
            _ => bool::parse(text).map(i32::from).or(text.parse().ok()).unwrap_or(i32::MAX),
        }
    }

    pub fn text(self, number: i32) -> Option<String> {
        match self {
            Self::Choice(names) => names.get(number as usize).map(|&name| name.into()),
            Self::Switch => Some(i32::from(number != 0).to_string()),
            _ => Some(number.to_string()),
        }
    }
}

pub(super) fn one_of<T: Copy>(text: &str, choices: &[(&str, T)]) -> Option<T> {
    choices.iter().find(|(names, _)| names.split(' ').any(|name| name.eq_ignore_ascii_case(text))).map(|pair| pair.1)
}

pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Value for bool {
    const SHAPE: Shape = Shape::Switch;
    const ACCEPTS: &str = "1, yes, true or on; 0, no, false or off";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("1 y yes true on", true), ("0 n no false off", false)])
    }
}

impl Value for u32 {
    const SHAPE: Shape = Shape::Number;
    const ACCEPTS: &str = "a whole number from 0";

    /// MPICH's numbers have a sign, and people write -1 for "off".
    fn parse(text: &str) -> Option<Self> {
        text.parse::<i64>().ok()?.max(0).try_into().ok()
    }
}

impl Value for String {
    const ACCEPTS: &str = "any text";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

/// A number, or `None` for `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Auto<T>(pub Option<T>);

impl<T: TryFrom<u32>> Value for Auto<T> {
    const ACCEPTS: &str =
        if size_of::<T>() == 1 { "a number from 0 to 255, or auto" } else { "a number from 0 to 0xffff, or auto" };

    fn parse(text: &str) -> Option<Self> {
        let number = match &*text.to_lowercase() {
            "auto" | "-1" => return Some(Self(None)),
            text => text.strip_prefix("0x").map_or_else(|| text.parse(), |digits| u32::from_str_radix(digits, 16)),
        };
        Some(Self(Some(number.ok()?.try_into().ok()?)))
    }
}

/// A switch that is a number in MPICH, where more means more detail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verbosity(pub bool);

impl Value for Verbosity {
    const SHAPE: Shape = Shape::Number;
    const ACCEPTS: &str = "a whole number; yes, true or on; no, false or off";

    fn parse(text: &str) -> Option<Self> {
        bool::parse(text).or_else(|| Some(u32::parse(text)? > 0)).map(Self)
    }
}

/// Bytes; `None` for `auto`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub Option<usize>);

impl Value for Size {
    const ACCEPTS: &str = "a size such as 4096, 8k or 1MB; inf; or auto";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("auto", Self(None)), ("inf -1", Self(Some(usize::MAX)))]).or_else(|| {
            let text = text.strip_prefix('+').unwrap_or(text);
            let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            let units = [(" b", 0), ("k kb kib", 10), ("m mb mib", 20), ("g gb gib", 30), ("t tb tib", 40)];
            Some(Self(Some(digits.parse::<usize>().ok()?.saturating_mul(1 << one_of(unit.trim(), &units)?))))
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

/// A limit on CPU numbers, above what any host has.
const MAX_CPUS: u32 = 1 << 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CpuChoice {
    Unpinned,
    /// From the last CPU downward.
    Auto,
    /// By local rank.
    Listed(Vec<u32>),
}

impl Value for CpuChoice {
    const ACCEPTS: &str = "auto, or one CPU number for each local rank, such as 2,3 or 4-7";

    fn parse(text: &str) -> Option<Self> {
        let cpus = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last) = (first.trim().parse::<u32>().ok()?, last.trim().parse::<u32>().ok()?);
            (last.checked_sub(first)? < MAX_CPUS).then_some(first..=last)
        };
        match text {
            "" => Some(Self::Unpinned),
            _ if text.eq_ignore_ascii_case("auto") => Some(Self::Auto),
            _ => {
                let ranges = items(text).map(cpus).collect::<Option<Vec<_>>>()?;
                Some(Self::Listed(ranges.into_iter().flatten().take(MAX_CPUS as usize).collect()))
            }
        }
    }
}

/// The ports that a rank may listen on. Port 0 leaves the choice to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    /// Every port once, from the one at `start`, which wraps around.
    pub fn ports(self, start: usize) -> impl Iterator<Item = u16> {
        let count = usize::from(self.last - self.first) + 1;
        (start..start + count).map(move |at| self.first + (at % count) as u16)
    }
}

impl Value for PortRange {
    const ACCEPTS: &str = "a port, a range such as 50000-50100 or 50000:50100, or 0";

    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once(['-', ':']).unwrap_or((text, text));
        let (first, last) = (first.trim().parse::<u16>().ok()?, last.trim().parse::<u32>().ok()?);
        let last = u16::try_from(last).unwrap_or(u16::MAX);
        (first <= last).then_some(Self { first: first.max(last.min(1)), last })
    }
}

impl std::fmt::Display for PortRange {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alltoallv {
    Auto,
    Pairwise,
    Scattered,
}

impl Value for Alltoallv {
    const SHAPE: Shape = Shape::Choice(&["auto", "nb", "pairwise_sendrecv_replace", "scattered"]);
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
pub enum OnDeadlock {
    Abort,
    Report,
    Ignore,
}

impl Value for OnDeadlock {
    const SHAPE: Shape = Shape::Choice(&["abort", "report", "ignore"]);
    const ACCEPTS: &str = "abort, report or ignore";

    fn parse(text: &str) -> Option<Self> {
        one_of(text, &[("abort 1 on", Self::Abort), ("report", Self::Report), ("ignore 0 off", Self::Ignore)])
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
        // UCX heeds only the first `^`. People repeat it, as in `^a,^b`; in `a,^b`, it excludes what is out already.
        let negated = text.starts_with('^');
        let names = items(text).filter(|item| negated || !item.starts_with('^'));
        let names = names.map(|item| item.trim_start_matches('^').trim()).filter(|name| !name.is_empty());
        let names: Vec<_> = names.map(String::from).collect();
        let all = |name: &String| name.eq_ignore_ascii_case("all");
        match &names[..] {
            [only] if all(only) => Some(Self { names: Vec::new(), negated: true }),
            _ if names.is_empty() || names.iter().any(|name| all(name) || name.contains('^')) => None,
            _ => Some(Self { names, negated }),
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
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn sizes_take_units_and_keys() {
        let sizes = ["0", "8k", "2 MB", "1Gb", "INF"].map(|text| Size::parse(text).and_then(|size| size.0));
        assert_eq!(sizes, [0, 8 << 10, 2 << 20, 1 << 30, usize::MAX].map(Some));
        assert_eq!(["k", "-2", "8x", "1.5k"].map(Size::parse), [None; 4]);
        let both = Threshold { intra: Size(Some(8192)), inter: Size(Some(5)) };
        assert_eq!((Threshold::parse("intra:8k, 5"), Threshold::parse("near:1")), (Some(both), None));
    }

    #[test]
    fn lists_may_be_negated() {
        let allows = |text, name: &str| NameList::parse(text).map(|list| list.allows(|listed| listed == name));
        assert_eq!([allows("a , b", "b"), allows("^a,b", "b"), allows("^all", "b")], [true, false, true].map(Some));
        assert_eq!([allows("^a,^b", "b"), allows("^a,^b", "c"), allows("a,^b", "b")], [false, true, false].map(Some));
        assert_eq!([allows("all,a", "a"), allows("a^b", "a"), allows(",", "a"), allows("^", "a")], [None; 4]);
    }

    #[test]
    fn what_mpich_and_ucx_accept_is_accepted() {
        assert_eq!(["-1", "+7", "007"].map(u32::parse), [0, 7, 7].map(Some));
        assert_eq!(["2", "on", "0", "-1"].map(Verbosity::parse), [true, true, false, false].map(Verbosity).map(Some));
        let sizes = ["-1", "+8k", "2T", "99999999999t"].map(|text| Size::parse(text).and_then(|size| size.0));
        assert_eq!(sizes, [usize::MAX, 8 << 10, 2 << 40, usize::MAX].map(Some));
        assert_eq!(CpuChoice::parse("9, 2-4"), Some(CpuChoice::Listed(vec![9, 2, 3, 4])));
    }

    #[test]
    fn a_port_range_has_each_port_once() {
        let ports = |text| PortRange::parse(text).map(|range| range.ports(4).collect::<Vec<_>>());
        assert_eq!([ports("10-12"), ports("10 : 12")], [(); 2].map(|()| Some(vec![11, 12, 10])));
        assert_eq!([ports("0"), ports("0:0"), ports("0-1"), ports("7")], [0, 0, 1, 7].map(|port| Some(vec![port])));
        assert_eq!(ports("65534:70000"), Some(vec![65534, 65535]));
        assert_eq!(["12-10", "70000", "a-b", "1-2-3"].map(ports), [const { None }; 4]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn damaged_values_are_refused_or_sound(text in crate::config::tests::damaged_text()) {
            let text = text.trim();
            let _ = (bool::parse(text), u32::parse(text), Verbosity::parse(text), Alltoallv::parse(text));
            if let Some(size) = Size::parse(text) {
                prop_assert_eq!(Threshold::parse(text), Some(Threshold { intra: size, inter: size }));
            }
            if let Some(CpuChoice::Listed(cpus)) = CpuChoice::parse(text) {
                prop_assert!(cpus.len() <= MAX_CPUS as usize);
            }
            if let Some(range) = PortRange::parse(text) {
                prop_assert!(range.ports(text.len()).all(|port| (range.first..=range.last).contains(&port)));
                prop_assert_eq!(PortRange::parse(&range.to_string()), Some(range));
            }
            if let Some(list) = NameList::parse(text) {
                prop_assert_eq!(NameList::parse(&list.to_string()), Some(list));
            }
        }
    }
}
