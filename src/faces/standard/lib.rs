//! `libmpi_abi.so.1`: the ABI of MPI 5.0. Its column of `values.txt` is all that it needs.

#[macro_use]
extern crate underway;

#[path = "../../abi/mod.rs"]
mod abi;
