// Memory that the program describes through NVTX. Each marked launch makes one forbidden access.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExtMem.h>
#include <nvtx3/nvToolsExtMemCudaRt.h>

#include "cases.hpp"

const nvtxDomainHandle_t kDomain = nvtxDomainCreateA("tests");

__global__ void put(int* place) { *place = 1; }
__global__ void get(int* place) {
  if (*place < 0) __trap();
}
__global__ void add(int* place) { atomicAdd(place, 1); }

template <class Description>
Description described() {
  return {NVTX_EXT_COMPATID_MEM, sizeof(Description)};
}

void permit(const void* region, uint32_t flags, nvtxMemPermissionsHandle_t permissions) {
  const nvtxMemPermissionsAssignRegionDesc_t one{flags, NVTX_MEM_REGION_REF_TYPE_POINTER, {region}};
  auto batch = described<nvtxMemPermissionsAssignBatch_t>();
  batch.permissions = permissions;
  batch.regionCount = 1;
  batch.regionElementSize = sizeof one;
  batch.regionElements = &one;
  nvtxMemPermissionsAssign(kDomain, &batch);
}

CASE(pool) {
  int* data = managed<int>(64);
  nvtxMemVirtualRangeDesc_t range{128, data};
  auto pool = described<nvtxMemHeapDesc_t>();
  pool.usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR;
  pool.type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS;
  pool.typeSpecificDescSize = sizeof range;
  pool.typeSpecificDesc = &range;
  const nvtxMemHeapHandle_t heap = nvtxMemHeapRegister(kDomain, &pool);
  range = {8, data + 4};
  nvtxMemRegionRef_t region{};
  const nvtxMemRegionsRegisterBatch_t regions{NVTX_EXT_COMPATID_MEM,
                                              sizeof regions,
                                              NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
                                              heap,
                                              1,
                                              sizeof range,
                                              &range,
                                              &region.handle};
  nvtxMemRegionsRegister(kDomain, &regions);
  put<<<1, 1>>>(data + 5);
  put<<<1, 1>>>(data + 32);
  put<<<1, 1>>>(data + 6);  // PAST_REGION
  range.size = 12;
  const nvtxMemRegionsResizeBatch_t larger{
      NVTX_EXT_COMPATID_MEM, sizeof larger, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
  nvtxMemRegionsResize(kDomain, &larger);
  get<<<1, 1>>>(data + 6);
  const nvtxMemRegionsUnregisterBatch_t freed{
      NVTX_EXT_COMPATID_MEM, sizeof freed, NVTX_MEM_REGION_REF_TYPE_HANDLE, 1,
      sizeof region,         &region};
  nvtxMemRegionsUnregister(kDomain, &freed);
  add<<<1, 1>>>(data + 4);  // AFTER_FREE
  nvtxMemHeapUnregister(kDomain, heap);
  get<<<1, 1>>>(data);
  OK(cudaDeviceSynchronize());
  EXPECT(data[6], 1);
}

CASE(permissions) {
  int* data = managed<int>(1);
  const nvtxMemRegionNameDesc_t name{
      NVTX_MEM_REGION_REF_TYPE_POINTER, NVTX_MESSAGE_TYPE_ASCII, {data}, {"weights"}};
  const nvtxMemRegionsNameBatch_t names{NVTX_EXT_COMPATID_MEM, sizeof names, 0, 1,
                                        sizeof name,           &name};
  nvtxMemRegionsName(kDomain, &names);
  const nvtxMemPermissionsHandle_t process = nvtxMemCudaGetProcessWidePermissions(kDomain);
  permit(data, NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ, process);
  get<<<1, 1>>>(data);
  put<<<1, 1>>>(data);  // READ_ONLY
  permit(data, NVTX_MEM_PERMISSIONS_REGION_FLAGS_RESET, process);
  const nvtxMemPermissionsHandle_t own =
      nvtxMemPermissionsCreate(kDomain, NVTX_MEM_PERMISSIONS_CREATE_FLAGS_EXCLUDE_GLOBAL_ATOMIC);
  nvtxMemPermissionsBind(kDomain, own, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CPU_THREAD, 0);
  put<<<1, 1>>>(data);
  add<<<1, 1>>>(data);  // NO_ATOMICS
  nvtxMemPermissionsUnbind(kDomain, NVTX_MEM_PERMISSIONS_BIND_SCOPE_CPU_THREAD);
  add<<<1, 1>>>(data);
  OK(cudaDeviceReset());
}

int main(int argc, char** argv) { return run_cases(argc, argv); }
