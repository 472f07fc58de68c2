//! Serves the C++ bindings that MPI 3.0 removed. Their libraries pass a C++ function as if it were C's, and right
//! afterwards name an adapter through which it must be called.

use std::cell::Cell;
use std::sync::{Arc, OnceLock};

use crate::callback::function;

/// Takes the two buffers, the count, the datatype and the C++ function.
pub type ReduceAdapter = extern "C-unwind" fn(*const u8, *mut u8, i32, isize, usize);
/// Takes the kind of object, the object, the code and the C++ function.
type ErrorAdapter = extern "C-unwind" fn(i32, *mut i32, &mut i32, usize);
/// Takes the C++ function, the object, the key, the state, the value's form, the value, the copy and the flag.
type CopyAdapter = extern "C-unwind" fn(usize, isize, i32, usize, i32, usize, &mut usize, &mut i32) -> i32;
/// Takes the C++ function, the object, the key, the value's form, the value and the state.
type DeleteAdapter = extern "C-unwind" fn(usize, isize, i32, i32, usize, usize) -> i32;

#[derive(Clone, Copy)]
pub enum Role {
    Reduce,
    Error,
    Copy,
    Delete,
}

/// One callback's way through an adapter, if it is given one.
pub(crate) struct Detour {
    function: usize,
    /// The adapter, and the function to give it.
    route: OnceLock<(usize, usize)>,
}

thread_local! {
    /// For each role, the callback that this thread passed last.
    static LATEST: [Cell<Option<Arc<Detour>>>; 4] = const { [const { Cell::new(None) }; 4] };
}

/// Routes the callback that this thread passed last through `adapter`, with `function` in its place if that is given.
///
/// # Safety
/// The adapter has the role's type.
pub unsafe fn adapt(role: Role, adapter: usize, function: Option<usize>) {
    if let Some(detour) = Detour::withdraw(role) {
        detour.route.get_or_init(|| (adapter, function.unwrap_or(detour.function)));
    }
}

impl Detour {
    pub fn offer(role: Role, function: usize) -> Arc<Self> {
        let detour = Arc::new(Self { function, route: OnceLock::new() });
        // It fails only while the thread ends.
        _ = LATEST.try_with(|latest| latest[role as usize].set(Some(detour.clone())));
        detour
    }

    pub fn withdraw(role: Role) -> Option<Arc<Self>> {
        LATEST.try_with(|latest| latest[role as usize].take()).ok()?
    }

    fn route<Adapter: Copy>(&self) -> Option<(Adapter, usize)> {
        let &(adapter, cxx_function) = self.route.get()?;
        // SAFETY: `adapt` was given an adapter of this detour's role, whose method alone is called.
        Some((unsafe { function(adapter) }?, cxx_function))
    }

    pub fn reduce(&self) -> Option<(ReduceAdapter, usize)> {
        self.route()
    }

    pub fn error(&self) -> Option<(ErrorAdapter, usize)> {
        self.route()
    }

    pub fn copy(&self) -> Option<(CopyAdapter, usize)> {
        self.route()
    }

    pub fn delete(&self) -> Option<(DeleteAdapter, usize)> {
        self.route()
    }
}
