//! Error handlers: which one an error goes to, and what it does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use weft_runtime::unlocked;

use super::{Class, ErrorCode};
use crate::{Comm, Error, File, Handle, Kind, Object, Process, Result, Session, Table, Window, diagnosis};

/// Takes the object's raw handle, the code, and the call with the cause.
pub type ErrorCallback = Rc<dyn Fn(u32, ErrorCode, &str)>;

/// The kinds of object that have a handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Comm,
    Window,
    File,
    Session,
}

/// The object that a call is about.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    None,
    Comm(Handle<Comm>),
    Window(Handle<Window>),
    File(Handle<File>),
    Session(Handle<Session>),
    /// The call makes an object, and names the handler for it.
    Errhandler(Handle<Errhandler>),
}

enum Action {
    EndJob,
    Return,
    Call(Scope, ErrorCallback),
}

pub struct Errhandler {
    action: Action,
    handle: Cell<Handle<Errhandler>>,
    /// How many copies of the handle the user has yet to free.
    copies: Cell<usize>,
}

impl Errhandler {
    pub const FATAL: Handle<Self> = Handle::from_raw(0x141);
    pub const ABORT: Handle<Self> = Handle::from_raw(0x142);
    pub const RETURN: Handle<Self> = Handle::from_raw(0x143);

    /// Returns too. MPICH's C++ library knows its own handler by this handle, and then throws.
    const THROW: Handle<Self> = Handle::from_raw(0x144);

    fn new(action: Action) -> Rc<Self> {
        Rc::new(Self { action, handle: Cell::default(), copies: Cell::new(0) })
    }

    pub fn predefined(mpi: &Process, handle: Handle<Self>) -> Rc<Self> {
        mpi.errhandlers.get(handle).expect("predefined handlers cannot be freed")
    }

    /// The handler that a constructor was given. A null one means the initial handler.
    pub(crate) fn chosen(mpi: &Process, given: Option<&Self>, scope: Scope) -> Result<Rc<Self>> {
        let handle = given.map_or_else(crate::environment::initial_handler, |given| given.handle.get());
        let handler = mpi.get(handle, "errhandler")?;
        handler.check_scope(scope).map(|()| handler)
    }

    fn check_scope(&self, scope: Scope) -> Result {
        match self.action {
            Action::Call(made_for, _) if made_for != scope => {
                fail!(Errhandler, "errhandler was made for objects of type {made_for:?}, not {scope:?}")
            }
            _ => Ok(()),
        }
    }

    fn hand_out(self: Rc<Self>, mpi: &Process) -> Result<Handle<Self>> {
        if self.handle.get().is_null() {
            mpi.insert::<Self>(self.clone())?;
        }
        self.copies.set(self.copies.get() + 1);
        Ok(self.handle.get())
    }

    fn run(&self, mpi: &Process, object: Option<u32>, call: &str, error: &Error) {
        match &self.action {
            Action::EndJob => mpi.abort(error.code().0, &diagnosis::explain(mpi, call, error)),
            Action::Return => {}
            Action::Call(scope, callback) => {
                let object = object.unwrap_or(match scope {
                    Scope::Comm => Comm::NULL,
                    Scope::Window => Window::NULL,
                    Scope::File => File::NULL,
                    Scope::Session => Session::NULL,
                });
                unlocked(|| callback(object, error.code(), &format!("{call}: {error}")));
            }
        }
    }
}

impl Kind for Errhandler {
    const NOUN: &str = "error handler";
    const NULL_NAME: &str = "MPI_ERRHANDLER_NULL";
    const NULL: u32 = 0x140;
    const CLASS: Class = Class::Errhandler;
    const NEEDS_INIT: bool = false;
}

impl Object for Errhandler {
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.errhandlers
    }

    fn adopt(&self, handle: Handle<Self>) {
        self.handle.set(handle);
    }
}

pub(crate) fn define(mpi: &Process) {
    mpi.errhandlers.define(Errhandler::FATAL, Errhandler::new(Action::EndJob));
    mpi.errhandlers.define(Errhandler::ABORT, Errhandler::new(Action::EndJob));
    mpi.errhandlers.define(Errhandler::RETURN, Errhandler::new(Action::Return));
    mpi.errhandlers.define(Errhandler::THROW, Errhandler::new(Action::Return));
}

/// An object's handler. Requests share it, so it serves their errors even after the object is freed.
pub struct Handling {
    scope: Scope,
    object: Cell<Option<u32>>,
    handler: RefCell<Rc<Errhandler>>,
    was_set: Cell<bool>,
    duties: Cell<usize>,
}

/// Keeps a handler on duty for an operation that goes on by itself, whether or not its request is freed.
pub(crate) struct Duty(Rc<Handling>);

impl Duty {
    pub fn begin(handling: &Rc<Handling>) -> Self {
        handling.duties.update(|duties| duties + 1);
        Self(handling.clone())
    }

    pub fn end<T>(self, result: Result<T>) -> Result<T> {
        result.map_err(|error| error.on(&self.0))
    }
}

