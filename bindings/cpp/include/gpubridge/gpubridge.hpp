/* The whole of libgpubridge's C++17 interface, and the C interface beneath it. docs/cpp.md is the
 * guide. */
#ifndef GPUBRIDGE_GPUBRIDGE_HPP
#define GPUBRIDGE_GPUBRIDGE_HPP

#include <gpubridge/gpubridge.h>

#include <gpubridge/cpp/actor_type.hpp>
#include <gpubridge/cpp/argument.hpp>
#include <gpubridge/cpp/buffer.hpp>
#include <gpubridge/cpp/cpu_kernel.hpp>
#include <gpubridge/cpp/device.hpp>
#include <gpubridge/cpp/error.hpp>
#include <gpubridge/cpp/event.hpp>
#include <gpubridge/cpp/handle.hpp>
#include <gpubridge/cpp/handler.hpp>
#include <gpubridge/cpp/kernel.hpp>
#include <gpubridge/cpp/launch.hpp>
#include <gpubridge/cpp/layout.hpp>
#include <gpubridge/cpp/mapping.hpp>
#include <gpubridge/cpp/pipeline.hpp>
#include <gpubridge/cpp/policy.hpp>
#include <gpubridge/cpp/result.hpp>
#include <gpubridge/cpp/ring.hpp>
#include <gpubridge/cpp/ring_options.hpp>
#include <gpubridge/cpp/runtime.hpp>
#include <gpubridge/cpp/sequence.hpp>
#include <gpubridge/cpp/source.hpp>
#include <gpubridge/cpp/span.hpp>
#include <gpubridge/cpp/stage.hpp>
#include <gpubridge/cpp/timeout.hpp>
#include <gpubridge/cpp/value.hpp>

#endif
