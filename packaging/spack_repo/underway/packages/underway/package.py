"""spack repo add packaging/spack_repo/underway && spack install underway"""

from pathlib import Path
from typing import Any

from spack.package import depends_on, license, provides, requires, variant, version
from spack_repo.builtin.build_systems.makefile import MakefilePackage


class Underway(MakefilePackage):  # type: ignore[misc]
    """An MPI library for any MPI's programs, whose operations move on by themselves."""

    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")
    version("main", branch="main")

    variant("fortran", default=True, description="Build the Fortran bindings")
    variant("hwloc", default=True, description="Bind ranks by hwloc's topology")
    variant("verbs", default=False, description="Build the transport for RDMA verbs")

    provides("mpi@:5.0")
    requires("platform=linux")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("rust@1.89:", type="build")
    depends_on("hwloc@2:", when="+hwloc")
    depends_on("pkgconfig", type="build", when="+hwloc")
    depends_on("cxx", type="build", when="+verbs")
    depends_on("cmake", type="build", when="+verbs")
    depends_on("llvm+clang", type="build", when="+verbs")

    @property
    def build_targets(self) -> list[str]:
        features = " ".join(name for name in ("hwloc", "verbs") if self.spec.satisfies(f"+{name}"))
        return [f"FEATURES={features}", *(["FORTRAN="] if self.spec.satisfies("~fortran") else [])]

    @property
    def install_targets(self) -> list[str]:
        return [*self.build_targets, f"PREFIX={self.prefix}", "install"]

    def setup_dependent_package(self, module: Any, dependent_spec: Any) -> None:
        self.spec.mpicc = self.prefix.bin.mpicc
        self.spec.mpicxx = self.prefix.bin.mpicxx
        self.spec.mpifc = self.spec.mpif77 = self.prefix.bin.mpifort
