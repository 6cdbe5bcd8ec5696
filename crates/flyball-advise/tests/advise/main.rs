//! The advice, its text and its picture, through the public API.

mod advice;
mod picture;
mod support;
mod text;
