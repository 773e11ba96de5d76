#include "data/formats/json_pieces.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace boxwright {

std::optional<JsonPiece> JsonPieces::next() {
  constexpr size_t kSpareBytes = 256;  // So that the parser can pad a piece without moving it.
  if (has_ended_) return std::nullopt;
  first_line_ = line_;
  JsonPiece piece{"", line_, opening_.size(), records_};
  while (!scan()) {
    if (read_more()) continue;
    if (is_in_string_ || depth_ > 0)
      throw InputError(
          "{}: not valid JSON: it ends at line {} with a {} still open. Is it cut short?", file_,
          line_, is_in_string_ ? "quote" : "bracket");
    has_ended_ = true;
    piece.text = std::move(pending_);
    return piece;
  }
  piece.text.reserve(scanned_ + kSpareBytes);
  piece.text.assign(pending_, 0, scanned_).append(list_depth_ == 1 ? "]" : "]}");
  pending_.replace(0, scanned_ + 1, opening_);
  scanned_ = opening_.size();
  return piece;
}

bool JsonPieces::read_more() {
  constexpr size_t kMostBytes = size_t{1} << 30U;
  if (pending_.size() > kMostBytes)
    throw InputError("{}:{}: a value is over the limit of 1 GB. Look for a missing bracket.", file_,
                     first_line_);
  const std::string more = read_file(file_, piece_bytes_, bytes_read_);
  pending_ += bytes_read_ == 0 ? without_byte_order_mark(more) : more;
  bytes_read_ += more.size();
  return !more.empty();
}

bool JsonPieces::scan() {
  for (; scanned_ < pending_.size(); ++scanned_) {
    const bool may_cut = list_depth_ > 0 && depth_ == list_depth_ && scanned_ >= piece_bytes_;
    const char* stops = may_cut || depth_ == 1 ? "\"[]{}\n," : "\"[]{}\n";
    scanned_ += std::strcspn(&pending_[scanned_], is_in_string_ ? "\"\\" : stops);
    if (scanned_ == pending_.size()) break;
    const char mark = pending_[scanned_];
    if (mark == '\0') refuse_as_not_text(file_);
    if (mark == '"') is_in_string_ = !is_in_string_;
    if (mark == '\\') ++scanned_;
    if (mark == '\n') ++line_;
    if (mark == '[' || mark == '{') open(mark);
    if (mark == '}' && depth_ == list_depth_ + 1) ++records_;
    if ((mark == ']' || mark == '}') && --depth_ < list_depth_) list_depth_ = 0;
    if (mark == ',' && may_cut) return true;
    if (mark == ',') field_start_ = scanned_ + 1;
  }
  return false;
}

void JsonPieces::open(char bracket) {
  constexpr int kMostDepth = 64;
  if (++depth_ > kMostDepth)
    throw InputError(
        "{}:{}: nested over the limit of {} levels. Check that it is a file of labels.", file_,
        line_, kMostDepth);
  if (depth_ == 1) field_start_ = scanned_ + 1;
  if (bracket != '[' || list_depth_ > 0 || (depth_ != 1 && depth_ != 2)) return;
  list_depth_ = depth_;
  records_ = 0;
  opening_ = depth_ == 1 ? "[" : '{' + pending_.substr(field_start_, scanned_ + 1 - field_start_);
  std::ranges::replace(opening_, '\n', ' ');
}

}  // namespace boxwright
