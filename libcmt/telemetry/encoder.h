#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace cmt {

// Writes protobuf fields, several times faster than nanopb's walk over a descriptor. The caller
// picks a capacity that its largest message fits in.
template <size_t kCapacity>
class Encoder {
 public:
  Encoder() {}  // NOLINT(modernize-use-equals-default): the buffer is not to be cleared.

  // A zero is left out, as it is the default.
  void Number(uint32_t field, uint64_t value) {
    if (value != 0) Choice(field, value);
  }

  // For a member of a oneof, which is there even if it is zero.
  void Choice(uint32_t field, uint64_t value) {
    Varint(field << 3);
    Varint(value);
  }

  void Bytes(uint32_t field, std::string_view bytes) {
    Varint(field << 3 | 2);
    Varint(bytes.size());
    std::memcpy(&buffer_[size_], bytes.data(), bytes.size());
    size_ += bytes.size();
  }

  void Varint(uint64_t value) {
    // A store to the buffer could change a member, for all the compiler knows.
    size_t size = size_;
    for (; value >= 0x80; value >>= 7) buffer_[size++] = static_cast<char>(value | 0x80);
    buffer_[size] = static_cast<char>(value);
    size_ = size + 1;
  }

  std::string_view view() const { return {buffer_.data(), size_}; }

 private:
  size_t size_ = 0;
  std::array<char, kCapacity> buffer_;
};

}  // namespace cmt
