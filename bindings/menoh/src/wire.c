#include "wire.h"

#include <stdlib.h>
#include <string.h>

enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5 };

/* A length is padded to this many bytes, so that it can be filled in afterwards. They reach 32 GiB. */
enum { LENGTH_SIZE = 5 };

span span_of(const char *text) {
    return (span){(const unsigned char *)text, strlen(text)};
}

int span_compare(span left, span right) {
    if (left.size != right.size) return left.size < right.size ? -1 : 1;
    return left.size == 0 ? 0 : memcmp(left.data, right.data, left.size);
}

bool span_is(span bytes, const char *text) {
    return span_compare(bytes, span_of(text)) == 0;
}

static bool take(span *from, uint64_t size, span *taken) {
    if (size > from->size) return false;
    *taken = (span){from->data, (size_t)size};
    *from = (span){from->data + size, from->size - (size_t)size};
    return true;
}

static bool take_varint(span *from, uint64_t *value) {
    span byte;
    *value = 0;
    for (unsigned shift = 0; shift < 64 && take(from, 1, &byte); shift += 7) {
        *value |= (uint64_t)(*byte.data & 127) << shift;
        if (*byte.data < 128) return true;
    }
    return false;
}

static bool take_fixed(span *from, size_t size, uint64_t *value) {
    span bytes;
    if (!take(from, size, &bytes)) return false;
    for (*value = 0; size > 0; size--) *value = *value << 8 | bytes.data[size - 1];
    return true;
}

static bool take_field(field *at) {
    uint64_t key, size;
    if (!take_varint(&at->rest, &key)) return false;
    at->number = key >> 3;
    switch (key & 7) {
    case VARINT:
        return take_varint(&at->rest, &at->value);
    case FIXED_64:
        return take_fixed(&at->rest, 8, &at->value);
    case FIXED_32:
        return take_fixed(&at->rest, 4, &at->value);
    case DELIMITED:
        return take_varint(&at->rest, &size) && take(&at->rest, size, &at->bytes);
    default:
        return false;
    }
}

bool next_field(field *at, unsigned number) {
    do {
        field next = {.rest = at->rest};
        if (!take_field(&next) || next.number == 0) return false;
        *at = next;
    } while (number != ANY_FIELD && at->number != number);
    return true;
}

field find_field(span message, unsigned number) {
    field last = {0};
    FOR_EACH_FIELD(each, message, number) last = each;
    return last;
}

size_t read_ints(span message, unsigned number, int64_t *values, size_t most) {
    size_t count = 0;
    FOR_EACH_FIELD(each, message, number) {
        for (bool single = each.bytes.data == NULL; single || take_varint(&each.bytes, &each.value); single = false) {
            if (count < most) values[count] = (int64_t)each.value;
            count++;
        }
    }
    return count;
}

bool is_message(span bytes) {
    field at = {.rest = bytes};
    while (next_field(&at, ANY_FIELD)) continue;
    return at.rest.size == 0;
}

span contents(const buffer *from) {
    return (span){from->data, from->size};
}

void append(buffer *to, span bytes) {
    if (to->failed || bytes.size == 0) return;
    if (bytes.size > to->capacity - to->size) {
        size_t capacity = to->size + to->size / 2 + bytes.size;
        unsigned char *data = bytes.size > PTRDIFF_MAX / 2 ? NULL : realloc(to->data, capacity);
        to->failed = data == NULL;
        if (to->failed) return;
        to->data = data;
        to->capacity = capacity;
    }
    memcpy(to->data + to->size, bytes.data, bytes.size);
    to->size += bytes.size;
}

static void append_byte(buffer *to, uint64_t lowest) {
    append(to, (span){&(unsigned char){(unsigned char)lowest}, 1});
}

static void append_varint(buffer *to, uint64_t value) {
    for (; value >= 128; value >>= 7) append_byte(to, value | 128);
    append_byte(to, value);
}

void put_int(buffer *to, unsigned number, int64_t value) {
    append_varint(to, number << 3 | VARINT);
    append_varint(to, (uint64_t)value);
}

void put_float(buffer *to, unsigned number, float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    append_varint(to, number << 3 | FIXED_32);
    for (unsigned shift = 0; shift < 32; shift += 8) append_byte(to, bits >> shift);
}

void put_bytes(buffer *to, unsigned number, span bytes) {
    append_varint(to, number << 3 | DELIMITED);
    append_varint(to, bytes.size);
    append(to, bytes);
}

void put_text(buffer *to, unsigned number, const char *text) {
    put_bytes(to, number, span_of(text));
}

void copy_fields(buffer *to, span message, unsigned number) {
    FOR_EACH_FIELD(each, message, number) put_bytes(to, number, each.bytes);
}

size_t begin_field(buffer *to, unsigned number) {
    append_varint(to, number << 3 | DELIMITED);
    append(to, (span){(unsigned char[LENGTH_SIZE]){0}, LENGTH_SIZE});
    return to->size;
}

void end_field(buffer *to, size_t start) {
    if (to->failed) return;
    uint64_t size = to->size - start;
    for (size_t left = LENGTH_SIZE; left > 0; left--, size >>= 7) {
        to->data[start - left] = (unsigned char)((size & 127) | (left > 1 ? 128 : 0));
    }
    to->failed = size != 0;
}

span find_attribute(span node, const char *name) {
    FOR_EACH_FIELD(attribute, node, NODE_ATTRIBUTE) {
        if (span_is(find_field(attribute.bytes, ATTRIBUTE_NAME).bytes, name)) return attribute.bytes;
    }
    return (span){0};
}

size_t begin_attribute(buffer *to, unsigned number, const char *name, int kind) {
    size_t start = begin_field(to, number);
    put_text(to, ATTRIBUTE_NAME, name);
    put_int(to, ATTRIBUTE_KIND, kind);
    return start;
}

void put_int_attribute(buffer *to, unsigned number, const char *name, int64_t value) {
    size_t start = begin_attribute(to, number, name, KIND_INT);
    put_int(to, ATTRIBUTE_INT, value);
    end_field(to, start);
}

void put_opset(buffer *to, unsigned number, const char *domain, int64_t version) {
    size_t start = begin_field(to, number);
    put_text(to, OPSET_DOMAIN, domain);
    put_int(to, OPSET_VERSION, version);
    end_field(to, start);
}

bool is_standard_domain(span domain) {
    return domain.size == 0 || span_is(domain, "ai.onnx");
}
