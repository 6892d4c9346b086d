// What the mock libraries share.
#pragma once

#include <cstdlib>

inline int setting(const char *name, int usual) {
    const char *text = std::getenv(name);
    return text ? std::atoi(text) : usual;
}

// Ten times the major version, plus the minor one.
inline int capability() { return setting("MOCK_CAPABILITY", 90); }

// Writes an out parameter, and gives the status of success.
template <class Out, class Value> int give(Out *out, Value value) {
    *out = value;
    return 0;
}
