//! One machine of a cluster, as a state machine with no socket, thread or timer of its own.
//!
//! [`Machine`] joins the control protocol, the links and the pipes of its share. A distribution
//! drives it over a transport, and the fleet simulation drives it in virtual time.

mod by_peer;
mod chore;
mod control;
mod custody;
mod ending;
mod fleet;
#[doc(hidden)]
pub mod fuzz;
mod inlet;
mod looking;
mod machine;
mod notice;
mod outlet;
mod outline;
mod peer;
mod planning;
mod rota;
mod session;
mod status;
mod work;

pub(crate) use chore::Offload;
pub use custody::saved_plan;
pub use machine::Machine;
