//! Random types against a naive model: the list of every element's place.

use std::ops::ControlFlow;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use weft_datatype::{Basic, Block, Class, Distribution, Error, MAX_DEPTH, Order, Slice, Spread, Type};

#[derive(Clone, Debug)]
struct Model {
    real: Type,
    map: Vec<(isize, Basic)>,
    /// Absent for a type with neither data nor markers.
    bounds: Option<(isize, isize)>,
    marked: bool,
}

impl Model {
    fn basic(basic: Basic) -> Model {
        let map = match basic.class() {
            Class::Pair(value, index) => vec![(0, value), (value.size().max(4) as isize, index)],
            _ => vec![(0, basic)],
        };
        let real = Type::basic(basic);
        Model { bounds: Some((0, real.extent())), real, map, marked: false }
    }

    fn extent(&self) -> isize {
        self.bounds.map_or(0, |(lb, ub)| ub - lb)
    }

    fn of(real: Type, blocks: &[(Block, &Model)]) -> Model {
        let copies = blocks.iter().flat_map(|&(block, old)| {
            (0..block.length as isize).map(move |number| (block.displacement + number * old.extent(), old))
        });
        let copies: Vec<_> = copies.collect();
        let map: Vec<_> = copies
            .iter()
            .flat_map(|(shift, old)| old.map.iter().map(move |&(at, basic)| (at + shift, basic)))
            .collect();
        let marked = copies.iter().any(|(_, old)| old.marked);
        let counted = copies.iter().filter(|(_, old)| old.marked == marked);
        let bounds = counted.filter_map(|(shift, old)| old.bounds.map(|(lb, ub)| (lb + shift, ub + shift)));
        let alignment = map.iter().map(|(_, basic)| basic.alignment()).max().unwrap_or(1);
        let bounds = bounds
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
            .map(|(lb, ub)| (lb, if marked { ub } else { lb + ub.abs_diff(lb).next_multiple_of(alignment) as isize }));
        Model { real, map, bounds, marked }
    }

    fn indexed(&self, real: Type, blocks: impl IntoIterator<Item = Block>) -> Model {
        Model::of(real, &blocks.into_iter().map(|block| (block, self)).collect::<Vec<_>>())
    }

    /// The displacement of each packed byte.
    fn places(&self, count: usize) -> Vec<isize> {
        let one = || self.map.iter().flat_map(|&(at, basic)| at..at + basic.size() as isize);
        (0..count as isize).flat_map(|number| one().map(move |at| at + number * self.extent())).collect()
    }
}

fn block() -> impl Strategy<Value = Block> {
    (-40..200isize, prop_oneof![9 => 0..4usize, 1 => 0..90usize])
        .prop_map(|(displacement, length)| Block { displacement, length })
}

fn model() -> impl Strategy<Value = Model> {
    use Basic::*;
    let basics = prop::sample::select(&[Byte, Short, Int, Double, ShortInt, DoubleInt, LongDouble][..]);
    basics.prop_map(Model::basic).prop_recursive(4, 12, 3, |old| {
        let vector = (old.clone(), 0..20usize, 0..5usize, -6..40isize, any::<bool>());
        let any = prop_oneof![
            vector.prop_map(|(old, count, length, stride, in_bytes)| {
                let stride = if in_bytes { stride } else { stride * old.extent() };
                let blocks = (0..count as isize).map(|number| Block { displacement: number * stride, length });
                old.indexed(old.real.hvector(count, length, stride).unwrap(), blocks)
            }),
            (old.clone(), prop::collection::vec(block(), 0..24), prop::option::of(1..4usize)).prop_map(
                |(old, mut blocks, length)| {
                    blocks.iter_mut().for_each(|block| block.length = length.unwrap_or(block.length));
                    old.indexed(old.real.hindexed(&blocks[..]).unwrap(), blocks)
                }
            ),
            prop::collection::vec((block(), old.clone()), 0..4).prop_map(|fields| {
                let real =
                    Type::structure(fields.iter().map(|(block, old)| (*block, old.real.clone())).collect::<Vec<_>>());
                Model::of(real.unwrap(), &fields.iter().map(|(block, old)| (*block, old)).collect::<Vec<_>>())
            }),
            (old, -9..9isize, -20..140isize).prop_map(|(old, lb, extent)| {
                Model {
                    real: old.real.resized(lb, extent).unwrap(),
                    bounds: Some((lb, lb + extent)),
                    marked: true,
                    ..old
                }
            }),
        ];
        any.prop_map(|model| if model.map.len() > 400 { Model::basic(Int) } else { model })
    })
}

