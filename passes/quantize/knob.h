#pragma once
#include <cstdlib>
#define K(name, value) ([] { static const float k = std::getenv(#name) ? std::strtof(std::getenv(#name), nullptr) : float(value); return k; }())
