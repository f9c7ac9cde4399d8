//! The rules that find secrets inside a text. Recordings, Helm values and output all use this one list.

use std::ops::Range;

use super::names::{ends_in_password, ends_in_secret, is_secret_flag, names_secret, only_counts};

/// What kind of text is searched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextKind {
    /// A message or a log line, whose ordinary words must stay readable.
    Message,
    /// A value from a template or a chart, where less is enough to count as a secret.
    Value,
}

/// Gives the parts of the text that are secret, as slices of it.
type Rule = for<'a> fn(&'a str, TextKind) -> Vec<&'a str>;

/// Each with the characters of which a text must have one. Every text on screen is searched, and most have none.
const RULES: [(&[u8], Rule); 9] = [
    (b"S", secret_data),
    (b":", url_login),
    (b"?", url_query),
    (b"@", mysql_login),
    (b"=:", assignment),
    (b"\"", env_entry),
    (b"-", flag),
    (b"B", authorization),
    (b"K", private_key),
];

const SHORTEST_TOKEN: usize = 20;
const TOKEN_PREFIXES: [&str; 12] =
    ["AKIA", "ASIA", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "sk_live_", "sk-", "AIza", "eyJ"];
/// Words that carry a sentence on, as in `--password is required` and `cannot read password: no such file`.
const SENTENCE_WORDS: &str = "a access an and argument auth authentication bad can cannot connection container context \
    could empty eof error expired failed field file flag for has http in incorrect invalid is it missing must no not of \
    open option or permission required the timed to token too unable unauthorized unexpected unknown value was wrong";

/// Where the secrets are, in order and not overlapping.
pub fn find(text: &str, kind: TextKind) -> Vec<Range<usize>> {
    let may_find = |(signs, _): &&(&[u8], Rule)| signs.iter().any(|sign| text.as_bytes().contains(sign));
    let tokens = if text.len() < SHORTEST_TOKEN { Vec::new() } else { token(text, kind) };
    let secrets = RULES.iter().filter(may_find).flat_map(|(_, rule)| rule(text, kind)).chain(tokens);
    let ranges = secrets.filter(|secret| !secret.is_empty() && !is_mask(secret)).map(|secret| {
        let start = secret.as_ptr().addr() - text.as_ptr().addr();
        start..start + secret.len()
    });
    merged(ranges.collect())
}

/// Whether a text begins with a mask, on screen or in a recording.
pub fn is_mask(text: &str) -> bool {
    text.starts_with("<masked") || text.starts_with("[masked-")
}

/// The value in a line such as `name = VALUE`, `name: VALUE` or `name VALUE`.
pub fn setting(line: &str) -> Option<&str> {
    let (_, value) = line.split_once(['=', ':', ' '])?;
    Some(value.trim_matches([' ', '=', '"', '\'', ',', ';']))
}

/// In order, with those that overlap or touch joined.
pub fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let overlaps = next.start <= kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    ranges
}

/// The text before and after each occurrence of `mark`.
fn around<'a>(text: &'a str, mark: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
    text.match_indices(mark).map(move |(at, found)| (&text[..at], &text[at + found.len()..]))
}

fn up_to(text: &str, ends: impl Fn(char) -> bool) -> &str {
    text.split(ends).next().unwrap_or(text)
}

fn ends_url(c: char) -> bool {
    c.is_whitespace() || c == '"'
}

fn without_punctuation(word: &str) -> &str {
    word.trim_end_matches(['.', ',', ';', ':', ')', ']', '}', '"', '\'', '\\'])
}

/// The value at the start of `text`: what its quotes enclose, or else its first word.
fn first_value(text: &str) -> &str {
    // JSON inside a string has its quotes escaped.
    for quote in ["\\\"", "\"", "'"] {
        if let Some(inside) = text.strip_prefix(quote) {
            let line = up_to(inside, |c| c == '\n');
            let closed = around(line, quote).find(|(before, _)| !before.ends_with('\\'));
            return closed.map_or(line, |(value, _)| value);
        }
    }
    without_punctuation(up_to(text, char::is_whitespace))
}

fn continues_sentence(word: &str) -> bool {
    SENTENCE_WORDS.split_whitespace().any(|known| known.eq_ignore_ascii_case(word.trim_start_matches('(')))
}

/// What stands under a secret's name and is none: a switch, an image, or the path of a key's file.
fn is_harmless(name: &str, value: &str) -> bool {
    let is_image = value.rsplit_once(':').is_some_and(|(repository, _)| {
        repository.contains('/')
            && repository.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '/' | '-' | ':'))
    });
    let is_file = [".key", ".pem", ".json"].iter().any(|end| value.ends_with(end));
    matches!(value, "true" | "false" | "null" | "{" | "[" | "|" | "|-")
        || (is_image && !value.contains("://"))
        || is_file
        || (only_counts(name) && value.parse::<u32>().is_ok())
}

