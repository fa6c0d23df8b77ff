// The GEMM driver: cache blocks, threads, packing and epilogues, for every microkernel.
#include "kernels/gemm/gemm.h"

#include <array>

#include "base/cpu.h"
#include "kernels/gemm/microkernel.h"

namespace sard::kernels {
namespace {

// Narrower columns would make a block's part of C too large for the cache.
constexpr int64_t kLeastColumnBytes = 512;

struct Interval {
  int64_t begin;
  int64_t size;
};

// Piece `index` of `count` nearly equal pieces of [0, size), cut at multiples of `unit`.
Interval piece(int64_t size, int64_t unit, int64_t index, int64_t count) {
  if (count == 1) return {0, size};
  const int64_t units = ceil_div(size, unit);
  const int64_t begin = units * index / count * unit;
  return {begin, std::min(size, units * (index + 1) / count * unit) - begin};
}

// The sizes of a block that stays in the second-level cache.
struct CacheBlocking {
  CacheBlocking(const Microkernel& kernel, const PackedMatrix& b) {
    const int64_t cache = cache_sizes().level2;
    // Partial sums are rounded once per block, so this must depend on nothing but the depth.
    depth =
        kernel.most_block_depth == 0 || b.depth <= kernel.most_block_depth
            ? b.depth
            : round_up(ceil_div(b.depth, ceil_div(b.depth, kernel.most_block_depth)), kLineFloats);
    // The block of B in use and the one that is being fetched take half of the cache.
    columns = cache / 4 / std::max(depth * kernel.b_bits / 8, kLeastColumnBytes);
    columns = std::max(columns, kernel.panel_width);
    // The rows stay too, from one block of B to the next. Where all of B stays, few rows at a time
    // keep C close for its activation.
    holds_b = b.depth * b.columns <= cache * 2 / kernel.b_bits;
    rows = holds_b ? kernel.fewest_block_rows
                   : std::clamp(cache * 3 / (b.depth * kernel.a_bits), kernel.fewest_block_rows,
                                kernel.most_block_rows);
  }

  // Of one thread. Blocks are cut at whole tiles, which may make them this much wider.
  int64_t work_bytes(const Microkernel& kernel) const {
    if (kernel.work_bytes == nullptr) return 0;
    const int64_t widest = round_up(columns, kernel.panel_width) + kernel.panel_width;
    return round_up(kernel.work_bytes(depth, widest), kBufferAlignment);
  }

  int64_t depth;
  int64_t columns;
  int64_t rows;
  bool holds_b;
};

const Microkernel& kernel_for(const PackedMatrix& b, int64_t rows) {
  const Microkernel& kernel = *b.kernel;
  return kernel.for_many_rows != nullptr && rows >= kernel.many_rows ? *kernel.for_many_rows
                                                                     : kernel;
}

const Microkernel& kernel_for(const GemmCall& call) {
  const Microkernel& kernel = kernel_for(call.b, call.rows);
  return kernel.suits == nullptr || kernel.suits(call) ? kernel : *kernel.otherwise;
}

// How all of A lies packed in scratch memory, for the next product to use.
struct PackedRows {
  const Microkernel* kernel = nullptr;
  int64_t row_blocks = 0;
  int64_t row_bytes = 0;
  const std::byte* parameters = nullptr;  // may say how A is balanced

  bool operator==(const PackedRows&) const = default;
};

class Driver {
 public:
  Driver(const GemmCall& call, Threads threads)
      : call_(call),
        kernel_(kernel_for(call)),
        blocking_(kernel_, call.b),
        threads_(threads),
        column_unit_(2 * call.rows <= kernel_.tile_rows
                         ? std::max(kernel_.gemv_width, kernel_.panel_width)
                         : kernel_.panel_width) {
    if (kernel_.pack_strip != nullptr &&
        (kernel_.reads_in_place == nullptr || !kernel_.reads_in_place(call))) {
      row_bytes_ = kernel_.row_bytes(call.b);
    }
    split_into_tasks();
  }

