# PROFILE=dev builds faster, with debug assertions.
PROFILE ?= release
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
COMMANDS := mpiexec mpirun mpicc mpicxx

# The launcher uses hwloc when its development files are there. FEATURES= leaves it out.
FEATURES ?= $(shell pkg-config --atleast-version=2 hwloc 2>/dev/null && echo hwloc)
CARGO_FLAGS := --features "$(FEATURES)"

.PHONY: all run test test-c clean

all:
	$(if $(filter hwloc,$(FEATURES)),,@echo "Building without hwloc: ranks are bound by what sysfs says.")
	$(CARGO) build --profile $(PROFILE) $(CARGO_FLAGS)
	@mkdir -p build/bin build/include build/lib
	@install -C $(TARGET)/libmpi.so build/lib/libmpi.so.12
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@ln -sf libmpi.so.12 build/lib/libmpich.so.12
	@install -C -m 644 include/mpi.h build/include/mpi.h
	@install -C $(TARGET)/underway build/bin/underway
	@for command in $(COMMANDS); do ln -sf underway build/bin/$$command; done

run: all
	@mkdir -p build/examples
	build/bin/mpicc -O2 -Wall -Wextra examples/tour.c -o build/examples/tour
	build/bin/mpiexec -n 2 build/examples/tour

test: all
	@rm -f build/rust-results
	scripts/rust-tests build/rust-results $(CARGO_FLAGS)
	@$(MAKE) --no-print-directory -C c_tests EARLIER="$(EARLIER) $(CURDIR)/build/rust-results"

# c_tests/README.md lists the variables that choose tests, settings and the MPI.
test-c: $(if $(filter underway,$(or $(MPI),underway)),all)
	@$(MAKE) --no-print-directory -C c_tests

clean:
	rm -rf build
	$(CARGO) clean
