//! Checks datatypes against type maps written out entry by entry, as the standard defines them.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::error::Class;
use crate::model::Builtin;
use crate::os::Region;
use crate::testing::seeded;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entry {
    Data(Basic),
    Lower,
    Upper,
    /// The end of a struct's padding.
    Padding,
}

struct Map(Vec<(Entry, isize)>);

impl Map {
    fn of(datatype: &Datatype) -> Self {
        let copies = |old: &Datatype, places: &mut dyn Iterator<Item = (usize, isize)>| {
            let old = Self::of(old);
            let extent = old.extent();
            let places = places.flat_map(|(block, at)| (0..block as isize).map(move |i| at + i * extent));
            Self(places.flat_map(|by| old.0.iter().map(move |(entry, at)| (*entry, at + by))).collect())
        };
        let scale = |unit: &Unit, old: &Datatype| if *unit == Unit::Bytes { 1 } else { Self::of(old).extent() };
        // Walks the whole array in memory order, and keeps the items whose every index is chosen.
        let array = |old: &Datatype, order: Order, sizes: Vec<usize>, chosen: &dyn Fn(usize, usize) -> bool| {
            let (total, extent) = (sizes.iter().product::<usize>(), Self::of(old).extent());
            let kept = (0..total).filter(|item| {
                (0..sizes.len()).all(|axis| {
                    let faster = if order == Order::C { &sizes[axis + 1..] } else { &sizes[..axis] };
                    chosen(axis, item / faster.iter().product::<usize>() % sizes[axis])
                })
            });
            copies(old, &mut kept.map(|item| (1, item as isize * extent))).resized(0, total as isize * extent)
        };
        match datatype.recipe() {
            Recipe::Basic(Basic::Lb) => Self(vec![(Entry::Lower, 0)]),
            Recipe::Basic(Basic::Ub) => Self(vec![(Entry::Upper, 0)]),
            Recipe::Basic(Basic::ShortInt) => Self(vec![(Entry::Data(Basic::Short), 0), (Entry::Data(Basic::Int), 4)]),
            Recipe::Basic(Basic::DoubleInt) => {
                Self(vec![(Entry::Data(Basic::Double), 0), (Entry::Data(Basic::Int), 8), (Entry::Padding, 16)])
            }
            Recipe::Basic(basic) | Recipe::Kind { basic, .. } => Self(vec![(Entry::Data(*basic), 0)]),
            Recipe::Dup(old) => Self::of(old),
            Recipe::Contiguous { count, old } => copies(old, &mut [(*count, 0)].into_iter()),
            Recipe::Vector { count, block, stride, unit, old } => {
                copies(old, &mut (0..*count as isize).map(|i| (*block, i * stride * scale(unit, old))))
            }
            Recipe::Indexed { blocks, places, unit, old } => {
                copies(old, &mut blocks.iter().zip(places).map(|(block, at)| (*block, at * scale(unit, old))))
            }
            Recipe::IndexedBlock { block, places, unit, old } => {
                copies(old, &mut places.iter().map(|at| (*block, at * scale(unit, old))))
            }
            Recipe::Struct { blocks, places, types } => {
                let members =
                    (0..types.len()).flat_map(|i| copies(&types[i], &mut [(blocks[i], places[i])].into_iter()).0);
                let mut map = Self(members.collect());
                if !map.0.is_empty() && map.0.iter().all(|(entry, _)| *entry != Entry::Upper) {
                    let padding = (0..).find(|more| (map.extent() + more) % alignment(datatype) == 0).unwrap();
                    map.0.push((Entry::Padding, map.bounds().1 + padding));
                }
                map
            }
            Recipe::Resized { lb, extent, old } => Self::of(old).resized(*lb, *extent),
            Recipe::Subarray { slices, order, old } => {
                let chosen = |axis: usize, i| (slices[axis].start..slices[axis].start + slices[axis].len).contains(&i);
                array(old, *order, slices.iter().map(|slice| slice.size).collect(), &chosen)
            }
            Recipe::Darray { rank, axes, order, old, .. } => {
                let chosen = |axis: usize, i: usize| {
                    let DistributedAxis { size, distribution, block, processes } = axes[axis];
                    let faster: usize = axes[axis + 1..].iter().map(|dimension| dimension.processes).product();
                    let owner = match distribution {
                        Distribution::Block => i / block.unwrap_or(size.div_ceil(processes)),
                        Distribution::Cyclic => i / block.unwrap_or(1) % processes,
                        Distribution::None => 0,
                    };
                    owner == rank / faster % processes
                };
                array(old, *order, axes.iter().map(|dimension| dimension.size).collect(), &chosen)
            }
        }
    }

