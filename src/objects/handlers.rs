//! The error handlers that a program makes.

use std::any::Any;
use std::sync::Arc;

/// The kinds of object that have handlers.
#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Comm,
    File,
    Session,
    Window,
}

/// Only the face that has made it calls it, for it takes that face's error codes.
pub type HandlerFunction = Arc<dyn Any + Send + Sync>;

pub struct Handler {
    pub subject: Subject,
    pub function: HandlerFunction,
    /// The program's handles and the objects that use it.
    pub users: usize,
}