fn places_by_runs(real: &Type, position: usize, len: usize) -> Vec<isize> {
    let mut places = Vec::new();
    real.for_each_run(position, len, |run| {
        let starts = (0..run.count as i64).map(|number| (run.offset + number * run.stride) as isize);
        places.extend(starts.flat_map(|start| start..start + run.len as isize));
    });
    places
}

proptest! {
    #![proptest_config(Config { cases: 600, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn bounds_and_contiguity_follow_the_type_map(model in model()) {
        let (real, places) = (&model.real, model.places(1));
        prop_assert_eq!((real.size(), real.lb(), real.extent()), (places.len(), model.bounds.map_or(0, |b| b.0), model.extent()));
        for count in 0..3 {
            let places = model.places(count);
            let span = places.iter().min().map_or(0, |low| *low)..places.iter().max().map_or(0, |high| high + 1);
            prop_assert_eq!(real.span(count).unwrap(), span);
            prop_assert_eq!(real.is_contiguous(count), places.windows(2).all(|pair| pair[1] == pair[0] + 1));
            prop_assert_eq!(real.is_ascending(count), places.is_sorted_by(|a, b| a < b));
        }
    }

    #[test]
    fn any_range_moves_exactly_its_bytes(model in model(), count in 1..30usize, cuts in any::<[prop::sample::Index; 2]>()) {
        let places = model.places(count);
        let mut cuts = cuts.map(|cut| cut.index(places.len() + 1));
        cuts.sort_unstable();
        let span = model.real.span(count).unwrap();
        prop_assume!(span.len() < 1 << 18);
        let index = |at: isize| (at - span.start) as usize;
        for range in [0..cuts[0], cuts[0]..cuts[1], cuts[1]..places.len()] {
            let places = &places[range.clone()];
            prop_assert_eq!(&places_by_runs(&model.real, range.start, range.len()), places);

            let mut memory: Vec<u8> = (0..span.len()).map(|at| (at % 251) as u8).collect();
            let mut expected = memory.clone();
            // SAFETY: the memory covers the span, and outlives the buffer.
            let buffer = unsafe { model.real.buffer(memory.as_mut_ptr().wrapping_offset(-span.start), count) };
            let mut packed = vec![255; places.len() + 64];
            buffer.pack(range.start, &mut packed[..places.len()]);
            prop_assert!(places.iter().map(|&at| expected[index(at)]).chain([255; 64]).eq(packed.iter().copied()));

            // Bytes that share a place get one value, so the order of the stores does not matter.
            let fresh: Vec<u8> = places.iter().map(|&at| !expected[index(at)]).collect();
            buffer.unpack(range.start, &fresh);
            places.iter().zip(fresh).for_each(|(&at, byte)| expected[index(at)] = byte);
            prop_assert!(memory == expected);
        }
    }

    #[test]
    fn elements_are_counted_and_listed_in_order(model in model(), cut in any::<prop::sample::Index>()) {
        let basics: Vec<Basic> = model.map.iter().chain(&model.map).map(|element| element.1).collect();
        let first = cut.index(basics.len() + 1);
        let bytes = basics[..first].iter().map(|basic| basic.size()).sum();
        prop_assert_eq!((model.real.elements_in(bytes), model.real.bytes_of_elements(first)), (Some(first), bytes));
        if basics.get(first).is_some_and(|next| next.size() > 1) {
            prop_assert_eq!(model.real.elements_in(bytes + 1), None);
        }
        let mut listed = Vec::new();
        let _ = model.real.signature(bytes..2 * model.real.size(), &mut |basic, count| {
            listed.extend(std::iter::repeat_n(basic, count));
            ControlFlow::Continue(())
        });
        prop_assert_eq!(listed, &basics[first..]);
    }

    #[test]
    fn a_description_gives_the_same_type_and_a_cut_one_is_refused(model in model(), cut in any::<prop::sample::Index>()) {
        let mut bytes = Vec::new();
        model.real.encode(&mut bytes);
        let (copy, rest) = Type::decode(&bytes).unwrap();
        prop_assert_eq!((copy.lb(), copy.uniform(), rest.len()), (model.real.lb(), model.real.uniform(), 0));
        prop_assert_eq!(places_by_runs(&copy, 0, 2 * copy.size()), model.places(2));
        let cut = cut.index(bytes.len());
        prop_assert_eq!(Type::decode(&bytes[..cut]).err(), Some(Error::Malformed));
    }

    #[test]
    fn a_distributed_array_gives_each_cell_to_its_owner(
        dimensions in prop::collection::vec((1..9usize, 1..4usize, prop::option::of(1..4usize)), 1..4),
    ) {
        let spreads: Vec<_> = dimensions.iter().map(|&(size, processes, cycle)| {
            Spread { size, processes, distribution: cycle.map_or(Distribution::Block(None), |n| Distribution::Cyclic(Some(n))) }
        }).collect();
        let (cells, ranks): (usize, usize) = (spreads.iter().map(|s| s.size).product(), spreads.iter().map(|s| s.processes).product());
        let owner = |cell: isize| {
            let (mut rest, mut owner, mut later) = (cell as usize, 0, 1);
            for &(size, processes, cycle) in dimensions.iter().rev() {
                owner += later * (rest % size / cycle.unwrap_or(size.div_ceil(processes)) % processes);
                (rest, later) = (rest / size, later * processes);
            }
            owner
        };
        for rank in 0..ranks {
            let share = Type::BYTE.darray(ranks, rank, &spreads, Order::C).unwrap();
            prop_assert_eq!((share.lb(), share.extent()), (0, cells as isize));
            let expected: Vec<_> = (0..cells as isize).filter(|&cell| owner(cell) == rank).collect();
            prop_assert_eq!(places_by_runs(&share, 0, share.size()), expected);
        }
    }
}

