//! The job's barrier, values and published names, as they pass through the tree. There are no sockets here.

use std::collections::HashMap;

use slab::Slab;

use super::message::{Pairs, Question, Up};

/// The most bytes of values that a barrier brings to every host. Beyond that, a host fetches those that it needs.
const MOST_BROADCAST: usize = 1 << 20;

/// One node's part. A party of its barrier is the host's own ranks, or a child's subtree.
pub struct Exchange<Asker> {
    pub parties: usize,
    arrived: usize,
    is_waiting: bool,
    /// What the parties have put since the last barrier.
    fresh: Pairs,
    cache: HashMap<String, String>,
    asked: Slab<(Asker, Question)>,
}

/// A question's answer, and who is to get it.
pub type Answered<Asker> = (Asker, Question, Option<String>);

impl<Asker> Exchange<Asker> {
    pub fn new() -> Self {
        Self { parties: 0, arrived: 0, is_waiting: false, fresh: Vec::new(), cache: HashMap::new(), asked: Slab::new() }
    }

    pub fn put(&mut self, key: String, value: String) {
        self.cache.insert(key.clone(), value.clone());
        self.fresh.push((key, value));
    }

    /// Notes that a rank waits in the barrier. The parent hears of the first.
    pub fn wait(&mut self) -> Option<Up> {
        if std::mem::replace(&mut self.is_waiting, true) { None } else { Some(Up::Waiting) }
    }

    /// Notes that all ranks of a party wait. The parent hears of the last party.
    pub fn arrive(&mut self, pairs: Pairs) -> Option<Up> {
        self.fresh.extend(pairs);
        self.arrived += 1;
        if self.arrived < self.parties { None } else { Some(Up::Barrier(std::mem::take(&mut self.fresh))) }
    }

    pub fn release(&mut self, pairs: Option<&Pairs>) {
        self.arrived = 0;
        self.is_waiting = false;
        match pairs {
            Some(pairs) => self.cache.extend(pairs.iter().cloned()),
            // Any key may have a new value.
            None => self.cache.clear(),
        }
    }

    /// Answers from the cache, or else gives the message that asks the parent.
    pub fn ask(&mut self, asker: Asker, question: Question) -> Result<Answered<Asker>, Up> {
        if let Question::Get(key) = &question
            && let Some(value) = self.cache.get(key).cloned()
        {
            return Ok((asker, question, Some(value)));
        }
        Err(Up::Ask { id: self.asked.insert((asker, question.clone())), question })
    }

    pub fn on_answer(&mut self, id: usize, answer: Option<String>) -> Option<Answered<Asker>> {
        let (asker, question) = self.asked.try_remove(id)?;
        if let (Question::Get(key), Some(value)) = (&question, &answer) {
            self.cache.insert(key.clone(), value.clone());
        }
        Some((asker, question, answer))
    }
}

/// The launcher's record of all values and names.
#[derive(Default)]
pub struct Store {
    values: HashMap<String, String>,
    /// Each service's port, and the rank that published it.
    services: HashMap<String, (String, usize)>,
}

impl Store {
    /// Takes in the values of a barrier, and gives them back if they are few enough to send to every host.
    pub fn commit(&mut self, pairs: Pairs) -> Option<Pairs> {
        let bytes: usize = pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
        self.values.extend(pairs.iter().cloned());
        if bytes <= MOST_BROADCAST { Some(pairs) } else { None }
    }

    pub fn answer(&mut self, question: Question) -> Option<String> {
        match question {
            Question::Get(key) => self.values.get(&key).cloned(),
            Question::Publish { service, .. } if self.services.contains_key(&service) => None,
            Question::Publish { rank, service, port } => {
                self.services.insert(service, (port.clone(), rank));
                Some(port)
            }
            Question::Unpublish(service) => self.services.remove(&service).map(|(port, _)| port),
            Question::Lookup(service) => self.services.get(&service).map(|(port, _)| port.clone()),
            Question::Status | Question::Barrier => None,
        }
    }

    /// A name lasts as long as its process.
    pub fn forget_names_of(&mut self, rank: usize) {
        self.services.retain(|_, (_, publisher)| *publisher != rank);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Puts `value` under a key and passes a barrier of two parties. Returns how often a lookup then reaches the store.
    fn round(exchange: &mut Exchange<()>, store: &mut Store, value: &str) -> usize {
        assert!(exchange.wait().is_some() && exchange.wait().is_none());
        assert!(exchange.arrive(vec![("key".into(), value.into())]).is_none());
        let Some(Up::Barrier(pairs)) = exchange.arrive(Vec::new()) else { panic!("all have arrived") };
        exchange.release(store.commit(pairs).as_ref());
        let mut misses = 0;
        for _ in 0..3 {
            let answered = exchange.ask((), Question::Get("key".into())).unwrap_or_else(|message| {
                let Up::Ask { id, question } = message else { panic!("it asks") };
                misses += 1;
                exchange.on_answer(id, store.answer(question)).unwrap()
            });
            assert_eq!(answered.2.as_deref(), Some(value));
        }
        misses
    }

    #[test]
    fn few_values_come_with_the_barrier_and_many_are_fetched_once() {
        let (mut exchange, mut store) = (Exchange { parties: 2, ..Exchange::new() }, Store::default());
        let misses = ["a", &"b".repeat(MOST_BROADCAST), "c"].map(|value| round(&mut exchange, &mut store, value));
        assert_eq!(misses, [0, 1, 0]);
    }

    #[test]
    fn a_name_has_one_publisher_and_ends_with_it() {
        let mut store = Store::default();
        let publish = |rank| Question::Publish { rank, service: "s".into(), port: format!("p{rank}") };
        assert!(store.answer(publish(1)).is_some() && store.answer(publish(2)).is_none());
        store.forget_names_of(2);
        assert_eq!(store.answer(Question::Lookup("s".into())).as_deref(), Some("p1"));
        store.forget_names_of(1);
        assert_eq!(store.answer(Question::Unpublish("s".into())), None);
    }
}