    fn resized(mut self, lb: isize, extent: isize) -> Self {
        self.0.retain(|(entry, _)| matches!(entry, Entry::Data(_)));
        self.0.extend([(Entry::Lower, lb), (Entry::Upper, lb + extent)]);
        self
    }

    fn data(&self) -> impl Iterator<Item = (Basic, isize)> {
        self.0.iter().filter_map(|(entry, at)| if let Entry::Data(basic) = entry { Some((*basic, *at)) } else { None })
    }

    fn true_bounds(&self) -> (Option<isize>, Option<isize>) {
        (self.data().map(|(_, at)| at).min(), self.data().map(|(basic, at)| at + basic.size() as isize).max())
    }

    fn bounds(&self) -> (isize, isize) {
        let all = |kind| self.0.iter().filter(move |(entry, _)| *entry == kind).map(|(_, at)| *at);
        let (first, last) = self.true_bounds();
        let lower = all(Entry::Lower).min().or(all(Entry::Upper).chain(first).min());
        let upper = all(Entry::Upper).max().or(all(Entry::Lower).chain(all(Entry::Padding)).chain(last).max());
        (lower.unwrap_or(0), upper.unwrap_or(0))
    }

    fn extent(&self) -> isize {
        self.bounds().1 - self.bounds().0
    }

    /// The displacement of each packed byte of `count` elements.
    fn bytes(&self, count: usize) -> Vec<isize> {
        let extent = self.extent();
        let entries = (0..count as isize).flat_map(|i| self.data().map(move |(basic, at)| (basic, at + i * extent)));
        entries.flat_map(|(basic, at)| at..at + basic.size() as isize).collect()
    }
}

fn alignment(datatype: &Datatype) -> isize {
    let own = datatype.predefined().map_or(1, |basic| basic.alignment() as isize);
    datatype.recipe().types().iter().map(|old| alignment(old)).fold(own, isize::max)
}

fn make(recipe: Recipe) -> Arc<Datatype> {
    Datatype::new(recipe).unwrap()
}

fn vector(count: usize, block: usize, stride: isize, basic: Basic) -> Arc<Datatype> {
    make(Recipe::Vector { count, block, stride, unit: Unit::Extents, old: Datatype::basic(basic).clone() })
}

fn datatypes() -> impl Strategy<Value = Arc<Datatype>> {
    use Basic::*;
    let basics = select(&[Char, Short, Int, Int, Double, Double, Long, CDoubleComplex, ShortInt, DoubleInt][..]);
    basics.prop_map(|basic| Datatype::basic(basic).clone()).prop_recursive(4, 12, 2, |old| {
        let (unit, order) = (select(&[Unit::Extents, Unit::Bytes][..]), select(&[Order::C, Order::Fortran][..]));
        let (count, place) = (prop_oneof![1 => Just(0), 9 => 1..4usize], prop_oneof![-4..9isize, -40..90isize]);
        let member =
            prop_oneof![8 => old.clone(), 1 => select(&[Lb, Ub][..]).prop_map(|basic| Datatype::basic(basic).clone())];
        let slice = (0..3usize, 0..4usize, 0..2usize).prop_map(|(start, len, after)| Slice {
            size: (start + len + after).max(1),
            len,
            start,
        });
        let dimension = (1..8usize, 0..3, 0..4usize, 1..4usize).prop_map(|(size, kind, block, processes)| {
            let block = (block > 0).then_some(block);
            let (distribution, block, processes) = match kind {
                0 => (Distribution::Block, block.map(|more| size.div_ceil(processes) + more - 1), processes),
                1 => (Distribution::Cyclic, block, processes),
                _ => (Distribution::None, block, 1),
            };
            DistributedAxis { size, distribution, block, processes }
        });
        prop_oneof![
            old.clone().prop_map(Recipe::Dup),
            (count.clone(), old.clone()).prop_map(|(count, old)| Recipe::Contiguous { count, old }),
            (count.clone(), count.clone(), place.clone(), unit.clone(), old.clone())
                .prop_map(|(count, block, stride, unit, old)| Recipe::Vector { count, block, stride, unit, old }),
            (vec((count.clone(), place.clone()), 0..5), unit.clone(), old.clone()).prop_map(|(parts, unit, old)| {
                let (blocks, places) = parts.into_iter().unzip();
                Recipe::Indexed { blocks, places, unit, old }
            }),
            (count.clone(), vec(place.clone(), 0..5), unit, old.clone())
                .prop_map(|(block, places, unit, old)| Recipe::IndexedBlock { block, places, unit, old }),
            vec((count, place.clone(), member), 0..5).prop_map(|members| {
                let (blocks, places, types) = members.into_iter().collect();
                Recipe::Struct { blocks, places, types }
            }),
            (place.clone(), place, old.clone()).prop_map(|(lb, extent, old)| Recipe::Resized { lb, extent, old }),
            (vec(slice, 1..4), order.clone(), old.clone()).prop_map(|(slices, order, old)| Recipe::Subarray {
                slices,
                order,
                old
            }),
            (vec(dimension, 1..3), 0..9usize, order, old).prop_map(|(axes, rank, order, old)| {
                let processes = axes.iter().map(|dimension| dimension.processes).product();
                Recipe::Darray { processes, rank: rank % processes, axes, order, old }
            }),
        ]
        .prop_map(make)
        .prop_filter("too large to write out", |made| made.size() < 4000 && made.extent().abs() < 100_000)
    })
}

