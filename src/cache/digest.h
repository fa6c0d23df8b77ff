// Cryptographic hashes, by libsodium's BLAKE2b.
#pragma once

#include <string>
#include <string_view>

#include "base/threads.h"

namespace sard::cache {

inline constexpr size_t kDigestLength = 64;  // in hexadecimal digits

std::string digest_of(std::string_view bytes);

// The digest of the digests of chunks, which threads can share. A single one reads them in order.
using ChunkReader = FunctionRef<void(int64_t offset, int64_t count, char* to)>;
std::string digest_in_chunks(int64_t size, ChunkReader read, Threads threads);

}  // namespace sard::cache
