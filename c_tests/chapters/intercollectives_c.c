// The tests of intercollectives.c, through the large-count functions.
// ranks: 3
// once: its twin has the same messages
#define LARGE_COUNTS
#include "intercollectives.c"
