// Loads two versions of a plugin under one name, and sends a message while each is loaded.
// flags: -ldl
#include <dlfcn.h>

#include "check.h"

int main(void) {
    for (int version = 1, got; version <= 2; version++) {
        CHECK(rename(version == 1 ? "1.so" : "2.so", "plugin.so") == 0);
        void *plugin = dlopen("./plugin.so", RTLD_NOW);
        if (version == 1) start();
        MPI_Sendrecv(dlsym(plugin, "value"), 1, MPI_INT, 0, 0, &got, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
        CHECK_EQ(got, version);
        dlclose(plugin);
    }
    return finish();
}
