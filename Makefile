# PROFILE=dev builds faster, with debug assertions.
PROFILE ?= release
CARGO ?= cargo
PREFIX ?= /usr/local
FC := $(if $(filter default,$(origin FC)),gfortran,$(FC))
TARGET := $(or $(CARGO_TARGET_DIR),target)$(addprefix /,$(CARGO_BUILD_TARGET))/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VERSION := $(shell sed -n '/^version/{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
MAN = $(DESTDIR)$(PREFIX)/share/man/man1
DIST := underway-$(VERSION)-$(shell uname -m)

# Each optional part is built when what it needs is there. FEATURES= and FORTRAN= leave them out.
HAS_HWLOC = $(shell pkg-config --atleast-version=2 hwloc 2>/dev/null && echo hwloc)
HAS_VERBS = $(shell command -v cmake >/dev/null && ls /usr/lib*/llvm*/lib*/libclang.so /usr/lib*/libclang.so 2>/dev/null | sed 's/.*/verbs/;q')
ifeq ($(origin FEATURES),undefined)
FEATURES := $(HAS_HWLOC) $(HAS_VERBS)
endif
FORTRAN ?= $(shell command -v $(FC))
CARGO_FLAGS := --features "$(addprefix underway/,$(strip $(FEATURES)))"
# With `-p`, cargo would give the dependencies other features than `make test` does, and build everything again.
RUST_TEST := $(CARGO) test -q --lib $(CARGO_FLAGS) --
COMMANDS := mpiexec mpirun mpicc mpicxx mpic++ mpiCC mpicc_abi mpicxx_abi mpichversion ompi_info $(if $(FORTRAN),mpifort mpif90 mpif77)

.PHONY: all core generated run rust-test-programs test test-c test-calls test-headers test-gpu test-loom test-ofi test-psm3 test-pmix test-slurm test-hosts test-scale test-plans test-verbs test-nfs test-memory test-memory-rust fuzz soak bench install dist wheel clean

all: core
	@$(MAKE) --no-print-directory -s -j2 $(LIBRARIES)
	$(if $(FORTRAN),,@echo "Building without Fortran: there is no $(FC).")

# What cargo builds: the three faces and the command.
core:
	$(if $(filter hwloc,$(FEATURES)),,@echo "Building without hwloc: ranks are bound by what sysfs says.")
	$(if $(filter verbs,$(FEATURES)),,@echo "Building without verbs, which needs cmake and libclang.")
	$(CARGO) build --profile $(PROFILE) $(CARGO_FLAGS)
	@mkdir -p build/bin build/include build/lib/pkgconfig build/lib/underway
	@install -C $(TARGET)/libmpi.so build/lib/libmpi.so.12
	@install -C $(TARGET)/libmpi_abi.so build/lib/libmpi_abi.so.1
	@install -C $(TARGET)/libopen_mpi.so build/lib/libmpi.so.40
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@ln -sf libmpi.so.12 build/lib/libmpich.so.12
	@ln -sf libmpi_abi.so.1 build/lib/libmpi_abi.so
	@printf 'called_from_lib:/%s$$\n' libmpi.so.12 libmpich.so.12 libmpi_abi.so.1 libmpi.so.40 >build/lib/underway/tsan.supp
	@install -C -m 644 $(MPICH)/unsupported.txt build/lib/underway/
	@install -C -m 644 $(MPICH)/mpi.h include/mpi-ext.h build/include/
	@install -C -m 644 $(TARGET)/generated/standard/mpi.h build/include/mpi_abi.h
	@install -C -m 644 -D $(OPEN_MPI)/mpi.h build/tests/include/mpi.h
	@sed 's/@VERSION@/$(VERSION)/' scripts/underway.pc.in >build/lib/pkgconfig/underway.pc
	@ln -sf underway.pc build/lib/pkgconfig/mpi.pc
	@install -C $(TARGET)/underway build/bin/underway
	@for command in $(COMMANDS); do ln -sf underway build/bin/$$command; done

include src/libraries.mk

# The header and the pages of coverage and options are committed, to be read without a build.
generated: core
	cp $(MPICH)/mpi.h include/
	cp $(MPICH)/coverage.md docs/
	build/bin/underway manual markdown >docs/options.md

run: all
	@mkdir -p build/examples
	build/bin/mpicc -O2 -Wall -Wextra examples/tour.c -o build/examples/tour
	build/bin/mpiexec -n 2 build/examples/tour

rust-test-programs:
	$(CARGO) test --no-run $(CARGO_FLAGS)

test: all
	@rm -f build/rust-results
	scripts/rust-tests build/rust-results $(CARGO_FLAGS)
	@$(MAKE) --no-print-directory -C c_tests EARLIER="$(EARLIER) $(CURDIR)/build/rust-results"

# c_tests/README.md lists the variables that choose tests, settings and the MPI.
test-c: $(if $(filter underway,$(or $(MPI),underway)),all)
	@$(MAKE) --no-print-directory -C c_tests

test-calls: all
	scripts/test-calls $(ONLY)

test-headers: all
	scripts/test-headers $(ONLY)
	CUDA_INCLUDE=$$(echo $(CURDIR)/target/originals/cuda/targets/*/include) $(RUST_TEST) --ignored declarations

test-gpu: all
	scripts/test-gpu

test-ofi: all
	FI_PROVIDER=$(or $(PROVIDER),tcp) $(RUST_TEST) --ignored ofi_conforms
	@$(MAKE) --no-print-directory -C c_tests PASSES=ofi

test-psm3: all
	scripts/test-psm3 $(ONLY)

test-pmix: all
	scripts/test-pmix $(ONLY)

test-slurm: all
	scripts/test-slurm

test-hosts: all
	scripts/test-hosts

test-scale:
	$(RUST_TEST) --include-ignored --nocapture simulation::scale

# It takes 10 minutes, and several times as long without optimisation.
test-plans:
	$(CARGO) test -q --release -p underway --lib -- --ignored coll::plan

test-loom:
	RUSTFLAGS="--cfg loom" $(CARGO) test -p underway --lib --target-dir target/loom interleavings

# The 64 ranks of `hang/tight` take over 2 GiB, and 7 GiB over libfabric.
test-verbs: export SOFTROCE_MEMORY ?= $(if $(filter ofi-verbs,$(PASSES)),12G,6G)
test-verbs: all
	@$(MAKE) --no-print-directory -s -j2 -C c_tests programs
	scripts/softroce-vm $$($(CARGO) test --lib --no-run --color never $(CARGO_FLAGS) 2>&1 | sed -n 's/^ *Executable.*(\(.*\/underway-.*\))$$/\1/p') --ignored verbs
	SOFTROCE_TIMEOUT=3000 scripts/softroce-vm make --no-print-directory -C c_tests PASSES="$(or $(PASSES),verbs)" ONLY="$(ONLY)" SLOWDOWN=10

test-nfs: all
	scripts/test-nfs

# Memcheck is slow, so property tests get few cases, and each simulation one seed.
test-memory-rust:
	PROPTEST_CASES=$(or $(CASES),8) SIM_SEED=$${SIM_SEED:-1} $(CARGO) test -p underway --lib $(CARGO_FLAGS) \
		--config 'target."cfg(unix)".runner = "valgrind -q --error-exitcode=9 --fair-sched=yes"' -- --test-threads=1

test-memory: all test-memory-rust
	@$(MAKE) --no-print-directory -C c_tests PASSES=under UNDER=MPIR_CVAR_CH4_CMA_ENABLE=0 SLOWDOWN=10 WRAP="valgrind -q --error-exitcode=9 --undef-value-errors=no --fair-sched=yes"

fuzz:
	scripts/fuzz $(or $(MINUTES),10) $(CARGO_FLAGS)

soak: all
	@$(MAKE) --no-print-directory -s -C c_tests programs ONLY=soak/random
	scripts/soak $(or $(MINUTES),30)

bench: all
	scripts/bench $(PEERS)

install: all
	mkdir -p "$(DESTDIR)$(PREFIX)/share/doc/underway"
	cd build && cp -dR --remove-destination bin include lib "$(abspath $(DESTDIR)$(PREFIX))"
	cp -R LICENSE README.md CHANGELOG.md docs "$(DESTDIR)$(PREFIX)/share/doc/underway"
	install -D -m 644 packaging/modulefile "$(DESTDIR)$(PREFIX)/share/modulefiles/underway"
	mkdir -p "$(MAN)"
	for page in mpiexec mpicc underway; do build/bin/underway manual $$page >"$(MAN)/$$page.1" || exit; done
	echo .so man1/mpiexec.1 >"$(MAN)/mpirun.1"
	for command in mpicxx mpifort mpicc_abi mpicxx_abi; do echo .so man1/mpicc.1 >"$(MAN)/$$command.1"; done

dist:
	scripts/build-portable build/dist/$(DIST)
	tar -czf build/$(DIST).tar.gz -C build/dist $(DIST)

wheel:
	python3 -m pip wheel --no-deps --wheel-dir build .

clean:
	rm -rf build
	$(CARGO) clean
