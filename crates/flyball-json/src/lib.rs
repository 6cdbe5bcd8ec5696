//! JSON values, and reading and writing them.
//!
//! A [`Value`] is cheap to clone and is changed in place when it has one owner. Numbers keep their
//! digits. A [`Reader`] checks all of its input but builds only what its [`Projection`] asks for.
//!
//! ```
//! use flyball_json::{Projection, Reader};
//!
//! let projection = Projection::field("amount", Projection::all());
//! let order = Reader::new().read(r#"{"id": 7, "amount": 12345678901234567.10}"#, &projection)?;
//! assert_eq!(order.to_string(), r#"{"amount":12345678901234567.10}"#);
//! # Ok::<(), flyball_json::SyntaxError>(())
//! ```

mod compact;
mod decimal;
mod digits;
mod number;
mod projection;
mod read;
mod scan;
mod shared_vec;
mod stack;
mod text;
mod value;
mod vectors;
mod write;

pub use compact::write_compacted;
pub use number::Number;
pub use projection::Projection;
pub use read::{Reader, SyntaxError};
pub use stack::with_stack;
pub use text::Text;
pub use value::{Array, Object, Value};
pub use write::{Style, TooDeep, write, write_number, write_string};

/// The deepest nesting of lists and objects that is read or written.
pub const MAX_DEPTH: usize = 1000;
