//! The jq language, as jq 1.8 defines it, for running one expression on millions of messages.
//!
//! ```
//! use std::{borrow::Cow, ops::ControlFlow};
//! use flyball_jq::{Machine, Program, Scope};
//! use flyball_json::{Object, Reader};
//!
//! let program = Program::compile(".items | map(.qty * .price) | add", &Scope::new(Object::new()))?;
//! let order = r#"{"note": "never built", "items": [{"qty": 2, "price": 50}]}"#;
//! let order = Reader::new().read(order, &program.needs())?;
//!
//! let mut totals = Vec::new();
//! Machine::default().run(&program, Cow::Owned(order), &(), &mut |total| {
//!     totals.push(total.to_string());
//!     ControlFlow::Continue(())
//! })?;
//! assert_eq!(totals, ["100"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Source text passes through these modules in turn:
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | Parses the text |
//! | `reads` | Finds the variables, fields and keys that the syntax tree names |
//! | `compile` | Resolves names, inlines functions and folds constants, which gives a `tree` |
//! | `projection` | Finds the parts of the input that the tree can look at |
//! | `eval` | Walks the tree, while a `meter` enforces the limits |
//! | `container`, `ops`, `builtins`, `regex` | What operators and standard functions do to values |

mod builtins;
mod compile;
mod container;
mod error;
mod eval;
mod meter;
mod ops;
mod program;
mod projection;
mod reads;
mod regex;
mod scope;
mod syntax;
mod tree;

pub use error::Error;
pub use program::{Machine, Program};
pub use reads::{Reads, reads};
pub use scope::{Host, Limits, Scope};
pub use syntax::{CompileError, embedded_length};
