// The tests of datareps.c, through the large-count functions.
// ranks: 1
// once: its twin has the same messages
#define LARGE_COUNTS
#include "datareps.c"
