// Usage: image_probe IN OUT.png
// Saves an image as every command sees it.

#include <iostream>

#include "data/image_file.h"

int main(int count, char** arguments) {
  try {
    if (count == 3) boxwright::write_image(arguments[2], boxwright::decode_image(arguments[1]));
    return count == 3 ? 0 : 2;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
