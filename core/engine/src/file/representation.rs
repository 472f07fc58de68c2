//! Data representations: `native`, `external32`, and those that the program registers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::ControlFlow;
use std::rc::Rc;

use weft_datatype::{Basic, Class as Kind, Type};
use weft_runtime::unlocked;

use crate::args::{ConversionFunction, ExtentFunction};
use crate::pack::external;
use crate::{Address, Class, Data, Datatype, Error, Handle, Process, Result};

const LONGEST_NAME: usize = 127;

/// Those that were registered. The standard has no call that removes one.
#[derive(Default)]
pub struct Representations(RefCell<Vec<Rc<Registered>>>);

pub(super) struct Registered {
    name: String,
    read: ConversionFunction,
    write: ConversionFunction,
    extent: ExtentFunction,
    widths: RefCell<HashMap<Basic, usize>>,
}

pub(super) enum Representation {
    Native(&'static str),
    External,
    Registered(Rc<Registered>),
}

/// Whole basic elements of the user's data.
#[derive(Clone, Copy, Default)]
pub(super) struct Stretch {
    pub elements: usize,
    /// Packed, as in memory.
    pub native: usize,
    pub in_file: usize,
}

pub fn register_datarep(
    mpi: &Process,
    name: &str,
    read: ConversionFunction,
    write: ConversionFunction,
    extent: ExtentFunction,
) -> Result {
    let register = || {
        ensure!((1..=LONGEST_NAME).contains(&name.len()), Arg, "datarep must have from 1 to {LONGEST_NAME} characters");
        ensure!(
            Representation::named(mpi, name).is_err(),
            DupDatarep,
            "there is already a representation named {name:?}"
        );
        let registered = Registered { name: name.into(), read, write, extent, widths: RefCell::default() };
        mpi.representations.0.borrow_mut().push(registered.into());
        Ok(())
    };
    register().map_err(|error| error.on(mpi.default_file_handling()))
}

fn failed(cause: Error) -> Error {
    Error::new(Class::Conversion, format_args!("a function of the data representation failed: {cause}"))
}

impl Representation {
    pub fn named(mpi: &Process, name: &str) -> Result<Self> {
        if let Some(native) = ["native", "internal"].into_iter().find(|native| native.eq_ignore_ascii_case(name)) {
            return Ok(Self::Native(native));
        } else if name.eq_ignore_ascii_case("external32") {
            return Ok(Self::External);
        }
        let registered = mpi.representations.0.borrow().iter().find(|registered| registered.name == name).cloned();
        let why = "which is none of \"native\", \"internal\" and \"external32\", and was not registered";
        registered
            .map(Self::Registered)
            .ok_or_else(|| Error::argument(Class::UnsupportedDatarep, "datarep", format_args!("{name:?}"), why))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Native(name) => name,
            Self::External => "external32",
            Self::Registered(registered) => &registered.name,
        }
    }

    #[inline]
    pub fn is_native(&self) -> bool {
        matches!(self, Self::Native(_))
    }

    fn width(&self, basic: Basic) -> Result<usize> {
        let registered = match (self, basic.class()) {
            (Self::Native(_), _) => return Ok(basic.size()),
            (Self::External, _) => return Ok(basic.external_size()),
            (_, Kind::Pair(value, index)) => return Ok(self.width(value)? + self.width(index)?),
            (Self::Registered(registered), _) => registered,
        };
        if let Some(&width) = registered.widths.borrow().get(&basic) {
            return Ok(width);
        }
        let width = unlocked(|| (registered.extent)(Handle::from_raw(basic.handle()))).map_err(failed)?;
        ensure!(width > 0, Conversion, "the representation gives {} an extent of {width}", basic.name());
        registered.widths.borrow_mut().insert(basic, width as usize);
        Ok(width as usize)
    }

    /// A datatype as it lies in a file.
    pub fn map(&self, datatype: &Datatype) -> Result<Type> {
        if self.is_native() { Ok(datatype.map().clone()) } else { datatype.represented(&|basic| self.width(basic)) }
    }

    /// The bytes that the data takes in a file.
    #[inline]
    pub fn size(&self, data: &Data) -> Result<usize> {
        if self.is_native() { Ok(data.bytes()) } else { Ok(self.map(data.datatype())?.packed_size(data.count())?) }
    }

    /// What follows `done` and fits in `room` bytes of a file.
    pub fn stretch(&self, data: &Data, done: Stretch, room: usize) -> Result<Stretch> {
        let (mut next, mut outcome) = (Stretch::default(), Ok(()));
        let _ = data.map().signature(done.native..data.bytes(), &mut |basic, count| {
            let Ok(width) = self.width(basic).map_err(|error| outcome = Err(error)) else {
                return ControlFlow::Break(());
            };
            let fitting = count.min((room - next.in_file) / width);
            next.add(Stretch { elements: fitting, native: fitting * basic.size(), in_file: fitting * width });
            if fitting < count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        outcome.map(|()| next)
    }

    /// Converts the stretch `next`, which follows `done`: from the data into `bytes` for a write, and else back.
    pub fn convert(&self, data: &Data, done: Stretch, next: Stretch, bytes: &mut [u8], writes: bool) -> Result {
        let bytes = &mut bytes[..next.in_file];
        let function = match self {
            Self::External => {
                if writes {
                    external::encode(data, done.native, bytes)
                } else {
                    external::decode(bytes, data, done.native)
                }
                return Ok(());
            }
            Self::Registered(registered) if writes => &registered.write,
            Self::Registered(registered) => &registered.read,
            Self::Native(_) => &None,
        };
        if let Some(function) = function {
            let (user, datatype, file) =
                (data.address(), data.datatype().handle(), Address(bytes.as_mut_ptr() as usize));
            return unlocked(|| function(user, datatype, next.elements, file, done.elements as i64)).map_err(failed);
        }
        ensure!(
            next.native == next.in_file,
            Conversion,
            "MPI_CONVERSION_FN_NULL needs the extents that types have in memory"
        );
        if writes {
            data.buffer().pack(done.native, bytes)
        } else {
            data.buffer().unpack(done.native, bytes)
        }
        Ok(())
    }
}

impl Stretch {
    pub fn add(&mut self, next: Self) {
        self.elements += next.elements;
        self.native += next.native;
        self.in_file += next.in_file;
    }
}
