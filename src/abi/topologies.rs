//! Process topologies. Ranks are never reordered.

use std::sync::Arc;

use super::groups::rank_or_undefined;
use super::prelude::*;
use underway::chapters::communicators::{adopt, with_topology};
use underway::coll::create;
use underway::model::{Adjacency, Cart, Comm, Edge, Graph, Group, Info, Members, NO_RANK, Topology, fill_dims};

macro_rules! topology {
    ($name:ident, $variant:ident, $type:ty, $what:literal) => {
        fn $name(comm: &Members) -> Result<&$type> {
            let Some(Topology::$variant(it)) = comm.topology() else {
                bail!(Topology, "comm has no {} topology", $what)
            };
            Ok(it)
        }
    };
}

topology!(cart, Cart, Cart, "Cartesian");
topology!(graph, Graph, Graph, "graph");
topology!(adjacency, Distributed, Adjacency, "distributed graph");

pub fn MPI_Topo_test(mpi: &Mpi, comm: MPI_Comm, status: Out<Int>) -> Result<()> {
    status.give(match mpi.members(comm)?.topology() {
        Some(Topology::Cart(_)) => MPI_CART,
        Some(Topology::Graph(_)) => MPI_GRAPH,
        Some(Topology::Distributed(_)) => MPI_DIST_GRAPH,
        None => MPI_UNDEFINED,
    })
}

pub unsafe fn MPI_Dims_create(nnodes: Int, ndims: Int, dims: ListOut<Int>) -> Result<()> {
    // SAFETY: `dims` is as long as the call's arguments say.
    let mut lens = unsafe { dims.read(ndims.natural(Class::Dims)?) }?;
    if ACCEPTS_PARTLY_FILLED_DIMS && nnodes.value > 0 && lens.iter().all(|&len| len > 0) {
        let size = lens.iter().try_fold(1_i32, |size, &len| size.checked_mul(len));
        if size.is_some_and(|size| nnodes.value % size == 0) {
            return Ok(());
        }
    }
    fill_dims(nnodes.value, &mut lens)?;
    // SAFETY: `dims` is as long as the call's arguments say.
    unsafe { dims.write(lens.len(), lens) }
}

/// `None` for a grid that has no place for any rank.
///
/// # Safety
/// `dims` and `periods` have `ndims` entries each.
unsafe fn new_cart(comm: &Members, ndims: Int, dims: List<Int>, periods: List<Flag>) -> Result<Option<Cart>> {
    let ndims = ndims.natural(Class::Dims)?;
    // SAFETY: the caller's promise.
    let (dims, periods) = unsafe { (dims.read(ndims)?, periods.read(ndims)?) };
    if ACCEPTS_ZERO_EXTENTS && dims.iter().min() == Some(&0) {
        return Ok(None);
    }
    Cart::new(&dims, &periods, comm.size()).map(Some)
}

pub unsafe fn MPI_Cart_create(
    cx: &mut Cx,
    comm_old: MPI_Comm,
    ndims: Int,
    dims: List<Int>,
    periods: List<Flag>,
    _reorder: Flag,
    comm_cart: Out<MPI_Comm>,
) -> Result<()> {
    comm_cart.set(Handle::NULL);
    // SAFETY: `dims` and `periods` are as long as the call's arguments say.
    let Some(cart) = unsafe { new_cart(cx.comm(comm_old)?, ndims, dims, periods) }? else { return Ok(()) };
    comm_cart.give(with_topology(cx, comm_old, cart.size(), Topology::Cart(cart), Info::new())?)
}

pub unsafe fn MPI_Cart_map(
    mpi: &Mpi,
    comm: MPI_Comm,
    ndims: Int,
    dims: List<Int>,
    periods: List<Flag>,
    newrank: Out<Int>,
) -> Result<()> {
    let comm = &mpi.members(comm)?;
    if CART_MAP_KEEPS_RANK
        // SAFETY: `dims` and `periods` are as long as the call's arguments say.
        && unsafe { new_cart(comm, ndims, dims, periods) }.is_err_and(|error| error.class() == Class::Dims)
    {
        ndims.natural(Class::Dims)?;
        return newrank.give(comm.rank() as i32);
    }
    // SAFETY: `dims` and `periods` are as long as the call's arguments say.
    let size = unsafe { new_cart(comm, ndims, dims, periods) }?.map_or(0, |cart| cart.size());
    newrank.give(rank_or_undefined(Some(comm.rank()).filter(|&rank| rank < size)))
}

