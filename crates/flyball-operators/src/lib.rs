//! Flyball's verbs that compute, route and hold state.
