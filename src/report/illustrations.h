#pragma once

#include "report/drawing.h"
#include "report/listeners.h"

namespace boxwright {

constexpr int kIllustrationQuality = 80;

// A small picture, with marks that are not yet drawn on it.
struct Illustration {
  cv::Mat pixels;
  std::vector<Mark> marks;
  std::string title;
  std::string detail;
};

struct MarkKind {
  const char* meaning;
  cv::Scalar colour;
};

const MarkKind kFoundObject{"Labelled, and found", {120, 190, 255}};
const MarkKind kMissedObject{"Labelled, and missed", {255, 200, 50}};
const MarkKind kRightDetection{"Right detection", {80, 225, 140}};
const MarkKind kWrongDetection{"Wrong detection", {255, 105, 120}};

// Pictures as training sees them.
std::vector<Illustration> illustrate_inputs(const RunView& run);

// The worst validation images, with their labels and the model's answers.
std::vector<Illustration> illustrate_mistakes(const RunView& run, const Diagnosis& diagnosis,
                                              size_t at_most);

}  // namespace boxwright
