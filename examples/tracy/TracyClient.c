/* For a build that has no C++ compiler. Compile this file or TracyClient.cpp, not both. */
#include "TracyClient.cpp" /* NOLINT(bugprone-suspicious-include) */
