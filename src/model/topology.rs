//! Process topologies: Cartesian grids, graphs and distributed graphs.

use crate::error::Result;

/// `MPI_PROC_NULL`, as the end of a graph's edge.
pub const NO_RANK: i32 = -1;

fn neighbour(rank: i32) -> Option<usize> {
    if rank == NO_RANK { None } else { Some(rank as usize) }
}

#[derive(Clone, Debug)]
pub enum Topology {
    Cart(Cart),
    Graph(Graph),
    Distributed(Adjacency),
}

/// One rank's neighbours in the order of the neighbourhood collectives. `None` is `MPI_PROC_NULL`. In a grid, entries
/// `2 * d` and `2 * d + 1` lie before and after the rank in dimension `d`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Neighbours {
    pub sources: Vec<Option<usize>>,
    pub destinations: Vec<Option<usize>>,
}

impl Topology {
    pub fn neighbours(&self, rank: usize) -> Neighbours {
        let symmetric = |ranks: Vec<_>| Neighbours { sources: ranks.clone(), destinations: ranks };
        let ranks = |edges: &[Edge]| edges.iter().map(|edge| neighbour(edge.rank)).collect();
        match self {
            Self::Cart(cart) => {
                symmetric((0..cart.0.len()).flat_map(|axis| [-1, 1].map(|by| cart.shift(rank, axis, by))).collect())
            }
            Self::Graph(graph) => symmetric(graph.neighbours(rank).iter().map(|&to| neighbour(to)).collect()),
            Self::Distributed(own) => {
                Neighbours { sources: ranks(&own.sources), destinations: ranks(&own.destinations) }
            }
        }
    }

