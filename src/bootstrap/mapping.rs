//! `PMI_process_mapping`, in which a launcher tells each rank's host.
//!
//! ```text
//! mapping = "(vector," list ")"
//! list    = item { "," item }
//! item    = host | "(" first host "," hosts "," ranks on each ")" | "[" list "]x" times
//! ```

/// The deepest nesting of brackets that is accepted. Launchers write only one level.
const DEEPEST: usize = 16;

struct Parser<'a> {
    rest: &'a str,
    size: usize,
    /// The hosts of the ranks so far, and never more than `size`.
    hosts: Vec<u32>,
    /// The first rank of the first item that begins with host 0.
    restart: Option<usize>,
}

/// The host of each of `size` ranks. `None` if `text` is no mapping.
pub fn parse(text: &str, size: usize) -> Option<Vec<u32>> {
    let mut parser = Parser { rest: text, size, hosts: Vec::new(), restart: None };
    ["(", "vector", ","].into_iter().try_for_each(|token| parser.take(token))?;
    parser.list(0)?;
    parser.take(")")?;
    // As in MPICH, a mapping that is too short starts over at host 0.
    parser.repeat(parser.restart.unwrap_or(0), usize::MAX);
    (parser.hosts.len() == size && parser.rest.trim().is_empty()).then_some(parser.hosts)
}

/// Numbers the ranks' hosts from 0, in the order in which they appear.
pub fn number<T: std::hash::Hash + Eq>(hosts: Vec<T>) -> Vec<u32> {
    let mut numbers = std::collections::HashMap::new();
    let number = |host| {
        let next = numbers.len() as u32;
        *numbers.entry(host).or_insert(next)
    };
    hosts.into_iter().map(number).collect()
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(token)?;
        Some(())
    }

    fn number(&mut self) -> Option<u32> {
        let text = self.rest.trim_start();
        let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
        self.rest = rest;
        digits.parse().ok()
    }

    fn number_before(&mut self, token: &str) -> Option<u32> {
        let number = self.number()?;
        self.take(token).map(|()| number)
    }

    fn list(&mut self, depth: usize) -> Option<()> {
        self.item(depth)?;
        while self.take(",").is_some() {
            self.item(depth)?;
        }
        Some(())
    }

    fn item(&mut self, depth: usize) -> Option<()> {
        let start = self.hosts.len();
        if depth < DEEPEST && self.take("[").is_some() {
            self.list(depth + 1)?;
            self.take("]x")?;
            let times = self.number()?.checked_sub(1)?;
            self.repeat(start, times as usize);
            return Some(());
        }
        let (first, hosts, each) = match self.take("(") {
            Some(()) => (self.number_before(",")?, self.number_before(",")?, self.number_before(")")?),
            None => (self.number()?, 1, 1),
        };
        let last = first.checked_add(hosts)?;
        if each > 0 {
            let block = (first..last).flat_map(|host| std::iter::repeat_n(host, each as usize));
            self.hosts.extend(block.take(self.size - start));
        }
        self.restart = self.restart.or((first == 0).then_some(start));
        Some(())
    }

    /// Appends the hosts from rank `start` on again, `times` times.
    fn repeat(&mut self, start: usize, times: usize) {
        let length = self.hosts.len();
        for rank in (start..).take((length - start).saturating_mul(times).min(self.size - length)) {
            self.hosts.push(self.hosts[rank]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn every_form_is_read() {
        for (text, hosts) in [
            ("(vector,(0,2,2),(2,1,1))", "0011200"),
            ("(vector,0,(1,1,2),2,(3,1,2),4)", "0112334"),
            ("(vector,2,0,1)", "201"),
            ("(vector,[(0,2,1)]x4)", "01010101"),
            ("(vector,[(0,2,1),2]x2,(0,1,2),[3,1]x3)", "01201200313131"),
            ("(vector,[[0,1]x2,2]x2)", "0101201012"),
            ("(vector,(1,2,1),(0,3,1))", "12012012"),
            (" ( vector , ( 0 , 2 , 3 ) ) ", "0001"),
            ("(vector,(7,4000000000,0),[1]x4000000000)", "111"),
        ] {
            let hosts: Vec<_> = hosts.chars().filter_map(|digit| digit.to_digit(10)).collect();
            assert_eq!(parse(text, hosts.len()), Some(hosts), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_mapping() {
        for list in ["", "(0,0,1)", "(0,1)", "[0]x0", "[0]", "0]x2", "0,", "-1", "0)(", "(4294967295,2,1)"] {
            assert_eq!(parse(&format!("(vector,{list})"), 2), None, "{list}");
        }
        assert_eq!(parse(&format!("(vector,{}", "[".repeat(1 << 20)), 2), None);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2000))]

        #[test]
        fn a_damaged_mapping_places_all_ranks_or_none(
            items in r"((\[{0,2}([0-9]|\([0-9],[0-9]{1,10},[0-9]{1,10}\))(\]x[0-9]{1,10}){0,2}),){0,4}0",
            (at, noise) in (0..60usize, r"[\[\](),x0-9 é]{0,2}"),
            size in 1..200usize,
        ) {
            let mut text = format!("(vector,{items})");
            text.insert_str(at.min(text.len()), &noise);
            prop_assert!(parse(&text, size).is_none_or(|hosts| hosts.len() == size));
        }
    }
}
