// Prints a hash of what each of many fetches and surface accesses gives. On an H100 that is
// tests/sim_conformance/h100/textures.txt. With an argument, it writes the words themselves there.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstring>
#include <random>

#include "cases.hpp"

constexpr int kLookups = 256;

struct Operands {
  float x, y, z, level;
  int i, j, k;
};

struct Format {
  const char* name;
  cudaChannelFormatDesc channels;
  bool is_normalized = false;
  bool is_srgb = false;

  int bytes() const { return (channels.x + channels.y + channels.z + channels.w) / 8; }
  bool is_float() const { return channels.f == cudaChannelFormatKindFloat; }
};

const Format kFloat4{"f32x4", cudaCreateChannelDesc<float4>()};
const Format kFormats[] = {kFloat4,
                           {"f32", cudaCreateChannelDesc<float>()},
                           {"f16x2", cudaCreateChannelDescHalf2()},
                           {"unorm8x4", cudaCreateChannelDesc<uchar4>(), true},
                           {"srgb8x4", cudaCreateChannelDesc<uchar4>(), true, true},
                           {"snorm8x2", cudaCreateChannelDesc<char2>(), true},
                           {"unorm16", cudaCreateChannelDesc<unsigned short>(), true},
                           {"snorm16x4", cudaCreateChannelDesc<short4>(), true},
                           {"s8x4", cudaCreateChannelDesc<char4>()},
                           {"u16x2", cudaCreateChannelDesc<ushort2>()}};

// Each case has the same numbers with every standard library, whatever other cases there are.
std::mt19937 generator;
std::string name;
std::FILE* dump = nullptr;

void begin(const std::string& text) {
  name = text;
  std::seed_seq seed(name.begin(), name.end());
  generator.seed(seed);
}
int below(int count) { return static_cast<int>(generator() % count); }
float between(float least, float most) {
  return static_cast<float>(least + (most - least) * (generator() * 0x1p-32));
}

// Floats are of every sign and of many scales, and a few are special.
std::vector<uint32_t> random_texels(const Format& format, size_t count) {
  std::vector<uint32_t> words(count * format.bytes() / 4 + 1);
  for (uint32_t& word : words) {
    word = generator();
    if (!format.is_float() || format.channels.x == 16) continue;
    const uint32_t special[] = {0, 0x7F800000, 0x7FC00000, word & 0xFFFFFF};
    word = (word & 0x87FFFFFF) | (below(200) == 0 ? 0 : 0x38000000);
    if (below(200) == 0) word = (word & 0x80000000) | special[below(4)];
  }
  return words;
}

cudaExtent whole(cudaExtent size) {
  return {size.width, std::max<size_t>(size.height, 1), std::max<size_t>(size.depth, 1)};
}

void fill(cudaArray_t array, const Format& format) {
  cudaChannelFormatDesc channels;
  cudaExtent size;
  unsigned flags;
  OK(cudaArrayGetInfo(&channels, &size, &flags, array));
  size = whole(size);
  std::vector<uint32_t> words = random_texels(format, size.width * size.height * size.depth);
  const cudaMemcpy3DParms copy{
      .srcPtr = {words.data(), size.width * format.bytes(), size.width, size.height},
      .dstArray = array,
      .extent = size,
      .kind = cudaMemcpyHostToDevice};
  OK(cudaMemcpy3D(&copy));
}

cudaResourceDesc random_array(const Format& format, cudaExtent size, unsigned flags = 0,
                              unsigned levels = 1) {
  cudaArray_t array;
  if (levels == 1) {
    OK(cudaMalloc3DArray(&array, &format.channels, size, flags));
    fill(array, format);
    return {.resType = cudaResourceTypeArray, .res = {.array = {array}}};
  }
  cudaMipmappedArray_t pyramid;
  OK(cudaMallocMipmappedArray(&pyramid, &format.channels, size, levels, flags));
  for (unsigned level = 0; level < levels; ++level) {
    OK(cudaGetMipmappedArrayLevel(&array, pyramid, level));
    fill(array, format);
  }
  return {.resType = cudaResourceTypeMipmappedArray, .res = {.mipmap = {pyramid}}};
}

