//! Guesses which values are secret, by their key or by their shape.

use serde_json::Value;

pub const MASK: &str = "<masked>";

const SECRET_PARTS: [&str; 10] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "credential",
    "apikey",
    "privatekey",
    "connectionstring",
    "dockerconfig",
];
const SECRET_WORDS: [&str; 9] = ["pass", "pwd", "pw", "dsn", "salt", "auth", "authorization", "cookie", "creds"];
/// Last words of keys that refer to a secret, or describe one, and do not hold it.
const REFERENCES: [&str; 10] =
    ["name", "names", "ref", "path", "file", "enabled", "namespace", "type", "seconds", "mode"];
/// What has a key that is secret, as in `apikey` and `api.key`. Most things called `key` are names.
const KEYED: [&str; 13] = [
    "access",
    "api",
    "auth",
    "encryption",
    "hmac",
    "jwt",
    "licence",
    "license",
    "master",
    "signing",
    "ssh",
    "ssl",
    "tls",
];
const PLAIN_KEYS: [&str; 5] = ["topology", "label", "public", "sort", "partition"];
const TOKEN_PREFIXES: [&str; 12] =
    ["AKIA", "ASIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk_live_", "sk-", "AIza", "eyJ"];

/// Given a string or a number, its path, and whether it looks secret.
type Visitor<'a> = dyn FnMut(&[&str], &mut Value, bool) + 'a;

pub fn masked(mut value: Value) -> Value {
    visit(&[], &mut value, &mut |_, value, secret| {
        if secret {
            *value = MASK.into();
        }
    });
    value
}

/// Calls `each` on every string and number in the value at `path`.
pub fn visit(path: &[&str], value: &mut Value, each: &mut Visitor) {
    let inside = (1..path.len()).filter_map(|n| path.get(..n)).fold(false, within_secret);
    descend(path, value, inside, each);
}

/// `inside` is whether the value's parent looks secret.
fn descend(path: &[&str], value: &mut Value, inside: bool, each: &mut Visitor) {
    let key = path.last().copied().unwrap_or_default();
    match value {
        Value::Object(map) => {
            let inside = within_secret(inside, path);
            let is_secret = map.get("kind").is_some_and(|kind| kind == "Secret");
            let named = ["name", "key"].iter().filter_map(|label| map.get(*label)?.as_str()).any(names_secret);
            for (key, value) in map {
                let holds = is_secret && matches!(key.as_str(), "data" | "stringData");
                if holds && let Some(data) = value.as_object_mut() {
                    data.iter_mut().for_each(|(name, value)| each(&[path, &[key, name]].concat(), value, true));
                } else {
                    descend(&[path, &[key]].concat(), value, inside || holds || named && key == "value", each);
                }
            }
        }
        Value::Array(items) => {
            // As in `[--password, hunter2]`.
            let mut after_flag = false;
            for item in items {
                let is_flag = item.as_str().is_some_and(is_secret_flag);
                descend(path, item, inside || after_flag, each);
                after_flag = is_flag;
            }
        }
        Value::Null | Value::Bool(_) => {}
        _ if *value == "" => {}
        _ => {
            let is_key =
                matches!(path, [.., of, "key"] if words(of).last().is_some_and(|of| KEYED.contains(&of.as_str())));
            let by_key = names_secret(key) || is_key || inside && !is_reference(&words(key));
            let secret = by_key && !is_harmless(path, value) || value.as_str().is_some_and(looks_secret);
            each(path, value, secret);
        }
    }
}

/// What only sounds secret: `maxTokens: 4096`, and the names of a Secret's keys in the common charts.
fn is_harmless(path: &[&str], value: &Value) -> bool {
    match path {
        [.., "secretKeys", key] if key.ends_with("PasswordKey") => true,
        [.., key] => {
            let is_number = value.is_number() || value.as_str().is_some_and(|text| text.parse::<u32>().is_ok());
            is_number
                && matches!(words(key).as_slice(), [bound, .., what] if (bound == "max" || bound == "min") && what == "tokens")
        }
        [] => false,
    }
}

/// Whether everything in the map at `path` is secret. A map named `auth` also holds user names and switches.
fn within_secret(inside: bool, path: &[&str]) -> bool {
    match path {
        [.., "volumes" | "sources", "secret"] => false,
        [.., key] if is_reference(&words(key)) => false,
        [.., key] if words(key).concat().ends_with("basicauth") => true,
        [.., key] => inside || names_secret(key) && words(key).last().is_some_and(|word| !word.starts_with("auth")),
        [] => inside,
    }
}

