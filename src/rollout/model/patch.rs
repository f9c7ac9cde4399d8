//! The parts of a JSON Patch.

use serde_json::{Value, json};

pub fn op(op: &str, path: &str, value: impl serde::Serialize) -> Value {
    json!({"op": op, "path": path, "value": value})
}

/// Adding first lets a removal pass where the field is absent.
pub fn remove(path: &str) -> [Value; 2] {
    [op("add", path, ""), json!({"op": "remove", "path": path})]
}

/// A key as one step of a path.
pub fn pointer_step(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}
