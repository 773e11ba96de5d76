#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

namespace boxwright {

struct ProblemKind {
  const char* name;
  // How a command other than `data check` sums them up: "Dropped", "box", "without area".
  const char* verb = nullptr;
  const char* noun = nullptr;
  const char* rest = nullptr;

  bool is_error() const { return verb == nullptr; }
};

inline constexpr ProblemKind kBadAnnotation{"bad_annotation"};
inline constexpr ProblemKind kMissingImage{"missing_image"};
inline constexpr ProblemKind kUnreadableImage{"unreadable_image"};
inline constexpr ProblemKind kSizeMismatch{"size_mismatch"};
inline constexpr ProblemKind kOtherUnits{"other_units"};
inline constexpr ProblemKind kWhollyCrowd{"wholly_crowd_class"};
inline constexpr ProblemKind kClippedBox{"clipped_box", "Clipped", "box", "to the image's edge"};
inline constexpr ProblemKind kEmptyBox{"empty_box", "Dropped", "box", "without area"};
inline constexpr ProblemKind kStrayOutline{"stray_outline", "Dropped", "outline",
                                           "that lay apart from its box"};
inline constexpr ProblemKind kSkippedShape{"skipped_shape", "Skipped", "shape",
                                           "without an inside"};
inline constexpr ProblemKind kUnlabelledImage{"unlabelled_image", "Skipped", "image",
                                              "without labels"};
inline constexpr ProblemKind kAssumedNegative{"assumed_negative", "Took", "image",
                                              "without a label file to show no objects"};

struct Problem {
  const ProblemKind* kind;
  std::string file;
  std::string message;  // Whole, with the file, the place and any remedy.
};

// What is wrong with a data set. Safe on any thread.
class Problems {
 public:
  void add(const ProblemKind& kind, std::string file, std::string message);
  // Runs the work, and records an InputError from it. Returns whether there was none.
  bool attempt(const ProblemKind& kind, const std::string& file, const std::function<void()>& work);

  // Errors first, and then by kind and file.
  std::vector<Problem> sorted() const;
  // Throws if there are errors, naming the first few. Otherwise sums the rest up in notes.
  void settle() const;

 private:
  mutable std::mutex mutex_;
  std::vector<Problem> all_;
};

}  // namespace boxwright