fn region<T>(items: &mut [T]) -> Region<'_> {
    // SAFETY: every test keeps its memory until it ends.
    unsafe { Region::new(items.as_mut_ptr().cast(), size_of_val(items)) }
}

/// Patterned memory that holds `count` elements, a buffer over it, and the index of displacement 0.
/// The caller keeps the memory for as long as it uses the buffer.
fn memory(datatype: &Arc<Datatype>, count: usize, salt: usize) -> (Vec<u8>, Buffer<'static>, isize) {
    let span = datatype.span(count).unwrap();
    let mut bytes: Vec<u8> = (0..span.len() + 16).map(|i| ((i * 7 + salt) % 251) as u8).collect();
    let origin = 8 - span.start;
    // SAFETY: the memory covers the span, and every test keeps it until it ends.
    let buffer = unsafe { Buffer::new(bytes.as_mut_ptr().wrapping_offset(origin), count, datatype) };
    (bytes, buffer, origin)
}

fn packed(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0; buffer.len()];
    buffer.pack(0, region(&mut bytes));
    bytes
}

fn displacements(datatype: &Datatype, offset: usize, len: usize) -> Vec<isize> {
    let mut bytes = Vec::new();
    datatype.runs(offset, len, |at, len| {
        assert!(len > 0 && bytes.last() != Some(&(at - 1)), "runs are whole");
        bytes.extend(at..at + len as isize);
    });
    bytes
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn bounds_and_elements_match_the_map(datatype in datatypes()) {
        let map = Map::of(&datatype);
        prop_assert_eq!((datatype.lb(), datatype.ub()), map.bounds());
        let (first, last) = map.true_bounds();
        prop_assert_eq!((datatype.true_lb(), datatype.true_ub()), (first.unwrap_or(0), last.unwrap_or(0)));
        prop_assert_eq!(datatype.size(), map.bytes(1).len());
        let mut bytes = 0;
        for (elements, (basic, _)) in map.data().chain(map.data()).enumerate() {
            prop_assert_eq!(datatype.elements_in(bytes), Some(elements));
            prop_assert!(basic.size() == 1 || datatype.elements_in(bytes + 1).is_none());
            bytes += basic.size();
        }
    }

    #[test]
    fn any_range_packs_and_unpacks(datatype in datatypes(), count in 0..4usize, cuts: (usize, usize)) {
        let places = Map::of(&datatype).bytes(count);
        let offset = cuts.0 % (places.len() + 1);
        let places = &places[offset..][..cuts.1 % (places.len() - offset + 1)];
        prop_assert_eq!(displacements(&datatype, offset, places.len()), places);

        let (bytes, buffer, origin) = memory(&datatype, count, 0);
        let wanted: Vec<u8> = places.iter().map(|at| bytes[(origin + at) as usize]).collect();
        let (mut piece, mut visited) = (vec![0; places.len()], Vec::new());
        buffer.pack(offset, region(&mut piece));
        buffer.runs(offset, places.len(), |run| visited.extend(run.to_vec()));
        prop_assert_eq!((&piece, &visited), (&wanted, &wanted));

        let (bytes, buffer, _) = memory(&datatype, count, 100);
        let mut wanted = bytes.clone();
        places.iter().zip(&piece).for_each(|(at, byte)| wanted[(origin + at) as usize] = *byte);
        buffer.unpack(offset, region(&mut piece));
        prop_assert_eq!(bytes, wanted);
    }

    #[test]
    fn the_wire_form_keeps_the_layout(datatype in datatypes()) {
        let copy = Datatype::from_bytes(&datatype.to_bytes()).unwrap();
        let facts = |of: &Datatype| (of.size(), of.lb(), of.ub(), of.true_lb(), of.true_ub(), of.uniform());
        prop_assert_eq!(facts(&copy), facts(&datatype));
        prop_assert_eq!(displacements(&copy, 0, 2 * copy.size()), Map::of(&datatype).bytes(2));
    }

    #[test]
    fn a_damaged_wire_form_is_refused_or_stays_in_its_bounds(datatype in datatypes(), damage in vec(any::<(usize, u8)>(), 1..4)) {
        let mut bytes = datatype.to_bytes();
        let len = bytes.len();
        prop_assert!(Datatype::from_bytes(&bytes[..damage[0].0 % len]).is_err());
        damage.iter().for_each(|(at, byte)| bytes[at % len] = *byte);
        if let Ok(copy) = Datatype::from_bytes(&bytes) {
            let inside = |at: &isize| (copy.true_lb()..copy.true_ub()).contains(at);
            prop_assert!(displacements(&copy, 0, copy.size().min(10_000)).iter().all(inside));
        }
    }

    #[test]
    fn external32_is_big_endian_and_converts_back(datatype in datatypes()) {
        let (_memory, buffer, _) = memory(&datatype, 2, 0);
        let (map, native) = (Map::of(&datatype), packed(&buffer));
        let (mut rest, mut wanted, mut returned) = (&native[..], Vec::new(), Vec::new());
        for (basic, _) in map.data().chain(map.data()) {
            for number in rest.split_off(..basic.size()).unwrap().chunks(8) {
                let kept = if basic == Basic::Long { &number[..4] } else { number };
                wanted.extend(kept.iter().rev());
                returned.extend(kept);
                returned.extend(number[kept.len()..].iter().map(|_| (kept[3] as i8 >> 7) as u8));
            }
        }
        let (mut external, mut back) = (vec![0; 2 * datatype.external_size()], vec![0; native.len()]);
        datatype.to_external(&buffer, region(&mut external));
        datatype.from_external(region(&mut external), &region(&mut back).into());
        prop_assert_eq!((external, back), (wanted, returned));
    }
}

