// The tests of point_to_point.c, through the large-count functions.
// ranks: 3
// once: its twin has the same messages
#define LARGE_COUNTS
#include "point_to_point.c"
