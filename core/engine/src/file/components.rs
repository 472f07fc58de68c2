//! The `io` components of an instance. Each is opened when a file first needs it, and chosen file by file.

use std::cell::{OnceCell, RefCell};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::rc::Rc;

use weft_plugin_api::io::{IoHost, IoV1};

use crate::{Class, Error, Info, Process, Result};

/// The hint that names a file's component.
pub(super) const HINT: &str = "weft_io";

pub(super) struct Component {
    pub name: &'static str,
    pub module: IoV1,
}

/// What an instance keeps for files.
#[derive(Default)]
pub struct State {
    /// Highest priority first, each with whether the user named it.
    selected: OnceCell<Vec<(&'static str, bool)>>,
    opened: RefCell<Vec<Rc<Component>>>,
}

impl State {
    pub fn open(_: &Process) -> Result<Self> {
        Ok(Self::default())
    }

    /// Files that the program left open go first, since they belong to the components.
    pub fn close(&self, mpi: &Process) -> Result {
        mpi.files.remove_where(|_, _| true);
        self.opened.take();
        Ok(())
    }

    pub(super) fn named(&self, name: &str) -> Result<Rc<Component>> {
        if let Some(known) = self.opened.borrow().iter().find(|component| component.name == name) {
            return Ok(known.clone());
        }
        let mca = weft_mca::process()?;
        let component = mca.component("io", name)?;
        let module = mca.open(component, IoHost::default(), weft_runtime::plugin_panicked)?;
        let opened = Rc::new(Component { name: &component.name, module });
        self.opened.borrow_mut().push(opened.clone());
        Ok(opened)
    }

    /// Among those that the hint names, or else those selected: the first that suits the file, or else the first.
    pub(super) fn choose(&self, path: &Path, one_host: bool, info: Option<&Info>) -> Result<Rc<Component>> {
        let mca = weft_mca::process()?;
        let listed = |choice: &weft_mca::Choice<'static>| (choice.component.name.as_str(), choice.asked);
        let hinted: Vec<_>;
        let candidates = match info.and_then(|info| info.get(HINT)) {
            Some(hint) => {
                mca.component("io", &hint)
                    .map_err(|cause| Error::new(Class::InfoValue, format_args!("{HINT}: {cause}")))?;
                let all = mca.select("io");
                let all = all.chosen.iter().chain(&all.left_out).filter(|choice| choice.component.answers_to(&hint));
                hinted = all.map(|choice| (listed(choice).0, true)).collect();
                &hinted
            }
            None => self.selected.get_or_init(|| mca.select("io").chosen.iter().map(listed).collect()),
        };
        let mut first = None;
        for &(name, asked) in candidates {
            match self.named(name) {
                Ok(found) if found.module.suits(path.as_os_str().as_bytes().into(), one_host) => return Ok(found),
                Ok(found) => first = first.or(Some(found)),
                Err(cause) if asked => return Err(cause),
                Err(cause) => tracing::warn!("{cause}"),
            }
        }
        first
            .ok_or_else(|| Error::new(Class::Io, "no io component is installed and selected: see `weft info --why io`"))
    }
}
