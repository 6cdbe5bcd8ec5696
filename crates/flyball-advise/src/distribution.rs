//! The paper's four densities, by name.

use flyball_pool::sizing::{Demand, SizingError};

use crate::Error;

struct Family {
    name: &'static str,
    /// Each parameter with the paper's value.
    defaults: &'static [(&'static str, f64)],
    build: fn(&[f64]) -> Result<Demand, SizingError>,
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

/// Returns the distribution in words, and what the model makes of its parameters.
pub(crate) fn look_up(
    name: &str,
    given: &[(&str, f64)],
) -> Result<(String, Result<Demand, SizingError>), Error> {
    let family = FAMILIES.iter().find(|family| family.name.eq_ignore_ascii_case(name));
    let family = family.ok_or_else(|| Error::UnknownDistribution(name.into()))?;
    let (parameters, mut values): (Vec<_>, Vec<_>) = family.defaults.iter().copied().unzip();
    for &(parameter, value) in given {
        let Some(place) = parameters.iter().position(|known| *known == parameter) else {
            let (distribution, known) = (family.name, parameters.join(", "));
            return Err(Error::UnknownParameter { distribution, parameter: parameter.into(), known });
        };
        values[place] = value;
    }
    let chosen =
        Vec::from_iter(parameters.iter().zip(&values).map(|(name, value)| format!("{name} {value}")));
    let title = format!("{} distribution ({})", family.name, chosen.join(", "));
    Ok((title, (family.build)(&values)))
}
