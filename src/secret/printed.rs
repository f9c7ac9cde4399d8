//! Masks the data of a Secret that another program prints as YAML or JSON, such as `helm upgrade --dry-run`.

use std::borrow::Cow;

use super::MASK;

/// Takes the lines of one stream in order. `kind` may come after `data`, so data is masked unless its kind is known.
#[derive(Default)]
pub struct PrintedObjects {
    /// The indent of the latest `kind`, if that is not Secret.
    other_kind: Option<usize>,
    /// Inside such data: the indent of its field, and that of its keys.
    data: Option<(usize, Option<usize>)>,
}

impl PrintedObjects {
    pub fn mask<'a>(&mut self, line: &'a str) -> Cow<'a, str> {
        self.masked(&crate::text::without_colours(line)).map_or(line.into(), Cow::Owned)
    }

    /// None for a line that stays as it is.
    fn masked(&mut self, line: &str) -> Option<String> {
        // The marks of a list or of a diff count as indent.
        let text = line.trim_start_matches([' ', '\t', '-', '+']);
        let indent = line.len() - text.len();
        let (key, value) = text.split_once(':').unwrap_or(("", text));
        let after_key = || format!("{}: {MASK}", &line[..indent + key.len()]).into();
        if line.trim_end() == "---" {
            *self = Self::default();
        }
        if text.is_empty() || super::shown() {
            return None;
        }
        match &mut self.data {
            // A comment may have any indent.
            Some((field, _)) if text.starts_with('#') && indent <= *field => return None,
            Some((field, keys)) if indent > *field => {
                let is_key = !key.is_empty() && indent <= *keys.get_or_insert(indent);
                return if is_key { after_key() } else { format!("{}{MASK}", &line[..indent]).into() };
            }
            data => *data = None,
        }
        let value = value.trim().trim_matches(['"', '\'', ',']);
        match key.trim_matches('"') {
            "apiVersion" => self.other_kind = None,
            "kind" => self.other_kind = (value != "Secret").then_some(indent),
            // Anything else after `data:` is a sentence of the program's own.
            "data" | "stringData"
                if self.other_kind != Some(indent) && (value.is_empty() || value.starts_with(['{', '#', '&'])) =>
            {
                self.data = Some((indent, None));
                if value.starts_with('{') && !["{", "{}"].contains(&value) {
                    return after_key();
                }
            }
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(text: &str) -> String {
        let mut objects = PrintedObjects::default();
        text.lines().map(|line| format!("{}\n", objects.mask(line))).collect()
    }

    #[test]
    fn a_secrets_data_is_masked_in_any_order_and_layout() {
        for text in [
            "kind: Secret\nstringData:\n  zone: S1\n  file: |\n    a: S1\n\n    S1: b\ntype: Opaque",
            "kind: ConfigMap\n---\ndata:\n  zone: S1\nkind: Secret\ntype: Opaque",
            "items:\n- apiVersion: v1\n  kind: ConfigMap\n- apiVersion: v1\n  data:\n    zone: S1\n  type: Opaque",
            "{\n  \"data\": {\n    \"zone\": \"S1\"\n  },\n  \"type\": \"Opaque\"\n}",
            "kind: Secret\ndata:\n  a: S1\n# Optional\n  zone: S1\ntype: Opaque",
            "\x1b[32m+ data:\x1b[0m\n\x1b[32m+   zone: S1\x1b[0m\n\x1b[32m+ type: Opaque\x1b[0m",
            "+ kind: Secret\n+ data:\n-   zone: S1\n+   zone: S1\n+ type: Opaque",
            "kind: Secret\nmetadata: {name: zone}\nstringData: {a: S1,\n  S1}\ntype: Opaque",
        ] {
            let masked = masked(text);
            assert!(!masked.contains("S1") && masked.contains("zone") && masked.contains("Opaque"), "{masked}");
        }
    }

    #[test]
    fn other_objects_stay_readable() {
        let text = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  MODE: fast\n---\ndata: 3 rows moved\n  to: b\n";
        assert_eq!(masked(text), text);
    }
}
