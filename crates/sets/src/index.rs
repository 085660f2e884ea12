//! Finds the few rules of a long list that can match a packet or a box of packets.

use smallvec::SmallVec;

use crate::{Field, Formula, Interval, Packet, Test};

const INDEXED: [Field; 7] = [
    Field::Dst,
    Field::Src,
    Field::DstPort,
    Field::SrcPort,
    Field::Protocol,
    Field::InInterface,
    Field::OutInterface,
];
const WHOLE: Interval = (0, u128::MAX);

/// A box around some packets: a range for each field that tells rules apart.
///
/// Both families share one number line here, which only ever makes a box look larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds([Interval; INDEXED.len()]);

impl Bounds {
    pub const ALL: Bounds = Bounds([WHOLE; INDEXED.len()]);

    pub fn new(range: impl FnMut(Field) -> Interval) -> Bounds {
        Bounds(INDEXED.map(range))
    }

    pub fn of_packet(packet: &Packet) -> Bounds {
        Bounds::new(|field| (packet[field], packet[field]))
    }

    /// A box that holds every packet that satisfies the formula. `test` picks out the atoms that test a field.
    pub fn around<A>(formula: &Formula<A>, test: &impl Fn(&A) -> Option<&Test>) -> Bounds {
        let mut bounds = Bounds::ALL;
        bounds.narrow(formula, test);
        bounds
    }

    /// Shrinks the box towards the packets that satisfy the formula too.
    pub fn narrow<A>(&mut self, formula: &Formula<A>, test: &impl Fn(&A) -> Option<&Test>) {
        match formula {
            Formula::Atom(atom) => {
                if let Some((test, hull)) = test(atom).and_then(|test| Some((test, test.hull()?))) {
                    self.clip(test.field, hull);
                }
            }
            Formula::All(parts) => parts.iter().for_each(|part| self.narrow(part, test)),
            Formula::Any(parts) => {
                let hull = parts
                    .iter()
                    .map(|part| Bounds::around(part, test))
                    .reduce(Bounds::hull)
                    .unwrap_or(Bounds::ALL);
                INDEXED.iter().zip(hull.0).for_each(|(&field, range)| self.clip(field, range));
            }
            Formula::Not(_) => {}
        }
    }

    fn clip(&mut self, field: Field, (low, high): Interval) {
        if let Some(at) = INDEXED.iter().position(|indexed| *indexed == field) {
            self.0[at] = (self.0[at].0.max(low), self.0[at].1.min(high));
        }
    }

    /// The part of the box in which a field lies in that range.
    pub fn with(mut self, field: Field, range: Interval) -> Bounds {
        self.clip(field, range);
        self
    }

    /// What both boxes hold.
    pub fn within(self, other: &Bounds) -> Bounds {
        Bounds(std::array::from_fn(|at| (self.0[at].0.max(other.0[at].0), self.0[at].1.min(other.0[at].1))))
    }

    pub fn hull(self, other: Bounds) -> Bounds {
        Bounds(std::array::from_fn(|at| (self.0[at].0.min(other.0[at].0), self.0[at].1.max(other.0[at].1))))
    }

    pub fn overlaps(&self, other: &Bounds) -> bool {
        self.0.iter().zip(&other.0).all(|(own, theirs)| own.0 <= theirs.1 && theirs.0 <= own.1)
    }

    pub fn range(&self, field: Field) -> Interval {
        INDEXED.iter().position(|indexed| *indexed == field).map_or(WHOLE, |at| self.0[at])
    }

    /// The test's value for all packets in the box, where the box alone settles it.
    pub fn decides(&self, test: &Test) -> Option<bool> {
        (!test.values.may_overlap(self.range(test.field))).then_some(false)
    }
}

/// One field's number line, cut into buckets that each know the rules that reach into them.
#[derive(Debug)]
struct Column {
    field: usize,
    /// Where each bucket but the first begins.
    cuts: Vec<u128>,
    /// One row of bits for each bucket.
    touching: Vec<u64>,
}

impl Column {
    fn bucket(&self, value: u128) -> usize {
        self.cuts.partition_point(|cut| *cut <= value)
    }
}

/// Bit sets over a list of boxes. A query ANDs one row for each field, 64 rules at a time.
#[derive(Debug)]
pub struct Index {
    len: usize,
    columns: Vec<Column>,
}

impl Index {
    /// Below this, looking at every rule is as quick as asking an index.
    const WORTHWHILE: usize = 24;
    const MAX_BUCKETS: usize = 256;
    /// Beyond this many buckets, a field costs a query more than it saves.
    const MAX_QUERY_BUCKETS: usize = 48;