#[test]
fn every_run_length_copies_between_layouts() {
    for block in (1..80).chain([127, 128, 2047, 2048, 4099]) {
        let (_source, from, _) = memory(&vector(300, block, -11 - block as isize, Basic::Byte), 1, 0);
        let (_target, into, _) = memory(&vector(block, 300, 301, Basic::Byte), 1, 1);
        into.copy_from(&from);
        assert_eq!(packed(&into), packed(&from));
    }
}

#[test]
fn padded_pairs_combine_in_place() {
    let mut pairs: Vec<[u64; 2]> = (0..2000).map(|i| [1000f64.to_bits(), 0xdead << 32 | i]).collect();
    let mut rivals: Vec<u8> =
        (0..2000).flat_map(|i| [&f64::from(i).to_le_bytes()[..], &[7, 0, 0, 0]].concat()).collect();
    // SAFETY: `pairs` holds these elements.
    let buffer = unsafe { Buffer::new(pairs.as_mut_ptr().cast(), 2000, &Datatype::basic(Basic::DoubleInt).clone()) };
    buffer.combine(0, region(&mut rivals), Builtin::Maxloc.kernel(Basic::DoubleInt).unwrap());
    for (i, pair) in (0..).zip(pairs) {
        assert_eq!(pair, [(i.max(1000) as f64).to_bits(), 0xdead << 32 | if i < 1000 { i } else { 7 }]);
    }
}

