// A preloaded library under which `userfaultfd` is refused, as it is in many containers.
#include "../refuse.h"

__attribute__((constructor)) static void refuse_watches(void) { refuse(SYS_userfaultfd, EPERM); }
