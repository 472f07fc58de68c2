//! The predefined reductions and `external32`, against plain arithmetic on small whole numbers.

use weft_datatype::{Basic, Class, Number, Operation, Reduction, Type};

/// A whole number from -255 to 255, as a big-endian IEEE float of `size` bytes.
fn ieee(value: i32, size: usize) -> Vec<u8> {
    let fraction_bits = [10, 23, 52, 112][size.ilog2() as usize - 1];
    let (magnitude, sign_bit) = (u128::from(value.unsigned_abs()), 8 * size as u32 - 1);
    let bits = magnitude.checked_ilog2().map_or(0, |power| {
        let bias = (1 << (sign_bit - fraction_bits - 1)) - 1;
        ((bias + u128::from(power) - 1) << fraction_bits) + (magnitude << (fraction_bits - power))
    });
    (bits | u128::from(value < 0) << sign_bit).to_be_bytes()[16 - size..].to_vec()
}

/// One packed element. The second number is the imaginary part or the index.
fn element(basic: Basic, (first, second): (i32, i32)) -> Vec<u8> {
    let external = match basic.class() {
        Class::Pair(value, index) => return [element(value, (first, 0)), element(index, (second, 0))].concat(),
        Class::Real(_) => ieee(first, basic.size()),
        Class::Complex(_) => [first, second].map(|part| ieee(part, basic.size() / 2)).concat(),
        _ => i128::from(first).to_be_bytes()[16 - basic.external_size()..].to_vec(),
    };
    let (mut native, mut again) = (vec![0; basic.size()], vec![0; external.len()]);
    basic.read_external32(&external, &mut native);
    basic.to_external32(&native, &mut again);
    assert_eq!(again, external, "{basic:?}");
    native
}

fn expected(operation: Operation, class: Class, a: (i32, i32), b: (i32, i32)) -> Option<(i32, i32)> {
    use {Class::*, Operation::*};
    let first = match (operation, class) {
        (Replace, _) => return Some(a),
        (NoOp, _) => return Some(b),
        (Sum, Complex(_)) => return Some((a.0 + b.0, a.1 + b.1)),
        (Prod, Complex(_)) => return Some((a.0 * b.0 - a.1 * b.1, a.0 * b.1 + a.1 * b.0)),
        (Minloc, Pair(..)) => return Some(a.min(b)),
        (Maxloc, Pair(..)) => return Some(if (-a.0, a.1) < (-b.0, b.1) { a } else { b }),
        (Sum, Integer(_) | Real(_)) => a.0 + b.0,
        (Prod, Integer(_) | Real(_)) => a.0 * b.0,
        (Min, Integer(_) | Real(_)) => a.0.min(b.0),
        (Max, Integer(_) | Real(_)) => a.0.max(b.0),
        (Band, Integer(_) | Byte) => a.0 & b.0,
        (Bor, Integer(_) | Byte) => a.0 | b.0,
        (Bxor, Integer(_) | Byte) => a.0 ^ b.0,
        (Land, Integer(_) | Logical) => (a.0 != 0 && b.0 != 0).into(),
        (Lor, Integer(_) | Logical) => (a.0 != 0 || b.0 != 0).into(),
        (Lxor, Integer(_) | Logical) => ((a.0 != 0) != (b.0 != 0)).into(),
        _ => return None,
    };
    Some((first, 0))
}

#[test]
fn every_operation_is_right_on_every_type_that_allows_it() {
    for (&basic, operation) in Basic::ALL.iter().flat_map(|basic| Operation::ALL.map(|operation| (basic, operation))) {
        let class = basic.class();
        // Zero times a negative float is a negative zero, which the model lacks.
        let values: [i32; 5] = match class {
            Class::Real(_) | Class::Complex(_) | Class::Pair(..) => [-7, -2, 1, 3, 5],
            Class::Integer(Number::Signed) => [-7, -2, 0, 3, 5],
            _ => [0, 1, 2, 6, 11],
        };
        let operands = |step: usize| (0..131).map(move |at| (values[at / step % 5], values[at / (step + 2) % 5]));
        let results: Option<Vec<_>> =
            operands(1).zip(operands(5)).map(|(a, b)| expected(operation, class, a, b)).collect();
        let reduction = Reduction::new(operation, basic);
        assert_eq!(reduction.is_some(), results.is_some(), "{operation:?} on {basic:?}");
        let Some((reduction, results)) = reduction.zip(results) else { continue };
        // The leading byte puts every element off its alignment.
        let packed =
            |numbers: Vec<_>| [vec![0], numbers.into_iter().flat_map(|n| element(basic, n)).collect()].concat();
        let (left, mut right, results) =
            (packed(operands(1).collect()), packed(operands(5).collect()), packed(results));
        let mut out = vec![0; left.len()];
        reduction.combine(&left[1..], &right[1..], &mut out[1..]);
        reduction.fold(&left[1..], &mut right[1..]);
        assert!(out == results && right == results, "{operation:?} on {basic:?}");
    }
}

#[test]
fn padded_pairs_reduce_in_place_as_packed_ones_do_and_keep_their_padding() {
    for basic in [Basic::ShortInt, Basic::LongInt, Basic::DoubleInt, Basic::LongDoubleInt] {
        let (map, count) = (Type::basic(basic), 300);
        let operand = |step: i32| {
            let mut elements: Vec<_> =
                (0..count as i32).map(|n| element(basic, (n / step % 3 - 1, n % step))).collect();
            // As a float, this is no number.
            elements.iter_mut().step_by(step as usize + 6).for_each(|element| element.fill(0xff));
            elements.concat()
        };
        // The leading byte puts every element off its alignment.
        let laid_out = |packed: &[u8], padding: u8| {
            let mut memory = vec![padding; 1 + map.span(count).unwrap().len()];
            // SAFETY: the memory spans the elements.
            unsafe { map.buffer(memory[1..].as_mut_ptr(), count) }.unpack(0, packed);
            memory
        };
        for operation in [Operation::Minloc, Operation::Maxloc] {
            let (left, mut right) = (operand(5), operand(7));
            let (input, mut inout) = (laid_out(&left, 0xaa), laid_out(&right, 0x55));
            // SAFETY: both span the elements.
            unsafe { operation.on_padded(basic).unwrap()(input[1..].as_ptr(), inout[1..].as_mut_ptr(), count) };
            Reduction::new(operation, basic).unwrap().fold(&left, &mut right);
            assert!(inout == laid_out(&right, 0x55), "{operation:?} on {basic:?}");
        }
    }
}

#[test]
fn external32_holds_the_machines_own_numbers_big_endian() {
    assert_eq!(element(Basic::Double, (-7, 0)), (-7f64).to_ne_bytes());
    assert_eq!(element(Basic::Long, (-7, 0)), (-7i64).to_ne_bytes());
    assert_eq!(element(Basic::UnsignedLong, (-1, 0)), u64::from(u32::MAX).to_ne_bytes());
}
