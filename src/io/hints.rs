//! The hints that a file obeys: the standard's, and ROMIO's common ones.

use super::striping::Striping;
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
    /// Whether collective reads use two-phase I/O, and collective writes.
    pub collects: [Choice; 2],
    /// The most ranks that are aggregators, and how many bytes each collects in one round.
    pub aggregators: usize,
    pub buffer: usize,
    /// The file system's stripes.
    pub striping: Striping,
    /// What the aggregators' stripes are a multiple of, or 0. Only where the file system has none may the program say.
    pub alignment: usize,
    /// Whether to use data sieving for reads, and for writes.
    pub sieves: [Choice; 2],
}

const CHOICE_KEYS: [&str; 4] = ["romio_cb_read", "romio_cb_write", "romio_ds_read", "romio_ds_write"];

fn number(requested: &Info, key: &str) -> Option<u32> {
    requested.get(key)?.trim().parse().ok().filter(|&number| number > 0)
}

/// The stripes that the program wants a new file to have.
pub fn requested_striping(requested: &Info) -> Striping {
    let [unit, count] = ["striping_unit", "striping_factor"].map(|key| number(requested, key).unwrap_or(0));
    Striping { unit, count }
}

impl Hints {
    /// The default hints. Across nodes, one rank of each is an aggregator. Within a node, all are. No two share a server.
    pub fn new(ranks: usize, nodes: usize, striping: Striping) -> Self {
        let aggregators = if nodes > 1 { nodes } else { ranks };
        Self {
            collects: [Choice::Automatic; 2],
            aggregators: if striping.count > 0 { aggregators.min(striping.count as usize) } else { aggregators },
            buffer: (striping.unit as usize).clamp(4 << 20, 16 << 20),
            striping,
            alignment: striping.unit as usize,
            sieves: [Choice::Automatic; 2],
        }
    }

    /// Applies the hints that the program has given. Invalid values are ignored.
    pub fn update(&mut self, requested: &Info, ranks: usize) {
        let number = |key| number(requested, key).map(|number| number as usize);
        self.aggregators = number("cb_nodes").unwrap_or(self.aggregators).min(ranks);
        self.buffer = number("cb_buffer_size").unwrap_or(self.buffer);
        if self.striping.unit == 0 {
            self.alignment = number("striping_unit").unwrap_or(self.alignment);
        }
        if let Some(flag) = requested.flag("collective_buffering") {
            self.collects = [if flag { Choice::Automatic } else { Choice::Disable }; 2];
        }
        for (key, choice) in CHOICE_KEYS.into_iter().zip(self.collects.iter_mut().chain(&mut self.sieves)) {
            let named =
                requested.get(key).and_then(|text| CHOICES.iter().find(|it| it.1.eq_ignore_ascii_case(text.trim())));
            *choice = named.map_or(*choice, |it| it.0);
        }
    }

    /// What a program can change, for [`Self::with_words`] on another rank.
    pub fn to_words(self) -> Vec<u64> {
        let choices = self.collects.into_iter().chain(self.sieves).map(|choice| choice as usize);
        [self.aggregators, self.buffer, self.alignment].into_iter().chain(choices).map(|it| it as u64).collect()
    }

    pub fn with_words(self, words: &[u64]) -> Self {
        let [aggregators, buffer, alignment] = [0, 1, 2].map(|at| words[at] as usize);
        let [collects, sieves] = [[3, 4], [5, 6]].map(|pair| pair.map(|at| CHOICES[words[at] as usize].0));
        Self { collects, aggregators, buffer, alignment, sieves, ..self }
    }

    pub fn to_info(self) -> Info {
        let mut info = Info::new();
        info.set("collective_buffering", (self.collects[1] != Choice::Disable).to_string());
        info.set("cb_nodes", self.aggregators.to_string());
        info.set("cb_buffer_size", self.buffer.to_string());
        for (key, number) in [("striping_unit", self.alignment), ("striping_factor", self.striping.count as usize)] {
            if number > 0 {
                info.set(key, number.to_string());
            }
        }
        for (key, choice) in CHOICE_KEYS.into_iter().zip(self.collects.into_iter().chain(self.sieves)) {
            info.set(key, CHOICES[choice as usize].1);
        }
        info
    }
}