impl Drop for Duty {
    fn drop(&mut self) {
        self.0.duties.update(|duties| duties - 1);
    }
}

impl Handling {
    pub fn new(scope: Scope, handler: Rc<Errhandler>) -> Rc<Self> {
        let handler = RefCell::new(handler);
        Rc::new(Self { scope, object: Cell::new(None), handler, was_set: Cell::new(false), duties: Cell::new(0) })
    }

    /// Whether an operation that began a [`Duty`] on the object is still under way.
    pub(crate) fn is_on_duty(&self) -> bool {
        self.duties.get() > 0
    }

    /// Says which handle the callback is to get.
    pub fn adopt(&self, object: u32) {
        self.object.set(Some(object));
    }

    pub fn handler(&self) -> Rc<Errhandler> {
        self.handler.borrow().clone()
    }

    pub fn set(&self, handler: &Rc<Errhandler>) -> Result {
        handler.check_scope(self.scope)?;
        self.handler.replace(handler.clone());
        self.was_set.set(true);
        Ok(())
    }

    /// A handle that the user must free.
    pub fn get(&self, mpi: &Process) -> Result<Handle<Errhandler>> {
        self.handler().hand_out(mpi)
    }

    pub fn call(&self, mpi: &Process, code: ErrorCode) -> Result {
        let text = super::string(mpi, code).unwrap_or_else(|_| format!("error code {}", code.0));
        self.run(mpi, "a call of the error handler", &Error::with_code(code, text));
        Ok(())
    }

    fn run(&self, mpi: &Process, call: &str, error: &Error) {
        self.handler().run(mpi, self.object.get(), call, error);
    }
}

/// An object that has an error handler.
pub trait Handled: Object {
    fn handling(&self) -> &Rc<Handling>;
}

impl Process {
    /// Gives the error to its handler, and returns the code if that returns.
    #[cold]
    #[inline(never)]
    pub fn raise(&self, error: Error, call: &str, subject: Subject) -> ErrorCode {
        self.codes.note(error.code(), format!("{call}: {error}"));
        crate::tool::announce(self, crate::tool::Event::ErrorRaised, &[error.code().0.into()]);
        let handling = error.handling().cloned().or_else(|| match subject {
            Subject::None | Subject::Errhandler(_) => None,
            Subject::Comm(handle) => self.handling_of(handle),
            Subject::Window(handle) => self.handling_of(handle),
            Subject::Session(handle) => self.handling_of(handle),
            Subject::File(handle) => self.handling_of(handle).or_else(|| Some(self.default_file_handling().clone())),
        });
        if let Subject::Errhandler(handle) = subject
            && error.handling().is_none()
            && let Some(handler) = self.errhandlers.get(handle)
        {
            handler.run(self, None, call, &error);
        } else if let Some(handling) = handling.or_else(|| self.fallback_handling()) {
            handling.run(self, call, &error);
        } else {
            Errhandler::predefined(self, crate::environment::initial_handler()).run(self, None, call, &error);
        }
        error.code()
    }

    fn handling_of<T: Handled>(&self, handle: Handle<T>) -> Option<Rc<Handling>> {
        T::table(self).get(handle).map(|object| object.handling().clone())
    }

    /// Since MPI 4.0 an error that concerns no object goes to `MPI_COMM_SELF`. Older programs expect it on
    /// `MPI_COMM_WORLD`, which therefore gets it while the program has set no handler on the former.
    fn fallback_handling(&self) -> Option<Rc<Handling>> {
        self.handling_of(Comm::SELF).filter(|own| own.was_set.get()).or_else(|| self.handling_of(Comm::WORLD))
    }
}

pub fn create_handler(mpi: &Process, scope: Scope, callback: ErrorCallback) -> Result<Handle<Errhandler>> {
    Errhandler::new(Action::Call(scope, callback)).hand_out(mpi)
}

pub fn set_handler<T: Handled>(_: &Process, object: &Rc<T>, handler: &Rc<Errhandler>) -> Result {
    object.handling().set(handler)
}

pub fn get_handler<T: Handled>(mpi: &Process, object: &Rc<T>) -> Result<Handle<Errhandler>> {
    object.handling().get(mpi)
}

pub fn call_handler<T: Handled>(mpi: &Process, object: &Rc<T>, code: ErrorCode) -> Result {
    object.handling().call(mpi, code)
}

pub fn free_handler(mpi: &Process, handle: &mut Handle<Errhandler>) -> Result {
    let handler = mpi.get(*handle, "errhandler")?;
    if !std::mem::take(handle).is_predefined() && handler.copies.replace(handler.copies.get() - 1) == 1 {
        mpi.errhandlers.remove(handler.handle.take());
    }
    Ok(())
}

/// `MPI_FILE_NULL` has a handler too.
pub fn file_handling(mpi: &Process, file: Handle<File>) -> Result<Rc<Handling>> {
    Ok(mpi.get_optional(file, "file")?.map_or_else(|| mpi.default_file_handling().clone(), |it| it.handling().clone()))
}
