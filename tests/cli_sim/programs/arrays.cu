// Arrays, and the objects of textures and surfaces, through the runtime and the driver. The cases
// before copy_of_part have also passed on an H100. sampler.cu tests what a fetch computes.
#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <numeric>

#include "cases.hpp"

const cudaChannelFormatDesc kFloat = cudaCreateChannelDesc<float>();

std::vector<float> ramp(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0.F);
  return values;
}

cudaArray_t ramp_array(cudaExtent size, unsigned flags = 0) {
  cudaArray_t array = nullptr;
  OK(cudaMalloc3DArray(&array, &kFloat, size, flags));
  const cudaExtent all{size.width, std::max<size_t>(size.height, 1),
                       std::max<size_t>(size.depth, 1)};
  std::vector<float> values = ramp(all.width * all.height * all.depth);
  const cudaMemcpy3DParms copy{.srcPtr = {values.data(), all.width * 4, all.width, all.height},
                               .dstArray = array,
                               .extent = all,
                               .kind = cudaMemcpyHostToDevice};
  OK(cudaMemcpy3D(&copy));
  return array;
}

cudaResourceDesc resource_of(cudaArray_t array) {
  return {.resType = cudaResourceTypeArray, .res = {.array = {array}}};
}

template <class Fetch>
__global__ void evaluate(Fetch fetch, float* result) {
  *result = fetch();
}

// In hundredths.
template <class Fetch>
int on_device(Fetch fetch) {
  float* result = managed<float>(1);
  evaluate<<<1, 1>>>(fetch, result);
  OK(cudaDeviceSynchronize());
  const float value = *result;
  OK(cudaFree(result));
  return static_cast<int>(value * 100 + .5F);
}
#define FETCH(expression) on_device([=] __device__() -> float { return expression; })

struct Texture {
  explicit Texture(const cudaResourceDesc& resource, const cudaTextureDesc& sampler = {}) {
    OK(cudaCreateTextureObject(&object, &resource, &sampler, nullptr));
  }
  Texture(cudaExtent size, unsigned flags, const cudaTextureDesc& sampler = {})
      : array(ramp_array(size, flags)) {
    const cudaResourceDesc resource = resource_of(array);
    OK(cudaCreateTextureObject(&object, &resource, &sampler, nullptr));
  }
  ~Texture() {
    OK(cudaDestroyTextureObject(object));
    OK(cudaFreeArray(array));
  }
  cudaArray_t array = nullptr;
  cudaTextureObject_t object = 0;
};

CASE(every_geometry) {
  const cudaTextureDesc linear{.filterMode = cudaFilterModeLinear};
  const Texture line({8, 0, 0}, 0, linear), plane({8, 4, 0}, cudaArrayTextureGather, linear),
      volume({8, 4, 2}, 0, linear), lines({8, 0, 3}, cudaArrayLayered),
      planes({8, 4, 3}, cudaArrayLayered),
      cube({2, 2, 6}, cudaArrayCubemap, {.normalizedCoords = 1}),
      cubes({2, 2, 12}, cudaArrayCubemap | cudaArrayLayered, {.normalizedCoords = 1});
  cudaTextureObject_t t = line.object;
  EXPECT(FETCH(tex1D<float>(t, 2.75F)), 225);
  t = plane.object;
  EXPECT(FETCH(tex2D<float>(t, 2.F, 1.F)), 550);
  EXPECT(FETCH(tex2Dgather<float4>(t, 2.F, 1.F).y), 1000);
  t = volume.object;
  EXPECT(FETCH(tex3D<float>(t, 2.5F, .5F, 1.F)), 1800);
  t = lines.object;
  EXPECT(FETCH(tex1DLayered<float>(t, 3.F, 2)), 1900);
  t = planes.object;
  EXPECT(FETCH(tex2DLayered<float>(t, 3.F, 1.F, 2)), 7500);
  t = cube.object;
  EXPECT(FETCH(texCubemap<float>(t, .5F, .5F, 1.F)), 1700);
  t = cubes.object;
  EXPECT(FETCH(texCubemapLayered<float>(t, .5F, .5F, 1.F, 1)), 4100);
}