  void run(void* scratch, PackedRows& packed) {
    // Threads that share rows pack them together first. Otherwise each packs its own as it goes.
    const int64_t own_rows = call_.rows / row_blocks_ + 2 * kernel_.tile_rows;
    const int64_t packed_bytes = row_bytes_ * (by_rows_ ? own_rows * threads_.count() : call_.rows);
    const int64_t work_bytes = blocking_.work_bytes(kernel_);
    const int64_t needed = packed_bytes + work_bytes * threads_.count();
    const Buffer own = scratch == nullptr && needed > 0 ? Buffer(needed) : Buffer();
    std::byte* memory = own ? own.data() : static_cast<std::byte*>(scratch);

    const bool shares_rows = row_bytes_ > 0 && !by_rows_;
    const PackedRows wanted = {&kernel_, row_blocks_, row_bytes_, call_.b.parameters.data()};
    for (int64_t block = 0; shares_rows && packed != wanted && block < row_blocks_; ++block)
      pack(rows_of(block), memory + rows_of(block).begin * row_bytes_, threads_);
    packed = shares_rows && !own ? wanted : PackedRows();

    std::array<int64_t, kMaxThreads> held;  // the block of rows that each thread has packed
    std::fill_n(held.begin(), threads_.count(), -1);
    threads_.for_each(row_blocks_ * column_blocks_, [&](int64_t task, int worker) {
      const int64_t row_block = by_rows_ ? task / column_blocks_ : task % row_blocks_;
      const int64_t column_block = by_rows_ ? task % column_blocks_ : task / row_blocks_;
      const Interval rows = rows_of(row_block);
      const std::byte* a = call_.a + rows.begin * call_.a_stride;
      if (row_bytes_ > 0) {
        std::byte* place = memory + (by_rows_ ? worker * own_rows : rows.begin) * row_bytes_;
        if (by_rows_ && std::exchange(held[worker], row_block) != row_block) pack(rows, place, {});
        a = place;
      }
      compute(rows, piece(call_.b.columns, column_unit_, column_block, column_blocks_), a,
              memory + packed_bytes + worker * work_bytes);
    });
  }

 private:
  void split_into_tasks() {
    const int64_t rows = call_.rows;
    const int64_t columns = call_.b.columns;
    const int64_t column_units = ceil_div(columns, column_unit_);
    column_blocks_ = std::min(column_units, ceil_div(columns, blocking_.columns));
    row_blocks_ = std::max<int64_t>(1, rows / blocking_.rows);
    // Neighbouring tasks share a thread, and so its cache: it should hold a part of the larger
    // side.
    by_rows_ = rows >= columns || row_blocks_ > 2;
    if (threads_.count() == 1) return;
    // Few rows are bound by reading B, and cost as much as a whole tile.
    const double work = static_cast<double>(std::max(rows, kernel_.tile_rows)) *
                        static_cast<double>(columns * call_.b.depth);
    const auto tasks =
        static_cast<int64_t>(std::min(work / kernel_.task_work, 4.0 * threads_.count()));
    if (tasks < 2) {
      threads_ = Threads();
      return;
    }
    const auto split = [&](int64_t blocks, int64_t others, int64_t most) {
      return std::min(most, round_up(std::max(blocks, ceil_div(tasks, others)), threads_.count()));
    };
    if (!by_rows_) column_blocks_ = split(column_blocks_, row_blocks_, column_units);
    if (by_rows_ || row_blocks_ * column_blocks_ < threads_.count())
      row_blocks_ = split(row_blocks_, column_blocks_, ceil_div(rows, kernel_.tile_rows));
  }

  Interval rows_of(int64_t block) const {
    return piece(call_.rows, kernel_.tile_rows, block, row_blocks_);
  }

  void pack(Interval rows, std::byte* place, Threads threads) const {
    const int64_t height =
        kernel_.packs_rows_apart ? rows_per_task(4 * call_.b.depth) : kernel_.tile_rows;
    const Strips strips(rows.size, height);
    threads.for_range(
        strips.count, rows_per_task(2 * height * call_.b.depth), [&](int64_t strip, int64_t end) {
          for (; strip < end; ++strip) {
            kernel_.pack_strip(call_, rows.begin + strips.begin(strip), strips.height(strip),
                               place + strips.begin(strip) * row_bytes_);
          }
        });
  }