#[test]
fn the_form_does_not_grow_with_counts_or_sharing() {
    let huge = vector(1 << 40, 3, 5, Basic::Double);
    assert!(huge.to_bytes().len() < 32);
    assert_eq!(displacements(&huge, (24 << 39) + 23, 2), [(40 << 39) + 23, (40 << 39) + 40]);

    let shared = (0..35).fold(vector(2, 1, 2, Basic::Byte), |old, _| {
        let (extent, types) = (old.extent(), vec![old.clone(), Datatype::basic(Basic::Byte).clone(), old]);
        make(Recipe::Struct { blocks: vec![1; 3], places: vec![0, extent + 1, extent + 3], types })
    });
    assert_eq!(Datatype::from_bytes(&shared.to_bytes()).unwrap().size(), shared.size());
}

#[test]
fn nesting_ends_with_an_error_that_names_the_limit() {
    let byte = Datatype::basic(Basic::Byte).clone();
    let wrap = |old: Arc<Datatype>| {
        let places = vec![0, old.extent() + 1];
        Datatype::new(Recipe::Struct { blocks: vec![1; 2], places, types: vec![old, byte.clone()] })
    };
    let deepest = (0..MAX_NESTING).try_fold(byte.clone(), |old, _| wrap(old)).unwrap();
    let copy = Datatype::from_bytes(&deepest.to_bytes()).unwrap();
    let (bytes, buffer, origin) = memory(&copy, 1, 0);
    assert!(packed(&buffer).iter().eq(bytes[origin as usize..].iter().step_by(2).take(MAX_NESTING + 1)));
    assert!(wrap(deepest).unwrap_err().to_string().contains(&MAX_NESTING.to_string()));
}

#[test]
fn the_deepest_types_need_little_stack() {
    let work = || {
        let [byte, short] = [Basic::Byte, Basic::Short].map(|basic| Datatype::basic(basic).clone());
        // Each level has a byte before the one below and a short after it. Some have that one twice.
        let (mut deepest, mut places) = (short.clone(), vec![0, 1]);
        for level in 0..MAX_NESTING {
            let (copies, extent) = (if level % 400 == 7 { 2 } else { 1 }, deepest.extent());
            let end = 2 + copies * extent + 2;
            let inner = (0..copies).flat_map(|copy| places.iter().map(move |at| 2 + copy * extent + at));
            places = [0].into_iter().chain(inner).chain([end, end + 1]).collect();
            let (blocks, types) = (vec![1, copies as usize, 1], vec![byte.clone(), deepest, short.clone()]);
            deepest = make(Recipe::Struct { blocks, places: vec![0, 2, end], types });
        }
        let size = deepest.size();
        let in_file = deepest.with_sizes(&mut |basic| Ok(basic.size())).unwrap();
        for datatype in [&deepest, &Datatype::from_bytes(&deepest.to_bytes()).unwrap()] {
            for (offset, len) in [(0, size), (1, size - 2), (size / 3, size / 2), (995, 9)] {
                assert_eq!(displacements(datatype, offset, len), places[offset..][..len]);
            }
        }
        assert_eq!(in_file.size(), size);
        assert_eq!((deepest.bytes_of(MAX_NESTING + 1), deepest.elements_in(1002)), (Some(1002), Some(1001)));
        let ((_from, from, _), (_into, into, _)) = (memory(&deepest, 1, 0), memory(&deepest, 1, 1));
        let mut external = vec![0u8; size];
        deepest.to_external(&from, region(&mut external));
        deepest.from_external(region(&mut external), &into);
        assert_eq!(packed(&into), packed(&from));
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn a_shared_type_gets_its_sizes_once() {
    let shared = (0..200).fold(Datatype::basic(Basic::Long).clone(), |old, _| {
        make(Recipe::Struct { blocks: vec![1, 0], places: vec![0, 0], types: vec![old; 2] })
    });
    let mut asked = 0;
    let in_file = shared.with_sizes(&mut |_| {
        asked += 1;
        Ok(4)
    });
    assert_eq!((in_file.unwrap().size(), asked), (4, 1));
}

#[test]
fn overflow_is_an_error() {
    let old = vector(1 << 40, 1, 2, Basic::Double);
    for recipe in [
        Recipe::Contiguous { count: 1 << 30, old: old.clone() },
        Recipe::Vector { count: 2, block: 1, stride: 1 << 30, unit: Unit::Extents, old: old.clone() },
        Recipe::Resized { lb: isize::MAX, extent: 1, old },
    ] {
        assert_eq!(Datatype::new(recipe).unwrap_err().class(), Class::Count);
    }
}