#[test]
fn blocks_of_every_length_move_at_every_kind_of_stride() {
    let mut memory: Vec<u8> = (0..40_000).map(|at| (at % 251) as u8).collect();
    for (length, gap) in (1..140).chain([511, 512, 513, 1500]).flat_map(|length| [1, 8, 200].map(|gap| (length, gap))) {
        let vector = Type::BYTE.vector(21, length, (length + gap) as isize).unwrap();
        let expected: Vec<_> = memory.chunks(length + gap).take(21).flat_map(|row| &row[..length]).copied().collect();
        let (mut packed, mut copy) = (vec![0; vector.size()], vec![0; memory.len()]);
        // SAFETY: both vectors are longer than the type's span.
        let (source, target) = unsafe { (vector.buffer(memory.as_mut_ptr(), 1), vector.buffer(copy.as_mut_ptr(), 1)) };
        target.copy_from(&source);
        target.pack(0, &mut packed);
        assert_eq!(packed, expected, "{length} bytes, then a gap of {gap}");
        assert!(copy.chunks(length + gap).take(21).all(|row| row[length..].iter().all(|&byte| byte == 0)));
    }
}

#[test]
fn a_subarray_is_a_few_runs_however_large() {
    let slices = [(1 << 20, 1 << 19, 3), (1 << 20, 1 << 20, 0), (64, 1, 5)].map(|(size, subsize, start)| Slice {
        size,
        subsize,
        start,
    });
    let face = Type::basic(Basic::Double).subarray(&slices, Order::C).unwrap();
    let mut runs = Vec::new();
    face.for_each_run(0, face.size(), |run| runs.push((run.offset, run.len, run.stride, run.count)));
    assert_eq!(runs, [((3 << 29) + 40, 8, 512, 1 << 39)]);
}

#[test]
fn blocks_further_apart_than_32_bits_keep_their_places() {
    let blocks = [(0, 1), (1 << 40, 2), (-(1 << 35), 1)].map(|(displacement, length)| Block { displacement, length });
    assert_eq!(places_by_runs(&Type::BYTE.hindexed(blocks).unwrap(), 1, 3), [1 << 40, (1 << 40) + 1, -(1 << 35)]);
}

#[test]
fn what_does_not_fit_is_refused() {
    let large = Type::BYTE.contiguous(1 << 62).unwrap();
    assert_eq!(large.contiguous(2).err(), Some(Error::Overflow));
    assert_eq!(Type::BYTE.hvector(4, 1, 1 << 62).err(), Some(Error::Overflow));
    assert_eq!(Type::BYTE.resized(isize::MAX, 1).err(), Some(Error::Overflow));
}

#[test]
fn the_deepest_type_works_and_a_deeper_one_is_refused() {
    let wrap = |inner: Type, level: isize| {
        let at = |displacement| Block { displacement, length: 1 };
        Type::structure([(at(0), inner), (at(2 * level), Type::BYTE)])
    };
    let deepest = (1..=MAX_DEPTH as isize).try_fold(Type::BYTE, wrap).unwrap();
    let mut bytes = Vec::new();
    deepest.encode(&mut bytes);
    let places = places_by_runs(&Type::decode(&bytes).unwrap().0, 0, deepest.size());
    assert!(places.into_iter().eq((0..=MAX_DEPTH as isize).map(|level| 2 * level)));
    assert_eq!(wrap(deepest, 0).err(), Some(Error::TooDeep));
}