// The mode's bits choose the address mode, then linear filtering, then normalized coordinates.
cudaTextureDesc sampler_for(const Format& format, int mode) {
  const auto address = static_cast<cudaTextureAddressMode>(mode % 4);
  const auto filter =
      static_cast<cudaTextureFilterMode>((format.is_float() || format.is_normalized) && mode & 4);
  return {.addressMode = {address, address, address},
          .filterMode = filter,
          .readMode = static_cast<cudaTextureReadMode>(format.is_normalized),
          .sRGB = format.is_srgb,
          .borderColor = {between(0, 1), between(-1, 1), between(-2, 2), between(0, 1)},
          .normalizedCoords = mode / 8};
}

// Many lie where a weight or a texel changes, or next to it.
float coordinate(size_t size, bool is_normalized) {
  const auto length = static_cast<float>(size);
  float value = between(-length / 2, length * 1.5F);
  if (below(8) == 0) value *= 3;
  if (const int grain = below(3))
    value = floorf(value * (grain == 1 ? 1 : 512)) / (grain == 1 ? 1 : 512);
  if (is_normalized) value /= length;
  return below(3) == 0 ? nextafterf(value, below(2) != 0 ? 1e9F : -1e9F) : value;
}

template <class Access>
__global__ void run(Access access, unsigned long long object, const Operands* operands,
                    uint4* out) {
  out[threadIdx.x] = access(object, operands[threadIdx.x]);
}

void print(const void* words, size_t bytes) {
  uint64_t hash = 0xCBF29CE484222325;
  for (size_t i = 0; i < bytes; ++i)
    hash = (hash ^ static_cast<const uint8_t*>(words)[i]) * 0x100000001B3;
  std::printf("%s %016llx\n", name.c_str(), static_cast<unsigned long long>(hash));
}

template <class Access>
void record(unsigned long long object, cudaExtent size, bool is_normalized, Access access) {
  static Operands* const operands = managed<Operands>(kLookups);
  static uint4* const results = managed<uint4>(kLookups);
  size = whole(size);
  for (int i = 0; i < kLookups; ++i) {
    operands[i] = {coordinate(size.width, is_normalized),
                   coordinate(size.height, is_normalized),
                   coordinate(size.depth, is_normalized),
                   between(-1, 5),
                   below(size.width + 4) - 2,
                   below(size.height + 2) - 1,
                   below(size.depth + 2) - 1};
  }
  run<<<1, kLookups>>>(access, object, operands, results);
  OK(cudaDeviceSynchronize());
  print(results, kLookups * sizeof(uint4));
  if (dump == nullptr) return;
  std::fwrite(operands, sizeof(Operands), kLookups, dump);
  std::fwrite(results, sizeof(uint4), kLookups, dump);
}

template <class Access>
void sample(const cudaResourceDesc& resource, const cudaTextureDesc& sampler, cudaExtent size,
            Access access) {
  cudaTextureObject_t object = 0;
  OK(cudaCreateTextureObject(&object, &resource, &sampler, nullptr));
  record(object, size, sampler.normalizedCoords != 0, access);
  OK(cudaDestroyTextureObject(object));
}

__device__ uint4 bits(float4 v) {
  return {__float_as_uint(v.x), __float_as_uint(v.y), __float_as_uint(v.z), __float_as_uint(v.w)};
}
#define FETCH(call) [] __device__(unsigned long long t, Operands o) { return bits(call); }
#define ACCESS(...) [] __device__(unsigned long long t, Operands o) -> uint4 { __VA_ARGS__; }

template <class Access>
void each_mode(const std::string& what, const Format& format, cudaExtent size, unsigned flags,
               std::initializer_list<int> modes, Access access) {
  for (const int mode : modes) {
    begin(what + ' ' + format.name + ' ' + std::to_string(mode));
    const cudaResourceDesc resource = random_array(format, size, flags);
    sample(resource, sampler_for(format, mode), size, access);
  }
}

