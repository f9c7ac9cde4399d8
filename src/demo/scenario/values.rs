//! The single values of a scenario, each checked as it is read.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use chrono::TimeDelta;
use serde::{Deserialize, Deserializer};

use crate::rollout::model::budget::Amount;
use crate::rollout::model::quantity::Quantity;
use crate::rollout::{Count, seconds};

pub const MOST_PODS: u32 = 500;
const LONGEST_SPAN: u64 = 366 * 24 * 3600;

/// Whole seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span(pub TimeDelta);
#[derive(Clone, Copy, Debug)]
pub struct Number(pub Count);
#[derive(Clone, Copy, Debug)]
pub struct Allowance(pub Amount);
#[derive(Clone, Copy, Debug)]
pub struct Percent(pub Count);
/// A name that Kubernetes would take.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Label(pub String);
/// A quantity, with the way that it was written.
#[derive(Clone, Debug)]
pub struct Size(pub Quantity, pub String);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span =
            humantime::parse_duration(text).ok().filter(|d| d.subsec_nanos() == 0 && d.as_secs() <= LONGEST_SPAN);
        span.map(|span| Self(seconds(span.as_secs() as i64)))
            .ok_or_else(|| format!("`{text}` is not a time of whole seconds up to a year, such as 5s, 2m30s or 3d"))
    }
}

impl FromStr for Number {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.parse::<u32>().ok().filter(|n| *n <= MOST_PODS);
        number.map(|n| Self(n.into())).ok_or_else(|| format!("`{text}` is not a whole number from 0 to {MOST_PODS}"))
    }
}

impl FromStr for Percent {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.strip_suffix('%').unwrap_or(text).parse::<u8>().ok().filter(|n| *n <= 100);
        number.map(|n| Self(n.into())).ok_or_else(|| format!("`{text}` is not a whole percentage from 0 to 100"))
    }
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse()? {
            amount @ (Amount::Pods(..=MOST_PODS) | Amount::Percent(..=100)) => Ok(Self(amount)),
            _ => Err(format!("`{text}` is over the limit of {MOST_PODS} pods or 100%")),
        }
    }
}

impl FromStr for Label {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = text.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-');
        if plain && (1..=40).contains(&text.len()) && text.trim_matches('-') == text {
            return Ok(Self(text.into()));
        }
        Err(format!("`{text}` is not a name of up to 40 small letters, digits and inner hyphens"))
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let size = Quantity::parse(text).filter(|size| size.0 >= 0).map(|size| Self(size, text.into()));
        size.ok_or_else(|| format!("`{text}` is not a quantity such as 500m, 2 or 1Gi"))
    }
}

/// Parses inside the visitor, so that an error has the value's own line.
struct Written<T>(PhantomData<T>);

impl<T: FromStr<Err = String>> serde::de::Visitor<'_> for Written<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a single value")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

macro_rules! written {
    ($($type:ty),*) => {$(
        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Written(PhantomData))
            }
        }
    )*};
}

written!(Percent, Span, Number, Allowance, Label, Size);
