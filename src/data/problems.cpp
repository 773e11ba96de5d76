#include "data/problems.h"

#include <algorithm>
#include <tuple>

#include "core/error.h"
#include "core/log.h"
#include "core/text.h"

namespace boxwright {

void Problems::add(const ProblemKind& kind, std::string file, std::string message) {
  const std::scoped_lock lock(mutex_);
  all_.push_back({&kind, std::move(file), std::move(message)});
}

bool Problems::attempt(const ProblemKind& kind, const std::string& file,
                       const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const InputError& error) {
    add(kind, file, error.what());
    return false;
  }
}

std::vector<Problem> Problems::sorted() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Problem> problems = all_;
  std::ranges::stable_sort(problems, {}, [](const Problem& one) {
    return std::tuple(!one.kind->is_error(), std::string_view(one.kind->name),
                      std::string_view(one.file));
  });
  return problems;
}

void Problems::settle() const {
  constexpr size_t kMostNamed = 5;
  const std::vector<Problem> problems = sorted();
  const size_t errors = std::ranges::count_if(problems, &ProblemKind::is_error, &Problem::kind);
  std::vector<std::string> lines;
  lines.reserve(kMostNamed + 1);
  for (size_t i = 0; i < std::min(errors, kMostNamed); ++i) lines.push_back(problems[i].message);
  if (errors > kMostNamed)
    lines.push_back(formatted("`boxwright data check` lists all {} errors.", errors));
  if (errors > 0) throw InputError("{}", join_lines(lines));

  for (auto first = problems.begin(); first != problems.end();) {
    const ProblemKind& kind = *first->kind;
    const auto count = std::ranges::count(problems, &kind, &Problem::kind);
    note("{} {} {}, first in {}", kind.verb, count_of(count, kind.noun), kind.rest, first->file);
    first += count;
  }
}

}  // namespace boxwright