pub fn MPI_Cartdim_get(mpi: &Mpi, comm: MPI_Comm, ndims: Out<Int>) -> Result<()> {
    ndims.give(cart(&mpi.members(comm)?)?.axes().len() as i32)
}

fn room(maxdims: Int, cart: &Cart) -> Result<usize> {
    let enough = maxdims.natural(Class::Arg).ok().filter(|&room| TRUNCATES_TO_MAXDIMS || room >= cart.axes().len());
    enough.ok_or_else(|| maxdims.invalid(Class::Arg, "at least the number of dimensions"))
}

pub unsafe fn MPI_Cart_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxdims: Int,
    dims: ListOut<Int>,
    periods: ListOut<Flag>,
    coords: ListOut<Int>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let cart = cart(&comm)?;
    let room = if CART_GET_IGNORES_MAXDIMS { cart.axes().len() } else { room(maxdims, cart)? };
    // SAFETY: each array has `maxdims` entries.
    unsafe {
        dims.write(room, cart.axes().iter().map(|axis| axis.len as i32))?;
        periods.write(room, cart.axes().iter().map(|axis| axis.periodic.into()))?;
        coords.write(room, cart.coordinates(comm.rank()).map(|at| at as i32))
    }
}

pub unsafe fn MPI_Cart_rank(mpi: &Mpi, comm: MPI_Comm, coords: List<Int>, rank: Out<Int>) -> Result<()> {
    let comm = mpi.members(comm)?;
    let cart = cart(&comm)?;
    // SAFETY: `coords` has an entry for each dimension of the grid.
    rank.give(cart.rank(&unsafe { coords.read(cart.axes().len()) }?)? as i32)
}

pub unsafe fn MPI_Cart_coords(mpi: &Mpi, comm: MPI_Comm, rank: Int, maxdims: Int, coords: ListOut<Int>) -> Result<()> {
    let comm = mpi.members(comm)?;
    let cart = cart(&comm)?;
    // SAFETY: `coords` is as long as the call's arguments say.
    unsafe {
        coords.write(room(maxdims, cart)?, cart.coordinates(rank.below(cart.size(), Class::Rank)?).map(|at| at as i32))
    }
}

pub fn MPI_Cart_shift(
    mpi: &Mpi,
    comm: MPI_Comm,
    direction: Int,
    disp: Int,
    rank_source: Out<Int>,
    rank_dest: Out<Int>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let cart = cart(&comm)?;
    ensure!(!cart.axes().is_empty(), Topology, "the grid has no dimensions");
    let axis = direction.below(cart.axes().len(), Class::Arg)?;
    let shifted = |sign: i64| {
        cart.shift(comm.rank(), axis, sign * i64::from(disp.value)).map_or(MPI_PROC_NULL, |rank| rank as i32)
    };
    rank_source.set(shifted(-1));
    rank_dest.give(shifted(1))
}

pub unsafe fn MPI_Cart_sub(cx: &mut Cx, comm: MPI_Comm, remain_dims: List<Flag>, newcomm: Out<MPI_Comm>) -> Result<()> {
    let old = cx.comm(comm)?.clone();
    let whole = cart(&old)?;
    // SAFETY: `remain_dims` has an entry for each dimension of the grid.
    let (slice, members) = whole.slice(old.rank(), &unsafe { remain_dims.read(whole.axes().len()) }?);
    if EMPTY_GRID_IS_RANK_0 && slice.axes().is_empty() {
        return newcomm.give(with_topology(cx, comm, 1, Topology::Cart(slice), Info::new())?);
    }
    let rank = members.binary_search(&old.rank()).expect("its own slice");
    let group: Group = members.iter().map(|&member| old.group().peer(member)).collect();
    // The slices are disjoint, so they can share a context.
    let new = Comm::new(create::context(cx, &old)?, Arc::new(group), rank).with_topology(Topology::Cart(slice));
    newcomm.give(adopt(cx, comm.handle(), Some(new), Info::new())?)
}

/// # Safety
/// `index` has `nnodes` entries, and `edges` has as many as the last of them says.
unsafe fn new_graph(comm: &Members, nnodes: Int, index: List<Int>, edges: List<Int>) -> Result<Graph> {
    // SAFETY: the caller's promise.
    let index = unsafe { index.read(nnodes.below(comm.size() + 1, Class::Arg)?) }?;
    let null = if ACCEPTS_NULL_GRAPH_EDGES { Some(MPI_PROC_NULL) } else { None };
    // SAFETY: the caller's promise.
    Graph::new(&index, &unsafe { edges.read(Graph::edge_count(&index)?) }?, null)
}

