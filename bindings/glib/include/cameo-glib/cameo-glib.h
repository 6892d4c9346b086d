/* Cameo as a GObject library. Include only this header.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 * Each function is described above its definition, from where the text goes into Cameo-1.0.gir.
 */
#pragma once

#include <cameo-glib/embedder.h>
#include <cameo-glib/enum-types.h>
#include <cameo-glib/generator.h>
#include <cameo-glib/model-data.h>
#include <cameo-glib/model.h>
#include <cameo-glib/pixels.h>
#include <cameo-glib/text.h>
#include <cameo-glib/value.h>