CASE(linear_and_pitched_memory) {
  float* data = nullptr;
  OK(cudaMalloc(&data, 1024));
  OK(cudaMemcpy(data, ramp(256).data(), 1024, cudaMemcpyDefault));
  const cudaResourceDesc flat{.resType = cudaResourceTypeLinear,
                              .res = {.linear = {data, kFloat, 400}}};
  const cudaResourceDesc rows{.resType = cudaResourceTypePitch2D,
                              .res = {.pitch2D = {data, kFloat, 10, 4, 64}}};
  const Texture line(flat), plane(rows);
  cudaTextureObject_t t = line.object;
  EXPECT(FETCH(tex1Dfetch<float>(t, 99)), 9900);
  EXPECT(FETCH(tex1Dfetch<float>(t, 100)), 0);
  t = plane.object;
  EXPECT(FETCH(tex2D<float>(t, 12.F, 2.F)), 4100);

  cudaResourceDesc seen;
  OK(cudaGetTextureObjectResourceDesc(&seen, t));
  EXPECT(seen.res.pitch2D.pitchInBytes, 64);
  EXPECT(seen.res.pitch2D.desc.f, cudaChannelFormatKindFloat);

  const auto create = [](cudaResourceDesc resource, cudaTextureDesc sampler = {}) {
    cudaTextureObject_t object = 0;
    const cudaError_t status = cudaCreateTextureObject(&object, &resource, &sampler, nullptr);
    if (status == cudaSuccess) OK(cudaDestroyTextureObject(object));
    return status;
  };
  cudaResourceDesc bad = flat;
  bad.res.linear.devPtr = data + 1;
  FAILS(create(bad), cudaErrorInvalidValue);
  bad.res.linear.devPtr = data + 64;
  FAILS(create(bad), cudaErrorInvalidValue);
  bad = flat;
  bad.res.linear.sizeInBytes = 2048;
  OK(create(bad));
  bad = rows;
  bad.res.pitch2D.pitchInBytes = 48;
  FAILS(create(bad), cudaErrorInvalidValue);
  bad.res.pitch2D.pitchInBytes = 32;
  OK(create(bad));
  bad = rows;
  bad.res.pitch2D.desc = cudaCreateChannelDesc<int>();
  FAILS(create(bad, {.filterMode = cudaFilterModeLinear}), cudaErrorInvalidFilterSetting);
  FAILS(create(bad, {.readMode = cudaReadModeNormalizedFloat}), cudaErrorInvalidNormSetting);
  FAILS(create(rows, {.readMode = cudaReadModeNormalizedFloat}), cudaErrorInvalidNormSetting);
  bad.res.pitch2D.desc = cudaCreateChannelDesc<uchar4>();
  FAILS(create(bad, {.filterMode = cudaFilterModeLinear}), cudaErrorInvalidFilterSetting);
  OK(create(bad, {.mipmapFilterMode = cudaFilterModeLinear}));
  FAILS(create(rows, {.seamlessCubemap = 1}), cudaErrorInvalidValue);
  OK(cudaFree(data));
}

CASE(mipmaps) {
  cudaMipmappedArray_t pyramid = nullptr;
  OK(cudaMallocMipmappedArray(&pyramid, &kFloat, {16, 4, 0}, 9));
  cudaArray_t level = nullptr;
  for (unsigned i = 0; i < 5; ++i) {
    OK(cudaGetMipmappedArrayLevel(&level, pyramid, i));
    cudaExtent size;
    OK(cudaArrayGetInfo(nullptr, &size, nullptr, level));
    EXPECT(size.width, 16 >> i);
    EXPECT(size.height, std::max(4 >> i, 1));
    EXPECT(size.depth, 0);
    const std::vector<float> values(64, static_cast<float>(i));
    OK(cudaMemcpy2DToArray(level, 0, 0, values.data(), 64, size.width * 4, size.height,
                           cudaMemcpyHostToDevice));
  }
  FAILS(cudaGetMipmappedArrayLevel(&level, pyramid, 5), cudaErrorInvalidValue);
  const Texture texture(
      {.resType = cudaResourceTypeMipmappedArray, .res = {.mipmap = {pyramid}}},
      {.normalizedCoords = 1, .mipmapFilterMode = cudaFilterModeLinear, .maxMipmapLevelClamp = 3});
  const cudaTextureObject_t t = texture.object;
  EXPECT(FETCH(tex2DLod<float>(t, .5F, .5F, 1.5F)), 150);
  EXPECT(FETCH(tex2DLod<float>(t, .5F, .5F, 4.F)), 300);
  EXPECT(FETCH(tex2DGrad<float>(t, .5F, .5F, {.25F, 0}, {0, .25F})), 200);
  cudaTextureDesc seen;
  OK(cudaGetTextureObjectTextureDesc(&seen, t));
  EXPECT(seen.maxMipmapLevelClamp, 3);
  OK(cudaFreeMipmappedArray(pyramid));
}

