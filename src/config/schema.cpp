#include "config/schema.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

std::string_view last_part(std::string_view key) { return key.substr(key.rfind('.') + 1); }

}  // namespace

Field& Field::at_least(double low) {
  low_ = low;
  return *this;
}

Field& Field::between(double low, double high) {
  high_ = high;
  return at_least(low);
}

Field& Field::multiple_of(int step) {
  step_ = step;
  kind_ = formatted("a multiple of {}", step);
  return *this;
}

Field& Field::execution_only() {
  affects_results_ = false;
  return *this;
}

Field& Field::only_with(const Field& other, const std::vector<std::string>& values) {
  governor_ = &other;
  governing_values_ = values;
  return *this;
}

Field& Field::unless_zero(const Field& other) { return only_with(other, {}); }

std::string Field::condition() const {
  if (governor_ == nullptr) return "";
  if (governing_values_.empty()) return governor_->key_ + " is not 0";
  return formatted("{} is {}{}", governor_->key_, governing_values_.size() > 1 ? "one of " : "",
                   join(governing_values_));
}

bool Field::applies() const {
  if (governor_ == nullptr) return true;
  const std::string value = governor_->value();
  return governing_values_.empty() ? value != "0"
                                   : std::ranges::count(governing_values_, value) > 0;
}

std::string Field::allowed() const {
  std::string text = kind_;
  if (std::isfinite(high_)) {
    text += formatted(" between {} and {}", low_, high_);
  } else if (std::isfinite(low_)) {
    text += formatted(" of at least {}", low_);
  }
  return has_auto_ ? text + ", or auto" : text;
}

bool Field::accepts(double number) const {
  return number >= low_ && number <= high_ && (step_ == 0 || std::fmod(number, step_) == 0);
}

Field& Schema::add(const std::string& name, std::string kind, const std::string& help) {
  Field& field = fields_.emplace_back();
  field.key_ = prefix_ + name;
  field.kind_ = std::move(kind);
  field.help_ = help;
  return field;
}

template <class Number, class Variable>
Field& Schema::add_number(const std::string& name, Variable& variable, const std::string& help) {
  constexpr bool kWhole = std::is_integral_v<Number>;
  Field& field = add(name, kWhole ? "a whole number" : "a number", help);
  field.has_auto_ = !std::is_same_v<Number, Variable>;
  field.get_ = [&variable]() -> std::string {
    const std::optional<Number> value = variable;
    return value ? formatted("{}", *value) : "auto";
  };
  field.set_ = [&variable, &field](const std::string& text) {
    if (field.has_auto_ && lowercase(trim(text)) == "auto") {
      variable = Variable();
      return true;
    }
    const auto number = parse_number(text);
    if (!number || !field.accepts(*number)) return false;
    if (std::abs(*number) > std::numeric_limits<Number>::max()) return false;
    if (kWhole && *number != std::floor(*number)) return false;
    variable = static_cast<Number>(*number);
    return true;
  };
  return field;
}

Field& Schema::field(const std::string& name, int& value, const std::string& help) {
  return add_number<int>(name, value, help);
}

Field& Schema::field(const std::string& name, double& value, const std::string& help) {
  return add_number<double>(name, value, help);
}

Field& Schema::field(const std::string& name, std::optional<int>& value, const std::string& help) {
  return add_number<int>(name, value, help);
}

Field& Schema::field(const std::string& name, std::optional<double>& value,
                     const std::string& help) {
  return add_number<double>(name, value, help);
}

Field& Schema::field(const std::string& name, std::string& value, const std::string& help) {
  Field& field = add(name, "text", help);
  field.get_ = [&value] { return value; };
  field.set_ = [&value](const std::string& text) {
    value = text;
    return true;
  };
  return field;
}

Field& Schema::field(const std::string& name, bool& value, const std::string& help) {
  Field& field = add(name, "true or false", help);
  field.get_ = [&value] { return formatted("{}", value); };
  field.set_ = [&value](const std::string& text) {
    const std::string word = lowercase(trim(text));
    value = word == "true" || word == "yes" || word == "on" || word == "1";
    return value || word == "false" || word == "no" || word == "off" || word == "0";
  };
  return field;
}

