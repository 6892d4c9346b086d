/* What the tests of the library's manners share. */
#ifndef HOST_H
#define HOST_H

#include "support.h"

/* Calls `body` in the child of a fork, which must then end well, within a minute, by way of exit(). */
void in_child(void (*body)(void));

/* Builds, runs and deletes models for our kernels and one for the tract backend, and meets some errors. */
void tour(void);

#endif
