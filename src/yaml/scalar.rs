//! What an unquoted word means, by the rules of go-yaml 2, which Kubernetes and Helm read with.

use serde_json::{Number, Value};

/// Null, a boolean or a number; `None` for a string.
pub fn resolve(word: &str) -> Result<Option<Value>, &'static str> {
    Ok(match word {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if matches!(word, ".nan" | ".NaN" | ".NAN")
            || matches!(word.strip_prefix(['+', '-']).unwrap_or(word), ".inf" | ".Inf" | ".INF") =>
        {
            return Err("infinity and NaN cannot be sent to Kubernetes; quote the value");
        }
        _ if word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => {
            let digits = word.replace('_', "");
            integer(&digits).or_else(|| float(&digits)).map(Value::Number)
        }
        _ => None,
    })
}

fn integer(word: &str) -> Option<Number> {
    let digits = word.strip_prefix(['+', '-']).unwrap_or(word);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0o" | "0O", rest)) => (8, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    let size = i128::from(u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?);
    Number::from_i128(if word.starts_with('-') { -size } else { size })
}

/// A whole float becomes an integer, as it does on its way through Go's JSON.
fn float(word: &str) -> Option<Number> {
    let value: f64 = word.parse().ok()?;
    if value.fract() == 0.0 && value.abs() < 1e18 { Some((value as i64).into()) } else { Number::from_f64(value) }
}
