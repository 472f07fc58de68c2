//! One parameter: what it accepts, its current value, and where that came from.

use std::sync::{Mutex, PoisonError};

use crate::suggest::alternatives;
use crate::{Error, Kind, Result, Value};

#[derive(Debug)]
pub struct Parameter {
    /// The full name, such as `btl_shm_ring_size`.
    pub name: String,
    /// The name inside its manifest, such as `ring_size`.
    pub short_name: String,
    /// Other full names that mean this one.
    pub aliases: Vec<String>,
    /// What declares it: `btl_shm` for a component, `btl` for a framework.
    pub group: String,
    pub kind: Kind,
    pub choices: Vec<String>,
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub default: Value,
    pub help: String,
    pub(crate) given: Mutex<Option<Setting>>,
}

/// A value, and in words where it was set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    pub value: Value,
    pub source: String,
}

impl Parameter {
    pub fn setting(&self) -> Setting {
        let given = self.given.lock().unwrap_or_else(PoisonError::into_inner).clone();
        given.unwrap_or_else(|| Setting { value: self.default.clone(), source: "default".to_owned() })
    }

    pub fn value(&self) -> Value {
        self.setting().value
    }

    /// Changes the value for whatever reads it from now on.
    pub(crate) fn store(&self, setting: Setting) {
        *self.given.lock().unwrap_or_else(PoisonError::into_inner) = Some(setting);
    }

    pub(crate) fn parse(&self, text: &str, source: &str) -> Result<Setting> {
        let refuse = |advice: String| Error::new(format!("{} cannot be \"{text}\" (from {source}){advice}", self.name));
        let value =
            self.kind.parse(text).ok_or_else(|| refuse(format!("\n  it must be {}", self.kind.expectation())))?;
        if let (Kind::Choice, Value::Text(word)) = (self.kind, &value)
            && !self.choices.contains(word)
        {
            return Err(refuse(alternatives(word, &self.choices.iter().map(String::as_str).collect::<Vec<_>>())));
        }
        match (&self.min, &self.max) {
            (Some(min), _) if value.number() < min.number() => Err(refuse(format!("\n  it must be at least {min}"))),
            (_, Some(max)) if value.number() > max.number() => Err(refuse(format!("\n  it must be at most {max}"))),
            _ => Ok(Setting { value, source: source.to_owned() }),
        }
    }
}
