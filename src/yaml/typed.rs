//! Turns a tree into any type that serde can build, with errors that know their line.

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

use super::tree::{Entry, Kind, Node};

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    pub line: Option<usize>,
}

impl de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self { message: message.to_string(), line: None }
    }
}

/// The innermost node that an error passes through gives it its line.
fn at<T>(node: &Node, result: Result<T, Error>) -> Result<T, Error> {
    result.map_err(|error| Error { line: error.line.or(Some(node.line)), ..error })
}

fn pairs(entries: &[Entry]) -> impl Iterator<Item = (&Node, &Node)> {
    entries.iter().map(|entry| (&entry.key, &entry.value))
}

impl IntoDeserializer<'_, Error> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let result = match self.kind() {
            Kind::Scalar { text, resolved: None } => visitor.visit_str(text),
            Kind::Scalar { resolved: Some(Value::Bool(value)), .. } => visitor.visit_bool(*value),
            Kind::Scalar { resolved: Some(Value::Number(n)), .. } => match (n.as_u64(), n.as_i64()) {
                (Some(n), _) => visitor.visit_u64(n),
                (_, Some(n)) => visitor.visit_i64(n),
                _ => visitor.visit_f64(n.as_f64().unwrap_or_default()),
            },
            Kind::Scalar { .. } => visitor.visit_unit(),
            Kind::List(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Kind::Map(entries) => MapDeserializer::new(pairs(entries)).deserialize_any(visitor),
        };
        at(self, result)
    }

    /// Where a string is wanted, `2.10` is the text that was written.
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.kind() {
            Kind::Scalar { text, .. } if !self.is_null() => at(self, visitor.visit_str(text)),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        at(self, if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) })
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &'static str, visitor: V) -> Result<V::Value, Error> {
        at(self, visitor.visit_newtype_struct(self))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let result = match self.kind() {
            Kind::Scalar { text, .. } => visitor.visit_enum(text.as_str().into_deserializer()),
            Kind::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(pairs(entries))))
            }
            _ => Err(de::Error::custom("expected a word, or a map with one key")),
        };
        at(self, result)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf unit unit_struct seq tuple
        tuple_struct map struct identifier
    }
}