  void compute(Interval rows, Interval columns, const std::byte* a, std::byte* work) const {
    const PackedMatrix& b = call_.b;
    const Activation& activation = call_.epilogue.activation;
    const bool fuses = kernel_.clamps && activation.kind == Activation::Kind::kClamp;
    GemmBlock block = {
        .call = call_,
        .first_row = rows.begin,
        .rows = rows.size,
        .first_column = columns.begin,
        .columns = columns.size,
        .first_term = 0,
        .depth = blocking_.depth,
        .a = a,
        .a_stride = row_bytes_ > 0 ? row_bytes_ : call_.a_stride,
        .panels = b.panels + columns.begin / kernel_.panel_width * b.panel_bytes,
        .panels_are_cached = blocking_.holds_b && rows.begin > 0,
        .c = call_.c != nullptr ? call_.c + rows.begin * call_.c_stride + columns.begin : nullptr,
        .epilogue = call_.epilogue.from(rows.begin, columns.begin),
        .work = work};
    block.epilogue.activation = {};
    while (block.first_term + block.depth < b.depth) {
      kernel_.multiply(block);
      block.first_term += block.depth;
      block.a += block.depth * kernel_.a_bits / 8;
      block.depth = std::min(block.depth, b.depth - block.first_term);
      block.epilogue = {.addend = block.c, .addend_stride = call_.c_stride};
    }
    if (fuses) block.epilogue.activation = activation;
    kernel_.multiply(block);
    if (!fuses && activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, block.c, rows.size, columns.size, call_.c_stride);
  }

  const GemmCall& call_;
  const Microkernel& kernel_;
  CacheBlocking blocking_;
  Threads threads_;
  int64_t column_unit_;
  int64_t row_bytes_ = 0;  // 0 if A is read where it lies
  int64_t row_blocks_ = 1;
  int64_t column_blocks_ = 1;
  bool by_rows_ = false;
};

int64_t scratch_for(const Microkernel& kernel, int64_t rows, const PackedMatrix& b,
                    Threads threads) {
  if (kernel.row_bytes == nullptr && kernel.work_bytes == nullptr) return 0;
  const CacheBlocking blocking(kernel, b);
  // Up to three blocks' rows if they are shared, and else up to two for each thread.
  const int64_t packed_rows = std::min(rows, blocking.rows * std::max(3, 2 * threads.count())) +
                              int64_t{3} * kernel.tile_rows * threads.count();
  return checked_add(
      kernel.row_bytes != nullptr ? checked_mul(packed_rows, kernel.row_bytes(b)) : 0,
      checked_mul(blocking.work_bytes(kernel), threads.count()));
}

}  // namespace

PackedMatrix allocate_panels(const Microkernel& kernel, int64_t depth, int64_t columns,
                             int64_t panel_bytes) {
  const Array<std::byte> storage(checked_mul(ceil_div(columns, kernel.panel_width), panel_bytes));
  return {&kernel, depth, columns, panel_bytes, storage.data(), storage};
}

int64_t gemm_scratch_size(int64_t rows, const PackedMatrix& b, Threads threads) {
  if (!b) return 0;
  int64_t most = 0;
  for (const Microkernel* kernel : {b.kernel, &kernel_for(b, rows), b.kernel->otherwise}) {
    if (kernel != nullptr) most = std::max(most, scratch_for(*kernel, rows, b, threads));
  }
  return most;
}

void run_gemm(const GemmCall& call, Threads threads, void* scratch) {
  PackedRows packed;
  if (call.rows > 0 && call.b.columns > 0) Driver(call, threads).run(scratch, packed);
}

void gemm(const float* a, int64_t a_stride, int64_t rows, const PackedMatrix& b, float* c,
          int64_t c_stride, const Epilogue& epilogue, Threads threads, void* scratch) {
  const GemmPart part = {&b, c, c_stride, epilogue};
  gemm(a, a_stride, rows, {&part, 1}, threads, scratch);
}

void gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const GemmPart> parts,
          Threads threads, void* scratch) {
  PackedRows packed;
  for (const auto& [b, c, c_stride, epilogue] : parts) {
    if (rows == 0 || b->columns == 0) continue;
    const GemmCall call = {reinterpret_cast<const std::byte*>(a),
                           a_stride * int64_t{sizeof(float)},
                           rows,
                           *b,
                           c,
                           c_stride,
                           epilogue};
    Driver(call, threads).run(scratch, packed);
  }
}

}  // namespace sard::kernels
