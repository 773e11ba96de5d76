#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace boxwright {

std::string lowercase(std::string_view text);
// Unicode's NFC, so that an accent is the same however a system stores it. Empty unless it is
// UTF-8.
std::optional<std::string> composed(std::string_view text);
// Also without letter case, full-width forms and invisible characters.
std::string folded(std::string_view text);
std::string_view trim(std::string_view text);

// The non-empty runs between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

// Every line, trimmed, with empty ones kept so that an index gives the line number.
std::vector<std::string_view> split_lines(std::string_view text);

// To and from one string, with a line for each.
std::string join_lines(std::span<const std::string> items);
std::vector<std::string> lines_of(std::string_view text);

// "a, b, c", ending in "and 4 more" past the limit.
std::string join(std::span<const std::string> items, size_t limit = 20);

// "1 box", "2 boxes".
std::string count_of(size_t count, std::string_view noun);

// The whole text as a finite number.
std::optional<double> parse_number(std::string_view text);

// The whole text as a whole number, however it is written: 3, 3.0 or 1e3.
std::optional<int64_t> parse_integer(std::string_view text);

// To so many decimal places, so that it is written no longer than that.
double rounded(double value, int places);

// As in a shell: * is any text, dots included, and ? is any character.
bool matches(const std::string& name, const std::string& pattern);

// The candidate that the fewest edits turn the name into.
std::string nearest_name(std::string_view name, std::span<const std::string> candidates);

// Replaces what a terminal would take for a command. Line feeds stay.
std::string printable(std::string_view text);

}  // namespace boxwright
