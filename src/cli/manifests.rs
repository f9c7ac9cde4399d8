//! The objects in the user's files, or in what their kubectl renders.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::yaml;

/// `name` is how errors name the text.
pub fn parse(text: &str, name: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for document in yaml::parse_manifests(text, name)? {
        unlist(yaml::typed::<Value>(&document, name)?, &mut objects);
    }
    Ok(objects)
}

/// Adds a list's items, or else the object itself. The items of a typed list carry no kind or version of their own.
fn unlist(mut object: Value, objects: &mut Vec<Value>) {
    // A custom kind may end in List too, and then has a name.
    let is_list = object["metadata"]["name"].is_null() || object["items"].is_array();
    let Some(kind) = object["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|_| is_list) else {
        return objects.push(object);
    };
    let inherited = [("kind", Value::from(kind)), ("apiVersion", object["apiVersion"].clone())];
    let is_typed = !kind.is_empty();
    let Value::Array(items) = object["items"].take() else { return };
    for mut item in items {
        if let Some(fields) = item.as_object_mut().filter(|_| is_typed) {
            for (name, value) in inherited.clone() {
                fields.entry(name).or_insert(value);
            }
        }
        unlist(item, objects);
    }
}

/// By the user's own kubectl, so that it is just what their `kubectl apply -k` sends.
pub fn kustomize(folder: &Path) -> Result<Vec<Value>> {
    let name = folder.display().to_string();
    let mut kubectl = Command::new("kubectl");
    let output = kubectl.args(["kustomize", "--"]).arg(folder).stdin(Stdio::null()).output();
    let output = output.context("-k needs kubectl on your PATH; or render it yourself, and give that to -f")?;
    ensure!(
        output.status.success(),
        "kubectl cannot render {name}: {}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    parse(&String::from_utf8_lossy(&output.stdout), &name)
}
