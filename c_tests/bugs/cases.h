// For programs that hold several cases, of which an argument names one.
#ifndef CASES_H
#define CASES_H

#include "check.h"

struct named_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function) {#function, function}

// The list ends with an empty case.
static inline void (*find_case(const struct named_case *cases, const char *name))(void) {
    while (cases->name && strcmp(cases->name, name)) cases++;
    if (!cases->name) FAIL("there is no case %s", name);
    return cases->run;
}

#endif
