# The libraries that are written in C and Fortran. The top Makefile builds them after cargo has written their sources.

MPICH := $(TARGET)/generated/mpich
OPEN_MPI := $(TARGET)/generated/openmpi
SUPPLIED := libmpi.so.12 libmpich.so.12 libmpi_abi.so.1 libmpi.so.40 libmpi_mpifh.so.40 libmpi_usempi_ignore_tkr.so.40 \
    libmpi_usempif08.so.40 libmpi_cxx.so.40
LIBRARIES := $(if $(FORTRAN),build/lib/libunderwayfort.so.1) $(addprefix build/lib/,$(filter libmpi_%.so.40,$(SUPPLIED))) \
    $(addprefix build/lib/underway/,libunderway-choose.so libunderway-late.so network-check $(addprefix as-,$(SUPPLIED)))

COMPILE = $(CC) -O1 -fPIC -Wall -Wextra $(WERROR)
LINK = -shared -o $@ -Wl,-soname,$(@F),--enable-new-dtags,-rpath,'$$ORIGIN',--no-as-needed -Lbuild/lib

# It needs -O2, which turns its last call into a jump.
build/lib/underway/libunderway-choose.so: src/preload/choose.c
	$(COMPILE) -O2 -shared $< -o $@ -ldl

build/lib/underway/libunderway-late.so: $(MPICH)/late.c
	$(COMPILE) -O2 -shared -Wl,-Bsymbolic $< -o $@

build/lib/underway/network-check: src/site/network-check.c $(MPICH)/mpi.h
	$(COMPILE) -O2 -pthread -I$(MPICH) $< -o $@ -Wl,--enable-new-dtags,-rpath,'$$ORIGIN/..' -Lbuild/lib -lmpi -ldl

# src/preload/choose.c says what these are. They name our library by a path, since its soname is their own.
build/lib/underway/as-%:
	$(CC) -shared -nostdlib -xc /dev/null -o $@.needed -Wl,-soname,'$$ORIGIN/../$*'
	$(CC) -shared -nostdlib -o $@ -Wl,-soname,$*,--no-as-needed $@.needed
	rm $@.needed

$(TARGET)/generated/%/entries.o: $(addprefix $(TARGET)/generated/%/,entries.c mpi.h) $(wildcard src/fortran/*.h src/faces/*/*.h)
	$(COMPILE) -I$(@D) -Isrc/faces/$* -Isrc/fortran -c $< -o $@

$(MPICH)/%.o: $(MPICH)/%.f90
	$(FC) -O1 -fPIC -J$(@D) -c $< -o $@

$(MPICH)/mpi.o: $(MPICH)/mpi_f08.o
$(MPICH)/mpi_ext.o: $(MPICH)/mpi.o

# mpifort builds the modules for another compiler from their source.
build/lib/libunderwayfort.so.1: $(addprefix $(MPICH)/,entries.o mpi.o mpi_f08.o mpi_ext.o mpif.h mpif-ext.h mpif-explicit-kinds.h)
	install -m 644 $(addprefix $(MPICH)/,mpif.h mpif-ext.h mpi.mod mpi_f08.mod mpi_ext.mod mpi_f08_ext.mod) build/include/
	install -m 644 -D $(MPICH)/mpif-explicit-kinds.h build/include/underway/explicit-kinds/mpif.h
	install -m 644 $(addprefix $(MPICH)/,mpi.f90 mpi_f08.f90 mpi_ext.f90) build/include/underway/
	$(CC) $(filter %.o,$^) $(LINK) -lmpi
	ln -sf $(@F) build/lib/libunderwayfort.so

# All of Open MPI's Fortran is in this one, and its other two libraries only need it.
build/lib/libmpi_mpifh.so.40: $(addprefix $(OPEN_MPI)/,entries.o spellings.ld $(if $(FORTRAN),mpi_types.o mpi_f08_types.o))
	$(CC) $^ $(LINK) -l:libmpi.so.40

$(OPEN_MPI)/spellings.ld: $(OPEN_MPI)/entries.o src/faces/openmpi/spellings.awk
	$(or $(NM),nm) $< >$@.names
	awk -f $(lastword $^) $@.names >$@

$(OPEN_MPI)/%_types.o: src/faces/openmpi/types.f90
	$(FC) -cpp -DNAME=$*_types -O1 -fPIC -J$(@D) -c $< -o $@

build/lib/libmpi_use%.so.40: build/lib/libmpi_mpifh.so.40
	$(CC) -nostdlib $(LINK) -l:$(<F)

build/lib/libmpi_cxx.so.40: src/faces/openmpi/cxx.c $(OPEN_MPI)/mpi.h
	$(COMPILE) -I$(OPEN_MPI) $< $(LINK) -l:libmpi.so.40

.SECONDARY:
