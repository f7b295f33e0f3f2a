/* Vulkan, WebGPU and Metal on the caller's own device: recording into its commands, or exporting a plan.
 *
 * Attach the device and import its buffers. Each buffer gets an address, which the host must not read through
 * but may add offsets to, and which goes wherever a GPU address would: in ts_tensor and as the workspace. The
 * context's `stream` is then what the attachment's `stream_kind` names, or with no device a ts_plan*.
 */
#ifndef TENSORSORT_SHADER_H_
#define TENSORSORT_SHADER_H_

#include "tensorsort/tensorsort.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a device allows. The _INIT value has WebGPU's defaults. */
typedef struct ts_limits {
  size_t size;
  uint64_t binding_bytes;     /* In one storage binding; at least 16,384. */
  uint32_t binding_alignment; /* Of a binding's offset; a power of two, at most 256. */
  uint32_t shared_bytes;      /* In one workgroup; at least 16,384. */
  uint32_t workgroup_size;    /* At least 128. */
  uint32_t workgroup_count;   /* In one dispatch. */
  uint32_t subgroup_size; /* 4 to 128 if neighbouring threads always fill subgroups of this size, else 0. */
  uint32_t generic;       /* If set, far fewer pipelines are compiled, and they are slower. */
} ts_limits;
#define TS_LIMITS_INIT {sizeof(ts_limits), 134217728, 256, 16384, 256, 65535, 0, 0}

/* What the context's `stream` is. On Vulkan, which has no compute passes, both are a VkCommandBuffer. */
enum {
  /* A WGPUCommandEncoder or an id<MTLCommandBuffer>, with nothing open. Metal's buffers must be tracked. */
  TS_STREAM_COMMANDS = 0,
  /* An open WGPUComputePassEncoder or id<MTLComputeCommandEncoder>, which stays open. A call replaces its
   * pipeline, and bind group 0 or buffers 0 to 5. It is ordered with the dispatches before and after it. */
  TS_STREAM_COMPUTE_PASS = 1
};

typedef struct ts_attachment {
  size_t size;
  int32_t device_type;   /* TS_DEVICE_VULKAN, TS_DEVICE_WEBGPU or TS_DEVICE_METAL. */
  int32_t stream_kind;   /* TS_STREAM_* */
  void* device;          /* A VkDevice, WGPUDevice or id<MTLDevice>. NULL only makes plans, with no driver. */
  void* instance;        /* Vulkan only: the VkInstance, of version 1.1 or later. */
  void* physical_device; /* Vulkan only. */
  void (*loader)(void);  /* The caller's vkGetInstanceProcAddr or wgpuGetProcAddress; NULL to find one. */
  const ts_limits* limits; /* Lowers the device's own. A plan is made for these, or for the defaults. */
  uint64_t pipeline_cache; /* Vulkan only: 0, or a VkPipelineCache that lasts until ts_detach. */
} ts_attachment;
#define TS_ATTACHMENT_INIT {sizeof(ts_attachment), 0, TS_STREAM_COMMANDS, NULL, NULL, NULL, NULL, NULL, 0}

TS_API ts_status ts_attach(const ts_attachment* attachment, ts_device* device);
/* Destroys the device's pipelines and forgets its buffers. Recorded commands must have finished. */
TS_API ts_status ts_detach(ts_device device);

/* `buffer` is a VkBuffer, WGPUBuffer or id<MTLBuffer> for storage; for plans, any value but NULL. Its size is
 * a multiple of 4, up to 2^44. Import it once. It stays the caller's: ts_free forgets it, once its commands
 * have finished. */
TS_API ts_status ts_import_buffer(ts_device device, void* buffer, size_t bytes, void** address);

/* With the context's `prepare_from`, a call on an attached device compiles its pipelines and records nothing.
 * It also compiles those of the same call at each length from that one up: the first input's longest axis
 * shrinks, and with it every axis of that size in any input. With no device, it adds one dispatch for each
 * pipeline to the context's plan, to be compiled and not run. With `workspace_query`, it only stores a size
 * that serves all those lengths. */

/* A plan is a list of dispatches, to be run in order, each seeing the writes of those before it. */
typedef struct ts_plan ts_plan;

enum { TS_BINDINGS = 5, TS_CONSTANT_WORDS = 32, TS_INDIRECT_BINDING = 2, TS_INDIRECT_BYTES = 2048 };

/* A sort with a `count` sizes its dispatches on the device. For that, keep an indirect buffer: one of
 * TS_INDIRECT_BYTES, for storage and for indirect dispatch. Plans that run one after another may share it. */
enum {
  TS_DISPATCH_DIRECT = 0,
  TS_DISPATCH_SIZING = 1,  /* Direct, with all of the indirect buffer at TS_INDIRECT_BINDING. */
  TS_DISPATCH_INDIRECT = 2 /* By the three words at `indirect_offset`. `workgroups` is the most it may get. */
};

typedef struct ts_binding {
  void* buffer; /* As it was imported. NULL is never touched: bind any memory that nothing else here binds. */
  uint64_t offset;
  uint64_t bytes;
} ts_binding;

typedef struct ts_dispatch {
  const char* kernel; /* A name that stands for this code. Both last as long as the process. */
  const void* code;   /* SPIR-V with the entry point "main", or WGSL or MSL with "run". No fast math. */
  size_t code_bytes;
  uint32_t workgroup_size;
  uint32_t workgroups; /* Along x. */
  uint32_t
      constants[TS_CONSTANT_WORDS]; /* Push constants in SPIR-V; otherwise a uniform buffer at binding 5. */
  /* Values for the code's constants with ids 0 and 1. They make a faster pipeline, and may be ignored. */
  uint32_t specialization[2];
  ts_binding bindings[TS_BINDINGS]; /* Writable storage buffers, at bindings 0 to 4 of group 0. */
  uint32_t kind;                    /* TS_DISPATCH_* */
  uint32_t indirect_offset;         /* In bytes. */
} ts_dispatch;

/* An empty plan. Each operation that is given it as its stream adds to it. */
TS_API ts_status ts_plan_create(ts_plan** plan);
TS_API void ts_plan_destroy(ts_plan* plan);
/* Dispatch number `index`, valid until the plan changes; NULL past the last. */
TS_API const ts_dispatch* ts_plan_dispatch(const ts_plan* plan, size_t index);

/* Lists every kernel that a plan may name, for compiling them ahead of time. Past the last, `*name` is NULL.
 */
TS_API ts_status ts_kernel(int32_t device_type, size_t index, const char** name, const void** code,
                           size_t* code_bytes);

#ifdef __cplusplus
}
#endif

#endif /* TENSORSORT_SHADER_H_ */
