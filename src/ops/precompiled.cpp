// CMake needs a source file in order to build the precompiled header that LibTorch's users share.
