//! The hints that a file obeys: the standard's, and ROMIO's common ones.

use crate::model::Info;

/// Whether to use a technique.
#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Automatic,
    Enable,
    Disable,
}

const CHOICES: [(Choice, &str); 3] =
    [(Choice::Automatic, "automatic"), (Choice::Enable, "enable"), (Choice::Disable, "disable")];

#[derive(Clone, Copy)]
pub struct Hints {
    /// Whether collective writes use two-phase I/O.
    pub collects: Choice,
    /// How many ranks are aggregators, and how many bytes each collects in one round.
    pub aggregators: usize,
    pub stripe: usize,
    /// What the stripes are a multiple of, if the program has said so.
    pub alignment: Option<usize>,
    /// Whether to use data sieving for reads, and for writes.
    pub sieves: [Choice; 2],
}

const CHOICE_KEYS: [&str; 3] = ["romio_cb_write", "romio_ds_read", "romio_ds_write"];

impl Hints {
    /// The default hints. Across nodes, one rank of each is an aggregator. Within a node, all are.
    pub fn new(ranks: usize, nodes: usize) -> Self {
        let aggregators = if nodes > 1 { nodes } else { ranks };
        Self {
            collects: Choice::Automatic,
            aggregators,
            stripe: 4 << 20,
            alignment: None,
            sieves: [Choice::Automatic; 2],
        }
    }

    /// Applies the hints that the program has given. Invalid values are ignored.
    pub fn update(&mut self, requested: &Info, ranks: usize) {
        let number = |key| requested.get(key)?.trim().parse::<u32>().ok().filter(|&it| it > 0).map(|it| it as usize);
        self.aggregators = number("cb_nodes").unwrap_or(self.aggregators).min(ranks);
        self.stripe = number("cb_buffer_size").unwrap_or(self.stripe);
        self.alignment = number("striping_unit").or(self.alignment);
        if let Some(flag) = requested.flag("collective_buffering") {
            self.collects = if flag { Choice::Automatic } else { Choice::Disable };
        }
        let [reads, writes] = &mut self.sieves;
        for (key, choice) in CHOICE_KEYS.into_iter().zip([&mut self.collects, reads, writes]) {
            let named =
                requested.get(key).and_then(|text| CHOICES.iter().find(|it| it.1.eq_ignore_ascii_case(text.trim())));
            *choice = named.map_or(*choice, |it| it.0);
        }
    }

    pub fn to_info(self) -> Info {
        let mut info = Info::new();
        info.set("collective_buffering", (self.collects != Choice::Disable).to_string());
        info.set("cb_nodes", self.aggregators.to_string());
        info.set("cb_buffer_size", self.stripe.to_string());
        if let Some(unit) = self.alignment {
            info.set("striping_unit", unit.to_string());
        }
        for (key, choice) in CHOICE_KEYS.into_iter().zip([self.collects, self.sieves[0], self.sieves[1]]) {
            info.set(key, CHOICES[choice as usize].1);
        }
        info
    }
}