/// `postgres://app:PASSWORD@db`, and `https://TOKEN@host`.
fn url_login(text: &str, _: TextKind) -> Vec<&str> {
    let secrets = around(text, "://").filter_map(|(_, rest)| {
        let url = up_to(rest, ends_url);
        // An `@` before a digest is an image's.
        let url = url.split("@sha256:").next()?;
        // A long line may have been cut before its `@`.
        let (login, _) = url.rsplit_once('@').or_else(|| url.rsplit_once('…'))?;
        let Some((user, password)) = login.split_once(':') else {
            return (url.contains('@') && !login.contains('/') && login.len() >= 16).then_some(login);
        };
        let is_port = password.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        (!user.contains(['/', '[']) && !is_port).then_some(password)
    });
    secrets.collect()
}

/// `/healthz?k=KEY`. A query's names are too short and varied to tell which of its values is a key.
fn url_query(text: &str, kind: TextKind) -> Vec<&str> {
    // A value is hidden whole, which would be too much for any address with a query.
    if kind == TextKind::Value {
        return Vec::new();
    }
    let queries = text.split(ends_url).filter_map(|word| {
        let (address, query) = word.split_once('?')?;
        let is_path = address.trim_start_matches(['\'', '(']).starts_with('/');
        (is_path || address.contains("http://") || address.contains("https://")).then_some(query)
    });
    queries.map(|query| if query.starts_with("[masked-") { query } else { without_punctuation(query) }).collect()
}

/// Go's MySQL driver has no scheme: `app:PASSWORD@tcp(db:3306)/shop`.
fn mysql_login(text: &str, _: TextKind) -> Vec<&str> {
    let logins = around(text, "@tcp(").filter_map(|(before, _)| before.rsplit(ends_url).next());
    logins.filter_map(|login| Some(login.split_once(':')?.1)).collect()
}

/// `password=VALUE`, `password: VALUE` and `"password":"VALUE"`.
fn assignment(text: &str, kind: TextKind) -> Vec<&str> {
    let mut secrets = Vec::new();
    for (at, sign) in text.match_indices(['=', ':']) {
        let (before, after) = (text[..at].trim_end_matches(' '), &text[at + 1..]);
        let unquoted = before.trim_end_matches(['"', '\'', '\\']);
        let outside = unquoted.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let name = &unquoted[outside.len()..];
        // `kind Secret:` begins an object, whose data has a rule of its own.
        if !names_secret(name) || (name == "Secret" && outside.ends_with("kind ")) {
            continue;
        }
        let is_spaced = before.len() < at;
        // In `password= user=app` the password is empty.
        let rest = if sign == ":" || is_spaced { after.trim_start_matches(' ') } else { after };
        let mut value = first_value(rest);
        if ["Bearer", "Basic"].contains(&value) {
            value = rest.split_once(' ').map_or(value, |(_, credentials)| first_value(credentials));
        }
        let is_quoted =
            unquoted.len() < before.len() && (rest.starts_with(['"', '\'', '\\']) || !after.starts_with(' '));
        let assigns = match (sign, kind) {
            ("=", _) => true,
            _ if is_quoted => true,
            // `vault-secrets:1.2` is an image, and `secret:db` part of an ARN.
            _ if !after.starts_with(' ') => name.eq_ignore_ascii_case("password") && !outside.ends_with('/'),
            (_, TextKind::Value) => true,
            // `shop/auth: …` begins a sentence about that object.
            (_, TextKind::Message) => !outside.ends_with('/') && colon_assigns(name, value, rest),
        };
        if assigns && !is_harmless(name, value) {
            secrets.push(value);
        }
    }
    secrets
}

/// Tells `token: 4f9a1c` from `cannot fetch token: unexpected status`. `rest` begins with the value.
fn colon_assigns(name: &str, value: &str, rest: &str) -> bool {
    let is_status = value.len() == 3 && value.parse::<u16>().is_ok();
    if !ends_in_secret(name) || continues_sentence(value) || is_status {
        return false;
    }
    let is_word = value.len() < 16 && value.chars().all(char::is_alphabetic);
    let more_follows = up_to(rest, |c| c == '\n').trim_end().contains(' ');
    let is_variable = name.contains('_') || name.chars().skip(1).any(char::is_uppercase);
    ends_in_password(name) || is_variable || !(is_word && more_follows)
}

