//! Reduction operations.

mod reducer;

use std::cell::Cell;
use std::rc::Rc;

pub use reducer::Reducer;
use weft_datatype::{Basic, Operation, Reduction};
use weft_osc::Fold;

use crate::args::UserFunction;
use crate::{Class, Data, Datatype, Error, Handle, Kind, Object, Process, Result, Table};

pub enum Op {
    /// With the kernel that it needed last, since choosing one takes as long as a short reduction.
    Predefined(Operation, Cell<Option<(Basic, Reduction)>>),
    User {
        function: UserFunction,
        commutes: bool,
    },
}

impl Kind for Op {
    const NOUN: &str = "operation";
    const NULL_NAME: &str = "MPI_OP_NULL";
    const NULL: u32 = 0x20;
    const PREDEFINED: u32 = 0x20;
    const CLASS: Class = Class::Op;
}

impl Object for Op {
    #[inline]
    fn table(mpi: &Process) -> &Table<Self> {
        &mpi.ops
    }
}

impl Op {
    #[inline]
    pub fn operation(&self) -> Option<Operation> {
        match self {
            Self::Predefined(operation, _) => Some(*operation),
            Self::User { .. } => None,
        }
    }

    pub fn user_function(&self) -> Option<&UserFunction> {
        match self {
            Self::Predefined(_, _) => None,
            Self::User { function, .. } => Some(function),
        }
    }

    #[inline]
    pub fn is_commutative(&self) -> bool {
        match self {
            Self::Predefined(operation, _) => !is_one_sided(*operation),
            Self::User { commutes, .. } => *commutes,
        }
    }

    /// The kernel of a predefined operation, on a datatype whose elements all have one predefined type.
    #[inline(always)]
    pub fn reduction(&self, datatype: &Datatype) -> Result<Reduction> {
        self.recall(datatype).map_or_else(|| self.choose_reduction(datatype), |fold| Ok(fold.reduction))
    }

    /// The kernel that it needed last, if that suits the datatype.
    #[inline(always)]
    pub(crate) fn recall(&self, datatype: &Datatype) -> Option<Fold> {
        let &Self::Predefined(operation, ref last) = self else { return None };
        let (basic, reduction) = last.get()?;
        (datatype.map().uniform() == Some(basic)).then_some(Fold { operation, basic, reduction })
    }

    #[inline(never)]
    fn choose_reduction(&self, datatype: &Datatype) -> Result<Reduction> {
        let &Self::Predefined(operation, ref last) = self else {
            fail!(Op, "op was made by MPI_Op_create, but must be predefined")
        };
        let map = datatype.map();
        let kernel = match map.uniform() {
            Some(basic) => Reduction::new(operation, basic),
            None if map.size() == 0 => Reduction::new(Operation::NoOp, Basic::Byte),
            None => None,
        };
        last.set(map.uniform().zip(kernel));
        kernel.ok_or_else(|| undefined(operation, datatype))
    }

    /// Any operation that a collective may use, on packed elements of the datatype.
    #[inline(always)]
    pub fn reducer(&self, datatype: &Rc<Datatype>) -> Result<Reducer> {
        match self {
            Self::User { function, .. } => Ok(Reducer::User(function.clone(), datatype.clone())),
            Self::Predefined(operation, _) if is_one_sided(*operation) => {
                fail!(Op, "{} is only for one-sided communication", operation.name())
            }
            Self::Predefined(_, _) => self.reduction(datatype).map(Reducer::Kernel),
        }
    }
}

#[inline]
fn is_one_sided(operation: Operation) -> bool {
    matches!(operation, Operation::Replace | Operation::NoOp)
}

#[cold]
fn undefined(operation: Operation, datatype: &Datatype) -> Error {
    let elements = datatype.map().uniform().map_or("a datatype that mixes predefined types", |basic| basic.name());
    Error::new(Class::Op, format_args!("{} is not defined on {elements}", operation.name()))
}

/// Gives the predefined handles their objects.
pub(crate) fn define(mpi: &Process) {
    for operation in Operation::ALL {
        mpi.ops.define(Handle::from_raw(operation.handle()), Op::Predefined(operation, Cell::default()).into());
    }
}

pub fn create(mpi: &Process, function: UserFunction, commutes: bool) -> Result<Handle<Op>> {
    mpi.insert(Op::User { function, commutes })
}

pub fn free(mpi: &Process, op: &mut Handle<Op>) -> Result {
    mpi.free(op, "op").map(drop)
}

pub fn reduce_local(_: &Process, input: Data, inout: Data, op: &Op) -> Result {
    let reducer = op.reducer(inout.datatype())?;
    ensure!(input.address() != inout.address() || inout.bytes() == 0, Buffer, "inbuf and inoutbuf are the same buffer");
    reducer.fold_data(op.operation(), &input, &inout);
    Ok(())
}
