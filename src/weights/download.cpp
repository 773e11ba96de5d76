#include "weights/download.h"

#include <curl/curl.h>
#include <openssl/sha.h>

#include <array>
#include <cstdio>
#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace boxwright {
namespace {

using Headers = std::map<std::string, std::string>;

class Transfer {
 public:
  explicit Transfer(const Request& request) : url_(request.url) {
    set(CURLOPT_URL, request.url.c_str());
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_USERAGENT, "boxwright");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_FAILONERROR, 1L);
    set(CURLOPT_CONNECTTIMEOUT, request.patience_seconds);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, request.patience_seconds);
    if (!request.certificates.empty()) set(CURLOPT_CAINFO, request.certificates.c_str());
    if (!request.token.empty()) {
      set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
      set(CURLOPT_XOAUTH2_BEARER, request.token.c_str());
    }
  }

  template <class Value>
  void set(CURLoption option, Value value) const {
    curl_easy_setopt(handle_.get(), option, value);
  }

  CURLcode perform() const { return curl_easy_perform(handle_.get()); }

  void check(CURLcode result) const {
    long status = 0;
    curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    if (status == 401 || status == 403 || status == 404) {
      throw InputError(
          "There is no {} (HTTP {}). Check the name in --weights; a private model needs "
          "HF_TOKEN. Or give --weights a file.",
          url_, status);
    }
    if (result == CURLE_HTTP_RETURNED_ERROR) throw Failure("the server answered HTTP {}", status);
    if (result != CURLE_OK) throw Failure("{}", curl_easy_strerror(result));
  }

 private:
  std::string url_;
  std::unique_ptr<CURL, void (*)(CURL*)> handle_{curl_easy_init(), curl_easy_cleanup};
};

size_t add_header(const char* text, size_t /*one*/, size_t length, void* headers) {
  const std::string_view line(text, length);
  if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
    (*static_cast<Headers*>(headers))[lowercase(line.substr(0, colon))] =
        trim(line.substr(colon + 1));
  }
  return length;
}

CURLcode append(const Transfer& transfer, const fs::path& file) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(std::fopen(file.c_str(), "abe"), std::fclose);
  if (!stream) throw Failure("{} cannot be written", file);
  transfer.set(CURLOPT_RESUME_FROM_LARGE, static_cast<curl_off_t>(fs::file_size(file)));
  transfer.set(CURLOPT_WRITEDATA, stream.get());
  return transfer.perform();
}

}  // namespace

Headers fetch_headers(const Request& request) {
  Headers headers;
  const Transfer transfer(request);
  transfer.set(CURLOPT_NOBODY, 1L);
  transfer.set(CURLOPT_HEADERFUNCTION, add_header);
  transfer.set(CURLOPT_HEADERDATA, &headers);
  transfer.check(transfer.perform());
  return headers;
}

void continue_download(const Request& request, const fs::path& file) {
  constexpr int kAttempts = 3;
  const Transfer transfer(request);
  CURLcode result = append(transfer, file);
  for (int attempt = 1; attempt < kAttempts && result != CURLE_OK; ++attempt) {
    if (result == CURLE_RANGE_ERROR) fs::remove(file);  // The server cannot start part-way.
    result = append(transfer, file);
  }
  transfer.check(result);
}

std::string sha256_of(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  std::string text;
  for (const unsigned char byte : digest) text += formatted("{:02x}", byte);
  return text;
}

}  // namespace boxwright