/// `{"name": "PASSWORD", "value": "VALUE"}`, as in a patch that a change-cause quotes.
fn env_entry(text: &str, _: TextKind) -> Vec<&str> {
    let values = around(text, "\"value\":").filter_map(|(before, after)| {
        let (_, name) = before.rsplit('{').next()?.rsplit_once("\"name\":")?;
        names_secret(first_value(name.trim_start())).then(|| first_value(after.trim_start()))
    });
    values.collect()
}

/// `--password VALUE`, and curl's `-u user:PASSWORD`.
fn flag(text: &str, _: TextKind) -> Vec<&str> {
    let values = text.match_indices(' ').filter_map(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        let flag = before.rsplit(char::is_whitespace).next()?.trim_matches(['"', '\'', '[', '(', ',']);
        if !flag.starts_with('-') {
            return None;
        }
        let value = first_value(after.trim_start_matches(' '));
        if ["-u", "--user"].contains(&flag) {
            let (_, password) = value.split_once(':')?;
            // Not a user and a group by number, nor a user's ARN.
            return (password.parse::<u32>().is_err() && !value.starts_with("arn:")).then_some(password);
        }
        let is_value = !value.starts_with('-') && !continues_sentence(value) && !is_harmless(flag, value);
        (is_secret_flag(flag) && is_value).then_some(value)
    });
    values.collect()
}

/// `Bearer TOKEN` and `Basic CREDENTIALS`.
fn authorization(text: &str, _: TextKind) -> Vec<&str> {
    let bearer = around(text, "Bearer ").map(|(_, after)| first_value(after));
    let basic = around(text, "Basic ").map(|(_, after)| first_value(after));
    let is_base64 = |word: &&str| word.len() >= 8 && word.chars().skip(1).any(|c| !c.is_lowercase());
    bearer.chain(basic.filter(is_base64)).filter(|word| !continues_sentence(word)).collect()
}

