//! The calls whose arguments do not convert one by one: spawning, and those that MPI 3.0 removed.
#![allow(clippy::too_many_arguments, reason = "they are MPI's")]

use crate::generated;
use crate::generated::c::*;
use crate::handles::{Handles, answer, store_handle};
use crate::special::{buffer, error_codes, is_no_arguments};
use crate::strings::{Text, Texts};
use crate::{Ierror, finish};

type Integer<'a> = &'a i32;

/// A list that ends at a blank string. Its strings have `len` characters and are `step` strings apart.
unsafe fn arguments(first: usize, len: usize, step: usize) -> Texts {
    let all = (0..).map(|at| Text::trimmed(first + at * step * len, len));
    all.take_while(|text| !text.is_empty()).collect()
}

/// Only the root's commands and arguments may be read.
unsafe fn is_root(root: i32, comm: isize) -> bool {
    answer(|out| PMPI_Comm_rank(comm, out)) == root
}

pub unsafe fn comm_spawn(
    command: usize,
    argv: usize,
    maxprocs: usize,
    info: usize,
    root: usize,
    comm: usize,
    intercomm: usize,
    codes: usize,
    ierror: Ierror<'_>,
    command_len: usize,
    argv_len: usize,
) {
    let [maxprocs, info, root, comm] = [maxprocs, info, root, comm].map(|address| *(address as *const i32));
    let (info, comm, mut new) = (PMPI_Info_f2c(info), PMPI_Comm_f2c(comm), 0);
    let mut command = Text::trimmed(command, command_len);
    let given = is_root(root, comm) && !is_no_arguments(argv);
    let mut argv = if given { arguments(argv, argv_len, 1) } else { Texts::default() };
    let (out, codes) = (&raw mut new as usize, error_codes(codes));
    finish(ierror, PMPI_Comm_spawn(command.address(), argv.address(), maxprocs, info, root, comm, out, codes));
    store_handle(intercomm, new, PMPI_Comm_c2f);
}

pub unsafe fn comm_spawn_multiple(
    count: usize,
    commands: usize,
    argvs: usize,
    maxprocs: usize,
    infos: usize,
    root: usize,
    comm: usize,
    intercomm: usize,
    codes: usize,
    ierror: Ierror<'_>,
    command_len: usize,
    argv_len: usize,
) {
    let [count, root, comm] = [count, root, comm].map(|address| *(address as *const i32));
    let (comm, mut new) = (PMPI_Comm_f2c(comm), 0);
    let known = if is_root(root, comm) { count.max(0) as usize } else { 0 };
    let mut commands: Texts = (0..known).map(|at| Text::trimmed(commands + at * command_len, command_len)).collect();
    let list =
        |at| if is_no_arguments(argvs) { Texts::default() } else { arguments(argvs + at * argv_len, argv_len, known) };
    let mut lists: Vec<Texts> = (0..known).map(list).collect();
    let addresses: Vec<usize> = lists.iter_mut().map(Texts::address).collect();
    let mut infos = Handles::new(infos, || known as i64, Some(PMPI_Info_f2c));
    let (commands, argvs, out) = (commands.address(), addresses.as_ptr() as usize, &raw mut new as usize);
    let code = PMPI_Comm_spawn_multiple(
        count,
        commands,
        argvs,
        maxprocs,
        infos.address(),
        root,
        comm,
        out,
        error_codes(codes),
    );
    finish(ierror, code);
    store_handle(intercomm, new, PMPI_Comm_c2f);
}

// In the removed calls, addresses and extents are default integers.

unsafe fn widened(count: Integer<'_>, values: usize) -> Vec<isize> {
    (0..(*count).max(0) as usize).map(|at| *(values as *const i32).add(at) as isize).collect()
}

fn address_of<T>(value: &T) -> usize {
    std::ptr::from_ref(value) as usize
}

/// Differences of such addresses are still right.
pub unsafe fn address(location: usize, address: &mut i32, ierror: Ierror<'_>) {
    *address = buffer(location) as i32;
    finish(ierror, 0);
}

/// Stores `pick(lower bound, extent)`.
pub unsafe fn bound(datatype: Integer<'_>, out: &mut i32, ierror: Ierror<'_>, pick: fn(isize, isize) -> isize) {
    let (mut lower, mut extent) = (0, 0);
    finish(ierror, PMPI_Type_get_extent(PMPI_Type_f2c(*datatype), &raw mut lower as usize, &raw mut extent as usize));
    *out = pick(lower, extent) as i32;
}

pub unsafe fn type_hvector(
    count: usize,
    length: usize,
    stride: Integer<'_>,
    old: usize,
    new: usize,
    ierror: Ierror<'_>,
) {
    generated::type_create_hvector(count, length, address_of(&(*stride as isize)), old, new, ierror);
}

/// `newer` is the call that takes the same with addresses for displacements.
pub unsafe fn with_displacements(
    newer: unsafe fn(usize, usize, usize, usize, usize, Ierror<'_>),
    count: Integer<'_>,
    [lengths, displacements, old, new]: [usize; 4],
    ierror: Ierror<'_>,
) {
    newer(address_of(count), lengths, widened(count, displacements).as_ptr() as usize, old, new, ierror);
}