template <class Item, class Parse, class Print>
Field& Schema::add_list(Field& field, std::vector<Item>& values, Parse parse, Print print) {
  field.get_ = [&values, print] {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), print);
    return join(texts, texts.size());
  };
  field.set_ = [&values, parse](const std::string& text) {
    values.clear();
    std::string_view items = trim(text);
    if (items.starts_with('[') && items.ends_with(']')) items = items.substr(1, items.size() - 2);
    return std::ranges::all_of(split(items, ",\n"), [&](std::string_view item) {
      return parse(trim(item), values.emplace_back());
    });
  };
  return field;
}

Field& Schema::field(const std::string& name, std::vector<double>& values,
                     const std::string& help) {
  Field& field = add(name, "a list of numbers", help);
  const auto parse = [&field](std::string_view text, double& item) {
    return field.accepts(item = parse_number(text).value_or(NAN));
  };
  return add_list(field, values, parse, [](double item) { return formatted("{}", item); });
}

Field& Schema::field(const std::string& name, std::vector<std::string>& values,
                     const std::string& help) {
  const auto parse = [](std::string_view text, std::string& item) {
    return !(item = text).empty();
  };
  return add_list(add(name, "a list", help), values, parse, std::identity());
}

Field& Schema::field(const std::string& name, std::vector<PatternValue>& values,
                     const std::string& help) {
  Field& field = add(name, "a list of PATTERN=NUMBER, with numbers", help);
  const auto parse = [&field](std::string_view text, PatternValue& item) {
    const auto sides = split(text, "=");
    if (sides.size() != 2) return false;
    item = {std::string(trim(sides[0])), parse_number(trim(sides[1])).value_or(NAN)};
    return field.accepts(item.value);
  };
  return add_list(field, values, parse, [](const PatternValue& item) {
    return formatted("{}={}", item.pattern, item.value);
  });
}

Field& Schema::choice(const std::string& name, std::string& value,
                      const std::vector<std::string>& names, const std::string& help) {
  return add_choice(
      name, names, help,
      [&value, names] {
        return static_cast<size_t>(std::ranges::find(names, value) - names.begin());
      },
      [&value, names](size_t index) { value = names[index]; });
}

Field& Schema::add_choice(const std::string& name, const std::vector<std::string>& names,
                          const std::string& help, const std::function<size_t()>& get,
                          const std::function<void(size_t)>& set) {
  Field& field = add(name, "one of " + join(names), help);
  field.get_ = [names, get] { return names.at(get()); };
  field.set_ = [names, set](const std::string& text) {
    const auto found = std::ranges::find(names, lowercase(trim(text)));
    if (found != names.end()) set(static_cast<size_t>(found - names.begin()));
    return found != names.end();
  };
  return field;
}

std::string Schema::explain_unknown(const Setting& setting) const {
  std::vector<std::string> keys;
  std::vector<std::string> same_name;  // The right option in the wrong group.
  for (const Field& field : fields_) {
    if (field.key_.starts_with(setting.key + '.')) {
      if (setting.value.empty()) return "";  // A heading whose options are all commented out.
      return formatted("{} is a group of options. Set one of them, such as {}.", setting.key,
                       field.key_);
    }
    keys.push_back(field.key_);
    if (last_part(field.key_) == last_part(setting.key)) same_name.push_back(field.key_);
  }
  return formatted("{} is not an option. Did you mean {}?", setting.key,
                   nearest_name(setting.key, same_name.empty() ? keys : same_name));
}

void Schema::apply(const Settings& settings) {
  std::vector<std::string> defaults;
  defaults.reserve(fields_.size());
  for (const Field& field : fields_) defaults.push_back(field.value());
  std::string problems;
  for (const Setting& setting : settings) {
    const auto field = std::ranges::find(fields_, setting.key, &Field::key);
    std::string problem;
    if (field == fields_.end()) {
      problem = explain_unknown(setting);
    } else if (!field->set_(setting.value)) {
      problem =
          formatted("{} is '{}', but must be {}.", setting.key, setting.value, field->allowed());
    }
    if (!problem.empty()) problems += formatted("{}: {}\n", setting.origin, problem);
  }
  for (size_t i = 0; const Field& field : fields_) {
    if (field.value() == defaults[i++] || field.applies()) continue;
    problems +=
        formatted("{}: {} has an effect only if {}. Remove it, or change that.\n",
                  find_setting(settings, field.key_)->origin, field.key_, field.condition());
  }
  if (!problems.empty()) throw InputError("{}", trim(problems));
}

Settings Schema::current() const {
  Settings settings;
  for (const Field& field : fields_) {
    if (field.applies()) settings.push_back({field.key_, field.value(), "resolved"});
  }
  return settings;
}

}  // namespace boxwright
