# PROFILE=dev builds faster, with debug assertions.
PROFILE ?= release
CARGO ?= cargo
TARGET := $(or $(CARGO_TARGET_DIR),target)/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))
COMMANDS := mpiexec mpirun mpicc mpicxx

.PHONY: all clean

all:
	$(CARGO) build --profile $(PROFILE)
	@mkdir -p build/bin build/include build/lib
	@install -C $(TARGET)/libmpi.so build/lib/libmpi.so.12
	@ln -sf libmpi.so.12 build/lib/libmpi.so
	@ln -sf libmpi.so.12 build/lib/libmpich.so.12
	@install -C -m 644 include/mpi.h build/include/mpi.h
	@install -C $(TARGET)/underway build/bin/underway
	@for command in $(COMMANDS); do ln -sf underway build/bin/$$command; done

clean:
	rm -rf build
	$(CARGO) clean
