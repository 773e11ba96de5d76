#include "weights/pickle.h"

#include <stdexcept>

namespace boxwright {
namespace {

[[noreturn]] void refuse() { throw std::out_of_range("not a pickle"); }

}  // namespace

const Pickled& Unpickler::next() {
  constexpr uint8_t kStop = '.';
  memo_.clear();
  for (uint8_t code = 0; (code = take_number(1)) != kStop;) {
    if (!run_constant(code) && !run_container(code) && !run_other(code)) refuse();
  }
  return *pop(1)[0];
}

std::string_view Unpickler::take(uint64_t length) {
  if (length > rest_.size()) refuse();
  const std::string_view bytes = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return bytes;
}

uint64_t Unpickler::take_number(size_t width) {
  uint64_t number = 0;
  for (size_t i = 0; const unsigned char byte : take(width)) {
    if (i < sizeof number) number |= uint64_t{byte} << (8 * i++);
  }
  return number;
}

std::string Unpickler::take_line() {
  const std::string line(take(rest_.find('\n')));
  take(1);
  return line;
}

// The codes are those of Python's pickletools.
bool Unpickler::run_constant(uint8_t code) {
  const auto integer = [this](uint64_t value) {
    push({Kind::integer, static_cast<int64_t>(value)});
  };
  const auto text = [this](size_t width) {
    push({Kind::text, 0, std::string(take(take_number(width)))});
  };
  switch (code) {
    case 'K':
      integer(take_number(1));
      break;
    case 'M':
      integer(take_number(2));
      break;
    case 'J':
      integer(static_cast<int32_t>(take_number(4)));
      break;
    case 0x8A:
      integer(take_number(take_number(1)));
      break;
    case 0x88:
    case 0x89:
      integer(code == 0x88 ? 1 : 0);
      break;
    case 'U':
    case 'C':
    case 0x8C:
      text(1);
      break;
    case 'T':
    case 'B':
    case 'X':
      text(4);
      break;
    case 'G':
      take(sizeof(double));
      [[fallthrough]];
    case 'N':
      push({});
      break;
    default:
      return false;
  }
  return true;
}

bool Unpickler::run_container(uint8_t code) {
  const auto add = [](std::vector<const Pickled*> more, const auto& to) {
    to().insert(to().end(), more.begin(), more.end());
  };
  const auto items = [this]() -> auto& { return top().items; };
  const auto entries = [this]() -> auto& { return top().entries; };
  switch (code) {
    case '(':
      marks_.push_back(stack_.size());
      break;
    case ')':
    case ']':
    case 0x8F:
      push({Kind::sequence});
      break;
    case '}':
      push({Kind::dictionary});
      break;
    case 't':
    case 0x91:
      push({.kind = Kind::sequence, .items = pop_to_mark()});
      break;
    case 0x85:
    case 0x86:
    case 0x87:
      push({.kind = Kind::sequence, .items = pop(code - 0x84)});
      break;
    case 'a':
      add(pop(1), items);
      break;
    case 'e':
    case 0x90:
      add(pop_to_mark(), items);
      break;
    case 's':
      add(pop(2), entries);
      break;
    case 'u':
      add(pop_to_mark(), entries);
      break;
    default:
      return false;
  }
  return true;
}

bool Unpickler::run_other(uint8_t code) {
  switch (code) {
    case 0x80:
      take(1);
      break;  // The protocol.
    case 0x95:
      take(8);
      break;  // A frame's length.
    case 'q':
    case 'r':
      memo_[take_number(code == 'q' ? 1 : 4)] = &top();
      break;
    case 0x94:
      memo_.emplace(memo_.size(), &top());
      break;
    case 'h':
    case 'j':
      stack_.push_back(memo_.at(take_number(code == 'h' ? 1 : 4)));
      break;
    case 'c': {
      const std::string module = take_line();
      push({Kind::name, 0, module + '.' + take_line()});
      break;
    }
    case 0x93: {
      const auto parts = pop(2);
      push({Kind::name, 0, parts[0]->text.substr(0, 100) + '.' + parts[1]->text.substr(0, 100)});
      break;
    }
    case 'R':
    case 0x81:
      push({.kind = Kind::call, .items = pop(2)});
      break;
    case 'Q':
      push({.kind = Kind::reference, .items = pop(1)});
      break;
    case 'b':
      pop(1);
      break;  // An object's attributes.
    default:
      return false;
  }
  return true;
}

void Unpickler::push(Pickled value) {
  constexpr size_t kMostValues = 5'000'000;
  if (values_.size() == kMostValues) refuse();
  stack_.push_back(&values_.emplace_back(std::move(value)));
}

Pickled& Unpickler::top() { return *stack_.at(stack_.size() - 1); }

std::vector<const Pickled*> Unpickler::pop(size_t count) {
  if (count > stack_.size()) refuse();
  const std::vector<const Pickled*> values(stack_.end() - static_cast<ptrdiff_t>(count),
                                           stack_.end());
  stack_.resize(stack_.size() - count);
  return values;
}

std::vector<const Pickled*> Unpickler::pop_to_mark() {
  const size_t mark = marks_.at(marks_.size() - 1);
  marks_.pop_back();
  return pop(stack_.size() - mark);
}

}  // namespace boxwright
