c_compiler: [gcc]
cxx_compiler: [gxx]
fortran_compiler: [gfortran]
# Later compilers write modules that earlier ones cannot read.
fortran_compiler_version: [14]
c_compiler_version: [14]
cxx_compiler_version: [14]
c_stdlib: [sysroot]
c_stdlib_version: ["2.28"]
