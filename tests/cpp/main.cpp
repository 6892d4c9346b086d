#include "support.hpp"

int main() {
    for (const auto test : tests) test();
}