    pub fn new(len: usize, bounds: impl Fn(usize) -> Bounds) -> Index {
        if len < Index::WORTHWHILE {
            return Index { len, columns: Vec::new() };
        }
        let mut columns = Index::cut(len, &bounds);
        let words = len.div_ceil(64);
        // A rule's bit is toggled in its first bucket and after its last; a running XOR fills the rest.
        for rule in 0..len {
            let bounds = bounds(rule);
            for column in &mut columns {
                let (low, high) = bounds.0[column.field];
                let rows = if (low, high) == WHOLE {
                    [0, column.cuts.len() + 1]
                } else {
                    [column.bucket(low), column.bucket(high.max(low)) + 1]
                };
                for row in rows {
                    column.touching[row * words + rule / 64] ^= 1 << (rule % 64);
                }
            }
        }
        for column in &mut columns {
            for at in words..column.touching.len() {
                column.touching[at] ^= column.touching[at - words];
            }
        }
        Index { len, columns }
    }

    /// Empty columns, cut at quantiles of a sample of the boxes' ends.
    fn cut(len: usize, bounds: &impl Fn(usize) -> Bounds) -> Vec<Column> {
        let sample: Vec<Bounds> =
            (0..len).step_by(len.div_ceil(4 * Index::MAX_BUCKETS)).map(bounds).collect();
        let column = |field: usize| {
            let ranges = sample.iter().map(|bounds| bounds.0[field]).filter(|range| *range != WHOLE);
            let mut ends: Vec<u128> = ranges.flat_map(|(low, high)| [low, high.saturating_add(1)]).collect();
            ends.sort_unstable();
            let step = ends.len().div_ceil(Index::MAX_BUCKETS).max(1);
            let mut cuts: Vec<u128> = ends.into_iter().step_by(step).collect();
            cuts.dedup();
            let touching = vec![0; (cuts.len() + 2) * len.div_ceil(64)];
            (!cuts.is_empty()).then_some(Column { field, cuts, touching })
        };
        (0..INDEXED.len()).filter_map(column).collect()
    }

    /// In order, the rules in `range` whose boxes may overlap `bounds`. Some of them do not.
    #[inline]
    pub fn candidates(&self, bounds: &Bounds, range: std::ops::Range<usize>) -> Candidates<'_> {
        let words = self.len.div_ceil(64);
        let mut found = Candidates {
            rows: SmallVec::new(),
            spans: SmallVec::new(),
            words,
            next_word: range.start / 64,
            start: range.start,
            end: range.end.min(self.len),
            block: [0; BLOCK],
            at: BLOCK,
        };
        for column in &self.columns {
            let (low, high) = bounds.0[column.field];
            let first = column.bucket(low);
            let last = if high > low { column.bucket(high) } else { first };
            let touching = &column.touching[first * words..(last + 1) * words];
            match last - first {
                0 => found.rows.push(touching),
                more if more < Index::MAX_QUERY_BUCKETS.min(column.cuts.len()) => found.spans.push(touching),
                _ => {}
            }
        }
        found
    }
}

/// Words that are ANDed at once, which the compiler turns into vector instructions.
const BLOCK: usize = 8;

pub struct Candidates<'a> {
    rows: SmallVec<[&'a [u64]; INDEXED.len() + 1]>,
    /// Consecutive rows, of which any will do.
    spans: SmallVec<[&'a [u64]; INDEXED.len()]>,
    words: usize,
    /// The word after those in `block`.
    next_word: usize,
    start: usize,
    end: usize,
    block: [u64; BLOCK],
    at: usize,
}

impl<'a> Candidates<'a> {
    /// Only the rules whose bits are set.
    #[inline]
    pub fn among(mut self, rules: &'a [u64]) -> Candidates<'a> {
        self.rows.push(rules);
        self
    }

    fn load(row: &[u64], from: usize) -> [u64; BLOCK] {
        let rest = row.get(from..).unwrap_or(&[]);
        rest.first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0)))
    }

    fn next_block(&mut self) {
        let from = self.next_word;
        self.next_word += BLOCK;
        self.at = BLOCK;
        let mut block = [u64::MAX; BLOCK];
        let mut keep = |row: [u64; BLOCK]| {
            block = std::array::from_fn(|at| block[at] & row[at]);
            block.iter().fold(0, |any, word| any | word) != 0
        };
        let either = |span: &&[u64]| {
            let rows = span.chunks(self.words).map(|row| Candidates::load(row, from));
            rows.fold([0; BLOCK], |any, row| std::array::from_fn(|at| any[at] | row[at]))
        };
        if self.rows.iter().all(|row| keep(Candidates::load(row, from)))
            && self.spans.iter().all(|span| keep(either(span)))
        {
            (self.block, self.at) = (block, 0);
        }
    }
}

impl Iterator for Candidates<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        loop {
            match self.block.get_mut(self.at) {
                Some(0) => self.at += 1,
                Some(word) => {
                    let rule = (self.next_word - BLOCK + self.at) * 64 + word.trailing_zeros() as usize;
                    *word &= *word - 1;
                    if rule >= self.start {
                        return (rule < self.end).then_some(rule);
                    }
                }
                None if self.next_word * 64 >= self.end => return None,
                None => self.next_block(),
            }
        }
    }
}
