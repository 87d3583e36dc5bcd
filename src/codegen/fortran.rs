//! What the Fortran entry points and modules agree on: which functions and parameters Fortran has, and their names.

use super::definition::{Function, Parameter};

impl Function {
    /// Whether it is a subroutine of some Fortran binding that ends with `ierror`.
    fn is_subroutine(&self) -> bool {
        let converts_from_c = ["_c2f", "_f2c", "_f082c"].iter().any(|part| self.name.contains(part));
        (self.name.starts_with("MPI_") || self.is_for_faults())
            && !self.name.starts_with("MPI_T_")
            && self.returns.is_none()
            && !converts_from_c
            && self.name != "MPI_Pcontrol"
    }

    /// Large counts are for `mpi_f08` alone.
    pub fn is_in_mpif(&self) -> bool {
        self.is_subroutine() && !self.name.ends_with("_c")
    }

    /// An address and a count are one kind in Fortran, so a form that only swaps them is no other procedure.
    pub fn is_in_f08(&self) -> bool {
        let is_same = self.large && self.parameters.iter().all(|it| it.kind != "Count" && it.kind != "Disp");
        self.is_subroutine() && !self.is_removed() && !is_same
    }

    /// Whether the module `mpi` has a second name for it, for an address that is a `C_PTR`.
    pub fn has_cptr_form(&self) -> bool {
        self.is_in_mpif() && self.parameters.iter().any(|it| it.name == "baseptr")
    }

    pub fn is_for_faults(&self) -> bool {
        self.path.contains("::faults::")
    }

    pub fn is_removed(&self) -> bool {
        self.path.contains("::removed::")
    }

    /// The parameters that Fortran has too.
    pub fn dummies(&self) -> impl Iterator<Item = &Parameter> {
        let starts = self.name.starts_with("MPI_Init") || self.name == "MPI_Info_create_env";
        self.parameters.iter().filter(move |it| !(starts && it.name.starts_with("arg")))
    }

    /// Whether `mpi_f08` passes it descriptors.
    fn has_buffers(&self) -> bool {
        self.parameters.iter().any(Parameter::is_buffer)
    }

    /// The standard's name for its procedure in `mpi_f08`.
    pub fn specific(&self) -> String {
        format!("{}_f08{}", self.name, if self.has_buffers() { "ts" } else { "" })
    }
}

impl Parameter {
    pub fn is_buffer(&self) -> bool {
        self.kind == "Source" || self.kind == "Sink"
    }

    pub fn is_status(&self) -> bool {
        self.kind.contains("Status")
    }

    pub fn is_list(&self) -> bool {
        self.shape.starts_with("List")
    }
}
