//! Gives nodes to serde, and makes its errors name the setting and its location.

use serde::de::value::{SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::node::Content;
use crate::scalar::WITH_POSITION;
use crate::{ConfigError, Expand, Node, Scalar, Verbatim, suggest};

impl Node {
    /// Reads the settings `T`. `name` starts messages about this node, as in "`delay` needs …".
    ///
    /// Unknown keys are errors. Anything but a mapping in place of a struct sets its first field.
    pub fn read<T: DeserializeOwned>(&self, name: &str, expand: &dyn Expand) -> Result<T, ConfigError> {
        Reader { node: self, name, expand }.read(std::marker::PhantomData)
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    name: &'a str,
    expand: &'a dyn Expand,
}

impl Reader<'_> {
    fn read<'de, S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, ConfigError> {
        seed.deserialize(self).map_err(|error| error.about(self.name, self.node.start))
    }

    /// Calls `then` with what the node stands for once its `${ }` are worked out.
    fn expanded<T>(self, then: impl FnOnce(Reader<'_>) -> Result<T, ConfigError>) -> Result<T, ConfigError> {
        match self.node.expanded(self.expand)? {
            Some(value) => {
                then(Reader { node: &Node::from_value(&value, self.node.start), expand: &Verbatim, ..self })
            }
            None => then(self),
        }
    }

    /// Reads a scalar with `parse`. `wanted` says what that accepts.
    fn parse<T>(self, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T, ConfigError> {
        self.expanded(|reader| {
            let text = reader.node.scalar().filter(|_| !reader.node.is_null());
            text.and_then(|scalar| parse(scalar.text())).ok_or_else(|| reader.is_not(wanted))
        })
    }

    fn is_not(self, wanted: &str) -> ConfigError {
        match &self.node.content {
            _ if self.node.is_null() => {
                ConfigError::custom(format_args!("has no value; it must be {wanted}"))
            }
            Content::Text { text, .. } => ConfigError::custom(format_args!("must be {wanted}, not `{text}`")),
            Content::List(_) => ConfigError::custom(format_args!("must be {wanted}, not a list")),
            Content::Map(_) => ConfigError::custom(format_args!("must be {wanted}, not a mapping")),
        }
    }
}

macro_rules! forward {
    ($($method:ident)* => $target:ident) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ConfigError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.expanded(|reader| match reader.node.content {
            Content::Text { .. } => reader.deserialize_string(visitor),
            Content::List(_) => reader.deserialize_seq(visitor),
            Content::Map(_) => reader.deserialize_map(visitor),
        })
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_bool(self.parse("true or false", |text| match text.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        })?)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_u64(
            self.parse("a whole number that is not negative", |text| text.replace('_', "").parse().ok())?,
        )
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_f64(self.parse("a number", |text| text.parse().ok())?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_string(self.parse("text", |text| Some(text.into()))?)
    }

    /// Unlike a string, an identifier can be `NULL`.
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        match self.node.scalar() {
            Some(scalar) if self.node.is_null() => visitor.visit_str(scalar.text()),
            _ => self.deserialize_string(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        // A `${ }` that gives null leaves the setting out. One that fails is left to the inner type,
        // which may want it unexpanded.
        let null = self.node.is_null()
            || matches!(self.node.expanded(self.expand), Ok(Some(flyball_json::Value::Null)));
        if null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        visitor.visit_newtype_struct(self)
    }

    /// One value in place of a list is a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.expanded(|reader| {
            let alone = if reader.node.is_null() { &[] } else { std::slice::from_ref(reader.node) };
            visitor.visit_seq(Items { rest: reader.node.items().unwrap_or(alone), reader })
        })
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        match self.node.scalar() {
            _ if name != WITH_POSITION => self.deserialize_seq(visitor),
            Some(Scalar { text, .. }) if text.is_empty() && self.node.is_null() => {
                Err(ConfigError::custom("has no value"))
            }
            Some(Scalar { text, start }) => {
                visitor.visit_seq(SeqDeserializer::new([text, start.to_string()].into_iter()))
            }
            None => Err(ConfigError::custom(format_args!(
                "{}; put all of it in single quotes",
                self.is_not("text")
            ))),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        self.expanded(|reader| {
            let rest = reader.node.entries().ok_or_else(|| reader.is_not("a mapping"))?;
            visitor.visit_map(Entries { rest, reader, short_form: false })
        })
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        let Some(rest) = self.node.entries() else {
            let main =
                Scalar { text: fields.first().copied().unwrap_or_default().into(), start: self.node.start };
            return visitor.visit_map(Entries {
                rest: &[(main, self.node.clone())],
                reader: self,
                short_form: true,
            });
        };
        if let Some((key, _)) = rest.iter().find(|(key, _)| !fields.contains(&key.text())) {
            let advice = suggest(key.text(), fields.iter().copied());
            return Err(key.error(format_args!("{} has no setting `{}`; {advice}", self.name, key.text)));
        }
        visitor.visit_map(Entries { rest, reader: self, short_form: false })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ConfigError> {
        let written =
            self.parse(&format!("one of `{}`", names.join("`, `")), |text| Some(text.to_string()))?;
        let known = names.iter().find(|name| name.eq_ignore_ascii_case(&written));
        visitor.visit_enum(StrDeserializer::new(known.copied().unwrap_or(&written)))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ConfigError> {
        visitor.visit_unit()
    }

    forward!(deserialize_u8 deserialize_u16 deserialize_u32 => deserialize_u64);
    forward!(deserialize_str deserialize_char => deserialize_string);
    serde::forward_to_deserialize_any!(i8 i16 i32 i64 f32 bytes byte_buf unit unit_struct tuple);
}

struct Items<'a> {
    rest: &'a [Node],
    reader: Reader<'a>,
}

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = ConfigError;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, ConfigError> {
        self.rest.split_off_first().map(|node| Reader { node, ..self.reader }.read(seed)).transpose()
    }
}

struct Entries<'a> {
    rest: &'a [(Scalar, Node)],
    reader: Reader<'a>,
    /// The user wrote no key, so messages keep the outer name.
    short_form: bool,
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = ConfigError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ConfigError> {
        let Some((key, _)) = self.rest.first() else { return Ok(None) };
        let node =
            Node { start: key.start, content: Content::Text { text: key.text().into(), plain: false } };
        Reader { node: &node, expand: &Verbatim, ..self.reader }.read(seed).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ConfigError> {
        let (key, node) =
            self.rest.split_off_first().ok_or_else(|| ConfigError::custom("has no more settings"))?;
        let name = if self.short_form { self.reader.name.into() } else { format!("`{}`", key.text) };
        Reader { node, name: &name, ..self.reader }.read(seed)
    }
}
