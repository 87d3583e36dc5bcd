//! How jobs find each other: ports, published names, and the starting of children. Nothing here uses an endpoint.

mod card;
mod children;
pub mod names;
mod port;
mod wire;

pub use card::Card;
pub use children::{Children, INITIAL_HANDLER, Launch, PARENT, await_children};
pub use port::{Port, dial};
pub use wire::Wire;
