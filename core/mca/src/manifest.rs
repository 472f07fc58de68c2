//! The TOML text in which a component, or a part of the core, declares itself and its parameters.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::value::toml_text;
use crate::{Error, Kind, Parameter, Result, Value};

/// A manifest that is linked in. Register one with [`builtin!`](crate::builtin).
pub struct Builtin(pub &'static str);

inventory::collect!(Builtin);

/// Registers the manifest of a built-in component: `builtin!(include_str!("manifest.toml"));`.
///
/// A manifest without a `name`, or named `base`, declares only parameters: `framework = "mpi"` and
/// `[parameters.param_check]` give `mpi_param_check`.
#[macro_export]
macro_rules! builtin {
    ($manifest:expr) => {
        $crate::inventory::submit!($crate::Builtin($manifest));
    };
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Manifest {
    pub framework: String,
    pub name: String,
    pub interface: i64,
    pub priority: i64,
    pub aliases: Vec<String>,
    pub stands_in_for: Vec<String>,
    pub help: String,
    parameters: BTreeMap<String, Declaration>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Declaration {
    #[serde(rename = "type")]
    kind: Kind,
    default: Option<toml::Value>,
    help: String,
    #[serde(default)]
    choices: Vec<String>,
    min: Option<toml::Value>,
    max: Option<toml::Value>,
    #[serde(default)]
    aliases: Vec<String>,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        toml::from_str(text).map_err(|error| toml_error(text, &error))
    }

    /// The manifest that gives `framework` its verbosity.
    pub fn base_of(framework: &str) -> Self {
        let help = format!("How much the {framework} framework logs. See mca_verbose.");
        let parameters = BTreeMap::from([("verbose".to_owned(), Declaration::number(Kind::Verbosity, 0, help))]);
        Self { framework: framework.to_owned(), name: "base".to_owned(), parameters, ..Self::default() }
    }

    pub fn is_component(&self) -> bool {
        !matches!(&*self.name, "" | "base")
    }

    /// The declared parameters and, for a component, its priority.
    pub fn take_parameters(&mut self) -> Result<Vec<Parameter>> {
        let mut declarations = std::mem::take(&mut self.parameters);
        if self.is_component() {
            let help = "Of the components that can serve, the one with the highest priority does.".to_owned();
            declarations.insert("priority".to_owned(), Declaration::number(Kind::Integer, self.priority, help));
        }
        declarations.into_iter().map(|(name, declaration)| self.declare(name, declaration)).collect()
    }

    fn declare(&self, short_name: String, declaration: Declaration) -> Result<Parameter> {
        let Declaration { kind, default, help, choices, min, max, mut aliases } = declaration;
        let name = join(&[&self.framework, &self.name, &short_name]);
        aliases.extend(self.aliases.iter().map(|alias| join(&[&self.framework, alias, &short_name])));
        let group = match &*self.framework {
            "" => short_name.split('_').next().unwrap_or_default().to_owned(),
            framework if self.is_component() => join(&[framework, &self.name]),
            framework => framework.to_owned(),
        };
        let limit = |limit: Option<toml::Value>| {
            let refuse = || Error::new(format!("the limits of {name} must be {}", kind.expectation()));
            limit.map(|limit| kind.parse(&toml_text(&limit)).ok_or_else(refuse)).transpose()
        };
        let (min, max) = (limit(min)?, limit(max)?);
        let unset = Value::Boolean(false);
        let given = Default::default();
        let mut parameter =
            Parameter { name, short_name, aliases, group, kind, choices, min, max, default: unset, help, given };
        parameter.default = parameter.parse(&default.as_ref().map(toml_text).unwrap_or_default(), "its default")?.value;
        Ok(parameter)
    }
}

impl Declaration {
    fn number(kind: Kind, default: i64, help: String) -> Self {
        Self { kind, default: Some(default.into()), help, choices: vec![], min: None, max: None, aliases: vec![] }
    }
}

/// Joins the parts of a parameter's name.
pub(crate) fn join(parts: &[&str]) -> String {
    parts.iter().copied().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

pub(crate) fn toml_error(text: &str, error: &toml::de::Error) -> Error {
    let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
    let line = before.split(|&byte| byte == b'\n').count();
    Error::new(format!("line {line}: {}", error.message().replace('\n', ", ")))
}