CASE(surfaces) {
  for (const unsigned flags : {cudaArraySurfaceLoadStore, 0}) {
    const Texture texture({4, 4, 6}, cudaArrayCubemap | flags, {.normalizedCoords = 1});
    const cudaResourceDesc resource = resource_of(texture.array);
    cudaSurfaceObject_t s = 0;
    OK(cudaCreateSurfaceObject(&s, &resource));
    EXPECT(FETCH(surfCubemapread<float>(s, 4, 1, 2)), 3700);
    EXPECT(FETCH(surfCubemapread<float>(s, 16, 1, 2, cudaBoundaryModeZero)), 0);
    EXPECT(FETCH(surfCubemapread<float>(s, 16, 1, 2, cudaBoundaryModeClamp)), 3900);
    FETCH((surfCubemapwrite(.5F, s, 12, 0, 4), 0));
    const cudaTextureObject_t t = texture.object;
    EXPECT(FETCH(texCubemap<float>(t, .9F, .9F, 1.F)), 50);
    OK(cudaDestroySurfaceObject(s));
  }
}

CASE(copies) {
  cudaArray_t from = ramp_array({8, 4, 0}), to = ramp_array({8, 4, 0});
  float* got = managed<float>(32);
  OK(cudaMemcpy2DArrayToArray(to, 4, 1, from, 16, 2, 8, 2));
  OK(cudaMemcpy2DFromArray(got, 12, to, 0, 1, 12, 2, cudaMemcpyDeviceToHost));
  EXPECT(got[0] + got[1] * 100 + got[5] * 10000, 292008);
  // The older calls run on from row to row.
  OK(cudaMemcpyToArray(to, 24, 0, ramp(13).data(), 52, cudaMemcpyHostToDevice));
  OK(cudaMemcpyArrayToArray(from, 4, 0, to, 20, 0, 60));
  OK(cudaMemcpyFromArrayAsync(got, from, 8, 0, 56, cudaMemcpyDeviceToHost));
  OK(cudaDeviceSynchronize());
  EXPECT(got[0] + got[12] * 100 + got[13] * 10000, 191200);
  FAILS(cudaMemcpy2DFromArray(got, 32, to, 4, 0, 32, 1, cudaMemcpyDefault), cudaErrorInvalidValue);
  FAILS(cudaMemcpy2DFromArray(got, 32, to, 0, 3, 32, 2, cudaMemcpyDefault), cudaErrorInvalidValue);
  FAILS(cudaMemcpy2DFromArray(got, 32, to, 0, 0, 32, 1, cudaMemcpyHostToDevice),
        cudaErrorInvalidMemcpyDirection);
  for (cudaArray_t array : {from, to}) OK(cudaFreeArray(array));
  OK(cudaFree(got));
}

CASE(shapes_and_formats) {
  const auto allocate = [](cudaChannelFormatDesc format, cudaExtent size, unsigned flags = 0) {
    cudaArray_t array = nullptr;
    const cudaError_t status = cudaMalloc3DArray(&array, &format, size, flags);
    if (array == nullptr) return status;
    cudaChannelFormatDesc seen;
    OK(cudaGetChannelDesc(&seen, array));
    EXPECT(std::memcmp(&seen, &format, sizeof seen), 0);
    OK(cudaFreeArray(array));
    return status;
  };
  OK(allocate(cudaCreateChannelDescHalf2(), {131072, 1, 0}));
  OK(allocate(cudaCreateChannelDesc<cudaChannelFormatKindSignedNormalized16X2>(), {4, 4, 4}));
  FAILS(allocate(kFloat, {131073, 1, 0}), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {0, 1, 0}), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 0, 4}), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 4, 0}, cudaArrayLayered), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 4, 2049}, cudaArrayLayered), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 2, 6}, cudaArrayCubemap), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 4, 12}, cudaArrayCubemap), cudaErrorInvalidValue);
  FAILS(allocate(kFloat, {4, 4, 4}, cudaArrayTextureGather), cudaErrorInvalidValue);
  for (const cudaChannelFormatDesc format :
       {cudaChannelFormatDesc{32, 32, 32, 0, cudaChannelFormatKindFloat},
        {8, 0, 0, 0, cudaChannelFormatKindFloat},
        {8, 16, 0, 0, cudaChannelFormatKindSigned},
        {32, 0, 0, 0, cudaChannelFormatKindNone}}) {
    FAILS(allocate(format, {4, 4, 0}), cudaErrorInvalidChannelDescriptor);
  }
  cudaDeviceProp properties;
  OK(cudaGetDeviceProperties(&properties, 0));
  EXPECT(properties.maxTexture2D[1], 65536);
  EXPECT(properties.maxSurfaceCubemapLayered[1], 2046);
}

