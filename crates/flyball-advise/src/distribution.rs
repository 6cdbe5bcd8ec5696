//! The paper's four densities, by name.

use flyball_pool::sizing::{Demand, SizingError};

pub(crate) struct Family {
    pub name: &'static str,
    /// Each parameter with the paper's value.
    pub defaults: &'static [(&'static str, f64)],
    pub build: fn(&[f64]) -> Result<Demand, SizingError>,
}

const FAMILIES: [Family; 4] = [
    Family {
        name: "uniform",
        defaults: &[("low", 0.0), ("high", 10.0)],
        build: |values| Demand::uniform(values[0], values[1]),
    },
    Family {
        name: "exponential",
        defaults: &[("mean", 1.0)],
        build: |values| Demand::exponential(values[0]),
    },
    Family {
        name: "pareto",
        defaults: &[("shape", 1.0), ("minimum", 1.0)],
        build: |values| Demand::pareto(values[0], values[1]),
    },
    Family {
        name: "gamma",
        defaults: &[("shape", 2.0), ("scale", 1.0)],
        build: |values| Demand::gamma(values[0], values[1]),
    },
];

pub(crate) fn names() -> String {
    FAMILIES.map(|family| family.name).join(", ")
}

pub(crate) fn find(name: &str) -> Option<&'static Family> {
    FAMILIES.iter().find(|family| family.name.eq_ignore_ascii_case(name))
}
