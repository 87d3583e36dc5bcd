//! The names that UCX has for transports and devices.

use crate::config::NameList;

/// UCX's aliases, and the transports among ours that each means.
const ALIASES: [(&str, &str); 10] = [
    ("mm", "posix sysv"),
    ("sm shm", "posix sysv cma"),
    ("rc ib", "rc_verbs rc_mlx5"),
    ("rc_v", "rc_verbs"),
    ("rc_x", "rc_mlx5"),
    ("ud", "ud_verbs ud_mlx5"),
    ("ud_v", "ud_verbs"),
    ("ud_x", "ud_mlx5"),
    ("dc dc_x", "dc_mlx5"),
    ("self posix sysv cma tcp rc_verbs rc_mlx5 ud_verbs ud_mlx5 dc_mlx5", ""),
];
/// Other names that UCX knows, and that site scripts carry. They select nothing here.
const FOREIGN: [&str; 13] =
    ["xpmem", "knem", "srd", "gga", "rc_gda", "cuda", "gdr", "rocm", "ze", "gaudi", "ugni", "rdmacm", "sockcm"];

fn has_word(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

pub fn allows_any(list: &NameList, transports: &[&str]) -> bool {
    let means = |name: &str, transport| {
        name.trim_start_matches('\\').eq_ignore_ascii_case(transport)
            || ALIASES.iter().any(|(aliases, meaning)| has_word(aliases, name) && has_word(meaning, transport))
    };
    transports.iter().any(|&transport| list.allows(|name| means(name, transport)))
}

/// The names in `list` that UCX is not known to have.
pub fn unknown_transports(list: &NameList) -> impl Iterator<Item = &str> {
    list.names.iter().map(|name| name.trim_start_matches('\\').trim_end_matches(":aux")).filter(|name| {
        let has_stem = |stem| name.strip_prefix(stem).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'));
        !FOREIGN.into_iter().any(has_stem) && !ALIASES.iter().any(|(aliases, _)| has_word(aliases, name))
    })
}

/// Whether `pattern` names `device`: exactly, without its port, or by ranges such as `mlx5_[0-3]:1`.
pub fn names_device(pattern: &str, device: &str) -> bool {
    let range = || {
        let (head, rest) = pattern.split_once('[')?;
        let (bounds, tail) = rest.split_once(']')?;
        let (low, high) = bounds.split_once('-')?;
        let (numbers, device) = (low.parse::<u16>().ok()?..=high.parse().ok()?, device.strip_prefix(head)?);
        let mut cuts = (1..=5).filter_map(|digits| device.split_at_checked(digits));
        Some(cuts.any(|(number, rest)| number.parse().is_ok_and(|n| numbers.contains(&n)) && names_device(tail, rest)))
    };
    pattern == device || device.split_once(':').is_some_and(|(name, _)| name == pattern) || range() == Some(true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::config::Value;
    use crate::config::tests::damaged_text;

    #[test]
    fn devices_are_named_with_or_without_ports_and_by_range() {
        let patterns = ["mlx5_2:1", "mlx5_2", "mlx5_[0-3]:1", "mlx5_[1-2]", "mlx5_2:2", "mlx5", "mlx5_[3-9]"];
        assert_eq!(
            patterns.map(|pattern| names_device(pattern, "mlx5_2:1")),
            [true, true, true, true, false, false, false]
        );
    }

    #[test]
    fn aliases_mean_what_they_do_in_ucx() {
        let allows =
            |list| ["posix", "cma", "tcp", "rc_verbs"].map(|name| allows_any(&NameList::parse(list).unwrap(), &[name]));
        assert_eq!(allows("self,sm"), [true, true, false, false]);
        assert_eq!(allows("mm,ib,tcp:aux"), [true, false, false, true]);
        assert_eq!(allows("^rc,cma"), [true, false, true, false]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]
        #[test]
        fn damaged_patterns_name_only_devices_that_begin_alike(pattern in damaged_text(), other in damaged_text()) {
            prop_assert!(names_device(&pattern, &pattern));
            for device in ["mlx5_12:1", "lo", &other].into_iter().filter(|device| names_device(&pattern, device)) {
                prop_assert!(device.starts_with(pattern.split('[').next().unwrap()));
            }
        }
    }
}
