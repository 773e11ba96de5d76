#pragma once

#include "data/augment.h"

namespace boxwright {

// Where an image goes on a picture, so that a region of the picture shows the part that is chosen.
// `fitted` is its size if it just fitted the picture. `boxes` are its objects, as shares of it.
Box choose_place(const AugmentOptions& options, Size fitted, std::span<const Box> boxes,
                 const Box& region, Random& random);

// The most that an image is enlarged by, other than for a rare small crop.
double usual_enlargement(const AugmentOptions& options);

}  // namespace boxwright
