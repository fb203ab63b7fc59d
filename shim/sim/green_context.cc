// Green contexts: streams of their own, over the primary context's memory.

#include <algorithm>

#include "shim/sim/context.h"
#include "shim/sim/device.h"
#include "shim/sim/stream.h"

namespace cmt::sim {
namespace {

using GreenContexts = Handles<CUgreenCtx, Context, CUDA_ERROR_INVALID_CONTEXT>;

CUdevResource Multiprocessors(unsigned count) {
  CUdevResource resource{};
  resource.type = CU_DEV_RESOURCE_TYPE_SM;
  resource.sm.smCount = count;
  return resource;
}

void GetResource(CUdevice device, CUdevResource* resource, CUdevResourceType type) {
  CheckDevice(device);
  Require(type == CU_DEV_RESOURCE_TYPE_SM);
  Out(resource) = Multiprocessors(kMultiprocessors);
}

void Split(CUdevResource* parts, unsigned* count, const CUdevResource* whole, CUdevResource* rest,
           unsigned /*flags*/, unsigned smallest) {
  const unsigned total = In(whole).sm.smCount;
  const unsigned size = RoundUp(std::max(smallest, 1U), 8);
  Out(count) = parts != nullptr ? std::min(Out(count), total / size) : total / size;
  if (parts != nullptr) std::fill_n(parts, *count, Multiprocessors(size));
  if (rest != nullptr) *rest = Multiprocessors(total - *count * size);
}

void Describe(CUdevResourceDesc* description, CUdevResource* resources, unsigned count) {
  Require(resources != nullptr && count > 0);
  Out(description) = NewHandle<CUdevResourceDesc>();
}

void Create(CUgreenCtx* handle, CUdevResourceDesc description, CUdevice device, unsigned flags) {
  Require(handle != nullptr && description != nullptr && flags == CU_GREEN_CTX_DEFAULT_STREAM);
  CUcontext primary = nullptr;
  RetainPrimary(&primary, device);
  const auto context = NewContext(device, Contexts::Get(primary)->flags);
  Out(handle) = context->green = GreenContexts::Add(context);
}

void Destroy(CUgreenCtx handle) {
  const auto context = GreenContexts::Get(handle);
  GreenContexts::Remove(handle);
  DestroyContext(context);
  ReleasePrimary(context->device);
}

void ToContext(CUcontext* context, CUgreenCtx handle) {
  Out(context) = GreenContexts::Get(handle)->handle;
}

void CreateStream(CUstream* stream, CUgreenCtx handle, unsigned flags, int /*priority*/) {
  Require(flags == CU_STREAM_NON_BLOCKING);
  Out(stream) =
      Streams::Add(Stream::Create(GreenContexts::Get(handle), Stream::Kind::kNonBlocking));
}

void GetFromStream(CUstream stream, CUgreenCtx* handle) {
  Out(handle) = FindStream(stream)->context()->green;
}

}  // namespace

SIM_EXPORT(cuDeviceGetDevResource, GetResource);
SIM_EXPORT(cuDevSmResourceSplitByCount, Split);
SIM_EXPORT(cuDevResourceGenerateDesc, Describe);
SIM_EXPORT(cuGreenCtxCreate, Create);
SIM_EXPORT(cuGreenCtxDestroy, Destroy);
SIM_EXPORT(cuCtxFromGreenCtx, ToContext);
SIM_EXPORT(cuGreenCtxStreamCreate, CreateStream);
SIM_EXPORT(cuStreamGetGreenCtx, GetFromStream);

}  // namespace cmt::sim
