//! Error codes: those that stand for recent errors, and those that a program adds.

use std::collections::{BTreeMap, VecDeque};
use std::thread::{self, ThreadId};

use crate::error::{Class, Result};

/// How many errors' messages are kept.
const REMEMBERED: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    /// A class and the serial number of one error, or 0 for the class itself.
    Standard(Class, u32),
    /// A class or code of the program's, counted from 1.
    Added(u32),
}

/// The message of an error that was raised.
struct Raised {
    code: Code,
    thread: ThreadId,
    text: String,
}

#[derive(Default)]
pub struct Codes {
    /// The recent errors, the latest first.
    recent: VecDeque<Raised>,
    raised: usize,
    /// Each one's class and its string, which may be in any encoding.
    added: BTreeMap<u32, (Code, Vec<u8>)>,
    /// The added classes, each with the number of its codes.
    classes: BTreeMap<u32, usize>,
}

impl Codes {
    /// A code by which `text` can be found for a while. It has a serial number from 1 to `serials`. If there is no room
    /// for one, the code is the class, and stands for its latest error.
    pub fn remember(&mut self, class: Class, text: String, serials: usize) -> Code {
        // Programs compare this one with the class itself.
        if class == Class::InStatus && serials > 0 {
            return Code::Standard(class, 0);
        }
        let serial = if serials == 0 { 0 } else { 1 + self.raised % serials };
        let code = Code::Standard(class, serial as u32);
        let kept = if serials == 0 { REMEMBERED } else { REMEMBERED.min(serials) };
        self.recent.truncate(kept - 1);
        self.recent.push_front(Raised { code, thread: thread::current().id(), text });
        self.raised += 1;
        code
    }

    /// The class of `code`. `None` for a code that has not been added.
    pub fn class(&self, code: Code) -> Option<Code> {
        match code {
            Code::Standard(class, _) => Some(Code::Standard(class, 0)),
            Code::Added(number) => self.added.get(&number).map(|added| added.0),
        }
    }

    /// The message of `code`, or `None` if only its class is known. Of several errors with this code, the calling
    /// thread's latest counts.
    pub fn text(&self, code: Code) -> Option<&[u8]> {
        match code {
            Code::Standard(..) => {
                let caller = thread::current().id();
                let mut matches = self.recent.iter().filter(|raised| raised.code == code);
                let own = matches.clone().find(|raised| raised.thread == caller);
                own.or_else(|| matches.next()).map(|raised| raised.text.as_bytes())
            }
            Code::Added(number) => self.added.get(&number).map(|added| &*added.1),
        }
    }

    /// A new code of `class`, or else a new class.
    pub fn add(&mut self, class: Option<Code>) -> Code {
        let number = self.added.last_key_value().map_or(0, |(last, _)| *last) + 1;
        self.added.insert(number, (class.unwrap_or(Code::Added(number)), Vec::new()));
        match class {
            None => _ = self.classes.insert(number, 0),
            Some(Code::Added(class)) => _ = self.classes.entry(class).and_modify(|codes| *codes += 1),
            Some(Code::Standard(..)) => {}
        }
        Code::Added(number)
    }

    /// Sets the string of an added code or class. Panics unless `number` has been added.
    pub fn set_text(&mut self, number: u32, text: Vec<u8>) {
        self.added.get_mut(&number).expect("added").1 = text;
    }

    /// Removes an added code or class. Panics unless `number` has been added. `name` is what the program knows it by.
    pub fn remove(&mut self, number: u32, as_class: bool, name: &str) -> Result<()> {
        let (class, text) = &self.added[&number];
        let is_class = *class == Code::Added(number);
        ensure!(is_class == as_class, Arg, "{name}, which is a {}", if is_class { "class" } else { "code" });
        ensure!(self.classes.get(&number).is_none_or(|&codes| codes == 0), Arg, "{name}, a class that still has codes");
        ensure!(text.is_empty(), Arg, "{name}, which still has a string");
        if is_class {
            self.classes.remove(&number);
        } else if let Code::Added(class) = *class {
            self.classes.entry(class).and_modify(|codes| *codes -= 1);
        }
        self.added.remove(&number);
        Ok(())
    }

    /// The greatest class that has been added, or 0.
    pub fn last_class(&self) -> u32 {
        self.classes.last_key_value().map_or(0, |(number, _)| *number)
    }
}
