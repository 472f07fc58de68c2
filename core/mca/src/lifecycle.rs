//! Opens frameworks in the order of their dependencies, and closes them in reverse.

use std::any::Any;
use std::rc::Rc;

use crate::{Error, Result};

/// What an open framework is. Its users hold it by `Rc`, and closing consumes it, so it cannot close under them.
pub trait Module: Any {
    fn close(self) -> Result<()>;
}

type Opener<'a> = Box<dyn FnOnce(&Frameworks) -> Result<Opened> + 'a>;

struct Step<'a> {
    name: &'static str,
    needs: &'a [&'static str],
    open: Opener<'a>,
}

/// The frameworks to open, in any order.
#[derive(Default)]
pub struct Plan<'a> {
    steps: Vec<Step<'a>>,
}

impl<'a> Plan<'a> {
    /// `open` runs after all of `needs` have opened, and finds them with [`Frameworks::get`].
    pub fn framework<M: Module>(
        mut self,
        name: &'static str,
        needs: &'a [&'static str],
        open: impl FnOnce(&Frameworks) -> Result<M> + 'a,
    ) -> Self {
        let open = move |opened: &Frameworks| Ok(Opened { name, module: Rc::new(open(opened)?), close: close::<M> });
        self.steps.push(Step { name, needs, open: Box::new(open) });
        self
    }

    /// If one fails, closes those that had opened.
    pub fn open(mut self) -> Result<Frameworks> {
        let mut frameworks = Frameworks { opened: Vec::new() };
        while !self.steps.is_empty() {
            match self.open_next(&frameworks) {
                Ok(opened) => frameworks.opened.push(opened),
                Err(cause) => return Err(combine([cause].into_iter().chain(frameworks.close().err()))),
            }
        }
        Ok(frameworks)
    }

    fn open_next(&mut self, frameworks: &Frameworks) -> Result<Opened> {
        let is_open = |name: &&str| frameworks.opened.iter().any(|opened| opened.name == *name);
        let Some(ready) = self.steps.iter().position(|step| step.needs.iter().all(is_open)) else {
            let names: Vec<&str> = self.steps.iter().map(|step| step.name).collect();
            return Err(Error::new(format!("{} need each other, or a framework that is missing", names.join(", "))));
        };
        (self.steps.remove(ready).open)(frameworks)
    }
}

struct Opened {
    name: &'static str,
    module: Rc<dyn Any>,
    close: fn(Rc<dyn Any>) -> Result<()>,
}

fn close<M: Module>(module: Rc<dyn Any>) -> Result<()> {
    let owned = module.downcast::<M>().ok().and_then(Rc::into_inner);
    owned.ok_or_else(|| Error::new("it is still in use"))?.close()
}

fn combine(errors: impl IntoIterator<Item = Error>) -> Error {
    Error::new(errors.into_iter().map(|error| error.to_string()).collect::<Vec<_>>().join("\n  "))
}

/// Owns the open frameworks. Dropping it closes them too, and loses the errors.
pub struct Frameworks {
    opened: Vec<Opened>,
}

impl Frameworks {
    /// The open framework of type `M`.
    ///
    /// # Panics
    /// If there is none: the caller has not declared that it needs it.
    pub fn get<M: Module>(&self) -> Rc<M> {
        let found = self.opened.iter().find_map(|opened| opened.module.clone().downcast().ok());
        found.unwrap_or_else(|| panic!("{} is not open", std::any::type_name::<M>()))
    }

    /// Closes all, whatever fails, and reports every failure. One that is still in use stays open.
    pub fn close(mut self) -> Result<()> {
        let errors = self.close_all();
        if errors.is_empty() { Ok(()) } else { Err(combine(errors)) }
    }

    fn close_all(&mut self) -> Vec<Error> {
        let close = |Opened { name, module, close }| {
            close(module).err().map(|cause| Error::new(format!("cannot close the {name} framework: {cause}")))
        };
        self.opened.drain(..).rev().filter_map(close).collect()
    }
}

impl Drop for Frameworks {
    fn drop(&mut self) {
        self.close_all();
    }
}
