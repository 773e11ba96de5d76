#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

namespace boxwright {

// What a Python pickle describes. Nothing is looked up or run: a call is only a record of one.
struct Pickled {
  enum class Kind : uint8_t {
    other,  // None, or a float.
    integer,
    text,
    name,  // Of a class or a function, as "module.name".
    sequence,
    dictionary,
    call,       // Its items are what is called, and the arguments.
    reference,  // To something outside the pickle. Its item says what.
  };

  Kind kind = Kind::other;
  int64_t integer = 0;
  std::string text;
  std::vector<const Pickled*> items;
  std::vector<const Pickled*>
      entries;  // Keys and values by turns, of a dictionary or a call's result.
};

// Reads pickles that lie one after another. Its results live as long as it does.
class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : rest_(bytes) {}

  // Throws std::out_of_range if the bytes are no pickle of protocol 2 to 5.
  const Pickled& next();
  std::string_view take(uint64_t length);
  uint64_t take_number(size_t width);
  const std::deque<Pickled>& all_values() const { return values_; }

 private:
  using Kind = Pickled::Kind;

  bool run_constant(uint8_t code);
  bool run_container(uint8_t code);
  bool run_other(uint8_t code);
  void push(Pickled value);
  Pickled& top();
  std::vector<const Pickled*> pop(size_t count);
  std::vector<const Pickled*> pop_to_mark();
  std::string take_line();

  std::string_view rest_;
  std::deque<Pickled> values_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Pickled*> memo_;
};

}  // namespace boxwright
