/* The version of Menoh whose API this library has. */
#ifndef MENOH_VERSION_H
#define MENOH_VERSION_H

#define MENOH_MAJOR_VERSION 1
#define MENOH_MINOR_VERSION 2
#define MENOH_PATCH_VERSION 0
#define MENOH_VERSION_STRING "1.2.0"

#endif
