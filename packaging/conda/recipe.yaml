# rattler-build build --recipe packaging/conda --channel conda-forge
package:
  name: underway
  version: 0.3.0

source:
  path: ../..

build:
  script:
    - make install PREFIX="$PREFIX" FEATURES=verbs
  dynamic_linking:
    # The libraries find each other by themselves, and the stand-ins name theirs by a path.
    binary_relocation: false

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - ${{ compiler('fortran') }}
    - ${{ stdlib('c') }}
    - rust >=1.89
    - cmake <4
    - libclang
    - clang
    - make
  # All of them have bin/mpiexec.
  run_constraints:
    - mpich <0.0a0
    - openmpi <0.0a0

tests:
  - files:
      source:
        - examples/tour.c
    requirements:
      run:
        - ${{ compiler('c') }}
    script:
      - MPICH_CC="$CC" mpicc examples/tour.c -o tour
      - timeout 60 mpiexec -n 2 ./tour | grep Underway

about:
  summary: An MPI library for any MPI's programs, whose operations move on by themselves
  license: MIT
  license_file: LICENSE
