// What the timed programs share. bench/suites/migrating.py describes their input and their output.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <string>
#include <variant>
#include <vector>

struct Input {
    std::string name;
    std::vector<std::int64_t> dims;
    std::variant<std::vector<float>, std::vector<std::int64_t>> elements;
};

struct Lap {
    std::string model, output;
    int threads = 0;
    double seconds = 0;
    std::vector<Input> inputs;

    Lap() {
        std::ios::sync_with_stdio(false);
        std::getline(std::cin, model) >> threads >> seconds >> output;
        for (std::string name, type; std::cin >> name >> type;) {
            Input input{name, read_list<std::int64_t>(), {}};
            if (type == "int64") {
                input.elements = read_list<std::int64_t>();
            } else {
                input.elements = read_list<float>();
            }
            inputs.push_back(std::move(input));
        }
    }

    // `run` is given a function, to call with the output's elements and their count.
    template <class Run>
    void time(const Run &run) const {
        using Clock = std::chrono::steady_clock;
        std::vector<float> result;
        run([&](const float *elements, std::size_t count) { result.assign(elements, elements + count); });
        std::vector<double> times;
        for (double total = 0; total < seconds; total += times.back()) {
            const auto start = Clock::now();
            run([](const float *, std::size_t) {});
            times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
        }
        for (const double time : times) std::printf("%g ", time);
        std::printf("\n");
        for (const float element : result) std::printf("%.9g ", static_cast<double>(element));
    }

private:
    template <class T>
    static std::vector<T> read_list() {
        std::size_t count = 0;
        std::cin >> count;
        std::vector<T> items(count);
        for (T &item : items) std::cin >> item;
        return items;
    }
};
