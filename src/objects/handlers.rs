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

/// A handler's function. Only the face that made it calls it, since it takes that face's error codes.
pub type HandlerFunction = Arc<dyn Any + Send + Sync>;

pub struct Handler {
    pub subject: Subject,
    pub function: HandlerFunction,
    /// The program's handles and the objects that use it.
    pub users: usize,
}
