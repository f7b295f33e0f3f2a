#include "support/array.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace test {

using ts::detail::throw_if_failed;

static char noise_at(std::size_t byte) { return static_cast<char>(byte * 2654435761U >> 13); }

DeviceMemory::DeviceMemory(ts::Device device, std::size_t bytes) : device_{device.type, device.id} {
  throw_if_failed(ts_allocate(device_, bytes, &memory_));
}

DeviceMemory::~DeviceMemory() { ts_free(device_, memory_); }

void DeviceMemory::upload(std::size_t offset, const void* from, std::size_t bytes) const {
  throw_if_failed(ts_upload(device_, data() + offset, from, bytes, nullptr));
}

void DeviceMemory::download(std::size_t offset, void* to, std::size_t bytes) const {
  throw_if_failed(ts_download(device_, to, data() + offset, bytes, nullptr));
}

std::int64_t count_of(const ts::Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{});
}

ts::Shape c_strides(const ts::Shape& shape) {
  ts::Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{1}, std::multiplies{});
  return strides;
}

ts::Shape random_strides(const ts::Shape& shape, Random& random, bool may_broadcast) {
  std::vector<std::size_t> axes(shape.size());
  std::iota(axes.rbegin(), axes.rend(), 0);
  if (random() % 2 == 0) std::ranges::shuffle(axes, random);
  ts::Shape strides(shape.size());
  std::int64_t stride = 1;
  for (const std::size_t axis : axes) {
    if (may_broadcast && random() % 8 == 0) continue;
    if (random() % 4 == 0) stride += 1 + static_cast<std::int64_t>(random() % 2);
    strides[axis] = random() % 4 == 0 ? -stride : stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Array::Array(ts::DType dtype, ts::Shape shape, ts::Shape strides, std::int64_t margin)
    : dtype_(dtype),
      shape_(std::move(shape)),
      strides_(strides.empty() ? c_strides(shape_) : std::move(strides)),
      margin_(margin),
      origin_(margin) {
  std::int64_t after = margin + 1;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    (strides_[axis] < 0 ? origin_ : after) +=
        std::abs(strides_[axis]) * std::max<std::int64_t>(shape_[axis] - 1, 0);
  }
  storage_.resize((origin_ + after) * dtype.bits / 8);
  for (std::size_t i = 0; i < storage_.size(); ++i) storage_[i] = noise_at(i);
}

std::array<std::span<const char>, 2> Array::margins() const {
  const std::size_t bytes = margin_ * dtype_.bits / 8;
  return {std::span(storage_).first(bytes), std::span(storage_).last(bytes)};
}

bool Array::keeps_margins() const {
  for (const std::span<const char> margin : margins()) {
    for (const char& byte : margin) {
      if (byte != noise_at(&byte - storage_.data())) return false;
    }
  }
  return true;
}

bool Array::keeps_gaps() const {
  Array fresh(dtype_, shape_, strides_, margin_);
  fresh.fill(elements());
  return fresh.storage_ == storage_;
}

std::size_t Array::address(std::int64_t number) const {
  std::int64_t offset = origin_;
  for (std::size_t axis = shape_.size(); axis-- > 1; number /= shape_[axis])
    offset += number % shape_[axis] * strides_[axis];
  if (!shape_.empty()) offset += number * strides_[0];
  return offset * dtype_.bits / 8;
}

void Array::set(std::int64_t number, Bits bits) {
  const Bits halves[] = {bits, bits * 3};
  std::memcpy(&storage_[address(number)], halves, dtype_.bits / 8);
}

Bits Array::get(std::int64_t number) const {
  Bits halves[] = {0, 0};
  std::memcpy(halves, &storage_[address(number)], dtype_.bits / 8);
  return halves[0];
}

void Array::fill(const std::vector<Bits>& elements) {
  for (std::int64_t i = 0; i < std::ssize(elements); ++i) set(i, elements[i]);
}

std::vector<Bits> Array::elements() const {
  std::vector<Bits> all(count());
  for (std::int64_t i = 0; i < std::ssize(all); ++i) all[i] = get(i);
  return all;
}

ts::MutableView Array::place(ts::Device device) {
  char* base = storage_.data();
  mirror_.reset();
  if (device.type != TS_DEVICE_CPU) {
    mirror_ = std::make_shared<DeviceMemory>(device, storage_.size());
    mirror_->upload(0, base, storage_.size());
    base = mirror_->data();
  }
  return ts::MutableView(static_cast<void*>(base + origin_ * dtype_.bits / 8), dtype_, shape_, device)
      .strided(strides_);
}

void Array::fetch() {
  if (mirror_) mirror_->download(0, storage_.data(), storage_.size());
}

}  // namespace test
