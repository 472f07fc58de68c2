//! Turns an operation on two numbers into a loop over memory, compiled for each width of vector.

/// Left operand, right operand, result, and their length in bytes. See `Reduction::apply` for what it requires.
pub(super) type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

pub(super) unsafe fn keep_left(left: *const u8, _right: *const u8, out: *mut u8, bytes: usize) {
    if left != out {
        // SAFETY: both are valid, and being different they do not overlap.
        unsafe { std::ptr::copy_nonoverlapping(left, out, bytes) }
    }
}

pub(super) unsafe fn keep_right(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { keep_left(right, left, out, bytes) }
}

/// Applies `F` to groups of N numbers while whole ones remain. A group is read before it is written, which lets the
/// compiler use vectors though the result may be an operand.
#[inline(always)]
unsafe fn groups<T: Copy, F: Fn(T, T) -> T, const N: usize>(
    left: *const u8,
    right: *const u8,
    out: *mut u8,
    mut done: usize,
    bytes: usize,
) -> usize {
    const { assert!(size_of::<F>() == 0) };
    // SAFETY: `F` has no bytes, and a value of it was given when the kernel was made.
    let operation: F = unsafe { std::mem::zeroed() };
    while bytes - done >= size_of::<[T; N]>() {
        // SAFETY: the group lies within all three, and any bits are a valid number.
        unsafe {
            let a = left.add(done).cast::<[T; N]>().read_unaligned();
            let mut b = right.add(done).cast::<[T; N]>().read_unaligned();
            for lane in 0..N {
                b[lane] = operation(a[lane], b[lane]);
            }
            out.add(done).cast::<[T; N]>().write_unaligned(b);
        }
        done += size_of::<[T; N]>();
        // Keeps the compiler from vectorising across groups, which it does with gathers and scatters.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::Release);
    }
    done
}

unsafe fn one_by_one<T: Copy, F: Fn(T, T) -> T>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
    // SAFETY: the same contract.
    unsafe { groups::<T, F, 1>(left, right, out, 0, bytes) };
}

macro_rules! by_lines {
    ($(#[$features:meta])* $name:ident) => {
        $(#[$features])*
        unsafe fn $name<T: Copy, F: Fn(T, T) -> T>(left: *const u8, right: *const u8, out: *mut u8, bytes: usize) {
            // SAFETY: the same contract.
            unsafe {
                let done = match const { size_of::<T>() } {
                    1 => groups::<T, F, 64>(left, right, out, 0, bytes),
                    2 => groups::<T, F, 32>(left, right, out, 0, bytes),
                    4 => groups::<T, F, 16>(left, right, out, 0, bytes),
                    _ => groups::<T, F, 8>(left, right, out, 0, bytes),
                };
                groups::<T, F, 1>(left, right, out, done, bytes);
            }
        }
    };
}

by_lines!(baseline);
#[cfg(target_arch = "x86_64")]
by_lines!(
    #[target_feature(enable = "avx2")]
    avx2
);
#[cfg(target_arch = "x86_64")]
by_lines!(
    #[target_feature(enable = "avx512bw,avx512dq,avx512vl")]
    avx512
);

/// A kernel for an operation that captures nothing, on numbers for which any bits are valid.
pub(super) fn scalar<T: Copy, F: Fn(T, T) -> T>(_operation: F) -> Option<Kernel> {
    Some(one_by_one::<T, F>)
}

/// As [`scalar`], with vectors if a number fits their lanes.
#[inline]
pub(super) fn vector<T: Copy, F: Fn(T, T) -> T>(operation: F) -> Option<Kernel> {
    if const { size_of::<T>() > 8 } { scalar(operation) } else { widest_vector(operation) }
}

/// With the widest vectors that the processor has.
#[inline]
pub(super) fn widest_vector<T: Copy, F: Fn(T, T) -> T>(_operation: F) -> Option<Kernel> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vl")
    {
        return Some(avx512::<T, F>);
    } else if is_x86_feature_detected!("avx2") {
        return Some(avx2::<T, F>);
    }
    Some(baseline::<T, F>)
}
