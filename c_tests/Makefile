# The C suite. README.md says how to run it and how to write a test.

BUILD ?= $(abspath ../build)
MPI ?= underway
OUT := $(BUILD)/tests/$(MPI)$(addprefix -,$(ABI))$(if $(HEADER),-foreign)

# ABI chooses a face, and HEADER the folder of another mpi.h for it. The tests are then the C programs but for EXCEPT, and
# those that look at that header.
ifneq ($(ABI),)
BUILD_mpich := -I$(or $(HEADER),$(BUILD)/include) -lmpi
BUILD_standard := -I$(or $(HEADER),$(BUILD)/include) -DMPI_ABI -lmpi_abi
BUILD_openmpi := -I$(or $(HEADER),$(BUILD)/tests/include) -l:libmpi.so.40
MPICC := cc -Wl,--no-as-needed -L$(BUILD)/lib $(or $(BUILD_$(ABI)),$(error ABI must be mpich, standard or openmpi))
PASSES ?= plain
endif

ifeq ($(MPI),underway)
MPICC ?= $(BUILD)/bin/mpicc
MPIFORT ?= $(if $(wildcard $(BUILD)/lib/libunderwayfort.so),$(BUILD)/bin/mpifort)
MPIEXEC ?= $(BUILD)/bin/mpiexec
HEADERS := $(wildcard $(BUILD)/include/*)
else ifeq ($(MPI),mpich)
MPICC ?= mpicc.mpich
MPIFORT ?= $(shell command -v gfortran >/dev/null && command -v mpifort.mpich)
MPIEXEC ?= env UCX_NET_DEVICES=lo UCX_LOG_LEVEL=error mpiexec.mpich -iface lo
endif

# A pass runs the suite under one set of variables. To add one, name it here and define PASS_<name>.
PASSES ?= $(if $(UNDER),under,$(if $(filter underway,$(MPI)),plain tcp mixed,plain))
PASS_plain :=
PASS_tcp := MPIR_CVAR_NOLOCAL=1 UCX_TLS=tcp,self UCX_NET_DEVICES=lo
PASS_mixed := MPIR_CVAR_NUM_CLIQUES=2 UCX_NET_DEVICES=lo
PASS_verbs := MPIR_CVAR_NOLOCAL=1 UCX_NET_DEVICES=rxe0:1,lo
PASS_ofi := MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=$(or $(PROVIDER),tcp) UCX_NET_DEVICES=lo
PASS_psm3 := MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=psm3 PSM3_DEVICES=self,shm
PASS_ofi-verbs := MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=verbs UCX_NET_DEVICES=rxe0,lo
PASS_under := $(UNDER)

CFLAGS ?= -O1 -g
FFLAGS ?= -O1 -g
WARNINGS := -Wall -Wextra -Werror
# GCC takes MPI_STATUSES_IGNORE for an empty array where a header declares the parameter with brackets.
FOREIGN := $(if $(filter underway,$(MPI)$(HEADER)),,-Wno-stringop-overflow -Wno-stringop-overread)

SOURCES := $(sort $(wildcard */*.c */*.f90 */*.f */*.sh))
SOURCES := $(filter $(foreach name,$(or $(ONLY),%),$(name) $(name).c $(name).f90 $(name).f $(name).sh $(name:/=)/%),$(SOURCES))
$(if $(SOURCES),,$(error No test matches ONLY=$(ONLY)))
# A program with a script of the same name is run by that script.
TESTS := $(filter-out $(foreach script,$(filter %.sh,$(SOURCES)),$(addprefix $(script:.sh=),.c .f90 .f)),$(SOURCES))
ifneq ($(ABI),)
TESTS := $(filter-out $(EXCEPT) $(if $(filter mpich,$(ABI)),,abi/symbols.c),$(filter %.c $(if $(HEADER),abi/values.sh $(if $(MODULES),abi/bindings.sh)),$(TESTS)))
else
TESTS := $(filter-out $(EXCEPT) abi/bindings.sh,$(TESTS))
endif
ifneq ($(MPI),underway)
TESTS := $(filter-out $(shell grep -lE '^(//|\#|!) ours:' $(TESTS)),$(TESTS))
endif
COMPILED := $(wildcard $(foreach test,$(basename $(TESTS)),$(test).c $(if $(MPIFORT),$(test).f90 $(test).f)))

flags = $(shell sed -nE 's,^(//|!) flags:,,p' $<)

export BUILD MPI MPICC MPIFORT MPIEXEC OUT WRAP SLOWDOWN

.PHONY: test programs

# A test that does not compile fails when its turn comes, and the others still run.
test:
	-@$(MAKE) --no-print-directory -s -k -j$$(nproc) programs
	@mkdir -p $(OUT) && cat /dev/null $(EARLIER) >$(OUT)/results
	@$(foreach pass,$(PASSES),./run $(pass) '$(PASS_$(pass))' $(TESTS) &&) true
	@awk '{ count[$$1]++ } $$1 == "FAIL" { print } \
	    END { if (count["skip"]) print count["skip"] " skipped"; \
	          print count["ok"] + 0 " passed, " count["FAIL"] + 0 " failed"; exit count["FAIL"] > 0 }' $(OUT)/results

programs: $(addprefix $(OUT)/,$(basename $(COMPILED)))

$(OUT)/%: %.c $(wildcard *.h */*.h) $(HEADERS)
	@mkdir -p $(@D) && rm -f $@
	$(MPICC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(FOREIGN) $(CFLAGS) -I. $< -o $@ -pthread -lm $(flags)

$(filter $(OUT)/gpu/%,$(addprefix $(OUT)/,$(basename $(COMPILED)))): $(OUT)/gpu/libcuda.so.1

$(OUT)/gpu/libcuda.so.1: gpu/stand-in/driver.c gpu/driver.h
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -D_GNU_SOURCE $(WARNINGS) $(CFLAGS) -shared -fPIC -Wl,-soname,$(@F) $< -o $@ -pthread

# A test of the large-count functions includes its twin.
$(patsubst %.c,$(OUT)/%,$(wildcard chapters/*_c.c)): $(OUT)/%_c: %.c

define FORTRAN
	@mkdir -p $(@D) && rm -f $@
	$(MPIFORT) $(FFLAGS) -I. -J$(@D) $< -o $@ $(flags)
endef

$(OUT)/%: %.f90 $(HEADERS)
	$(FORTRAN)

$(OUT)/%: %.f $(HEADERS)
	$(FORTRAN)
