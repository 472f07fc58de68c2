//! Runs the source of a window's control words under `loom`, which tries every interleaving and every stale read.
#![allow(dead_code, reason = "the models use only part of the module")]

#[path = "../src/control.rs"]
mod control;

mod platform {
    pub use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
    pub use loom::thread::{yield_now, yield_now as spin_loop};
}

mod wire {
    pub use weft_osc::LockKind;
}

use std::rc::Rc;

use control::Control;
use loom::cell::Cell;
use wire::LockKind;

/// Has two ranks act on one cell of a window, and gives its last value to `check`.
fn model(act: fn(&Control, &Cell<u32>, u32), check: fn(u32)) {
    loom::model(move || {
        let window = Rc::new((Control::default(), Cell::new(0)));
        let other = window.clone();
        let thread = loom::thread::spawn(move || act(&other.0, &other.1, 1));
        act(&window.0, &window.1, 0);
        thread.join().unwrap();
        check(window.1.get());
    });
}

#[test]
fn accumulates_lose_no_update() {
    model(|control, cell, _| control.atomically(|| cell.set(cell.get() + 1)), |sum| assert_eq!(sum, 2));
}

#[test]
fn an_exclusive_lock_keeps_a_reader_out() {
    let act = |control: &Control, cell: &Cell<u32>, rank| {
        let kind = [LockKind::Exclusive, LockKind::Shared][rank as usize];
        while !control.try_lock_or_wait(kind, rank) {
            loom::thread::yield_now();
        }
        if kind == LockKind::Exclusive {
            cell.set(7)
        } else {
            assert!(matches!(cell.get(), 0 | 7))
        }
        control.unlock(kind);
    };
    model(act, |value| assert_eq!(value, 7));
}

#[test]
fn what_was_put_before_a_barrier_is_there_after_it() {
    let act = |control: &Control, cell: &Cell<u32>, rank| {
        if rank == 1 {
            cell.set(1);
            return control.arrive(0, 1);
        }
        while control.arrivals(0) != 1 {
            loom::thread::yield_now();
        }
        cell.set(cell.get() + 1);
    };
    model(act, |value| assert_eq!(value, 2));
}

#[test]
fn shared_holders_keep_out_only_an_exclusive_one() {
    use LockKind::{Exclusive, Shared};
    loom::model(|| {
        let control = Control::default();
        assert!(control.try_lock(Shared) && control.try_lock(Shared));
        assert!(!control.try_lock_or_wait(Exclusive, 67));
        assert_eq!((control.unlock(Shared), control.unlock(Shared)), (0, control::waiter_bit(3)));
        assert!(control.try_lock(Exclusive));
        assert!(!control.try_lock(Shared) && !control.try_lock(Exclusive));
        assert_eq!(control.unlock(Exclusive), 0);
        assert!(control.try_lock(Shared));
    });
}
