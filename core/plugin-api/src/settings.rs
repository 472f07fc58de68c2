//! A component's parameters, as the core resolved them.

use abi_stable::StableAbi;
use abi_stable::std_types::{RString, RVec, Tuple2};

/// A checked value. Sizes are integers, and choices are text.
#[repr(u8)]
#[derive(Clone, Debug, PartialEq, StableAbi)]
pub enum Value {
    Integer(i64),
    Boolean(bool),
    Text(RString),
    List(RVec<RString>),
}

/// Every parameter of one manifest, under its short name: `ring_size` for `btl_shm_ring_size`.
///
/// The getters panic for a parameter that the manifest does not declare with that type.
#[repr(C)]
#[derive(Clone, Debug, Default, StableAbi)]
pub struct Settings(RVec<Tuple2<RString, Value>>);

impl Settings {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.0.retain(|entry| entry.0 != name);
        self.0.push(Tuple2(name.into(), value));
    }

    pub fn integer(&self, name: &str) -> i64 {
        let Some(Value::Integer(value)) = self.get(name) else { undeclared("integer", name) };
        *value
    }

    pub fn size(&self, name: &str) -> usize {
        self.integer(name).try_into().unwrap_or_else(|_| undeclared("size", name))
    }

    pub fn boolean(&self, name: &str) -> bool {
        let Some(Value::Boolean(value)) = self.get(name) else { undeclared("boolean", name) };
        *value
    }

    pub fn text(&self, name: &str) -> &str {
        let Some(Value::Text(value)) = self.get(name) else { undeclared("text", name) };
        value
    }

    pub fn list(&self, name: &str) -> Vec<&str> {
        let Some(Value::List(items)) = self.get(name) else { undeclared("list", name) };
        items.iter().map(RString::as_str).collect()
    }
}

fn undeclared(kind: &str, name: &str) -> ! {
    panic!("the manifest declares no {kind} parameter {name:?}")
}

impl<N: AsRef<str>> FromIterator<(N, Value)> for Settings {
    fn from_iter<I: IntoIterator<Item = (N, Value)>>(entries: I) -> Self {
        Self(entries.into_iter().map(|(name, value)| Tuple2(name.as_ref().into(), value)).collect())
    }
}
