// Sard's C++20 interface: ownership and exceptions over sard.h. docs/c-and-cpp.md shows it in use.
#pragma once

#include <sard/generator.hpp>
#include <sard/options.hpp>
#include <sard/session.hpp>
#include <sard/value.hpp>
