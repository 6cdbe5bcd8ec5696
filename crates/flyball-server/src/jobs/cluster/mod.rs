//! Jobs on servers that share their state.
//!
//! | Module | Job |
//! |---|---|
//! | `routing` | Takes a request about a job to the server that has the job |
//! | `following` | Takes on the replicas that no server has, and gives up those that have changed hands |
//! | `views` | Shows the jobs of all servers |
//! | `sync` | The thread that reads what the others have stored, and stores this server's figures |
//!
//! With state in a folder there is one server, and a job with `replicas` is a job like any other.

mod following;
mod routing;
pub(super) mod sync;
mod views;

pub(crate) use routing::Operation;
