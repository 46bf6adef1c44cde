// Prints the pipelines and dispatches of a sample of calls, as planned for PLANISH_GPU_PROFILE. The
// driver here runs nothing and has no memory, so the calls may be of any size:
//
//   call NAME
//   build SHADER ENTRY THREADS/REGISTERS CONSTANT...
//   dispatch ENTRY THREADS
#include <iostream>
#include <mutex>

#include "core/arithmetic.h"
#include "drivers/driver.h"
#include "planish/planish.h"

namespace {

using namespace planish;

struct NamedPipeline final : gpu::Pipeline {
  explicit NamedPipeline(std::string_view entry) : entry(entry) {}
  uint32_t max_threads() const override { return gpu::kMaxThreadsPerGroup; }

  std::string entry;
};

class PrintingDriver final : public gpu::Driver {
 public:
  std::string description() const override { return "a printer"; }

  std::shared_ptr<gpu::Buffer> allocate(size_t bytes) override {
    return std::make_shared<gpu::Buffer>(gpu::Buffer{this, bytes});
  }
  void upload(gpu::Buffer&, size_t, std::span<const std::byte>) override {}
  void download(const gpu::Buffer&, size_t, std::span<std::byte> destination) override {
    std::ranges::fill(destination, std::byte{0});
  }

  std::shared_ptr<gpu::Pipeline> build(const gpu::KernelSpec& spec) override {
    const std::scoped_lock lock(printing_);
    std::cout << "build " << spec.shader << " " << spec.entry << " " << spec.threads << "/"
              << spec.registers;
    for (const uint32_t constant : spec.constants) std::cout << " " << constant;
    std::cout << "\n";
    return std::make_shared<NamedPipeline>(spec.entry);
  }

  void dispatch(const gpu::Pipeline& pipeline, const gpu::Geometry& geometry,
                std::span<const gpu::Argument>) override {
    const auto& [groups, threads, bytes, grid] = geometry;
    std::cout << "dispatch " << static_cast<const NamedPipeline&>(pipeline).entry << " "
              << int64_t{groups.x} * groups.y * groups.z * threads.x << "\n";
  }

 private:
  std::mutex printing_;
};

Array values(const Dims& shape, DType dtype = DType::float32) {
  return Array::empty(shape, dtype, Device::sim);
}

// Each item of a batch has about this many values.
int64_t lines_of(int64_t length, int64_t batch) { return ceil_div(batch * 16384, length); }

void announce(std::string_view name) { std::cout << "call " << name << "\n"; }

void call_transforms(int64_t batch) {
  for (const int64_t length : {8, 400, 1009, 2039, 4096, 48000}) {
    announce(concatenate("fft ", length));
    fft(values({lines_of(length, batch), length}, DType::complex64));
  }
  announce("rfft");
  rfft(values({16 * batch, 1024}, DType::float16));
  announce("irfft");
  irfft(values({32 * batch, 501}, DType::complex64));
  announce("dct");
  dct(values({16 * batch, 1024}));
}

void call_signals(int64_t batch) {
  const Array audio = values({batch, 16000});
  announce("stft");
  const Array spectrum = signal::stft(audio, {.n_fft = 512});
  announce("istft");
  signal::istft(spectrum, {.n_fft = 512, .window = {.values = values({512})}});
  announce("whisper");
  signal::whisper_log_mel(audio);
  announce("long frames");
  signal::mel_spectrogram(audio, {.n_fft = 65536, .pad_mode = PaddingMode::zeros}, {.sr = 16000});
  signal::istft(values({batch, 8193, 4}, DType::complex64), {.n_fft = 16384});
  announce("kaldi");
  signal::kaldi_fbank(audio);
  announce("resample");
  signal::resample(audio, {16000, 22050});
  announce("sosfilt");
  const double section[] = {0.2, 0.4, 0.2, 1, -0.4, 0.2};
  signal::sosfilt(Array::wrap(section, DType::float64, {1, 6}), audio);
}

void call_elements(int64_t batch) {
  const Array x = values({batch, 64, 256});
  announce("cast");
  cast(cast(x, DType::float8_e4m3fn), DType::bfloat16);
  announce("transpose");
  copy(x.transpose({0, 2, 1}));
  announce("math");
  math::pow(x, x);
  announce("activate");
  activate(x, {.kind = Activation::Kind::gelu});
  announce("quantize");
  const Quantized blocks = quantize(x, DType::int4, {32});
  dequantize(blocks.codes, blocks.scales, {32}, DType::float16);
  announce("layer_norm");
  layer_norm(x);
  announce("group_norm");
  group_norm(values({batch, 2, 32768}), 1);
}

template <class Layer = Conv1d>
void call_layer(int64_t batch, int64_t channels, int64_t taps, const ConvOptions& options,
                DType dtype = DType::float32) {
  const Layer layer(values({channels, channels / options.groups, taps}, dtype), nullptr, options);
  const auto call = [&](int64_t items, int64_t frames) {
    const bool is_ncl = options.layout == ConvLayout::ncl;
    layer(values(is_ncl ? Dims{items, channels, frames} : Dims{items, frames, channels}, dtype));
  };
  announce(concatenate("layer ", channels, " by ", taps));
  call(lines_of(channels * 16 * taps, batch), 16 * taps);
  announce(concatenate("other sizes of layer ", channels, " by ", taps));
  for (int64_t frames = 1; frames * channels < 20'000'000; frames += frames / 2 + 1) {
    for (const int64_t items : {1, 2, 45}) call(items, frames);
  }
}

void call_layers(int64_t batch) {
  constexpr auto kSame = Padding::Rule::same;
  using Kind = Activation::Kind;
  call_layer(batch, 96, 7, {.padding = kSame, .dilation = 2, .pre = {.kind = Kind::snake}});
  call_layer(batch, 128, 7, {.padding = kSame, .algorithm = ConvAlgorithm::toom_cook});
  call_layer(batch, 384, 3,
             {.stride = 2, .padding = 1, .layout = ConvLayout::nlc, .post = {.kind = Kind::gelu}},
             DType::float16);
  call_layer<ConvTranspose1d>(batch, 32, 2, {.stride = 5, .output_padding = 1});
  call_layer(batch, 512, 31, {.padding = kSame, .groups = 512});
  call_layer(batch, 1, 1025, {.padding = kSame});
  call_layer(batch, 2, 100'000, {.padding = kSame});
}

}  // namespace

// In place of drivers/open.cpp.
bool planish::gpu::has_metal_driver() { return false; }

std::unique_ptr<planish::gpu::Driver> planish::gpu::open_driver(Device) {
  return std::make_unique<PrintingDriver>();
}

int main(int count, char** arguments) {
  try {
    const int64_t batch = count > 1 ? std::stoll(arguments[1]) : 1;
    for (const auto call : {call_transforms, call_signals, call_elements, call_layers}) call(batch);
    announce("one long fft");
    fft(values({1 << 28}, DType::complex64));
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
