// Prints which process the library names as its tracer, for Yama. tracer.sh runs it.
// flags: -rdynamic
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "check.h"

int prctl(int option, ...) {
    long words[4];
    va_list list;
    va_start(list, option);
    for (int at = 0; at < LENGTH(words); at++) words[at] = va_arg(list, long);
    va_end(list);
    if (option == PR_SET_PTRACER) printf("tracer %d\n", (int)words[0]);
    return syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}

int main(void) {
    start();
    return finish();
}
