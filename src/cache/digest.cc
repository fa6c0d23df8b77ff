#include "cache/digest.h"

#include <sodium.h>

#include <array>
#include <vector>

#include "base/error.h"

namespace sard::cache {

std::string digest_of(std::string_view bytes) {
  static const bool is_ready = sodium_init() >= 0;
  SARD_REQUIRE(is_ready, ErrorCode::kInternal, "libsodium cannot start");
  std::array<unsigned char, kDigestLength / 2> digest = {};
  crypto_generichash(digest.data(), digest.size(),
                     reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), nullptr,
                     0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string digest_in_chunks(int64_t size, ChunkReader read, Threads threads) {
  constexpr int64_t kChunkBytes = int64_t{2} << 20;
  std::vector<std::string> digests(ceil_div(size, kChunkBytes));
  std::vector<std::string> chunks(threads.count());
  threads.for_each(std::ssize(digests), [&](int64_t index, int worker) {
    std::string& chunk = chunks[worker];
    chunk.resize(std::min(kChunkBytes, size - index * kChunkBytes));
    read(index * kChunkBytes, std::ssize(chunk), chunk.data());
    digests[index] = digest_of(chunk);
  });
  return digest_of(fmt::format("{}", fmt::join(digests, "")));
}

}  // namespace sard::cache
