//! The JSON that workflows have in the store, as types of its own.
//!
//! Nothing here refers to a working type, so no change to the interpreter can change what is stored. A released
//! name never changes. To store something else, add the next version with a conversion from this one, and a
//! migration in `flyball-store`, whose format number is what makes older programs refuse the state.
//!
//! | Version | Formats of the store |
//! |---|---|
//! | [`v1`] | 1 to 4 |
//! | [`v2`] | 3 and 4 |
//! | [`v3`] | 4. It hangs on fields and variants of the earlier types that are written only when they are used |

pub(crate) mod history;
mod json;
pub(crate) mod v1;
pub(crate) mod v2;
pub(crate) mod v3;

pub(crate) use json::{Json, to_json};
