#include "capi/npy_file.h"

#include <bit>
#include <charconv>
#include <cstring>

#include "base/output_file.h"
#include "base/paths.h"
#include "onnx/input_file.h"

namespace sard::capi {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kHeaderAlignment = 64;

struct NumpyType {
  std::string_view code;
  DType type;
};

constexpr NumpyType kNumpyTypes[] = {
    {"f2", DType::kFloat16},   {"f4", DType::kFloat32},    {"f8", DType::kFloat64},
    {"i1", DType::kInt8},      {"i2", DType::kInt16},      {"i4", DType::kInt32},
    {"i8", DType::kInt64},     {"u1", DType::kUint8},      {"u2", DType::kUint16},
    {"u4", DType::kUint32},    {"u8", DType::kUint64},     {"b1", DType::kBool},
    {"c8", DType::kComplex64}, {"c16", DType::kComplex128}};

// Text: NumPy pads UTF-32 to a fixed width with zeros.
// ----------------------------------------------

void append_utf8(std::string& text, uint32_t point) {
  SARD_REQUIRE(point < 0x110000, "it holds text that is not Unicode");
  const int trailing = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLeads[trailing] | point >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | (point >> (6 * i) & 0x3F));
}

std::u32string to_utf32(std::string_view text) {
  std::u32string points;
  std::string encoded_again;
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<uint8_t>(text[i++]);
    const int ones = std::countl_one(lead);
    uint32_t point = lead & (0x7FU >> ones);
    for (int taken = 1; taken < ones && i < text.size(); ++taken)
      point = point << 6 | (text[i++] & 0x3F);
    points += static_cast<char32_t>(point);
    if (point < 0x110000) append_utf8(encoded_again, point);
  }
  SARD_REQUIRE(encoded_again == text && !text.ends_with('\0'), ErrorCode::kInvalidArgument,
               "a .npy file cannot hold a string that is not UTF-8 or ends in a zero; use .pb");
  return points;
}

// Reading
// -------------------------------------------------------------------------------------------

struct Header {
  DType type;
  Shape shape;
  int64_t width;  // of an element in the file
  int64_t unit;   // of the numbers or letters that an element consists of
  bool big_endian;
  bool column_major;
};

std::string_view take(std::string_view& bytes, size_t count) {
  SARD_REQUIRE(count <= bytes.size(), "it is truncated");
  const std::string_view part = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return part;
}

