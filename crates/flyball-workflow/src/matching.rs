//! Whether an event fits a filter.

use std::collections::BTreeMap;

use flyball_json::{Text, Value};

use crate::definition::{Filter, Pattern, Read};
use crate::expression::Variables;
use crate::interest::canonical;
use crate::{Event, Interest};

/// The value of each correlation, by its name.
pub(crate) type Correlated = BTreeMap<String, String>;

/// Gives the value that the correlation with a name must have, if that is known.
pub(crate) type Expected<'a> = dyn Fn(&str) -> Option<&'a str> + 'a;

impl Filter {
    pub fn interest(&self, expected: &Expected<'_>) -> Interest {
        // An event gets its key without any instance, so without variables or the environment.
        let plain = self.correlations.iter().filter(|one| one.from.reads_only_input());
        let mut known = Vec::from_iter(self.constants.iter().map(|(path, value)| (&**path, &**value)));
        known.extend(plain.filter_map(|one| Some((&*one.from.source, expected(&one.name)?))));
        let is_correlated = known.len() > self.constants.len();
        Interest::new(self.kind.as_deref().unwrap_or_default(), &known, is_correlated)
    }

    /// Whether an event that matches now will match later too, whatever becomes of the variables.
    pub fn reads_only_event(&self) -> bool {
        read_only_input(&self.attributes) && self.correlations.iter().all(|one| one.from.reads_only_input())
    }

    /// None unless the event matches. An expression that fails on an event does not match it.
    pub fn matches(
        &self,
        event: &Event,
        expected: &Expected<'_>,
        variables: &dyn Variables,
    ) -> Option<Correlated> {
        if !fields_fit(&self.attributes, event.envelope(), variables) {
            return None;
        }
        let values = self.correlations.iter().map(|correlation| {
            let value = canonical(&correlation.from.value(event.envelope(), variables).ok()?)?;
            expected(&correlation.name)
                .is_none_or(|expected| expected == value)
                .then(|| (correlation.name.clone(), value))
        });
        values.collect()
    }
}

fn read_only_input(patterns: &[(Text, Pattern)]) -> bool {
    patterns.iter().all(|(_, pattern)| match pattern {
        Pattern::Equal(_) => true,
        Pattern::Fields(patterns) => read_only_input(patterns),
        Pattern::Test(test) => test.reads_only_input(),
    })
}

fn fields_fit(patterns: &[(Text, Pattern)], value: &Value, variables: &dyn Variables) -> bool {
    patterns.iter().all(|(key, pattern)| {
        let field = value.field(key).unwrap_or(&Value::Null);
        match pattern {
            Pattern::Equal(wanted) => canonical(wanted) == canonical(field),
            Pattern::Fields(patterns) => fields_fit(patterns, field, variables),
            Pattern::Test(test) => match test.value(field, variables) {
                Ok(Value::Bool(is_match)) => is_match,
                Ok(Value::Null) | Err(_) => false,
                Ok(wanted) => canonical(&wanted) == canonical(field),
            },
        }
    })
}

impl Read {
    pub fn of(self, event: &Event) -> Value {
        match self {
            Self::Data | Self::Raw => event.data(),
            Self::Envelope => event.envelope().clone(),
        }
    }
}