/// The end of an edge, as the program has given it.
fn edge_end(rank: i32) -> i32 {
    if rank == NO_RANK { MPI_PROC_NULL } else { rank }
}

pub unsafe fn MPI_Graph_create(
    cx: &mut Cx,
    comm_old: MPI_Comm,
    nnodes: Int,
    index: List<Int>,
    edges: List<Int>,
    _reorder: Flag,
    comm_graph: Out<MPI_Comm>,
) -> Result<()> {
    // SAFETY: `index` and `edges` are as long as the call's arguments say.
    let graph = unsafe { new_graph(cx.comm(comm_old)?, nnodes, index, edges) }?;
    comm_graph.give(with_topology(cx, comm_old, graph.index().len(), Topology::Graph(graph), Info::new())?)
}

pub unsafe fn MPI_Graph_map(
    mpi: &Mpi,
    comm: MPI_Comm,
    nnodes: Int,
    index: List<Int>,
    edges: List<Int>,
    newrank: Out<Int>,
) -> Result<()> {
    let comm = &mpi.members(comm)?;
    // SAFETY: `index` and `edges` are as long as the call's arguments say.
    let size = unsafe { new_graph(comm, nnodes, index, edges) }?.index().len();
    newrank.give(rank_or_undefined(Some(comm.rank()).filter(|&rank| rank < size)))
}

pub fn MPI_Graphdims_get(mpi: &Mpi, comm: MPI_Comm, nnodes: Out<Int>, nedges: Out<Int>) -> Result<()> {
    let comm = mpi.members(comm)?;
    let graph = graph(&comm)?;
    nnodes.set(graph.index().len() as i32);
    nedges.give(graph.edges().len() as i32)
}

pub unsafe fn MPI_Graph_get(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxindex: Int,
    maxedges: Int,
    index: ListOut<Int>,
    edges: ListOut<Int>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let graph = graph(&comm)?;
    // SAFETY: `index` is as long as the call's arguments say.
    unsafe { index.write(maxindex.natural(Class::Arg)?, graph.index().iter().copied()) }?;
    // SAFETY: `edges` is as long as the call's arguments say.
    unsafe { edges.write(maxedges.natural(Class::Arg)?, graph.edges().iter().copied().map(edge_end)) }
}

pub fn MPI_Graph_neighbors_count(mpi: &Mpi, comm: MPI_Comm, rank: Int, nneighbors: Out<Int>) -> Result<()> {
    let comm = mpi.members(comm)?;
    let graph = graph(&comm)?;
    nneighbors.give(graph.neighbours(rank.below(comm.size(), Class::Rank)?).len() as i32)
}

pub unsafe fn MPI_Graph_neighbors(
    mpi: &Mpi,
    comm: MPI_Comm,
    rank: Int,
    maxneighbors: Int,
    neighbors: ListOut<Int>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let graph = graph(&comm)?;
    // SAFETY: `neighbors` is as long as the call's arguments say.
    unsafe {
        neighbors.write(
            maxneighbors.natural(Class::Arg)?,
            graph.neighbours(rank.below(comm.size(), Class::Rank)?).iter().copied().map(edge_end),
        )
    }
}

fn is_weighted(weights: List<Weight>) -> bool {
    weights.address() != MPI_UNWEIGHTED
}

/// `is_adjacent` says that the edges are this rank's own. The originals check less of those.
///
/// # Safety
/// `ranks` has `count` entries, and so has `weights` unless it is one of MPI's sentinels.
unsafe fn edges(
    comm: &Members,
    count: usize,
    ranks: List<Int>,
    weights: List<Weight>,
    is_adjacent: bool,
) -> Result<Vec<Edge>> {
    ensure!(
        count == 0 || weights.address() != MPI_WEIGHTS_EMPTY,
        Arg,
        "{} is MPI_WEIGHTS_EMPTY for {count} edges",
        weights.name
    );
    // SAFETY: the caller's promise.
    let ranks = unsafe { ranks.items(count) }?;
    if is_weighted(weights) && !(is_adjacent && ACCEPTS_NEGATIVE_WEIGHTS) {
        // SAFETY: the caller's promise.
        unsafe { weights.naturals(count, Class::Arg) }?;
    }
    // SAFETY: the caller's promise.
    let weights = if is_weighted(weights) { unsafe { weights.read(count) }? } else { vec![1; count] };
    let edge = |(index, weight)| {
        if is_adjacent && ACCEPTS_NULL_NEIGHBOURS && ranks.get(index) == MPI_PROC_NULL {
            return Ok(Edge { rank: NO_RANK, weight });
        }
        Ok(Edge { rank: ranks.arg(index).below(comm.size(), Class::Rank)? as i32, weight })
    };
    weights.into_iter().enumerate().map(edge).collect()
}

