//! The types that a parameter can have, and how text becomes a value of one.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Bytes, with an optional K, M, G or T for a power of 1024.
    Size,
    Integer,
    Boolean,
    Text,
    /// Texts, separated by commas.
    List,
    /// One of the parameter's `choices`.
    Choice,
    /// An integer, or one of Open MPI's words for one.
    Verbosity,
    /// The selection of the framework that the parameter is named after: `a,b` or `^a,b`.
    Components,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Value {
    Size(u64),
    Integer(i64),
    Boolean(bool),
    Text(String),
    List(Vec<String>),
}

const UNITS: [(&str, u32); 4] = [("T", 40), ("G", 30), ("M", 20), ("K", 10)];
const TRUE: [&str; 7] = ["true", "t", "yes", "y", "on", "enabled", "enable"];
const FALSE: [&str; 7] = ["false", "f", "no", "n", "off", "disabled", "disable"];
const VERBOSITIES: [(&str, i64); 8] = [
    ("none", -1),
    ("error", 0),
    ("component", 10),
    ("warn", 20),
    ("info", 40),
    ("trace", 60),
    ("debug", 80),
    ("max", 100),
];

impl Kind {
    /// `None` if `text` is no value of this kind.
    pub(crate) fn parse(self, text: &str) -> Option<Value> {
        let word = text.trim().to_ascii_lowercase();
        match self {
            Self::Size => parse_size(&word).map(Value::Size),
            Self::Integer => word.parse().ok().map(Value::Integer),
            Self::Boolean if TRUE.contains(&&*word) => Some(Value::Boolean(true)),
            Self::Boolean if FALSE.contains(&&*word) => Some(Value::Boolean(false)),
            Self::Boolean => word.parse::<i64>().ok().map(|number| Value::Boolean(number != 0)),
            Self::Text => Some(Value::Text(text.to_owned())),
            Self::List => Some(Value::List(split_list(text))),
            Self::Choice => Some(Value::Text(word)),
            Self::Components => Some(Value::List(split_list(&word))),
            Self::Verbosity => {
                let named = VERBOSITIES.iter().find(|(name, _)| *name == word).map(|&(_, level)| level);
                named.or_else(|| word.parse().ok()).map(Value::Integer)
            }
        }
    }

    /// Completes "it must be ...".
    pub fn expectation(self) -> &'static str {
        match self {
            Self::Size => "a size in bytes, such as 4096, 64K or 1M",
            Self::Integer => "an integer",
            Self::Boolean => "true or false",
            Self::Text => "text",
            Self::List => "a list with commas",
            Self::Choice => "one of its choices",
            Self::Verbosity => "a level from 0 to 100",
            Self::Components => "a list of components, or ^ and a list to leave out",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_ascii_lowercase())
    }
}

fn split_list(text: &str) -> Vec<String> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn parse_size(word: &str) -> Option<u64> {
    let (digits, unit) = word.split_at(word.find(|c: char| !c.is_ascii_digit()).unwrap_or(word.len()));
    let shift = match unit.trim_start() {
        "" | "b" => 0,
        unit => {
            let letter = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
            UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(letter))?.1
        }
    };
    digits.parse::<u64>().ok()?.checked_mul(1 << shift)
}

impl Value {
    pub fn number(&self) -> Option<i128> {
        match *self {
            Self::Size(bytes) => Some(bytes.into()),
            Self::Integer(number) => Some(number.into()),
            _ => None,
        }
    }
}

/// Writes the value in a form that parses back to it.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(bytes) => {
                match UNITS.iter().find(|(_, shift)| *bytes != 0 && bytes.trailing_zeros() >= *shift) {
                    Some((unit, shift)) => write!(formatter, "{}{unit}", bytes >> shift),
                    None => write!(formatter, "{bytes}"),
                }
            }
            Self::Integer(number) => write!(formatter, "{number}"),
            Self::Boolean(truth) => write!(formatter, "{truth}"),
            Self::Text(text) => formatter.write_str(text),
            Self::List(items) => formatter.write_str(&items.join(",")),
        }
    }
}

/// A TOML value as a user would have typed it after `--mca`.
pub(crate) fn toml_text(value: &toml::Value) -> String {
    match value {
        toml::Value::String(text) => text.clone(),
        toml::Value::Array(items) => items.iter().map(toml_text).collect::<Vec<_>>().join(","),
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Float(number) => number.to_string(),
        toml::Value::Boolean(truth) => truth.to_string(),
        toml::Value::Datetime(time) => time.to_string(),
        toml::Value::Table(_) => "{a table}".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_units_and_print_back() {
        for (text, bytes) in [("0", 0), ("1000", 1000), ("64k", 65536), ("2 MiB", 2 << 20), ("3GB", 3 << 30)] {
            let value = Kind::Size.parse(text).unwrap();
            assert_eq!(value, Value::Size(bytes));
            assert_eq!(Kind::Size.parse(&value.to_string()), Some(value));
        }
    }

    #[test]
    fn bad_sizes_are_refused() {
        for text in ["", "-1", "k", "1.5M", "12q", "1ib", "99999999999T"] {
            assert_eq!(Kind::Size.parse(text), None, "{text}");
        }
    }

    #[test]
    fn booleans_take_open_mpi_spellings() {
        assert_eq!(Kind::Boolean.parse("1"), Some(Value::Boolean(true)));
        assert_eq!(Kind::Boolean.parse("Disabled"), Some(Value::Boolean(false)));
        assert_eq!(Kind::Boolean.parse("maybe"), None);
    }
}