/// The data of a Secret that an error quotes, as JSON or as Go prints a map. It may hold keys that rolltop never read.
fn secret_data(text: &str, _: TextKind) -> Vec<&str> {
    let marks = [(r#"ata":{"#, r#""}"#), (r#"ata\":{"#, r#"\"}"#), ("ata:map[", "]")];
    let marks = marks.into_iter().filter(|_| {
        ["kind Secret", "Kind=Secret", "Secret\"", "Secret\\\"", "kind:Secret", "Secret \""]
            .iter()
            .any(|it| text.contains(it))
    });
    let data = marks.flat_map(|(open, close)| {
        let fields =
            around(text, open).filter(|(before, _)| before.ends_with(['d', 'D']) && !before.ends_with("metad"));
        fields.map(move |(_, after)| after.find(close).map_or(after, |end| &after[..end + close.len() - 1]))
    });
    data.collect()
}

/// What follows `-----BEGIN PRIVATE KEY-----`.
fn private_key(text: &str, _: TextKind) -> Vec<&str> {
    let begun = around(text, "PRIVATE KEY-----")
        .filter(|(before, _)| !before.rsplit("-----").next().is_some_and(|label| label.starts_with("END")));
    begun.filter_map(|(_, key)| key.split("-----END").next()).map(str::trim).collect()
}

/// A word that begins as a well-known kind of token does, or is long and random.
fn token(text: &str, kind: TextKind) -> Vec<&str> {
    let mut secrets = Vec::new();
    for run in text
        .split(|c: char| !c.is_ascii_alphanumeric() && !"_-+/.".contains(c))
        .filter(|run| run.len() >= SHORTEST_TOKEN)
    {
        // A JWT has dots, and base64 has slashes.
        let jwt = run.find("eyJ").map(|at| without_punctuation(&run[at..]));
        secrets.extend(jwt.filter(|jwt| jwt.len() >= 20 && jwt.contains('.')));
        if run.len() >= 40 && !run.contains(['.', '-', '_']) && is_random(run, TextKind::Message) {
            secrets.push(run);
        }
        secrets.extend(run.split(['/', '.']).filter(|word| {
            // `sk-frontend-6d4cf56db6-x2k9q` is a pod.
            let may_be_name =
                kind == TextKind::Message && word.starts_with("sk-") && !word.contains(char::is_uppercase);
            let is_known = word.len() >= 20 && TOKEN_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
            (is_known && !may_be_name) || is_random(word, kind)
        }));
    }
    secrets
}

fn is_random(word: &str, kind: TextKind) -> bool {
    let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
    if word.len() < 24 || classes.iter().any(|class| word.bytes().filter(class).count() < 3) {
        return false;
    }
    // A name such as `Prod-EU-West-Cluster-2024` seldom changes between letters and digits, or to upper case.
    let class = |byte: u8| classes.iter().position(|class| class(&byte));
    let changes = word.bytes().zip(word.bytes().skip(1)).filter(|&(a, b)| {
        let is_capital = a.is_ascii_uppercase() && b.is_ascii_lowercase();
        class(a).zip(class(b)).is_some_and(|(a, b)| a != b) && !is_capital
    });
    kind == TextKind::Value || changes.count() * 5 >= word.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::secret::{MASK, mask};

    #[test]
    fn secrets_go_and_the_words_round_them_stay() {
        for (text, masked) in [
            ("cannot reach postgres://app:p@ss/w@db:5432/shop.", "cannot reach postgres://app:#@db:5432/shop."),
            ("redis://:hunter2@cache https://0123456789abcdef0@git/x", "redis://:#@cache https://#@git/x"),
            ("cut at postgres://app:hunt…", "cut at postgres://app:#…"),
            ("dial app:hunter2@tcp(db:3306)/shop", "dial app:#@tcp(db:3306)/shop"),
            (r#"Get "http://10.0.0.1/ok?k=abc": EOF"#, r#"Get "http://10.0.0.1/ok?#": EOF"#),
            ("(GET /ok?k=abc on port 80)", "(GET /ok?# on port 80)"),
            ("error: password=Xy7@k2;Qp/9z user=app", "error: password=# user=app"),
            ("DB_PASS='two words' api_key = abc, pwd=secret.", "DB_PASS='#' api_key = #, pwd=#."),
            ("password: swordfish is wrong; token: 4f9a1c", "password: # is wrong; token: #"),
            (r#"{"user":"app","clientSecret":"a \"b\" c"}"#, r##"{"user":"app","clientSecret":"#"}"##),
            (r#"body="{\"token\":\"abc\"}""#, r##"body="{\"token\":\"#\"}""##),
            (r#"-p [{"name":"API_TOKEN","value":"abc"}]"#, r##"-p [{"name":"API_TOKEN","value":"#"}]"##),
            ("deploy --password  hunter2 --token=abc -u ci:pw -v", "deploy --password  # --token=# -u ci:# -v"),
            ("Authorization: Bearer abc, Basic YWxhZGRpbg==", "Authorization: Bearer #, Basic #"),
            (
                "-----BEGIN PRIVATE KEY-----\nab\n-----END PRIVATE KEY----- x",
                "-----BEGIN PRIVATE KEY-----\n#\n-----END PRIVATE KEY----- x",
            ),
            ("sent eyJhbGciOiJIUzI1NiJ9.e30.c2ln and AKIAABCDEFGHIJKLMNOP.", "sent # and #."),
            (
                r#"with kind Secret: {"data":{"a":"b"},"metadata":{"name":"x"}}"#,
                r#"with kind Secret: {"data":{#},"metadata":{"name":"x"}}"#,
            ),
            (
                "with kind Secret: map[stringData:map[a:b] type:Opaque]",
                "with kind Secret: map[stringData:map[#] type:Opaque]",
            ),
            ("key wJ4lrXU7nFEMI/K7MDEnG/bPx9fiCY3x8MpLe2Ky is bad", "key # is bad"),
        ] {
            assert_eq!(mask(text).replace(MASK, "#"), masked);
            assert_eq!(mask(&mask(text)), mask(text));
        }
    }

    #[test]
    fn ordinary_text_stays() {
        for text in [
            "context deadline exceeded (Client.Timeout exceeded while awaiting headers)",
            "failed to fetch anonymous token: unexpected status: 403 Forbidden",
            r#"failed to fetch oauth token: Post "https://r.example:5000/a@b": secret "db" not found"#,
            "cannot read password: no such file; --password is required; the Bearer token expired",
            r#"password authentication failed for user "app"; couldn't find key password in Secret shop/db"#,
            "rolltop: shop/reset-password: revision 3 has been replaced; token-service: 2 pods",
            "kubectl set image deploy/auth auth=r.example/shop/auth:1.2 --record=true",
            "external-secrets:v1 → v2, oci://r.example:5000/app@sha256:0123456789abcdef0123456789abcdef",
            "kubectl get pod sk-frontend-6d4cf56db6-x2k9q --context Prod-EU-West-Cluster-2024 --client-key a/b.key",
            "postgres://db/shop?sslmode=require max_tokens=4096 password= user=app; Undo? [y/N]",
            "--show-secrets shows them; password=[masked-3f9a1c07b2e4] /ok?[masked-3f9a1c07b2e4]",
            r#"MountVolume.SetUp failed for volume "db-secret" : failed to sync secret cache: timed out"#,
        ] {
            assert_eq!(mask(text), text);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_password_is_found_whatever_comes_before(before in r#"(\PC{0,3}|://|password|[=:@?"'\\ …]|eyJ|-u ){0,12}"#) {
            let masked = mask(&format!("{before} password=hunter2")).into_owned();
            prop_assert!(!masked.contains("hunter2"), "{masked}");
        }
    }
}
