// Collectives and two whole programs on hosts whose links set the pace, in plain MPI with one rank on each host. Each checks
// its answer, and prints a line as bench.c does.
// usage: links MBIT NAME...
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD
#define EACH(at, count) for (int at = 0; at < (count); at++)
static int rank, size;
static double bytes_per_second;

static void need(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "rank %d: %s has a wrong answer\n", rank, what);
    MPI_Abort(WORLD, 1);
}

static void report(const char *name, double figure, const char *unit) {
    if (rank == 0) printf("slow_%s %d %.4g %s\n", name, size, figure, unit), fflush(stdout);
}

static double begin(void) { return MPI_Barrier(WORLD), MPI_Wtime(); }

// The slowest rank's time.
static double since(double began) {
    double time = MPI_Wtime() - began;
    MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return time;
}

// Calls on 2 MiB, as the time that the busiest link needs for its least possible load, over the time that they take.
static void collectives(void) {
    enum { COUNT = 1 << 18, CALLS = 3 };
    static double out[COUNT], in[COUNT];
    const char *names[] = {"bcast", "allreduce", "allgather", "alltoall", "reduce_scatter"};
    double others = (size - 1.0) / size, loads[] = {1, 2 * others, others, others, others};
    int block = COUNT / size;
    EACH(at, COUNT) out[at] = rank;
    EACH(kind, 5) {
        double total = 0, sum = size * (size - 1) / 2;
        // The first call makes the connections.
        for (int call = -1; call < CALLS; call++) {
            EACH(at, COUNT) in[at] = rank;
            double began = begin();
            if (kind == 0) MPI_Bcast(in, COUNT, MPI_DOUBLE, size - 1, WORLD);
            if (kind == 1) MPI_Allreduce(out, in, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);
            if (kind == 2) MPI_Allgather(out, block, MPI_DOUBLE, in, block, MPI_DOUBLE, WORLD);
            if (kind == 3) MPI_Alltoall(out, block, MPI_DOUBLE, in, block, MPI_DOUBLE, WORLD);
            if (kind == 4) MPI_Reduce_scatter_block(out, in, block, MPI_DOUBLE, MPI_SUM, WORLD);
            total += since(began) * (call >= 0);
            EACH(at, kind == 4 ? block : block * size)
                need(in[at] == (kind == 0 ? size - 1 : kind == 1 || kind == 4 ? sum : at / block), names[kind]);
        }
        report(names[kind], 100 * loads[kind] * sizeof in / bytes_per_second / (total / CALLS), "%");
    }
}

// Heat in a periodic box, of which each rank has a slab. The inner layers are updated while the faces travel.
enum { SIDE = 256, FACE = SIDE * SIDE, LAYERS = 128 };
typedef double Layer[SIDE][SIDE];

static void diffuse(Layer *old, Layer *new, int z) {
    EACH(y, SIDE) {
        const double *row = old[z][y], *north = old[z][(y + 1) % SIDE], *south = old[z][(y + SIDE - 1) % SIDE];
        EACH(x, SIDE) {
            double across = row[(x + 1) % SIDE] + row[(x + SIDE - 1) % SIDE] + north[x] + south[x];
            new[z][y][x] = row[x] / 4 + (across + old[z - 1][y][x] + old[z + 1][y][x]) / 8;
        }
    }
}

static void stencil(void) {
    enum { STEPS = 20 };
    Layer *grids[] = {calloc(LAYERS + 2, sizeof(Layer)), calloc(LAYERS + 2, sizeof(Layer))};
    int below = (rank + size - 1) % size, above = (rank + 1) % size;
    double wave = 2 * acos(-1) / (LAYERS * size), began = 0;
    need(grids[0] && grids[1], "calloc");
    EACH(z, LAYERS) EACH(y, SIDE) EACH(x, SIDE) grids[0][z + 1][y][x] = sin(wave * (rank * LAYERS + z));
    EACH(step, STEPS + 2) {
        Layer *old = grids[step % 2], *new = grids[1 - step % 2];
        MPI_Request requests[4];
        MPI_Status statuses[4];
        if (step == 2) began = begin();
        MPI_Irecv(old[0], FACE, MPI_DOUBLE, below, 0, WORLD, requests);
        MPI_Irecv(old[LAYERS + 1], FACE, MPI_DOUBLE, above, 1, WORLD, requests + 1);
        MPI_Isend(old[LAYERS], FACE, MPI_DOUBLE, above, 0, WORLD, requests + 2);
        MPI_Isend(old[1], FACE, MPI_DOUBLE, below, 1, WORLD, requests + 3);
        for (int z = 2; z < LAYERS; z++) diffuse(old, new, z);
        MPI_Waitall(4, requests, statuses);
        diffuse(old, new, 1), diffuse(old, new, LAYERS);
    }
    report("stencil", since(began) / STEPS * 1e3, "ms");
    // A sine keeps its shape, and loses the same part of itself in each step.
    double left = pow(0.75 + cos(wave) / 4, STEPS + 2);
    EACH(z, LAYERS) need(fabs(grids[0][z + 1][z][SIDE - 1] - left * sin(wave * (rank * LAYERS + z))) < 1e-9, "the stencil");
    free(grids[0]), free(grids[1]);
}

