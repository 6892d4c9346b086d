/* Shared helpers for the tests of how the library behaves inside a host process. */
#ifndef HOST_H
#define HOST_H

#include "support.h"

/* Calls `body` in a forked child, which must then exit() successfully within a minute. */
void in_child(void (*body)(void));

/* Exercises the library: builds, runs and deletes models on the cpu and tract backends, and triggers some errors. */
void tour(void);

#endif
