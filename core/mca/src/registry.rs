//! Joins the components that were found with the settings that were given, and checks one against the other.

use std::path::{Path, PathBuf};

use crate::discovery::Catalogue;
use crate::layers::{self, Given, Layered, VARIABLE_PREFIX};
use crate::{Component, Error, Kind, Overrides, Parameter, Result, Value, did_you_mean};

/// Set for ranks whose launcher has already printed the warnings.
const CHECKED: &str = "WEFT_SETTINGS_CHECKED";
const COMPONENT_PATH: &str = "mca_component_path";

/// All components and parameters, checked.
pub struct Mca {
    pub(crate) catalogue: Catalogue,
    warnings: Vec<String>,
    per_job: Vec<String>,
}

impl Mca {
    /// Reads and checks everything. A bad value or a misspelt component is an error; the rest are [`Self::warnings`].
    pub fn load(overrides: &Overrides) -> Result<Self> {
        Self::load_with(overrides, None)
    }

    /// Also takes the plugin in `file`, in place of any other of its name.
    pub fn load_with(overrides: &Overrides, file: Option<&Path>) -> Result<Self> {
        let mut given = layers::collect(overrides)?;
        let mut catalogue = Catalogue::built_in()?;
        file.into_iter().try_for_each(|file| catalogue.add_plugin(file))?;
        resolve_aliases(&catalogue, &mut given);
        let path = Layered::new(&given).get(COMPONENT_PATH).map(|(path, _)| path).unwrap_or_default();
        // An empty entry, as `$UNSET:/folder` leaves, must not mean the working directory.
        let folders =
            path.split(':').filter(|entry| !entry.is_empty()).filter_map(|entry| std::path::absolute(entry).ok());
        let folders: Vec<PathBuf> = folders.collect();
        catalogue.search(folders.iter().cloned().chain(crate::prefix().map(|at| at.join(crate::prefix::PLUGINS))));

        let mut mca = Self::new(catalogue, given)?;
        if let Some(parameter) = mca.parameter(COMPONENT_PATH).filter(|_| !folders.is_empty()) {
            // Ranks may start in another directory.
            let absolute = std::env::join_paths(folders).map_err(Error::new)?.to_string_lossy().into_owned();
            parameter.store(crate::Setting { value: Value::Text(absolute), ..parameter.setting() });
        }
        if std::env::var_os(CHECKED).is_some() {
            mca.warnings.clear();
        }
        Ok(mca)
    }

    pub(crate) fn new(mut catalogue: Catalogue, mut given: Vec<Given>) -> Result<Self> {
        catalogue.parameters.sort_by(|a, b| (&a.group, &a.name).cmp(&(&b.group, &b.name)));
        resolve_aliases(&catalogue, &mut given);
        let layered = Layered::new(&given);
        let per_job = given.iter().filter(|set| set.per_job).map(|set| set.name.clone()).collect();
        let mut mca = Self { warnings: catalogue.rejections.clone(), catalogue, per_job };

        given.sort_by(|a, b| a.name.cmp(&b.name));
        given.dedup_by(|a, b| a.name == b.name);
        for set in &given {
            let (text, source) = layered.get(&set.name).unwrap_or((set.text.clone(), &set.source));
            match mca.parameter(&set.name) {
                Some(_) => {
                    let warnings = mca.set(&set.name, &text, source)?;
                    mca.warnings.extend(warnings);
                }
                // It leaves out components of a framework that Weft lacks.
                None if text.starts_with('^') && crate::open_mpi::has_framework(&set.name) => {}
                None => mca.warnings.push(mca.unknown(&set.name, source)),
            }
        }
        Ok(mca)
    }

    fn unknown(&self, name: &str, source: &str) -> String {
        let guess = did_you_mean(name, self.parameters().iter().map(|parameter| &*parameter.name));
        let advice = guess.unwrap_or_else(|| "`weft info` lists those that there are".to_owned());
        format!("ignoring the unknown parameter \"{name}\" (from {source})\n  {advice}")
    }

    /// Checks and sets a parameter for whatever reads it from now on, and returns any warnings.
    pub fn set(&self, name: &str, text: &str, source: &str) -> Result<Vec<String>> {
        let parameter = self.parameter(name).ok_or_else(|| Error::new(format!("no parameter is named \"{name}\"")))?;
        let setting = parameter.parse(text, source)?;
        let warnings = match parameter.kind {
            Kind::Components => self.check_selection(name, &setting)?,
            _ => Vec::new(),
        };
        parameter.store(setting);
        Ok(warnings)
    }

    /// What to print once for the job. Empty in a rank whose launcher has passed on [`Self::rank_environment`].
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The variables that give a rank, on any host, this job's settings.
    pub fn rank_environment(&self) -> Vec<(String, String)> {
        let set = self.parameters().iter().filter(|parameter| self.per_job.contains(&parameter.name));
        let variables =
            set.map(|parameter| (format!("{VARIABLE_PREFIX}{}", parameter.name), parameter.value().to_string()));
        variables.chain([(CHECKED.to_owned(), "1".to_owned())]).collect()
    }

    pub fn frameworks(&self) -> impl Iterator<Item = &str> {
        self.catalogue.frameworks()
    }

    pub fn components(&self) -> &[Component] {
        &self.catalogue.components
    }

    /// Sorted by group, then by name.
    pub fn parameters(&self) -> &[Parameter] {
        &self.catalogue.parameters
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters().iter().find(|parameter| parameter.name == name)
    }

    fn read<T>(&self, name: &str, convert: impl FnOnce(Value) -> Option<T>) -> T {
        let value = self.parameter(name).and_then(|parameter| convert(parameter.value()));
        value.unwrap_or_else(|| panic!("no manifest declares {name} with the type that it is read as"))
    }
}

/// Typed reads by full name. Each searches and locks, so read at open and keep the value. Each panics if no manifest
/// declares the name with that type.
impl Mca {
    pub fn size(&self, name: &str) -> usize {
        self.read(name, |value| value.number()?.try_into().ok())
    }

    pub fn integer(&self, name: &str) -> i64 {
        self.read(name, |value| value.number()?.try_into().ok())
    }

    pub fn boolean(&self, name: &str) -> bool {
        self.read(name, |value| if let Value::Boolean(truth) = value { Some(truth) } else { None })
    }

    /// Also reads a choice.
    pub fn text(&self, name: &str) -> String {
        self.read(name, |value| if let Value::Text(text) = value { Some(text) } else { None })
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        self.read(name, |value| if let Value::List(items) = value { Some(items) } else { None })
    }
}

/// Must come before layering, or a name and its alias would not compete.
fn resolve_aliases(catalogue: &Catalogue, given: &mut [Given]) {
    for set in given.iter_mut().filter(|set| catalogue.parameters.iter().all(|known| known.name != set.name)) {
        if let Some(parameter) = catalogue.parameters.iter().find(|parameter| parameter.aliases.contains(&set.name)) {
            set.name.clone_from(&parameter.name);
        }
    }
}
