#include <rapidcheck.h>

#include <set>

#include "core/duration.h"
#include "core/hash.h"
#include "core/parallel.h"
#include "core/prefetcher.h"
#include "core/random.h"
#include "core/text.h"
#include "support.h"

namespace boxwright {
namespace {

TEST(Random, ShufflesAreEachAPermutation) {
  EXPECT_TRUE(rc::check([](uint64_t seed) {
    const auto count = *rc::gen::inRange<size_t>(1, 300);
    std::set<size_t> seen;
    for (size_t i = 0; i < count; ++i) seen.insert(Random(seed).shuffled(i, count));
    RC_ASSERT(seen.size() == count && *seen.rbegin() == count - 1);
  }));
}

TEST(Duration, TakesAnySpellingOfItsUnits) {
  EXPECT_TRUE(rc::check([](uint8_t hours, uint8_t minutes) {
    const double seconds = hours * 3600.0 + minutes * 60.0 + 0.5;
    RC_ASSERT(parse_duration(std::format("{}h{}m0.5s", hours, minutes)) == seconds);
    RC_ASSERT(parse_duration(std::format(" {} Hours {} min .5 SEC", hours, minutes)) == seconds);
  }));
  for (const char* text : {"", "10", "m", "m10", "1h30", "0s", "-5m", "1:30", "1,5h", "5 weeks"})
    EXPECT_EQ(parse_duration(text), std::nullopt) << text;
}

TEST(Random, ForksDifferAndLeaveTheirParentAlone) {
  Random parent(7);
  EXPECT_NE(parent.fork(0).bits(), parent.fork(1).bits());
  EXPECT_NE(parent.fork(1).fork(2).bits(), parent.fork(2).fork(1).bits());
  EXPECT_EQ(parent.bits(), Random(7).bits());
}

// Held-out splits rest on this. The value is xxHash's published one for no bytes.
TEST(Hash, IsXxh3) { EXPECT_EQ(hash_bytes(""), 0x2D06800538D394C2U); }

TEST(Text, ReadsNumbersWholeOrNotAtAll) {
  EXPECT_EQ(parse_number(" +1.5e2 "), 150);
  EXPECT_EQ(parse_integer("1e3"), 1000);
  EXPECT_EQ(parse_integer("9007199254740993"), 9007199254740993);
  for (const char* text : {"", "1,5", "12px", "nan", "inf"})
    EXPECT_FALSE(parse_number(text)) << text;
  EXPECT_FALSE(parse_integer("1.5"));
}

TEST(Text, CountsLinesWhateverTheirEnding) {
  EXPECT_EQ(split_lines("a\r\n\r\nb\rc \n"), (std::vector<std::string_view>{"a", "", "b", "c"}));
}

TEST(Text, DisarmsTerminalCommands) { EXPECT_EQ(printable("a\x1b[2J\n"), "a?[2J\n"); }

TEST(Parallel, RethrowsTheEarliestFailure) {
  const auto work = [](size_t index) {
    if (index >= 40) throw InputError("{}", index);
  };
  EXPECT_EQ(refusal_of([&] { parallel_for_each(100, work); }), "40");
}

TEST(Prefetcher, KeepsOrderAndDefersFailures) {
  Prefetcher<size_t> prefetcher(4, [planned = size_t{0}]() mutable -> Prefetcher<size_t>::Task {
    if (planned == 52) throw InputError("no plan");
    return [index = planned++] { return index == 50 ? throw InputError("fifty") : index; };
  });
  for (size_t i = 0; i < 50; ++i) ASSERT_EQ(prefetcher.next(), i);
  EXPECT_EQ(refusal_of([&] { prefetcher.next(); }), "fifty");
  EXPECT_EQ(prefetcher.next(), 51);
  EXPECT_EQ(refusal_of([&] { prefetcher.next(); }), "no plan");
  EXPECT_EQ(prefetcher.next(), std::nullopt);
}

TEST(Files, AFailedAtomicWriteLeavesNoDraft) {
  const TemporaryFolder folder;
  create_folder(folder / "taken/inner");
  EXPECT_ANY_THROW(write_atomically(folder / "taken", "bytes"));
  EXPECT_EQ(std::distance(fs::directory_iterator(folder / ""), {}), 1);
}

TEST(Files, SeesThroughLinksWhatLiesWithin) {
  const TemporaryFolder folder;
  create_folder(folder / "data");
  fs::create_directory_symlink(folder / "data", folder / "link");
  EXPECT_TRUE(is_within(folder / "link/new/run", folder / "data/"));
  EXPECT_TRUE(is_within(folder / "data", folder / "data"));
  EXPECT_FALSE(is_within(folder / "data-run", folder / "data"));
}

}  // namespace
}  // namespace boxwright