CASE(through_the_driver) {
  OK(cudaFree(nullptr));
  const CUDA_ARRAY_DESCRIPTOR shape{4, 2, CU_AD_FORMAT_UNSIGNED_INT8, 2};
  CUarray array = nullptr;
  OK(cuArrayCreate(&array, &shape));
  unsigned char bytes[16] = {0, 0, 51, 102, 255, 0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8};
  const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = bytes,
                           .srcPitch = 8,
                           .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                           .dstArray = array,
                           .WidthInBytes = 8,
                           .Height = 2};
  OK(cuMemcpy2D(&rows));
  OK(cuMemcpyAtoH(bytes, array, 4, 2));
  EXPECT(bytes[0], 255);
  CUDA_ARRAY3D_DESCRIPTOR seen;
  OK(cuArray3DGetDescriptor(&seen, array));
  EXPECT(seen.Height * 1000 + seen.Depth * 100 + seen.Format * 10 + seen.NumChannels, 2012);
  const CUDA_RESOURCE_DESC resource{.resType = CU_RESOURCE_TYPE_ARRAY, .res = {.array = {array}}};
  for (const unsigned flags : {0, CU_TRSF_READ_AS_INTEGER}) {
    const CUDA_TEXTURE_DESC sampler{.flags = flags};
    CUtexObject t = 0;
    OK(cuTexObjectCreate(&t, &resource, &sampler, nullptr));
    EXPECT(flags == 0 ? FETCH(tex2D<float2>(t, 1.F, 0.F).y) : FETCH(tex2D<uchar2>(t, 1.F, 0.F).y),
           flags == 0 ? 40 : 10200);
    cudaTextureDesc theirs;
    OK(cudaGetTextureObjectTextureDesc(&theirs, t));
    EXPECT(theirs.readMode, flags == 0);
    CUDA_TEXTURE_DESC own;
    OK(cuTexObjectGetTextureDesc(&own, t));
    EXPECT(own.flags, flags);
    OK(cuTexObjectDestroy(t));
  }
  const CUDA_TEXTURE_DESC filtered{.filterMode = CU_TR_FILTER_MODE_LINEAR,
                                   .flags = CU_TRSF_READ_AS_INTEGER};
  CUtexObject t = 0;
  EXPECT(cuTexObjectCreate(&t, &resource, &filtered, nullptr), CUDA_SUCCESS);
  OK(cuArrayDestroy(array));
}

// With an array, positions and sizes count its elements.
CASE(copy_of_part) {
  cudaArray_t cube = ramp_array({4, 4, 4});
  float got[16] = {};
  const cudaMemcpy3DParms copy{.srcArray = cube,
                               .srcPos = {1, 2, 2},
                               .dstPos = {4, 0, 0},
                               .dstPtr = {got, 16, 4, 2},
                               .extent = {3, 2, 2},
                               .kind = cudaMemcpyDeviceToHost};
  OK(cudaMemcpy3D(&copy));
  EXPECT(got[1] + got[15] * 100, 6341);
  OK(cudaFreeArray(cube));
}

// The rest are mistakes, for the checks to find.
CASE(faulty_fetches) {
  cudaArray_t array = nullptr;
  OK(cudaMallocArray(&array, &kFloat, 4, 4));  // ARRAY
  cudaTextureObject_t t = 0;
  {
    const Texture texture(resource_of(array));
    t = texture.object;
    FETCH(tex2D<float>(t, 1.F, 1.F));       // UNWRITTEN
    FETCH(tex3D<float>(t, 1.F, 1.F, 1.F));  // VOLUME
    OK(cudaFreeArray(array));
    evaluate<<<1, 1>>>([=] __device__ { return tex2D<float>(t, 1.F, 1.F); }, managed<float>(1));
  }
  evaluate<<<1, 1>>>([=] __device__ { return tex1D<float>(t, 1.F); }, managed<float>(1));
}

__global__ void overwrite(cudaSurfaceObject_t surface) {
  surf2Dwrite(threadIdx.x, surface, 0, 0);  // RACING_WRITE
}

CASE(faulty_writes) {
  const cudaResourceDesc resource = resource_of(ramp_array({4, 4, 0}, cudaArraySurfaceLoadStore));
  cudaSurfaceObject_t s = 0;
  OK(cudaCreateSurfaceObject(&s, &resource));
  overwrite<<<1, 64>>>(s);
}

CASE(faulty_place) {
  const cudaResourceDesc resource = resource_of(ramp_array({4, 4, 0}, cudaArraySurfaceLoadStore));
  cudaSurfaceObject_t s = 0;
  OK(cudaCreateSurfaceObject(&s, &resource));
  evaluate<<<1, 1>>>([=] __device__ { return surf2Dread<float>(s, 16, 0); },  // SURFACE_READ
                     managed<float>(1));
  EXPECT(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
}

int main(int argc, char** argv) { return run_cases(argc, argv); }