// A residual network learns to give zeros, each rank on samples of its own. A layer's gradient is summed over the ranks while
// those of the layers before it are computed.
enum { WIDTH = 256, DEPTH = 6, SAMPLES = 64 };
static double weights[DEPTH][WIDTH][WIDTH], gradients[DEPTH][WIDTH][WIDTH], values[DEPTH + 1][SAMPLES][WIDTH];

static void add_scaled(double *restrict sum, const double *restrict row, double factor) { EACH(at, WIDTH) sum[at] += factor * row[at]; }

// Returns this rank's loss before the step.
static double learn(void) {
    static double errors[SAMPLES][WIDTH];
    MPI_Request requests[DEPTH];
    double loss = 0;
    EACH(layer, DEPTH) EACH(sample, SAMPLES) {
        double *in = values[layer][sample], *out = memcpy(values[layer + 1][sample], in, sizeof *errors);
        EACH(unit, WIDTH) add_scaled(out, weights[layer][unit], tanh(in[unit]));
    }
    memcpy(errors, values[DEPTH], sizeof errors);
    EACH(sample, SAMPLES) EACH(unit, WIDTH) loss += errors[sample][unit] * errors[sample][unit];
    for (int layer = DEPTH - 1; layer >= 0; layer--) {
        memset(gradients[layer], 0, sizeof *gradients);
        EACH(sample, SAMPLES) EACH(unit, WIDTH) add_scaled(gradients[layer][unit], errors[sample], tanh(values[layer][sample][unit]));
        MPI_Iallreduce(MPI_IN_PLACE, gradients[layer], WIDTH * WIDTH, MPI_DOUBLE, MPI_SUM, WORLD, requests + layer);
        EACH(sample, SAMPLES) {
            double through[WIDTH] = {0};
            EACH(unit, WIDTH) EACH(next, WIDTH) through[unit] += weights[layer][unit][next] * errors[sample][next];
            EACH(unit, WIDTH) errors[sample][unit] += through[unit] / pow(cosh(values[layer][sample][unit]), 2);
        }
    }
    for (int layer = DEPTH - 1; layer >= 0; layer--) {
        MPI_Wait(requests + layer, MPI_STATUS_IGNORE);
        EACH(unit, WIDTH) add_scaled(weights[layer][unit], gradients[layer][unit], -0.01 / (SAMPLES * size));
    }
    return loss;
}

static void training(void) {
    enum { STEPS = 10 };
    srand(rank + 1);
    EACH(sample, SAMPLES) EACH(unit, WIDTH) values[0][sample][unit] = 2.0 * rand() / RAND_MAX - 1;
    double first = learn(), last = first, began = begin(), sum = 0, greatest;
    EACH(step, STEPS) last = learn();
    report("training", since(began) / STEPS * 1e3, "ms");
    EACH(layer, DEPTH) EACH(unit, WIDTH) EACH(next, WIDTH) sum += weights[layer][unit][next];
    MPI_Allreduce(&sum, &greatest, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    need(last < first && sum == greatest, "the training");
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } all[] = {{"collectives", collectives}, {"stencil", stencil}, {"training", training}};
    MPI_Init(&count, &words);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    bytes_per_second = count > 1 ? atof(words[1]) * 1e6 / 8 : 0;
    for (int word = 2; word < count; word++)
        for (size_t at = 0; at < sizeof all / sizeof *all; at++)
            if (!strcmp(words[word], all[at].name)) all[at].run();
    return MPI_Finalize();
}