void plain_textures() {
  const auto every = {1, 3, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (const Format& format : kFormats) {
    const auto some = {3, 7, 12};
    const auto modes = &format == kFormats ? every : some;
    each_mode("1d", format, {13, 0, 0}, 0, modes, FETCH(tex1D<float4>(t, o.x)));
    each_mode("2d", format, {37, 11, 0}, 0, modes, FETCH(tex2D<float4>(t, o.x, o.y)));
    each_mode("3d", format, {9, 7, 5}, 0, modes, FETCH(tex3D<float4>(t, o.x, o.y, o.z)));
    each_mode("gather", format, {9, 7, 0}, cudaArrayTextureGather, {3, 8},
              FETCH(tex2Dgather<float4>(t, o.x, o.y, 1)));
  }
  each_mode("1d-layers", kFloat4, {9, 0, 3}, cudaArrayLayered, {7, 12},
            FETCH(tex1DLayered<float4>(t, o.x, o.k)));
  each_mode("2d-layers", kFloat4, {9, 7, 3}, cudaArrayLayered, {7, 12},
            FETCH(tex2DLayered<float4>(t, o.x, o.y, o.k)));
  each_mode("offset", kFloat4, {9, 7, 0}, 0, {1, 5, 7, 14},
            ACCESS(float4 v; int is_resident;
                   asm("{.reg .pred p; tex.2d.v4.f32.f32 {%0,%1,%2,%3}|p, [%5,{%6,%7}], {%8,%9};"
                       "selp.s32 %4, 0, 1, p;}" : "=f"(v.x),
                       "=f"(v.y), "=f"(v.z), "=f"(v.w), "=r"(is_resident) : "l"(t), "f"(o.x),
                       "f"(o.y), "r"(o.j), "r"(o.k));
                   return is_resident == 0 ? bits(v) : uint4{}));
  for (const size_t length : {4097, 8192, 8193, 16384, 16385, 32769, 65536}) {
    each_mode("wide-" + std::to_string(length), kFormats[6], {length, 3, 0}, 0, {12},
              FETCH(tex2D<float4>(t, o.x, o.y)));
    each_mode("tall-" + std::to_string(length), kFormats[6], {3, length, 0}, 0, {12},
              FETCH(tex2D<float4>(t, o.x, o.y)));
  }
  for (const size_t length : {1001, 2049, 4097, 8193}) {
    each_mode("deep-" + std::to_string(length), kFormats[6], {3, 3, length}, 0, {12},
              FETCH(tex3D<float4>(t, o.x, o.y, o.z)));
  }
}

void cubemaps() {
  for (const int mode : {5, 8, 9, 12, 13, 15}) {
    for (const int is_seamless : {0, 1}) {
      begin("cubes " + std::to_string(mode) + (is_seamless ? " seamless" : ""));
      const cudaResourceDesc cubes =
          random_array(kFloat4, {3, 3, 12}, cudaArrayCubemap | cudaArrayLayered);
      cudaTextureDesc sampler = sampler_for(kFloat4, mode);
      sampler.seamlessCubemap = is_seamless;
      sample(cubes, sampler, {99, 99, 99},
             FETCH(texCubemapLayered<float4>(t, o.x - .5F, o.y - .5F, o.z - .5F, o.k % 3)));
    }
  }
}

template <class Access>
void mipmaps(const std::string& what, cudaExtent size, unsigned flags, Access access) {
  for (const Format& format : {kFloat4, kFormats[2], kFormats[3], kFormats[5]}) {
    for (const int mode : {0, 1, 2, 3}) {
      begin(what + ' ' + format.name + ' ' + std::to_string(mode));
      const cudaResourceDesc pyramid = random_array(format, size, flags, 4);
      cudaTextureDesc sampler = sampler_for(format, mode % 2 != 0 ? 13 : 8);
      sampler.mipmapFilterMode = static_cast<cudaTextureFilterMode>(mode / 2);
      sampler.mipmapLevelBias = between(-1, 1);
      sampler.minMipmapLevelClamp = between(0, .5F);
      sampler.maxMipmapLevelClamp = between(2, 4);
      sample(pyramid, sampler, size, access);
    }
  }
}

void textures_of_memory() {
  for (const Format& format : kFormats) {
    begin(std::string("linear ") + format.name);
    const std::vector<uint32_t> words = random_texels(format, 512);
    void* data = nullptr;
    OK(cudaMalloc(&data, words.size() * 4));
    OK(cudaMemcpy(data, words.data(), words.size() * 4, cudaMemcpyDefault));
    const size_t bytes = format.bytes();
    sample(
        {.resType = cudaResourceTypeLinear, .res = {.linear = {data, format.channels, 40 * bytes}}},
        sampler_for(format, 3), {40, 0, 0}, FETCH(tex1Dfetch<float4>(t, o.i)));
    begin(std::string("pitched ") + format.name);
    sample({.resType = cudaResourceTypePitch2D,
            .res = {.pitch2D = {data, format.channels, 21, 9, 32 * bytes}}},
           sampler_for(format, 14), {21, 9, 0}, FETCH(tex2D<float4>(t, o.x, o.y)));
  }
}

// What the accesses return, and then what the array holds.
template <class Access>
void surface(const std::string& what, const Format& format, cudaExtent size, unsigned flags,
             Access access) {
  begin(what + ' ' + format.name);
  const cudaResourceDesc resource = random_array(format, size, flags | cudaArraySurfaceLoadStore);
  cudaSurfaceObject_t object = 0;
  OK(cudaCreateSurfaceObject(&object, &resource));
  record(object, size, false, access);
  size = whole(size);
  std::vector<char> after(size.width * size.height * size.depth * format.bytes());
  const cudaMemcpy3DParms copy{
      .srcArray = resource.res.array.array,
      .dstPtr = {after.data(), size.width * format.bytes(), size.width, size.height},
      .extent = size,
      .kind = cudaMemcpyDeviceToHost};
  OK(cudaMemcpy3D(&copy));
  name += " after";
  print(after.data(), after.size());
}

void surfaces() {
  constexpr auto kClamp = cudaBoundaryModeClamp;
  constexpr auto kZero = cudaBoundaryModeZero;
  const Format& words = kFormats[9];
  surface("read-1d", words, {9, 0, 0}, 0, ACCESS(return {surf1Dread<ushort>(t, o.i * 2, kZero)}));
  surface("read-2d", words, {22, 5, 0}, 0,
          ACCESS(return surf2Dread<uint4>(t, o.i / 3 * 16, o.j, kClamp)));
  surface("read-3d", words, {9, 5, 3}, 0,
          ACCESS(return {surf3Dread<unsigned>(t, o.i * 4, o.j, o.k, kZero)}));
  surface("read-layers", words, {9, 5, 3}, cudaArrayLayered,
          ACCESS(return {surf2DLayeredread<unsigned char>(t, o.i * 3, o.j, o.k, kClamp)}));
  surface("write-2d", words, {9, 256, 0}, 0,
          ACCESS(surf2Dwrite(float2{o.x, o.y}, t, o.i / 2 * 8, threadIdx.x, kClamp); return {}));
  surface("write-layers", words, {9, 0, 250}, cudaArrayLayered,
          ACCESS(surf1DLayeredwrite(o.x, t, o.i * 4, threadIdx.x, kZero); return {}));
  surface("reduce", {"s32", cudaCreateChannelDesc<int>()}, {9, 5, 0}, 0,
          ACCESS(asm volatile("sured.b.add.2d.u32.zero [%0,{%1,%2}], %3;" ::"l"(t), "r"(o.i * 4),
                              "r"(o.j), "r"(o.k + 9));
                 return {}));
  for (const Format& format : {kFormats[2], kFormats[8], kFormats[9]}) {
    surface("formatted", format, {250, 0, 0}, 0,
            ACCESS(asm volatile("sust.p.1d.v4.b32.zero [%0,{%1}], {%2,%3,%2,%3};" ::"l"(t),
                                "r"(threadIdx.x), "f"(o.x), "r"(o.i - 100));
                   return {}));
  }
}

int main(int argc, char** argv) {
  if (argc > 1) dump = std::fopen(argv[1], "wb");
  plain_textures();
  cubemaps();
  mipmaps("2d-levels", {29, 11, 0}, 0, FETCH(tex2DLod<float4>(t, o.x, o.y, o.level)));
  mipmaps("3d-levels", {13, 11, 9}, 0, FETCH(tex3DLod<float4>(t, o.x, o.y, o.z, o.level)));
  mipmaps("cube-levels", {8, 8, 6}, cudaArrayCubemap,
          FETCH(texCubemapLod<float4>(t, o.x - .5F, o.y - .5F, o.z - .5F, o.level)));
  mipmaps("gradients", {32, 16, 0}, 0,
          FETCH(tex2DGrad<float4>(t, o.x, o.y, {(1 << (o.i & 3)) / 32.F, 0},
                                  {0, (1 << (o.j & 3)) / 32.F})));
  textures_of_memory();
  surfaces();
  return failures == 0 ? 0 : 9;
}
