//! Chooses a framework's components from a list, an exclusion or their priorities, and says why.

use std::cmp::Reverse;

use crate::suggest::alternatives;
use crate::{Component, Error, Mca, Result, Setting, Value, open_mpi};

/// A process can always send to itself.
const IMPLIED: (&str, &str) = ("btl", "self");

/// One component, and what selection made of it.
#[derive(Clone)]
pub struct Choice<'a> {
    pub component: &'a Component,
    pub priority: i64,
    /// Whether a user named it. If so, its failure to open ends the job; if not, that is a warning.
    pub asked: bool,
    pub reason: String,
}

#[derive(Clone)]
pub struct Selection<'a> {
    /// Highest priority first. The order of a user's list does not count, as in Open MPI.
    pub chosen: Vec<Choice<'a>>,
    pub left_out: Vec<Choice<'a>>,
}

impl Selection<'_> {
    pub fn includes(&self, name: &str) -> bool {
        self.chosen.iter().any(|choice| choice.component.name == name)
    }
}

/// A selection as it was written.
struct Request<'a> {
    excludes: bool,
    names: Vec<&'a str>,
}

impl<'a> Request<'a> {
    fn new(setting: &'a Setting) -> Self {
        let items = if let Value::List(items) = &setting.value { &items[..] } else { &[] };
        let excludes = items.first().is_some_and(|first| first.starts_with('^'));
        let names = items.iter().map(|item| if excludes { item.trim_start_matches('^').trim() } else { item });
        Self { excludes, names: names.collect() }
    }
}