    /// How many destinations and how many sources [`Self::neighbours`] has.
    pub fn degrees(&self, rank: usize) -> (usize, usize) {
        match self {
            Self::Cart(cart) => (2 * cart.0.len(), 2 * cart.0.len()),
            Self::Graph(graph) => (graph.neighbours(rank).len(), graph.neighbours(rank).len()),
            Self::Distributed(own) => (own.destinations.len(), own.sources.len()),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub len: usize,
    pub periodic: bool,
}

impl Axis {
    fn wrap(self, coordinate: i64) -> Option<usize> {
        let wrapped = coordinate.rem_euclid(self.len as i64);
        (self.periodic || wrapped == coordinate).then_some(wrapped as usize)
    }
}

/// A grid whose ranks are in row-major order.
#[derive(Clone, Debug)]
pub struct Cart(Vec<Axis>);

impl Cart {
    /// A grid of at most `limit` ranks.
    pub fn new(dims: &[i32], periods: &[i32], limit: usize) -> Result<Self> {
        ensure!(dims.iter().all(|&len| len > 0), Dims, "the dimensions {dims:?} are not all positive");
        let size = dims.iter().fold(1_usize, |size, &len| size.saturating_mul(len as usize));
        ensure!(size <= limit, Arg, "a grid of {dims:?} is larger than the communicator, of size {limit}");
        Ok(Self(
            dims.iter().zip(periods).map(|(&len, &flag)| Axis { len: len as usize, periodic: flag != 0 }).collect(),
        ))
    }

    pub fn axes(&self) -> &[Axis] {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.stride_from(0)
    }

    fn stride_from(&self, axis: usize) -> usize {
        self.0[axis..].iter().map(|axis| axis.len).product()
    }

    fn coordinate(&self, rank: usize, axis: usize) -> usize {
        rank / self.stride_from(axis + 1) % self.0[axis].len
    }

    pub fn coordinates(&self, rank: usize) -> impl ExactSizeIterator<Item = usize> {
        (0..self.0.len()).map(move |axis| self.coordinate(rank, axis))
    }

    pub fn rank(&self, coordinates: &[i32]) -> Result<usize> {
        self.0.iter().zip(coordinates).try_fold(0, |rank, (axis, &given)| match axis.wrap(given.into()) {
            Some(coordinate) => Ok(rank * axis.len + coordinate),
            None => bail!(Arg, "coordinate {given} is outside a dimension of size {} that is not periodic", axis.len),
        })
    }

    /// The rank that lies `by` steps along `axis`, unless that is off the edge.
    pub fn shift(&self, rank: usize, axis: usize, by: i64) -> Option<usize> {
        let (from, stride) = (self.coordinate(rank, axis), self.stride_from(axis + 1));
        self.0[axis].wrap(from as i64 + by).map(|to| rank - from * stride + to * stride)
    }

    /// The grid of the kept dimensions that passes through `rank`, and its members' ranks in this grid.
    pub fn slice(&self, rank: usize, keep: &[i32]) -> (Self, Vec<usize>) {
        let (mut axes, mut members) = (Vec::new(), vec![0]);
        for ((&axis, own), &kept) in self.0.iter().zip(self.coordinates(rank)).zip(keep) {
            let span = if kept == 0 { own..own + 1 } else { 0..axis.len };
            members = members.iter().flat_map(|outer| span.clone().map(move |at| outer * axis.len + at)).collect();
            if kept != 0 {
                axes.push(axis);
            }
        }
        (Self(axes), members)
    }
}

/// A graph that every rank holds whole, in the arrays of `MPI_Graph_create`.
#[derive(Clone, Debug)]
pub struct Graph {
    index: Vec<i32>,
    edges: Vec<i32>,
}

impl Graph {
    /// The length of the array of edges that goes with `index`.
    pub fn edge_count(index: &[i32]) -> Result<usize> {
        index.iter().enumerate().try_fold(0, |before, (node, &end)| {
            ensure!(end >= before as i32, Arg, "index[{node}] is {end}, and must be at least {before}");
            Ok(end as usize)
        })
    }

    /// `edges` has the length that [`Self::edge_count`] gave. An edge to `null` leads to no rank.
    pub fn new(index: &[i32], edges: &[i32], null: Option<i32>) -> Result<Self> {
        let nodes = index.len();
        if let Some(at) = edges.iter().position(|&to| !(0..nodes as i32).contains(&to) && Some(to) != null) {
            bail!(Arg, "edges[{at}] is {}, in a graph of {nodes} nodes", edges[at]);
        }
        let edges = edges.iter().map(|&to| if Some(to) == null { NO_RANK } else { to }).collect();
        Ok(Self { index: index.into(), edges })
    }

    pub fn index(&self) -> &[i32] {
        &self.index
    }

    pub fn edges(&self) -> &[i32] {
        &self.edges
    }

    pub fn neighbours(&self, node: usize) -> &[i32] {
        let start = node.checked_sub(1).map_or(0, |before| self.index[before]);
        &self.edges[start as usize..self.index[node] as usize]
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// The rank at the other end, or [`NO_RANK`].
    pub rank: i32,
    pub weight: i32,
}

/// One rank's share of a distributed graph.
#[derive(Clone, Debug, Default)]
pub struct Adjacency {
    pub sources: Vec<Edge>,
    pub destinations: Vec<Edge>,
    pub weighted: bool,
}

/// Fills the zeros of `dims` so that the product is `nodes`. They come out in decreasing order, with the least
/// possible difference between the first and the last. As in MPICH, the greater last ones break a tie.
pub fn fill_dims(nodes: i32, dims: &mut [i32]) -> Result<()> {
    ensure!(nodes > 0, Arg, "nnodes is {nodes}, and must be positive");
    ensure!(dims.iter().all(|&len| len >= 0), Dims, "the dimensions {dims:?} include a negative one");
    let fixed = dims.iter().fold(1_i64, |size, &len| size.saturating_mul(len.max(1).into()));
    let free = dims.iter().filter(|&&len| len == 0).count();
    let rest = i64::from(nodes) / fixed;
    let fits = rest * fixed == i64::from(nodes) && (free > 0 || rest == 1);
    ensure!(fits, Dims, "{nodes} nodes do not fill a grid with the dimensions {dims:?}");
    let mut divisors: Vec<_> =
        (1..=rest.isqrt()).filter(|low| rest % low == 0).flat_map(|low| [low, rest / low]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    let mut search =
        Balance { divisors: &divisors[1..], free, chosen: Vec::new(), best: Vec::new(), imbalance: i64::MAX };
    search.extend(rest);
    let lens = search.best.into_iter().chain(std::iter::repeat(1));
    dims.iter_mut().filter(|len| **len == 0).zip(lens).for_each(|(slot, len)| *slot = len as i32);
    Ok(())
}

/// A search through the decreasing factorisations of a number, smallest leading factors first.
struct Balance<'a> {
    /// The number's divisors above 1, ascending.
    divisors: &'a [i64],
    free: usize,
    chosen: Vec<i64>,
    best: Vec<i64>,
    imbalance: i64,
}

impl Balance<'_> {
    fn extend(&mut self, rest: i64) {
        let left = self.free - self.chosen.len();
        let previous = self.chosen.last().copied();
        if rest == 1 {
            let smallest = if left > 0 { 1 } else { previous.unwrap_or(1) };
            let imbalance = self.chosen.first().unwrap_or(&1) - smallest;
            let from_last =
                |lens: &[i64]| (0..self.free).rev().map(|at| *lens.get(at).unwrap_or(&1)).collect::<Vec<_>>();
            if imbalance < self.imbalance
                || imbalance == self.imbalance && from_last(&self.chosen) > from_last(&self.best)
            {
                self.imbalance = imbalance;
                self.best = self.chosen.clone();
            }
            return;
        }
        // The smallest of the remaining factors is at most this.
        let smallest = (rest as f64).powf(1.0 / left as f64).ceil() as i64;
        for &factor in self.divisors {
            let largest = self.chosen.first().copied().unwrap_or(factor);
            if factor > previous.unwrap_or(rest) || largest - smallest > self.imbalance {
                break;
            }
            if rest % factor == 0 && factor.saturating_pow(left as u32) >= rest {
                self.chosen.push(factor);
                self.extend(rest / factor);
                self.chosen.pop();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled<const N: usize>(nodes: i32, mut dims: [i32; N]) -> Option<[i32; N]> {
        fill_dims(nodes, &mut dims).ok().map(|()| dims)
    }

    #[test]
    fn dims_are_as_close_as_possible() {
        for nodes in 1..400 {
            let triples = (1..=nodes).flat_map(|a| (1..=a).map(move |b| [a, b, nodes / (a * b)]));
            let best = triples.filter(|&[a, b, c]| c <= b && a * b * c == nodes).min_by_key(|[a, _, c]| (a - c, -c));
            assert_eq!(filled(nodes, [0; 3]), best);
        }
        assert_eq!(filled(6, [0, 3, 0]), Some([2, 3, 1]));
        assert_eq!(filled(i32::MAX, [0; 2]), Some([i32::MAX, 1]));
        assert_eq!(
            filled(2_095_133_040, [0; 40]).map(|dims| (dims[0], dims.iter().product())),
            Some((19, 2_095_133_040))
        );
        assert_eq!((filled(7, [0, 3]), filled(6, [3]), filled(1, [])), (None, None, Some([])));
    }

    #[test]
    fn a_grid_wraps_only_where_it_is_periodic() {
        let cart = Cart::new(&[2, 3], &[0, 1], 6).unwrap();
        assert_eq!((cart.rank(&[1, -1]).ok(), cart.rank(&[2, 0]).ok()), (Some(5), None));
        assert_eq!((cart.slice(4, &[1, 0]).1, cart.slice(4, &[0, 0]).1), (vec![1, 4], vec![4]));
        assert_eq!(Topology::Cart(cart).neighbours(3).sources, [Some(0), None, Some(5), Some(4)]);
    }
}
