# PROFILE=dev builds faster, with debug assertions.
PROFILE ?= release
CARGO ?= cargo
PREFIX ?= /usr/local
FC := $(if $(filter default,$(origin FC)),gfortran,$(FC))
TARGET := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
VERSION := $(shell sed -n '/^version/{s/.*"\(.*\)"/\1/p;q}' Cargo.toml)
DIST := underway-$(VERSION)-$(shell uname -m)

# Each optional part is built when what it needs is there. FEATURES= and FORTRAN= leave them out.
HAS_HWLOC = $(shell pkg-config --atleast-version=2 hwloc 2>/dev/null && echo hwloc)
HAS_VERBS = $(shell command -v cmake >/dev/null && ls /usr/lib*/llvm*/lib*/libclang.so /usr/lib*/libclang.so 2>/dev/null | sed 's/.*/verbs/;q')
ifeq ($(origin FEATURES),undefined)
FEATURES := $(HAS_HWLOC) $(HAS_VERBS)
endif
FORTRAN ?= $(shell command -v $(FC))
CARGO_FLAGS := --features "$(strip $(FEATURES))"
COMMANDS := mpiexec mpirun mpicc mpicxx mpic++ mpiCC $(if $(FORTRAN),mpifort mpif90 mpif77)

.PHONY: all library fortran generated run test test-c test-calls test-loom test-verbs test-nfs test-memory fuzz soak bench install dist clean

all: library
	@$(if $(FORTRAN),$(MAKE) --no-print-directory -s fortran,echo "Building without Fortran: there is no $(FC).")

library: build/lib/underway/as-libmpi.so build/lib/underway/as-libmpich.so
	$(if $(filter hwloc,$(FEATURES)),,@echo "Building without hwloc: ranks are bound by what sysfs says.")
	$(if $(filter verbs,$(FEATURES)),,@echo "Building without verbs, which needs cmake and libclang.")
	$(CARGO) build --profile $(PROFILE) $(CARGO_FLAGS)
	@mkdir -p build/bin build/include build/lib/pkgconfig
	@install -C $(TARGET)/libmpi.so build/lib/libmpi.so.12
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@ln -sf libmpi.so.12 build/lib/libmpich.so.12
	@echo called_from_lib:/libmpi.so.12 >build/lib/underway/tsan.supp
	@install -C -m 644 $(TARGET)/generated/mpi.h build/include/mpi.h
	@sed 's/@VERSION@/$(VERSION)/' scripts/underway.pc.in >build/lib/pkgconfig/underway.pc
	@ln -sf underway.pc build/lib/pkgconfig/mpi.pc
	@install -C $(TARGET)/underway build/bin/underway
	@for command in $(COMMANDS); do ln -sf underway build/bin/$$command; done

# src/preload/stand_in.c says what these are. They name the library by a path, since its soname may be their own.
build/lib/underway/as-%.so: src/preload/stand_in.c
	@mkdir -p $(@D)
	@$(CC) -shared -nostdlib -xc /dev/null -o $@.needed -Wl,-soname,'$$ORIGIN/../libmpi.so.12'
	$(CC) -O1 -Wall -Wextra $(WERROR) -fPIC -shared $< -o $@ -Wl,-soname,$*.so.12,--no-as-needed $@.needed -ldl
	@rm $@.needed

fortran: build/lib/libunderwayfort.so.1

build/lib/libunderwayfort.so.1: $(addprefix $(TARGET)/generated/,entries.c mpif.h mpi.f90) $(wildcard src/fortran/*.h)
	install -m 644 $(TARGET)/generated/mpif.h build/include/mpif.h
	$(CC) -O1 -fPIC -fcommon -Wall -Wextra $(WERROR) -Ibuild/include -Isrc/fortran -c $(TARGET)/generated/entries.c -o $(TARGET)/generated/entries.o
	$(FC) -O1 -fPIC -Jbuild/include -c $(TARGET)/generated/mpi.f90 -o $(TARGET)/generated/mpi.o
	$(CC) -shared $(TARGET)/generated/*.o -o $@ -Wl,-soname,$(@F) -Wl,-rpath,'$$ORIGIN' -Lbuild/lib -lmpi
	ln -sf $(@F) build/lib/libunderwayfort.so

# The header and the coverage page are committed, to be read without a build.
generated: library
	cp $(TARGET)/generated/mpi.h include/
	cp $(TARGET)/generated/coverage.md docs/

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

test-calls: all
	scripts/test-calls $(ONLY)

test-loom:
	RUSTFLAGS="--cfg loom" $(CARGO) test --lib --target-dir target/loom interleavings

test-verbs: all
	@$(MAKE) --no-print-directory -s -j2 -C c_tests programs
	scripts/softroce-vm $$($(CARGO) test --lib --no-run --color never $(CARGO_FLAGS) 2>&1 | sed -n 's/^ *Executable.*(\(.*\))$$/\1/p') --ignored verbs
	SOFTROCE_TIMEOUT=3000 scripts/softroce-vm make --no-print-directory -C c_tests PASSES="$(or $(PASSES),verbs)" ONLY="$(ONLY)" SLOWDOWN=10

test-nfs: all
	scripts/test-nfs

test-memory: all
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
	cp -R LICENSE README.md docs "$(DESTDIR)$(PREFIX)/share/doc/underway"

dist:
	rm -rf build/dist
	$(MAKE) install DESTDIR= PREFIX=build/dist/$(DIST)
	tar -czf build/$(DIST).tar.gz -C build/dist $(DIST)

clean:
	rm -rf build
	$(CARGO) clean