pub unsafe fn MPI_Dist_graph_create_adjacent(
    cx: &mut Cx,
    comm_old: MPI_Comm,
    indegree: Int,
    sources: List<Int>,
    sourceweights: List<Weight>,
    outdegree: Int,
    destinations: List<Int>,
    destweights: List<Weight>,
    info: MPI_Info,
    _reorder: Flag,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let (comm, hints) = (cx.intracomm(comm_old)?, cx.hints(info)?);
    let own = Adjacency {
        // SAFETY: `sources` and `sourceweights` are as long as the call's arguments say.
        sources: unsafe { edges(&comm, indegree.natural(Class::Arg)?, sources, sourceweights, true) }?,
        // SAFETY: `destinations` and `destweights` are as long as the call's arguments say.
        destinations: unsafe { edges(&comm, outdegree.natural(Class::Arg)?, destinations, destweights, true) }?,
        weighted: is_weighted(sourceweights) && is_weighted(destweights),
    };
    comm_dist_graph.give(with_topology(cx, comm_old, comm.size(), Topology::Distributed(own), hints)?)
}

pub unsafe fn MPI_Dist_graph_create(
    cx: &mut Cx,
    comm_old: MPI_Comm,
    n: Int,
    sources: List<Int>,
    degrees: List<Int>,
    destinations: List<Int>,
    weights: List<Weight>,
    info: MPI_Info,
    _reorder: Flag,
    comm_dist_graph: Out<MPI_Comm>,
) -> Result<()> {
    let (comm, hints, n) = (cx.intracomm(comm_old)?, cx.hints(info)?, n.natural(Class::Arg)?);
    // SAFETY: `sources` and `degrees` are as long as the call's arguments say.
    let (sources, degrees) = unsafe { (sources.items(n)?, degrees.naturals(n, Class::Arg)?) };
    // SAFETY: `degrees`, `destinations` and `weights` are as long as the call's arguments say.
    let (mut ends, mut given) =
        (unsafe { edges(&comm, degrees.iter().sum(), destinations, weights, false) }?.into_iter(), Vec::new());
    for (index, degree) in degrees.into_iter().enumerate() {
        let source = sources.arg(index).below(comm.size(), Class::Rank)? as i32;
        given.extend(ends.by_ref().take(degree).map(|edge| [source, edge.rank, edge.weight]));
    }
    let own = create::adjacency(cx, &comm, &given, is_weighted(weights))?;
    comm_dist_graph.give(with_topology(cx, comm_old, comm.size(), Topology::Distributed(own), hints)?)
}

pub fn MPI_Dist_graph_neighbors_count(
    mpi: &Mpi,
    comm: MPI_Comm,
    indegree: Out<Int>,
    outdegree: Out<Int>,
    weighted: Out<Flag>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let own = adjacency(&comm)?;
    indegree.set(own.sources.len() as i32);
    outdegree.set(own.destinations.len() as i32);
    weighted.give(own.weighted.into())
}

pub unsafe fn MPI_Dist_graph_neighbors(
    mpi: &Mpi,
    comm: MPI_Comm,
    maxindegree: Int,
    sources: ListOut<Int>,
    sourceweights: ListOut<Weight>,
    maxoutdegree: Int,
    destinations: ListOut<Int>,
    destweights: ListOut<Weight>,
) -> Result<()> {
    let comm = mpi.members(comm)?;
    let own = adjacency(&comm)?;
    for (edges, room, ranks, weights) in [
        (&own.sources, maxindegree, sources, sourceweights),
        (&own.destinations, maxoutdegree, destinations, destweights),
    ] {
        let room = room.natural(Class::Arg)?;
        // SAFETY: the arrays have room for `maxindegree` and `maxoutdegree` entries.
        unsafe { ranks.write(room, edges.iter().map(|edge| edge_end(edge.rank))) }?;
        if own.weighted && is_weighted(weights) && weights.address() != MPI_WEIGHTS_EMPTY {
            // SAFETY: the arrays have room for `maxindegree` and `maxoutdegree` entries.
            unsafe { weights.write(room, edges.iter().map(|edge| edge.weight)) }?;
        }
    }
    Ok(())
}
