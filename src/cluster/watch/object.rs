//! What kube's watcher reads: any object, kept as JSON, so that one bad object does not fail its whole list.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use kube::core::{DynamicResourceScope, ObjectMeta};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Deserializer, Error, MapAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cluster::Resource;
use crate::rollout::model::change::Update;
use crate::rollout::{Name, Uid};

/// The fields by which an object of any kind is selected.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Head {
    pub metadata: Labelled,
    pub involved_object: Involved,
    #[serde(rename = "type")]
    pub kind: Name,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Labelled {
    pub name: Name,
    pub labels: BTreeMap<String, String>,
}

/// What an event is about.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Involved {
    pub name: Name,
    pub kind: Name,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    uid: Uid,
    name: Name,
    resource_version: Option<String>,
}

impl Identity {
    /// Most of a pod is its `managedFields`, and the API server writes the rest of the metadata before those.
    fn of(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Start {
            metadata: Identity,
        }
        let read = |json: &str| serde_json::from_str(json).ok().map(|Start { metadata }| metadata);
        let start = memchr::memmem::find(json.as_bytes(), br#","managedFields":"#).and_then(|at| json.get(..at));
        let early = start.and_then(|start| read(&[start, "}}"].concat()));
        let is_whole = |it: &Self| it.resource_version.is_some() && !it.uid.0.is_empty() && !it.name.is_empty();
        early.filter(is_whole).or_else(|| read(json)).unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct RawObject {
    pub uid: Uid,
    pub name: Name,
    json: String,
}

impl RawObject {
    pub fn decode<T: DeserializeOwned>(&self) -> Update<T> {
        let unreadable = |_| Update::Unreadable { uid: self.uid.clone(), name: self.name.clone() };
        serde_json::from_str(&self.json).map_or_else(unreadable, Update::Put)
    }

    pub fn head(&self) -> Head {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// A [`RawObject`] as kube takes it. kube asks the type whether to fetch only metadata.
#[derive(Clone, Debug)]
pub struct KubeObject<const METADATA_ONLY: bool> {
    pub object: RawObject,
    /// It holds only the resource version, which is all that the watcher reads.
    meta: ObjectMeta,
}

impl<'de, const METADATA_ONLY: bool> Deserialize<'de> for KubeObject<METADATA_ONLY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Box::<str>::from(Box::<RawValue>::deserialize(MaybeBuffered(deserializer))?).into_string();
        let Identity { uid, name, resource_version } = Identity::of(&json);
        let meta = ObjectMeta { resource_version, ..ObjectMeta::default() };
        Ok(Self { object: RawObject { uid, name, json }, meta })
    }
}

impl<const METADATA_ONLY: bool> kube::Resource for KubeObject<METADATA_ONLY> {
    type DynamicType = Resource;
    type Scope = DynamicResourceScope;

    fn kind(_: &Resource) -> Cow<'_, str> {
        Cow::default()
    }

    fn group(_: &Resource) -> Cow<'_, str> {
        Cow::default()
    }

    fn version(_: &Resource) -> Cow<'_, str> {
        Cow::default()
    }

    fn plural(resource: &Resource) -> Cow<'_, str> {
        resource.1.into()
    }

    fn url_path(resource: &Resource, namespace: Option<&str>) -> String {
        resource.within(namespace).url_path
    }

    fn metadata_api() -> bool {
        METADATA_ONLY
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}

/// When a gateway puts a watch event's `object` before its `type`, serde buffers the object, and a `RawValue` cannot be
/// read from that buffer. This wraps a deserializer, and then its visitor, to read such an object through a `Value`.
struct MaybeBuffered<D>(D);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for MaybeBuffered<D> {
    type Error = D::Error;

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_newtype_struct(name, MaybeBuffered((name, visitor)))
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct seq tuple
        tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for MaybeBuffered<(&'static str, V)> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, text: A) -> Result<V::Value, A::Error> {
        let Self((_, visitor)) = self;
        visitor.visit_map(text)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, buffered: D) -> Result<V::Value, D::Error> {
        let Self((name, visitor)) = self;
        Value::deserialize(buffered)?.deserialize_newtype_struct(name, visitor).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_keeps_its_text_and_is_identified_whatever_the_order_of_its_keys() {
        let fields = r#""managedFields":[{"manager":"m"}]"#;
        for metadata in [
            format!(r#""name":"a","uid":"u","resourceVersion":"7",{fields}"#),
            format!(r#""labels":{{}},{fields},"name":"a","resourceVersion":"7","uid":"u""#),
            format!(r#""resourceVersion":"7",{fields},"name":"a","uid":"u""#),
            r#""labels":{"a":"b","managedFields":"c"},"name":"a","uid":"u","resourceVersion":"7""#.into(),
        ] {
            let json = format!(r#"{{"metadata":{{{metadata}}},  "spec":7}}"#);
            let KubeObject::<false> { object, meta } = serde_json::from_str(&json).unwrap();
            assert_eq!((object.name.as_str(), &*object.uid.0, meta.resource_version.as_deref()), ("a", "u", Some("7")));
            assert_eq!(object.json, json);
        }
    }

    #[test]
    fn a_watch_event_is_read_with_its_object_before_its_type() {
        let event = r#"{"object": {"metadata": {"name": "a"}}, "type": "ADDED"}"#;
        let read: kube::core::WatchEvent<KubeObject<false>> = serde_json::from_str(event).unwrap();
        assert!(matches!(read, kube::core::WatchEvent::Added(added) if added.object.name == "a"));
    }
}