impl Mca {
    /// Opens nothing: whether a chosen component can serve is for its framework to find out.
    pub fn select(&self, framework: &str) -> Selection<'_> {
        let unset = Setting { value: Value::List(Vec::new()), source: String::new() };
        let selection = self.select_by(framework, &self.parameter(framework).map_or(unset, |list| list.setting()));
        if self.verbosity(framework) >= tracing::Level::INFO {
            for Choice { component, priority, reason, .. } in selection.chosen.iter().chain(&selection.left_out) {
                let text = format!("{} (priority {priority}): {reason}", component.name);
                crate::forward_log(framework, tracing::Level::INFO, &text);
            }
        }
        selection
    }

    fn select_by(&self, framework: &str, setting: &Setting) -> Selection<'_> {
        let (request, source) = (Request::new(setting), &setting.source);
        let mut selection = Selection { chosen: Vec::new(), left_out: Vec::new() };
        for component in self.components_of(framework) {
            let means = if request.excludes { Component::is_named } else { Component::answers_to };
            let named = request.names.iter().any(|name| means(component, name));
            let asked = named && !request.excludes;
            let (chosen, reason) = match (named, request.excludes) {
                (true, false) => (true, format!("chosen, since it is listed (from {source})")),
                _ if (framework, &*component.name) == IMPLIED => (true, "chosen, since it is implied".to_owned()),
                (true, true) => (false, format!("left out, since it is excluded (from {source})")),
                (false, true) => (true, format!("chosen, since it is not excluded (from {source})")),
                _ if request.names.is_empty() => (true, "chosen, since no list is given".to_owned()),
                _ => (false, format!("left out, since it is not listed (from {source})")),
            };
            let priority = self.integer(&format!("{}_priority", component.group()));
            let side = if chosen { &mut selection.chosen } else { &mut selection.left_out };
            side.push(Choice { component, priority, asked, reason });
        }
        for side in [&mut selection.chosen, &mut selection.left_out] {
            side.sort_by_key(|choice| (Reverse(choice.priority), &choice.component.name));
        }
        selection
    }

    /// A component by its name or an alias, whether it is selected or not.
    pub fn component(&self, framework: &str, name: &str) -> Result<&Component> {
        self.components_of(framework).find(|component| component.answers_to(name)).ok_or_else(|| {
            let available: Vec<&str> = self.components_of(framework).map(|component| &*component.name).collect();
            Error::new(format!("no {framework} component is named \"{name}\"{}", alternatives(name, &available)))
        })
    }

    fn components_of<'a>(&'a self, framework: &str) -> impl Iterator<Item = &'a Component> {
        self.components().iter().filter(move |component| component.framework == framework)
    }

    /// Returns the warnings.
    pub(crate) fn check_selection(&self, framework: &str, setting: &Setting) -> Result<Vec<String>> {
        let (request, source) = (Request::new(setting), &setting.source);
        let selection = self.select_by(framework, setting);
        let mut all: Vec<&Choice> = selection.chosen.iter().chain(&selection.left_out).collect();
        all.sort_by_key(|choice| Reverse(choice.priority));
        let available: Vec<&str> = all.iter().map(|choice| &*choice.component.name).collect();
        let refuse = |name: &str, message: String| {
            let rejections: String = self.catalogue.rejections.iter().map(|line| format!("\n  {line}")).collect();
            Err(Error::new(format!("{message} (from {source}){}{rejections}", alternatives(name, &available))))
        };
        if request.excludes {
            if selection.chosen.is_empty() && !available.is_empty() {
                return refuse("", format!("every {framework} component is excluded"));
            }
            return Ok(Vec::new());
        }

        let known = |name: &str| self.components_of(framework).any(|component| component.answers_to(name));
        let mut warnings = Vec::new();
        let mut absent: Vec<&str> = request.names.iter().copied().filter(|name| !known(name)).collect();
        // A misspelling comes first, since it may be why the list holds nothing usable.
        absent.sort_by_key(|name| open_mpi::has_component(framework, name));
        for name in absent {
            let lack = format!("Weft lacks Open MPI's {framework} component \"{name}\"");
            if name.starts_with('^') {
                return refuse("", format!("^ goes once at the start of the {framework} list, and excludes all of it"));
            } else if !open_mpi::has_component(framework, name) {
                return refuse(name, format!("no {framework} component is named \"{name}\""));
            } else if !selection.chosen.iter().any(|choice| choice.asked) {
                return refuse("", format!("{lack}, and the list holds no other"));
            }
            warnings.push(format!("{lack}, and uses the rest of the list (from {source})"));
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use crate::discovery::Catalogue;
    use crate::layers::Given;
    use crate::{Mca, Result};

    fn configured(settings: &[(&str, &str)]) -> Result<Mca> {
        let mut catalogue = Catalogue::built_in()?;
        let ring = "aliases = ['vader']\n[parameters.ring_size]\ntype = 'size'\ndefault = '4K'\nmin = 64\nhelp = ''";
        for (name, priority, rest) in
            [("self", 100, ""), ("shm", 50, ring), ("tcp", 20, "stands_in_for = ['usnic']"), ("ofi", 10, "")]
        {
            catalogue.add_text(&format!("framework = 'btl'\nname = '{name}'\npriority = {priority}\n{rest}"))?;
        }
        let given = settings.iter().map(|(name, text)| Given::new(name, text, format!("--mca {name} {text}")));
        Mca::new(catalogue, given.collect())
    }

    fn chosen(settings: &[(&str, &str)]) -> (String, usize) {
        let mca = configured(settings).unwrap();
        let names: Vec<&str> = mca.select("btl").chosen.iter().map(|choice| &*choice.component.name).collect();
        (names.join(" "), mca.warnings().len())
    }

    #[test]
    fn lists_exclusions_and_priorities_choose() {
        assert_eq!(chosen(&[]), ("self shm tcp ofi".into(), 0));
        assert_eq!(chosen(&[("btl", "ofi, Vader")]), ("self shm ofi".into(), 0));
        assert_eq!(chosen(&[("btl", "^tcp,uct,openib"), ("mtl", "^psm2")]), ("self shm ofi".into(), 0));
        assert_eq!(chosen(&[("btl", "usnic")]), ("self tcp".into(), 0));
        assert_eq!(chosen(&[("btl", "^usnic,vader")]), ("self tcp ofi".into(), 0));
        assert_eq!(chosen(&[("btl", "openib,tcp")]), ("self tcp".into(), 1));
        assert_eq!(chosen(&[("btl_ofi_priority", "60")]), ("self ofi shm tcp".into(), 0));
    }

    #[test]
    fn a_misspelt_component_gets_a_suggestion() {
        let expected = "no btl component is named \"shn\" (from --mca btl ofi,shn)\n  \
                        did you mean \"shm\"? available: self, shm, tcp, ofi";
        assert_eq!(configured(&[("btl", "ofi,shn")]).err().unwrap().to_string(), expected);
    }

    #[test]
    fn unusable_settings_are_errors() {
        for setting in
            [("btl", "openib"), ("btl", "shm,^tcp"), ("btl_shm_ring_size", "big"), ("btl_shm_ring_size", "1")]
        {
            assert!(configured(&[setting]).is_err(), "{setting:?}");
        }
    }

    #[test]
    fn a_later_alias_beats_an_earlier_name() {
        let mca = configured(&[("btl_shm_ring_size", "nonsense"), ("btl_vader_ring_size", "8K")]).unwrap();
        assert_eq!(mca.size("btl_shm_ring_size"), 8192);
        assert!(mca.rank_environment().contains(&("WEFT_MCA_btl_shm_ring_size".into(), "8K".into())));
    }

    #[test]
    fn an_unknown_parameter_warns_once() {
        let mca = configured(&[("btl_shm_ringsize", "1"), ("btl_shm_ringsize", "2")]).unwrap();
        assert!(matches!(mca.warnings(), [only] if only.ends_with("did you mean \"btl_shm_ring_size\"?")));
    }
}
