#include <gtest/gtest.h>

#include <cstdlib>

int main(int count, char** arguments) {
  // Properties get the same cases on every run, unless RC_PARAMS asks for others.
  ::setenv("RC_PARAMS", "seed=1", /*overwrite=*/0);  // NOLINT(concurrency-mt-unsafe)
  testing::InitGoogleTest(&count, arguments);
  return RUN_ALL_TESTS();
}