std::string_view skip(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

int64_t take_number(std::string_view& text) {
  int64_t number = -1;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  SARD_REQUIRE(number >= 0, "its header is malformed");
  text.remove_prefix(end - text.data());
  return number;
}

// What follows the key in the header's Python dict.
std::string_view entry(std::string_view dict, std::string_view key) {
  const size_t start = dict.find(key);
  SARD_REQUIRE(start != std::string_view::npos, "its header has no '{}'", key);
  return skip(dict.substr(start + key.size()), "'\": ");
}

void parse_element(std::string_view description, Header& header) {
  SARD_REQUIRE(!description.starts_with('['), "it holds records, which ONNX has no type for");
  header.big_endian = description.starts_with('>');
  std::string_view code = skip(description.substr(0, description.find_first_of("'\"")), "<>|=");
  SARD_REQUIRE(code != "O", "it holds pickled objects; save text with dtype=str");
  if (code.starts_with('U') || code.starts_with('S')) {
    header.type = DType::kString;
    header.unit = take(code, 1) == "U" ? 4 : 1;
    header.width = checked_mul(std::max<int64_t>(take_number(code), 1), header.unit);
    return;
  }
  const auto known = std::ranges::find(kNumpyTypes, code, &NumpyType::code);
  SARD_REQUIRE(known != std::end(kNumpyTypes), "ONNX has no type for its elements ('{}')", code);
  header.type = known->type;
  header.width = element_size(header.type);
  header.unit = kComplexTypes.contains(header.type) ? header.width / 2 : header.width;
}

Header take_header(std::string_view& bytes) {
  SARD_REQUIRE(bytes.starts_with(kMagic), "it is not in NumPy's format");
  const size_t length_bytes = take(bytes, kMagic.size() + 2)[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, take(bytes, length_bytes).data(), length_bytes);
  const std::string_view dict = take(bytes, length);
  Header header = {.column_major = entry(dict, "fortran_order").starts_with("True")};
  parse_element(entry(dict, "descr"), header);
  for (std::string_view dims = skip(entry(dict, "shape"), "( "); !dims.starts_with(')');
       dims = skip(dims, "L, ")) {
    header.shape.push_back(take_number(dims));
  }
  return header;
}

// Where the file has the element of this row-major index.
int64_t stored_index(const Header& header, int64_t index) {
  if (!header.column_major) return index;
  int64_t stored = 0;
  for (int axis = header.shape.rank() - 1; axis >= 0; --axis) {
    stored = stored * header.shape[axis] + index % header.shape[axis];
    index /= header.shape[axis];
  }
  return stored;
}

std::string decode_text(std::string_view element, int64_t unit) {
  std::string text;
  if (unit == 1) text = element;
  for (size_t i = 0; unit == 4 && i < element.size(); i += 4) {
    uint32_t point = 0;
    std::memcpy(&point, &element[i], 4);
    append_utf8(text, point);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

Tensor parse(std::string_view bytes) {
  const Header header = take_header(bytes);
  const std::string_view data = take(bytes, checked_mul(product(header.shape), header.width));
  Tensor tensor(header.type, header.shape);
  if (!header.big_endian && !header.column_major && header.type != DType::kString &&
      header.type != DType::kBool) {
    std::ranges::copy(data, tensor.data<char>());
    return tensor;
  }
  std::string element;
  for (int64_t index = 0; index < tensor.size(); ++index) {
    element = data.substr(stored_index(header, index) * header.width, header.width);
    for (auto part = element.begin(); header.big_endian && part != element.end();
         part += header.unit) {
      std::reverse(part, part + header.unit);
    }
    if (header.type == DType::kString) {
      tensor.data<std::string>()[index] = decode_text(element, header.unit);
    } else if (header.type == DType::kBool) {
      tensor.data<bool>()[index] = element[0] != 0;
    } else {
      std::ranges::copy(element, tensor.data<char>() + index * header.width);
    }
  }
  return tensor;
}

// Writing
// -------------------------------------------------------------------------------------------

void write_header(OutputFile& file, std::string_view code, const Shape& shape) {
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': (", code);
  for (const int64_t dim : shape) dict += fmt::format("{},", dim);
  dict += ")}";
  const size_t prefix = kMagic.size() + 4;
  dict.resize(round_up(static_cast<int64_t>(prefix + dict.size() + 1), kHeaderAlignment) - prefix,
              ' ');
  dict.back() = '\n';
  const char version_and_length[] = {1, 0, static_cast<char>(dict.size()),
                                     static_cast<char>(dict.size() >> 8)};
  file.append(kMagic);
  file.append({version_and_length, 4});
  file.append(dict);
}

void write_strings(OutputFile& file, const Tensor& tensor) {
  size_t width = 1;
  for (const std::string& text : tensor.elements<std::string>())
    width = std::max(width, to_utf32(text).size());
  write_header(file, fmt::format("U{}", width), tensor.shape());
  for (const std::string& text : tensor.elements<std::string>()) {
    std::u32string points = to_utf32(text);
    points.resize(width);
    file.append({reinterpret_cast<const char*>(points.data()), 4 * width});
  }
}

}  // namespace

Tensor parse_npy(std::string_view bytes) { return parse(bytes); }

Tensor read_npy(const std::filesystem::path& path) {
  const std::string bytes = onnx::InputFile(path).read_all();
  try {
    return parse(bytes);
  } catch (Error& error) {
    error.add_context(fmt::format("cannot read '{}'", utf8_of(path)));
    throw;
  }
}

void write_npy(const std::filesystem::path& path, const Value& value) {
  const Tensor& tensor = value.tensor();
  const auto known = std::ranges::find(kNumpyTypes, tensor.type(), &NumpyType::type);
  SARD_REQUIRE(
      value.is_tensor() && (known != std::end(kNumpyTypes) || tensor.type() == DType::kString),
      ErrorCode::kInvalidArgument, "a .npy file cannot hold {}; use .pb", to_string(value));
  OutputFile file(path);
  if (tensor.type() == DType::kString) {
    write_strings(file, tensor);
  } else {
    write_header(file, known->code, tensor.shape());
    file.append({tensor.data<char>(), static_cast<size_t>(tensor.byte_size())});
  }
  file.commit();
}

}  // namespace sard::capi