/// `dbPassword`, `DB_PASSWORD` and `db-password` all give `db`, `password`.
fn words(key: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in key.chars() {
        if c.is_uppercase() && after_lower {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_lowercase();
    }
    spaced.split_whitespace().map(Into::into).collect()
}

fn is_reference(words: &[String]) -> bool {
    words.last().is_some_and(|last| REFERENCES.contains(&last.as_str()))
        || words.first().is_some_and(|first| first == "existing" || first == "checksum")
        || ["pullsecret", "pullsecrets"].iter().any(|end| words.concat().ends_with(end))
}

fn names_secret(key: &str) -> bool {
    let words = words(key);
    let joined = words.concat();
    let by_ending = match words.as_slice() {
        [.., kind, last] if last == "key" || last == "keys" => !PLAIN_KEYS.contains(&kind.as_str()),
        [.., last] => {
            SECRET_WORDS.contains(&last.as_str())
                || last.strip_suffix("key").is_some_and(|of| KEYED.contains(&of))
                || last.strip_suffix("pass").or(last.strip_suffix("pw")).is_some_and(|of| !["by", "com"].contains(&of))
        }
        [] => false,
    };
    !is_reference(&words) && (by_ending || SECRET_PARTS.iter().any(|part| joined.contains(part)))
}

fn is_secret_flag(word: &str) -> bool {
    word.starts_with('-') && !word.contains('=') && names_secret(word)
}

pub fn looks_secret(text: &str) -> bool {
    let url_password = text.split("://").skip(1).any(|rest| {
        let authority = rest.split(char::is_whitespace).next().and_then(|url| url.split_once('@'));
        authority.is_some_and(|(user, _)| user.contains(':') || !user.contains('/') && user.len() >= 16)
    });
    let pieces: Vec<_> = text.split(['=', ':']).collect();
    let assigns = pieces.windows(2).any(|pair| {
        let [before, after] = pair else { return false };
        let name = before.trim_end_matches([' ', '"', '\'']).rsplit([' ', '\n', '&', '?', ';', ',', '/', '"']).next();
        // `vault-secrets:1.2` is an image, and `password: x` an assignment.
        let is_tag = !text.contains([' ', '=', '"', '\n']);
        !is_tag && name.is_some_and(names_secret) && !matches!(after.trim(), "" | "true" | "false")
    });
    let token = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-+".contains(c)).any(|word| {
        let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
        let random = word.len() >= 24 && classes.iter().all(|class| word.bytes().filter(class).count() >= 3);
        random || word.len() >= 20 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix))
    });
    let mut pairs = text.split_whitespace().zip(text.split_whitespace().skip(1));
    let flagged = pairs.any(|(flag, next)| is_secret_flag(flag) && !next.starts_with('-'));
    // Go's MySQL driver has no scheme: `app:hunter2@tcp(db:3306)/shop`.
    let dsn = text.split_once("@tcp(").is_some_and(|(login, _)| login.contains(':'));
    url_password
        || dsn
        || flagged
        || assigns
        || token
        || text.contains("PRIVATE KEY-----")
        || text.starts_with("Bearer ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn secrets_are_hidden_by_key_and_by_shape() {
        let values = json!({
            "dbPassword": "S1", "API_KEY": "S1", "auth": {"pass": "S1"}, "secrets": {"db": ["S1"]}, "pin_token": 4711,
            "env": [{"name": "AWS_SECRET_ACCESS_KEY", "value": "S1"}], "args": ["--token=S1", "--password", "S1"],
            "url": "postgres://app:S1@db/x", "config": "user = a\npassword = S1\n", "tls": "-----BEGIN PRIVATE KEY-----S1",
            "hook": "https://hooks.example/S1aB3dE5fG7hI9jK1lM3nO5pQ7r", "json": r#"{"clientSecret":"S1"}"#,
            "extra": [{"kind": "Secret", "data": {"name": "S1"}}],
            "api": {"key": "S1"}, "imagePullSecretPassword": "S1", "dbpass": "S1", "licensekey": "S1", "basicAuth": {"admin": "S1"},
            "command": ["sh", "-c", "mysql --password S1"], "redis": ["--requirepass", "S1"], "db": "app:S1@tcp(db:3306)/shop",
            "MAX_MIND_LICENSE_KEY": "S1", "minIOSecretKey": "S1", "passwords": {"max": "S1"}, "PASSWORD_KEY": "S1",
        });
        let masked = masked(values).to_string();
        assert!(!masked.contains("S1") && !masked.contains("4711"), "{masked}");
    }

    #[test]
    fn references_and_ordinary_values_stay() {
        let values = json!({
            "existingSecret": "db", "secretName": "tls", "imagePullSecrets": [{"name": "hub"}], "password": "",
            "tolerations": [{"key": "gpu", "value": "yes"}], "topologyKey": "zone", "auth": {"enabled": true, "user": "app"},
            "image": "registry:5000/external-secrets:v1@sha256:0123456789abcdef0123456789abcdef", "bypass": "x",
            "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "b"}}}],
            "volumes": [{"secret": {"secretName": "a", "items": [{"key": "k", "path": "p"}]}}],
            "valkey": {"port": 1}, "maxTokens": 4096, "secretKeys": {"userPasswordKey": "password"}, "script": "run --auth --fast",
        });
        assert_eq!(masked(values.clone()), values);
    }
}
