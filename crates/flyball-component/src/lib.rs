//! What Flyball's verbs are written against.
