/* Reading a binary PGM or PPM picture, and sampling it at another size. */
#ifndef PICTURE_H
#define PICTURE_H

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    size_t width, height, channels, white;
    unsigned char *samples; /* of two bytes each, the high one first, where white is over 255 */
} picture;

/* The next number of the header, and the one blank after it; 0 if there is none, or it is over 65535. */
static size_t read_number(FILE *file) {
    int next = getc(file);
    for (bool comment = false; next != EOF && (comment || next == '#' || isspace(next)); next = getc(file)) {
        comment = next == '#' || (comment && next != '\n' && next != '\r');
    }
    size_t number = 0;
    for (; isdigit(next) && number <= 65535; next = getc(file)) number = number * 10 + (size_t)(next - '0');
    return number <= 65535 && isspace(next) ? number : 0;
}

/* Returns NULL, or what is wrong with the file. The samples are the caller's to free. */
static const char *read_picture(FILE *file, picture *out) {
    int kind = getc(file) == 'P' ? getc(file) : 0;
    if (kind != '5' && kind != '6') return "it is not a binary PGM or PPM picture; `convert in.png out.pgm` makes one";
    out->channels = kind == '5' ? 1 : 3;
    out->width = read_number(file);
    out->height = read_number(file);
    out->white = read_number(file);
    if (out->width == 0 || out->height == 0 || out->white == 0) return "its header is damaged";
    size_t row_bytes = out->width * out->channels * (out->white > 255 ? 2 : 1);
    out->samples = calloc(out->height, row_bytes);
    if (out->samples == NULL) return "it is too large";
    if (fread(out->samples, row_bytes, out->height, file) == out->height) return NULL;
    free(out->samples);
    return "it is truncated";
}

/* The mean, from 0 to 1, of the samples under one pixel of a picture of another size and depth. */
static float sample(const picture *from, const size_t place[3], const size_t sizes[3]) {
    const size_t own[3] = {from->channels, from->height, from->width};
    size_t first[3], end[3], count = 0;
    for (int axis = 0; axis < 3; axis++) {
        first[axis] = place[axis] * own[axis] / sizes[axis];
        end[axis] = ((place[axis] + 1) * own[axis] + sizes[axis] - 1) / sizes[axis];
    }
    double sum = 0;
    for (size_t channel = first[0]; channel < end[0]; channel++) {
        for (size_t y = first[1]; y < end[1]; y++) {
            for (size_t x = first[2]; x < end[2]; x++, count++) {
                size_t at = (y * from->width + x) * from->channels + channel;
                sum += from->white > 255 ? from->samples[2 * at] * 256 + from->samples[2 * at + 1] : from->samples[at];
            }
        }
    }
    return (float)(sum / (double)(count * from->white));
}

#endif
