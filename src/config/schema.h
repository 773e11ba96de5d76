#pragma once

#include <deque>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "config/settings.h"

namespace boxwright {

// One option, bound to the variable that holds it.
class Field {
 public:
  Field& at_least(double low);
  Field& between(double low, double high);
  Field& multiple_of(int step);
  // Marks an option that changes how a run executes, but not what it is asked to compute.
  Field& execution_only();
  // Marks an option that has an effect only with some values of another. With the rest, it must
  // keep its default.
  Field& only_with(const Field& other, const std::vector<std::string>& values);
  // Likewise, for an option that has no effect while another is 0.
  Field& unless_zero(const Field& other);

  const std::string& key() const { return key_; }
  const std::string& help() const { return help_; }
  bool affects_results() const { return affects_results_; }
  std::string value() const { return get_(); }
  // What it takes, in words: "a number between 0 and 1, or auto".
  std::string allowed() const;
  // Empty, or such as "optimizer.name is adam".
  std::string condition() const;
  bool applies() const;

 private:
  friend class Schema;

  bool accepts(double number) const;

  std::string key_;
  std::string help_;
  std::string kind_;
  std::function<bool(const std::string&)> set_;  // False if the text is not allowed.
  std::function<std::string()> get_;
  double low_ = -std::numeric_limits<double>::infinity();
  double high_ = std::numeric_limits<double>::infinity();
  int step_ = 0;
  bool has_auto_ = false;
  bool affects_results_ = true;
  const Field* governor_ = nullptr;
  std::vector<std::string> governing_values_;  // Empty for any but 0.
};

struct PatternValue {
  std::string pattern;
  double value = 0;
};

// The options of some components, which each declare theirs in `void describe(Schema&)`. Parsing,
// checks, the saved config and the reference page all come from here. An empty optional is `auto`.
class Schema {
 public:
  Schema() = default;
  Schema(const Schema&) = delete;  // Fields refer to themselves.
  Schema& operator=(const Schema&) = delete;

  Field& field(const std::string& name, int& value, const std::string& help);
  Field& field(const std::string& name, double& value, const std::string& help);
  Field& field(const std::string& name, std::optional<int>& value, const std::string& help);
  Field& field(const std::string& name, std::optional<double>& value, const std::string& help);
  Field& field(const std::string& name, std::string& value, const std::string& help);
  Field& field(const std::string& name, bool& value, const std::string& help);
  // Lists are written with commas.
  Field& field(const std::string& name, std::vector<double>& values, const std::string& help);
  Field& field(const std::string& name, std::vector<std::string>& values, const std::string& help);
  Field& field(const std::string& name, std::vector<PatternValue>& values, const std::string& help);

  Field& choice(const std::string& name, std::string& value, const std::vector<std::string>& names,
                const std::string& help);

  // `names` are in the order of the enumerators.
  template <class Enum>
    requires std::is_enum_v<Enum>
  Field& choice(const std::string& name, Enum& value, const std::vector<std::string>& names,
                const std::string& help) {
    return add_choice(
        name, names, help, [&value] { return static_cast<size_t>(value); },
        [&value](size_t index) { value = static_cast<Enum>(index); });
  }

  template <class Options>
  void group(const std::string& name, Options& options) {
    const size_t outer_length = prefix_.size();
    prefix_ += name + '.';
    options.describe(*this);
    prefix_.resize(outer_length);
  }

  // Throws one InputError that lists every bad setting.
  void apply(const Settings& settings);
  Settings current() const;
  const std::deque<Field>& fields() const { return fields_; }

 private:
  Field& add(const std::string& name, std::string kind, const std::string& help);
  template <class Number, class Variable>
  Field& add_number(const std::string& name, Variable& variable, const std::string& help);
  template <class Item, class Parse, class Print>
  Field& add_list(Field& field, std::vector<Item>& values, Parse parse, Print print);
  Field& add_choice(const std::string& name, const std::vector<std::string>& names,
                    const std::string& help, const std::function<size_t()>& get,
                    const std::function<void(size_t)>& set);
  std::string explain_unknown(const Setting& setting) const;

  std::string prefix_;
  std::deque<Field> fields_;
};

template <class Options>
void apply_settings(const Settings& settings, Options& options) {
  Schema schema;
  options.describe(schema);
  schema.apply(settings);
}

// One group's options alone, from all the settings.
template <class Options>
void apply_group(const Settings& settings, const std::string& name, Options& options) {
  Settings own = settings;
  std::erase_if(own, [&](const Setting& setting) { return !setting.key.starts_with(name + '.'); });
  Schema schema;
  schema.group(name, options);
  schema.apply(own);
}

template <class Options>
Settings settings_of(Options options) {
  Schema schema;
  options.describe(schema);
  return schema.current();
}

// Gives an option that is `auto` this value, and returns what it then has.
template <class Number>
Number settle(std::optional<Number>& option, std::type_identity_t<Number> otherwise) {
  return *(option = option.value_or(otherwise));
}

}  // namespace boxwright
