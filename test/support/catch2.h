#pragma once

#if __has_include(<catch2/catch.hpp>)
#include <catch2/catch.hpp>
#else
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#endif

// If GENERATE's first value is a variable, Catch2 2 keeps references to all of them, which dangle
// for the temporaries. Put `as<T>()` first in such a list.
