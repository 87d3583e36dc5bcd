// The tests of packing.c, through the large-count functions.
// ranks: 2
// once: its twin has the same messages
#define LARGE_COUNTS
#include "packing.c"
