// The tests of one_sided.c, through the large-count functions.
// ranks: 3
// once: its twin has the same messages
#define LARGE_COUNTS
#include "one_sided.c"
