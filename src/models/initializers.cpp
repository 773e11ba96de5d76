#include "models/initializers.h"

#include <numbers>
#include <span>

#include "config/clause.h"
#include "core/text.h"

namespace boxwright {
namespace {

struct Initializer {
  enum class Kind : uint8_t { normal, truncated, uniform, constant };
  enum class Fan : uint8_t { none, in, out, mean };

  Kind kind = Kind::normal;
  std::string pattern = "*";
  double value = 1;     // The constant, or the deviation before any truncation.
  Fan fan = Fan::none;  // The variance is divided by a unit's inputs, its outputs or their mean.

  void describe(Schema& schema) {
    const Field& name =
        schema.choice("name", kind, {"normal", "truncated", "uniform", "constant"}, "");
    schema.field("of", pattern, "");
    schema.field("value", value, "");
    schema.choice("fan", fan, {"none", "in", "out", "mean"}, "")
        .only_with(name, {"normal", "truncated", "uniform"});
  }

  bool suits(const Parameter& parameter) const {
    return matches(parameter.name, pattern) &&
           (kind == Kind::constant || parameter.role == Role::weight);
  }

  double draw(Random& random) const {
    if (kind == Kind::constant) return 1;
    if (kind == Kind::uniform) return random.uniform(-std::numbers::sqrt3, std::numbers::sqrt3);
    while (true) {
      const double radius = std::sqrt(-2 * std::log(1 - random.uniform()));
      const double normal = radius * std::cos(random.uniform(0, 2 * std::numbers::pi));
      if (kind == Kind::normal || std::abs(normal) <= 2) return normal;
    }
  }

  void fill(const at::Tensor& tensor, Random random) const {
    const auto per = [&](int64_t side) {
      return static_cast<double>(tensor.numel()) / static_cast<double>(tensor.size(side));
    };
    const double divisor =
        fan == Fan::none ? 1
                         : std::lerp(per(0), per(1),
                                     std::array{0.0, 0.0, 1.0, 0.5}.at(static_cast<size_t>(fan)));
    for (float& one : std::span(tensor.data_ptr<float>(), tensor.numel()))
      one = static_cast<float>(draw(random) * value / std::sqrt(divisor));
  }
};

}  // namespace

void initialize(const Parameters& parameters, const std::vector<std::string>& clauses,
                uint64_t seed) {
  constexpr const char* kOption = "train.initializers";
  const auto all = parse_clauses<Initializer>(clauses, kOption);
  for (const Initializer& one : all) require_match(parameters, one.pattern, kOption);
  for (const Parameter& parameter : parameters) {
    const auto found =
        std::ranges::find_if(all, [&](const Initializer& one) { return one.suits(parameter); });
    if (found != all.end()) found->fill(parameter.tensor, Random(seed).fork(parameter.name));
  }
}

}  // namespace boxwright
